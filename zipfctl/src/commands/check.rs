//! `zipfctl check`: a password change, without PAM.

use super::check_batch::{CheckTemplate, run_batch};
use crate::context::Context;
use crate::input::{read_password, resolve_real_name};
use crate::render::verdict::{build_check_json, format_message, format_verdict};
use anyhow::Result;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use zipf_proto::{ChangeKind, Verdict};

/// Count and evaluate a password from standard input, as a real change would
///
/// Exits 0 if it is accepted, 1 if it is refused, and 2 on an error. With --batch, exits 0 once
/// every line has a verdict.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("owner").required(true).multiple(true).args(["account", "is_batch", "is_preview"]))]
pub struct Args {
    /// The account whose password this is
    #[arg(long = "user", value_name = "NAME", conflicts_with = "is_batch")]
    account: Option<OsString>,
    /// The account's real name [default: from the system's user database]
    #[arg(long, value_name = "NAME", conflicts_with = "is_batch")]
    real_name: Option<OsString>,
    /// The account's Kerberos realm or directory domain, for the setting separate_realms
    #[arg(long, value_name = "REALM", default_value = "", hide_default_value = true)]
    realm: OsString,
    /// Read account:password lines, and print `accept` or `refuse REASON` for each
    #[arg(long = "batch")]
    is_batch: bool,
    /// Evaluate it as root's reset, which is not counted
    #[arg(long = "admin")]
    is_reset: bool,
    /// Apply only the stateless rules and the lists, and count and log nothing. The account is
    /// optional
    #[arg(long = "no-count", conflicts_with = "is_reset")]
    is_preview: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let kind = match args {
        Args { is_reset: true, .. } => ChangeKind::ResetPreview,
        Args { is_preview: true, .. } => ChangeKind::Preview,
        _ => ChangeKind::Voluntary,
    };
    let template = CheckTemplate { kind, realm: args.realm.as_bytes() };
    let client = context.create_client()?;
    if args.is_batch {
        return run_batch(&client, template, context.is_json);
    }
    let account = args.account.unwrap_or_default();
    let check = template
        .build_check(account.as_bytes(), read_password()?)
        .with_real_name(&resolve_real_name(&account, args.real_name.as_deref()));
    let verdict = client.check_password(check)?;
    context.print_output(&build_check_json(&verdict), || match format_message(&verdict) {
        Some(message) => format!("{}: {message}\n", format_verdict(&verdict)),
        None => format_verdict(&verdict) + "\n",
    })?;
    Ok(ExitCode::from(u8::from(verdict != Verdict::Accept)))
}
