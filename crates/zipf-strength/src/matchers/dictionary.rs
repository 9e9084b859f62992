//! Passwords, words and affixes from the model's dictionaries, and context words.
//!
//! The training lists are folded to lower case, so the costs of capitals and substitutions are
//! stated priors. They are low because cracking rules apply both to every dictionary word.

use super::Matcher;
use super::letter_case::LetterCase;
use crate::context::ContextWords;
use crate::format::{Cost, TokenClass, WordCosts, to_cost};
use crate::normalize::Character;
use crate::substitution::get_substitutions;
use crate::token::SegmentKind;
use fst::raw::{Fst, Node, Output};

/// Cost of any substitutions in a word of the trained grammar: 1 word in 32 has them.
const SUBSTITUTION_COST: Cost = to_cost(5.0);
/// Cost of any substitutions where a template or a list has already selected the word.
const TEMPLATE_SUBSTITUTION_COST: Cost = to_cost(2.0);
/// Cost of separators within a listed password (`let me in`).
const SEPARATOR_COST: Cost = to_cost(3.0);
/// Cost of a context word: it ranks above every dictionary word.
const CONTEXT_WORD_COST: Cost = to_cost(3.0);
const _: () = assert!(CONTEXT_WORD_COST >= crate::automaton::MIN_WORD_COST);
/// Shorter words with substitutions occur in random text by coincidence.
const MIN_SUBSTITUTED_LENGTH: usize = 4;
/// Likewise for `Obfuscated` tokens, whose variants have no cost.
const MIN_OBFUSCATED_LENGTH: usize = 5;
/// Maximum number of substitutions beyond the number of literal letters (`p@$$` has 2).
const MAX_EXCESS_SUBSTITUTIONS: usize = 2;

/// A position in the traversal of a dictionary.
#[derive(Clone, Copy, Default)]
struct Spelling {
    end: usize,
    letter_count: usize,
    substitution_count: usize,
    has_separator: bool,
}

/// The deviations from a dictionary entry that a search permits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tolerance {
    Exact,
    Substitutions,
    SubstitutionsAndSeparators,
}

struct Search<'a> {
    dictionary: &'a Fst<&'a [u8]>,
    text: &'a [Character],
    tolerance: Tolerance,
}

impl<'a> Search<'a> {
    /// Calls `on_match` with each entry that begins at `start`, and its value.
    fn find_entries(&self, start: usize, on_match: &mut impl FnMut(Spelling, u64)) {
        let spelling = Spelling { end: start, ..Spelling::default() };
        self.visit_children(&self.dictionary.root(), Output::zero(), spelling, on_match);
    }

    fn visit_children(
        &self,
        node: &Node<'a>,
        output: Output,
        mut spelling: Spelling,
        on_match: &mut impl FnMut(Spelling, u64),
    ) {
        let Some(character) = self.text.get(spelling.end) else { return };
        spelling.end += 1;
        let letter_count = spelling.letter_count + usize::from(character.is_letter());
        let literal = Spelling { letter_count, ..spelling };
        self.follow_edge(node, output, character.folded, literal, on_match);
        if self.tolerance >= Tolerance::Substitutions
            && spelling.substitution_count < spelling.letter_count + MAX_EXCESS_SUBSTITUTIONS
        {
            let substitution_count = spelling.substitution_count + 1;
            for &letter in get_substitutions(character.folded) {
                let substituted = Spelling { substitution_count, ..spelling };
                self.follow_edge(node, output, letter, substituted, on_match);
            }
        }
        if self.tolerance == Tolerance::SubstitutionsAndSeparators
            && character.is_separator()
            && spelling.letter_count > 0
            && self.text.get(spelling.end).is_some_and(Character::is_letter)
        {
            let separated = Spelling { has_separator: true, ..spelling };
            self.visit_children(node, output, separated, on_match);
        }
    }

    fn follow_edge(
        &self,
        parent: &Node<'a>,
        mut output: Output,
        label: char,
        spelling: Spelling,
        on_match: &mut impl FnMut(Spelling, u64),
    ) {
        let mut node = *parent;
        for byte in label.encode_utf8(&mut [0; char::MAX_LEN_UTF8]).bytes() {
            let Some(index) = node.find_input(byte) else { return };
            let transition = node.transition(index);
            (node, output) = (self.dictionary.node(transition.addr), output.cat(transition.out));
        }
        let is_plausible = spelling.substitution_count == 0
            || spelling.letter_count >= 2
                && spelling.letter_count + spelling.substitution_count >= MIN_SUBSTITUTED_LENGTH;
        if node.is_final() && is_plausible {
            on_match(spelling, output.cat(node.final_output()).value());
        }
        self.visit_children(&node, output, spelling, on_match);
    }
}

