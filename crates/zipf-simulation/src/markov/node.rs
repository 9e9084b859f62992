//! A node of the n-gram trie.

use std::ops::Range;

/// An n-gram, both as a transition from its prefix and as a context. It fills one cache line, which
/// suffices to find a child's index.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Node {
    pub symbol: u8,
    pub length: u8,
    /// The probability of `symbol` after the prefix.
    pub probability: f64,
    /// Scales the suffix context's probabilities, for symbols that have no child. It is 1 for a
    /// node without children.
    pub backoff_weight: f64,
    suffix_index: u32,
    /// The children are consecutive, and sorted by symbol.
    first_child_index: u32,
    /// A bit for the symbol of each child.
    child_bitmap: [u64; 4],
    /// For each word of `child_bitmap`, the number of bits in the words before it.
    word_ranks: [u8; 4],
}

impl Node {
    /// Returns the index of the n-gram without its first symbol.
    pub fn get_suffix_index(&self) -> usize {
        self.suffix_index as usize
    }

    pub fn set_suffix_index(&mut self, index: usize) {
        self.suffix_index = narrow_index(index);
    }

    /// `symbol` and `index` must follow those of the previous child.
    pub fn append_child(&mut self, symbol: u8, index: usize) {
        if self.child_bitmap == [0; 4] {
            self.first_child_index = narrow_index(index);
        }
        let word_index = usize::from(symbol / 64);
        self.child_bitmap[word_index] |= 1 << (symbol % 64);
        self.word_ranks[word_index + 1..].iter_mut().for_each(|rank| *rank += 1);
    }

    pub fn get_child_indices(&self) -> Range<usize> {
        let start = self.first_child_index as usize;
        start..start + usize::from(self.word_ranks[3]) + self.child_bitmap[3].count_ones() as usize
    }

    /// Returns the index of the child for `symbol`.
    pub fn find_child(&self, symbol: u8) -> Option<usize> {
        let (word_index, bit) = (usize::from(symbol / 64), 1 << (symbol % 64));
        let word = self.child_bitmap[word_index];
        let rank = u32::from(self.word_ranks[word_index]) + (word & (bit - 1)).count_ones();
        (word & bit != 0).then_some((self.first_child_index + rank) as usize)
    }
}

fn narrow_index(index: usize) -> u32 {
    index.try_into().expect("the nodes occupy less than 256 GiB")
}
