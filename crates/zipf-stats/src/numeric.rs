//! Closed-form sums over ranks, least squares, binary search and percentiles.

use std::array::from_fn;

/// The number of ranks that are summed term by term. Beyond it, the truncation error of the
/// Euler-Maclaurin formula is below the rounding error.
const DIRECT_TERM_COUNT: usize = 64;

/// The partial sums of `r^-s`, `r^-s ln r` and `r^-s ln² r` over ranks `r`.
pub(crate) struct PowerSums {
    s: f64,
    direct_sums: [[f64; 3]; DIRECT_TERM_COUNT + 1],
    /// The endpoint correction at `DIRECT_TERM_COUNT`.
    lower_correction: [f64; 3],
}

impl PowerSums {
    pub fn new(s: f64) -> Self {
        let mut direct_sums = [[0.0; 3]; DIRECT_TERM_COUNT + 1];
        for rank in 1..=DIRECT_TERM_COUNT {
            let log = (rank as f64).ln();
            let power = (-s * log).exp();
            let terms = [power, power * log, power * log * log];
            direct_sums[rank] = from_fn(|k| direct_sums[rank - 1][k] + terms[k]);
        }
        let lower_correction = compute_endpoint_correction(s, DIRECT_TERM_COUNT as f64);
        Self { s, direct_sums, lower_correction }
    }

    /// Returns the three sums over `1..=last_rank`.
    pub fn compute_sums(&self, last_rank: u64) -> [f64; 3] {
        if last_rank <= DIRECT_TERM_COUNT as u64 {
            return self.direct_sums[last_rank as usize];
        }
        let direct = self.direct_sums[DIRECT_TERM_COUNT];
        let integrals = compute_integrals(self.s, DIRECT_TERM_COUNT as f64, last_rank as f64);
        let upper_correction = compute_endpoint_correction(self.s, last_rank as f64);
        from_fn(|k| direct[k] + integrals[k] + upper_correction[k] - self.lower_correction[k])
    }

    /// Returns the generalized harmonic number `H(last_rank, s)`.
    pub fn compute_harmonic(&self, last_rank: u64) -> f64 {
        self.compute_sums(last_rank)[0]
    }
}

/// Returns `f/2 + f'/12 - f'''/720` at `x`, for each of the three summands `f`.
fn compute_endpoint_correction(s: f64, x: f64) -> [f64; 3] {
    let log = x.ln();
    let power = (-s * log).exp();
    // The derivative of x^-p ln^k x is x^(-p-1) (k ln^(k-1) x - p ln^k x).
    let differentiate = |f: [f64; 3], p: f64| [-p * f[0], f[0] - p * f[1], 2.0 * f[1] - p * f[2]];
    let zeroth = [1.0, log, log * log];
    let first = differentiate(zeroth, s);
    let third = differentiate(differentiate(first, s + 1.0), s + 2.0);
    from_fn(|k| power * (zeroth[k] / 2.0 + first[k] / (12.0 * x) - third[k] / (720.0 * x * x * x)))
}

/// Returns the integrals of the three summands from `lower` to `upper`.
fn compute_integrals(s: f64, lower: f64, upper: f64) -> [f64; 3] {
    let (start, span) = (lower.ln(), (upper / lower).ln());
    let z = (1.0 - s) * span;
    // m[k] is the integral of v^k e^(zv) over (0, 1). Its closed form has catastrophic cancellation
    // near z = 0, where 11 terms of the Taylor series reach double precision.
    let mut m = [0.0; 3];
    if z.abs() < 0.1 {
        let mut term = 1.0;
        for j in 0..11 {
            m = from_fn(|k| m[k] + term / (j + k + 1) as f64);
            term *= z / (j + 1) as f64;
        }
    } else {
        let exp_z = z.exp();
        m[0] = (exp_z - 1.0) / z;
        m[1] = (exp_z - m[0]) / z;
        m[2] = (exp_z - 2.0 * m[1]) / z;
    }
    let scale = ((1.0 - s) * start).exp() * span;
    let second_moment = start * start * m[0] + 2.0 * start * span * m[1] + span * span * m[2];
    [m[0], start * m[0] + span * m[1], second_moment].map(|moment| scale * moment)
}

