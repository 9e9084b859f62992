//! `zipfctl compare`

use crate::analysis_options::AnalysisOptions;
use crate::context::Context;
use crate::dataset::Dataset;
use crate::render::{
    Chart, Series, Table, format_count, format_cracked_label, format_decimal,
    format_optional_percent, format_plural, render_chart_and_table, run_with_spinner,
    wrap_paragraph,
};
use anyhow::{Result, ensure};
use serde::Serialize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use zipf_stats::RelativeStrength::{Stronger, Undecided, Weaker};
use zipf_stats::{Comparison, SampleStats};

/// The operand that selects the daemon's sketch.
const SITE_OPERAND: &str = "site";

const CHART_ROW_COUNT: usize = 9;

/// Compare how easily the passwords of two populations are guessed
#[derive(clap::Args)]
pub struct Args {
    /// A password list, a spectrum, or the word `site` for this site
    a: PathBuf,
    /// The population to compare A with, in the same forms
    b: PathBuf,
    #[command(flatten)]
    options: AnalysisOptions,
}

#[derive(Serialize)]
struct ComparisonData {
    #[serde(flatten)]
    comparison: Comparison,
    #[serde(rename = "sources")]
    datasets: [Dataset; 2],
}

pub fn run(Args { a, b, options }: Args, context: &Context) -> Result<ExitCode> {
    ensure!(a != *"-" || b != *"-", "only one of A and B can be standard input");
    let load_dataset = |operand: &Path| -> Result<Dataset> {
        let path = (operand.as_os_str() != SITE_OPERAND).then_some(operand);
        let dataset = Dataset::from_file_or_site(context, path, &options.dataset)?;
        dataset.require_reliable_spectrum()?;
        Ok(dataset)
    };
    let (a, b) = (load_dataset(&a)?, load_dataset(&b)?);
    let comparison = run_with_spinner("Subsampling", || {
        Comparison::new(&a.population, &b.population, options.min_frequency, options.seed.value)
    });
    let data = ComparisonData { comparison, datasets: [a, b] };
    context.print_output(&data, || render_text(&data))?;
    Ok(ExitCode::SUCCESS)
}

fn render_text(ComparisonData { comparison, datasets }: &ComparisonData) -> String {
    let Comparison { a, b, user_count, .. } = comparison;
    let mut heading = String::new();
    for (label, dataset) in ["A", "B"].into_iter().zip(datasets) {
        let size = format_plural(dataset.count_users(), "user");
        heading += &format!("{label}: {} ({size})\n", dataset.name);
    }
    if a.original_user_count != b.original_user_count {
        heading += &wrap_paragraph(&format!(
            "The larger is subsampled to {}, because every statistic depends on size.",
            format_plural(*user_count, "user")
        ));
    }
    // Beyond this, both curves only cover passwords of frequency 1.
    let max_guess_count = (user_count / 10).max(10);
    let chart = Chart::from_guessing_curves(vec![
        Series::from_spectrum("A", '*', &a.subsample, max_guess_count),
        Series::from_spectrum("B", 'o', &b.subsample, max_guess_count),
    ]);
    let overview = render_chart_and_table(&chart, &build_table(comparison), CHART_ROW_COUNT);
    [heading, overview, wrap_paragraph(&format_conclusion(comparison))].join("\n")
}

fn build_table(Comparison { a, b, min_frequency, .. }: &Comparison) -> Table {
    let mut table = Table::new("", &["", "A", "B"]);
    let mut add_row = |label: &str, format_cell: &dyn Fn(&SampleStats) -> String| {
        table.add_row(label, [format_cell(a), format_cell(b)]);
    };
    add_row(&format!("Zipf N (f >= {min_frequency})"), &|stats| format_count(stats.head_size));
    add_row("Zipf s", &|stats| format_decimal(stats.s, 3));
    add_row("max users per password", &|stats| format_count(stats.max_frequency));
    for (guess_count, _) in a.cracked_fractions.iter().skip(1).take(5) {
        add_row(&format_cracked_label(guess_count), &|stats| {
            format_optional_percent(stats.cracked_fractions.get(guess_count))
        });
    }
    table
}

fn format_conclusion(comparison: &Comparison) -> String {
    let &Comparison { head_strength, curve_strength, ref a, ref b, .. } = comparison;
    let by_head = match head_strength {
        Stronger => "A is stronger than B: its N is no smaller and its s no larger",
        Weaker => "A is weaker than B: its N is no larger and its s no smaller",
        Undecided if a.s.is_none() || b.s.is_none() => {
            "the result is undecided: there is too little data for a fit"
        }
        Undecided => "the result is undecided: N and s disagree, or do not differ significantly",
    };
    let by_curves = match curve_strength {
        Stronger => "A is harder to guess than B",
        Weaker => "A is easier to guess than B",
        Undecided => "neither is significantly harder to guess at every guess count",
    };
    let mut text = format!(
        "By Wang et al.'s Theorem 1, {by_head}. By the guessing curves, over all users, {by_curves}."
    );
    if head_strength != Undecided && head_strength != curve_strength {
        text += " Prefer the curves: the theorem considers only the users of popular passwords.";
    }
    text
}
