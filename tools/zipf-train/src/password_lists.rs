//! Turns ranked password lists into probabilities.
//!
//! The lists have ranks and no counts, so rank r has the weight (r + `RANK_OFFSET`)^-exponent.

use crate::distribution::{Distribution, compute_zipf_weight};
use crate::sources::RankedList;
use zipf_strength::{Model, NormalizedText, normalize_word};

const RANK_OFFSET: f64 = 10.0;
/// Zipf fits to large sites give exponents of about 0.8.
const PASSWORD_EXPONENT: f64 = 0.8;
/// For the password table, every list is the head of a list of this length.
const FULL_LIST_LENGTH: usize = 1_000_000;
/// The mixture weight of the password table. The grammar's is 0.5.
const PASSWORD_LIST_WEIGHT: f64 = 0.4;
/// Passwords that cost more bits than this are dropped, to fit the size budget.
const MAX_PASSWORD_BITS: f64 = 22.75;
/// The year in which the grammar scores the listed passwords. The lists date from 2009 to 2022.
const LIST_YEAR: i32 = 2015;

/// Returns the probability of each folded password, with each list normalized over its own ranks
/// or over `min_length` ranks, whichever are more.
pub fn merge_lists(lists: &[RankedList], exponent: f64, min_length: usize) -> Distribution {
    let get_weight = |rank| compute_zipf_weight(rank, RANK_OFFSET, exponent);
    let mut passwords = Distribution::default();
    for list in lists {
        let total: f64 = (0..list.entries.len().max(min_length)).map(get_weight).sum();
        for (rank, password) in list.entries.iter().enumerate() {
            let password = normalize_word(password.as_bytes());
            if !password.is_empty() {
                passwords.add_weight(&password, list.weight * get_weight(rank) / total);
            }
        }
    }
    passwords
}

/// Returns the probability of each listed password in the mixture of the lists and `grammar`.
///
/// The estimator takes the likeliest reading and cannot add two, so the sum is stored.
pub fn build_password_table(lists: &[RankedList], grammar: &Model) -> Distribution {
    let mut passwords = Distribution::default();
    for (password, probability) in merge_lists(lists, PASSWORD_EXPONENT, FULL_LIST_LENGTH).iter() {
        let text = NormalizedText::new(password.as_bytes());
        let grammar_probability = libm::exp2(-grammar.estimate_guesses(&text, &[], LIST_YEAR).bits);
        passwords.add_weight(password, PASSWORD_LIST_WEIGHT * probability + grammar_probability);
    }
    passwords.prune_entries(MAX_PASSWORD_BITS);
    passwords
}
