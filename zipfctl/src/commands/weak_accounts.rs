//! `zipfctl weak-accounts`.

use crate::context::Context;
use crate::render::{Table, format_date};
use anyhow::Result;
use serde_json::{Value, json};
use std::process::ExitCode;
use zipf_proto::WeakAccount;

/// List the accounts whose password was weak at their latest login
///
/// It needs the setting list_weak_accounts, and covers the logins since zipfd started.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, context: &Context) -> Result<ExitCode> {
    let accounts = context.create_client()?.list_weak_accounts()?;
    let output = json!({ "accounts": Value::from_iter(accounts.iter().map(build_json)) });
    context.print_output(&output, || {
        let mut table = Table::new("", &["account", "reason", "last login", "deadline"]);
        for WeakAccount { account, reason, login_date, deadline } in &accounts {
            let cells = [
                reason.to_string(),
                format_date(*login_date),
                deadline.map_or("none".into(), format_date),
            ];
            table.add_row(&account.escape_ascii().to_string(), cells);
        }
        table.to_string()
    })?;
    Ok(ExitCode::SUCCESS)
}

fn build_json(account: &WeakAccount) -> Value {
    json!({
        "account": String::from_utf8_lossy(&account.account),
        "reason": account.reason,
        "last_login": format_date(account.login_date),
        "deadline": account.deadline.map(format_date),
    })
}
