//! `zipfctl restore`.

use super::backup::{LIST_PREFIX, LIST_SUFFIX, STATE_MEMBER, describe_contents};
use crate::context::Context;
use crate::doctor::permissions::check_key_owner;
use crate::input::confirm_action;
use crate::render::{print_warning, run_with_spinner};
use anyhow::{Context as _, Result, bail};
use serde_json::json;
use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;
use zipf_lists::ArchivedList;
use zipf_store::{SiteKey, StateDirectory, StoreError, restore_state};

/// Restore the state and the lists from a backup. zipfd must be stopped
///
/// Lists that are not in the backup are not affected.
#[derive(clap::Args)]
pub struct Args {
    /// A file that `zipfctl backup` wrote
    file: PathBuf,
    /// Do not ask before replacing a state
    #[arg(long = "yes")]
    is_confirmed: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (paths, backup_name) = (context.load_config()?.paths, args.file.display());
    let file = File::open(&args.file).with_context(|| format!("cannot read {backup_name}"))?;
    let directory = StateDirectory::acquire_lock(&paths.state_directory)?;
    // If the key is a systemd credential, or is not restored yet, zipfd checks it at startup.
    let key = match SiteKey::load_file(&paths.key_file) {
        Err(StoreError::MissingKey(_)) => None,
        result => Some(result?),
    };
    if directory.has_state()? {
        confirm_action(
            args.is_confirmed,
            "replaces the state, and discards every count since the backup",
        )?;
    }
    let (mut archive, mut lists, mut state) = (tar::Archive::new(&file), Vec::new(), None);
    for entry in archive.entries_with_seek()?.map_while(Result::ok) {
        let member_name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if member_name == STATE_MEMBER {
            state = Some(entry);
            break;
        }
        if let Some(list_name) = member_name.strip_circumfix(LIST_PREFIX, LIST_SUFFIX) {
            let offset = entry.raw_file_position();
            let list =
                ArchivedList::open(list_name, &file, offset..offset.saturating_add(entry.size()));
            lists.push(list.with_context(|| {
                format!("{backup_name} is corrupt in the list {list_name:?}; nothing was changed")
            })?);
        }
    }
    let mut state = state.with_context(|| {
        format!("{backup_name} is not a backup, or is truncated; if it is compressed, decompress it first")
    })?;
    match run_with_spinner("Restoring the state", || {
        restore_state(&directory, &mut state, key.as_ref())
    }) {
        Err(StoreError::Corrupt(cause)) => {
            bail!("{backup_name} is corrupt ({cause}); nothing was changed")
        }
        Err(StoreError::WrongKey) => bail!(
            "{backup_name} was created with another key: restore that key to {} first",
            paths.key_file.display()
        ),
        result => result?,
    }
    for list in &lists {
        run_with_spinner("Restoring a list", || list.restore_list(&paths.get_list_directory()))
            .with_context(|| {
                format!("the state is restored, but not the list {}", list.get_name())
            })?;
    }
    if let Some(finding) = check_key_owner(&paths.key_file) {
        print_warning(&format!("{}; {}", finding.message, finding.remediation));
    }
    let list_names = Vec::from_iter(lists.iter().map(ArchivedList::get_name));
    context.print_output(
        &json!({ "key_checked": key.is_some(), "lists": list_names, "changed": true }),
        || {
            let next_step =
                if key.is_some() { "Start zipfd." } else { "Provide its key, and start zipfd." };
            format!("Restored {}. {next_step}\n", describe_contents(&list_names))
        },
    )?;
    Ok(ExitCode::SUCCESS)
}
