//! Trains the guess model that `zipf-strength` embeds. Run it with `make model`.
//!
//! The output depends only on the input files: every map is ordered, the random generator is
//! seeded, and `libm` replaces the platform's logarithm and power functions.

mod automaton;
mod calibration;
mod distribution;
mod encode;
mod grammar;
mod ngram;
mod password_lists;
mod runs;
mod sources;
mod spelling;
mod tables;
mod templates;
mod vocabulary;

use anyhow::{Context, Result, bail, ensure};
use automaton::Automaton;
use sources::Sources;
use std::path::PathBuf;
use std::{env, fs};
use tables::Tables;
use zipf_strength::Model;

/// The size budget of `model.bin`, which is linked into a PAM module.
const MAX_MODEL_BYTES: usize = 6 << 20;

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [source_directory, output_path] = &arguments[..] else {
        bail!("usage: zipf-train SOURCE_DIRECTORY OUTPUT_FILE");
    };
    let model = train_model(&Sources::read_directory(source_directory)?)?;
    ensure!(
        model.len() <= MAX_MODEL_BYTES,
        "the model has {} bytes (maximum: {MAX_MODEL_BYTES})",
        model.len()
    );
    fs::write(output_path, &model)
        .with_context(|| format!("cannot write {}", output_path.display()))?;
    println!("{}: {} bytes", output_path.display(), model.len());
    Ok(())
}

/// Returns the contents of the model file.
fn train_model(sources: &Sources) -> Result<Vec<u8>> {
    let (mut tables, structures) = Tables::train_from(sources)?;
    let mut automaton = Automaton::default();
    grammar::add_grammar(&mut automaton, &structures, &tables)?;
    let grammar_bytes = encode::encode_model(&tables, &automaton, &[0.0])?;
    let grammar = Model::from_bytes(&grammar_bytes).context("cannot decode the encoded model")?;
    tables.passwords = password_lists::build_password_table(&sources.password_lists, &grammar);
    // Only the trained transitions are calibrated: see the documentation of `calibration`.
    let log_guesses = calibration::compute_log_guesses(&automaton, &tables);
    templates::add_templates(&mut automaton, include_str!("../data/templates.txt"))?;
    automaton.add_repeat_loops();
    encode::encode_model(&tables, &automaton, &log_guesses)
}
