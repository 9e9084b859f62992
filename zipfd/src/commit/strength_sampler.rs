//! Collects lengths and guess numbers in memory, and releases them in batches with noise.
//!
//! Each submission is in one batch, so any number of states and reports together make one bucket at
//! most 4 times likelier than another for one person's password (guarantee 8).

use rand::{Rng, RngExt};
use zipf_proto::StrengthHistogram;

/// The noise would outweigh a smaller batch.
const MIN_BATCH_SIZE: u64 = 50;
/// A batch is at least this fraction of the stored samples, so that the number of batches, and
/// with it the noise's variance, grows logarithmically.
const BATCH_SIZE_DIVISOR: u64 = 8;

#[derive(Default)]
pub struct StrengthSampler(StrengthHistogram);

impl StrengthSampler {
    /// See [`StrengthHistogram::add_sample`].
    pub fn add_sample(&mut self, strength: Option<(u32, f64)>) {
        self.0.add_sample(strength);
    }

    /// Returns the samples with noise, if there are enough to add to `stored_count` earlier ones.
    pub fn take_batch(
        &mut self,
        stored_count: u64,
        rng: &mut impl Rng,
    ) -> Option<StrengthHistogram> {
        if self.0.sample_count < MIN_BATCH_SIZE.max(stored_count / BATCH_SIZE_DIVISOR) {
            return None;
        }
        let mut batch = StrengthHistogram { batch_count: 1, ..std::mem::take(&mut self.0) };
        // The difference of two geometric variables is k with a probability proportional to 2^-|k|.
        let mut sample_geometric = || i64::from(rng.random::<u64>().trailing_zeros());
        batch.iter_cells_mut().for_each(|cell| *cell += sample_geometric() - sample_geometric());
        Some(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::SeedableRng;
    use rand::rngs::StdRng;
    use std::collections::BTreeMap;
    use zipf_proto::BATCH_NOISE_VARIANCE;

    /// Returns how often each pair of values occurs in the two cells that the last person could be in.
    fn count_outcomes(last_length: u32, seed: u64) -> BTreeMap<(i64, i64), f64> {
        let (mut outcomes, mut rng) = (BTreeMap::new(), StdRng::seed_from_u64(seed));
        for _ in 0..100_000 {
            let mut sampler = StrengthSampler::default();
            (1..MIN_BATCH_SIZE).for_each(|_| sampler.add_sample(None));
            assert!(sampler.take_batch(0, &mut rng).is_none());
            sampler.add_sample(Some((last_length, 1.0)));
            let cells = sampler.take_batch(0, &mut rng).unwrap().cells;
            *outcomes.entry((cells[0][0], cells[1][0])).or_default() += 1.0;
        }
        outcomes
    }

    #[test]
    fn guarantee_8_no_outcome_is_over_four_times_likelier_for_one_bucket() {
        let [short, long] = [count_outcomes(7, 1), count_outcomes(8, 2)];
        let frequent_outcomes = short.iter().filter(|(_, count)| **count >= 2000.0);
        let max_ratio =
            frequent_outcomes.map(|(outcome, count)| count / long[outcome]).fold(0.0, f64::max);
        assert!((3.5..4.5).contains(&max_ratio), "{max_ratio}");
        let variance =
            short.iter().map(|((_, noise), count)| (noise * noise) as f64 * count).sum::<f64>()
                / 1e5;
        assert!((variance - BATCH_NOISE_VARIANCE).abs() < 0.2, "{variance}");
    }
}
