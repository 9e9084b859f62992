//! Tracks the order of a list's hashes. Ascending order proves that there are no duplicates, and
//! makes truncation detectable.

/// With fewer hashes, the mean spacing is too uncertain to detect truncation.
const MIN_SAMPLE_SIZE: u64 = 100;
/// Between uniform hashes, a gap of this many mean spacings has a probability of e^-30.
const TRUNCATION_GAP: f64 = 30.0;

/// Describes a sequence of hashes, which are compared by their first 128 bits.
#[derive(Clone, Copy, Default)]
pub(super) struct SortOrder {
    hash_count: u64,
    first_hash: u128,
    last_hash: u128,
    is_unsorted: bool,
}

impl SortOrder {
    /// Ignores a `digest` that is shorter than 128 bits, such as that of a blank line.
    #[inline]
    pub fn append_digest(&mut self, digest: &[u8]) {
        if let Some(prefix) = digest.first_chunk() {
            let hash = u128::from_be_bytes(*prefix);
            let next =
                Self { hash_count: 1, first_hash: hash, last_hash: hash, is_unsorted: false };
            self.append_sequence(next);
        }
    }

    #[inline]
    pub fn append_sequence(&mut self, next: Self) {
        if self.hash_count == 0 {
            *self = next;
        } else if next.hash_count > 0 {
            self.is_unsorted |= next.is_unsorted | (next.first_hash <= self.last_hash);
            self.hash_count += next.hash_count;
            self.last_hash = next.last_hash;
        }
    }

    /// Returns whether the hashes are strictly ascending.
    pub fn is_ascending(&self) -> bool {
        !self.is_unsorted
    }

    /// Returns the covered fraction of the hash space if the hashes ascend from its start and end
    /// well before its end, which indicates truncation at a line boundary.
    pub fn detect_truncation(&self) -> Option<f64> {
        if self.is_unsorted || self.hash_count < MIN_SAMPLE_SIZE {
            return None;
        }
        let [start, end] =
            [self.first_hash, self.last_hash].map(|hash| (hash >> 64) as f64 / u64::MAX as f64);
        let max_gap = TRUNCATION_GAP * end / self.hash_count as f64;
        (start < max_gap && 1.0 - end > max_gap).then_some(end)
    }
}
