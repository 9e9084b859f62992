//! Detects passwords that consist mostly of context words.

use zipf_strength::{Character, ContextWords};

/// With this many other letters, a password is a phrase that merely contains a context word.
const MIN_PHRASE_LETTERS: usize = 8;
/// Even the shortest context word may have this many other runs around it, as in `3M#4829`.
const MIN_ALLOWED_RUNS: usize = 2;
/// A longer password is not searched, which bounds the time.
const MAX_PASSWORD_LENGTH: usize = 64;

/// Returns whether context words make up at least half of the letters of `password`.
///
/// Other digits and symbols are ignored, unless they alternate as in random text: the remainder
/// must have fewer runs of letters, digits or symbols than the context words have characters.
/// Otherwise a short name would match generated passwords by coincidence.
pub fn is_mostly_context(password: &[Character], contexts: &[&ContextWords]) -> bool {
    if password.len() > MAX_PASSWORD_LENGTH {
        return false;
    }
    let mut is_matched = [false; MAX_PASSWORD_LENGTH];
    for start in 0..password.len() {
        for word in contexts.iter().flat_map(|context| context.find_matches(password, start)) {
            is_matched[word.start..word.end].fill(true);
        }
    }
    let (mut matched_count, mut other_letter_count, mut other_run_count) = (0, 0, 0);
    for (index, character) in password.iter().enumerate() {
        if is_matched[index] {
            matched_count += 1;
            continue;
        }
        other_letter_count += usize::from(character.is_letter());
        if index == 0 || is_matched[index - 1] || !character.is_same_class(&password[index - 1]) {
            other_run_count += 1;
        }
    }
    matched_count > 0
        && other_letter_count <= matched_count
        && other_letter_count < MIN_PHRASE_LETTERS
        && other_run_count <= MIN_ALLOWED_RUNS.max(matched_count - 1)
}
