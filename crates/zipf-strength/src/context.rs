//! The words that a targeted attacker knows: the names of the user, the site and the host.

use crate::normalize::{Character, NormalizedText, normalize_word};
use crate::substitution::matches_letter;

/// Shorter fragments of a name occur in random passwords by coincidence.
const MIN_WORD_LENGTH: usize = 3;
/// An administrator can configure a shorter word, such as `3M`.
const MIN_SITE_WORD_LENGTH: usize = 2;
/// Minimum length of a numeric ID, and of an account name without its initials.
const MIN_LONG_PART_LENGTH: usize = 5;
/// Shorter words match only if most of their characters are literal: `505` is not `sos`.
const MIN_FULLY_SUBSTITUTED_LENGTH: usize = 5;
/// Only this many bytes of a name are used, which bounds the matching time.
const MAX_NAME_BYTES: usize = 96;
/// Only this many parts of a name are used, for the same reason.
const MAX_PART_COUNT: usize = 8;

/// What a context word names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ContextSource {
    /// The account or its owner.
    User,
    /// The site, the realm or the host.
    Site,
}

/// An occurrence of a context word at the characters `start..end`.
#[derive(Clone, Copy, Debug)]
pub struct ContextMatch {
    pub start: usize,
    pub end: usize,
    pub source: ContextSource,
}

/// A set of folded words, each stored forwards and backwards.
#[derive(Default)]
pub struct ContextWords {
    words: Vec<(Vec<char>, ContextSource)>,
}

impl ContextWords {
    /// Adds a configured word or phrase, and its parts.
    pub fn add_site_word(&mut self, word: &[u8]) {
        for spelling in get_spellings(word) {
            self.add_word(&spelling, ContextSource::Site, MIN_SITE_WORD_LENGTH);
            self.add_parts(&spelling, ContextSource::Site);
        }
    }

    /// Adds a host name or a realm, and each of its labels except the top-level domain.
    pub fn add_domain_name(&mut self, name: &[u8]) {
        for spelling in get_spellings(name) {
            self.add_word(&spelling, ContextSource::Site, MIN_WORD_LENGTH);
            let labels = spelling.rsplit_once('.').map_or(spelling.as_str(), |(labels, _)| labels);
            for label in labels.split('.').take(MAX_PART_COUNT) {
                self.add_word(label, ContextSource::Site, MIN_WORD_LENGTH);
            }
            self.add_parts(labels, ContextSource::Site);
        }
    }

    /// Adds an account name, given as `name` or `name@REALM`: the name, its parts, its numeric
    /// ID, the name without initials (`okafor` for `jokafor`), and the realm.
    pub fn add_account(&mut self, account: &[u8]) {
        let mut fields = account.splitn(2, |&byte| byte == b'@');
        for spelling in get_spellings(fields.next().unwrap_or_default()) {
            self.add_word(&spelling, ContextSource::User, MIN_WORD_LENGTH);
            self.add_parts(&spelling, ContextSource::User);
            if let [part] = split_parts(&spelling)[..] {
                let without_first = remove_first_char(part);
                let without_last = &part[..part.floor_char_boundary(part.len() - 1)];
                for surname in [without_first, remove_first_char(without_first), without_last] {
                    self.add_word(surname, ContextSource::User, MIN_LONG_PART_LENGTH);
                }
            }
        }
        self.add_domain_name(fields.next().unwrap_or_default());
    }

    /// Adds a person's name, its parts, and the usual combinations of its first and last parts.
    pub fn add_real_name(&mut self, name: &[u8]) {
        for spelling in get_spellings(name) {
            self.add_word(&spelling, ContextSource::User, MIN_WORD_LENGTH);
            self.add_parts(&spelling, ContextSource::User);
            if let [first, .., last] = split_parts(&spelling)[..] {
                let initial = &first[..first.ceil_char_boundary(1)];
                for pair in [[first, last], [last, first], [initial, last]] {
                    self.add_word(&pair.concat(), ContextSource::User, MIN_LONG_PART_LENGTH);
                }
            }
        }
    }

    /// Returns the words that occur at `text[start..]`, forwards or backwards, with any
    /// substitutions and with separators between their characters.
    pub fn find_matches(
        &self,
        text: &[Character],
        start: usize,
    ) -> impl Iterator<Item = ContextMatch> {
        self.words.iter().filter_map(move |(word, source)| {
            let end = start + match_word(&text[start..], word)?;
            Some(ContextMatch { start, end, source: *source })
        })
    }

    /// Adds each run of letters, and each long run of digits.
    fn add_parts(&mut self, name: &str, source: ContextSource) {
        for part in split_parts(name) {
            self.add_word(part, source, MIN_WORD_LENGTH);
        }
        for number in name.split(|character: char| !character.is_ascii_digit()) {
            self.add_word(number, source, MIN_LONG_PART_LENGTH);
        }
    }

    /// Adds the letters and digits of `word`, if there are at least `min_length`.
    fn add_word(&mut self, word: &str, source: ContextSource, min_length: usize) {
        let forwards: Vec<char> = word.chars().filter(|letter| letter.is_alphanumeric()).collect();
        if forwards.len() < min_length {
            return;
        }
        let backwards = forwards.iter().rev().copied().collect();
        for word in [forwards, backwards] {
            if let Err(index) = self.words.binary_search_by(|entry| entry.0.cmp(&word)) {
                self.words.insert(index, (word, source));
            }
        }
    }
}

/// Returns the distinct folded spellings of `name`, with and without digraphs for umlauts.
fn get_spellings(name: &[u8]) -> Vec<String> {
    if name.is_empty() {
        return Vec::new();
    }
    let name = &name[..name.len().min(MAX_NAME_BYTES)];
    let folded = normalize_word(name);
    let contracted = folded.replace("ae", "a").replace("oe", "o").replace("ue", "u");
    let mut spellings = vec![NormalizedText::new(name).to_digraph_spelling(), folded, contracted];
    spellings.dedup();
    spellings
}

/// Returns the first `MAX_PART_COUNT` runs of letters.
fn split_parts(name: &str) -> Vec<&str> {
    let parts = name.split(|character: char| !character.is_alphabetic());
    parts.filter(|part| !part.is_empty()).take(MAX_PART_COUNT).collect()
}

fn remove_first_char(word: &str) -> &str {
    &word[word.ceil_char_boundary(1)..]
}

/// Returns the length of the prefix of `text` that spells `word`.
fn match_word(text: &[Character], word: &[char]) -> Option<usize> {
    let (mut length, mut literal_count) = (0, 0);
    for &letter in word {
        if length > 0 && text.get(length)?.is_separator() {
            length += 1;
        }
        let character = text.get(length)?;
        if !matches_letter(character.folded, letter) {
            return None;
        }
        literal_count += usize::from(character.folded == letter);
        length += 1;
    }
    if word.len() < MIN_FULLY_SUBSTITUTED_LENGTH && 2 * literal_count <= word.len() {
        return None;
    }
    Some(length)
}
