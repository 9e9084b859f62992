//! `zipfctl list`.

mod activation;
pub mod add;
mod remove;
mod role;
mod show;

pub use activation::activate_lists;
pub use add::{ImportArgs, format_result};
pub use role::format_role;

use crate::context::Context;
use anyhow::Result;
use std::process::ExitCode;

/// Add, show and remove lists of known passwords and base words
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Import or replace a list, and activate it
    Add(add::ImportArgs),
    Show(show::Args),
    Remove(remove::Args),
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    match args.action {
        Action::Add(args) => add::run(args, context)?,
        Action::Show(args) => show::run(args, context)?,
        Action::Remove(args) => remove::run(args, context)?,
    }
    Ok(ExitCode::SUCCESS)
}