/// Returns the cost of `case`. Cracking rules try an initial capital first.
pub fn get_case_cost(case: LetterCase) -> Cost {
    match case {
        LetterCase::Lower => 0,
        LetterCase::Capitalized => to_cost(2.0),
        LetterCase::Upper => to_cost(4.0),
        LetterCase::Mixed => to_cost(5.0),
    }
}

impl Matcher<'_> {
    pub(super) fn match_passwords(&mut self) {
        let tolerance = Tolerance::SubstitutionsAndSeparators;
        let search = Search { dictionary: &self.model.passwords, text: self.text, tolerance };
        search.find_entries(self.start, &mut |spelling, value| {
            let cost = value as Cost
                + get_case_cost(self.case_masks.get_case(self.start, spelling.end))
                + Cost::from(spelling.substitution_count > 0) * TEMPLATE_SUBSTITUTION_COST
                + Cost::from(spelling.has_separator) * SEPARATOR_COST;
            if spelling.end == self.text.len() {
                self.listed_cost = Some(cost.min(self.listed_cost.unwrap_or(cost)));
            }
            self.add_token(spelling.end, TokenClass::Password, SegmentKind::CommonPassword, cost);
        });
    }

    pub(super) fn match_words(&mut self) {
        let tolerance = Tolerance::Substitutions;
        let search = Search { dictionary: &self.model.words, text: self.text, tolerance };
        search.find_entries(self.start, &mut |spelling, value| {
            self.add_word(spelling, WordCosts::from_value(value));
        });
    }

    pub(super) fn match_affixes(&mut self) {
        let (class, kind) = match self.text[self.start] {
            first if first.is_letter() => return,
            first if first.is_digit() => (TokenClass::Digits, SegmentKind::Digits),
            _ => (TokenClass::Symbols, SegmentKind::Symbols),
        };
        let tolerance = Tolerance::Exact;
        let search = Search { dictionary: &self.model.affixes, text: self.text, tolerance };
        search.find_entries(self.start, &mut |spelling, value| {
            self.add_token(spelling.end, class, kind, value as Cost);
        });
    }

    pub(super) fn match_context_words(&mut self, contexts: &[&ContextWords]) {
        let (text, start) = (self.text, self.start);
        for word in contexts.iter().flat_map(|context| context.find_matches(text, start)) {
            for class in [TokenClass::SprayWord, TokenClass::Word, TokenClass::Capitalized] {
                let kind = SegmentKind::ContextWord(word.source);
                self.add_token(word.end, class, kind, CONTEXT_WORD_COST);
            }
        }
    }

    /// Adds a token for each class of which the word is a member.
    fn add_word(&mut self, spelling: Spelling, costs: WordCosts) {
        let end = spelling.end;
        let case = self.case_masks.get_case(self.start, end);
        let has_substitution = spelling.substitution_count > 0;
        let variant_cost = get_case_cost(case) + Cost::from(has_substitution) * SUBSTITUTION_COST;
        let template_cost = Cost::from(has_substitution) * TEMPLATE_SUBSTITUTION_COST;
        // In `monkey512`, the `5` belongs to the number and is not the `s` of `monkeys`.
        let splits_number =
            self.text[end - 1].is_digit() && self.text.get(end).is_some_and(Character::is_digit);
        let is_obfuscated = (has_substitution || case == LetterCase::Mixed)
            && end - self.start >= MIN_OBFUSCATED_LENGTH
            && !splits_number;

        let mut add_member = |class, member_cost: u8, extra_cost: Cost| {
            if member_cost > 0 {
                self.add_token(end, class, SegmentKind::Word, Cost::from(member_cost) + extra_cost);
            }
        };
        add_member(TokenClass::SprayWord, costs.spray_word, template_cost);
        add_member(TokenClass::Word, costs.word, variant_cost);
        add_member(TokenClass::Head, costs.head, variant_cost);
        add_member(TokenClass::Tail, costs.tail, variant_cost);
        if is_obfuscated {
            add_member(TokenClass::Obfuscated, costs.word, 0);
        }
        if case == LetterCase::Capitalized {
            add_member(TokenClass::Capitalized, costs.word, template_cost);
        }
    }
}
