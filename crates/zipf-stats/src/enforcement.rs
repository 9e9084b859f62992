//! The effect of a threshold in zipfd, whose estimates are noisy and whose limit starts at the
//! noise floor.

use crate::deconvolve::NoiseDistribution;
use crate::population::{Estimate, Population};
use crate::spectrum::Spectrum;
use serde::Serialize;
use std::cell::RefCell;
use std::collections::HashMap;
use std::f64::consts::SQRT_2;
use zipf_sketch::{
    ActiveGenerations, CellHistogram, Generation, GenerationParams, MAX_FALSE_POSITIVE_RATE,
    Threshold,
};

/// Noise levels with a lower probability change no printed digit, and are skipped.
const MIN_NOISE_PROBABILITY: f64 = 1e-6;

/// Above this frequency, the noise (a few units) is negligible, and its mean replaces its
/// distribution.
const MEAN_NOISE_CUTOFF: u64 = 64;

/// The properties of a sketch that, with the threshold, determine its refusals.
#[derive(Clone, Debug)]
pub struct SketchParams {
    pub noise_floor: u32,
    pub accepted_count: u64,
    pub noise: NoiseDistribution,
}

/// Returns the statistics of a sketch that has only its initial noise.
pub(crate) fn create_initial_generations(accepted_count: u64) -> ActiveGenerations {
    ActiveGenerations::new(Generation {
        params: GenerationParams::new(1, 0),
        submission_count: 0,
        accepted_count,
        cell_histogram: CellHistogram::with_expected_noise(1),
        estimate_histogram: Vec::new(),
    })
}

impl SketchParams {
    /// Returns the parameters of a sketch that is large enough to have no collisions.
    pub fn with_initial_noise(accepted_count: u64) -> Self {
        let generations = create_initial_generations(accepted_count);
        Self {
            noise_floor: generations.compute_noise_floor(MAX_FALSE_POSITIVE_RATE),
            accepted_count,
            noise: NoiseDistribution::with_initial_noise(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Enforcement {
    /// The maximum number of accounts with one password.
    pub limit: u64,
    /// The fraction of users in excess of `limit`.
    #[serde(rename = "w_a")]
    pub excess_fraction: Estimate<f64>,
    /// The expected fraction of users who are refused: `excess_fraction`, plus the refusals caused
    /// by noise or by an earlier, lower limit.
    #[serde(rename = "asked_again")]
    pub refusal_rate: Estimate<f64>,
}

impl Enforcement {
    pub fn new(population: &Population, threshold: Threshold, sketch: &SketchParams) -> Self {
        let model = RefusalModel::new(threshold, sketch);
        let limit = model.final_limit;
        Self {
            limit,
            excess_fraction: population
                .estimate_fraction(&|spectrum| spectrum.compute_excess_fraction(limit)),
            refusal_rate: population
                .estimate_fraction(&|spectrum| model.estimate_refusal_rate(spectrum)),
        }
    }
}

/// The expected refusals when users arrive in random order and the limit grows with them.
pub struct RefusalModel<'a> {
    sketch: &'a SketchParams,
    /// The limit after the last user.
    final_limit: u64,
    /// `threshold × accepted_count`: `final_limit` before rounding and the noise floor.
    unrounded_limit: f64,
    mean_noise: u64,
    /// Memoizes [`Self::estimate_refusals`] by frequency.
    refusal_cache: RefCell<HashMap<u64, f64>>,
}

impl<'a> RefusalModel<'a> {
    pub fn new(threshold: Threshold, sketch: &'a SketchParams) -> Self {
        Self {
            sketch,
            final_limit: threshold.compute_limit(sketch.noise_floor, sketch.accepted_count),
            unrounded_limit: threshold.to_f64() * sketch.accepted_count as f64,
            mean_noise: compute_expectation(&sketch.noise, |noise| noise as f64).round() as u64,
            refusal_cache: RefCell::default(),
        }
    }

    /// Returns the expected fraction of the users of `spectrum` who are refused.
    pub fn estimate_refusal_rate(&self, spectrum: &Spectrum) -> f64 {
        let mut cache = self.refusal_cache.borrow_mut();
        let refusals = spectrum.get_runs().iter().map(|run| {
            let entry = cache.entry(run.frequency);
            *entry.or_insert_with(|| self.estimate_refusals(run.frequency))
                * run.password_count as f64
        });
        refusals.sum::<f64>() / spectrum.count_users().max(1) as f64
    }

    /// Returns the expected number of refusals among the `frequency` users of one password.
    fn estimate_refusals(&self, frequency: u64) -> f64 {
        let distribution = &self.sketch.noise;
        let excess_refusals = compute_expectation(distribution, |noise| {
            frequency.saturating_sub(self.final_limit.saturating_sub(noise)) as f64
        });
        let early_refusals = if frequency > MEAN_NOISE_CUTOFF {
            self.estimate_early_refusals(frequency, self.mean_noise)
        } else {
            compute_expectation(distribution, |noise| {
                self.estimate_early_refusals(frequency, noise)
            })
        };
        excess_refusals + early_refusals
    }

    /// Returns the expected number of users who are refused below the final limit. The user with
    /// `k` predecessors has the estimate `k + noise`. At or above the noise floor, that user is
    /// refused if the limit has not yet exceeded the estimate.
    fn estimate_early_refusals(&self, frequency: u64, noise: u64) -> f64 {
        let end = self.final_limit.saturating_sub(noise).min(frequency);
        let mut k = u64::from(self.sketch.noise_floor).saturating_sub(noise);
        let mut refusal_count = 0.0;
        while k < end {
            // Midpoint rule with a step proportional to k: the probability flattens as k grows.
            let step = (1 + k / 4).min(end - k);
            let midpoint = k as f64 + (step - 1) as f64 / 2.0;
            let arrived_fraction = (midpoint + noise as f64) / self.unrounded_limit;
            let probability = compute_binomial_tail(midpoint, frequency as f64, arrived_fraction);
            if probability == 0.0 || probability == 1.0 {
                // The count and the limit diverge from here, so the probability stays saturated.
                return refusal_count + probability * (end - k) as f64;
            }
            refusal_count += step as f64 * probability;
            k += step;
        }
        refusal_count
    }
}

/// Returns the expected value of `statistic(noise)` under `distribution`.
fn compute_expectation(distribution: &NoiseDistribution, statistic: impl Fn(u64) -> f64) -> f64 {
    (0..)
        .zip(distribution.iter_probabilities())
        .filter(|&(_, probability)| probability > MIN_NOISE_PROBABILITY)
        .map(|(noise, probability)| probability * statistic(noise))
        .sum()
}

/// Returns the probability of more than `k` successes in `n` trials of probability `p`, by
/// Molenaar's square-root approximation.
fn compute_binomial_tail(k: f64, n: f64, p: f64) -> f64 {
    let z = ((4.0 * k + 3.0) * (1.0 - p)).sqrt() - ((4.0 * (n - k) - 1.0) * p).sqrt();
    // The normal tail beyond 4.5 standard deviations is 3.4e-6.
    match z {
        ..-4.5 => 1.0,
        4.5.. => 0.0,
        _ => libm::erfc(z / SQRT_2) / 2.0,
    }
}
