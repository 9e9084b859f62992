//! Have I Been Pwned's range files, each named after the first five digits of its hashes.

use super::line_reader::{Block, LineReader};
use super::{Format, ReadError, ReadErrorKind, parse};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

const PREFIX_LENGTH: usize = 5;
pub(super) const RANGE_COUNT: usize = 1 << (4 * PREFIX_LENGTH);
/// A directory with fewer range files is treated as a sample, not as an interrupted download.
const MIN_DOWNLOAD_FILE_COUNT: usize = 1024;
const EXTENSIONS: [&str; 5] = ["txt", "gz", "zst", "xz", "bz2"];

pub(super) struct RangeFile {
    /// The hexadecimal digits of the file's name.
    pub prefix: [u8; PREFIX_LENGTH],
    /// The value of `prefix`.
    index: u32,
    path: PathBuf,
}

impl RangeFile {
    /// Returns `None` unless `path` is named like a range file.
    pub fn from_path(path: PathBuf) -> Option<Self> {
        let mut name_parts = path.file_name()?.to_str()?.split('.');
        let stem = name_parts.next()?;
        let prefix: [u8; PREFIX_LENGTH] = stem.as_bytes().try_into().ok()?;
        if !prefix.iter().all(u8::is_ascii_hexdigit)
            || !name_parts.all(|extension| EXTENSIONS.contains(&&*extension.to_lowercase()))
        {
            return None;
        }
        Some(Self { prefix, index: u32::from_str_radix(stem, 16).ok()?, path })
    }

    /// Returns the first block, and the reader of the others. Fails if the file is empty.
    pub fn open_reader(&self) -> Result<(Block, LineReader), ReadError> {
        let name = self.path.display().to_string();
        let file =
            File::open(&self.path).map_err(|cause| ReadErrorKind::Io(cause).with_source(&name))?;
        let mut line_reader = LineReader::new(&name, Box::new(file), None)?;
        let first_block = line_reader.read_block()?;
        Ok((first_block.ok_or_else(|| ReadErrorKind::EmptyRange.with_source(&name))?, line_reader))
    }
}

/// Returns the hash format of a range file that starts with `block`.
pub(super) fn detect_hash_format(block: &Block) -> Option<Format> {
    let line = block.iter_lines().find(|line| !line.text.is_empty())?;
    let digit_count = parse::count_hex_digits(line.text);
    let has_count = line.text.get(digit_count) == Some(&b':');
    Format::from_hash_length(PREFIX_LENGTH + digit_count).filter(|_| has_count)
}

/// Returns the range files in `directory`, by ascending prefix. Ignores other files, such as a
/// downloader's index. Fails if there are none or, unless `allow_partial`, if the download was
/// interrupted.
pub(super) fn list_range_files(
    directory: &Path,
    allow_partial: bool,
) -> Result<Vec<RangeFile>, ReadErrorKind> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).map_err(ReadErrorKind::Io)? {
        files.extend(RangeFile::from_path(entry.map_err(ReadErrorKind::Io)?.path()));
    }
    files.sort_unstable_by_key(|file| file.index);
    if files.array_windows().any(|[first, second]| first.index == second.index) {
        return Err(ReadErrorKind::AmbiguousFormat("two files have the same range; remove one"));
    }
    let last_index = files.last().ok_or(ReadErrorKind::NoRangeFiles)?.index as usize;
    // A downloader proceeds from 00000, so most ranges up to the last one exist.
    let is_interrupted = (MIN_DOWNLOAD_FILE_COUNT..RANGE_COUNT).contains(&files.len())
        && 2 * files.len() > last_index + 1;
    if is_interrupted && !allow_partial {
        return Err(ReadErrorKind::MissingRanges {
            missing_count: RANGE_COUNT - files.len(),
            first_prefix: (0..)
                .zip(&files)
                .take_while(|(index, file)| *index == file.index)
                .count(),
        });
    }
    Ok(files)
}
