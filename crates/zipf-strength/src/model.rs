//! Zero-copy access to a trained model.

use crate::automaton::{Automaton, UNREACHABLE};
use crate::format::{COST_PER_BIT, Cost, GROUP_COUNT};
use fst::raw::Fst;
use std::sync::LazyLock;

static MODEL_BYTES: &[u8] = include_bytes!("../model.bin");

static EMBEDDED_MODEL: LazyLock<Model> =
    LazyLock::new(|| Model::from_bytes(MODEL_BYTES).expect("model.bin matches format.rs"));

/// The sections of a model file, borrowed in place.
pub struct Model<'a> {
    pub(crate) passwords: Fst<&'a [u8]>,
    pub(crate) words: Fst<&'a [u8]>,
    pub(crate) affixes: Fst<&'a [u8]>,
    pub(crate) letter_ngrams: &'a [u8],
    pub(crate) digit_ngrams: &'a [u8],
    log_guesses: &'a [[u8; 4]],
    pub(crate) automaton: Automaton,
}

impl<'a> Model<'a> {
    /// Returns the model that is compiled into the program.
    pub fn get_embedded() -> &'static Model<'static> {
        &EMBEDDED_MODEL
    }

    /// Locates the sections of the output of `zipf-train`, without validating their contents.
    /// Returns `None` if one is missing or truncated.
    pub fn from_bytes(mut bytes: &'a [u8]) -> Option<Self> {
        let mut read_section = || {
            let (length, remaining) = bytes.split_first_chunk()?;
            let section;
            (section, bytes) = remaining.split_at_checked(u32::from_le_bytes(*length) as usize)?;
            Some(section)
        };
        Some(Self {
            passwords: Fst::new(read_section()?).ok()?,
            words: Fst::new(read_section()?).ok()?,
            affixes: Fst::new(read_section()?).ok()?,
            letter_ngrams: read_section()?,
            digit_ngrams: read_section()?,
            log_guesses: read_section()?.as_chunks().0,
            automaton: Automaton::from_sections(
                &(0..GROUP_COUNT).map(|_| read_section()).collect::<Option<Vec<_>>>()?,
            ),
        })
    }

    /// Returns a cost from which the guess number is at least `guesses`: the lowest in the table,
    /// with a margin for rounding.
    pub(crate) fn get_cost_limit(&self, guesses: f64) -> Cost {
        let is_below =
            |bytes: &[u8; 4]| f64::from(f32::from_le_bytes(*bytes)) < guesses.log2() + 1e-6;
        match self.log_guesses.partition_point(is_below) {
            index if index < self.log_guesses.len() => index as Cost,
            _ => UNREACHABLE,
        }
    }

    /// Returns the guess number for `cost`. Beyond the table, it doubles with each bit.
    pub(crate) fn get_guess_number(&self, cost: Cost) -> f64 {
        let index = cost.clamp(0, self.log_guesses.len() as Cost - 1);
        let excess_bits = f64::from((cost - index).max(0)) / f64::from(COST_PER_BIT);
        (f64::from(f32::from_le_bytes(self.log_guesses[index as usize])) + excess_bits).exp2()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncated_model_is_rejected() {
        for length in [0, 3, 1000, MODEL_BYTES.len() - 1] {
            assert!(Model::from_bytes(&MODEL_BYTES[..length]).is_none(), "length {length}");
        }
    }

    /// A distribution has at most 2^b strings of probability 2^-b or more.
    #[test]
    fn guess_numbers_ascend_and_are_bounded_by_inverse_probability() {
        let model = Model::get_embedded();
        let costs = 0..100 * COST_PER_BIT;
        assert!(costs.clone().map(|cost| model.get_guess_number(cost)).is_sorted());
        for cost in costs {
            let bits = f64::from(cost) / f64::from(COST_PER_BIT);
            assert!((1.0..=bits.exp2()).contains(&model.get_guess_number(cost)), "{bits} bits");
        }
    }
}
