//! Calendar dates in three field orders, with or without separators.

use super::{Matcher, has_prefix, parse_number};
use crate::format::{Cost, TokenClass, to_cost};
use crate::token::SegmentKind;
use Field::{Day, Month, Year};

#[derive(Clone, Copy)]
enum Field {
    Day,
    Month,
    Year,
}

const FIELD_ORDERS: [[Field; 3]; 3] = [[Day, Month, Year], [Month, Day, Year], [Year, Month, Day]];
const MONTH_NAMES: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const MONTH_ABBREVIATION_LENGTH: usize = 3;

/// A uniform choice among the 365 days of 90 years, and one bit for the field order.
const DATE_COST: Cost = to_cost(16.0);
/// Cost of having separators, and of a month's name.
const FORMAT_COST: Cost = to_cost(1.0);
/// Cost of a field of one digit. Without separators, these match many arbitrary numbers.
const UNPADDED_COST: Cost = to_cost(1.5);
const MIN_YEAR: i32 = 1900;
const MAX_YEARS_AHEAD: i32 = 10;
/// A shorter date is cheaper as a number.
const MIN_DATE_LENGTH: usize = 6;

impl Matcher<'_> {
    pub(super) fn match_dates(&mut self) {
        // A date has at least three digits, and does not begin within a run.
        let text = &self.text[self.start..];
        let is_within_run = self.start > 0 && self.text[self.start - 1].is_same_class(&text[0]);
        if is_within_run || text.iter().filter(|character| character.is_digit()).count() < 3 {
            return;
        }
        for fields in &FIELD_ORDERS {
            self.match_fields(fields, self.start, DATE_COST, false);
        }
    }

    /// Adds a date for each way in which `fields` can be read from `index`.
    fn match_fields(&mut self, fields: &[Field], index: usize, cost: Cost, has_separator: bool) {
        let Some((&field, remaining_fields)) = fields.split_first() else {
            if index - self.start >= MIN_DATE_LENGTH {
                let cost = cost + Cost::from(has_separator) * FORMAT_COST;
                self.add_token(index, TokenClass::Date, SegmentKind::Date, cost);
            }
            return;
        };
        for (length, field_cost) in self.parse_field(field, index).into_iter().flatten() {
            let end = index + length;
            let is_separated = !remaining_fields.is_empty()
                && self.text.get(end).is_some_and(|next| next.is_separator() || next.folded == '/');
            let next_index = end + usize::from(is_separated);
            let has_separator = has_separator || is_separated;
            self.match_fields(remaining_fields, next_index, cost + field_cost, has_separator);
        }
    }

    /// Returns the length and the additional cost of each reading of `field` at `index`.
    fn parse_field(&self, field: Field, index: usize) -> [Option<(usize, Cost)>; 2] {
        let text = &self.text[index..];
        let read_number = |length, min_value, max_value, cost| {
            let value = parse_number(text, length)?;
            (min_value..=max_value).contains(&value).then_some((length, cost))
        };
        let read_month_name = |max_length: usize| {
            let mut names = MONTH_NAMES.iter().map(|name| &name[..max_length.min(name.len())]);
            Some((names.find(|name| has_prefix(text, name))?.len(), FORMAT_COST))
        };
        match field {
            Day => [read_number(2, 1, 31, 0), read_number(1, 1, 9, UNPADDED_COST)],
            Month if text.first().is_some_and(|first| first.is_letter()) => {
                [read_month_name(usize::MAX), read_month_name(MONTH_ABBREVIATION_LENGTH)]
            }
            Month => [read_number(2, 1, 12, 0), read_number(1, 1, 9, UNPADDED_COST)],
            Year => {
                let max_year = self.year.saturating_add(MAX_YEARS_AHEAD);
                [read_number(4, MIN_YEAR, max_year, 0), read_number(2, 0, 99, 0)]
            }
        }
    }
}
