//! `zipfctl export`

use crate::analysis_options::DatasetOptions;
use crate::context::Context;
use crate::dataset::Dataset;
use anyhow::Result;
use serde::Serialize;
use std::path::PathBuf;
use std::process::ExitCode;

/// Print the frequency spectrum of this site or of a file; it contains no passwords
#[derive(clap::Args)]
pub struct Args {
    /// A password list, or - for standard input [default: this site]
    #[arg(conflicts_with = "site_options")]
    file: Option<PathBuf>,
    #[command(flatten)]
    options: DatasetOptions,
}

#[derive(Serialize)]
struct ExportData<'a> {
    #[serde(rename = "source")]
    dataset: &'a Dataset,
    spectrum: Vec<SpectrumRow>,
}

#[derive(Serialize)]
struct SpectrumRow {
    frequency: u64,
    #[serde(rename = "passwords")]
    password_count: u64,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let dataset = Dataset::from_file_or_site(context, args.file.as_deref(), &args.options)?;
    dataset.require_reliable_spectrum()?;
    let runs = dataset.get_spectrum().get_runs();
    let rows = runs
        .iter()
        .map(|run| SpectrumRow { frequency: run.frequency, password_count: run.password_count });
    context.print_output(&ExportData { dataset: &dataset, spectrum: rows.collect() }, || {
        let lines = runs.iter().map(|run| format!("{}\t{}\n", run.frequency, run.password_count));
        format!("frequency\tpasswords\n{}", String::from_iter(lines))
    })?;
    Ok(ExitCode::SUCCESS)
}
