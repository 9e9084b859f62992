//! Counts the frequent byte n-grams of a password list.

use crate::ProgressCallback;
use crate::password_list::Entry;
use rayon::prelude::*;
use std::cmp::Reverse;
use std::sync::Mutex;
use zipf_stats::map_in_parallel;

/// The start and end symbol. A password that contains it is excluded from the model.
pub(super) const BOUNDARY: u8 = b'\n';

/// Seven symbols of context and the next symbol, which fill a `u64`.
pub(super) const MAX_LENGTH: usize = 8;

/// The backoff threshold: an n-gram of two or more symbols with a lower count is discarded.
const MIN_COUNT: u64 = 10;

/// The n-grams are partitioned by first symbol, so that only a part of them is in memory at a time.
const PARTITION_COUNT: u8 = 16;

/// Ordered by length first, so that an n-gram follows its prefix and its suffix.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ngram {
    pub length: usize,
    /// The last symbol is the least significant byte.
    pub symbols: u64,
}

impl Ngram {
    const EMPTY: Self = Self { length: 0, symbols: 0 };

    /// Returns the n-gram without its last symbol.
    pub fn get_prefix(self) -> Self {
        Self { length: self.length - 1, symbols: self.symbols >> 8 }
    }
}

/// The eight symbols at one offset of a password, big-endian, and the password's user count. The
/// symbols after an end symbol are ignored.
type Window = (u64, u64);

/// Returns the empty n-gram, all 256 unigrams and each frequent longer n-gram, sorted, with counts.
pub(super) fn count_ngrams(list: &[Entry], on_progress: ProgressCallback) -> Vec<(Ngram, u64)> {
    let corpus = Corpus::new(list);
    // Reusing a buffer avoids its page faults.
    let free_buffers = Mutex::new(Vec::new());
    let partitions = map_in_parallel(PARTITION_COUNT.into(), &|partition_index| {
        let mut windows =
            free_buffers.lock().expect("no thread panicked").pop().unwrap_or_default();
        corpus.collect_windows(partition_index as u8, &mut windows);
        windows.sort_unstable_by_key(|&(symbols, _)| symbols);
        let mut ngrams = Vec::new();
        collect_ngrams(&windows, 1, &mut ngrams);
        free_buffers.lock().expect("no thread panicked").push(windows);
        on_progress(list.len() as u64 / u64::from(PARTITION_COUNT));
        ngrams
    });
    drop((corpus, free_buffers));
    let mut ngrams = Vec::from_iter(partitions.into_iter().flatten());
    let unigrams = ngrams.iter().filter(|(ngram, _)| ngram.length == 1);
    let total_count = unigrams.fold(0u64, |sum, &(_, count)| sum.saturating_add(count));
    ngrams.push((Ngram::EMPTY, total_count));
    ngrams.extend((0..256).map(|symbols| (Ngram { length: 1, symbols }, 0)));
    ngrams.par_sort_unstable_by_key(|&(ngram, count)| (ngram, Reverse(count)));
    ngrams.dedup_by_key(|&mut (ngram, _)| ngram);
    ngrams
}

/// A list in contiguous memory, since it is scanned once for each partition.
struct Corpus {
    /// [`BOUNDARY`] and a password for each element of `user_counts`, then padding for one window.
    text: Vec<u8>,
    user_counts: Vec<u64>,
}

impl Corpus {
    fn new(list: &[Entry]) -> Self {
        let (mut text, mut user_counts) = (Vec::new(), Vec::with_capacity(list.len()));
        for &(password, user_count) in list.iter().filter(|entry| !entry.0.contains(&BOUNDARY)) {
            text.push(BOUNDARY);
            text.extend_from_slice(password);
            user_counts.push(user_count);
        }
        text.extend([BOUNDARY; MAX_LENGTH - 1]);
        Self { text, user_counts }
    }

    /// Replaces `windows` with those whose first symbol belongs to the partition.
    fn collect_windows(&self, partition_index: u8, windows: &mut Vec<Window>) {
        windows.clear();
        let mut password_count = 0;
        for &symbols in self.text.array_windows::<MAX_LENGTH>() {
            password_count += usize::from(symbols[0] == BOUNDARY);
            if symbols[0] % PARTITION_COUNT == partition_index {
                windows.push((u64::from_be_bytes(symbols), self.user_counts[password_count - 1]));
            }
        }
    }
}

/// Appends the n-grams of at least `length` symbols. `windows` is sorted, and its elements have the
/// same first `length - 1` symbols.
fn collect_ngrams(windows: &[Window], length: usize, ngrams: &mut Vec<(Ngram, u64)>) {
    let get_prefix = |&(symbols, _): &Window| symbols >> (8 * (MAX_LENGTH - length));
    for group in windows.chunk_by(|a, b| get_prefix(a) == get_prefix(b)) {
        let count = group.iter().fold(0u64, |sum, &(_, count)| sum.saturating_add(count));
        if length > 1 && count < MIN_COUNT {
            continue;
        }
        let symbols = get_prefix(&group[0]);
        ngrams.push((Ngram { length, symbols }, count));
        if length == 1 || (length < MAX_LENGTH && symbols as u8 != BOUNDARY) {
            collect_ngrams(group, length + 1, ngrams);
        }
    }
}
