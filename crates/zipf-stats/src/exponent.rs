//! Malone's estimates of the Zipf exponent (section 3), over all ranks.

use crate::fit::{LogLogFit, compute_log_rank_sums};
use crate::numeric::{PowerSums, Regression};
use crate::spectrum::Spectrum;
use serde::Serialize;
use std::collections::BTreeMap;

/// An upper bound for bisection. The steepest spectrum, with frequencies 10^15 and 1, gives 50.
const MAX_EXPONENT: f64 = 64.0;

/// Each estimate is `None` if it has fewer than two points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ExponentEstimates {
    /// The negative log-log slope of frequency by rank.
    pub s_raw: Option<f64>,
    pub s_binned: Option<f64>,
    /// The negative log-log slope of password count by frequency.
    pub nk_slope_raw: Option<f64>,
    pub nk_slope_binned: Option<f64>,
    /// The maximum-likelihood estimate.
    pub s_mle: Option<f64>,
    pub s_mle_stderr: Option<f64>,
}

impl ExponentEstimates {
    pub fn new(spectrum: &Spectrum) -> Self {
        let rows = spectrum.get_runs().iter().map(|run| (run.frequency, run.password_count));
        let users_by_rank = (0..u64::BITS).map(|power| 1u64 << power).map(|rank| {
            (rank, spectrum.count_cracked_users(rank) - spectrum.count_cracked_users(rank / 2))
        });
        let (s_mle, s_mle_stderr) = fit_max_likelihood(spectrum).unzip();
        Self {
            s_raw: LogLogFit::new(spectrum, 1).map(|line| line.s),
            s_binned: fit_binned_slope(users_by_rank),
            nk_slope_raw: fit_negative_slope(rows.clone().map(|(k, n)| (k as f64, n as f64))),
            nk_slope_binned: fit_binned_slope(rows),
            s_mle,
            s_mle_stderr,
        }
    }
}

/// Returns the negative slope of the least-squares line through `points` on log-log axes.
fn fit_negative_slope(points: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let mut regression = Regression::default();
    for (x, y) in points {
        regression.add_points(1.0, x.ln(), x.ln().powi(2), y.ln());
    }
    regression.fit_line().map(|(negative_slope, _)| negative_slope)
}

/// Bins end at powers of two, and each sum is divided by its bin's end. These bins reproduce the
/// paper's values; its text describes bins that start at powers of two.
fn fit_binned_slope(points: impl Iterator<Item = (u64, u64)>) -> Option<f64> {
    let mut bins = BTreeMap::new();
    for (x, y) in points.filter(|&(_, y)| y > 0) {
        *bins.entry(x.next_power_of_two()).or_insert(0) += y;
    }
    fit_negative_slope(bins.into_iter().map(|(end, sum)| (end as f64, sum as f64 / end as f64)))
}

/// Returns the maximum-likelihood Zipf exponent over all ranks and its standard error, or `None`
/// with fewer than two passwords.
pub(crate) fn fit_max_likelihood(spectrum: &Spectrum) -> Option<(f64, f64)> {
    let (user_count, password_count) = (spectrum.count_users() as f64, spectrum.count_passwords());
    if password_count < 2 {
        return None;
    }
    let runs = spectrum.get_runs();
    let log_rank_sums = runs.iter().map(|run| run.frequency as f64 * compute_log_rank_sums(run).0);
    let observed_mean = log_rank_sums.sum::<f64>() / user_count;
    // The mean and the variance of ln r under the distribution. The mean decreases with s.
    let compute_moments = |s: f64| {
        let [normalizer, sum, square_sum] = PowerSums::new(s).compute_sums(password_count);
        (sum / normalizer, square_sum / normalizer - (sum / normalizer).powi(2))
    };
    let (mut low, mut high) = (0.0, if runs.len() == 1 { 0.0 } else { MAX_EXPONENT });
    while high - low > 1e-14 {
        let middle = (low + high) / 2.0;
        if compute_moments(middle).0 > observed_mean { low = middle } else { high = middle }
    }
    Some((low, (user_count * compute_moments(low).1).sqrt().recip()))
}
