//! A spectrum and its uncertainty: exact from a file, or recovered from an estimate histogram.

use crate::deconvolve::{
    NoiseDistribution, build_spectrum, compute_lower_bounds, deconvolve_histogram,
    simulate_histogram,
};
use crate::fit::LogLogFit;
use crate::numeric::compute_percentiles;
use crate::sample::{create_rng, map_in_parallel};
use crate::spectrum::Spectrum;
use serde::{Serialize, Serializer};

/// Leaves five samples in each tail of a 95% range.
const BOOTSTRAP_SAMPLE_COUNT: u64 = 200;

/// The minimum `N` of a fit to a recovered spectrum. Noise alone can produce a head of this size.
pub const MIN_HEAD_SIZE: u64 = 50;

/// The maximum width of the 95% range of `s`. Published exponents are between about 0.4 and 0.9,
/// so a wider range distinguishes few of them.
const MAX_EXPONENT_RANGE: f64 = 0.3;

/// A statistic and its 95% range. It serializes as `value`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate<T> {
    /// `None` if the range is too wide for a point estimate.
    pub value: Option<T>,
    pub range: [T; 2],
}

impl<T: Serialize> Serialize for Estimate<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.serialize(serializer)
    }
}

/// The 95% ranges of a fit to a recovered spectrum.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FitRanges {
    #[serde(rename = "n")]
    pub head_size: [u64; 2],
    pub s: [f64; 2],
}

#[derive(Clone, Debug)]
pub struct Population {
    spectrum: Spectrum,
    uncertainty: Option<Uncertainty>,
}

#[derive(Clone, Debug)]
struct Uncertainty {
    /// The recovered spectrum, recovered again after adding independent noise.
    bootstrap_samples: Vec<Spectrum>,
    /// Contains only the repeated passwords that noise cannot explain. The bootstrap alone would
    /// confirm a noise artifact, because every sample starts from the recovered spectrum.
    lower_bound: Spectrum,
}

impl Population {
    pub fn from_exact_spectrum(spectrum: Spectrum) -> Self {
        Self { spectrum, uncertainty: None }
    }

    /// Recovers the spectrum of a generation's submissions from its estimate histogram.
    pub fn from_histogram(
        histogram: &[u32],
        noise: &NoiseDistribution,
        submission_count: u32,
    ) -> Self {
        let submission_count = u64::from(submission_count);
        let tail_counts = deconvolve_histogram(histogram, noise);
        let spectrum = build_spectrum(&tail_counts, submission_count);
        let bootstrap_samples = map_in_parallel(BOOTSTRAP_SAMPLE_COUNT, &|index| {
            let mut rng = create_rng(submission_count, index);
            let histogram = simulate_histogram(&spectrum, noise, &mut rng);
            build_spectrum(&deconvolve_histogram(&histogram, noise), submission_count)
        });
        let min_tail_counts = compute_lower_bounds(&tail_counts, noise, submission_count);
        let lower_bound = build_spectrum(&min_tail_counts, submission_count);
        Self { spectrum, uncertainty: Some(Uncertainty { bootstrap_samples, lower_bound }) }
    }

    /// Returns the point estimate. A recovered spectrum is mostly noise if [`Self::fit_line`]
    /// returns `None`.
    pub fn get_spectrum(&self) -> &Spectrum {
        &self.spectrum
    }

    pub fn is_exact(&self) -> bool {
        self.uncertainty.is_none()
    }

    /// Returns the bootstrap sample at `index` modulo their count, or the exact spectrum.
    pub(crate) fn get_bootstrap_sample(&self, index: u64) -> &Spectrum {
        let Some(uncertainty) = &self.uncertainty else { return &self.spectrum };
        &uncertainty.bootstrap_samples[(index % BOOTSTRAP_SAMPLE_COUNT) as usize]
    }

    /// Returns the Zipf fit, with ranges for a recovered spectrum. Returns `None` if there is no
    /// fit, or if it is indistinguishable from noise.
    pub fn fit_line(&self, min_frequency: u64) -> Option<(LogLogFit, Option<FitRanges>)> {
        let line = LogLogFit::new(&self.spectrum, min_frequency)?;
        let Some(uncertainty) = &self.uncertainty else { return Some((line, None)) };
        let (mut head_sizes, mut exponents) = (Vec::new(), Vec::new());
        for sample in &uncertainty.bootstrap_samples {
            let sample_line = LogLogFit::new(sample, min_frequency)?;
            head_sizes.push(sample_line.head_size as f64);
            exponents.push(sample_line.s);
        }
        let [n_low, _, n_high] = compute_percentiles(head_sizes);
        let [s_low, _, s_high] = compute_percentiles(exponents);
        let ranges = FitRanges {
            head_size: [line.head_size.min(n_low as u64), line.head_size.max(n_high as u64)],
            s: [line.s.min(s_low), line.s.max(s_high)],
        };
        // With thousands of distinct passwords, noise alone exceeds MIN_HEAD_SIZE.
        let min_head_size =
            uncertainty.lower_bound.count_passwords_above_cap(min_frequency.max(2) - 1);
        let is_significant = min_head_size >= line.head_size / 4;
        let is_precise =
            line.head_size >= MIN_HEAD_SIZE && ranges.s[1] - ranges.s[0] <= MAX_EXPONENT_RANGE;
        (is_significant && is_precise).then_some((line, Some(ranges)))
    }

    /// Estimates a fraction. A range within one percentage point always has a point estimate.
    pub fn estimate_fraction(&self, statistic: &dyn Fn(&Spectrum) -> f64) -> Estimate<f64> {
        self.estimate_statistic(statistic, 1.0, 0.01)
    }

    /// Estimates a number of users or of passwords.
    pub fn estimate_count(&self, statistic: &dyn Fn(&Spectrum) -> u64) -> Estimate<u64> {
        let max_value = self.spectrum.count_users() as f64;
        let Estimate { value, range } =
            self.estimate_statistic(&|spectrum| statistic(spectrum) as f64, max_value, 0.0);
        Estimate { value: value.map(|value| value as u64), range: range.map(|bound| bound as u64) }
    }

    /// The result has a point estimate if its range is no wider than `tolerance` or half the value.
    fn estimate_statistic(
        &self,
        statistic: &dyn Fn(&Spectrum) -> f64,
        max_value: f64,
        tolerance: f64,
    ) -> Estimate<f64> {
        let value = statistic(&self.spectrum);
        let Some(uncertainty) = &self.uncertainty else {
            return Estimate { value: Some(value), range: [value; 2] };
        };
        let [low, _, high] =
            compute_percentiles(uncertainty.bootstrap_samples.iter().map(statistic).collect());
        // Noise only increases the top frequencies, so the bootstrap is biased to one side and the
        // true value lies on the other. The range is therefore made symmetric.
        let radius = (value - low).max(high - value);
        let bound_value = statistic(&uncertainty.lower_bound);
        let user_count = self.spectrum.count_users();
        let [all_distinct, all_equal] = [(1, user_count), (user_count, 1)]
            .map(|row| statistic(&Spectrum::from_bounded_rows([row])));
        let min_value = all_distinct.min(all_equal).min(value);
        let range = [(value - radius).min(bound_value), (value + radius).max(bound_value)]
            .map(|bound| bound.clamp(min_value, max_value));
        let is_precise = range[1] - range[0] <= tolerance.max(value / 2.0);
        Estimate { value: is_precise.then_some(value), range }
    }
}