/// The sufficient statistics of ordinary least squares.
#[derive(Default)]
pub(crate) struct Regression {
    point_count: f64,
    sum_x: f64,
    sum_xx: f64,
    sum_y: f64,
    sum_yy: f64,
    sum_xy: f64,
}

impl Regression {
    /// Adds `point_count` points with the same `y`, given the sums of their `x` and `x²`.
    pub fn add_points(&mut self, point_count: f64, sum_x: f64, sum_xx: f64, y: f64) {
        self.point_count += point_count;
        self.sum_x += sum_x;
        self.sum_xx += sum_xx;
        self.sum_y += point_count * y;
        self.sum_yy += point_count * y * y;
        self.sum_xy += sum_x * y;
    }

    /// Returns `(negative_slope, intercept)`, or `None` with fewer than two points.
    pub fn fit_line(&self) -> Option<(f64, f64)> {
        if self.point_count < 2.0 {
            return None;
        }
        let negative_slope =
            (self.sum_x * self.sum_y / self.point_count - self.sum_xy) / self.compute_x_variation();
        Some((negative_slope, (self.sum_y + negative_slope * self.sum_x) / self.point_count))
    }

    /// Returns the coefficient of determination, or `None` if there is no line or `y` is constant.
    pub fn compute_r2(&self) -> Option<f64> {
        let (slope, _) = self.fit_line()?;
        let y_variation = self.sum_yy - self.sum_y * self.sum_y / self.point_count;
        (y_variation > 0.0)
            .then(|| (slope * slope * self.compute_x_variation() / y_variation).min(1.0))
    }

    /// Returns the sum of the squared deviations of `x` from its mean.
    fn compute_x_variation(&self) -> f64 {
        self.sum_xx - self.sum_x * self.sum_x / self.point_count
    }
}

/// Returns the minimum value in `low..high` that satisfies `predicate`, or `high` if there is none.
/// `predicate` must be false below some value and true from it on.
pub(crate) fn find_partition_point(
    mut low: u64,
    mut high: u64,
    predicate: impl Fn(u64) -> bool,
) -> u64 {
    while low < high {
        let middle = low + (high - low) / 2;
        if predicate(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

/// Iterates over ranks from 1 to `last_rank`, with a ratio of about `1 + 1 / resolution`.
pub fn iter_rank_grid(last_rank: u64, resolution: u64) -> impl Iterator<Item = u64> {
    std::iter::successors((last_rank > 0).then_some(1), move |&rank| {
        (rank < last_rank).then(|| (rank + (rank / resolution).max(1)).min(last_rank))
    })
}

/// Returns the 2.5th, 50th and 97.5th percentiles. Panics if `samples` is empty.
pub(crate) fn compute_percentiles(mut samples: Vec<f64>) -> [f64; 3] {
    samples.sort_unstable_by(f64::total_cmp);
    let tail_length = (samples.len() - 1) / 40;
    [tail_length, samples.len() / 2, samples.len() - 1 - tail_length].map(|index| samples[index])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn closed_form_sums_match_direct_sums() {
        for s in [-1.0, -0.3, 0.0, 0.46, 0.99, 1.0 - 1e-9, 1.0, 1.02, 2.5, 30.0] {
            let sums = PowerSums::new(s);
            let mut direct_sums = [0.0; 3];
            for rank in 1..=20_000u64 {
                let r = rank as f64;
                direct_sums = from_fn(|k| direct_sums[k] + r.powf(-s) * r.ln().powi(k as i32));
                for (actual, expected) in sums.compute_sums(rank).into_iter().zip(direct_sums) {
                    assert!((actual - expected).abs() <= 1e-11 * expected, "s {s}, rank {rank}");
                }
            }
        }
    }
}
