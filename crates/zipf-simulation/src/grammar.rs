//! A generative attacker that combines the stems, case patterns and suffixes of a training list.
//!
//! A password's suffix is its trailing run of digits and symbols, and its stem is the rest, in
//! lower case: `Dragon12!` is `dragon`, capitalized, with `12!`. The three parts are modelled as
//! independent, so the model generates far more passwords than its list holds. It ignores passwords
//! without a stem or without a suffix, for which it could only repeat the list attacker's guesses.

use crate::password_list::Entry;
use foldhash::HashMap;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The maximum number of stems, and of suffixes. It bounds the model and the enumeration's heap.
const MAX_TABLE_SIZE: usize = 1 << 20;

/// Longer training passwords are ignored. In leaked lists, they are parsing errors.
const MAX_PASSWORD_LENGTH: usize = 64;

/// In a list without counts, rank `r` has the weight `r^-ZIPF_EXPONENT`. This is about RockYou's
/// maximum-likelihood exponent (Malone and Maher: 0.7878).
const ZIPF_EXPONENT: f64 = 0.8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum CasePattern {
    Lowercase,
    /// The first ASCII letter is in upper case.
    Capitalized,
    Uppercase,
}

impl CasePattern {
    const ALL: [Self; 3] = [Self::Lowercase, Self::Capitalized, Self::Uppercase];

    /// Returns the first pattern that produces `stem`, or `None` for mixed case.
    fn classify_stem(stem: &[u8]) -> Option<Self> {
        let mut letters = stem.iter().filter(|byte| byte.is_ascii_alphabetic());
        let is_first_uppercase = letters.next().is_some_and(u8::is_ascii_uppercase);
        if letters.clone().all(u8::is_ascii_lowercase) {
            return Some(if is_first_uppercase { Self::Capitalized } else { Self::Lowercase });
        }
        (is_first_uppercase && letters.all(u8::is_ascii_uppercase)).then_some(Self::Uppercase)
    }

    fn apply_to_stem(self, lowercase_stem: &mut [u8]) {
        let letter_count = match self {
            Self::Lowercase => 0,
            Self::Capitalized => 1,
            Self::Uppercase => usize::MAX,
        };
        let letters = lowercase_stem.iter_mut().filter(|byte| byte.is_ascii_alphabetic());
        letters.take(letter_count).for_each(u8::make_ascii_uppercase);
    }
}

/// Strings and their probabilities, in descending probability.
type FrequencyTable<'a> = Vec<(Cow<'a, [u8]>, f64)>;

#[derive(Default)]
struct FrequencyCounter<'a> {
    /// Each string's weight, and its order of first occurrence, which breaks ties.
    weights: HashMap<Cow<'a, [u8]>, (f64, usize)>,
    total_weight: f64,
}

impl<'a> FrequencyCounter<'a> {
    fn add_string(&mut self, string: Cow<'a, [u8]>, weight: f64) {
        let next_index = self.weights.len();
        self.weights.entry(string).or_insert((0.0, next_index)).0 += weight;
        self.total_weight += weight;
    }

    /// Returns the [`MAX_TABLE_SIZE`] most frequent strings.
    fn into_table(self) -> FrequencyTable<'a> {
        let mut rows = Vec::from_iter(self.weights);
        rows.sort_unstable_by_key(|&(_, (weight, index))| (Reverse(weight.to_bits()), index));
        let rows = rows.drain(..).take(MAX_TABLE_SIZE);
        rows.map(|(string, (weight, _))| (string, weight / self.total_weight)).collect()
    }
}

/// A guess in the enumeration's heap. The derived order puts the most probable guess last.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// The bits of a non-negative `f64` have the same order as its value.
    probability_bits: u64,
    /// The indices of the case pattern, the stem and the suffix.
    indices: Reverse<[usize; 3]>,
}

