//! Converts a password list to a list file.

mod external_sort;
#[cfg(test)]
mod tests;
mod top_k;
mod word_set;

pub use word_set::MAX_WORD_COUNT;

use crate::read::{Format, ProgressCallback, ReadError, Reader, Summary};
use crate::sink::Sink;
use external_sort::{ExternalSorter, RUN_LENGTH};
use std::fs::File;
use std::io;
use std::path::Path;
use top_k::TopK;
use word_set::WordSet;
use zipf_lists::{
    Header, KeySource, ListChange, ListRole, ListSet, ListUpdate, ListUpdateError, ListWriter,
    MIN_WORD_LENGTH,
};

/// The number of entries that a seed list retains, which includes every password with a relative
/// frequency of at least 1e-6.
const MAX_SEED_ENTRIES: usize = 1_000_000;

/// A replacement that shrinks a list by more than this factor is probably a failed download.
const MAX_SHRINK_FACTOR: u64 = 10;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error(transparent)]
    Update(#[from] ListUpdateError),
    #[error("{0} is empty: it contains no passwords")]
    Empty(String),
    #[error("no entry in {source_name} has a count of at least {min_count}")]
    BelowMinCount { source_name: String, min_count: u64 },
    #[error("no word in {0} has at least {MIN_WORD_LENGTH} characters")]
    BelowMinLength(String),
    #[error(
        "{0} has more than {MAX_WORD_COUNT} distinct words, the maximum for --words; shorten it, \
         or import it without --words as a ban list of exact passwords"
    )]
    TooManyWords(String),
    #[error(
        "the list {name} has {previous_count} entries, over {MAX_SHRINK_FACTOR} times as many as \
         its replacement ({new_count}), so it is unchanged; check that the download is complete, \
         or pass --force"
    )]
    SmallReplacement { name: String, previous_count: u64, new_count: u64 },
}

#[derive(Clone, Copy)]
pub struct ImportOptions<'a> {
    pub name: &'a str,
    pub role: ListRole,
    /// Entries with a lower total count are omitted.
    pub min_count: u64,
    /// In seconds since the Unix epoch.
    pub import_time: i64,
    /// Skips [`check_replacement_size`].
    pub force: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ImportResult {
    pub header: Header,
    pub summary: Summary,
    /// The number of entries of a word list that were skipped as shorter than `MIN_WORD_LENGTH`.
    pub short_word_count: u64,
    pub change: ListChange,
}

/// The keys that were read from the source.
enum ListKeys {
    Unsorted(ExternalSorter),
    /// Ascending keys, with their counts.
    Counted(Vec<(u64, u64)>),
}

/// Reads `reader` and atomically adds or replaces the list in `list_directory`. Calls
/// `write_progress` while it writes the list file.
///
/// Fails, leaving any previous list unchanged, if the input is invalid, yields no entry, or
/// fails [`check_replacement_size`].
pub fn import_list(
    list_directory: &Path,
    reader: Reader,
    options: ImportOptions,
    write_progress: ProgressCallback,
) -> Result<ImportResult, ImportError> {
    let ImportOptions { name, role, min_count, import_time, force } = options;
    let update = ListUpdate::new(list_directory, name)?;
    let source_name = reader.get_source_name().to_owned();
    let key_source = match reader.get_format() {
        _ if role == ListRole::Words => KeySource::Words,
        Format::Sha1 => KeySource::Sha1,
        Format::Ntlm => KeySource::Ntlm,
        _ => KeySource::Passwords,
    };
    let mut short_word_count = 0;
    let (summary, keys) = match role {
        ListRole::Ban | ListRole::SoftBan { .. } => {
            let sorter = ExternalSorter::new(key_source, update.create_spill_file()?, RUN_LENGTH);
            (read_entries(reader, options, &sorter)?, ListKeys::Unsorted(sorter))
        }
        ListRole::Seed => {
            let top_k = TopK::new(key_source, MAX_SEED_ENTRIES);
            (read_entries(reader, options, &top_k)?, ListKeys::Counted(top_k.into_sorted_entries()))
        }
        ListRole::Words => {
            reader.require_passwords()?;
            let words = WordSet::default();
            let summary = read_entries(reader, options, &words)?;
            if words.has_failed() {
                return Err(ImportError::TooManyWords(source_name));
            }
            short_word_count = words.get_short_word_count();
            (summary, ListKeys::Counted(words.into_sorted_entries()))
        }
    };
    let user_count = summary.user_count;
    if user_count == 0 {
        return Err(ImportError::Empty(source_name));
    }
    if keys.is_empty() && short_word_count > 0 {
        return Err(ImportError::BelowMinLength(source_name));
    }
    if keys.is_empty() {
        return Err(ImportError::BelowMinCount { source_name, min_count });
    }
    let header = Header { role, key_source, entry_count: 0, user_count, min_count, import_time };
    // The entry count is known only after the keys are deduplicated and written.
    let mut size_result = Ok(());
    let commit_result = update.commit_list(|file| {
        let header = keys.write_file(file, header, write_progress)?;
        if !force && let Some(previous_count) = read_entry_count(list_directory, name) {
            size_result = check_replacement_size(name, previous_count, header.entry_count);
        }
        size_result.is_ok().then_some(header).ok_or(io::ErrorKind::InvalidData.into())
    });
    size_result?;
    let (header, change) = commit_result?;
    Ok(ImportResult { header, summary, short_word_count, change })
}

/// Fails if the list `name` would shrink by more than a factor of 10.
pub fn check_replacement_size(
    name: &str,
    previous_count: u64,
    new_count: u64,
) -> Result<(), ImportError> {
    if previous_count > new_count.saturating_mul(MAX_SHRINK_FACTOR) {
        return Err(ImportError::SmallReplacement { name: name.into(), previous_count, new_count });
    }
    Ok(())
}

/// Returns `None` if the list `name` is absent or cannot be opened.
fn read_entry_count(list_directory: &Path, name: &str) -> Option<u64> {
    let lists = ListSet::open(list_directory);
    let list = lists.get_lists().ok()?.iter().find(|list| list.get_name() == name)?;
    Some(list.get_header()?.entry_count)
}

/// Adds the entries that reach `options.min_count` to `sink`. If the import needs total counts
/// and the lines do not have them, the list is first counted in memory.
fn read_entries(
    reader: Reader,
    options: ImportOptions,
    sink: &impl Sink,
) -> Result<Summary, ReadError> {
    let needs_totals = options.role == ListRole::Seed || options.min_count > 1;
    if !needs_totals || reader.has_totals() {
        return Ok(reader.scan_entries(sink, options.min_count)?.summary);
    }
    let counts = reader.count_passwords()?;
    counts.fill_sink(sink, options.min_count);
    Ok(counts.summary)
}

impl ListKeys {
    fn is_empty(&self) -> bool {
        match self {
            Self::Unsorted(sorter) => sorter.is_empty(),
            Self::Counted(entries) => entries.is_empty(),
        }
    }

    /// Returns `header` with its entry count.
    fn write_file(
        self,
        file: &File,
        header: Header,
        progress: ProgressCallback,
    ) -> io::Result<Header> {
        let mut writer = ListWriter::new(file, header)?;
        match self {
            Self::Unsorted(sorter) => {
                sorter.drain_keys(&mut |keys| writer.append_keys(keys), &*progress)?;
            }
            Self::Counted(entries) => {
                for (key, count) in entries {
                    writer.append_counted_key(key, count)?;
                }
            }
        }
        writer.finish_file()
    }
}
