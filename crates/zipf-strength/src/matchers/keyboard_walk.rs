//! Walks over a keyboard, a keypad or the alphabet.
//!
//! A walk is a sequence of strokes. A stroke copies the keys from a fixed number of presses earlier
//! (its lag), translated by at most one row and one column. Lag 1 gives a line (`1qaz`), lag 2 a
//! zigzag (`1q2w3e`), and a longer lag a parallel (`1qaz2wsx`). A stroke can also copy the
//! preceding keys in reverse (`1qazxsw2`). Each cost is log2 of the number of likely alternatives.

use super::layouts::{Key, LAYOUTS};
use super::{MAX_TEXT_LENGTH, Matcher};
use crate::format::{Cost, TokenClass, to_cost};
use crate::token::SegmentKind;
use zeroize::Zeroizing;

const MAX_LAG: usize = 6;
/// A single key next to an earlier one is a coincidence, not a copy.
const MIN_COPY_LENGTH: usize = 2;
const MIN_WALK_LENGTH: usize = 4;
/// Costlier readings are arbitrary keys, not walks.
const MAX_COST_PER_KEY: Cost = to_cost(3.0);
/// The search abandons a walk at this cost, which is far above any practical `min_guesses`.
const MAX_WALK_COST: Cost = to_cost(32.0);

/// Costs of starting at the first key of the next row, at that of any row, and at any other key.
const NEXT_ROW_COST: Cost = to_cost(1.5);
const ROW_START_COST: Cost = to_cost(3.25);
const ANY_KEY_COST: Cost = to_cost(5.0);
/// Additional cost of a key from which no stroke starts. Ordinary words consist of such keys.
const ISOLATED_KEY_COST: Cost = to_cost(4.0);
/// Costs of a stroke's direction and length.
const LINE_COST: Cost = to_cost(3.0);
const PARALLEL_COST: Cost = to_cost(2.5);
const REVERSAL_COST: Cost = to_cost(1.5);
/// Cost of pressing or releasing Shift.
const SHIFT_COST: Cost = to_cost(0.25);
/// Cost of any layout other than the first.
const LAYOUT_COST: Cost = to_cost(1.0);

/// Most pairs of digits are adjacent on a keypad, so arbitrary numbers resemble walks. A walk of
/// digits only therefore costs half as much again.
const DIGIT_SURCHARGE_DIVISOR: Cost = 2;

/// The minimum cost of each prefix of a text, indexed by its length.
type PrefixCosts = [Cost; MAX_TEXT_LENGTH + 1];

impl Matcher<'_> {
    /// Adds each prefix of the text that is a walk, on the layout where it is cheapest.
    pub(super) fn match_keyboard_walks(&mut self) {
        let mut min_costs = [MAX_WALK_COST; _];
        let create_buffer = || Zeroizing::new(Vec::with_capacity(self.text.len()));
        let (mut keys, mut previous_keys) = (create_buffer(), create_buffer());
        for (index, layout) in LAYOUTS.iter().enumerate() {
            keys.clear();
            keys.extend(self.text.iter().map_while(|character| layout.get_key(character.typed)));
            // Similar layouts are adjacent, and usually map the text to the same keys.
            if keys.len() < MIN_WALK_LENGTH || keys == previous_keys {
                continue;
            }
            let costs = compute_prefix_costs(&keys, Cost::from(index > 0) * LAYOUT_COST);
            for (min_cost, cost) in min_costs.iter_mut().zip(costs) {
                *min_cost = cost.min(*min_cost);
            }
            std::mem::swap(&mut keys, &mut previous_keys);
        }
        let min_costs: PrefixCosts = min_costs;
        let digit_count = self.text.iter().take_while(|character| character.is_digit()).count();
        for (end, mut cost) in min_costs.into_iter().enumerate().skip(MIN_WALK_LENGTH) {
            if end <= digit_count {
                cost += cost / DIGIT_SURCHARGE_DIVISOR;
            }
            if cost < MAX_WALK_COST && cost <= end as Cost * MAX_COST_PER_KEY {
                let is_one_key = self.text[..end]
                    .array_windows()
                    .all(|[left, right]| left.folded == right.folded);
                let kind = if is_one_key { SegmentKind::Repeat } else { SegmentKind::KeyboardWalk };
                self.add_token(end, TokenClass::KeyboardWalk, kind, cost);
            }
        }
    }
}

fn compute_prefix_costs(keys: &[Key], initial_cost: Cost) -> PrefixCosts {
    let get_shift_cost = |index: usize| {
        Cost::from(index > 0 && keys[index].is_shifted != keys[index - 1].is_shifted) * SHIFT_COST
    };
    // The minimum costs of the prefixes that end with a stroke, and of those that end with a jump.
    let mut stroke_costs: PrefixCosts = [MAX_WALK_COST; _];
    let mut jump_costs = stroke_costs;
    stroke_costs[0] = initial_cost;
    for start in 0..keys.len() {
        let start_cost = stroke_costs[start].min(jump_costs[start]);
        if start_cost >= MAX_WALK_COST {
            continue;
        }
        let (preceding, remaining) = keys.split_at(start);
        jump_costs[start + 1] = stroke_costs[start].min(jump_costs[start] + ISOLATED_KEY_COST)
            + get_jump_cost(keys[start], preceding.last())
            + get_shift_cost(start);
        let mut add_stroke = |stroke_cost: Cost, min_length: usize, length: usize| {
            let mut cost = start_cost + stroke_cost;
            for index in start..start + length {
                cost += get_shift_cost(index);
                if index + 1 >= start + min_length {
                    stroke_costs[index + 1] = cost.min(stroke_costs[index + 1]);
                }
            }
        };
        let reversal_length = measure_stroke(remaining, preceding.iter().rev());
        add_stroke(REVERSAL_COST, MIN_COPY_LENGTH, reversal_length);
        for lag in 1..=start.min(MAX_LAG) {
            let length = measure_stroke(remaining, keys[start - lag..].iter());
            if lag == 1 {
                add_stroke(LINE_COST, 1, length);
            } else {
                add_stroke(PARALLEL_COST, MIN_COPY_LENGTH, length);
            }
        }
    }
    std::array::from_fn(|end| stroke_costs[end].min(jump_costs[end] + ISOLATED_KEY_COST))
}

fn get_jump_cost(key: Key, previous_key: Option<&Key>) -> Cost {
    if !key.is_row_start {
        ANY_KEY_COST
    } else if previous_key.is_some_and(|previous_key| previous_key.row + 1 == key.row) {
        NEXT_ROW_COST
    } else {
        ROW_START_COST
    }
}

/// Returns how many leading `keys` are at one and the same small offset from their `originals`.
fn measure_stroke<'a>(keys: &[Key], originals: impl Iterator<Item = &'a Key>) -> usize {
    let mut offsets = keys
        .iter()
        .zip(originals)
        .map(|(key, original)| (key.row - original.row, key.column - original.column));
    match offsets.next() {
        Some(first @ (-1..=1, -1..=1)) => 1 + offsets.take_while(|&offset| offset == first).count(),
        _ => 0,
    }
}
