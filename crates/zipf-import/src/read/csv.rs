//! Parses CSV with the passwords in a named or numbered column.

use super::error::Source;
use super::line_reader::{Block, Line, count_newlines};
use super::{
    Batch, Entry, MAX_HEADER_LINE_NUMBER, MAX_LINE_BYTES, ReadError, ReadErrorKind, ReadOptions,
    parse,
};
use csv::{ByteRecord, ReaderBuilder, Terminator};
use std::num::NonZeroUsize;

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
/// Appended to the parser's input, which never contains it, to detect an unterminated quote: the
/// `csv` crate closes one silently at the end of its input.
const SENTINEL: u8 = 0;
const TOTAL_LABELS: [&[u8]; 3] = [b"total", b"totals", b"sum"];

/// Returns whether the file extension or a `password` column name indicates CSV.
pub(super) fn has_csv_hint(source_name: &str, sample: &[Line]) -> bool {
    let mut extensions = source_name.rsplit('.').take(2);
    if extensions.any(|extension| ["csv", "tsv"].contains(&&*extension.to_lowercase())) {
        return true;
    }
    sample.first().is_some_and(|line| {
        let mut fields = line.text.split(|byte| DELIMITERS.contains(byte) || *byte == b'"');
        fields.any(|field| field.len() < line.text.len() && field.eq_ignore_ascii_case(b"password"))
    })
}

pub(super) struct CsvParser {
    source: Source,
    delimiter: u8,
    field_count: usize,
    password_index: usize,
    count_index: Option<usize>,
    /// The lines of a row whose quoted field continues in the next block.
    pending_text: Vec<u8>,
    /// The line number at which the next row starts.
    row_line_number: u64,
    count_sum: u64,
    pub total_row_line: Option<u64>,
}

impl CsvParser {
    /// Finds the delimiter and the header, if any, in the list's first block. Fails if no line
    /// near the start has the columns that `options` specifies.
    pub fn new(block: &Block, options: &ReadOptions) -> Result<Self, ReadError> {
        let source = block.source.clone();
        let Some(name) = options.password_column.as_deref() else {
            return Err(ReadErrorKind::MissingColumnOption.with_source(&source.name));
        };
        let (rows, has_header) = (split_first_lines(block), name.parse::<NonZeroUsize>().is_err());
        let first_row = if has_header {
            let is_header = |row: &&Row| {
                !matches!(find_column(&row.2, name, true), Err(ReadErrorKind::UnknownColumn(_)))
            };
            // Prefers a line with several fields, since a title may consist of the name alone.
            rows.iter().filter(is_header).min_by_key(|row| row.2.len() == 1)
        } else {
            let count_rows = |&delimiter: &u8| {
                rows.iter().filter(|row| row.1 == delimiter && row.2.len() > 1).count()
            };
            let delimiter = DELIMITERS.into_iter().max_by_key(count_rows);
            rows.iter().find(|row| Some(row.1) == delimiter)
        };
        let Some(&(line_number, delimiter, ref fields)) = first_row else {
            return Err(ReadErrorKind::UnknownColumn(name.into()).with_source(&source.name));
        };
        let find_index = |name| {
            find_column(fields, name, has_header)
                .map_err(|kind| kind.with_line(&source, line_number))
        };
        let password_index = find_index(name)?;
        if has_header && fields[password_index].starts_with(b" ") && !name.starts_with(' ') {
            let kind = ReadErrorKind::AmbiguousFormat(
                "the column name starts with a space, so spaces may be padding or part of the \
                 passwords; remove them, or include the space in --column to keep them",
            );
            return Err(kind.with_line(&source, line_number));
        }
        Ok(Self {
            count_index: options.count_column.as_deref().map(find_index).transpose()?,
            source,
            delimiter,
            field_count: fields.len(),
            password_index,
            pending_text: Vec::new(),
            row_line_number: if has_header { line_number + 1 } else { 1 },
            count_sum: 0,
            total_row_line: None,
        })
    }

    /// Returns an entry for each row that ends in `block`, including blank ones.
    pub fn parse_block(&mut self, block: &Block) -> Result<Batch, ReadError> {
        let mut text = std::mem::take(&mut self.pending_text);
        for line in block.iter_lines().filter(|line| line.number >= self.row_line_number) {
            text.extend_from_slice(line.text);
            text.push(b'\n');
        }
        text.push(SENTINEL);
        let (mut reader, mut row) = (build_reader(&text, self.delimiter), ByteRecord::new());
        let (mut batch, mut decoded, mut row_start) = (Batch::default(), Vec::new(), 0);
        loop {
            let line_number = self.row_line_number;
            // The `csv` crate skips empty lines.
            let row_end = if text[row_start] == b'\n' {
                row.clear();
                row_start + 1
            } else if read_complete_row(&mut reader, &mut row) {
                reader.position().byte() as usize
            } else {
                break;
            };
            let (value, count) =
                self.parse_row(&row).map_err(|kind| kind.with_line(&self.source, line_number))?;
            let value = parse::decode_hex_escape(value, &mut decoded);
            batch.push_entry(Entry { value, count, line_number });
            self.row_line_number += count_newlines(&text[row_start..row_end]);
            row_start = row_end;
        }
        self.pending_text = text[row_start..text.len() - 1].to_vec();
        if self.pending_text.len() > MAX_LINE_BYTES {
            self.require_complete_row()?;
        }
        Ok(batch)
    }