pub struct GrammarModel<'a> {
    /// The probability of each of [`CasePattern::ALL`].
    case_probabilities: [f64; 3],
    stems: FrequencyTable<'a>,
    suffixes: FrequencyTable<'a>,
}

impl<'a> GrammarModel<'a> {
    /// Learns each part's frequency from `list`, weighted by user count. If every count is 1,
    /// `list` is taken to be in rank order, and is weighted by Zipf's law.
    pub fn from_list(list: &[Entry<'a>]) -> Self {
        let has_counts = list.iter().any(|&(_, user_count)| user_count != 1);
        let (mut stems, mut suffixes) = (FrequencyCounter::default(), FrequencyCounter::default());
        // Additive smoothing: an attacker tries capitals even if the list has none.
        let mut case_weights = [1.0; 3];
        for (index, &(password, user_count)) in list.iter().enumerate() {
            let is_letter = |byte: &u8| byte.is_ascii_alphabetic() || !byte.is_ascii();
            let Some(last_letter_index) = password.iter().rposition(is_letter) else { continue };
            let (stem, suffix) = password.split_at(last_letter_index + 1);
            if suffix.is_empty() || password.len() > MAX_PASSWORD_LENGTH || user_count == 0 {
                continue;
            }
            // Zipf weights are scaled so that the last rank has one user.
            let weight = if has_counts {
                user_count as f64
            } else {
                (list.len() as f64 / (index + 1) as f64).powf(ZIPF_EXPONENT)
            };
            let case_pattern = CasePattern::classify_stem(stem);
            if let Some(case_pattern) = case_pattern {
                case_weights[case_pattern as usize] += weight;
            }
            let is_lowercase = case_pattern == Some(CasePattern::Lowercase);
            let stem = if is_lowercase { stem.into() } else { stem.to_ascii_lowercase().into() };
            stems.add_string(stem, weight);
            suffixes.add_string(suffix.into(), weight);
        }
        let total_case_weight: f64 = case_weights.iter().sum();
        Self {
            case_probabilities: case_weights.map(|weight| weight / total_case_weight),
            stems: stems.into_table(),
            suffixes: suffixes.into_table(),
        }
    }

    /// Iterates over distinct guesses in descending probability.
    ///
    /// Each guess is pushed on the heap by one more probable predecessor, so the heap holds at most
    /// one guess for each stem and case pattern.
    pub fn iter_guesses(&self) -> impl Iterator<Item = Vec<u8>> {
        let mut heap: BinaryHeap<Candidate> = (0..CasePattern::ALL.len())
            .filter_map(|case_index| self.build_candidate([case_index, 0, 0]))
            .collect();
        std::iter::from_fn(move || {
            loop {
                let Reverse([case_index, stem_index, suffix_index]) = heap.pop()?.indices;
                if suffix_index == 0 {
                    heap.extend(self.build_candidate([case_index, stem_index + 1, 0]));
                }
                let (stem, suffix) = (&self.stems[stem_index].0, &self.suffixes[suffix_index].0);
                let mut guess = [&stem[..], suffix].concat();
                let case_pattern = CasePattern::ALL[case_index];
                case_pattern.apply_to_stem(&mut guess);
                // With fewer than two ASCII letters, an earlier pattern gives the same guesses.
                if CasePattern::classify_stem(&guess) == Some(case_pattern) {
                    heap.extend(self.build_candidate([case_index, stem_index, suffix_index + 1]));
                    return Some(guess);
                }
            }
        })
    }

    /// Returns `None` if the stem index or the suffix index is out of range.
    fn build_candidate(&self, indices: [usize; 3]) -> Option<Candidate> {
        let [case_index, stem_index, suffix_index] = indices;
        let probability = self.case_probabilities[case_index]
            * self.stems.get(stem_index)?.1
            * self.suffixes.get(suffix_index)?.1;
        Some(Candidate { probability_bits: probability.to_bits(), indices: Reverse(indices) })
    }
}
