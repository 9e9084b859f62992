//! Deterministic synthetic passwords and populations.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use std::ops::Range;

/// Returns a password that no rule refuses. Each `seed` gives a different one.
pub fn generate_strong_password(seed: u64) -> String {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut sample_syllable = || {
        let mut sample_letter =
            |letters: &[u8]| char::from(letters[rng.random_range(..letters.len())]);
        String::from_iter([
            sample_letter(b"bdfgklmnprstvz"),
            sample_letter(b"aeiou"),
            sample_letter(b"dgklmnprstx"),
        ])
    };
    let mut sample_word = || sample_syllable() + &sample_syllable();
    format!("{}-{}-{}", sample_word(), sample_word(), sample_word())
}

/// Returns `account:password` lines whose passwords follow Zipf's law with exponent 0.75.
pub fn generate_zipf_batch(user_count: u64, seed: u64) -> String {
    let distribution = Zipf::new(20.0 * user_count as f64, 0.75).expect("the parameters are valid");
    let mut rng = StdRng::seed_from_u64(seed);
    let format_line = |user| {
        format!("u{seed}.{user}:{}\n", generate_strong_password(rng.sample(distribution) as u64))
    };
    (0..user_count).map(format_line).collect()
}

/// Returns `account:password` lines with a different account and password for each index.
pub fn generate_distinct_batch(indices: Range<u64>) -> String {
    indices
        .map(|index| format!("d{index}:{}\n", generate_strong_password(index + (1 << 40))))
        .collect()
}

/// Returns `account:password` lines in which a different account for each index has `password`.
pub fn generate_shared_batch(indices: Range<u64>, password: &str) -> String {
    indices.map(|index| format!("u{index}:{password}\n")).collect()
}

/// Returns a different password of 8 to 11 letters and digits for each `index`.
pub fn generate_password(index: u64) -> String {
    let digits = (0..8 + index % 4).scan(index.wrapping_mul(0x9e37_79b9_7f4a_7c15), |bits, _| {
        let digit = char::from_digit((*bits % 32) as u32, 32);
        *bits /= 32;
        digit
    });
    digits.collect()
}

/// Yields a plain list in which about half of the lines are distinct, as in RockYou.
pub fn generate_leaked_list(line_count: u64, seed: u64) -> impl Iterator<Item = String> {
    let distribution = Zipf::new(2.0 * line_count as f64, 0.8).expect("the parameters are valid");
    let mut rng = StdRng::seed_from_u64(seed);
    (0..line_count).map(move |_| generate_password(rng.sample(distribution) as u64))
}
