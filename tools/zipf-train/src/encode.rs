//! Writes the layout that `zipf_strength::format` describes.

use crate::automaton::Automaton;
use crate::distribution::{Distribution, compute_cost};
use crate::tables::Tables;
use anyhow::Result;
use std::collections::BTreeMap;
use zipf_strength::format::{GROUP_COUNT, Transition, WordCosts};

/// Returns the contents of the model file.
pub fn encode_model(
    tables: &Tables,
    automaton: &Automaton,
    log_guesses: &[f32],
) -> Result<Vec<u8>> {
    let mut sections = vec![
        encode_costs(&[&tables.passwords])?,
        encode_words(tables)?,
        encode_costs(&[&tables.digits, &tables.symbols])?,
        tables.letter_ngrams.to_bytes(),
        tables.digit_ngrams.to_bytes(),
        log_guesses.iter().flat_map(|log_guess| log_guess.to_le_bytes()).collect(),
    ];
    for group_index in 0..GROUP_COUNT {
        let transitions = automaton.get_transitions(group_index);
        sections.push(transitions.flat_map(Transition::to_bytes).collect());
    }
    let mut model = Vec::new();
    for section in sections {
        model.extend(u32::try_from(section.len())?.to_le_bytes());
        model.extend(section);
    }
    Ok(model)
}

/// Returns the cost of `probability` as a non-zero byte, or 0 if `probability` is 0.
fn quantize_probability(probability: f64) -> u8 {
    if probability == 0.0 { 0 } else { compute_cost(probability).clamp(1, u8::MAX.into()) as u8 }
}

fn encode_costs(tables: &[&Distribution]) -> Result<Vec<u8>> {
    let entries = tables.iter().flat_map(|table| table.iter());
    let costs = entries.map(|(text, probability)| (text, quantize_probability(probability).into()));
    build_fst(costs.collect())
}

fn encode_words(tables: &Tables) -> Result<Vec<u8>> {
    let classes = [&tables.words, &tables.heads, &tables.tails, &tables.spray_words];
    let entries = classes.iter().flat_map(|table| table.iter()).map(|(text, _)| {
        let [word, head, tail, spray_word] =
            classes.map(|table| quantize_probability(table.get_weight(text)));
        (text, WordCosts { word, head, tail, spray_word }.to_value())
    });
    build_fst(entries.collect())
}

fn build_fst(entries: BTreeMap<&str, u64>) -> Result<Vec<u8>> {
    Ok(fst::Map::from_iter(entries)?.into_fst().into_inner())
}
