//! Wang's log-log regression of frequency on rank, over the most frequent passwords (the head).

use crate::numeric::{PowerSums, Regression, find_partition_point};
use crate::ordered_map::OrderedMap;
use crate::spectrum::{GUESS_BUDGETS, Run, Spectrum};
use serde::Serialize;
use std::f64::consts::LN_10;
use std::sync::LazyLock;

static LOG_SUMS: LazyLock<PowerSums> = LazyLock::new(|| PowerSums::new(0.0));

/// Returns the minimum frequency of the head, as in Wang, section IV-A.
pub fn get_default_min_frequency(user_count: u64) -> u64 {
    if user_count >= 1_000_000 { 5 } else { 3 }
}

/// Returns the sums of `ln r` and `ln² r` over the ranks of `run`.
pub(crate) fn compute_log_rank_sums(run: &Run) -> (f64, f64) {
    let lower = LOG_SUMS.compute_sums(run.rank_offset);
    let upper = LOG_SUMS.compute_sums(run.get_last_rank());
    (upper[1] - lower[1], upper[2] - lower[2])
}

/// The least-squares fit of `f = C / r^s` to the head.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct LogLogFit {
    /// The head is the passwords with at least this many users.
    #[serde(rename = "lf")]
    pub min_frequency: u64,
    /// The number of passwords in the head: Wang's `N`.
    #[serde(rename = "n")]
    pub head_size: u64,
    pub s: f64,
    pub log10_c: f64,
    /// `None` if all frequencies in the head are equal.
    pub r2: Option<f64>,
    /// The fraction of users whose password is in the head.
    #[serde(rename = "head_share")]
    pub head_fraction: f64,
}

impl LogLogFit {
    /// Returns `None` if the head has fewer than two passwords.
    pub fn new(spectrum: &Spectrum, min_frequency: u64) -> Option<Self> {
        let head = spectrum.get_runs_above_cap(min_frequency.saturating_sub(1));
        let last_run = head.last()?;
        // `y` is relative to the last run, so that equal frequencies give a slope of exactly 0.
        let base_frequency = last_run.frequency as f64;
        let mut regression = Regression::default();
        for run in head {
            let (sum_x, sum_xx) = compute_log_rank_sums(run);
            let y = (run.frequency as f64 / base_frequency).ln();
            regression.add_points(run.password_count as f64, sum_x, sum_xx, y);
        }
        let (s, intercept) = regression.fit_line()?;
        let head_size = last_run.get_last_rank();
        Some(Self {
            min_frequency,
            head_size,
            s,
            log10_c: (intercept + base_frequency.ln()) / LN_10,
            r2: regression.compute_r2(),
            head_fraction: spectrum.compute_cracked_fraction(head_size),
        })
    }

    pub fn predict_frequency(&self, rank: u64) -> f64 {
        10f64.powf(self.log10_c) * (rank as f64).powf(-self.s)
    }
}

/// A fitted line, and the distance between its cumulative distribution and the head's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ZipfFit {
    #[serde(flatten)]
    pub line: LogLogFit,
    #[serde(rename = "avg_deviation")]
    pub mean_residual: f64,
    /// The Kolmogorov-Smirnov statistic.
    #[serde(rename = "ks_d")]
    pub max_residual: f64,
    /// By guess budget. Fractions of the head's users, not of all users (Wang, equation 4).
    #[serde(rename = "lambda_model")]
    pub model_cracked_fractions: OrderedMap<u64, f64>,
}

impl ZipfFit {
    pub fn new(spectrum: &Spectrum, line: LogLogFit) -> Self {
        let residuals = CdfResiduals::new(spectrum, line);
        let (mut residual_sum, mut max_residual) = (0.0, 0.0f64);
        for run in spectrum.get_runs_above_cap(line.min_frequency.saturating_sub(1)) {
            let (run_sum, run_max) = residuals.summarize_run(run);
            residual_sum += run_sum;
            max_residual = max_residual.max(run_max);
        }
        Self {
            line,
            mean_residual: residual_sum / line.head_size as f64,
            max_residual,
            model_cracked_fractions: OrderedMap::from_keys(GUESS_BUDGETS, |guess_count| {
                residuals.compute_model_cdf(guess_count.min(line.head_size))
            }),
        }
    }
}

/// The head's empirical cumulative distribution minus the fitted one, as a function of rank.
pub(crate) struct CdfResiduals {
    s: f64,
    sums: PowerSums,
    rank_weighted_sums: PowerSums,
    head_user_count: f64,
    /// `H(head_size, s)`.
    normalizer: f64,
}

impl CdfResiduals {
    pub fn new(spectrum: &Spectrum, LogLogFit { head_size, s, .. }: LogLogFit) -> Self {
        let sums = PowerSums::new(s);
        Self {
            s,
            normalizer: sums.compute_harmonic(head_size),
            sums,
            rank_weighted_sums: PowerSums::new(s - 1.0),
            head_user_count: spectrum.count_cracked_users(head_size) as f64,
        }
    }

    pub fn compute_model_cdf(&self, rank: u64) -> f64 {
        self.sums.compute_harmonic(rank) / self.normalizer
    }

    /// Returns the sum and the maximum of the absolute residuals over the ranks of `run`.
    fn summarize_run(&self, run: &Run) -> (f64, f64) {
        let compute_residual = |rank| {
            run.count_cumulative_users(rank) as f64 / self.head_user_count
                - self.compute_model_cdf(rank)
        };
        let (first_rank, last_rank) = (run.rank_offset + 1, run.get_last_rank());
        // Within a run the residual is linear minus concave, hence convex: it has one minimum, and
        // is negative on at most one interval.
        let slope = run.frequency as f64 / self.head_user_count * self.normalizer;
        let minimum_rank = find_partition_point(first_rank, last_rank, |rank| {
            slope >= (rank as f64 + 1.0).powf(-self.s)
        });
        let negative_start =
            find_partition_point(first_rank, minimum_rank + 1, |rank| compute_residual(rank) < 0.0);
        let negative_end = find_partition_point(minimum_rank + 1, last_rank + 1, |rank| {
            compute_residual(rank) >= 0.0
        });
        let bounds = [first_rank, negative_start, negative_end, last_rank + 1];
        let intervals = bounds.array_windows();
        let sum = intervals.map(|&[start, end]| self.sum_residuals(run, start, end).abs()).sum();
        let extrema = [first_rank, minimum_rank, last_rank].map(compute_residual);
        (sum, extrema.into_iter().map(f64::abs).fold(0.0, f64::max))
    }

    /// Returns the signed sum of the residuals at ranks `start..end`.
    fn sum_residuals(&self, run: &Run, start: u64, end: u64) -> f64 {
        if start == end {
            return 0.0;
        }
        let mean_user_count =
            (run.count_cumulative_users(start) + run.count_cumulative_users(end - 1)) as f64 / 2.0;
        // H(1) + ... + H(n - 1) = n H(n - 1, s) - H(n - 1, s - 1).
        let sum_harmonics = |n: u64| {
            n as f64 * self.sums.compute_harmonic(n - 1)
                - self.rank_weighted_sums.compute_harmonic(n - 1)
        };
        (end - start) as f64 * mean_user_count / self.head_user_count
            - (sum_harmonics(end) - sum_harmonics(start)) / self.normalizer
    }
}
