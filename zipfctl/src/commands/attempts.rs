//! `zipfctl attempts`.

use crate::context::Context;
use crate::render::escape_control_chars;
use anyhow::Result;
use serde_json::json;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

/// Manage the daily limit on each account's attempts
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Clear an account's attempts on this host and in its fleet, so that its user can try again today
    Reset {
        /// The account name, exactly as the log shows it
        account: OsString,
    },
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let Action::Reset { account } = args.action;
    let attempt_count = context.create_client()?.reset_attempts(account.as_bytes())?;
    let name = account.to_string_lossy();
    context.print_output(&json!({ "account": name, "cleared_attempts": attempt_count, "changed": attempt_count > 0 }), || {
        let name = escape_control_chars(&name);
        match attempt_count {
            0 => format!("{name} has no attempts to clear. Account names are case-sensitive.\n"),
            1 => format!("Cleared 1 attempt of {name}.\n"),
            _ => format!("Cleared {attempt_count} attempts of {name}.\n"),
        }
    })?;
    Ok(ExitCode::SUCCESS)
}
