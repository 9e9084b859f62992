//! Reads and counts password lists, and imports them as list files.
//!
//! [`Reader`] detects a list's compression, encoding and format, and returns its lines or their
//! counts. [`import_list`] converts a list to a list file, which `zipf-lists` maps.

mod count;
mod import;
mod read;
mod sink;

pub use count::{FirstOccurrences, Frequencies, PasswordCounts};
pub use encoding_rs::Encoding;
pub use import::{
    ImportError, ImportOptions, ImportResult, MAX_WORD_COUNT, check_replacement_size, import_list,
};
pub use read::{
    Batch, Entry, Format, MAX_LINE_BYTES, ProgressCallback, ReadError, ReadErrorKind, ReadNotices,
    ReadOptions, Reader, Summary,
};
