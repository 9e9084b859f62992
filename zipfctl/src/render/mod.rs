//! Formats values for terminals, reports and monitoring systems.

pub mod census;
mod chart;
mod date;
mod escape;
mod numbers;
mod paragraph;
mod progress;
pub mod prometheus;
mod table;
mod text_chart;
pub mod verdict;

pub use chart::{AxisScale, CURVE_RESOLUTION, Chart, LinearAxis, Series, Tick};
pub use date::format_date;
pub use escape::{escape_control_chars, print_warning};
pub use numbers::{
    MISSING_VALUE, format_count, format_cracked_label, format_decimal, format_estimate,
    format_optional_percent, format_percent, format_plural, format_range, format_value_with_range,
};
pub use paragraph::wrap_paragraph;
pub use progress::{create_progress_bar, create_progress_counter, run_with_spinner};
pub use table::Table;
pub use text_chart::{render_chart, render_chart_and_table};
