//! The Viterbi search for the cheapest token sequence that the automaton accepts.

use crate::automaton::{Automaton, StateSet, UNREACHABLE};
use crate::format::{Cost, MAX_STATES, START_STATE, TokenClass};
use crate::token::Token;

/// The states after a number of characters.
#[derive(Clone, Copy)]
struct Column {
    /// The minimum cost of reaching each state.
    costs: [Cost; MAX_STATES],
    reached_states: StateSet,
    /// The minimum of `costs`.
    min_cost: Cost,
}

/// Holds only the prefixes of paths that can cost less than a limit.
pub struct Lattice<'a> {
    automaton: &'a Automaton,
    cost_limit: Cost,
    columns: Vec<Column>,
    /// The tokens that extended some path, in the order of their addition.
    tokens: Vec<Token>,
}

impl<'a> Lattice<'a> {
    /// `cost_limit` is exclusive, and at most [`UNREACHABLE`].
    pub fn new(automaton: &'a Automaton, length: usize, cost_limit: Cost) -> Self {
        let empty_column =
            Column { costs: [UNREACHABLE; MAX_STATES], reached_states: 0, min_cost: UNREACHABLE };
        let mut columns = vec![empty_column; length + 1];
        columns[0].costs[usize::from(START_STATE)] = 0;
        columns[0].min_cost = 0;
        columns[0].reached_states = 1 << START_STATE;
        Self { automaton, cost_limit, columns, tokens: Vec::with_capacity(8 * length) }
    }

    /// Returns whether a path can continue after `index` characters.
    pub fn is_reached(&self, index: usize) -> bool {
        self.columns[index].reached_states != 0
    }

    /// Extends the paths that end at `token.start`. Tokens must be added in the order of `start`.
    pub fn add_token(&mut self, token: Token) {
        debug_assert!(token.cost >= 0);
        let group = self.automaton.get_group(token.class, token.end - token.start);
        let Ok([source, target]) = self.columns.get_disjoint_mut([token.start, token.end]) else {
            return;
        };
        if source.min_cost + token.cost + group.min_remaining_cost >= self.cost_limit {
            return;
        }
        let (mut states, mut is_used) = (source.reached_states & group.sources, false);
        while states != 0 {
            let state = states.trailing_zeros() as usize;
            states &= states - 1;
            for transition in group.get_transitions_from(state) {
                let cost = source.costs[state] + token.cost + Cost::from(transition.cost);
                let target_state = usize::from(transition.target);
                if cost + self.automaton.min_remaining_costs[target_state] < self.cost_limit {
                    target.costs[target_state] = cost.min(target.costs[target_state]);
                    target.reached_states |= 1 << target_state;
                    target.min_cost = cost.min(target.min_cost);
                    is_used = true;
                }
            }
        }
        if is_used {
            self.tokens.push(token);
        }
    }

    /// Returns the cost and the tokens of the cheapest accepted path, if it is below the limit.
    pub fn find_cheapest_path(&self) -> Option<(Cost, Vec<Token>)> {
        let get_cost = |index: usize, state: u8| self.columns[index].costs[usize::from(state)];
        let get_transitions =
            |class, length| self.automaton.get_group(class, length).transitions.iter();
        let mut index = self.columns.len() - 1;
        let (total_cost, mut state) = get_transitions(TokenClass::End, 0)
            .filter(|end| get_cost(index, end.source) < UNREACHABLE)
            .map(|end| (get_cost(index, end.source) + Cost::from(end.cost), end.source))
            .min()
            .filter(|&(cost, _)| cost < self.cost_limit)?;

        // Recomputing the few steps of the path is faster than storing a back pointer in every cell.
        let mut path = Vec::new();
        while index > 0 {
            let mut candidates = self.tokens.iter().filter(|token| token.end == index);
            let (token, source) = candidates.find_map(|token| {
                let expected_cost = get_cost(index, state) - token.cost;
                let mut transitions = get_transitions(token.class, token.end - token.start);
                let transition = transitions.find(|transition| {
                    let source_cost = get_cost(token.start, transition.source);
                    transition.target == state
                        && source_cost + Cost::from(transition.cost) == expected_cost
                })?;
                Some((*token, transition.source))
            })?;
            path.push(token);
            (index, state) = (token.start, source);
        }
        path.reverse();
        Some((total_cost, path))
    }
}
