//! Detects a new password that is derived from the old one.

use zeroize::Zeroizing;
use zipf_proto::CheckRequest;
use zipf_strength::NormalizedText;

/// A number that changes by at most this much counts as incremented. It allows for a decade of
/// monthly changes.
const MAX_INCREMENT: u128 = 120;

/// Whether `check` has an old password, and its new one is a variant of it: the same apart from
/// case and diacritics, fewer than `min_distance` edits away, a rotation, a reversal, or the same
/// text with incremented numbers. Always false if `min_distance` is 0.
pub fn is_old_password_variant(check: &CheckRequest, min_distance: u32) -> bool {
    let Some(old_password) = check.old_password.as_ref().filter(|_| min_distance > 0) else {
        return false;
    };
    let [new, old] = [&check.password, old_password].map(|password| {
        let text = NormalizedText::new(password.as_bytes());
        Zeroizing::new(Vec::from_iter(text.iter().map(|character| character.folded)))
    });
    // An account without a password has nothing to derive one from.
    !old.is_empty()
        && (is_within_distance(&new, &old, min_distance as usize)
            || is_rotation(&new, &old)
            || new.iter().eq(old.iter().rev())
            || has_only_incremented_numbers(&new, &old))
}

fn is_within_distance(new: &Vec<char>, old: &Vec<char>, min_distance: usize) -> bool {
    // The difference in length is a lower bound, and avoids the quadratic computation.
    new.len().abs_diff(old.len()) < min_distance
        && strsim::generic_levenshtein(new, old) < min_distance
}

fn is_rotation(new: &[char], old: &[char]) -> bool {
    new.len() == old.len()
        && (0..old.len()).any(|offset| {
            let (head, tail) = old.split_at(offset);
            new.starts_with(tail) && new.ends_with(head)
        })
}

fn has_only_incremented_numbers(new: &[char], old: &[char]) -> bool {
    let [mut new_runs, mut old_runs] = [new, old]
        .map(|text| text.chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()));
    loop {
        match (new_runs.next(), old_runs.next()) {
            (None, None) => return true,
            (Some(new_run), Some(old_run))
                if new_run == old_run || is_increment(new_run, old_run) => {}
            _ => return false,
        }
    }
}

fn is_increment(new_run: &[char], old_run: &[char]) -> bool {
    let numbers = parse_number(new_run).zip(parse_number(old_run));
    numbers.is_some_and(|(new, old)| new.abs_diff(old) <= MAX_INCREMENT)
}

/// Returns `None` unless `run` consists of digits and fits.
fn parse_number(run: &[char]) -> Option<u128> {
    run.iter().try_fold(0u128, |number, digit| {
        number.checked_mul(10)?.checked_add(digit.to_digit(10)?.into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use zipf_proto::{ChangeKind, Password};

    fn is_variant(old: &str, new: &str, min_distance: u32) -> bool {
        let [old, new] = [old, new].map(|password| Password::new(password.as_bytes()));
        let check = CheckRequest::new(b"user", b"test", ChangeKind::Voluntary, new);
        is_old_password_variant(&CheckRequest { old_password: Some(old), ..check }, min_distance)
    }

    #[test]
    fn case_rotation_reversal_and_increment_match_at_any_distance() {
        for (old, new) in [
            ("Xy7!rainbow-1", "Xy7!rainbow-1"),
            ("Xy7!rainbow-1", "xY7!RAINBOW-1"),
            ("Grüße aus Köln", "GRÜSSE AUS KÖLN"),
            ("пароль-на-зиму", "ПАРОЛЬ-НА-ЗИМУ"),
            ("Xy7!rainbow-1", "rainbow-1xy7!"),
            ("Xy7!rainbow-1", "1-wobniar!7yX"),
            ("Xy7!rainbow-1", "Xy8!rainbow-2"),
            ("9999 tundra 1999", "10000 tundra 2000"),
        ] {
            assert!(is_variant(old, new, 1), "{new}");
            assert!(!is_variant(old, new, 0), "{new}");
        }
    }

    #[test]
    fn edit_distance_is_compared_with_minimum() {
        let old = "tundra-oboe-wax";
        for (new, distance) in [
            ("tundra-oboe-wax!", 1),
            ("tundra_oboe_wax", 2),
            ("#tundra-obe-wix", 3),
            ("tundra-oboe-wax2027", 4),
            ("tundra-violin-wax", 5),
        ] {
            assert!(is_variant(old, new, distance + 1) && !is_variant(old, new, distance), "{new}");
        }
    }

    #[test]
    fn unrelated_password_is_no_variant() {
        for (old, new) in [
            ("tundra-oboe-wax", "gravel mango 41 lantern"),
            ("483920175846", "917364028551"),
            ("k48392017", "k91736402"),
            ("", "abc"),
        ] {
            assert!(!is_variant(old, new, 5), "{new}");
        }
    }
}
