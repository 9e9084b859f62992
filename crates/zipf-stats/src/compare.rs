//! Compares two populations at equal size, because `(N, s)` and the guessing curve depend on size.

use crate::fit::{LogLogFit, get_default_min_frequency};
use crate::numeric::compute_percentiles;
use crate::ordered_map::OrderedMap;
use crate::population::Population;
use crate::sample::{create_rng, map_in_parallel};
use crate::spectrum::Spectrum;
use serde::Serialize;

/// Odd, so that the median is one of the subsamples' values.
const SUBSAMPLE_COUNT: u64 = 41;

/// The standard errors that a significant difference exceeds: a one-sided level of 0.13%.
const MIN_Z_SCORE: f64 = 3.0;

/// The first population's resistance to guessing, relative to the second's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum RelativeStrength {
    Stronger,
    Weaker,
    Undecided,
}

impl RelativeStrength {
    fn from_evidence(is_stronger: bool, is_weaker: bool) -> Self {
        match (is_stronger, is_weaker) {
            (true, false) => Self::Stronger,
            (false, true) => Self::Weaker,
            _ => Self::Undecided,
        }
    }
}

/// One population's statistics at the common size. Each is the median over the subsamples.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SampleStats {
    /// The population's size before subsampling.
    #[serde(rename = "users")]
    pub original_user_count: u64,
    #[serde(rename = "top_count")]
    pub max_frequency: u64,
    #[serde(rename = "n")]
    pub head_size: u64,
    /// `None` unless more than half of the subsamples have a fit.
    pub s: Option<f64>,
    /// By guess count, at each power of ten up to the common size.
    #[serde(rename = "lambda")]
    pub cracked_fractions: OrderedMap<u64, f64>,
    /// The first subsample.
    #[serde(skip)]
    pub subsample: Spectrum,
    /// The sampling variance of `s` at the common size.
    #[serde(skip)]
    s_variance: f64,
}

impl SampleStats {
    fn new(population: &Population, user_count: u64, min_frequency: u64, seed: u64) -> Self {
        let fit_exponent =
            |spectrum: &Spectrum| LogLogFit::new(spectrum, min_frequency).map(|line| line.s);
        let mut subsamples = map_in_parallel(SUBSAMPLE_COUNT, &|index| {
            population.get_spectrum().draw_subsample(user_count, &mut create_rng(seed, index))
        });
        let compute_median = |statistic: &dyn Fn(&Spectrum) -> f64| {
            compute_percentiles(subsamples.iter().map(statistic).collect())[1]
        };
        let exponents: Vec<f64> = subsamples.iter().filter_map(fit_exponent).collect();
        // Half-sampling: halves of a sample vary about as much as full samples of its population.
        let half_samples = map_in_parallel(SUBSAMPLE_COUNT, &|index| {
            let spectrum = population.get_bootstrap_sample(index);
            spectrum.draw_subsample(user_count / 2, &mut create_rng(!seed, index))
        });
        let half_exponents: Vec<f64> = half_samples.iter().filter_map(fit_exponent).collect();
        let guess_counts = (0..).map(|power| 10u64.pow(power));
        let guess_counts = guess_counts.take_while(|&guess_count| guess_count <= user_count);
        let cap = min_frequency.saturating_sub(1);
        Self {
            original_user_count: population.get_spectrum().count_users(),
            max_frequency: compute_median(&|sample| sample.get_max_frequency() as f64) as u64,
            head_size: compute_median(&|sample| sample.count_passwords_above_cap(cap) as f64)
                as u64,
            s: (2 * exponents.len() > subsamples.len()).then(|| compute_percentiles(exponents)[1]),
            cracked_fractions: OrderedMap::from_keys(guess_counts, |guess_count| {
                compute_median(&|sample| sample.compute_cracked_fraction(guess_count))
            }),
            s_variance: compute_variance(&half_exponents),
            subsample: subsamples.swap_remove(0),
        }
    }

    /// Wang's theorem 1: `N` is no smaller and `s` no larger, and one of them significantly so.
    fn has_stronger_head(&self, other: &Self) -> bool {
        let (Some(s), Some(other_s)) = (self.s, other.s) else { return false };
        let (n, other_n) = (self.head_size as f64, other.head_size as f64);
        let differs = is_significant(n - other_n, n + other_n)
            || is_significant(other_s - s, self.s_variance + other.s_variance);
        n >= other_n && s <= other_s && differs
    }

    /// Whether some guess count cracks a significantly smaller fraction of `self` than of `other`.
    fn has_lower_curve_point(&self, other: &Self, user_count: u64) -> bool {
        let compute_variance = |fraction: f64| fraction * (1.0 - fraction) / user_count as f64;
        let mut pairs = self.cracked_fractions.values().zip(other.cracked_fractions.values());
        pairs.any(|(&a, &b)| is_significant(b - a, compute_variance(a) + compute_variance(b)))
    }
}

/// Returns the unbiased sample variance, or infinity with fewer than two samples.
fn compute_variance(samples: &[f64]) -> f64 {
    if samples.len() < 2 {
        return f64::INFINITY;
    }
    let mean = samples.iter().sum::<f64>() / samples.len() as f64;
    samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (samples.len() - 1) as f64
}

fn is_significant(difference: f64, variance: f64) -> bool {
    difference > MIN_Z_SCORE * variance.sqrt()
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    /// The common size: that of the smaller population.
    #[serde(rename = "users")]
    pub user_count: u64,
    #[serde(rename = "lf")]
    pub min_frequency: u64,
    /// By Wang's theorem 1, which considers only each head.
    #[serde(rename = "verdict")]
    pub head_strength: RelativeStrength,
    /// By the guessing curves, which cover all users.
    #[serde(rename = "curves")]
    pub curve_strength: RelativeStrength,
    pub a: SampleStats,
    pub b: SampleStats,
}

impl Comparison {
    /// `min_frequency` defaults to [`get_default_min_frequency`] of the common size.
    pub fn new(a: &Population, b: &Population, min_frequency: Option<u64>, seed: u64) -> Self {
        let user_count = a.get_spectrum().count_users().min(b.get_spectrum().count_users());
        let min_frequency = min_frequency.unwrap_or(get_default_min_frequency(user_count));
        let [a, b] =
            [a, b].map(|population| SampleStats::new(population, user_count, min_frequency, seed));
        let head_strength =
            RelativeStrength::from_evidence(a.has_stronger_head(&b), b.has_stronger_head(&a));
        let curve_strength = RelativeStrength::from_evidence(
            a.has_lower_curve_point(&b, user_count),
            b.has_lower_curve_point(&a, user_count),
        );
        Self { user_count, min_frequency, head_strength, curve_strength, a, b }
    }
}
