//! Formats dates.

use jiff::Span;
use zipf_proto::Date;

/// Returns `date` as YYYY-MM-DD.
pub fn format_date(date: Date) -> String {
    let days = Span::new().try_days(date).unwrap_or_default();
    jiff::civil::date(1970, 1, 1).saturating_add(days).to_string()
}
