//! The guess number of a password, and the segments that explain it.

use crate::automaton::UNREACHABLE;
use crate::context::ContextWords;
use crate::format::{COST_PER_BIT, Cost, to_cost};
use crate::matchers::{MAX_PERIOD, MAX_TEXT_LENGTH, build_lattice};
use crate::model::Model;
use crate::normalize::Character;
use crate::token::SegmentKind;
use zeroize::Zeroizing;

/// A template often reads a listed password at a slightly lower cost than the list does.
const MAX_LISTED_EXCESS_COST: Cost = to_cost(3.0);

/// The result of [`estimate_guesses`].
pub struct Estimate {
    /// The estimated rank of the password in the model's guessing order. At least 1, and finite.
    pub guesses: f64,
    /// The cost of the segments and of their order, from which `guesses` is derived.
    pub bits: f64,
    /// Whether the model's password list has the whole password, at nearly the same cost.
    pub is_listed: bool,
    /// The cheapest reading of the password, in order.
    pub segments: Vec<Segment>,
}

/// A part of a password.
pub struct Segment {
    pub kind: SegmentKind,
    /// The characters as typed, in NFKC.
    pub text: Zeroizing<String>,
    /// The cost of this segment among those of its class.
    pub bits: f64,
}

/// Estimates the guess number of `password` with the embedded model.
///
/// The attacker is assumed to know the `contexts` and the current `year`. A password of more than
/// 64 characters has its repeats shortened and is then truncated, so that the time is bounded and
/// the result is a lower bound.
pub fn estimate_guesses(password: &[Character], contexts: &[&ContextWords], year: i32) -> Estimate {
    Model::get_embedded().estimate_guesses(password, contexts, year)
}

impl Model<'_> {
    /// Like the function [`estimate_guesses`], with this model.
    pub fn estimate_guesses(
        &self,
        password: &[Character],
        contexts: &[&ContextWords],
        year: i32,
    ) -> Estimate {
        // The grammar accepts every sequence of runs, so only the empty text has no path.
        self.find_estimate(password, contexts, year, UNREACHABLE).unwrap_or_else(|| Estimate {
            guesses: self.get_guess_number(0),
            bits: 0.0,
            is_listed: false,
            segments: Vec::new(),
        })
    }

    /// Returns the result of [`Self::estimate_guesses`] if it has fewer than `max_guesses`. A low
    /// `max_guesses` prunes most of the search.
    pub fn estimate_guesses_below(
        &self,
        password: &[Character],
        contexts: &[&ContextWords],
        year: i32,
        max_guesses: f64,
    ) -> Option<Estimate> {
        let estimate = match password {
            [] => self.estimate_guesses(password, contexts, year),
            _ => self.find_estimate(password, contexts, year, self.get_cost_limit(max_guesses))?,
        };
        (estimate.guesses < max_guesses).then_some(estimate)
    }

    /// Returns `None` if no reading costs less than `cost_limit`.
    fn find_estimate(
        &self,
        password: &[Character],
        contexts: &[&ContextWords],
        year: i32,
        cost_limit: Cost,
    ) -> Option<Estimate> {
        let shortened;
        let mut text = password;
        if password.len() > MAX_TEXT_LENGTH {
            shortened = shorten_text(password);
            text = &shortened;
        }
        let (lattice, listed_cost) = build_lattice(self, text, contexts, year, cost_limit);
        let (cost, path) = lattice.find_cheapest_path()?;
        let to_bits = |cost| f64::from(cost) / f64::from(COST_PER_BIT);
        let segments = path.iter().map(|token| Segment {
            kind: token.kind,
            text: collect_typed_text(&text[token.start..token.end]),
            bits: to_bits(token.cost),
        });
        Some(Estimate {
            is_listed: listed_cost.is_some_and(|listed| listed <= cost + MAX_LISTED_EXCESS_COST),
            guesses: self.get_guess_number(cost),
            bits: to_bits(cost),
            segments: segments.collect(),
        })
    }
}

/// Reduces three or more consecutive copies of a unit to two, and keeps the first
/// `MAX_TEXT_LENGTH` characters of the result.
fn shorten_text(password: &[Character]) -> Zeroizing<Vec<Character>> {
    let mut text = Zeroizing::new(Vec::with_capacity(MAX_TEXT_LENGTH));
    for &character in password {
        if text.len() == MAX_TEXT_LENGTH {
            break;
        }
        text.push(character);
        let length = text.len();
        let is_period = |&period: &usize| {
            let mut indices = (length - 2 * period..length).rev();
            indices.all(|index| text[index].folded == text[index - period].folded)
        };
        // A run of one character is reduced as pairs, so that it still matches as a repeat.
        if let Some(period) = (2..=MAX_PERIOD.min(length / 3)).find(is_period) {
            text.truncate(length - period);
        }
    }
    text
}

fn collect_typed_text(characters: &[Character]) -> Zeroizing<String> {
    let typed = characters.iter().filter(|character| !character.is_continuation);
    let typed = typed.map(|character| character.typed);
    let mut text = Zeroizing::new(String::with_capacity(typed.clone().map(char::len_utf8).sum()));
    text.extend(typed);
    text
}
