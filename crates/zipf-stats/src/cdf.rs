//! The CDF-Zipf model of Wang et al. (2017): the top `r` passwords have a fraction `C r^s` of users.

use crate::spectrum::Spectrum;
use serde::Serialize;
use std::f64::consts::GOLDEN_RATIO;

/// Guards against a cycle caused by rounding. The exchange algorithm converges in a few steps.
const MAX_EXCHANGE_COUNT: usize = 100;

/// The minimax fit: `c` and `s` minimize `max_residual` over all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CdfZipf {
    pub c: f64,
    pub s: f64,
    #[serde(rename = "d")]
    pub max_residual: f64,
}

/// A point of the empirical cumulative distribution.
#[derive(Clone, Copy)]
struct CdfPoint {
    rank: f64,
    fraction: f64,
    /// `rank^s`, for the exponent being evaluated.
    rank_power: f64,
}

impl CdfPoint {
    /// Returns the model's value minus the empirical one.
    fn compute_residual(&self, c: f64) -> f64 {
        c * self.rank_power - self.fraction
    }
}

impl CdfZipf {
    /// Returns `None` if `spectrum` has fewer than two passwords.
    pub fn from_spectrum(spectrum: &Spectrum) -> Option<Self> {
        if spectrum.count_passwords() < 2 {
            return None;
        }
        // The empirical distribution is linear between these ranks.
        let run_ends = spectrum.get_runs().iter().map(|run| run.get_last_rank());
        let ranks = [1].into_iter().chain(run_ends.filter(|&rank| rank > 1));
        let mut breakpoints = Vec::from_iter(ranks.map(|rank| CdfPoint {
            rank: rank as f64,
            fraction: spectrum.compute_cracked_fraction(rank),
            rank_power: 0.0,
        }));
        let mut fit_coefficient = |s: f64| Self::with_exponent(&mut breakpoints, s);

        // Golden-section search: `max_residual` is unimodal in s.
        let ratio = GOLDEN_RATIO - 1.0;
        let (mut low, mut high) = (0.0, 1.0);
        let (mut left, mut right) = (fit_coefficient(1.0 - ratio), fit_coefficient(ratio));
        while high - low > 1e-12 {
            if left.max_residual < right.max_residual {
                (high, right) = (right.s, left);
                left = fit_coefficient(high - ratio * (high - low));
            } else {
                (low, left) = (left.s, right);
                right = fit_coefficient(low + ratio * (high - low));
            }
        }
        Some(right)
    }

    /// Fits `c` by the exchange algorithm: equalize one positive and one negative residual, and
    /// replace one of the two by the point of maximum residual until none exceeds them.
    fn with_exponent(breakpoints: &mut [CdfPoint], s: f64) -> Self {
        for point in &mut *breakpoints {
            point.rank_power = point.rank.powf(s);
        }
        let (mut positive, mut negative) = (breakpoints[breakpoints.len() - 1], breakpoints[0]);
        let mut fit = Self { c: 0.0, s, max_residual: 1.0 };
        for _ in 0..MAX_EXCHANGE_COUNT {
            let c = (positive.fraction + negative.fraction)
                / (positive.rank_power + negative.rank_power);
            let extremum = find_max_residual_point(breakpoints, c, s);
            fit = Self { c, s, max_residual: extremum.compute_residual(c).abs() };
            if fit.max_residual <= positive.compute_residual(c) + 1e-15 {
                break;
            }
            if extremum.compute_residual(c) > 0.0 {
                positive = extremum;
            } else {
                negative = extremum;
            }
        }
        fit
    }
}

/// Returns the point with the maximum absolute residual, at any integer rank.
fn find_max_residual_point(breakpoints: &[CdfPoint], c: f64, s: f64) -> CdfPoint {
    let mut extremum = breakpoints[0];
    let mut update_extremum = |point: CdfPoint| {
        if point.compute_residual(c).abs() > extremum.compute_residual(c).abs() {
            extremum = point;
        }
    };
    for [start, end] in breakpoints.array_windows() {
        update_extremum(*end);
        // Within a segment, the residual peaks where the model's slope equals the segment's.
        let (height, width) = (end.fraction - start.fraction, end.rank - start.rank);
        let is_steeper = |point: &CdfPoint| c * s * point.rank_power * width > height * point.rank;
        if width > 1.0 && is_steeper(start) && !is_steeper(end) {
            let tangent_rank = (height / width / (c * s)).powf((s - 1.0).recip());
            for rank in [tangent_rank.floor(), tangent_rank.ceil()] {
                let rank = rank.clamp(start.rank, end.rank);
                let fraction = start.fraction + height * (rank - start.rank) / width;
                update_extremum(CdfPoint { rank, fraction, rank_power: rank.powf(s) });
            }
        }
    }
    extremum
}
