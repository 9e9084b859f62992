//! Detects a row that has the sum of the other rows' counts, in any position and with any label.

use super::{Entry, ReadError, ReadErrorKind};

/// In a smaller list, one password can have exactly half of the users by chance.
const MIN_ROW_COUNT: u64 = 6;
const MIN_TOTAL: u64 = 100;

#[derive(Clone, Copy, Default)]
pub(super) struct TotalRowDetector {
    row_count: u64,
    count_sum: u128,
    /// The largest count, and its line number.
    max_row: (u64, u64),
}

impl TotalRowDetector {
    #[inline]
    pub fn add_entry(&mut self, Entry { count, line_number, .. }: Entry) {
        let (row_count, max_row) = (u64::from(count > 0), (count, line_number));
        self.add_rows(Self { row_count, count_sum: count.into(), max_row });
    }

    #[inline]
    pub fn add_rows(&mut self, other: Self) {
        self.row_count += other.row_count;
        self.count_sum += other.count_sum;
        self.max_row = self.max_row.max(other.max_row);
    }

    /// Fails if the complete list `source_name` has a total row.
    pub fn require_no_total(&self, source_name: &str) -> Result<(), ReadError> {
        let (count, line_number) = self.max_row;
        let is_total = self.row_count >= MIN_ROW_COUNT
            && count >= MIN_TOTAL
            && self.count_sum == 2 * u128::from(count);
        (!is_total).ok_or_else(|| ReadErrorKind::TotalRow(line_number).with_source(source_name))
    }
}
