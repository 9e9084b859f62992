//! Character n-gram models with Witten-Bell interpolation.

use crate::distribution::{Distribution, compute_cost};
use zipf_strength::format::NGRAM_ORDER;

/// Conditional probabilities in the layout that `zipf_strength::format` describes.
pub struct NgramTable {
    /// The number of symbols, including the boundary.
    pub radix: usize,
    pub probabilities: Vec<f64>,
}

impl NgramTable {
    /// Trains on each string of `runs` that lies within `alphabet`, counted once: the n-grams
    /// score new strings, which resemble rare entries more than common ones.
    pub fn train_from(runs: &Distribution, alphabet: std::ops::RangeInclusive<u8>) -> Self {
        let radix = alphabet.len() + 1;
        let mut counts = vec![0.0; radix.pow(NGRAM_ORDER)];
        for (run, _) in runs.iter() {
            if !run.bytes().all(|byte| alphabet.contains(&byte)) {
                continue;
            }
            let mut index = 0;
            for symbol in run.bytes().map(|byte| byte - alphabet.start() + 1).chain([0]) {
                index = (index * radix + usize::from(symbol)) % counts.len();
                counts[index] += 1.0;
            }
        }
        Self { radix, probabilities: interpolate_counts(&counts, radix) }
    }

    /// Returns one cost per n-gram, saturated at 255.
    pub fn to_bytes(&self) -> Vec<u8> {
        let costs = self.probabilities.iter().map(|&probability| compute_cost(probability));
        costs.map(|cost| u8::try_from(cost).unwrap_or(u8::MAX)).collect()
    }
}

/// Returns conditional probabilities for `counts`, interpolated with those of every lower order.
fn interpolate_counts(counts: &[f64], radix: usize) -> Vec<f64> {
    if counts.len() == 1 {
        return vec![1.0 / radix as f64];
    }
    let mut lower_counts = vec![0.0; counts.len() / radix];
    for (index, count) in counts.iter().enumerate() {
        lower_counts[index % (counts.len() / radix)] += count;
    }
    let lower = interpolate_counts(&lower_counts, radix);
    let mut probabilities = Vec::with_capacity(counts.len());
    for row in counts.chunks(radix) {
        let total: f64 = row.iter().sum();
        let distinct_count = row.iter().filter(|&&count| count > 0.0).count().max(1) as f64;
        for count in row {
            let backoff = lower[probabilities.len() % lower.len()];
            probabilities.push((count + distinct_count * backoff) / (total + distinct_count));
        }
    }
    probabilities
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_history_has_normalized_probabilities() {
        let mut runs = Distribution::default();
        for run in ["1234", "1212", "007", "x1"] {
            runs.add_weight(run, 1.0);
        }
        let table = NgramTable::train_from(&runs, b'0'..=b'9');
        for row in table.probabilities.chunks(table.radix) {
            assert!((row.iter().sum::<f64>() - 1.0).abs() < 1e-9);
        }
        // At the start of a run, `1` was seen twice, `0` once and `9` never.
        let [_, zero, one, .., nine] = table.probabilities[..table.radix] else { unreachable!() };
        assert!(one > zero && zero > nine && nine > 0.0);
    }
}
