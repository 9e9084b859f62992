//! The distribution of password lengths and character patterns (Wang, tables III and IV).

use crate::ordered_map::OrderedMap;

/// Each bin's label and maximum length.
const LENGTH_BINS: [(&str, usize); 13] = [
    ("1-3", 3),
    ("4", 4),
    ("5", 5),
    ("6", 6),
    ("7", 7),
    ("8", 8),
    ("9", 9),
    ("10", 10),
    ("11", 11),
    ("12", 12),
    ("13-16", 16),
    ("17-30", 30),
    ("31+", usize::MAX),
];

type ByteClass = fn(&u8) -> bool;
type Matcher = fn(&[u8]) -> bool;

const LOWERCASE: ByteClass = u8::is_ascii_lowercase;
const LETTER: ByteClass = u8::is_ascii_alphabetic;
const DIGIT: ByteClass = u8::is_ascii_digit;

/// The patterns overlap, so their fractions can sum to more than 1.
const PATTERNS: [(&str, Matcher); 10] = [
    ("[a-z]+", |text| is_single_run(text, LOWERCASE)),
    ("[A-Z]+", |text| is_single_run(text, u8::is_ascii_uppercase)),
    ("[A-Za-z]+", |text| is_single_run(text, LETTER)),
    ("[0-9]+", |text| is_single_run(text, DIGIT)),
    ("[a-zA-Z0-9]+", |text| is_single_run(text, u8::is_ascii_alphanumeric)),
    ("[a-z]+[0-9]+", |text| is_run_pair(text, LOWERCASE, DIGIT)),
    ("[a-z]+1", |text| text.strip_suffix(b"1").is_some_and(|stem| is_single_run(stem, LOWERCASE))),
    ("[a-zA-Z]+[0-9]+", |text| is_run_pair(text, LETTER, DIGIT)),
    ("[0-9]+[a-zA-Z]+", |text| is_run_pair(text, DIGIT, LETTER)),
    ("[0-9]+[a-z]+", |text| is_run_pair(text, DIGIT, LOWERCASE)),
];

/// Whether `text` matches `class+`.
fn is_single_run(text: &[u8], class: ByteClass) -> bool {
    !text.is_empty() && text.iter().all(class)
}

/// Whether `text` matches `first_class+ second_class+`.
fn is_run_pair(text: &[u8], first_class: ByteClass, second_class: ByteClass) -> bool {
    let first_length = text.iter().take_while(|byte| first_class(byte)).count();
    first_length > 0 && is_single_run(&text[first_length..], second_class)
}

/// User counts by password length and by pattern.
#[derive(Clone, Debug, Default)]
pub struct CompositionStats {
    length_counts: [u64; LENGTH_BINS.len()],
    pattern_counts: [u64; PATTERNS.len()],
}

impl CompositionStats {
    /// Length is in characters if `password` is valid UTF-8, and otherwise in bytes.
    pub fn add_password(&mut self, password: &[u8], user_count: u64) {
        let length = str::from_utf8(password).map_or(password.len(), |text| text.chars().count());
        let bin_index = LENGTH_BINS.partition_point(|&(_, max_length)| max_length < length);
        self.length_counts[bin_index] += user_count;
        for (count, (_, matcher)) in self.pattern_counts.iter_mut().zip(PATTERNS) {
            *count += user_count * u64::from(matcher(password));
        }
    }

    /// Returns the fraction of users in each length bin.
    pub fn compute_length_fractions(&self) -> OrderedMap<&'static str, f64> {
        self.to_fractions(&LENGTH_BINS.map(|(label, _)| label), &self.length_counts)
    }

    /// Returns the fraction of users whose password matches each pattern.
    pub fn compute_pattern_fractions(&self) -> OrderedMap<&'static str, f64> {
        self.to_fractions(&PATTERNS.map(|(label, _)| label), &self.pattern_counts)
    }

    fn to_fractions<'a>(&self, labels: &[&'a str], counts: &[u64]) -> OrderedMap<&'a str, f64> {
        let user_count = self.length_counts.iter().sum::<u64>().max(1) as f64;
        labels
            .iter()
            .zip(counts)
            .map(|(&label, &count)| (label, count as f64 / user_count))
            .collect()
    }
}
