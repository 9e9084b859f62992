//! Opens a password list and determines its format.

mod csv;
mod entry;
mod error;
mod format;
mod input_source;
mod line_reader;
mod parallel;
mod parse;
mod ranges;
mod sort_order;
mod spectrum;
#[cfg(test)]
mod tests;
mod total_row;

pub use entry::{Batch, Entry};
pub use error::{ReadError, ReadErrorKind};
pub use format::Format;

use self::csv::CsvParser;
use input_source::{InputChunk, InputSource, ProgressReader};
use line_reader::{Input, LineReader};
use ranges::RangeFile;
use spectrum::SpectrumParser;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use total_row::TotalRowDetector;

/// Bounds the memory that an input without line breaks consumes.
pub const MAX_LINE_BYTES: usize = 1 << 20;
/// A header is searched for in this many lines, which allows a title above it.
const MAX_HEADER_LINE_NUMBER: usize = 20;
const STDIN_PATH: &str = "-";

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// Detected if `None`.
    pub format: Option<Format>,
    /// The name of the CSV column with the passwords or, if there is no header, its number from 1.
    pub password_column: Option<String>,
    /// The name or the number of the CSV column with the counts.
    pub count_column: Option<String>,
    /// If `None`, bytes are passed through. A byte order mark takes precedence.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// Accepts a hash list that is evidently truncated.
    pub allow_partial: bool,
}

/// Receives the completed amount of work and, if known, the total: bytes, or range files.
pub type ProgressCallback = Arc<dyn Fn(u64, Option<u64>) + Send + Sync>;

/// The totals of a completely read list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Summary {
    pub format: Format,
    /// The sum of the counts, excluding the empty password's.
    #[serde(rename = "users")]
    pub user_count: u64,
    /// The count of the empty password, which is skipped.
    #[serde(rename = "empty")]
    pub empty_count: u64,
    /// How many of the 1,048,576 range files are absent, if the list consists of range files.
    #[serde(rename = "missing_ranges")]
    pub missing_range_count: usize,
    #[serde(flatten)]
    pub notices: ReadNotices,
}

/// Anomalies that do not prevent reading a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct ReadNotices {
    #[serde(rename = "non_utf8_lines")]
    pub non_utf8_line_count: u64,
    /// The line number of the skipped CSV row that has the sum of the counts.
    pub total_row_line: Option<u64>,
}

/// An open list whose format is known.
pub struct Reader {
    source_name: String,
    format: Format,
    allow_partial: bool,
    has_totals: bool,
    input: InputSource,
    total_row_detector: TotalRowDetector,
    /// The arguments of [`Reader::open`], if the input can be read a second time.
    open_arguments: Option<(PathBuf, ReadOptions, ProgressCallback)>,
}

