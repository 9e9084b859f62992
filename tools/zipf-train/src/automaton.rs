//! A weighted automaton over token classes, under construction.

use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use zipf_strength::format::{
    Cost, FINAL_STATE, MAX_GROUP_LENGTH, MAX_STATES, TokenClass, Transition, get_group_index,
    to_cost,
};

/// About 1 listed password in 32 repeats a part of itself.
const REPEAT_COST: Cost = to_cost(5.0);

#[derive(Default)]
pub struct Automaton {
    /// Every state except the start and final states, by name.
    states: BTreeMap<String, u8>,
    /// The minimum cost for each group index, source and target.
    costs: BTreeMap<(usize, u8, u8), Cost>,
}

impl Automaton {
    /// Returns the state called `name`, creating it if needed. Fails beyond `MAX_STATES`.
    pub fn intern_state(&mut self, name: &str) -> Result<u8> {
        let next_state = FINAL_STATE + 1 + self.states.len() as u8;
        let state = *self.states.entry(name.to_owned()).or_insert(next_state);
        ensure!(usize::from(state) < MAX_STATES, "the automaton exceeds {MAX_STATES} states");
        Ok(state)
    }

    /// Adds a transition for the tokens of `class` that have `length` characters.
    pub fn add_transition_for_length(
        &mut self,
        source: u8,
        class: TokenClass,
        length: usize,
        target: u8,
        cost: Cost,
    ) {
        let key = (get_group_index(class, length), source, target);
        let min_cost = self.costs.entry(key).or_insert(cost);
        *min_cost = cost.min(*min_cost);
    }

    /// Adds a transition for the tokens of `class` of any length.
    pub fn add_transition(&mut self, source: u8, class: TokenClass, target: u8, cost: Cost) {
        for length in 1..=MAX_GROUP_LENGTH {
            self.add_transition_for_length(source, class, length, target, cost);
        }
    }

    /// Lets a password end in `state`.
    pub fn add_end(&mut self, state: u8, cost: Cost) {
        self.add_transition_for_length(state, TokenClass::End, 0, FINAL_STATE, cost);
    }

    /// Lets a repeat follow any token, without a change of state.
    pub fn add_repeat_loops(&mut self) {
        for state in Vec::from_iter(self.states.values().copied()) {
            self.add_transition(state, TokenClass::Repeat, state, REPEAT_COST);
        }
    }

    /// Returns the transitions of one group, ordered by source and target.
    pub fn get_transitions(&self, group_index: usize) -> impl Iterator<Item = Transition> {
        let entries = self.costs.range((group_index, 0, 0)..(group_index + 1, 0, 0));
        entries.map(|(&(_, source, target), &cost)| Transition {
            source,
            target,
            cost: cost as i16,
        })
    }
}
