//! Tests of the hypothesis that a spectrum is a sample of its fitted Zipf distribution.

use crate::exponent::fit_max_likelihood;
use crate::fit::{CdfResiduals, ZipfFit};
use crate::numeric::{PowerSums, iter_rank_grid};
use crate::sample::{create_rng, map_in_parallel, sample_multinomial};
use crate::spectrum::{MAX_USER_COUNT, Spectrum};
use serde::Serialize;
use std::f64::consts::PI;

/// Wang, appendix A, tests a larger list on `SUBSAMPLE_COUNT` subsamples of this many users.
const SUBSAMPLE_USER_COUNT: u64 = 500_000;
const SUBSAMPLE_COUNT: u64 = 1_000;

/// Resolves a p-value to 0.005, a tenth of the significance level that reports use.
const BOOTSTRAP_SAMPLE_COUNT: u64 = 200;

/// The bootstrap draws without replacement from [`Spectrum::from_zipf`], which approximates drawing
/// with replacement only for a much smaller sample.
const MAX_BOOTSTRAP_USER_COUNT: u64 = MAX_USER_COUNT / 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GoodnessOfFit {
    /// `None` without a Zipf fit.
    #[serde(rename = "wang")]
    pub ks_test: Option<KsTest>,
    /// `None` with fewer than two passwords or more than 10^11 users.
    #[serde(rename = "malone")]
    pub bootstrap_test: Option<BootstrapTest>,
}

impl GoodnessOfFit {
    pub fn new(spectrum: &Spectrum, fit: Option<&ZipfFit>, seed: u64) -> Self {
        Self {
            ks_test: fit.map(|fit| KsTest::new(spectrum, fit, seed)),
            bootstrap_test: BootstrapTest::new(spectrum, seed),
        }
    }
}

/// Wang's Kolmogorov-Smirnov test of the head against the fitted line. With subsamples, `distance`
/// and `p_value` are their means.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct KsTest {
    #[serde(rename = "d")]
    pub distance: f64,
    #[serde(rename = "p")]
    pub p_value: f64,
    /// The number of the head's users in each test.
    pub sample_size: u64,
    #[serde(rename = "subsamples")]
    pub subsample_count: u64,
}

impl KsTest {
    fn new(spectrum: &Spectrum, fit: &ZipfFit, seed: u64) -> Self {
        let head_user_count = spectrum.count_cracked_users(fit.line.head_size);
        if spectrum.count_users() <= SUBSAMPLE_USER_COUNT {
            return Self {
                distance: fit.max_residual,
                p_value: compute_kolmogorov_tail(fit.max_residual, head_user_count),
                sample_size: head_user_count,
                subsample_count: 0,
            };
        }
        // A subsample is not sorted again: each password keeps its rank in the full list.
        let sample_size = (SUBSAMPLE_USER_COUNT as f64 * fit.line.head_fraction).ceil() as u64;
        let residuals = CdfResiduals::new(spectrum, fit.line);
        let (mut bin_probabilities, mut model_cdf) = (Vec::new(), Vec::new());
        let mut previous_rank = 0;
        for rank in iter_rank_grid(fit.line.head_size, 100) {
            let user_count =
                spectrum.count_cracked_users(rank) - spectrum.count_cracked_users(previous_rank);
            bin_probabilities.push(user_count as f64 / head_user_count as f64);
            model_cdf.push(residuals.compute_model_cdf(rank));
            previous_rank = rank;
        }
        let distances = map_in_parallel(SUBSAMPLE_COUNT, &|index| {
            let probabilities = bin_probabilities.iter().copied();
            let bins = sample_multinomial(sample_size, probabilities, &mut create_rng(seed, index));
            let (mut cumulative_count, mut distance) = (0, 0.0f64);
            for (user_count, expected) in bins.iter().zip(&model_cdf) {
                cumulative_count += user_count;
                let actual = cumulative_count as f64 / sample_size as f64;
                distance = distance.max((actual - expected).abs());
            }
            distance
        });
        let p_values =
            distances.iter().map(|&distance| compute_kolmogorov_tail(distance, sample_size));
        Self {
            distance: distances.iter().sum::<f64>() / SUBSAMPLE_COUNT as f64,
            p_value: p_values.sum::<f64>() / SUBSAMPLE_COUNT as f64,
            sample_size,
            subsample_count: SUBSAMPLE_COUNT,
        }
    }
}

