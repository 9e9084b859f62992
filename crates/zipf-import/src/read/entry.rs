//! The entries of a list.

use core::range::Range;

/// One line of a list, or one CSV row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry<'a> {
    /// The password or, in a hash list, the decoded digest.
    pub value: &'a [u8],
    /// 1 if the format has no counts; 0 for a blank row.
    pub count: u64,
    /// Starts at 1.
    pub line_number: u64,
}

/// Consecutive entries.
#[derive(Default)]
pub struct Batch {
    values: Vec<u8>,
    /// Each entry's range in `values`, its count and its line number.
    entries: Vec<(Range<usize>, u64, u64)>,
}

impl Batch {
    pub(super) fn push_entry(&mut self, entry: Entry) {
        let start = self.values.len();
        self.values.extend_from_slice(entry.value);
        let byte_range = Range { start, end: self.values.len() };
        self.entries.push((byte_range, entry.count, entry.line_number));
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Entry<'_>> {
        self.entries.iter().map(|&(byte_range, count, line_number)| Entry {
            value: &self.values[byte_range],
            count,
            line_number,
        })
    }
}
