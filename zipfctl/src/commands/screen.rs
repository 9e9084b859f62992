//! `zipfctl screen`.

use crate::context::Context;
use crate::list_input::{ListOptions, print_notices};
use crate::offline::{AccountInfo, OfflineEvaluator};
use crate::render::Table;
use crate::render::verdict::{build_verdict_json, format_verdict};
use anyhow::Result;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use zipf_import::Entry;
use zipf_proto::RefusalReason;

/// The number of lines that are evaluated in parallel between two flushes of the output.
const CHUNK_LINE_COUNT: usize = 8192;

/// Apply the stateless rules and the lists to each line of a list
///
/// Prints `accept` or `refuse REASON` for each line, and a summary on standard error. It needs no
/// daemon, counts nothing, and ignores audit mode.
#[derive(clap::Args)]
pub struct Args {
    /// The list, or - for standard input
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Print only the summary, on standard output
    #[arg(long = "summary")]
    is_summary_only: bool,
    /// Evaluate each password for this account
    #[arg(long = "user", value_name = "NAME")]
    account: Option<OsString>,
    /// Evaluate each password for a person with this name
    #[arg(long, value_name = "NAME")]
    real_name: Option<OsString>,
    #[command(flatten)]
    list_options: ListOptions,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let evaluator = OfflineEvaluator::from_config(&context.load_config()?)?;
    // A progress bar would be interleaved with verdicts on the same terminal.
    let mut reader = if !args.is_summary_only && io::stdout().is_terminal() {
        args.list_options.open_reader_with_progress(&args.file, Arc::new(|_, _| ()))?
    } else {
        args.list_options.open_reader(&args.file)?
    };
    let [account, real_name] =
        [&args.account, &args.real_name].map(|name| name.as_deref().unwrap_or_default().as_bytes());
    let evaluate_entry = |entry: &Entry| {
        evaluator.evaluate_password(
            entry.value,
            AccountInfo { account, real_name, index: entry.line_number },
        )
    };

    let mut summary = Summary::default();
    let mut output = BufWriter::new(io::stdout().lock());
    while let Some(batch) = reader.read_batch()? {
        for entries in Vec::from_iter(batch.iter()).chunks(CHUNK_LINE_COUNT) {
            let verdicts = entries.par_iter().map(evaluate_entry).collect::<Result<Vec<_>, _>>()?;
            for (entry, verdict) in entries.iter().zip(verdicts) {
                summary.add_line(verdict.get_reason(), entry.count);
                match (args.is_summary_only, context.is_json) {
                    (true, _) => {}
                    (_, true) => writeln!(output, "{}", build_verdict_json(&verdict))?,
                    (_, false) => writeln!(output, "{}", format_verdict(&verdict))?,
                }
            }
            output.flush()?;
        }
    }
    let (source_name, notices) = (reader.get_source_name().to_owned(), reader.get_notices());
    // Clears the progress bar.
    drop(reader);
    print_notices(&source_name, notices, "--encoding");
    if args.is_summary_only {
        context.print_output(&summary, || summary.format_text())?;
    } else {
        eprint!("{}", summary.format_text());
    }
    Ok(ExitCode::SUCCESS)
}

/// A line that has a count represents that many passwords.
#[derive(Default, serde::Serialize)]
struct Summary {
    #[serde(rename = "lines")]
    line_count: u64,
    #[serde(rename = "passwords")]
    password_count: u128,
    #[serde(rename = "accepted")]
    accepted_count: u128,
    #[serde(rename = "refused")]
    refused_counts: BTreeMap<RefusalReason, u128>,
}

impl Summary {
    fn add_line(&mut self, refusal: Option<RefusalReason>, count: u64) {
        self.line_count += 1;
        self.password_count += u128::from(count);
        match refusal {
            _ if count == 0 => {}
            Some(reason) => *self.refused_counts.entry(reason).or_default() += u128::from(count),
            None => self.accepted_count += u128::from(count),
        }
    }

    fn format_text(&self) -> String {
        if self.password_count == 0 {
            return "The list has no passwords.\n".into();
        }
        let mut table = Table::default();
        table.add_row("passwords", [self.password_count.to_string()]);
        let mut add_row = |label: String, count: u128| {
            let percent = 100.0 * count as f64 / self.password_count as f64;
            table.add_row(&label, [count.to_string(), format!("{percent:.1}%")]);
        };
        add_row("accepted".into(), self.accepted_count);
        add_row("refused".into(), self.password_count - self.accepted_count);
        for (reason, &count) in &self.refused_counts {
            add_row(format!("  {reason}"), count);
        }
        table.to_string()
    }
}