impl Reader {
    /// Opens a file, a directory of range files, or standard input for `-`. Fails if it is
    /// unreadable, or if its format is ambiguous or conflicts with `options`.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        progress: ProgressCallback,
    ) -> Result<Self, ReadError> {
        if path == Path::new(STDIN_PATH) {
            let input = Box::new(io::stdin());
            let input = ProgressReader { input, position: 0, total_bytes: None, progress };
            return Self::from_stream("standard input", Box::new(input), options);
        }
        let source_name = path.display().to_string();
        let to_error = |cause| ReadErrorKind::Io(cause).with_source(&source_name);
        let file = File::open(path).map_err(to_error)?;
        let metadata = file.metadata().map_err(to_error)?;
        let open_arguments = (metadata.is_file() || metadata.is_dir())
            .then(|| (path.into(), options.clone(), progress.clone()));
        let reader = if metadata.is_dir() {
            let range_files = ranges::list_range_files(path, options.allow_partial)
                .map_err(|kind| kind.with_source(&source_name))?;
            Self::from_range_files(&source_name, range_files, options, progress)?
        } else if metadata.is_file()
            && options.format.is_none_or(Format::is_hash)
            && let Some(range_file) = RangeFile::from_path(path.into())
            && let Ok((block, _)) = range_file.open_reader()
            && ranges::detect_hash_format(&block).is_some()
        {
            Self::from_range_files(&source_name, vec![range_file], options, progress)?
        } else {
            let total_bytes = metadata.is_file().then_some(metadata.len());
            let input =
                ProgressReader { input: Box::new(file), position: 0, total_bytes, progress };
            Self::from_stream(&source_name, Box::new(input), options)?
        };
        Ok(Self { open_arguments, ..reader })
    }

    /// Reads a copy of `bytes` as if it were piped in.
    pub fn from_bytes(bytes: &[u8], options: &ReadOptions) -> Result<Self, ReadError> {
        Self::from_stream("the list", Box::new(Cursor::new(bytes.to_vec())), options)
    }

    fn from_stream(
        source_name: &str,
        input: Input,
        options: &ReadOptions,
    ) -> Result<Self, ReadError> {
        let mut line_reader = LineReader::new(source_name, input, options.encoding)?;
        let mut first_block = line_reader.read_block()?;
        let format = match (options.format, &options.password_column) {
            (None | Some(Format::Csv), Some(_)) => Format::Csv,
            (Some(format), Some(_)) => {
                return Err(ReadErrorKind::UnexpectedColumnOption(format).with_source(source_name));
            }
            (Some(format), None) => format,
            (None, None) => {
                first_block.as_ref().map_or(Ok(Format::Plain), format::detect_format)?
            }
        };
        if let Some(block) = &mut first_block
            && options.format.is_none()
            && !matches!(format, Format::Plain | Format::Csv)
        {
            block.source.guessed_format = Some(format);
            line_reader.source = block.source.clone();
        }
        let csv_parser = match &first_block {
            Some(block) if format == Format::Csv => Some(CsvParser::new(block, options)?.into()),
            _ => None,
        };
        let has_colon = first_block.as_ref().is_some_and(|block| block.text.contains(&b':'));
        Ok(Self {
            source_name: source_name.into(),
            format,
            allow_partial: options.allow_partial,
            has_totals: format.is_hash() && has_colon,
            input: InputSource::Stream { first_block, line_reader, csv_parser },
            total_row_detector: TotalRowDetector::default(),
            open_arguments: None,
        })
    }

    fn from_range_files(
        source_name: &str,
        range_files: Vec<RangeFile>,
        options: &ReadOptions,
        progress: ProgressCallback,
    ) -> Result<Self, ReadError> {
        let (block, _) = range_files[0].open_reader()?;
        let format = match options.format.or(ranges::detect_hash_format(&block)) {
            Some(format) if format.is_hash() && options.password_column.is_none() => format,
            _ => return Err(ReadErrorKind::NoRangeFiles.with_line(&block.source, 1)),
        };
        let file_count = range_files.len();
        Ok(Self {
            source_name: source_name.into(),
            format,
            // `list_range_files` has already checked completeness, by the file names.
            allow_partial: true,
            has_totals: true,
            input: InputSource::Ranges { remaining: range_files.into_iter(), file_count, progress },
            total_row_detector: TotalRowDetector::default(),
            open_arguments: None,
        })
    }

    pub fn get_format(&self) -> Format {
        self.format
    }

    /// Returns the path, with any control characters unescaped, or "standard input".
    pub fn get_source_name(&self) -> &str {
        &self.source_name
    }

    /// Fails if the list contains hashes or is a spectrum.
    pub fn require_passwords(&self) -> Result<(), ReadError> {
        let content = match self.format {
            Format::Plain | Format::Counted | Format::Csv | Format::Potfile => return Ok(()),
            Format::Spectrum => "only frequencies",
            Format::Sha1 | Format::Ntlm => {
                "hashes (for HASH:PASSWORD lines, pass --format potfile)"
            }
        };
        Err(ReadErrorKind::NoPasswords(content).with_source(&self.source_name))
    }

    /// Returns the next entries in input order, including empty ones, or `None` at the end. Fails
    /// on invalid input, and as [`Self::require_passwords`] does.
    pub fn read_batch(&mut self) -> Result<Option<Batch>, ReadError> {
        self.require_passwords()?;
        let Some(chunk) = self.input.read_chunk()? else {
            return self.total_row_detector.require_no_total(&self.source_name).map(|()| None);
        };
        let mut batch = Batch::default();
        chunk.parse_entries(self.format, |entry| batch.push_entry(entry))?;
        batch.iter().for_each(|entry| self.total_row_detector.add_entry(entry));
        Ok(Some(batch))
    }

    /// Returns the notices for the lines that have been read.
    pub fn get_notices(&self) -> ReadNotices {
        let InputSource::Stream { line_reader, csv_parser, .. } = &self.input else {
            return ReadNotices::default();
        };
        let total_row_line = csv_parser.as_ref().and_then(|parser| parser.total_row_line);
        ReadNotices { non_utf8_line_count: line_reader.non_utf8_line_count, total_row_line }
    }

    /// Returns whether the lines are `HASH:COUNT`, where the count is that hash's total, as in
    /// Have I Been Pwned's files.
    pub(crate) fn has_totals(&self) -> bool {
        self.has_totals
    }

    /// Returns whether this is a long list with totals whose first hashes are ascending.
    pub(crate) fn has_sorted_start(&self) -> bool {
        self.has_totals && self.input.has_sorted_start(self.format)
    }

    /// Returns a function that opens the list again, and fails if it is a pipe.
    pub(crate) fn build_reopener(&self) -> impl FnOnce() -> Result<Self, ReadError> + use<> {
        let error = ReadErrorKind::UnsortedStream.with_source(&self.source_name);
        let arguments = self.open_arguments.clone().ok_or(error);
        || arguments.and_then(|(path, options, progress)| Self::open(&path, &options, progress))
    }

    /// Reads a spectrum file, and returns the number of passwords with each frequency.
    pub(crate) fn read_spectrum(mut self) -> Result<(BTreeMap<u64, u64>, Summary), ReadError> {
        let mut parser = SpectrumParser::default();
        while let Some(InputChunk::Lines(block)) = self.input.read_chunk()? {
            parser.parse_block(&block)?;
        }
        Ok((parser.password_counts, self.build_summary(parser.user_count, 0)))
    }

    fn build_summary(&self, user_count: u64, empty_count: u64) -> Summary {
        let missing_range_count = match self.input {
            InputSource::Ranges { file_count, .. } => ranges::RANGE_COUNT - file_count,
            InputSource::Stream { .. } => 0,
        };
        let (format, notices) = (self.format, self.get_notices());
        Summary { format, user_count, empty_count, missing_range_count, notices }
    }
}