    /// Fails if the last block ended within a quoted field.
    pub fn require_complete_row(&self) -> Result<(), ReadError> {
        self.pending_text.is_empty().ok_or_else(|| {
            ReadErrorKind::UnterminatedQuote.with_line(&self.source, self.row_line_number)
        })
    }

    /// Returns the password and its count, which is 0 for a blank row or a total row.
    fn parse_row<'a>(&mut self, row: &'a ByteRecord) -> Result<(&'a [u8], u64), ReadErrorKind> {
        if row.as_slice().trim_ascii().is_empty() {
            return Ok((&[], 0));
        }
        if row.len() != self.field_count {
            let (expected, actual) = (self.field_count, row.len());
            return Err(ReadErrorKind::FieldCountMismatch { expected, actual });
        }
        let password = &row[self.password_index];
        if password.contains(&b'\n') {
            return Err(ReadErrorKind::UnterminatedQuote);
        }
        let Some(count_index) = self.count_index else { return Ok((password, 1)) };
        let count = parse_formatted_count(row[count_index].trim_ascii())?;
        let is_label =
            |word: &[u8]| TOTAL_LABELS.iter().any(|label| label.eq_ignore_ascii_case(word));
        let has_label =
            password.is_empty() || password.split(|byte| b" :".contains(byte)).any(is_label);
        if count == self.count_sum && count > 0 && has_label {
            self.total_row_line = Some(self.row_line_number);
            return Ok((&[], 0));
        }
        self.count_sum = self.count_sum.saturating_add(count);
        Ok((password, count))
    }
}

/// Parses an integer as spreadsheets format it: `1200`, `1,200`, `1 200` or `1200.00`. Rejects
/// `1.200` and `1.000`, whose value depends on the locale.
fn parse_formatted_count(field: &[u8]) -> Result<u64, ReadErrorKind> {
    let ([integer @ .., b'.' | b',', b'0'] | [integer @ .., b'.' | b',', b'0', b'0'] | integer) =
        field;
    parse::parse_count(integer).or_else(|_| {
        let text = String::from_utf8_lossy(integer);
        let groups = Vec::from_iter(text.split([',', '\'', ' ', '\u{a0}', '\u{202f}']));
        let is_grouped = !groups[0].is_empty() && groups[1..].iter().all(|group| group.len() == 3);
        is_grouped.ok_or(ReadErrorKind::InvalidCount)?;
        parse::parse_count(groups.concat().as_bytes())
    })
}

fn build_reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).terminator(Terminator::Any(b'\n'));
    builder.has_headers(false).flexible(true).from_reader(text)
}

/// Reads the next row, and returns whether it ends before the [`SENTINEL`].
fn read_complete_row(reader: &mut csv::Reader<&[u8]>, row: &mut ByteRecord) -> bool {
    let has_row = reader.read_byte_record(row).expect("flexible CSV in memory has no errors");
    has_row && !row.as_slice().ends_with(&[SENTINEL])
}

/// A line number, a delimiter, and the line's fields with that delimiter.
type Row = (u64, u8, ByteRecord);

/// Splits each line that can be a header with each delimiter.
fn split_first_lines(block: &Block) -> Vec<Row> {
    let rows = block.iter_lines().take(MAX_HEADER_LINE_NUMBER).flat_map(|line| {
        let text = [line.text, &[b'\n', SENTINEL]].concat();
        DELIMITERS.into_iter().filter_map(move |delimiter| {
            // Building a reader compiles an automaton, which only quotes need.
            if !line.text.contains(&b'"') {
                let row = line.text.split(|&byte| byte == delimiter).collect();
                return (!line.text.is_empty()).then_some((line.number, delimiter, row));
            }
            let mut row = ByteRecord::new();
            let is_complete = read_complete_row(&mut build_reader(&text, delimiter), &mut row);
            is_complete.then_some((line.number, delimiter, row))
        })
    });
    rows.collect()
}

/// Returns the index of the only header field that equals `name`, ignoring case and surrounding
/// spaces, or else of the column with the number `name`.
fn find_column(row: &ByteRecord, name: &str, is_header: bool) -> Result<usize, ReadErrorKind> {
    let normalize_name = |name: &[u8]| String::from_utf8_lossy(name).trim().to_lowercase();
    let expected = normalize_name(name.as_bytes());
    let mut indexes =
        (0..row.len()).filter(|&index| is_header && normalize_name(&row[index]) == expected);
    match (indexes.next(), indexes.next(), name.parse::<usize>()) {
        (Some(index), None, _) => Ok(index),
        (None, _, Ok(number)) if (1..=row.len()).contains(&number) => Ok(number - 1),
        (None, ..) => Err(ReadErrorKind::UnknownColumn(name.into())),
        _ => Err(ReadErrorKind::DuplicateColumn(name.into())),
    }
}