/// Returns the asymptotic probability of at least `distance` under the null hypothesis.
fn compute_kolmogorov_tail(distance: f64, sample_size: u64) -> f64 {
    let x = distance * (sample_size as f64).sqrt();
    // Each series converges within five terms on its side of x = 1.
    if x >= 1.0 {
        let compute_term = |k: i32| -(-1f64).powi(k) * (-2.0 * (f64::from(k) * x).powi(2)).exp();
        (2.0 * (1..=5).map(compute_term).sum::<f64>()).abs()
    } else if x > 0.0 {
        let compute_term = |k: i32| (-(f64::from(2 * k - 1) * PI / x).powi(2) / 8.0).exp();
        1.0 - (2.0 * PI).sqrt() / x * (1..=5).map(compute_term).sum::<f64>()
    } else {
        1.0
    }
}

/// Malone's parametric bootstrap (section 3). Samples of the maximum-likelihood Zipf distribution
/// are sorted and refitted; `p_value` is the fraction whose distance is at least the data's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct BootstrapTest {
    #[serde(rename = "d")]
    pub distance: f64,
    #[serde(rename = "p")]
    pub p_value: f64,
    #[serde(rename = "runs")]
    pub sample_count: u64,
}

impl BootstrapTest {
    fn new(spectrum: &Spectrum, seed: u64) -> Option<Self> {
        if spectrum.count_users() > MAX_BOOTSTRAP_USER_COUNT {
            return None;
        }
        let (s, distance) = compute_weighted_distance(spectrum)?;
        let distribution = Spectrum::from_zipf(spectrum.count_passwords(), s);
        let sample_distances = map_in_parallel(BOOTSTRAP_SAMPLE_COUNT, &|index| {
            let sample =
                distribution.draw_subsample(spectrum.count_users(), &mut create_rng(seed, index));
            compute_weighted_distance(&sample).map_or(0.0, |(_, distance)| distance)
        });
        let extreme_count =
            sample_distances.iter().filter(|&&sampled| sampled >= distance - 1e-12).count();
        let p_value = extreme_count as f64 / BOOTSTRAP_SAMPLE_COUNT as f64;
        Some(Self { distance, p_value, sample_count: BOOTSTRAP_SAMPLE_COUNT })
    }
}

/// Returns the maximum-likelihood exponent, and the Kolmogorov-Smirnov distance from its
/// distribution with the Anderson-Darling weight, at the end of each run and at ranks 1% apart.
fn compute_weighted_distance(spectrum: &Spectrum) -> Option<(f64, f64)> {
    let (s, _) = fit_max_likelihood(spectrum)?;
    let (sums, last_rank) = (PowerSums::new(s), spectrum.count_passwords());
    let normalizer = sums.compute_harmonic(last_rank);
    let run_ends = spectrum.get_runs().iter().map(|run| run.get_last_rank());
    let mut distance = 0.0f64;
    for rank in iter_rank_grid(last_rank, 100).chain(run_ends) {
        let expected = sums.compute_harmonic(rank) / normalizer;
        if expected < 1.0 {
            let residual = (spectrum.compute_cracked_fraction(rank) - expected).abs();
            distance = distance.max(residual / (expected * (1.0 - expected)).sqrt());
        }
    }
    Some((s, distance))
}

#[cfg(test)]
mod tests {
    use super::compute_kolmogorov_tail;

    #[test]
    fn kolmogorov_tail_matches_tabulated_quantiles() {
        for (x, p) in [(0.0, 1.0), (0.8276, 0.5), (1.2238, 0.1), (1.3581, 0.05), (1.6276, 0.01)] {
            assert!((compute_kolmogorov_tail(x / 100.0, 10_000) - p).abs() < 1e-4, "{x}");
        }
    }
}
