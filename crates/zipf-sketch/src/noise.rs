//! The initial noise of each cell, and its effect on an unseen password's estimate.

use rand::{Rng, RngExt};
use std::f64::consts::FRAC_1_SQRT_2;

/// The number of rows in a sketch. A password has one cell in each.
pub const ROW_COUNT: usize = 4;

/// In a new sketch, an unseen password's estimate is at least `k` with probability `RHO^k`. One
/// submission therefore changes the likelihood of the state by at most `1 / RHO` (guarantee 3).
pub const RHO: f64 = 0.25;

/// The number of cell values that a [`CellHistogram`] distinguishes. A sketch's load factor is at
/// most 0.5, so an unseen password's estimate stays far below this.
pub const LEVEL_COUNT: usize = 64;

/// `RHO^(1 / ROW_COUNT)`: a new cell is at least `k` with probability `CELL_RATIO^k`.
const CELL_RATIO: f64 = FRAC_1_SQRT_2;

/// Returns the count-min estimate, which is never below the true count.
#[inline]
pub fn compute_estimate(cells: [u32; ROW_COUNT]) -> u32 {
    cells.into_iter().fold(u32::MAX, u32::min)
}

/// Sets each cell to an independent geometric sample.
pub fn fill_with_noise(cells: &mut [u32], rng: &mut impl Rng) {
    rng.fill(cells);
    for cell in cells {
        // floor(-2 log2 u), for u = bits / 2^32, from the exponent of the square. Unlike an integer
        // logarithm, this is vectorized.
        let square = f64::from((*cell).max(1)).powi(2);
        *cell = 63 - ((square.to_bits() >> 52) as u32 - 1023);
    }
}

/// Samples the estimate of an unseen password in a new sketch.
pub fn sample_noise_estimate(rng: &mut impl Rng) -> u32 {
    let mut cells = [0; ROW_COUNT];
    fill_with_noise(&mut cells, rng);
    compute_estimate(cells)
}

/// For each row and level, the fraction of the row's cells whose value is at least that level.
#[derive(Clone, Debug, PartialEq)]
pub struct CellHistogram {
    /// `1 / width`. Widths are powers of two, so sums of this are exact.
    cell_fraction: f64,
    tails: [[f64; LEVEL_COUNT]; ROW_COUNT],
}

impl CellHistogram {
    /// Returns an empty histogram for rows of `width` cells. [`Self::add_cells`] fills it.
    pub fn new(width: usize) -> Self {
        Self { cell_fraction: 1.0 / width as f64, tails: [[0.0; LEVEL_COUNT]; ROW_COUNT] }
    }

    /// Returns the expected histogram of a new sketch, for a caller that cannot read the cells.
    pub fn with_expected_noise(width: usize) -> Self {
        let tail = std::array::from_fn(|level| CELL_RATIO.powi(level as i32));
        Self { tails: [tail; ROW_COUNT], ..Self::new(width) }
    }

    /// Adds `cells`, which belong to `row`.
    pub fn add_cells(&mut self, row: usize, cells: &[u32]) {
        let mut cell_counts = [0u32; LEVEL_COUNT];
        for &value in cells {
            cell_counts[(value as usize).min(LEVEL_COUNT - 1)] += 1;
        }
        let mut tail_count = 0;
        for level in (0..LEVEL_COUNT).rev() {
            tail_count += cell_counts[level];
            self.tails[row][level] += f64::from(tail_count) * self.cell_fraction;
        }
    }

    /// Records that `cell_count` cells of `row` went from `old_value` to `old_value + 1`.
    pub fn record_increment(&mut self, row: usize, old_value: u32, cell_count: u32) {
        if let Some(fraction) = self.tails[row].get_mut(old_value as usize + 1) {
            *fraction = (*fraction + f64::from(cell_count) * self.cell_fraction).min(1.0);
        }
    }

    /// Returns the probability that an unseen password's estimate is at least `level`, from noise
    /// and collisions.
    pub fn compute_tail_probability(&self, level: usize) -> f64 {
        self.tails.iter().map(|tail| tail.get(level).copied().unwrap_or(0.0)).product()
    }

    /// Returns [`Self::compute_tail_probability`] for each level, averaged over the submissions
    /// that filled the sketch.
    ///
    /// It is computed from the current cells. A stored running average would reveal which cells
    /// the first few passwords incremented.
    pub fn compute_mean_noise_tail(&self) -> Vec<f64> {
        /// Intervals of the midpoint rule. The integrand is smooth in the load.
        const STEP_COUNT: usize = 16;
        // A cell is its noise plus a compound Poisson load, so the logarithm of its generating
        // function is linear in the load, from the initial noise to the current distribution.
        let initial = compute_series_log(&Self::with_expected_noise(1).tails[0]);
        let current = self.tails.each_ref().map(compute_series_log);
        let mut mean_tail = vec![0.0; LEVEL_COUNT];
        for step in 0..STEP_COUNT {
            let load = (step as f64 + 0.5) / STEP_COUNT as f64;
            let tails = current.each_ref().map(|row| {
                compute_series_exp(&std::array::from_fn(|level| {
                    (1.0 - load) * initial[level] + load * row[level]
                }))
            });
            let interpolated = Self { cell_fraction: self.cell_fraction, tails };
            for (level, mean) in mean_tail.iter_mut().enumerate() {
                *mean += interpolated.compute_tail_probability(level) / STEP_COUNT as f64;
            }
        }
        mean_tail
    }
}

/// Returns the power series of the logarithm of the generating function of the distribution whose
/// tail probabilities are `tail`.
fn compute_series_log(tail: &[f64; LEVEL_COUNT]) -> [f64; LEVEL_COUNT] {
    let mass = |k: usize| tail[k] - tail.get(k + 1).unwrap_or(&0.0);
    // The lower bound keeps the logarithm finite for a row with no zero cell.
    let zero_mass = mass(0).max(1e-3);
    let mut series = [zero_mass.ln(); LEVEL_COUNT];
    for k in 1..LEVEL_COUNT {
        let lower_terms: f64 = (1..k).map(|j| j as f64 * series[j] * mass(k - j)).sum();
        series[k] = (mass(k) - lower_terms / k as f64) / zero_mass;
    }
    series
}

/// Inverts [`compute_series_log`].
fn compute_series_exp(series: &[f64; LEVEL_COUNT]) -> [f64; LEVEL_COUNT] {
    let mut mass = [series[0].exp(); LEVEL_COUNT];
    let mut tail = [1.0f64; LEVEL_COUNT];
    for k in 1..LEVEL_COUNT {
        mass[k] = (1..=k).map(|j| j as f64 * series[j] * mass[k - j]).sum::<f64>() / k as f64;
        tail[k] = (tail[k - 1] - mass[k - 1].max(0.0)).max(0.0);
    }
    tail
}
