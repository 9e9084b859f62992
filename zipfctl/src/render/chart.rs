//! A chart's data and axes. A position is a fraction of the plot area, from its bottom left corner.

use zipf_stats::{Spectrum, iter_rank_grid};

/// Adjacent points of a curve are about 3% apart, which is under two pixels in the HTML report.
pub const CURVE_RESOLUTION: u64 = 30;

pub struct Series {
    pub name: &'static str,
    /// The character that draws the series in a terminal.
    pub marker: char,
    /// `(x, y)` by ascending `x`, which is at least 1 on a logarithmic axis.
    pub points: Vec<(u64, f64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AxisScale {
    /// Counts, from 1.
    Logarithmic,
    /// Fractions, from 0.
    Percent,
}

/// An x axis from the lowest to the highest `x` of a chart's points, which must differ.
pub struct LinearAxis {
    /// The `x` and the label of each tick.
    pub ticks: Vec<(u64, String)>,
    /// The `x` of a setting's active value.
    pub marked_x: Option<u64>,
}

/// The first series is drawn on top.
pub struct Chart {
    pub title: &'static str,
    pub x_label: &'static str,
    pub y_label: &'static str,
    pub y_scale: AxisScale,
    /// `None` for a logarithmic axis from 1.
    pub linear_x_axis: Option<LinearAxis>,
    pub series: Vec<Series>,
}

pub struct Tick {
    pub position: f64,
    pub label: String,
}

impl Series {
    /// Returns the optimal guessing curve of `spectrum`, up to `max_guess_count`.
    pub fn from_spectrum(
        name: &'static str,
        marker: char,
        spectrum: &Spectrum,
        max_guess_count: u64,
    ) -> Self {
        let points = iter_rank_grid(max_guess_count, CURVE_RESOLUTION)
            .map(|guess_count| (guess_count, spectrum.compute_cracked_fraction(guess_count)));
        Self { name, marker, points: points.collect() }
    }
}

impl Chart {
    pub fn from_guessing_curves(series: Vec<Series>) -> Self {
        let (title, x_label, y_label) = ("Guessing curve", "guesses", "users cracked");
        Self { title, x_label, y_label, y_scale: AxisScale::Percent, linear_x_axis: None, series }
    }

    /// Returns the position of each point of `series`.
    pub fn project_points(&self, series: &Series) -> Vec<(f64, f64)> {
        let (project_x, y_max) = (self.build_x_projection(), self.compute_y_max());
        let project_y = |y: f64| match self.y_scale {
            AxisScale::Logarithmic => y.max(1.0).log10() / y_max,
            AxisScale::Percent => y / y_max,
        };
        series.points.iter().map(|&(x, y)| (project_x(x), project_y(y))).collect()
    }

    /// Returns the position of [`LinearAxis::marked_x`].
    pub fn project_marked_x(&self) -> Option<f64> {
        self.linear_x_axis.as_ref()?.marked_x.map(self.build_x_projection())
    }

    /// Returns from 1 to `max_count` ticks on a logarithmic axis, and a linear axis's own ticks.
    pub fn build_x_ticks(&self, max_count: usize) -> Vec<Tick> {
        let Some(axis) = &self.linear_x_axis else {
            return build_log_ticks(self.compute_x_max(), max_count);
        };
        let project_x = self.build_x_projection();
        axis.ticks
            .iter()
            .map(|(x, label)| Tick { position: project_x(*x), label: label.clone() })
            .collect()
    }

    /// Returns at most `max_count` ticks on a logarithmic axis, and five on a percent axis.
    pub fn build_y_ticks(&self, max_count: usize) -> Vec<Tick> {
        let y_max = self.compute_y_max();
        match self.y_scale {
            AxisScale::Logarithmic => build_log_ticks(y_max, max_count),
            AxisScale::Percent => Vec::from([0.0, 0.25, 0.5, 0.75, 1.0].map(|position: f64| {
                // `f32` hides the rounding error of the product.
                Tick { position, label: format!("{}%", (position * y_max * 100.0) as f32) }
            })),
        }
    }

    /// Returns a function from `x` to its position.
    fn build_x_projection(&self) -> impl Fn(u64) -> f64 {
        let (is_linear, max_exponent) = (self.linear_x_axis.is_some(), self.compute_x_max());
        let (min_x, max_x) =
            self.iter_points().fold((u64::MAX, 0), |(low, high), (x, _)| (x.min(low), x.max(high)));
        move |x| {
            if is_linear {
                x.saturating_sub(min_x) as f64 / (max_x - min_x) as f64
            } else {
                (x as f64).log10() / max_exponent
            }
        }
    }

    fn iter_points(&self) -> impl Iterator<Item = (u64, f64)> {
        self.series.iter().flat_map(|series| &series.points).copied()
    }

    /// Returns the base-10 logarithm of the x axis's upper end.
    fn compute_x_max(&self) -> f64 {
        (self.iter_points().map(|(x, _)| x).fold(10, u64::max) as f64).log10()
    }

    /// Returns the y axis's upper end: an exponent of 10, or a fraction with round quarters.
    fn compute_y_max(&self) -> f64 {
        let max_value = self.iter_points().map(|(_, y)| y).fold(0.0, f64::max);
        match self.y_scale {
            AxisScale::Logarithmic => max_value.log10().ceil().max(1.0),
            AxisScale::Percent => {
                let limits = [0.004, 0.01, 0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8];
                limits.into_iter().find(|&limit| limit >= max_value).unwrap_or(1.0)
            }
        }
    }
}

/// Returns at most `max_count` evenly spaced powers of ten, with SI prefixes.
fn build_log_ticks(max_exponent: f64, max_count: usize) -> Vec<Tick> {
    let exponent_count = (max_exponent + 1e-9) as usize + 1;
    let ticks = (0..exponent_count).step_by(exponent_count.div_ceil(max_count)).map(|exponent| {
        let prefix = ["", "k", "M", "G", "T", "P"].get(exponent / 3).unwrap_or(&"E");
        let label = format!("{}{prefix}", 10u32.pow(exponent as u32 % 3));
        Tick { position: exponent as f64 / max_exponent, label }
    });
    ticks.collect()
}
