//! `zipfctl fleet list`.

use super::publisher::{Publisher, decode_manifest};
use super::{OwnerOptions, hosts};
use crate::commands::list::{ImportArgs, format_result, format_role};
use crate::context::Context;
use crate::render::{Table, create_progress_bar, escape_control_chars, format_count};
use anyhow::{Context as _, Result};
use indicatif::HumanBytes;
use serde_json::{Value, json};
use zipf_fleet::{ListEntry, ListUpload, MAX_STORED_LIST_BYTES};
use zipf_import::ImportResult;
use zipf_lists::{ListChange, ListSet};

/// Add, show and remove the lists that apply on every host
///
/// Without a command, it is another name for `fleet hosts`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Import or replace a list. Hosts start to download it within a minute
    ///
    /// A list file over 256 MiB is only declared by its digest: import it on each host with `zipfctl list add`.
    Add(Box<ImportArgs>),
    /// Show the fleet's lists
    Show,
    /// Remove a list from every host
    Remove {
        /// The list's name
        name: String,
    },
}

pub fn run(args: Args, owner: &OwnerOptions, context: &Context) -> Result<()> {
    match args.action {
        None => hosts::run(owner, context),
        Some(Action::Add(args)) => add_list(&args, owner, context),
        Some(Action::Show) => show_lists(owner, context),
        Some(Action::Remove { name }) => remove_list(&name, owner, context),
    }
}

fn add_list(args: &ImportArgs, owner: &OwnerOptions, context: &Context) -> Result<()> {
    // A missing key or a wrong URL is reported before a long import.
    drop(Publisher::connect_database(owner, false)?);
    let temp_directory = tempfile::tempdir().context("cannot create a directory in TMPDIR")?;
    let list_directory = temp_directory.path().join("lists");
    let result = args.import_into(&list_directory)?;
    let lists = ListSet::open(&list_directory);
    // The mapping outlives the file, so an interrupted upload leaves nothing behind.
    drop(temp_directory);
    let list = lists.find_list(&args.name).context("the imported list was deleted")?;
    let bytes = list.get_verified_bytes()?;
    let entry = ListEntry {
        digest: list.get_digest().context("the imported list is unreadable")?,
        byte_count: bytes.len() as u64,
        entry_count: result.header.entry_count,
        role: format_role(result.header.role),
    };

    let mut publisher = Publisher::connect_database(owner, false)?;
    let mut next = publisher.current.clone();
    let change = match next.lists.insert(args.name.clone(), entry.clone()) {
        None => ListChange::Added,
        Some(previous) if previous == entry => ListChange::Unchanged,
        Some(previous) => args
            .check_replacement_size(previous.entry_count, entry.entry_count)
            .map(|()| ListChange::Replaced)?,
    };
    let progress = create_progress_bar("Uploading");
    let upload = entry.is_stored().then_some(ListUpload {
        digest: entry.digest,
        bytes,
        progress: &*progress,
    });
    let is_changed = publisher.publish_manifest(next, upload)?;
    drop(progress);

    let version = publisher.current.version;
    let mut output = build_list_json(&args.name, &entry);
    (output["version"], output["changed"]) = (json!(version), json!(is_changed));
    context.print_output(&output, || {
        let delivery = match entry.is_stored() {
            true if is_changed => "Hosts start to download it within a minute.".into(),
            true => "Nothing was changed.".into(),
            false => format!(
                "It exceeds {}, so only its digest is published: run `zipfctl list add {}` on each host, with the same file and options.",
                HumanBytes(MAX_STORED_LIST_BYTES),
                args.name
            ),
        };
        format!("{}The fleet's policy is at version {version}. {delivery}\n", format_result(&args.name, ImportResult { change, ..result }))
    })
}

fn remove_list(name: &str, owner: &OwnerOptions, context: &Context) -> Result<()> {
    let mut publisher = Publisher::connect_database(owner, false)?;
    let mut next = publisher.current.clone();
    let removed = next.lists.remove(name);
    let is_changed = publisher.publish_manifest(next, None)?;
    let version = publisher.current.version;
    context.print_output(&json!({ "name": name, "version": version, "changed": is_changed }), || match removed {
        Some(entry) if entry.is_stored() => format!("Removed {name}, in version {version}. Hosts remove it within a minute.\n"),
        Some(_) => format!("Removed {name}, in version {version}. Hosts retain the copies that they imported.\n"),
        None => format!("The fleet has no list named {}.\n", escape_control_chars(name)),
    })
}

fn show_lists(owner: &OwnerOptions, context: &Context) -> Result<()> {
    let manifest = decode_manifest(&owner.connect_database()?.read_manifest()?)?;
    let lists =
        Vec::from_iter(manifest.lists.iter().map(|(name, entry)| build_list_json(name, entry)));
    context.print_output(&json!({ "version": manifest.version, "lists": lists }), || {
        if manifest.lists.is_empty() {
            return "The fleet has no lists. Add one with `zipfctl fleet list add NAME FILE`.\n"
                .into();
        }
        let mut table = Table::new("", &["NAME", "ROLE", "ENTRIES", "SIZE", "DELIVERY", "DIGEST"])
            .with_left_aligned(&[0, 1, 4, 5]);
        for (name, entry) in &manifest.lists {
            let cells = [
                escape_control_chars(&entry.role),
                format_count(entry.entry_count),
                HumanBytes(entry.byte_count).to_string(),
                if entry.is_stored() { "database" } else { "each host" }.into(),
                const_hex::encode(&entry.digest[..8]),
            ];
            table.add_row(&escape_control_chars(name), cells);
        }
        table.to_string()
    })
}

fn build_list_json(name: &str, entry: &ListEntry) -> Value {
    json!({
        "name": name,
        "role": entry.role,
        "entries": entry.entry_count,
        "bytes": entry.byte_count,
        "digest": const_hex::encode(entry.digest),
        "in_database": entry.is_stored(),
    })
}
