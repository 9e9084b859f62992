//! `zipfctl generate`: manual pages and shell completions, from the definitions of `--help`.

use crate::context::Context;
use anyhow::{Context as _, Result};
use clap::CommandFactory;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Write manual pages or shell completions
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[command(subcommand)]
    output: OutputKind,
}

#[derive(clap::Subcommand)]
enum OutputKind {
    /// Write a manual page for each command into DIR
    Man {
        #[arg(value_name = "DIR")]
        output_directory: PathBuf,
    },
    /// Print the completion script for SHELL
    Completions { shell: clap_complete::Shell },
}

pub fn run(args: Args, _context: &Context) -> Result<ExitCode> {
    let mut cli = crate::Cli::command().disable_help_subcommand(true);
    match args.output {
        OutputKind::Man { output_directory } => {
            cli.build();
            std::fs::create_dir_all(&output_directory)
                .and_then(|()| write_pages(&cli, &output_directory))
                .with_context(|| format!("cannot write to {}", output_directory.display()))?;
        }
        OutputKind::Completions { shell } => {
            // The generator panics on a write error, such as a closed pipe, so it gets a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli, "zipfctl", &mut script);
            io::stdout().write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes the page of `command`, and those of its visible subcommands.
fn write_pages(command: &clap::Command, output_directory: &Path) -> io::Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source("pam_zipf").manual("pam_zipf manual");
    page.generate_to(output_directory)?;
    command
        .get_subcommands()
        .filter(|subcommand| !subcommand.is_hide_set())
        .try_for_each(|subcommand| write_pages(subcommand, output_directory))
}
