//! Collects the distinct words of a word list.

use crate::read::Entry;
use crate::sink::Sink;
use foldhash::HashSet;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use zipf_lists::compute_word_key;

/// Maximum number of distinct words in a word list. The probability that a word list matches a
/// random password grows with its size, and docs/lists.md gives it for this size.
pub const MAX_WORD_COUNT: usize = 1_000_000;

/// No base word contains these, so they delimit or quote the words of a line.
const WORD_DELIMITERS: &[u8] = b",;\t\"";

#[derive(Default)]
pub(super) struct WordSet {
    keys: Mutex<HashSet<u64>>,
    short_word_count: AtomicU64,
}

impl WordSet {
    /// Returns the number of entries that were skipped because they are too short to match.
    pub fn get_short_word_count(&self) -> u64 {
        self.short_word_count.load(Ordering::Relaxed)
    }

    /// Returns the keys, ascending, each with a count of 1.
    pub fn into_sorted_entries(self) -> Vec<(u64, u64)> {
        let mut entries: Vec<_> = self.keys.into_inner().into_iter().map(|key| (key, 1)).collect();
        entries.sort_unstable();
        entries
    }
}

impl Sink for WordSet {
    type Record = u64;

    fn encode_entry(&self, Entry { value: entry, .. }: Entry, buffers: &mut [Vec<u64>]) -> usize {
        let fields = entry.split(|byte| WORD_DELIMITERS.contains(byte)).map(<[u8]>::trim_ascii);
        for word in fields.filter(|field| !field.is_empty()) {
            match compute_word_key(word) {
                Some(key) => buffers[0].push(key),
                None => _ = self.short_word_count.fetch_add(1, Ordering::Relaxed),
            }
        }
        0
    }

    fn merge_records(&self, _partition_index: usize, keys: &[u64]) {
        self.keys.lock().extend(keys);
    }

    fn has_failed(&self) -> bool {
        self.keys.lock().len() > MAX_WORD_COUNT
    }
}
