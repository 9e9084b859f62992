//! Seeded random sampling. A spectrum is sampled run by run, not user by user.

use crate::numeric::{PowerSums, iter_rank_grid};
use crate::spectrum::{MAX_USER_COUNT, Run, Spectrum};
use rand::SeedableRng;
use rand_distr::{Binomial, Distribution};
use rayon::prelude::*;

/// A fast generator with the same output on every platform. It is not cryptographically secure.
pub type SeededRng = rand::rngs::Xoshiro256PlusPlus;

/// Returns the generator for one of the independent streams of `seed`.
pub fn create_rng(seed: u64, stream_index: u64) -> SeededRng {
    // An odd multiplier is a bijection that separates adjacent seeds by more than any stream index.
    SeededRng::seed_from_u64(seed.wrapping_mul(0xD6E8_FEB8_6659_FD93) ^ stream_index)
}

/// Returns `run_task(index)` for `0..task_count`, in order, with each task scheduled separately.
///
/// `run_task` is a trait object so that rayon's generic code is compiled once for each `T`.
pub fn map_in_parallel<T: Send>(task_count: u64, run_task: &(dyn Fn(u64) -> T + Sync)) -> Vec<T> {
    let indices = (0..task_count as usize).into_par_iter().with_max_len(1);
    indices.map(|index| run_task(index as u64)).collect()
}

pub(crate) fn sample_binomial(trial_count: u64, probability: f64, rng: &mut SeededRng) -> u64 {
    let distribution = Binomial::new(trial_count, probability.clamp(0.0, 1.0));
    distribution.map_or(0, |distribution| distribution.sample(rng))
}

/// Returns the count of each outcome in `trial_count` trials. Trailing zeros may be omitted.
pub(crate) fn sample_multinomial(
    trial_count: u64,
    probabilities: impl Iterator<Item = f64>,
    rng: &mut SeededRng,
) -> Vec<u64> {
    let (mut remaining_count, mut remaining_mass) = (trial_count, 1.0);
    let mut counts = Vec::new();
    for probability in probabilities {
        // If only rounding error would remain, this outcome is the last.
        let count = if remaining_mass - probability < 1e-9 {
            remaining_count
        } else {
            sample_binomial(remaining_count, probability / remaining_mass, rng)
        };
        counts.push(count);
        remaining_count -= count;
        remaining_mass -= probability;
        if remaining_count == 0 {
            break;
        }
    }
    if let Some(last_count) = counts.last_mut() {
        *last_count += remaining_count;
    }
    counts
}

impl Spectrum {
    /// Returns about 2.5e14 users in the Zipf distribution with exponent `s`. Ranks within 1% of
    /// each other get their mean frequency. `password_count` must be at most `MAX_USER_COUNT / 2`.
    pub fn from_zipf(password_count: u64, s: f64) -> Self {
        let sums = PowerSums::new(s);
        let scale = (MAX_USER_COUNT / 4) as f64 / sums.compute_harmonic(password_count);
        let bounds = Vec::from_iter([0].into_iter().chain(iter_rank_grid(password_count, 100)));
        Self::from_bounded_rows(bounds.array_windows().map(|&[start, end]| {
            let user_count = scale * (sums.compute_harmonic(end) - sums.compute_harmonic(start));
            (((user_count / (end - start) as f64) as u64).max(1), end - start)
        }))
    }

    /// Returns exactly `user_count` users, drawn without replacement, or all if there are fewer.
    pub fn draw_subsample(&self, user_count: u64, rng: &mut SeededRng) -> Self {
        let mut sample = self.clone();
        // Bernoulli sampling retains at least `user_count` users in about half of the rounds, and
        // reduces the surplus to its square root. All subsets of one size stay equally likely.
        while sample.count_users() > user_count {
            let mut rows = Vec::new();
            for run in sample.get_runs() {
                subsample_run(run, user_count, sample.count_users(), &mut rows, rng);
            }
            if rows.iter().map(|(frequency, count)| frequency * count).sum::<u64>() >= user_count {
                sample = Self::from_bounded_rows(rows);
            }
        }
        sample
    }
}

/// Retains each user of `run` with probability `retained_count / total_count`, and appends the
/// resulting `(frequency, password_count)` rows to `rows`.
fn subsample_run(
    run: &Run,
    retained_count: u64,
    total_count: u64,
    rows: &mut Vec<(u64, u64)>,
    rng: &mut SeededRng,
) {
    // Samples the retained or the removed users, whichever are fewer.
    let minority_count = retained_count.min(total_count - retained_count);
    let p = minority_count as f64 / total_count as f64;
    let to_frequency =
        |count: u64| if minority_count == retained_count { count } else { run.frequency - count };
    let n = run.frequency as f64;
    // Either one binomial sample for each password, or about one for each outcome up to the mean.
    if (run.password_count as f64) < n * p + 4.0 {
        for _ in 0..run.password_count {
            rows.push((to_frequency(sample_binomial(run.frequency, p, rng)), 1));
        }
        return;
    }
    let mut log_probability = n * (-p).ln_1p();
    let probabilities = (0..=run.frequency).map(|k| {
        let probability = log_probability.exp();
        log_probability += ((n - k as f64) / (k + 1) as f64 * p / (1.0 - p)).ln();
        probability
    });
    let password_counts = sample_multinomial(run.password_count, probabilities, rng);
    for (k, password_count) in (0..).zip(password_counts) {
        if password_count > 0 {
            rows.push((to_frequency(k), password_count));
        }
    }
}
