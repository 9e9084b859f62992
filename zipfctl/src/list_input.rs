//! The options and the progress bar of the commands that read a list.

use crate::render::{create_progress_bar, format_plural, print_warning};
use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::path::Path;
use strum::VariantNames;
use zipf_import::{Encoding, Format, ProgressCallback, ReadNotices, ReadOptions, Reader};

#[derive(Clone, clap::Args)]
pub struct ListOptions {
    /// The list's format [default: detected, unless it is ambiguous]
    #[arg(long, value_parser = build_format_parser())]
    pub format: Option<Format>,
    /// Read CSV, with the passwords in the column of this name or, without a header, this number
    #[arg(long = "column", value_name = "COLUMN")]
    pub password_column: Option<String>,
    /// The CSV column with the number of users who chose each password
    #[arg(long, value_name = "COLUMN", requires = "password_column")]
    pub count_column: Option<String>,
    /// Decode the list from this encoding, such as windows-1252 or utf-16le [default: UTF-8]
    #[arg(long, value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
    /// Accept a hash list that is truncated or lacks some of its range files
    #[arg(long = "partial")]
    pub allow_partial: bool,
}

impl ListOptions {
    /// Opens a file, a directory of range files, or standard input for `-`. On a terminal, shows a
    /// progress bar until the reader is dropped.
    pub fn open_reader(&self, path: &Path) -> Result<Reader> {
        self.open_reader_with_progress(path, create_progress_bar("Reading"))
    }

    /// Like [`Self::open_reader`], for a command whose output would overwrite the progress bar.
    pub fn open_reader_with_progress(
        &self,
        path: &Path,
        progress: ProgressCallback,
    ) -> Result<Reader> {
        let Self { format, password_column, count_column, encoding, allow_partial } = self.clone();
        let options =
            ReadOptions { format, password_column, count_column, encoding, allow_partial };
        Ok(Reader::open(path, &options, progress)?)
    }
}

/// Parses a label of the WHATWG Encoding Standard.
pub fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding such as windows-1252, iso-8859-2, koi8-r, gbk or utf-16le")
}

/// Prints `notices` on standard error. `encoding_option` is the option that decodes this list.
pub fn print_notices(source_name: &str, notices: ReadNotices, encoding_option: &str) {
    if notices.non_utf8_line_count > 0 {
        print_warning(&format!(
            "{source_name}: invalid UTF-8 in {}, read as raw bytes, which differ from the same \
             text in UTF-8; pass the list's encoding, such as {encoding_option} windows-1252",
            format_plural(notices.non_utf8_line_count, "line")
        ));
    }
    if let Some(line_number) = notices.total_row_line {
        print_warning(&format!(
            "{source_name}, line {line_number}: skipped the total row, whose count is the sum of \
             the rows above it"
        ));
    }
}

/// Returns the parser of an option whose value is a list format.
pub fn build_format_parser() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::VARIANTS).try_map(|name| name.parse::<Format>())
}
