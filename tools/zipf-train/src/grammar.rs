//! The trained part of the automaton: a Markov chain over runs of letters, digits and symbols.
//!
//! A state is the classes of the last two runs or, after the first run, its class and length.
//! Each transition predicts the next run's class and length, so that a short word is followed by
//! more digits than a long one.

use crate::automaton::Automaton;
use crate::distribution::{Distribution, compute_cost};
use crate::runs::{RUN_CLASSES, Run, RunClass, Structures};
use crate::tables::Tables;
use anyhow::Result;
use std::collections::BTreeMap;
use zipf_strength::format::{Cost, MAX_GROUP_LENGTH, START_STATE, TokenClass, to_cost};

/// The grammar's mixture weight is 0.5. The password table's costs include its own weight.
const GRAMMAR_COST: Cost = to_cost(1.0);
/// Added to each outcome's probability, so that every sequence of runs is accepted.
const SMOOTHING_PROBABILITY: f64 = 1e-4;
/// Cost of a compound's part that is any word, rather than a known head or tail.
const GENERIC_PART_COST: Cost = to_cost(2.0);
/// Cost of each part of a compound after the second.
const EXTRA_PART_COST: Cost = to_cost(2.0);
/// Costs of a filler and of a date where the grammar expects digits. The training lists predate
/// the current year, and hold few of the possible dates.
const FILLER_COST: Cost = to_cost(6.0);
const DATE_COST: Cost = to_cost(3.0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Start,
    AfterFirst(Run),
    AfterPair(RunClass, RunClass),
}

impl State {
    /// Returns the state after `run`, or `None` if `run` would be part of the last run.
    fn append_run(self, run: Run) -> Option<Self> {
        let merge_letters = |class| match class {
            RunClass::Compound => RunClass::Letters,
            _ => class,
        };
        let last_class = match self {
            Self::Start => return Some(Self::AfterFirst(run)),
            Self::AfterFirst(Run { class, .. }) | Self::AfterPair(_, class) => merge_letters(class),
        };
        let next_class = merge_letters(run.class);
        (last_class != next_class).then_some(Self::AfterPair(last_class, next_class))
    }
}

/// Adds the states and transitions that `structures` imply.
pub fn add_grammar(
    automaton: &mut Automaton,
    structures: &Structures,
    tables: &Tables,
) -> Result<()> {
    let listed = automaton.intern_state("listed password")?;
    automaton.add_transition(START_STATE, TokenClass::Password, listed, 0);
    automaton.add_end(listed, 0);
    let word_length_costs = compute_length_costs(&tables.words);
    let digit_length_costs = compute_length_costs(&tables.digits);
    for (state, outcomes) in count_outcomes(structures) {
        let total: f64 = outcomes.values().sum();
        let get_cost = |outcome| {
            let probability = outcomes.get(&outcome).unwrap_or(&0.0) / total;
            compute_cost(probability + SMOOTHING_PROBABILITY)
        };
        let (source, initial_cost) = match state {
            State::Start => (START_STATE, GRAMMAR_COST),
            _ => (automaton.intern_state(&format!("{state:?}"))?, 0),
        };
        if state != State::Start {
            automaton.add_end(source, get_cost(None));
        }
        for class in RUN_CLASSES {
            for length in 1..=MAX_GROUP_LENGTH {
                let run = Run::new(class, length);
                let Some(next_state) = state.append_run(run) else { continue };
                let target = automaton.intern_state(&format!("{next_state:?}"))?;
                let cost = initial_cost + get_cost(Some(run));
                let mut add_transition = |class, cost| {
                    automaton.add_transition_for_length(source, class, length, target, cost);
                };
                // A token's cost includes that of its length, which `cost` replaces.
                match class {
                    RunClass::Letters => {
                        add_transition(TokenClass::Word, cost - word_length_costs[length - 1]);
                    }
                    RunClass::Digits => {
                        add_transition(TokenClass::Digits, cost - digit_length_costs[length - 1]);
                        add_transition(TokenClass::Filler, cost + FILLER_COST);
                        add_transition(TokenClass::Date, cost + DATE_COST);
                    }
                    RunClass::Symbols => add_transition(TokenClass::Symbols, cost),
                    RunClass::Compound => add_compound(automaton, source, target, cost)?,
                }
            }
        }
    }
    Ok(())
}

/// Returns the weight of each next run in each state. `None` is the end of the password.
fn count_outcomes(structures: &Structures) -> BTreeMap<State, BTreeMap<Option<Run>, f64>> {
    let mut outcomes: BTreeMap<State, BTreeMap<Option<Run>, f64>> = BTreeMap::new();
    for (runs, weights) in structures {
        let (mut state, mut weight) = (State::Start, weights.total);
        for &run in runs {
            *outcomes.entry(state).or_default().entry(Some(run)).or_default() += weight;
            state = state.append_run(run).expect("adjacent runs differ in class");
            weight = weights.uncensored;
        }
        *outcomes.entry(state).or_default().entry(None).or_default() += weight;
    }
    outcomes
}

/// Adds a head, any number of inner words and a tail between `source` and `target`.
fn add_compound(automaton: &mut Automaton, source: u8, target: u8, cost: Cost) -> Result<()> {
    let inner = automaton.intern_state(&format!("compound before {target}"))?;
    for (source, cost) in [(source, cost), (inner, EXTRA_PART_COST)] {
        automaton.add_transition(source, TokenClass::Head, inner, cost);
        automaton.add_transition(source, TokenClass::Word, inner, cost + GENERIC_PART_COST);
    }
    automaton.add_transition(inner, TokenClass::Tail, inner, EXTRA_PART_COST);
    automaton.add_transition(inner, TokenClass::Tail, target, 0);
    automaton.add_transition(inner, TokenClass::Word, target, GENERIC_PART_COST);
    Ok(())
}

/// Returns the cost of each length from 1 to `MAX_GROUP_LENGTH` in `table`.
fn compute_length_costs(table: &Distribution) -> [Cost; MAX_GROUP_LENGTH] {
    let mut weights = [0.0; MAX_GROUP_LENGTH];
    for (text, weight) in table.iter() {
        weights[text.chars().count().min(MAX_GROUP_LENGTH) - 1] += weight;
    }
    let total = table.compute_total();
    weights.map(|weight| compute_cost(weight / total))
}
