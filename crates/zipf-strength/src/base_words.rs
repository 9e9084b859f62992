//! The words from which a password may have been derived, for lookup in word lists.

use crate::normalize::{Character, NormalizedText};
use crate::substitution::get_substitutions;
use zeroize::Zeroizing;

/// Maximum number of candidates that [`extract_base_words`] returns.
pub const MAX_BASE_WORDS: usize = 128;
/// Shorter words occur in random passwords by coincidence.
const MIN_WORD_LENGTH: usize = 3;
/// Longer passwords are not a single word with affixes.
const MAX_PASSWORD_LENGTH: usize = 64;
/// Maximum number of digits and symbols around a word. More are a secret of their own.
const MAX_AFFIX_LENGTH: usize = 10;
/// Maximum number of digits and symbols at each end that may belong to the word (`$ummer`,
/// `blink182`).
const MAX_RETAINED_LENGTH: usize = 4;
/// Number of ambiguous substitutions (`1` for `i` or `l`) that are resolved independently.
const MAX_AMBIGUOUS_COUNT: usize = 3;

/// Returns the distinct base word candidates of `password`, at most [`MAX_BASE_WORDS`].
///
/// A candidate is the password without leading and trailing digits and symbols, folded as by
/// [`normalize_word`](crate::normalize_word), with and without its substitutions reversed.
pub fn extract_base_words(password: &[u8]) -> Vec<Zeroizing<String>> {
    let text = NormalizedText::new(password);
    let mut candidates = Vec::new();
    if text.len() > MAX_PASSWORD_LENGTH {
        return candidates;
    }
    add_spellings(&text, &mut candidates);
    let first_letter = text.iter().position(Character::is_letter);
    let last_letter = text.iter().rposition(Character::is_letter);
    let (Some(first_letter), Some(last_letter)) = (first_letter, last_letter) else {
        return candidates;
    };
    for start in (0..=first_letter).rev().take(MAX_RETAINED_LENGTH + 1) {
        for end in (last_letter + 1..=text.len()).take(MAX_RETAINED_LENGTH + 1) {
            if text.len() - (end - start) <= MAX_AFFIX_LENGTH {
                add_spellings(&text[start..end], &mut candidates);
            }
        }
    }
    candidates
}

/// Adds `word` as typed, then each reading of its substitutions with and without separators.
fn add_spellings(word: &[Character], candidates: &mut Vec<Zeroizing<String>>) {
    let mut add_candidate = |letters: &mut dyn Iterator<Item = char>| {
        let mut candidate = Zeroizing::new(String::with_capacity(word.len() * char::MAX_LEN_UTF8));
        candidate.extend(letters);
        if candidates.len() < MAX_BASE_WORDS
            && candidate.chars().count() >= MIN_WORD_LENGTH
            && !candidates.contains(&candidate)
        {
            candidates.push(candidate);
        }
    };
    add_candidate(&mut word.iter().map(|character| character.folded));
    let is_ambiguous = |character: &&Character| get_substitutions(character.folded).len() > 1;
    let ambiguous_count = word.iter().filter(is_ambiguous).count().min(MAX_AMBIGUOUS_COUNT);
    for selection in 0..1 << ambiguous_count {
        add_candidate(&mut reverse_substitutions(word.iter(), selection));
        let without_separators = word.iter().filter(|character| !character.is_separator());
        add_candidate(&mut reverse_substitutions(without_separators, selection));
    }
}

/// Replaces each substitution with a letter. Bit n of `selection` resolves the nth ambiguous one.
fn reverse_substitutions<'a>(
    word: impl Iterator<Item = &'a Character>,
    mut selection: usize,
) -> impl Iterator<Item = char> {
    word.map(move |character| match get_substitutions(character.folded) {
        [] => character.folded,
        [letter] => *letter,
        letters => {
            let letter = letters[selection & 1];
            selection >>= 1;
            letter
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_base_word(password: &str, word: &str) -> bool {
        extract_base_words(password.as_bytes()).iter().any(|candidate| **candidate == word)
    }

    #[test]
    fn base_words_ignore_case_affixes_and_substitutions() {
        let cases = [
            ("Wolverines2027!", "wolverines"),
            ("#1W0lv3r1n3$99", "wolverines"),
            ("$p@rt4n5", "spartans"),
            ("B1l1y-Goat7", "billygoat"),
            ("Blink182!!", "blink182"),
            ("Zürich_26", "zurich"),
            ("Спартак1922", "спартак"),
            ("new york 1", "new york"),
        ];
        for (password, word) in cases {
            assert!(has_base_word(password, word), "{password} lacks {word}");
        }
    }

    #[test]
    fn base_words_exclude_parts_of_stronger_passwords() {
        assert!(!has_base_word("wolverines eat purple staplers", "wolverines"));
        assert!(!has_base_word("8302#wolverines%5719-44", "wolverines"));
        assert!(!has_base_word("93ab7120", "ab"));
    }

    #[test]
    fn base_word_count_is_bounded() {
        assert_eq!(extract_base_words(b"1!|7a-1-1-1-b7|!1").len(), MAX_BASE_WORDS);
        assert!(extract_base_words(&[b'a'; 1024]).is_empty());
    }
}
