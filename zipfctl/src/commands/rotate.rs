//! `zipfctl rotate`.

use crate::context::{Context, LONG_REQUEST_TIMEOUT};
use crate::input::confirm_action;
use crate::render::run_with_spinner;
use anyhow::Result;
use serde_json::json;
use std::process::ExitCode;
use zipf_client::Client;
use zipf_proto::RotationResult;

/// Start a new generation of this host's sketch, and discard the one before the current one
#[derive(clap::Args)]
pub struct Args {
    /// Do not ask before discarding a generation that has more counts than the one retained
    #[arg(long = "yes")]
    is_confirmed: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let config = context.load_config()?;
    let client = Client::new(&config.paths.socket, LONG_REQUEST_TIMEOUT);
    let number = rotate_with_confirmation(args.is_confirmed, &mut |is_confirmed| {
        Ok(client.rotate_generation(is_confirmed)?)
    })?;
    context.print_output(&json!({ "generation": number, "changed": true }), || {
        let hint =
            config.fleet.url.map_or("", |_| " For the fleet's sketch, use `zipfctl fleet rotate`.");
        format!(
            "Generation {number} has started, and generation {} stays active.{hint}\n",
            number - 1
        )
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Calls `rotate`, and again if it requires a confirmation that the user then gives. Returns the
/// new generation's number.
pub(super) fn rotate_with_confirmation(
    is_confirmed: bool,
    rotate: &mut dyn FnMut(bool) -> Result<RotationResult>,
) -> Result<u64> {
    match run_with_spinner("Rotating", || rotate(is_confirmed))? {
        RotationResult::Started(number) => Ok(number),
        RotationResult::ConfirmationRequired { discarded_count, retained_count } => {
            let consequence = format!(
                "discards a generation of {discarded_count} submissions, and retains one of {retained_count}"
            );
            confirm_action(false, &consequence)?;
            rotate_with_confirmation(true, rotate)
        }
    }
}
