//! Errors in reading a list. No message quotes the input, because it contains passwords.

use super::{Format, MAX_LINE_BYTES};
use std::io;
use std::sync::Arc;

/// Identifies an input in error messages.
#[derive(Clone)]
pub(super) struct Source {
    /// The path, or "standard input".
    pub name: Arc<str>,
    /// The name of the compression format, if any.
    pub compression: Option<&'static str>,
    /// Set if the format was detected, and its lines can be invalid.
    pub guessed_format: Option<Format>,
}

#[derive(Debug, thiserror::Error)]
#[error("{source_name}{}: {kind}{hint}", line_number.map(|number| format!(", line {number}")).unwrap_or_default())]
pub struct ReadError {
    /// The path, or "standard input".
    pub source_name: String,
    pub line_number: Option<u64>,
    pub kind: ReadErrorKind,
    /// Other possible causes of an invalid line.
    hint: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadErrorKind {
    #[error("cannot read: {0}")]
    Io(io::Error),
    #[error("the {0} archive is truncated; download it again")]
    TruncatedArchive(&'static str),
    #[error("the {0} archive is corrupt ({1}); download it again")]
    CorruptArchive(&'static str, io::Error),
    #[error(
        "NUL byte: this is a binary file, not a list. Extract zip, 7z and tar archives first, and \
         save a spreadsheet as CSV; UTF-16 requires a byte order mark or --encoding"
    )]
    NulByte,
    #[error("the line is too long (maximum: {MAX_LINE_BYTES} bytes)")]
    LineTooLong,
    #[error("the format is ambiguous: {0}")]
    AmbiguousFormat(&'static str),
    #[error("expected a count, one space and a password, as `uniq -c` writes them")]
    InvalidCountedLine,
    #[error("the count is not a non-negative integer, such as 1200, 1,200 or 1200.0")]
    InvalidCount,
    #[error("expected HASH:COUNT; for HASH:PASSWORD lines, pass --format potfile")]
    InvalidHashCount,
    #[error("expected HASH:PASSWORD, as in a potfile")]
    InvalidPotfileLine,
    #[error("the count on line {0} is the sum of all the others; remove that total row")]
    TotalRow(u64),
    #[error("the counts overflow: their sum exceeds 64 bits")]
    CountOverflow,
    #[error("expected two integers: a frequency above 0, and the number of passwords that have it")]
    InvalidSpectrumRow,
    #[error("expected a {0} hash in hexadecimal, alone or as HASH:COUNT")]
    InvalidHash(Format),
    #[error("wrong or mixed hash type: {actual} hash, in a list read as {expected}")]
    HashTypeMismatch { expected: Format, actual: &'static str },
    #[error(
        "wrong hash type: {0} hexadecimal digits, where SHA-1 has 40 and NTLM 32 (5 fewer in a \
         range file, which must be named like ABCDE.txt). For passwords, pass --format plain"
    )]
    UnknownHashLength(usize),
    #[error("the last line is incomplete, so the file is truncated; download it again")]
    TruncatedLine,
    #[error(
        "the sorted hashes end at {0:.1}% of the range up to FFFFF, so the file is truncated; \
         download it again, or pass --partial to accept it"
    )]
    TruncatedList(f64),
    #[error(
        "{missing_count} range files are missing, starting with {first_prefix:05X}; complete the \
         download, or pass --partial to accept it"
    )]
    MissingRanges { missing_count: usize, first_prefix: usize },
    #[error(
        "the hashes are ascending at the start but not throughout; counting them requires a file, \
         not a pipe"
    )]
    UnsortedStream,
    #[error("the range file is empty; download it again")]
    EmptyRange,
    #[error("a directory must contain range files of SHA-1 or NTLM hashes, named like ABCDE.txt")]
    NoRangeFiles,
    #[error("CSV requires --column, the name or the number of the password column")]
    MissingColumnOption,
    #[error("--column applies only to CSV, but --format is {0}")]
    UnexpectedColumnOption(Format),
    #[error("no column has the name or the number {0:?}")]
    UnknownColumn(String),
    #[error("more than one column is named {0:?}")]
    DuplicateColumn(String),
    #[error(
        "{actual} fields where the first row has {expected}; a field is missing or needs quotes"
    )]
    FieldCountMismatch { expected: usize, actual: usize },
    #[error("unterminated quote in this row")]
    UnterminatedQuote,
    #[error("the list contains {0}, but this command requires the passwords themselves")]
    NoPasswords(&'static str),
}

impl ReadErrorKind {
    pub(super) fn with_line(self, source: &Source, line_number: u64) -> ReadError {
        let mut error =
            ReadError { line_number: Some(line_number), ..self.with_source(&source.name) };
        if let Self::Io(_) | Self::TruncatedArchive(_) | Self::CorruptArchive(..) = error.kind {
            return error;
        }
        // A corrupt archive can yield invalid lines before the decoder reaches its checksum.
        if let Some(compression) = source.compression {
            error.hint += &format!(" (or the {compression} archive is corrupt)");
        }
        if let Some(format) = source.guessed_format {
            error.hint += &format!(
                ". The format was guessed as {format}; set it with --format, such as --format plain"
            );
        }
        error
    }

    pub(super) fn with_source(self, name: &str) -> ReadError {
        ReadError { source_name: name.into(), line_number: None, kind: self, hint: String::new() }
    }
}
