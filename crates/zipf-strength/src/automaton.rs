//! The weighted automaton, indexed by source state.

use crate::format::{
    Cost, FINAL_STATE, GROUP_COUNT, MAX_GROUP_LENGTH, MAX_STATES, TokenClass, Transition,
    get_group_index, to_cost,
};
use crate::matchers::MAX_TEXT_LENGTH;

/// Exceeds the cost of any path, and cannot overflow when a few costs are added.
pub const UNREACHABLE: Cost = Cost::MAX / 4;

/// Lower bounds of token costs in the embedded model, for the classes whose transitions can have
/// negative costs. The bound of every other class is 0.
const MIN_TOKEN_COSTS: [(TokenClass, Cost); 4] = [
    (TokenClass::Word, MIN_WORD_COST),
    (TokenClass::Capitalized, MIN_WORD_COST),
    (TokenClass::Obfuscated, MIN_WORD_COST),
    (TokenClass::Digits, MIN_DIGITS_COST),
];
pub const MIN_WORD_COST: Cost = to_cost(3.0);
const MIN_DIGITS_COST: Cost = to_cost(2.0);

/// A bit for each state.
pub type StateSet = u128;

/// The transitions that consume tokens of one class and length.
pub struct TransitionGroup {
    /// Sorted by source.
    pub transitions: Vec<Transition>,
    pub sources: StateSet,
    /// A lower bound of the cost of one of these transitions and of the rest of its path.
    pub min_remaining_cost: Cost,
    /// For each state, the index of its first transition, and then the number of transitions.
    offsets: [u16; MAX_STATES + 1],
}

impl TransitionGroup {
    fn from_bytes(bytes: &[u8]) -> Self {
        let mut transitions =
            Vec::from_iter(bytes.as_chunks().0.iter().copied().map(Transition::from_bytes));
        transitions.sort_by_key(|transition| transition.source);
        let (mut sources, mut offsets) = (0, [0; MAX_STATES + 1]);
        for transition in &transitions {
            sources |= 1 << transition.source;
            offsets[usize::from(transition.source) + 1] += 1;
        }
        (0..MAX_STATES).for_each(|state| offsets[state + 1] += offsets[state]);
        Self { transitions, sources, min_remaining_cost: UNREACHABLE, offsets }
    }

    pub fn get_transitions_from(&self, state: usize) -> &[Transition] {
        &self.transitions[self.offsets[state].into()..self.offsets[state + 1].into()]
    }
}

pub struct Automaton {
    groups: Vec<TransitionGroup>,
    /// For each state, a lower bound of the cost of any path from it to the final state.
    pub min_remaining_costs: [Cost; MAX_STATES],
}

impl Automaton {
    /// `sections` are in the order of [`get_group_index`].
    pub fn from_sections(sections: &[&[u8]]) -> Self {
        let mut groups = Vec::from_iter(sections.iter().copied().map(TransitionGroup::from_bytes));
        let mut token_costs = [0; GROUP_COUNT];
        for (class, cost) in MIN_TOKEN_COSTS {
            token_costs[get_group_index(class, 1)..][..MAX_GROUP_LENGTH].fill(cost);
        }
        let mut costs = [UNREACHABLE; MAX_STATES];
        costs[usize::from(FINAL_STATE)] = 0;
        // Bellman-Ford. A path has at most one transition for each character, and a final one.
        for _ in 0..=MAX_TEXT_LENGTH {
            let previous_costs = costs;
            for (group, token_cost) in groups.iter_mut().zip(token_costs) {
                for transition in &group.transitions {
                    let cost = costs[usize::from(transition.target)] + Cost::from(transition.cost);
                    group.min_remaining_cost = cost.min(group.min_remaining_cost);
                    let source_cost = &mut costs[usize::from(transition.source)];
                    *source_cost = (token_cost + cost).min(*source_cost);
                }
            }
            if costs == previous_costs {
                break;
            }
        }
        Self { groups, min_remaining_costs: costs }
    }

    /// Returns the transitions that consume a token of `class` with `length` characters.
    pub fn get_group(&self, class: TokenClass, length: usize) -> &TransitionGroup {
        &self.groups[get_group_index(class, length)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::{NGRAM_ESCAPE_COST, WordCosts};
    use crate::model::Model;
    use fst::Streamer;

    #[test]
    fn embedded_model_respects_min_token_costs() {
        const { assert!(NGRAM_ESCAPE_COST >= MIN_WORD_COST && NGRAM_ESCAPE_COST >= MIN_DIGITS_COST) };
        let model = Model::get_embedded();
        let (mut words, mut affixes) = (model.words.stream(), model.affixes.stream());
        while let Some((word, output)) = words.next() {
            let cost = Cost::from(WordCosts::from_value(output.value()).word);
            assert!(cost == 0 || cost >= MIN_WORD_COST, "{word:?}: {cost}");
        }
        while let Some((affix, output)) = affixes.next() {
            let cost = output.value() as Cost;
            assert!(!affix[0].is_ascii_digit() || cost >= MIN_DIGITS_COST, "{affix:?}: {cost}");
        }
    }
}
