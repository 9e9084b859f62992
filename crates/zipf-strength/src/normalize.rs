//! Decodes arbitrary bytes to characters, and folds case and diacritics.

use std::ops::{Deref, RangeInclusive};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_canonical;
use zeroize::{DefaultIsZeroes, Zeroizing};

/// The combining diacritics of Latin, Greek and Cyrillic. Other scripts' marks are vowels.
const DIACRITICS: RangeInclusive<char> = '\u{300}'..='\u{36f}';

/// The largest expansion under NFKC: U+FDFA has 3 bytes, and becomes 18 characters.
const MAX_CHARS_PER_BYTE: usize = 6;

/// One character of a [`NormalizedText`].
#[derive(Clone, Copy, Default)]
pub struct Character {
    /// The NFKC form, with its case and diacritics.
    pub typed: char,
    /// The lower-case form without diacritics.
    pub folded: char,
    /// Whether this is the second element of a letter that folds to two, such as `ß`.
    pub is_continuation: bool,
}

impl DefaultIsZeroes for Character {}

impl Character {
    pub fn is_letter(&self) -> bool {
        self.folded.is_alphabetic()
    }

    pub fn is_digit(&self) -> bool {
        self.folded.is_ascii_digit()
    }

    /// Returns whether this is neither a letter nor an ASCII digit.
    pub fn is_symbol(&self) -> bool {
        !self.is_letter() && !self.is_digit()
    }

    /// Returns whether this is a symbol that commonly separates words.
    pub fn is_separator(&self) -> bool {
        matches!(self.folded, ' ' | '-' | '_' | '.')
    }

    /// Returns the letter that follows `folded` in the German and Nordic ASCII spelling of this
    /// character: `ö` is `oe`, and `å` is `aa`.
    fn get_digraph_letter(&self) -> Option<char> {
        match self.typed {
            'ä' | 'ö' | 'ü' | 'ø' | 'Ä' | 'Ö' | 'Ü' | 'Ø' => Some('e'),
            'å' | 'Å' => Some('a'),
            _ => None,
        }
    }

    /// Returns whether both are letters, both are digits or both are symbols.
    pub fn is_same_class(&self, other: &Self) -> bool {
        self.is_letter() == other.is_letter() && self.is_digit() == other.is_digit()
    }
}

/// A password or a name as characters. Zeroized on drop.
pub struct NormalizedText(Zeroizing<Vec<Character>>);

impl NormalizedText {
    /// Normalizes `bytes`, which need not be UTF-8.
    pub fn new(bytes: &[u8]) -> Self {
        if bytes.is_ascii() {
            let characters = bytes.iter().map(|&byte| Character {
                typed: char::from(byte),
                folded: char::from(byte.to_ascii_lowercase()),
                is_continuation: false,
            });
            return Self(Zeroizing::new(characters.collect()));
        }
        // Reallocation would leave a copy that is not zeroized, so reserve the maximum length.
        let mut characters = Zeroizing::new(Vec::with_capacity(MAX_CHARS_PER_BYTE * bytes.len()));
        for typed in decode_chars(bytes).nfkc().filter(|typed| !DIACRITICS.contains(typed)) {
            let lowercase = strip_diacritics(typed.to_lowercase().next().unwrap_or(typed));
            let mut buffer = [0; char::MAX_LEN_UTF8];
            let letters =
                transliterate_letter(lowercase).unwrap_or(lowercase.encode_utf8(&mut buffer));
            for (offset, folded) in letters.char_indices() {
                characters.push(Character { typed, folded, is_continuation: offset > 0 });
            }
        }
        Self(characters)
    }

    /// Returns the folded characters, with digraphs for umlauts: `Jörg` becomes `joerg`.
    pub fn to_digraph_spelling(&self) -> String {
        let letters = self.iter().map(|letter| [Some(letter.folded), letter.get_digraph_letter()]);
        letters.flatten().flatten().collect()
    }
}

impl Deref for NormalizedText {
    type Target = [Character];

    fn deref(&self) -> &[Character] {
        &self.0
    }
}

/// Returns the characters of `bytes`, reading each byte that is not UTF-8 as Latin-1.
///
/// Mapping all such bytes to U+FFFD would make any password in a legacy encoding a repeat.
pub fn decode_chars(bytes: &[u8]) -> impl Iterator<Item = char> + Clone {
    bytes.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().chain(chunk.invalid().iter().map(|&byte| char::from(byte)))
    })
}

/// Returns `word` in lower case and without diacritics: `Łódź` becomes `lodz`.
///
/// Word lists store hashes of the result, so a change to the folding invalidates their entries.
pub fn normalize_word(word: &[u8]) -> String {
    NormalizedText::new(word).iter().map(|character| character.folded).collect()
}

/// Returns the base letter if the canonical decomposition adds only diacritics to it.
fn strip_diacritics(letter: char) -> char {
    let (mut base, mut base_count) = (letter, 0);
    decompose_canonical(letter, |part| {
        if !DIACRITICS.contains(&part) {
            (base, base_count) = (part, base_count + 1);
        }
    });
    if base_count == 1 { base } else { letter }
}

/// Returns the usual spelling of a lower-case letter that Unicode does not decompose.
fn transliterate_letter(letter: char) -> Option<&'static str> {
    Some(match letter {
        'ß' => "ss",
        'æ' => "ae",
        'œ' => "oe",
        'þ' => "th",
        'ø' => "o",
        'ł' => "l",
        'đ' | 'ð' => "d",
        'ħ' => "h",
        'ı' => "i",
        'ς' => "σ",
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalize_word_folds_case_diacritics_and_width() {
        let cases = [
            ("Łódź", "lodz"),
            ("STRAẞE", "strasse"),
            ("İzmir", "izmir"),
            ("Cafe\u{301}", "cafe"),
            ("Ｔｏｋｙｏ", "tokyo"),
            ("ЁЛКА", "елка"),
            ("한글 R2-D2", "한글 r2-d2"),
        ];
        for (word, expected) in cases {
            assert_eq!(normalize_word(word.as_bytes()), expected);
        }
    }

    #[test]
    fn normalize_word_reads_invalid_utf8_as_latin1() {
        assert_eq!(normalize_word(b"Se\xf1or"), "senor");
    }
}
