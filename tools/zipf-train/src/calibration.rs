//! Converts costs to guess numbers.
//!
//! The guess number at a cost is the number of token sequences that the trained grammar and the
//! password list generate at that cost or less. It is computed by convolving, along the
//! transitions, a histogram of the costs of each class's tokens. A password with several readings
//! is counted once for each.
//!
//! Stated priors are not counted. They model separate attacks, such as spraying, so a password
//! that one of them matches receives the rank of a trained password of equal cost.

use crate::automaton::Automaton;
use crate::distribution::{Distribution, compute_cost};
use crate::ngram::NgramTable;
use crate::tables::Tables;
use rand::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use zipf_strength::format::{
    COST_PER_BIT, Cost, GROUP_COUNT, MAX_STATES, NGRAM_ESCAPE_COST, START_STATE, TokenClass,
    get_group_index,
};

/// The table covers 64 bits, which is beyond 10^16 guesses.
const COST_COUNT: usize = 64 * COST_PER_BIT as usize;
/// Number of strings sampled from each n-gram model.
const SAMPLE_COUNT: usize = 200_000;

/// The number of tokens at each cost, for each group of transitions.
struct Histograms(Vec<[f64; COST_COUNT]>);

impl Histograms {
    fn add_tokens(&mut self, class: TokenClass, length: usize, cost: Cost, count: f64) {
        if let Some(total) = self.0[get_group_index(class, length)].get_mut(cost as usize) {
            *total += count;
        }
    }

    fn add_table(&mut self, class: TokenClass, table: &Distribution) {
        for (text, probability) in table.iter() {
            self.add_tokens(class, text.chars().count(), compute_cost(probability), 1.0);
        }
    }

    /// Estimates the number of strings at each cost by Monte Carlo: a sample of probability p
    /// represents 1 / (p * `SAMPLE_COUNT`) strings.
    fn add_ngram_samples(&mut self, class: TokenClass, table: &NgramTable) {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
        for _ in 0..SAMPLE_COUNT {
            let (length, probability) = sample_string(table, &mut rng);
            let cost = NGRAM_ESCAPE_COST + compute_cost(probability);
            self.add_tokens(class, length, cost, (probability * SAMPLE_COUNT as f64).recip());
        }
    }
}

/// Returns the length and the probability of one random string.
fn sample_string(table: &NgramTable, rng: &mut impl Rng) -> (usize, f64) {
    let (mut row_offset, mut length, mut probability) = (0, 0, 1.0);
    loop {
        let row = &table.probabilities[row_offset..][..table.radix];
        let mut remaining: f64 = rng.random();
        let is_selected = |symbol_probability: &f64| {
            remaining -= symbol_probability;
            remaining < 0.0
        };
        let symbol = row.iter().position(is_selected).unwrap_or(0);
        probability *= row[symbol];
        if symbol == 0 {
            return (length, probability);
        }
        length += 1;
        row_offset = (row_offset + symbol) * table.radix % table.probabilities.len();
    }
}

fn build_histograms(tables: &Tables) -> Histograms {
    let mut histograms = Histograms(vec![[0.0; COST_COUNT]; GROUP_COUNT]);
    for (class, table) in [
        (TokenClass::Password, &tables.passwords),
        (TokenClass::Word, &tables.words),
        (TokenClass::Head, &tables.heads),
        (TokenClass::Tail, &tables.tails),
        (TokenClass::Digits, &tables.digits),
        (TokenClass::Symbols, &tables.symbols),
    ] {
        histograms.add_table(class, table);
    }
    histograms.add_ngram_samples(TokenClass::Word, &tables.letter_ngrams);
    histograms.add_ngram_samples(TokenClass::Digits, &tables.digit_ngrams);
    histograms
}

/// Returns log2 of the guess number for each cost from 0. The result is non-decreasing.
pub fn compute_log_guesses(automaton: &Automaton, tables: &Tables) -> Vec<f32> {
    let histograms = build_histograms(tables);
    // path_counts[state][cost] is the number of token sequences that reach `state` at `cost`.
    let mut path_counts = vec![[0.0; COST_COUNT]; MAX_STATES];
    path_counts[usize::from(START_STATE)][0] = 1.0;
    let mut accepted_counts = [0.0; COST_COUNT];
    let end_group = get_group_index(TokenClass::End, 0);
    for cost in 0..COST_COUNT {
        for (group_index, histogram) in histograms.0.iter().enumerate() {
            for transition in automaton.get_transitions(group_index) {
                let path_count = path_counts[usize::from(transition.source)][cost];
                let base_cost = cost as Cost + Cost::from(transition.cost);
                if group_index == end_group
                    && let Some(accepted_count) = accepted_counts.get_mut(base_cost as usize)
                {
                    *accepted_count += path_count;
                }
                let target_counts = &mut path_counts[usize::from(transition.target)];
                for (target_cost, token_count) in (base_cost..).zip(histogram) {
                    // Each step costs at least one unit, so `path_counts[_][cost]` is complete.
                    let target_cost = target_cost.max(cost as Cost + 1) as usize;
                    let Some(target_count) = target_counts.get_mut(target_cost) else { break };
                    *target_count += path_count * token_count;
                }
            }
        }
    }
    let guesses = accepted_counts.iter().scan(1.0, |total, count| {
        *total += count;
        Some(*total)
    });
    guesses.map(|guesses| libm::log2(guesses) as f32).collect()
}
