//! Finds every token of a password.

mod date;
mod dictionary;
mod keyboard_walk;
mod layouts;
mod letter_case;
mod ngram;
mod patterns;

use crate::context::ContextWords;
use crate::format::{Cost, TokenClass};
use crate::lattice::Lattice;
use crate::model::Model;
use crate::normalize::Character;
use crate::token::{SegmentKind, Token};
use letter_case::CaseMasks;

/// Maximum number of characters that are matched: one per bit of a `u64`.
pub const MAX_TEXT_LENGTH: usize = u64::BITS as usize;
/// Maximum length of a repeated unit. Three copies fit in `MAX_TEXT_LENGTH`.
pub const MAX_PERIOD: usize = MAX_TEXT_LENGTH / 3;

/// Collects tokens. Each `match_*` method adds those that begin at `start`.
struct Matcher<'a> {
    model: &'a Model<'a>,
    text: &'a [Character],
    case_masks: CaseMasks,
    year: i32,
    start: usize,
    lattice: Lattice<'a>,
    listed_cost: Option<Cost>,
}

/// Returns the paths over `text` that can cost less than `cost_limit`, and the cost of all of `text`
/// in the password list. `text` has at most `MAX_TEXT_LENGTH` characters.
pub fn build_lattice<'a>(
    model: &'a Model<'a>,
    text: &'a [Character],
    contexts: &[&ContextWords],
    year: i32,
    cost_limit: Cost,
) -> (Lattice<'a>, Option<Cost>) {
    let lattice = Lattice::new(&model.automaton, text.len(), cost_limit);
    let case_masks = CaseMasks::new(text);
    let mut matcher =
        Matcher { model, text, case_masks, year, start: 0, lattice, listed_cost: None };
    // Among readings of equal cost the first is reported, so specific matchers precede general ones.
    for start in 0..text.len() {
        if !matcher.lattice.is_reached(start) {
            continue;
        }
        matcher.start = start;
        matcher.match_context_words(contexts);
        if start == 0 {
            matcher.match_keyboard_walks();
            matcher.match_passwords();
            matcher.match_random_text();
        }
        matcher.match_words();
        matcher.match_dates();
        matcher.match_fillers();
        matcher.match_affixes();
        matcher.match_email_domain();
        matcher.match_repeats();
        matcher.match_runs();
    }
    (matcher.lattice, matcher.listed_cost)
}

impl Matcher<'_> {
    fn add_token(&mut self, end: usize, class: TokenClass, kind: SegmentKind, cost: Cost) {
        self.lattice.add_token(Token { start: self.start, end, class, kind, cost });
    }
}

/// Returns whether the folded `text` starts with `prefix`.
fn has_prefix(text: &[Character], prefix: &str) -> bool {
    let mut characters = text.iter().map(|character| character.folded);
    prefix.chars().all(|expected| characters.next() == Some(expected))
}

/// Returns the value of the first `length` characters, if they are all digits.
fn parse_number(text: &[Character], length: usize) -> Option<i32> {
    let mut digits = text.get(..length)?.iter().map(|character| character.folded.to_digit(10));
    digits.try_fold(0, |value, digit| Some(10 * value + digit? as i32))
}
