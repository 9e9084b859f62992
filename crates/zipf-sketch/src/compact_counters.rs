//! Exact counters that need one byte each while their values are small.

use foldhash::HashMap;
use memmap2::{Advice, MmapMut};
use prefetch_index::prefetch_index;

/// Marks a dense counter whose value is in the hash table.
const OVERFLOW: u8 = u8::MAX;

/// Maps each `u64` index to a counter, which is initially 0.
pub struct CompactCounters {
    dense: MmapMut,
    /// The counters of at least [`OVERFLOW`], and those with an index beyond `dense`.
    sparse: HashMap<u64, u32>,
}

impl CompactCounters {
    /// The counters below the index `dense_length` are stored in an array.
    pub fn new(dense_length: usize) -> Self {
        let dense = MmapMut::map_anon(dense_length).expect("out of memory");
        // With small pages, nearly every access to a large array is also a TLB miss.
        let _ = dense.advise(Advice::HugePage);
        Self { dense, sparse: HashMap::default() }
    }

    /// Sets the dense counters from `start_index` on. Every element of `counts` must be below 255.
    pub(crate) fn set_small_counts(&mut self, start_index: usize, counts: &[u32]) {
        debug_assert!(counts.iter().all(|&count| count < OVERFLOW.into()));
        for (byte, &count) in self.dense[start_index..].iter_mut().zip(counts) {
            *byte = count as u8;
        }
    }

    #[inline]
    pub fn get_count(&self, index: u64) -> u32 {
        match self.get_dense_byte(index) {
            OVERFLOW => self.sparse.get(&index).copied().unwrap_or(0),
            count => count.into(),
        }
    }

    /// `count` must not be less than the current value.
    #[inline]
    pub fn raise_count(&mut self, index: u64, count: u32) {
        if let Some(byte) = usize::try_from(index).ok().and_then(|index| self.dense.get_mut(index))
        {
            *byte = count.min(OVERFLOW.into()) as u8;
            if *byte != OVERFLOW {
                return;
            }
        }
        self.sparse.insert(index, count);
    }

    /// Starts to load the counter at `index` into the CPU cache.
    #[inline]
    pub fn prefetch_counter(&self, index: u64) {
        // A prefetch of an unmapped address costs a page walk.
        prefetch_index(&*self.dense, index.min(self.dense.len() as u64) as usize);
    }

    /// Iterates over the counters above 0, in no particular order.
    pub fn iter_counts(&self) -> impl Iterator<Item = u32> {
        let dense_counts = self.dense.iter().filter(|&&byte| byte != 0 && byte != OVERFLOW);
        let sparse_counts = self.sparse.values().copied().filter(|&count| count > 0);
        dense_counts.map(|&byte| byte.into()).chain(sparse_counts)
    }

    #[inline]
    fn get_dense_byte(&self, index: u64) -> u8 {
        *usize::try_from(index).ok().and_then(|index| self.dense.get(index)).unwrap_or(&OVERFLOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_exact_beyond_one_byte_and_beyond_dense_length() {
        let mut counters = CompactCounters::new(4);
        for (index, expected) in [(0, 254), (1, 255), (3, 1000), (4, 2), (u64::MAX, 300)] {
            for count in 0..expected {
                assert_eq!(counters.get_count(index), count);
                counters.raise_count(index, count + 1);
            }
        }
        let mut counts = Vec::from_iter(counters.iter_counts());
        counts.sort_unstable();
        assert_eq!(counts, [2, 254, 255, 300, 1000]);
    }
}
