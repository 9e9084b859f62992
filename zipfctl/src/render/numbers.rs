//! Formats counts, fractions and their ranges.

use zipf_stats::Estimate;

/// Stands for a value that is undefined.
pub const MISSING_VALUE: &str = "-";

/// Returns `count` with commas as thousands separators.
pub fn format_count(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Returns `count` and `noun`, with an `s` unless `count` is 1.
pub fn format_plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_count(count), if count == 1 { "" } else { "s" })
}

/// Returns `fraction` as a percentage with up to three significant digits.
pub fn format_percent(fraction: f64) -> String {
    match fraction * 100.0 {
        0.0 => "0%".into(),
        ..0.000_95 => "<0.001%".into(),
        percent @ ..0.095 => format!("{percent:.3}%"),
        percent @ ..9.995 => format!("{percent:.2}%"),
        percent @ ..99.95 => format!("{percent:.1}%"),
        _ => "100%".into(),
    }
}

pub fn format_optional_percent(fraction: Option<&f64>) -> String {
    fraction.map_or(MISSING_VALUE.into(), |&fraction| format_percent(fraction))
}

/// Returns `value` with `precision` decimal digits, or [`MISSING_VALUE`] for `None`.
pub fn format_decimal(value: impl Into<Option<f64>>, precision: usize) -> String {
    value.into().map_or(MISSING_VALUE.into(), |value| format!("{value:.precision$}"))
}

/// A `u64` is formatted as a count, and an `f64` as a percentage.
pub trait FormatValue: Copy + Default + PartialEq {
    fn format_value(self) -> String;
}

impl FormatValue for u64 {
    fn format_value(self) -> String {
        format_count(self)
    }
}

impl FormatValue for f64 {
    fn format_value(self) -> String {
        format_percent(self)
    }
}

/// Returns `LOW-HIGH`, or one value if both bounds have the same text.
pub fn format_range<T: FormatValue>(estimate: Estimate<T>) -> String {
    let [low, high] = estimate.range.map(T::format_value);
    if low == high {
        low
    } else if low.starts_with('<') {
        format!("0-{high}")
    } else {
        format!("{}-{high}", low.trim_suffix('%'))
    }
}

/// Returns `VALUE (LOW-HIGH)`, or only the range if there is no different point estimate.
pub fn format_value_with_range<T: FormatValue>(estimate: Estimate<T>) -> String {
    let range = format_range(estimate);
    match estimate.value.map(T::format_value) {
        Some(value) if value != range => format!("{value} ({range})"),
        _ => range,
    }
}

/// Returns an estimate for use in a sentence: `VALUE`, `about VALUE`, `at most HIGH` or the range.
pub fn format_estimate<T: FormatValue>(estimate: Estimate<T>) -> String {
    match (estimate.value, estimate.range) {
        (Some(value), [low, high]) if low == high => value.format_value(),
        (Some(value), _) => format!("about {}", value.format_value()),
        (None, [low, high]) if low == T::default() => format!("at most {}", high.format_value()),
        (None, _) => format_range(estimate),
    }
}

/// Returns the label of a table row that holds the fraction of users cracked by `guess_count`.
pub fn format_cracked_label(guess_count: u64) -> String {
    format!("cracked by {} guesses", format_count(guess_count))
}
