//! `zipfctl explain`.

use crate::context::Context;
use crate::input::{read_password, resolve_real_name};
use crate::offline::{AccountInfo, OfflineEvaluator};
use crate::render::verdict::{build_check_json, format_message, format_verdict};
use crate::render::{Table, escape_control_chars};
use anyhow::Result;
use serde_json::{Value, json};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use zipf_config::{build_rule_set, get_current_year};
use zipf_proto::Verdict;
use zipf_rules::{Estimate, RuleInput};

/// Larger guess numbers are printed in scientific notation.
const MAX_DECIMAL_GUESSES: f64 = 1e9;

/// Show the segments and the guess number of a password from standard input
///
/// It also prints the verdict of the stateless rules and the lists. It needs no daemon and counts
/// nothing. The output contains the password.
#[derive(clap::Args)]
pub struct Args {
    /// Evaluate the password for this account
    #[arg(long = "user", value_name = "NAME")]
    account: Option<OsString>,
    /// The account's real name [default: from the system's user database]
    #[arg(long, value_name = "NAME")]
    real_name: Option<OsString>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let config = context.load_config()?;
    let evaluator = OfflineEvaluator::from_config(&config)?;
    let account = args.account.unwrap_or_default();
    let real_name = &resolve_real_name(&account, args.real_name.as_deref());
    let (account, password) = (account.as_bytes(), read_password()?);

    let owner = AccountInfo { account, real_name, index: 0 };
    let verdict = evaluator.evaluate_password(password.as_bytes(), owner)?;
    let estimate = build_rule_set(&config.policy).estimate_strength(&RuleInput {
        password: password.as_bytes(),
        account,
        real_name,
        last_refused_password: None,
        year: get_current_year(),
    });
    let min_guesses = config.policy.min_guesses;
    context.print_output(&build_json(&verdict, &estimate, min_guesses), || {
        format_text(&verdict, &estimate, min_guesses)
    })?;
    Ok(ExitCode::SUCCESS)
}

fn build_json(verdict: &Verdict, estimate: &Estimate, min_guesses: u64) -> Value {
    let segments = estimate.segments.iter().map(|segment| {
        json!({ "text": *segment.text, "kind": segment.kind.as_str(), "bits": segment.bits })
    });
    let mut object = build_check_json(verdict);
    object["guesses"] = estimate.guesses.floor().into();
    object["min_guesses"] = min_guesses.into();
    object["bits"] = estimate.bits.into();
    object["segments"] = segments.collect();
    object
}

fn format_text(verdict: &Verdict, estimate: &Estimate, min_guesses: u64) -> String {
    let mut table = Table::new("", &["segment", "kind", "bits"]).with_left_aligned(&[1]);
    for segment in &estimate.segments {
        let text = format!("\"{}\"", escape_control_chars(&segment.text));
        table.add_row(&text, [segment.kind.as_str().into(), format!("{:.1}", segment.bits)]);
    }
    let guesses = if estimate.guesses < MAX_DECIMAL_GUESSES {
        format!("{}", estimate.guesses.floor())
    } else {
        format!("{:.1e}", estimate.guesses)
    };
    let message = format_message(verdict).map(|message| format!(": {message}")).unwrap_or_default();
    let verdict = format_verdict(verdict);
    format!("{table}guesses: {guesses} (min_guesses: {min_guesses})\n{verdict}{message}\n")
}
