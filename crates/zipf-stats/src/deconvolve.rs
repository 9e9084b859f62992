//! Recovers the spectrum of a sketch's submissions from its estimate histogram.
//!
//! Without noise, `histogram[c]` is the number of passwords that were submitted more than `c`
//! times: the *tail count* at level `c`. A password of frequency `f` and noise `n` adds 1 to each
//! of the bins `n..n + f`, so the histogram is the tail counts convolved with the noise.

use crate::sample::{SeededRng, sample_multinomial};
use crate::spectrum::Spectrum;
use zipf_sketch::{CellHistogram, DUMMY_SAMPLE_COUNT, LEVEL_COUNT};

/// A lower probability has an expected count below 1, even in the largest sketch.
const MIN_PROBABILITY: f64 = 1e-10;

/// The distribution of an unseen password's estimate.
#[derive(Clone, Debug, PartialEq)]
pub struct NoiseDistribution {
    /// Element `k` is the probability of exactly `k`.
    probabilities: Vec<f64>,
}

impl NoiseDistribution {
    /// `tail[k]` is the probability of `k` or more. Returns `None` if that is not a distribution,
    /// or if its mode is not 0, which makes deconvolution unstable. In a full sketch, the
    /// probability of 0 is about 0.6.
    pub fn from_tail(tail: &[f64]) -> Option<Self> {
        let length = tail.iter().take_while(|&&probability| probability > MIN_PROBABILITY).count();
        let tail = &tail[..length];
        let probabilities =
            Vec::from_iter((0..length).map(|k| tail[k] - tail.get(k + 1).unwrap_or(&0.0)));
        let is_normalized = (tail.first()? - 1.0).abs() < 1e-6;
        let valid_range = 0.0..=probabilities[0];
        let is_stable = probabilities.iter().all(|probability| valid_range.contains(probability));
        (is_normalized && is_stable).then_some(Self { probabilities })
    }

    /// Returns the distribution in a sketch with no submissions.
    pub fn with_initial_noise() -> Self {
        let histogram = CellHistogram::with_expected_noise(1);
        let tail = Vec::from_iter((0..LEVEL_COUNT).map(|k| histogram.compute_tail_probability(k)));
        Self::from_tail(&tail).expect("the initial noise is geometric")
    }

    pub(crate) fn iter_probabilities(&self) -> impl Iterator<Item = f64> {
        self.probabilities.iter().copied()
    }

    /// Returns the variance that `sample_count` noise samples add to the tail count at `level`.
    fn compute_variance(&self, level: usize, sample_count: f64) -> f64 {
        sample_count * self.get_probability(level) / self.get_probability(0).powi(2)
    }

    fn get_probability(&self, level: usize) -> f64 {
        self.probabilities.get(level).copied().unwrap_or(0.0)
    }
}

/// Returns the estimated tail counts, which are non-increasing.
pub(crate) fn deconvolve_histogram(histogram: &[u32], noise: &NoiseDistribution) -> Vec<u64> {
    let initial_noise = NoiseDistribution::with_initial_noise();
    let mut raw_counts: Vec<f64> = Vec::with_capacity(histogram.len());
    for (level, &count) in histogram.iter().enumerate() {
        let dummy_count = f64::from(DUMMY_SAMPLE_COUNT) * initial_noise.get_probability(level);
        let lower_levels = noise.iter_probabilities().skip(1).zip(raw_counts.iter().rev());
        let shifted_count: f64 = lower_levels.map(|(probability, count)| probability * count).sum();
        raw_counts
            .push((f64::from(count) - dummy_count - shifted_count) / noise.get_probability(0));
    }
    // Inverse-variance weights for Poisson counts. An unweighted fit is biased at small sites.
    let weights = histogram.iter().map(|&count| f64::from(count.max(1)).recip());
    let mut tail_counts = fit_non_increasing(raw_counts.into_iter().zip(weights));
    apply_power_law_shrinkage(&mut tail_counts, noise);
    tail_counts.into_iter().map(|count| count.round() as u64).collect()
}

