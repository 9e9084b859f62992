//! `zipfctl samba-check`: the bare password is on standard input, and exit status 0 accepts it.

use crate::context::Context;
use crate::external_check::{FallbackOptions, check_external_password, read_request};
use crate::render::verdict::format_message;
use crate::render::{escape_control_chars, print_warning};
use anyhow::{Context as _, Result};
use nix::syslog::{Facility, Priority, Severity, syslog};
use std::env;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use zipf_client::convert_to_gecos;
use zipf_proto::{ChangeKind, CheckRequest, MAX_PASSWORD_BYTES, Password};

/// Evaluate a password for Samba's `check password script`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    fallback: FallbackOptions,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let account = env::var_os("SAMBA_CPS_ACCOUNT_NAME").context(
        "SAMBA_CPS_ACCOUNT_NAME is not set: Samba runs this as its check password script",
    )?;
    let full_name =
        convert_to_gecos(env::var_os("SAMBA_CPS_FULL_NAME").unwrap_or_default().as_bytes());

    let password = Password::new(&read_request(MAX_PASSWORD_BYTES + 1)?);
    let check = CheckRequest {
        // Through SamrValidatePassword, any domain user can supply any account name.
        is_account_verified: false,
        ..CheckRequest::new(account.as_bytes(), b"samba", ChangeKind::Voluntary, password)
    };
    let log_warning = |message: &str| {
        write_syslog(message);
        print_warning(message);
    };
    let verdict = check_external_password(
        &check.with_real_name(&full_name),
        &args.fallback,
        context,
        log_warning,
    )
    .inspect_err(|error| write_syslog(&format!("a password was refused unchecked: {error:#}")))?;
    let Some(message) = format_message(&verdict) else { return Ok(ExitCode::SUCCESS) };
    println!("{message}");
    Ok(ExitCode::FAILURE)
}

/// At its default log level, Samba discards the script's standard error.
fn write_syslog(message: &str) {
    let priority = Priority::new(Severity::LOG_WARNING, Facility::LOG_AUTH);
    let _ = syslog(priority, &escape_control_chars(message));
}
