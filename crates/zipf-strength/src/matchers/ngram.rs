//! Runs of letters, digits or symbols that are in no dictionary.

use super::Matcher;
use super::dictionary::get_case_cost;
use super::letter_case::LetterCase;
use crate::format::{Cost, NGRAM_ESCAPE_COST, NGRAM_ORDER, TokenClass, to_cost};
use crate::normalize::Character;
use crate::token::SegmentKind;

/// A uniform choice among the 33 ASCII symbols, and the decision to continue the run.
const ASCII_SYMBOL_COST: Cost = to_cost(6.0);
/// A uniform choice within a non-Latin alphabet, and the decision to continue the run.
const ALPHABETIC_COST: Cost = to_cost(5.5);
/// A uniform choice among 1,024 common ideographs, syllables or emoji.
const IDEOGRAPH_COST: Cost = to_cost(10.0);
/// Blocks before General Punctuation hold alphabets.
const FIRST_NON_ALPHABETIC: char = '\u{2000}';
/// The case of each letter of a mixed-case run is a uniform choice.
const MIXED_CASE_COST_PER_LETTER: Cost = to_cost(1.0);

/// Scores a run one character at a time.
struct NgramScorer<'a> {
    costs: &'a [u8],
    first_symbol: u8,
    /// The number of symbols, including the boundary.
    radix: usize,
    /// The preceding symbols, as a number in base `radix`.
    history: usize,
}

impl NgramScorer<'_> {
    fn consume_character(&mut self, character: char) -> Cost {
        if !character.is_ascii() {
            self.history = 0;
            return get_non_ascii_cost(character);
        }
        let index =
            self.history * self.radix + usize::from(character as u8 - self.first_symbol) + 1;
        self.history = index % self.radix.pow(NGRAM_ORDER - 1);
        self.costs[index].into()
    }

    fn get_end_cost(&self) -> Cost {
        if self.history == 0 { 0 } else { self.costs[self.history * self.radix].into() }
    }
}

fn get_non_ascii_cost(character: char) -> Cost {
    if character < FIRST_NON_ALPHABETIC { ALPHABETIC_COST } else { IDEOGRAPH_COST }
}

impl Matcher<'_> {
    /// Adds a token for each prefix of the run at `start`, so that every text has a reading.
    pub(super) fn match_runs(&mut self) {
        let text = &self.text[self.start..];
        let length = text.iter().take_while(|character| character.is_same_class(&text[0])).count();
        if text[0].is_letter() {
            self.match_letters(&text[..length]);
        } else if text[0].is_digit() {
            self.match_digits(&text[..length]);
        } else {
            self.match_symbols(&text[..length]);
        }
    }

    fn match_letters(&mut self, run: &[Character]) {
        let costs = self.model.letter_ngrams;
        let mut scorer = NgramScorer { costs, first_symbol: b'a', radix: 27, history: 0 };
        let mut prefix_cost = NGRAM_ESCAPE_COST;
        for (end, letter) in (self.start + 1..).zip(run) {
            prefix_cost += scorer.consume_character(letter.folded);
            let cost = prefix_cost + scorer.get_end_cost();
            let case = self.case_masks.get_case(self.start, end);
            let mut case_cost = get_case_cost(case);
            if case == LetterCase::Mixed {
                case_cost += (end - self.start) as Cost * MIXED_CASE_COST_PER_LETTER;
            }
            self.add_token(end, TokenClass::Word, SegmentKind::Letters, cost + case_cost);
            if case == LetterCase::Capitalized {
                self.add_token(end, TokenClass::Capitalized, SegmentKind::Letters, cost);
            }
        }
    }

    fn match_digits(&mut self, run: &[Character]) {
        let costs = self.model.digit_ngrams;
        let mut scorer = NgramScorer { costs, first_symbol: b'0', radix: 11, history: 0 };
        let mut prefix_cost = NGRAM_ESCAPE_COST;
        for (end, digit) in (self.start + 1..).zip(run) {
            prefix_cost += scorer.consume_character(digit.folded);
            let cost = prefix_cost + scorer.get_end_cost();
            self.add_token(end, TokenClass::Digits, SegmentKind::Digits, cost);
        }
    }

    fn match_symbols(&mut self, run: &[Character]) {
        let mut cost = NGRAM_ESCAPE_COST;
        for (end, symbol) in (self.start + 1..).zip(run) {
            cost += if symbol.folded.is_ascii() { ASCII_SYMBOL_COST } else { IDEOGRAPH_COST };
            self.add_token(end, TokenClass::Symbols, SegmentKind::Symbols, cost);
        }
    }
}
