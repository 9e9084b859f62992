//! Guessing curves: the cracked fraction of a target by guess count (Malone and Maher, section 5).

use crate::password_list::{Entry, count_users, find_guessed_entries};
use serde::Serialize;
use zipf_stats::{OrderedMap, Spectrum};

/// A curve ends at 10 to this power, the range of an offline attack.
const MAX_EXPONENT: u32 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct CrackedFraction {
    #[serde(rename = "users")]
    pub of_users: f64,
    #[serde(rename = "distinct")]
    pub of_passwords: f64,
}

/// The cracked fraction after 1, 10, 100, ... guesses. Constructors return `None` for an empty
/// target.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GuessingCurve(pub OrderedMap<u64, CrackedFraction>);

impl GuessingCurve {
    /// Iterates over the guess counts of every curve.
    pub fn iter_guess_counts() -> impl Iterator<Item = u64> {
        (0..=MAX_EXPONENT).map(|exponent| 10u64.pow(exponent))
    }

    /// `hits` has `(guess_number, user_count)` for each guessed password of `target`. Guess numbers
    /// start at 1.
    pub(crate) fn from_hits(target: &[Entry], hits: &[(u64, u64)]) -> Option<Self> {
        if target.is_empty() {
            return None;
        }
        let mut bins = [(0, 0u64); MAX_EXPONENT as usize + 1];
        for &(guess_number, user_count) in hits {
            let exponent = (guess_number - 1).checked_ilog10().map_or(0, |log| log + 1);
            if let Some((bin_user_count, bin_password_count)) = bins.get_mut(exponent as usize) {
                *bin_user_count += user_count;
                *bin_password_count += 1;
            }
        }
        let total_user_count = count_users(target) as f64;
        let (mut user_count, mut password_count) = (0, 0);
        let points = Self::iter_guess_counts().zip(bins).map(|(guess_count, bin)| {
            (user_count, password_count) = (user_count + bin.0, password_count + bin.1);
            let of_users = user_count as f64 / total_user_count;
            let of_passwords = password_count as f64 / target.len() as f64;
            (guess_count, CrackedFraction { of_users, of_passwords })
        });
        Some(Self(points.collect()))
    }

    /// Returns the curve of the optimal attacker, who guesses in the target's own order.
    pub fn from_spectrum(target: &Spectrum) -> Option<Self> {
        let points =
            OrderedMap::from_keys(Self::iter_guess_counts(), |guess_count| CrackedFraction {
                of_users: target.compute_cracked_fraction(guess_count),
                of_passwords: (guess_count as f64 / target.count_passwords() as f64).min(1.0),
            });
        (target.count_users() > 0).then_some(Self(points))
    }

    /// Returns the curve of an attacker who tries the passwords of `guesses` in order.
    pub fn from_guess_list(target: &[Entry], guesses: &[Entry]) -> Option<Self> {
        Self::from_hits(target, &find_guessed_entries(target, guesses))
    }
}
