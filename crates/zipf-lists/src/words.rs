//! The normalized words of word lists, which match a password by its base word.

use zeroize::Zeroizing;
use zipf_strength::{NormalizedText, extract_base_words, normalize_word};

/// The length, in characters, of the shortest candidate that `extract_base_words` returns.
pub const MIN_WORD_LENGTH: usize = 3;
/// Maximum number of characters by which a word's affixes may be longer than the word.
///
/// A large list holds most strings of three letters and many of four, so without this limit it
/// would match random passwords that consist mostly of digits and symbols. 3 admits `MIT@2027!`.
/// docs/lists.md has the measured rates.
const MAX_AFFIX_EXCESS: usize = 3;

/// Returns a word list's entry, normalized, or `None` if it is shorter than [`MIN_WORD_LENGTH`].
pub(crate) fn normalize_entry(word: &[u8]) -> Option<Zeroizing<String>> {
    let word = remove_separators(&normalize_word(word));
    (word.chars().count() >= MIN_WORD_LENGTH).then_some(word)
}

/// Returns the normalized entries that would match `password`.
pub(crate) fn list_base_words(password: &[u8]) -> Vec<Zeroizing<String>> {
    let password_length = NormalizedText::new(password).len();
    let candidates = extract_base_words(password);
    let mut words = Vec::from_iter(candidates.iter().map(|word| remove_separators(word)));
    words.retain(|word| {
        let word_length = word.chars().count();
        password_length.saturating_sub(word_length) <= word_length + MAX_AFFIX_EXCESS
    });
    words
}

/// Makes `new york`, `new-york` and `newyork` one word, and likewise `o'brien` and `obrien`.
fn remove_separators(word: &str) -> Zeroizing<String> {
    let mut joined = Zeroizing::new(String::with_capacity(word.len()));
    let is_separator = |character: char| character.is_whitespace() || "-_.'’".contains(character);
    joined.extend(word.split(is_separator));
    joined
}