/// Shrinks the tail count at level 2, which is the `N` of a fit and its noisiest input, towards the
/// power law through levels 1 and 3. The weight decreases with the noise variance, and with a
/// deviation too large to be noise. On real lists, this reduces the spread of `N` by a tenth.
fn apply_power_law_shrinkage(tail_counts: &mut [f64], noise: &NoiseDistribution) {
    /// The assumed relative deviation of a real list from that power law.
    const PRIOR_DEVIATION: f64 = 0.2;
    let [level_0, level_1, level_2, level_3 @ (1.0..), ..] = tail_counts else { return };
    let expected = *level_1 * (*level_3 / *level_1).powf(1.5f64.log2());
    let residual = expected - *level_2;
    let variance = noise.compute_variance(2, *level_0 + f64::from(DUMMY_SAMPLE_COUNT));
    let deviation = (PRIOR_DEVIATION * expected).max(residual.abs());
    *level_2 += residual * variance / (2.0 * variance + deviation * deviation);
}

/// Returns the isotonic regression of `(value, weight)` points, by pooling adjacent violators.
fn fit_non_increasing(points: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    struct Pool {
        mean: f64,
        weight: f64,
        length: usize,
    }
    let mut pools: Vec<Pool> = Vec::new();
    for (mut mean, mut weight) in points {
        let mut length = 1;
        while let Some(pool) = pools.pop_if(|pool| pool.mean <= mean) {
            mean = (mean * weight + pool.mean * pool.weight) / (weight + pool.weight);
            weight += pool.weight;
            length += pool.length;
        }
        pools.push(Pool { mean, weight, length });
    }
    pools.iter().flat_map(|pool| std::iter::repeat_n(pool.mean, pool.length)).collect()
}

/// Returns `tail_counts` minus three standard deviations of the noise, made non-increasing.
pub(crate) fn compute_lower_bounds(
    tail_counts: &[u64],
    noise: &NoiseDistribution,
    submission_count: u64,
) -> Vec<u64> {
    /// Below this variance, noise reaches the level with a probability of about 0.1%.
    const MIN_VARIANCE: f64 = 0.002;
    let sample_count = submission_count as f64 + f64::from(DUMMY_SAMPLE_COUNT);
    let mut lower_bounds = tail_counts.to_vec();
    let mut running_max = 0;
    for (level, count) in lower_bounds.iter_mut().enumerate().rev() {
        let variance = noise.compute_variance(level, sample_count);
        let margin = if variance < MIN_VARIANCE { 0.0 } else { 1.0 + 3.0 * variance.sqrt() };
        running_max = count.saturating_sub(margin as u64).max(running_max);
        *count = running_max;
    }
    lower_bounds
}

/// Returns a spectrum of exactly `submission_count` users. Level 0 is ignored: the users who remain
/// after the higher levels get passwords of frequency 1.
pub(crate) fn build_spectrum(tail_counts: &[u64], submission_count: u64) -> Spectrum {
    let mut rows = Vec::new();
    let (mut remaining_user_count, mut higher_tail_count) = (submission_count, 0);
    for (level, &tail_count) in tail_counts.iter().enumerate().skip(1).rev() {
        let (frequency, password_count) = (level as u64 + 1, tail_count - higher_tail_count);
        let clamped_count = password_count.min(remaining_user_count / frequency);
        rows.extend((clamped_count > 0).then_some((frequency, clamped_count)));
        remaining_user_count -= clamped_count * frequency;
        if clamped_count < password_count {
            rows.push((std::mem::take(&mut remaining_user_count), 1));
            break;
        }
        higher_tail_count = tail_count;
    }
    rows.push((1, remaining_user_count));
    Spectrum::from_bounded_rows(rows)
}

/// Samples the estimate histogram of a sketch that has counted `spectrum`.
pub(crate) fn simulate_histogram(
    spectrum: &Spectrum,
    noise: &NoiseDistribution,
    rng: &mut SeededRng,
) -> Vec<u32> {
    // The histogram's first differences.
    let mut deltas = vec![0i64; spectrum.get_max_frequency() as usize + LEVEL_COUNT + 2];
    let mut add_run = |frequency: u64, password_count: u64, noise: &NoiseDistribution| {
        let probabilities = noise.iter_probabilities().take(LEVEL_COUNT);
        let counts = sample_multinomial(password_count, probabilities, rng);
        for (level, count) in counts.into_iter().enumerate() {
            deltas[level] += count as i64;
            deltas[level + frequency as usize] -= count as i64;
        }
    };
    add_run(1, DUMMY_SAMPLE_COUNT.into(), &NoiseDistribution::with_initial_noise());
    for run in spectrum.get_runs() {
        add_run(run.frequency, run.password_count, noise);
    }
    deltas.truncate(deltas.iter().rposition(|&delta| delta != 0).unwrap_or(0));
    let prefix_sums = deltas.into_iter().scan(0, |sum, delta| {
        *sum += delta;
        Some(*sum as u32)
    });
    prefix_sums.collect()
}
