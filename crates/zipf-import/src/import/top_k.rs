//! Retains the most frequent entries of a stream, in bounded memory.

use crate::read::Entry;
use crate::sink::Sink;
use parking_lot::Mutex;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicU64, Ordering};
use zipf_lists::KeySource;

/// A count and a key. The key breaks ties, so the result is independent of the input order.
type Rank = (u64, u64);

pub(super) struct TopK {
    key_source: KeySource,
    capacity: usize,
    candidates: Mutex<Candidates>,
    /// The count of `min_rank`, for rejecting an entry without hashing it or taking the lock.
    min_count: AtomicU64,
}

#[derive(Default)]
struct Candidates {
    ranks: Vec<Rank>,
    /// `capacity` entries are known to have at least this rank.
    min_rank: Rank,
}

impl Candidates {
    /// Retains the `capacity` highest ranks.
    fn truncate_ranks(&mut self, capacity: usize) {
        if self.ranks.len() > capacity {
            self.min_rank =
                *self.ranks.select_nth_unstable_by_key(capacity - 1, |&rank| Reverse(rank)).1;
            self.ranks.truncate(capacity);
        }
    }
}

impl TopK {
    pub fn new(key_source: KeySource, capacity: usize) -> Self {
        Self { key_source, capacity, candidates: Mutex::default(), min_count: 0.into() }
    }

    /// Returns the keys, ascending, with their counts. The counts of equal keys are summed.
    pub fn into_sorted_entries(self) -> Vec<(u64, u64)> {
        let mut candidates = self.candidates.into_inner();
        candidates.truncate_ranks(self.capacity);
        candidates.ranks.sort_unstable_by_key(|&(_, key)| key);
        let groups = candidates.ranks.chunk_by(|first, second| first.1 == second.1);
        groups.map(|group| (group[0].1, group.iter().map(|&(count, _)| count).sum())).collect()
    }
}

impl Sink for TopK {
    type Record = Rank;

    #[inline]
    fn encode_entry(&self, Entry { value, count, .. }: Entry, buffers: &mut [Vec<Rank>]) -> usize {
        if count >= self.min_count.load(Ordering::Relaxed) {
            buffers[0].push((count, self.key_source.compute_entry_key(value)));
        }
        0
    }

    fn merge_records(&self, _partition_index: usize, records: &[Rank]) {
        let mut candidates = self.candidates.lock();
        let min_rank = candidates.min_rank;
        candidates.ranks.extend(records.iter().filter(|&&rank| rank >= min_rank));
        if candidates.ranks.len() > 2 * self.capacity {
            candidates.truncate_ranks(self.capacity);
            self.min_count.store(candidates.min_rank.0, Ordering::Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::LocalBuffer;

    #[test]
    fn top_k_retains_only_most_frequent_entries() {
        let top_k = TopK::new(KeySource::Passwords, 100);
        let entries = (0..50_000u64).map(|index| (index.to_string(), 1 + index * 7919 % 50_000));
        let mut buffer = LocalBuffer::new(&top_k);
        entries.clone().for_each(|(value, count)| {
            buffer.add_entry(Entry { value: value.as_bytes(), count, line_number: 1 })
        });
        drop(buffer);
        let mut expected: Vec<_> = entries
            .filter(|&(_, count)| count > 49_900)
            .map(|(value, count)| (KeySource::Passwords.compute_entry_key(value.as_bytes()), count))
            .collect();
        expected.sort_unstable();
        assert_eq!(top_k.into_sorted_entries(), expected);
    }
}
