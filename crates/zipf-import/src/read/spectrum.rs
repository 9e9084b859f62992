//! Parses spectrum files: rows of a frequency and the number of passwords that have it.

use super::line_reader::Block;
use super::{MAX_HEADER_LINE_NUMBER, ReadError, ReadErrorKind, csv, parse};
use std::collections::BTreeMap;

/// Returns the non-empty fields, which CSV delimiters, spaces and quotes separate.
fn split_fields(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| csv::DELIMITERS.contains(byte) || b" \"".contains(byte))
        .filter(|field| !field.is_empty())
}

/// Returns the fields if there are exactly two.
fn split_pair(text: &[u8]) -> Option<[&[u8]; 2]> {
    let mut fields = split_fields(text);
    let pair = [fields.next()?, fields.next()?];
    fields.next().is_none().then_some(pair)
}

fn is_header(text: &[u8]) -> bool {
    split_pair(text).is_some_and(|[first, second]| {
        first.eq_ignore_ascii_case(b"frequency") && second.eq_ignore_ascii_case(b"passwords")
    })
}

/// Returns the header's line number, if no data row precedes it.
pub(super) fn find_header_line(block: &Block) -> Option<u64> {
    let lines = block.iter_lines().take(MAX_HEADER_LINE_NUMBER);
    let mut title_lines = lines.take_while(|line| split_row(line.text).is_none());
    title_lines.find(|line| is_header(line.text)).map(|line| line.number)
}

/// Returns the digits of a row's two integers.
pub(super) fn split_row(text: &[u8]) -> Option<[&[u8]; 2]> {
    split_pair(text).filter(|pair| pair.iter().all(|field| field.iter().all(u8::is_ascii_digit)))
}

/// Accumulates rows. Rows with the same frequency are summed.
#[derive(Default)]
pub(super) struct SpectrumParser {
    /// The number of passwords with each frequency.
    pub password_counts: BTreeMap<u64, u64>,
    pub user_count: u64,
}

impl SpectrumParser {
    /// Adds the rows of `block`, skipping the title, headers, comments and blank lines.
    pub fn parse_block(&mut self, block: &Block) -> Result<(), ReadError> {
        let header_line_number =
            if block.first_line_number == 1 { find_header_line(block).unwrap_or(0) } else { 0 };
        for line in block.iter_lines().filter(|line| line.number > header_line_number) {
            let is_blank = split_fields(line.text).next().is_none();
            if is_blank || line.text.starts_with(b"# ") || is_header(line.text) {
                continue;
            }
            self.add_row(line.text).map_err(|kind| kind.with_line(&block.source, line.number))?;
        }
        Ok(())
    }

    fn add_row(&mut self, text: &[u8]) -> Result<(), ReadErrorKind> {
        let fields = split_row(text).ok_or(ReadErrorKind::InvalidSpectrumRow)?;
        let (frequency, password_count) =
            (parse::parse_count(fields[0])?, parse::parse_count(fields[1])?);
        if password_count == 0 {
            return Ok(());
        }
        if frequency == 0 {
            return Err(ReadErrorKind::InvalidSpectrumRow);
        }
        self.user_count = frequency
            .checked_mul(password_count)
            .and_then(|row_user_count| row_user_count.checked_add(self.user_count))
            .ok_or(ReadErrorKind::CountOverflow)?;
        *self.password_counts.entry(frequency).or_default() += password_count;
        Ok(())
    }
}
