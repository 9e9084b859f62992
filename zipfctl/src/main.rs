//! Administers zipfd, and reports on password popularity.

mod analysis_options;
mod commands;
mod context;
mod dataset;
mod doctor;
mod external_check;
mod input;
mod list_input;
mod offline;
mod overwrite_guard;
mod paced_writer;
mod render;
mod report;

use anyhow::Result;
use clap::Parser;
use context::Context;
use nix::sys::resource::{Resource, setrlimit};
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

/// The exit status for a result that is neither success nor a refusal.
const EXIT_ERROR: u8 = 2;

/// Administer zipfd, and report on password popularity
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    /// Read the configuration from FILE [default: /etc/zipf/zipfd.toml]
    #[arg(long = "config", global = true, value_name = "FILE", display_order = 900)]
    config_file: Option<PathBuf>,
    /// Print JSON
    #[arg(long = "json", global = true, display_order = 900)]
    is_json: bool,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let Cli { config_file, is_json, command } = Cli::parse();
    let context = Context { config_file, is_json };
    disable_core_dumps().and_then(|()| command.run(&context)).unwrap_or_else(|error| {
        // A reader such as `head` closes the pipe on purpose.
        if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) {
            render::print_warning(&format!("{error:#}"));
        }
        ExitCode::from(EXIT_ERROR)
    })
}

/// Most commands hold passwords, a key or a state in memory. The limit alone would not suffice:
/// the kernel ignores it when `core_pattern` is a pipe.
fn disable_core_dumps() -> Result<()> {
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    Ok(nix::sys::prctl::set_dumpable(false)?)
}
