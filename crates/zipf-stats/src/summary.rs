//! The statistics of a report.

use crate::cdf::CdfZipf;
use crate::enforcement::{Enforcement, SketchParams};
use crate::exponent::ExponentEstimates;
use crate::fit::ZipfFit;
use crate::metrics::{GuessingMetrics, compute_alpha_guesswork_bits};
use crate::ordered_map::OrderedMap;
use crate::population::{Estimate, FitRanges, Population};
use crate::spectrum::{GUESS_BUDGETS, Spectrum};
use serde::Serialize;
use zipf_sketch::Threshold;

/// The effect of a threshold in Wang's appendix B, where a password may have at most `cap` users.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ThresholdImpact {
    pub cap: u64,
    /// The number of passwords with more than `cap` users.
    #[serde(rename = "popular")]
    pub popular_count: Estimate<u64>,
    /// `popular_count` as a fraction of the distinct passwords.
    #[serde(rename = "popular_share")]
    pub popular_fraction: Estimate<f64>,
    /// The fraction of users who have such a password.
    #[serde(rename = "w_p")]
    pub affected_fraction: Estimate<f64>,
    /// The fraction of users in excess of the cap.
    #[serde(rename = "w_a")]
    pub excess_fraction: Estimate<f64>,
    /// Equation 9. `None` unless 0 < s < 1.
    #[serde(rename = "w_p_model")]
    pub model_affected_fraction: Option<f64>,
    /// Equation 10. `None` unless 0 < s < 1.
    #[serde(rename = "w_a_model")]
    pub model_excess_fraction: Option<f64>,
}

impl ThresholdImpact {
    /// Returns `None` if the cap is 0, which every password would exceed.
    fn new(population: &Population, threshold: Threshold, s: Option<f64>) -> Option<Self> {
        let cap = threshold.compute_cap(population.get_spectrum().count_users());
        if cap == 0 {
            return None;
        }
        let count_popular = |spectrum: &Spectrum| spectrum.count_passwords_above_cap(cap);
        let popular_fraction = population.estimate_fraction(&|spectrum| {
            count_popular(spectrum) as f64 / spectrum.count_passwords() as f64
        });
        let s = s.filter(|&s| 0.0 < s && s < 1.0);
        let model_affected_fraction =
            s.zip(popular_fraction.value).map(|(s, fraction)| fraction.powf(1.0 - s));
        Some(Self {
            cap,
            popular_count: population.estimate_count(&count_popular),
            popular_fraction,
            affected_fraction: population.estimate_fraction(&|spectrum| {
                spectrum.compute_cracked_fraction(count_popular(spectrum))
            }),
            excess_fraction: population
                .estimate_fraction(&|spectrum| spectrum.compute_excess_fraction(cap)),
            model_affected_fraction,
            model_excess_fraction: s.zip(model_affected_fraction).map(|(s, fraction)| s * fraction),
        })
    }
}

/// A statistic is `None` if it is undefined, or indistinguishable from the sketch's noise.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SummaryStats {
    #[serde(rename = "users")]
    pub user_count: u64,
    #[serde(rename = "distinct")]
    pub password_count: Estimate<u64>,
    #[serde(rename = "top_count")]
    pub max_frequency: Estimate<u64>,
    #[serde(rename = "top10_share")]
    pub top10_fraction: Option<f64>,
    #[serde(rename = "zipf")]
    pub zipf_fit: Option<ZipfFit>,
    #[serde(rename = "malone")]
    pub exponents: ExponentEstimates,
    pub metrics: Option<GuessingMetrics>,
    pub alpha_guesswork_bits: OrderedMap<f64, Option<f64>>,
    /// By guess budget.
    #[serde(rename = "lambda")]
    pub cracked_fractions: OrderedMap<u64, Option<Estimate<f64>>>,
    pub impact: OrderedMap<Threshold, Option<ThresholdImpact>>,
    pub enforcement: OrderedMap<Threshold, Option<Enforcement>>,
    pub cdf_zipf: Option<CdfZipf>,
    #[serde(skip)]
    pub fit_ranges: Option<FitRanges>,
}

impl SummaryStats {
    /// `min_frequency` selects the passwords of the Zipf fit.
    pub fn new(
        population: &Population,
        min_frequency: u64,
        thresholds: &[Threshold],
        sketch: &SketchParams,
    ) -> Self {
        let spectrum = population.get_spectrum();
        let has_users = spectrum.count_users() > 0;
        let (line, fit_ranges) = population.fit_line(min_frequency).unzip();
        // Statistics that have no range are given only for an exact or well-fitted spectrum.
        let is_reliable = has_users && (population.is_exact() || line.is_some());
        let reliable_spectrum = is_reliable.then_some(spectrum);
        let estimate_cracked_fraction = |guess_count| {
            let statistic = |spectrum: &Spectrum| spectrum.compute_cracked_fraction(guess_count);
            has_users.then(|| population.estimate_fraction(&statistic))
        };
        Self {
            user_count: spectrum.count_users(),
            password_count: population.estimate_count(&Spectrum::count_passwords),
            max_frequency: population.estimate_count(&Spectrum::get_max_frequency),
            top10_fraction: estimate_cracked_fraction(10).and_then(|estimate| estimate.value),
            zipf_fit: line.map(|line| ZipfFit::new(spectrum, line)),
            exponents: reliable_spectrum.map(ExponentEstimates::new).unwrap_or_default(),
            metrics: reliable_spectrum.and_then(GuessingMetrics::new),
            alpha_guesswork_bits: OrderedMap::from_keys([0.25, 0.5], |alpha| {
                is_reliable.then(|| compute_alpha_guesswork_bits(spectrum, (alpha * 100.0) as u64))
            }),
            cracked_fractions: OrderedMap::from_keys(GUESS_BUDGETS, estimate_cracked_fraction),
            impact: OrderedMap::from_keys(thresholds.iter().copied(), |threshold| {
                ThresholdImpact::new(population, threshold, line.map(|line| line.s))
            }),
            enforcement: OrderedMap::from_keys(thresholds.iter().copied(), |threshold| {
                has_users.then(|| Enforcement::new(population, threshold, sketch))
            }),
            cdf_zipf: reliable_spectrum.and_then(CdfZipf::from_spectrum),
            fit_ranges: fit_ranges.flatten(),
        }
    }
}
