//! `zipfctl list show`.

use super::role::format_role;
use crate::context::Context;
use crate::render::create_progress_bar;
use crate::render::{Table, format_count};
use anyhow::{Result, ensure};
use indicatif::HumanBytes;
use zipf_lists::{Header, KeySource, ListSet, ListUpdateError, MappedList};

/// Show the lists, and report any that are corrupt or missing
#[derive(clap::Args)]
pub struct Args {
    /// Show only this list
    name: Option<String>,
    /// Verify every page, including those of lists larger than 32 MiB
    #[arg(long = "verify")]
    should_verify: bool,
}

#[derive(serde::Serialize)]
struct ListStatus<'a> {
    name: &'a str,
    #[serde(flatten)]
    header: Option<Header>,
    #[serde(rename = "bytes")]
    file_size: Option<u64>,
    #[serde(rename = "problem")]
    error_message: Option<String>,
}

/// Prints the lists, and then fails if any is unusable.
pub fn run(args: Args, context: &Context) -> Result<()> {
    let list_set = ListSet::open(&context.load_config()?.paths.get_list_directory());
    let mut lists: Vec<&MappedList> = list_set.get_lists()?.iter().collect();
    if let Some(name) = args.name {
        lists.retain(|list| list.get_name() == name);
        ensure!(!lists.is_empty(), ListUpdateError::NotFound(name));
    }
    if args.should_verify {
        lists.iter().for_each(|list| list.verify_pages(&*create_progress_bar("Verifying")));
    }
    let statuses: Vec<ListStatus> = lists.into_iter().map(ListStatus::new).collect();
    context.print_output(&serde_json::json!({ "lists": statuses }), || render_table(&statuses))?;
    let error_messages: Vec<String> =
        statuses.into_iter().filter_map(|status| status.error_message).collect();
    ensure!(error_messages.is_empty(), error_messages.join("; "));
    Ok(())
}

impl<'a> ListStatus<'a> {
    fn new(list: &'a MappedList) -> Self {
        let header = list.get_header();
        Self {
            name: list.get_name(),
            header,
            file_size: header.map(|header| header.compute_file_size()),
            error_message: list.get_error().map(|error| error.to_string()),
        }
    }

    /// Returns the table cells that follow the name.
    fn format_cells(&self) -> Vec<String> {
        let (Some(header), None) = (self.header, &self.error_message) else {
            return vec!["UNUSABLE".into()];
        };
        let key_source = match header.key_source {
            KeySource::Passwords => "passwords",
            KeySource::Sha1 => "SHA-1",
            KeySource::Ntlm => "NTLM",
            KeySource::Words => "words",
        };
        let import_time = jiff::Timestamp::from_second(header.import_time);
        vec![
            format_role(header.role),
            key_source.into(),
            format_count(header.entry_count),
            format_count(header.min_count),
            HumanBytes(header.compute_file_size()).to_string(),
            import_time.map(|time| time.strftime("%F").to_string()).unwrap_or_default(),
        ]
    }
}

fn render_table(statuses: &[ListStatus]) -> String {
    if statuses.is_empty() {
        return "No lists. Add one with `zipfctl list add NAME FILE`.\n".into();
    }
    let column_names = ["NAME", "ROLE", "FROM", "ENTRIES", "MIN COUNT", "SIZE", "ADDED"];
    let mut table = Table::new("", &column_names).with_left_aligned(&[0, 1, 2, 6]);
    for status in statuses {
        table.add_row(status.name, status.format_cells());
    }
    table.to_string()
}
