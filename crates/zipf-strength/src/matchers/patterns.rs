//! Fillers, repeats, email domains and random text. The costs are stated priors.

use super::{MAX_PERIOD, Matcher, has_prefix, parse_number};
use crate::format::{Cost, TokenClass, to_cost};
use crate::normalize::Character;
use crate::token::SegmentKind;

/// The numbers that satisfy a composition rule with the least effort, and their costs in bits.
const COUNTING_FILLERS: [(&str, f64); 8] = [
    ("123", 0.0),
    ("1", 1.0),
    ("1234", 1.0),
    ("123456", 1.5),
    ("12345", 2.0),
    ("12", 2.5),
    ("01", 3.0),
    ("321", 4.0),
];
/// Cheaper fillers are also `CommonFiller` tokens: `123`, and the years within two of this one.
const MAX_COMMON_FILLER_COST: Cost = to_cost(1.0);
/// A year's probability halves with every three years of age.
const COST_PER_YEAR: Cost = to_cost(1.0 / 3.0);
/// Older years are all equally probable, as the year of a birth or of a club's founding.
const MAX_YEAR_COST: Cost = to_cost(5.0);
const MAX_YEAR_AGE: i32 = 140;
/// Future years are used for graduation classes.
const MAX_YEARS_AHEAD: i32 = 6;
/// A year is written with two digits a quarter as often as with four.
const SHORT_YEAR_COST: Cost = to_cost(2.0);
/// Two digits are read as a year only this close to the current one.
const MAX_SHORT_YEAR_DISTANCE: i32 = 6;

/// Cost of repeating a unit other than all of the preceding text.
const PARTIAL_UNIT_COST: Cost = to_cost(3.0);
/// Cost of ending in the middle of a copy.
const PARTIAL_COPY_COST: Cost = to_cost(3.0);
/// One repeated character is ordinary spelling.
const MIN_REPEAT_LENGTH: usize = 2;

/// The first labels of the largest email providers' domains.
const EMAIL_PROVIDERS: [&str; 16] = [
    "gmail.", "yahoo.", "hotmail.", "outlook.", "icloud.", "aol.", "live.", "msn.", "mail.",
    "yandex.", "gmx.", "web.", "qq.", "163.", "proton.", "orange.",
];
/// A uniform choice among `EMAIL_PROVIDERS`.
const PROVIDER_DOMAIN_COST: Cost = to_cost(4.0);
/// An attacker who knows the user needs few guesses for any other domain.
const OTHER_DOMAIN_COST: Cost = to_cost(14.0);

/// A longer random unit is not guessable even if it is repeated.
const MAX_RANDOM_UNIT_LENGTH: usize = 5;

type CharPredicate = fn(&char) -> bool;

/// The alphabets of password generators, and their sizes, in ascending order.
const ALPHABETS: [(CharPredicate, f64); 7] = [
    (char::is_ascii_digit, 10.0),
    (|digit| matches!(digit, '0'..='9' | 'a'..='f'), 16.0),
    (|digit| matches!(digit, '0'..='9' | 'A'..='F'), 16.0),
    (char::is_ascii_lowercase, 26.0),
    (|character| matches!(character, '0'..='9' | 'a'..='z'), 36.0),
    (char::is_ascii_alphanumeric, 62.0),
    (char::is_ascii, 95.0),
];

impl Matcher<'_> {
    pub(super) fn match_fillers(&mut self) {
        let text = &self.text[self.start..];
        if !text[0].is_digit() {
            return;
        }
        for (digits, bits) in COUNTING_FILLERS {
            if has_prefix(text, digits) {
                self.add_filler(digits.len(), SegmentKind::Digits, to_cost(bits));
            }
        }
        if let Some(year) = parse_number(text, 4) {
            let age = self.year.saturating_sub(year);
            if (-MAX_YEARS_AHEAD..=MAX_YEAR_AGE).contains(&age) {
                let cost = (age.abs() * COST_PER_YEAR).min(MAX_YEAR_COST);
                self.add_filler(4, SegmentKind::Year, cost);
            }
        }
        if let Some(year) = parse_number(text, 2) {
            let age = (self.year % 100 - year).rem_euclid(100);
            let distance = age.min(100 - age);
            if distance <= MAX_SHORT_YEAR_DISTANCE {
                self.add_filler(2, SegmentKind::Year, SHORT_YEAR_COST + distance * COST_PER_YEAR);
            }
        }
    }

    fn add_filler(&mut self, length: usize, kind: SegmentKind, cost: Cost) {
        self.add_token(self.start + length, TokenClass::Filler, kind, cost);
        if cost < MAX_COMMON_FILLER_COST {
            self.add_token(self.start + length, TokenClass::CommonFiller, kind, cost);
        }
    }

    /// Adds, for each period, the longest run that repeats the characters one period earlier.
    pub(super) fn match_repeats(&mut self) {
        let (text, start) = (self.text, self.start);
        let mut max_length = 0;
        for period in 1..=start.min(MAX_PERIOD) {
            let pairs = text[start..].iter().zip(&text[start - period..]);
            let length = pairs.take_while(|(copy, unit)| copy.folded == unit.folded).count();
            // A multiple of a shorter period adds nothing, unless it is all of the preceding text.
            if length < period.max(MIN_REPEAT_LENGTH) || length <= max_length && period != start {
                continue;
            }
            max_length = length;
            let copy_count = length / period;
            let cost = to_cost((copy_count as f64).log2())
                + Cost::from(period != start) * PARTIAL_UNIT_COST;
            let end = start + copy_count * period;
            self.add_token(end, TokenClass::Repeat, SegmentKind::Repeat, cost);
            if start + length > end {
                let cost = cost + PARTIAL_COPY_COST;
                self.add_token(start + length, TokenClass::Repeat, SegmentKind::Repeat, cost);
            }
        }
    }

    pub(super) fn match_email_domain(&mut self) {
        let [Character { folded: '@', .. }, text @ ..] = &self.text[self.start..] else { return };
        let is_domain_character = |character: &&Character| {
            !character.is_symbol() || matches!(character.folded, '.' | '-')
        };
        let domain = &text[..text.iter().take_while(is_domain_character).count()];
        let Some(dot_index) = domain.iter().rposition(|character| character.folded == '.') else {
            return;
        };
        let last_label = &domain[dot_index + 1..];
        let label_length = last_label.iter().take_while(|character| character.is_letter()).count();
        if dot_index == 0 || label_length < 2 {
            return;
        }
        let is_provider = EMAIL_PROVIDERS.iter().any(|provider| has_prefix(domain, provider));
        let cost = if is_provider { PROVIDER_DOMAIN_COST } else { OTHER_DOMAIN_COST };
        let end = self.start + "@.".len() + dot_index + label_length;
        self.add_token(end, TokenClass::EmailDomain, SegmentKind::EmailDomain, cost);
    }

    /// Adds the whole text, and each prefix that is short enough to be a repeated unit, as a uniform
    /// sample from the smallest alphabet that contains it.
    pub(super) fn match_random_text(&mut self) {
        for end in (1..self.text.len()).take(MAX_RANDOM_UNIT_LENGTH).chain([self.text.len()]) {
            let text = &self.text[..end];
            let alphabet = ALPHABETS
                .iter()
                .find(|(is_member, _)| text.iter().all(|character| is_member(&character.typed)));
            if let Some((_, size)) = alphabet {
                let cost = to_cost(end as f64 * size.log2());
                self.add_token(end, TokenClass::Random, SegmentKind::Random, cost);
            }
        }
    }
}
