//! `zipfctl heimdal-check`: reads three lines, and prints `APPROVED` or the reason for a refusal.

use super::heimdal_request::parse_request;
use crate::context::Context;
use crate::external_check::{FallbackOptions, check_external_password, read_request};
use crate::render::print_warning;
use crate::render::verdict::format_message;
use anyhow::{Context as _, Result};
use std::process::ExitCode;
use zipf_client::UNAVAILABLE_MESSAGE;
use zipf_proto::{MAX_NAME_BYTES, MAX_PASSWORD_BYTES, Verdict};

/// Allows for a realm, and suffices to detect an overlong name or password.
const MAX_REQUEST_BYTES: usize = 4 * (MAX_NAME_BYTES + MAX_PASSWORD_BYTES);

/// Evaluate a password for Heimdal's external check, which runs it as zipf-heimdal-check
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fallback: FallbackOptions,
}

/// Always exits 0: Heimdal shows the first line to the user only in that case.
pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let response = match check_request(&args, context) {
        Ok(verdict) => format_message(&verdict).unwrap_or("APPROVED".into()),
        Err(error) => {
            print_warning(&format!("{error:#}"));
            UNAVAILABLE_MESSAGE.into()
        }
    };
    println!("{response}");
    Ok(ExitCode::SUCCESS)
}

fn check_request(args: &Args, context: &Context) -> Result<Verdict> {
    let request = read_request(MAX_REQUEST_BYTES)?;
    let check = parse_request(&request)
        .context("standard input is not Heimdal's three lines: principal, new-password and end")?;
    check_external_password(&check, &args.fallback, context, print_warning)
}
