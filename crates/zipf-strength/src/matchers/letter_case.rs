//! The capitalization of a substring, in constant time.

use crate::normalize::Character;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LetterCase {
    Lower,
    /// Only the first letter is a capital.
    Capitalized,
    Upper,
    Mixed,
}

/// Bit n of each mask describes character n.
pub struct CaseMasks {
    uppercase: u64,
    lowercase: u64,
}

impl CaseMasks {
    /// `text` has at most 64 characters.
    pub fn new(text: &[Character]) -> Self {
        let mut masks = Self { uppercase: 0, lowercase: 0 };
        for (index, character) in text.iter().enumerate() {
            masks.uppercase |= u64::from(character.typed.is_uppercase()) << index;
            masks.lowercase |= u64::from(character.typed.is_lowercase()) << index;
        }
        masks
    }

    /// Returns the case of the non-empty range `start..end`.
    pub fn get_case(&self, start: usize, end: usize) -> LetterCase {
        let range_mask = (u64::MAX >> (u64::BITS as usize - (end - start))) << start;
        let (uppercase, lowercase) = (self.uppercase & range_mask, self.lowercase & range_mask);
        if uppercase == 0 {
            LetterCase::Lower
        } else if uppercase == (uppercase | lowercase).isolate_lowest_one() {
            LetterCase::Capitalized
        } else if lowercase == 0 {
            LetterCase::Upper
        } else {
            LetterCase::Mixed
        }
    }
}
