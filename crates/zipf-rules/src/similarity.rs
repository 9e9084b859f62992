//! Detects small variants of the password that was just refused.

use unicode_normalization::UnicodeNormalization;
use zipf_strength::{Character, NormalizedText, decode_chars, is_confusable_pair};

/// Maximum number of characters that a variant adds, removes or replaces at one end.
const MAX_AFFIX_LENGTH: usize = 6;
/// Maximum number of letters among them. More would form a new word.
const MAX_AFFIX_LETTERS: usize = 3;
/// Maximum number of adjacent characters that a variant changes in the middle.
const MAX_INNER_EDIT_LENGTH: usize = 2;

/// Returns whether `password` is a small edit of `refused_password`.
///
/// A password with the same fingerprint is no variant: it is refused for its own reason again.
pub fn is_variant(password: &[u8], refused_password: &[u8]) -> bool {
    if password == refused_password {
        return false;
    }
    let (new, old) = (NormalizedText::new(password), NormalizedText::new(refused_password));
    // NFKC is slow on long input, so it is repeated only for texts that may be equal.
    let get_typed = |character: &Character| character.typed;
    if new.iter().map(get_typed).eq(old.iter().map(get_typed)) {
        return decode_chars(password).nfkc().ne(decode_chars(refused_password).nfkc());
    }
    has_only_affix_edits(&new, &old) || has_one_inner_edit(&new, &old)
}

fn has_only_affix_edits(new: &[Character], old: &[Character]) -> bool {
    strip_small_prefixes(new).any(|new_remainder| {
        strip_small_prefixes(old).any(|old_remainder| {
            // The length test is constant-time, and avoids most comparisons of long passwords.
            if new_remainder.len().abs_diff(old_remainder.len()) > MAX_AFFIX_LENGTH {
                return false;
            }
            let common_count = count_common_prefix(new_remainder.iter(), old_remainder.iter());
            2 * common_count > old.len()
                && is_small_affix(&new_remainder[common_count..])
                && is_small_affix(&old_remainder[common_count..])
        })
    })
}

fn has_one_inner_edit(new: &[Character], old: &[Character]) -> bool {
    let prefix_length = count_common_prefix(new.iter(), old.iter());
    let suffix_length =
        count_common_prefix(new[prefix_length..].iter().rev(), old[prefix_length..].iter().rev());
    let common_count = prefix_length + suffix_length;
    2 * common_count > old.len() && new.len().max(old.len()) - common_count <= MAX_INNER_EDIT_LENGTH
}

/// Returns `text` without each of its prefixes that is a small affix, the empty one included.
fn strip_small_prefixes(text: &[Character]) -> impl Iterator<Item = &[Character]> {
    let lengths = (0..text.len()).take_while(|&length| is_small_affix(&text[..length]));
    lengths.map(|length| &text[length..])
}

fn is_small_affix(affix: &[Character]) -> bool {
    affix.len() <= MAX_AFFIX_LENGTH
        && affix.iter().filter(|character| character.is_letter()).count() <= MAX_AFFIX_LETTERS
}

/// Returns the number of leading characters that are equal apart from case and substitutions.
fn count_common_prefix<'a>(
    first: impl Iterator<Item = &'a Character>,
    second: impl Iterator<Item = &'a Character>,
) -> usize {
    let pairs = first.zip(second);
    pairs.take_while(|(first, second)| is_confusable_pair(first.folded, second.folded)).count()
}
