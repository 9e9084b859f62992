//! Generated passwords that the rules must accept, for the tests and the benchmark.

use rand::prelude::*;

pub const ALPHANUMERIC: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
pub const PRINTABLE: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz\
    !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~";

/// The formats of password generators: a description, an alphabet and a length.
pub const RANDOM_FORMATS: [(&str, &str, usize); 4] = [
    ("12 random printable characters", PRINTABLE, 12),
    ("12 random letters and digits", ALPHANUMERIC, 12),
    ("12 random lower-case letters", "abcdefghijklmnopqrstuvwxyz", 12),
    ("16 random hex digits", "0123456789abcdef", 16),
];

/// Returns `count` passwords of `length` characters, drawn uniformly from `alphabet`.
pub fn generate_random_passwords(
    rng: &mut impl Rng,
    count: usize,
    alphabet: &str,
    length: usize,
) -> Vec<String> {
    let alphabet: Vec<char> = alphabet.chars().collect();
    let mut draw_character = |_| *alphabet.choose(rng).expect("the alphabet is not empty");
    (0..count).map(|_| (0..length).map(&mut draw_character).collect()).collect()
}

/// Returns `count` passphrases of four `words`, joined in turn by spaces, hyphens and nothing.
pub fn generate_passphrases(rng: &mut impl Rng, count: usize, words: &[&str]) -> Vec<String> {
    let mut draw_word = |()| *words.choose(rng).expect("the word list is not empty");
    let separators = [" ", "-", ""].into_iter().cycle().take(count);
    separators.map(|separator| [(); 4].map(&mut draw_word).join(separator)).collect()
}
