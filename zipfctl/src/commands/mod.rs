//! One module for each subcommand. The doc comment of its `Args` is its help text.

mod attempts;
mod backup;
mod check;
mod check_batch;
mod compare;
mod config;
mod doctor;
mod evaluate;
mod explain;
mod export;
mod fleet;
mod generate;
mod heimdal_check;
mod heimdal_request;
mod list;
mod report;
mod reset;
mod restore;
mod rotate;
mod samba_check;
mod screen;
mod simulate;
mod status;
mod weak_accounts;

use crate::context::Context;
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Status(status::Args),
    Check(check::Args),

    Screen(screen::Args),
    Explain(explain::Args),

    Report(report::Args),
    Export(export::Args),
    Compare(compare::Args),
    Simulate(simulate::Args),
    Evaluate(evaluate::Args),

    SambaCheck(samba_check::Args),
    HeimdalCheck(heimdal_check::Args),

    List(list::Args),

    Config(config::Args),
    Attempts(attempts::Args),
    WeakAccounts(weak_accounts::Args),
    Rotate(rotate::Args),
    Reset(reset::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Fleet(fleet::Args),

    Doctor(doctor::Args),
    Generate(generate::Args),
}

impl Command {
    /// Returns the exit status. An error becomes exit status 2.
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Status(args) => status::run(args, context),
            Self::Check(args) => check::run(args, context),

            Self::Screen(args) => screen::run(args, context),
            Self::Explain(args) => explain::run(args, context),

            Self::Report(args) => report::run(args, context),
            Self::Export(args) => export::run(args, context),
            Self::Compare(args) => compare::run(args, context),
            Self::Simulate(args) => simulate::run(args, context),
            Self::Evaluate(args) => evaluate::run(args, context),

            Self::SambaCheck(args) => samba_check::run(args, context),
            Self::HeimdalCheck(args) => heimdal_check::run(args, context),

            Self::List(args) => list::run(args, context),

            Self::Config(args) => config::run(args, context),
            Self::Attempts(args) => attempts::run(args, context),
            Self::WeakAccounts(args) => weak_accounts::run(args, context),
            Self::Rotate(args) => rotate::run(args, context),
            Self::Reset(args) => reset::run(args, context),
            Self::Backup(args) => backup::run(args, context),
            Self::Restore(args) => restore::run(args, context),
            Self::Fleet(args) => fleet::run(args, context),

            Self::Doctor(args) => doctor::run(args, context),
            Self::Generate(args) => generate::run(args, context),
        }
    }
}
