//! `zipfctl evaluate`

mod data;
mod rules;
mod text;
mod training_list;

use crate::analysis_options::SeedOption;
use crate::context::Context;
use crate::dataset::Dataset;
use crate::list_input::ListOptions;
use crate::render::{create_progress_counter, run_with_spinner};
use anyhow::{Result, ensure};
use data::EvaluationData;
use rules::RuleSets;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use training_list::{TrainingList, TrainingOptions};
use zipf_simulation::{Entry, GuessingCurve, MarkovModel, split_train_test};

/// Measure how much of a password list attackers would crack, with and without the rules
#[derive(clap::Args)]
pub struct Args {
    /// The password list to attack, or - for standard input
    target: PathBuf,
    /// The attacker's training list [default: train on a quarter of TARGET, and attack another]
    #[arg(long, value_name = "LIST")]
    train: Option<PathBuf>,
    #[command(flatten)]
    train_options: TrainingOptions,
    /// Add the users whom the configured rules refuse, and how many of the others are cracked
    #[arg(long)]
    rules: bool,
    #[command(flatten)]
    seed: SeedOption,
    #[command(flatten)]
    list: ListOptions,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (train_path, seed) = (args.train.as_deref(), args.seed.value);
    ensure!(
        args.target != *"-" || train_path != Some(Path::new("-")),
        "only one of TARGET and --train can be standard input"
    );
    let rule_sets = args.rules.then(|| RuleSets::new(&context.load_config()?)).transpose()?;
    let (dataset, counts) = Dataset::from_password_list(&args.target, &args.list)?;
    dataset.require_reliable_spectrum()?;
    let training_list =
        train_path.map(|path| TrainingList::from_file(path, args.train_options)).transpose()?;

    let target: Vec<Entry> = counts.iter().collect();
    let (guess_list, [train_quarter, test_quarter]) = run_with_spinner("Sorting", || {
        (
            training_list.as_ref().map(TrainingList::to_sorted_entries),
            split_train_test(&target, seed),
        )
    });
    let (list, held_out) = run_with_spinner("Guessing", || {
        let list =
            guess_list.as_ref().and_then(|list| GuessingCurve::from_guess_list(&target, list));
        (list, GuessingCurve::from_guess_list(&test_quarter, &train_quarter))
    });
    // The models are never trained on the users whom they attack.
    let (train_set, test_set) = match &guess_list {
        Some(guess_list) => (guess_list, &target),
        None => (&train_quarter, &test_quarter),
    };
    let markov = attack_with_markov_model(train_set, test_set, seed);
    let data = EvaluationData {
        user_count: dataset.count_users(),
        password_count: target.len() as u64,
        optimal: GuessingCurve::from_spectrum(dataset.get_spectrum()),
        list,
        held_out,
        markov,
        rules: rule_sets.map(|sets| sets.evaluate_attacks(test_set, train_set)).transpose()?,
        target: dataset,
        training_list_name: training_list.as_ref().map(|list| list.name.clone()),
    };
    context.print_output(&data, || text::render_text(&data))?;
    Ok(ExitCode::SUCCESS)
}

fn attack_with_markov_model(
    train_set: &[Entry],
    test_set: &[Entry],
    seed: u64,
) -> Option<GuessingCurve> {
    let model = MarkovModel::from_list(
        train_set,
        &create_progress_counter("Training", train_set.len() as u64),
    );
    model.estimate_curve(test_set, seed, &create_progress_counter("Scoring", test_set.len() as u64))
}
