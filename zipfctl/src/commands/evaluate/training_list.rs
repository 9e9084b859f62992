//! Reads an attacker's list, and preserves the order in which its passwords first occur.

use crate::list_input::{ListOptions, build_format_parser, parse_encoding, print_notices};
use crate::render::escape_control_chars;
use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::path::Path;
use zipf_import::{Encoding, FirstOccurrences, Format};
use zipf_simulation::Entry;
use zipf_stats::{MAX_USER_COUNT, UserCountOverflow};

/// The reader's messages name the options of TARGET.
const ERROR_CONTEXT: &str =
    "--train (use --train-format, --train-column, --train-count-column or --train-encoding)";

#[derive(clap::Args)]
#[group(requires = "train")]
pub struct TrainingOptions {
    /// Like --format, for --train
    #[arg(long, value_name = "FORMAT", value_parser = build_format_parser())]
    train_format: Option<Format>,
    /// Like --column, for --train
    #[arg(long, value_name = "COLUMN")]
    train_column: Option<String>,
    /// Like --count-column, for --train
    #[arg(long, value_name = "COLUMN", requires = "train_column")]
    train_count_column: Option<String>,
    /// Like --encoding, for --train
    #[arg(long, value_name = "ENCODING", value_parser = parse_encoding)]
    train_encoding: Option<&'static Encoding>,
}

pub struct TrainingList {
    /// The file's name, with control characters escaped.
    pub name: String,
    passwords: FirstOccurrences,
}

impl TrainingList {
    /// Fails if the file is unreadable, has no passwords, or has more than `MAX_USER_COUNT` users.
    pub fn from_file(path: &Path, options: TrainingOptions) -> Result<Self> {
        let options = ListOptions {
            format: options.train_format,
            password_column: options.train_column,
            count_column: options.train_count_column,
            encoding: options.train_encoding,
            allow_partial: false,
        };
        let reader = options.open_reader(path).context(ERROR_CONTEXT)?;
        reader.require_passwords().context(ERROR_CONTEXT)?;
        let name = escape_control_chars(reader.get_source_name());
        let passwords = reader.find_first_occurrences().context(ERROR_CONTEXT)?;
        print_notices(&name, passwords.summary.notices, "--train-encoding");
        if passwords.summary.user_count > MAX_USER_COUNT {
            return Err(UserCountOverflow).context(name);
        }
        ensure!(passwords.summary.user_count > 0, "{name} has no passwords");
        Ok(Self { name, passwords })
    }

    /// Returns the passwords by descending user count, and then in file order.
    pub fn to_sorted_entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::from_iter(self.passwords.iter());
        entries.par_sort_unstable_by_key(|entry| (Reverse(entry.count), entry.line_number));
        entries.into_iter().map(|entry| (entry.value, entry.count)).collect()
    }
}
