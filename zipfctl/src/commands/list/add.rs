//! `zipfctl list add`.

use super::activation::{activate_lists, format_activation};
use super::role::format_role;
use crate::context::Context;
use crate::list_input::{ListOptions, print_notices};
use crate::render::{create_progress_bar, format_count};
use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::json;
use std::path::{Path, PathBuf};
use zipf_import::{ImportOptions, ImportResult, check_replacement_size, import_list};
use zipf_lists::{ListChange, ListRole, MIN_WORD_LENGTH};

#[derive(clap::Args)]
pub struct ImportArgs {
    /// The list's name
    pub name: String,
    /// A list of passwords, hashes or words, a directory of range files, or - for standard input
    file: PathBuf,
    /// Accept a listed password with this probability, instead of never
    #[arg(long = "soft-ban", value_name = "PROBABILITY", value_parser = parse_probability)]
    #[arg(group = "role")]
    accept_probability: Option<f64>,
    /// Use the list's frequencies to estimate popularity, instead of banning
    #[arg(long = "seed", group = "role")]
    is_seed_list: bool,
    /// Ban up to a million base words, in any case and with character substitutions and affixes
    #[arg(long = "words", group = "role")]
    is_word_list: bool,
    /// Omit entries that fewer than N users chose
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_count: u64,
    /// Replace a list even if it has over 10 times as many entries as the new one
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    list_options: ListOptions,
}

impl ImportArgs {
    /// Imports the file into `list_directory`, and prints the reader's notices on standard error.
    /// Fails as [`import_list`] does.
    pub fn import_into(&self, list_directory: &Path) -> Result<ImportResult> {
        let role = match self.accept_probability {
            Some(accept_probability) => ListRole::SoftBan { accept_probability },
            None if self.is_seed_list => ListRole::Seed,
            None if self.is_word_list => ListRole::Words,
            None => ListRole::Ban,
        };
        let &Self { ref name, min_count, force, .. } = self;
        let import_time = jiff::Timestamp::now().as_second();
        let options = ImportOptions { name, role, min_count, import_time, force };
        let reader = self.list_options.open_reader(&self.file)?;
        let source_name = reader.get_source_name().to_owned();
        let result = import_list(list_directory, reader, options, create_progress_bar("Writing"))?;
        print_notices(&source_name, result.summary.notices, "--encoding");
        Ok(result)
    }

    /// Fails, unless `--force` was given, if the list would shrink by more than a factor of 10.
    /// [`Self::import_into`] does this for a previous list in its own directory.
    pub fn check_replacement_size(&self, previous_count: u64, new_count: u64) -> Result<()> {
        if !self.force {
            check_replacement_size(&self.name, previous_count, new_count)?;
        }
        Ok(())
    }
}

pub fn run(args: ImportArgs, context: &Context) -> Result<()> {
    let result = args.import_into(&context.load_config()?.paths.get_list_directory())?;
    let is_active = activate_lists(context)?;

    let mut output = serde_json::to_value(result.header)?;
    output["name"] = json!(args.name);
    output["bytes"] = json!(result.header.compute_file_size());
    output["source"] = json!(result.summary);
    output["replaced"] = json!(result.change != ListChange::Added);
    output["changed"] = json!(result.change != ListChange::Unchanged);
    output["in_force"] = json!(is_active);
    if args.is_word_list {
        output["short_words"] = json!(result.short_word_count);
    }
    context
        .print_output(&output, || format_result(&args.name, result) + format_activation(is_active))
}

fn parse_probability(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(probability) if 0.0 < probability && probability < 1.0 => Ok(probability),
        _ => Err("expected a number above 0 and below 1, such as 0.1"),
    }
}

/// Returns the lines that describe the import of the list `name`.
pub fn format_result(name: &str, result: ImportResult) -> String {
    let ImportResult { header, summary, short_word_count, change } = result;
    let mut text = format!(
        "{} {name} ({}). Read as {}; entries: {}; size: {}.\n",
        match change {
            ListChange::Added => "Added",
            ListChange::Replaced => "Replaced",
            ListChange::Unchanged => "No change to",
        },
        format_role(header.role),
        summary.format,
        format_count(header.entry_count),
        HumanBytes(header.compute_file_size()),
    );
    if summary.empty_count > 0 {
        text += &format!("Empty entries skipped: {}.\n", format_count(summary.empty_count));
    }
    if short_word_count > 0 {
        let count = format_count(short_word_count);
        text += &format!("Words of fewer than {MIN_WORD_LENGTH} characters skipped: {count}.\n");
    }
    if summary.missing_range_count > 0 {
        let count = format_count(summary.missing_range_count as u64);
        text += &format!("The list is partial. Missing range files: {count}.\n");
    }
    if header.role == ListRole::Seed && header.entry_count == header.user_count {
        text += "Every password has a count of 1, so the list has no popularity information.\n";
    }
    text
}
