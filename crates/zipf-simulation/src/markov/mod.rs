//! A Markov model with backoff and an end symbol: the attacker of Wang et al., section V-C.
//!
//! A symbol is predicted from the longest context in which it is frequent. A context's remaining
//! probability mass goes to the other symbols, in the proportions of the next shorter context.

mod ngrams;
mod node;

use crate::ProgressCallback;
use crate::guess_curve::GuessingCurve;
use crate::password_list::Entry;
use ngrams::{BOUNDARY, MAX_LENGTH, count_ngrams};
use node::Node;
use rand::RngExt;
use rayon::prelude::*;
use zipf_stats::{SeededRng, create_rng, map_in_parallel};

/// Guess numbers are estimated from `BATCH_COUNT × BATCH_SIZE` sampled passwords. Each batch has
/// its own random stream, so the result does not depend on the number of threads.
const BATCH_COUNT: u64 = 200;
const BATCH_SIZE: u64 = 1_000;

/// Additive smoothing of the unigram counts, so that every password has a nonzero probability.
const UNIGRAM_PSEUDOCOUNT: f64 = 0.01;

/// A less probable password has a guess number far beyond 10^12, the end of a curve.
const MIN_PROBABILITY: f64 = 1e-30;

/// Ends a sampled password, since a model of a few very long passwords rarely emits the end symbol.
const MAX_SAMPLE_LENGTH: usize = 1024;

/// The index of the empty context, whose children are all 256 symbols.
const ROOT_INDEX: usize = 0;

/// The number of passwords that are scored together, so that their cache misses overlap.
const SCORING_BATCH_SIZE: usize = 256;

/// The state of scoring one password.
struct Cursor<'a> {
    result_index: usize,
    /// The symbols before the end symbol that have not been consumed, or `None` after it.
    remaining: Option<&'a [u8]>,
    context: usize,
    probability: f64,
    /// The product of the backoff weights since the last transition.
    weight: f64,
    /// Whether `context` was just entered, so that its probability is not yet included.
    is_transition_pending: bool,
}

pub struct MarkovModel {
    nodes: Vec<Node>,
}

impl MarkovModel {
    /// `on_progress` counts the entries of `list`.
    pub fn from_list(list: &[Entry], on_progress: ProgressCallback) -> Self {
        let ngrams = count_ngrams(list, on_progress);
        let mut nodes = vec![Node::default(); ngrams.len()];
        let mut parent_index = ROOT_INDEX;
        for (index, &(ngram, count)) in ngrams.iter().enumerate().skip(1) {
            // The prefixes of sorted n-grams are sorted too.
            while ngrams[parent_index].0 < ngram.get_prefix() {
                parent_index += 1;
            }
            let (symbol, count) = (ngram.symbols as u8, count as f64);
            let parent_count = ngrams[parent_index].1 as f64;
            if parent_index == ROOT_INDEX {
                nodes[index].probability =
                    (count + UNIGRAM_PSEUDOCOUNT) / (parent_count + 256.0 * UNIGRAM_PSEUDOCOUNT);
            } else {
                // The added 1 reserves probability mass for backoff.
                nodes[index].probability = count / (parent_count + 1.0);
                let suffix_index = nodes[nodes[parent_index].get_suffix_index()].find_child(symbol);
                nodes[index].set_suffix_index(
                    suffix_index.expect("a suffix is at least as frequent as its n-gram"),
                );
            }
            (nodes[index].symbol, nodes[index].length) = (symbol, ngram.length as u8);
            nodes[parent_index].append_child(symbol, index);
        }
        drop(ngrams);
        for index in 1..nodes.len() {
            let children = nodes[nodes[index].get_child_indices()].iter();
            let mass: f64 = children.clone().map(|child| child.probability).sum();
            let suffix_mass: f64 =
                children.map(|child| nodes[child.get_suffix_index()].probability).sum();
            nodes[index].backoff_weight =
                (1.0 - mass).max(0.0) / (1.0 - suffix_mass).max(f64::EPSILON);
        }
        Self { nodes }
    }

    /// Returns the probability of each password of `entries`.
    ///
    /// Each step of a password depends on its previous one and usually misses the CPU cache. So
    /// every password advances by one step in each round, and a round's nodes are loaded together.
    pub fn compute_probabilities(&self, entries: &[Entry]) -> Vec<f64> {
        let mut probabilities = vec![0.0; entries.len()];
        let context = self.get_start_context();
        let passwords = entries.iter().map(|&(password, _)| password).enumerate();
        let passwords = passwords.filter(|(_, password)| !password.contains(&BOUNDARY));
        let mut cursors = Vec::from_iter(passwords.map(|(result_index, password)| Cursor {
            result_index,
            remaining: Some(password),
            context,
            probability: 1.0,
            weight: 1.0,
            is_transition_pending: false,
        }));
        while !cursors.is_empty() {
            let symbols = cursors.iter().map(|cursor| self.nodes[cursor.context].symbol);
            std::hint::black_box(symbols.fold(0, |bits, symbol| bits | symbol));
            cursors.retain_mut(|cursor| {
                let node = &self.nodes[cursor.context];
                if cursor.is_transition_pending {
                    cursor.probability *=
                        std::mem::replace(&mut cursor.weight, 1.0) * node.probability;
                }
                let Some(remaining) = cursor.remaining else {
                    probabilities[cursor.result_index] = cursor.probability;
                    return false;
                };
                let child_index = node.find_child(*remaining.first().unwrap_or(&BOUNDARY));
                cursor.is_transition_pending = child_index.is_some();
                cursor.context = child_index.unwrap_or(node.get_suffix_index());
                match child_index {
                    Some(_) => cursor.remaining = remaining.get(1..),
                    None => cursor.weight *= node.backoff_weight,
                }
                true
            });
        }
        probabilities
    }

