//! The popularity test, in threshold and Metropolis mode.

use crate::noise::RHO;
use zipf_proto::{PopularityMode, Threshold};

/// Metropolis mode weights a seed list as if this many of the site's users had been sampled from it.
const SEED_USER_COUNT: f64 = 100_000.0;

/// One password's estimate, and the statistics of the sketch that it came from. It does not
/// implement `Debug`, so that the estimate cannot be logged.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub estimate: u32,
    pub noise_floor: u32,
    pub accepted_count: u64,
    pub estimate_histogram: &'a [u32],
}

/// Two uniform draws from (0, 1), for Metropolis mode. They must be the same each time that an
/// account submits a password, or a retry could change the verdict.
#[derive(Clone, Copy)]
pub struct UniformDraws {
    pub acceptance: f64,
    pub reference: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PopularityPolicy {
    pub mode: PopularityMode,
    pub threshold: Threshold,
}

impl PopularityPolicy {
    /// `seed_fraction` is the password's relative frequency in a seed list, or 0.
    pub fn is_popular(
        &self,
        observation: &Observation<'_>,
        seed_fraction: f64,
        draws: UniformDraws,
    ) -> bool {
        let &Observation { estimate, noise_floor, accepted_count, estimate_histogram } =
            observation;
        match self.mode {
            PopularityMode::Threshold => {
                u64::from(estimate) >= self.threshold.compute_limit(noise_floor, accepted_count)
                    || self.is_popular_in_seed_list(seed_fraction)
            }
            PopularityMode::Metropolis => {
                // An estimate below the noise floor may be all noise, so it contributes at most 1.
                let site_count = estimate.saturating_sub(noise_floor.saturating_sub(2));
                let count = f64::from(site_count) + (SEED_USER_COUNT * seed_fraction).floor();
                count > 1.0
                    && draws.acceptance * count
                        > sample_reference_count(estimate_histogram, draws.reference)
            }
        }
    }

    /// Whether a seed list makes the password popular regardless of the sketch. Always false in
    /// Metropolis mode, which compares the list with the site's counts.
    pub fn is_popular_in_seed_list(&self, seed_fraction: f64) -> bool {
        self.mode == PopularityMode::Threshold && seed_fraction >= self.threshold.to_f64()
    }
}

/// Returns the count of a password sampled uniformly from the distinct submitted passwords, by
/// inverse transform of `uniform_draw`.
fn sample_reference_count(estimate_histogram: &[u32], uniform_draw: f64) -> f64 {
    let bin = |count: usize| estimate_histogram.get(count).copied().map_or(0.0, f64::from);
    // Deconvolving the geometric noise gives a value proportional to the number of passwords that
    // were submitted more than `count` times.
    let is_past_quantile =
        |&count: &usize| bin(count) - RHO * bin(count - 1) <= uniform_draw * bin(0);
    let length = estimate_histogram.len();
    (1..length).find(is_past_quantile).unwrap_or(length.max(1)) as f64
}
