//! `zipfctl reset`.

use crate::context::Context;
use crate::input::confirm_action;
use anyhow::{Context as _, Result};
use serde_json::json;
use std::process::ExitCode;
use std::{fs, io};
use zipf_store::StateDirectory;

/// Delete the state and the key, after a lost or stolen key or in a cloned image
///
/// zipfd must be stopped. It creates new ones when it next starts. The lists are not affected.
#[derive(clap::Args)]
pub struct Args {
    /// Delete only the state, and retain the current key
    #[arg(long)]
    keep_key: bool,
    /// Do not ask for confirmation
    #[arg(long = "yes")]
    is_confirmed: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let paths = context.load_config()?.paths;
    let directory = StateDirectory::acquire_lock(&paths.state_directory)?;
    let description = if args.keep_key { "the state" } else { "the state and the key" };
    let has_key = !args.keep_key && paths.key_file.symlink_metadata().is_ok();
    let is_changed = directory.has_state()? || has_key;
    if is_changed {
        confirm_action(
            args.is_confirmed,
            &format!("deletes {description}, including every count"),
        )?;
    }
    // The state is deleted first: one that remained without its key would stop the daemon.
    directory.remove_state()?;
    if !args.keep_key
        && let Err(error) = fs::remove_file(&paths.key_file)
        && error.kind() != io::ErrorKind::NotFound
    {
        return Err(error).with_context(|| format!("cannot delete {}", paths.key_file.display()));
    }
    context.print_output(&json!({ "key_deleted": has_key, "changed": is_changed }), || {
        if !is_changed {
            return "There is nothing to delete.\n".into();
        }
        format!("Deleted {description}. zipfd creates an empty state when it next starts.\n")
    })?;
    Ok(ExitCode::SUCCESS)
}