    /// Returns the curve of guessing in descending probability, or `None` if `target` is empty.
    /// Guess numbers are Monte Carlo estimates: in a sample of size `n`, a password of probability
    /// `p` represents `1 / (p n)` passwords. `on_progress` counts the entries of `target`.
    pub fn estimate_curve(
        &self,
        target: &[Entry],
        seed: u64,
        on_progress: ProgressCallback,
    ) -> Option<GuessingCurve> {
        let batches = map_in_parallel(BATCH_COUNT, &|batch_index| {
            let mut rng = create_rng(seed, batch_index);
            Vec::from_iter((0..BATCH_SIZE).map(|_| self.sample_password_probability(&mut rng)))
        });
        let mut sample = batches.concat();
        sample.sort_unstable_by(|a, b| b.total_cmp(a));
        // Element `i` estimates the number of passwords that `sample[..i]` represents.
        let mut ranks = vec![0.0];
        for probability in &sample {
            ranks.push(ranks[ranks.len() - 1] + 1.0 / (probability * sample.len() as f64));
        }
        let estimate_guess_number = |probability: f64, tie_start: usize| {
            if probability <= MIN_PROBABILITY {
                return None;
            }
            let tie_end = match sample.get(tie_start) == Some(&probability) {
                true => sample.partition_point(|&sampled| sampled >= probability),
                false => tie_start,
            };
            // Tied passwords get their middle rank.
            let mut guess_number =
                (ranks[tie_start] + 1.0).max((ranks[tie_start] + ranks[tie_end]) / 2.0);
            if tie_start == sample.len() {
                // The sample gives only a lower bound here; 1 / p is an upper bound.
                guess_number = guess_number.max(probability.recip());
            }
            Some(guess_number.round() as u64)
        };
        let hits = target.par_chunks(SCORING_BATCH_SIZE).flat_map_iter(|entries| {
            on_progress(entries.len() as u64);
            let probabilities = self.compute_probabilities(entries);
            // The searches are in a loop of their own, so that their cache misses overlap.
            let find_tie_start =
                |&probability: &f64| sample.partition_point(|&sampled| sampled > probability);
            let tie_starts = Vec::from_iter(probabilities.iter().map(find_tie_start));
            entries.iter().enumerate().filter_map(move |(index, &(_, user_count))| {
                Some((estimate_guess_number(probabilities[index], tie_starts[index])?, user_count))
            })
        });
        GuessingCurve::from_hits(target, &hits.collect::<Vec<_>>())
    }

    fn get_start_context(&self) -> usize {
        self.get_transition(ROOT_INDEX, BOUNDARY).1
    }

    /// Returns the probability of `symbol` in `context`, and the next context.
    fn get_transition(&self, mut context: usize, symbol: u8) -> (f64, usize) {
        let mut weight = 1.0;
        // Terminates at the root, which has every symbol.
        loop {
            if let Some(index) = self.nodes[context].find_child(symbol) {
                return (weight * self.nodes[index].probability, index);
            }
            weight *= self.nodes[context].backoff_weight;
            context = self.nodes[context].get_suffix_index();
        }
    }

    fn sample_symbol(&self, mut context: usize, rng: &mut SeededRng) -> u8 {
        if usize::from(self.nodes[context].length) == MAX_LENGTH {
            context = self.nodes[context].get_suffix_index();
        }
        let mut remaining_mass = rng.random::<f64>();
        let node = &self.nodes[context];
        for child in &self.nodes[node.get_child_indices()] {
            remaining_mass -= child.probability;
            if remaining_mass < 0.0 {
                return child.symbol;
            }
        }
        // Rejection sampling from the suffix context is usually faster than the full scan below.
        for _ in 0..3 {
            let symbol = self.sample_symbol(node.get_suffix_index(), rng);
            if context == ROOT_INDEX || node.find_child(symbol).is_none() {
                return symbol;
            }
        }
        for symbol in (0..=u8::MAX).filter(|&symbol| node.find_child(symbol).is_none()) {
            remaining_mass -= self.get_transition(context, symbol).0;
            if remaining_mass < 0.0 {
                return symbol;
            }
        }
        BOUNDARY
    }

    /// Samples a password and returns its probability, or [`MIN_PROBABILITY`] if that is larger.
    fn sample_password_probability(&self, rng: &mut SeededRng) -> f64 {
        let (mut context, mut probability) = (self.get_start_context(), 1.0);
        for _ in 0..MAX_SAMPLE_LENGTH {
            let symbol = self.sample_symbol(context, rng);
            let (symbol_probability, next_context) = self.get_transition(context, symbol);
            (context, probability) = (next_context, probability * symbol_probability);
            if probability < MIN_PROBABILITY {
                break;
            }
            if symbol == BOUNDARY {
                return probability;
            }
        }
        MIN_PROBABILITY
    }
}
