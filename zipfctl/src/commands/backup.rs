//! `zipfctl backup`. A backup is a tar archive of each `lists/NAME.list` and then `state.db`, so
//! that a truncated one lacks the state.

use crate::context::{Context, LONG_REQUEST_TIMEOUT};
use crate::overwrite_guard::ensure_replaceable;
use crate::paced_writer::PacedWriter;
use crate::render::{escape_control_chars, run_with_spinner};
use anyhow::{Context as _, Result, bail};
use serde_json::json;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use zipf_client::Client;
use zipf_fs::{AtomicFile, get_parent_directory};
use zipf_lists::ListSet;

pub(super) const STATE_MEMBER: &str = "state.db";
pub(super) const LIST_PREFIX: &str = "lists/";
pub(super) const LIST_SUFFIX: &str = ".list";

/// Save the state and the lists, without the key, while zipfd runs
///
/// Both are verified first. If either is corrupt, nothing is written.
#[derive(clap::Args)]
pub struct Args {
    /// The output file. An earlier backup there is replaced once the new one is complete
    file: PathBuf,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let path = &args.file;
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        bail!("{} is not a regular file", path.display());
    }
    ensure_replaceable(
        path,
        "an earlier backup",
        &[STATE_MEMBER.as_bytes(), LIST_PREFIX.as_bytes()],
    )?;
    let paths = context.load_config()?.paths;
    let lists = ListSet::open(&paths.get_list_directory());
    let client = Client::new(&paths.socket, LONG_REQUEST_TIMEOUT);
    run_with_spinner("Saving", || write_archive(path, &lists, &client))
        .with_context(|| format!("no backup was written to {}", path.display()))?;
    let list_names = Vec::from_iter(lists.get_lists()?.iter().map(|list| list.get_name()));
    let file_name = path.to_string_lossy();
    context.print_output(
        &json!({ "file": file_name, "lists": list_names, "changed": true }),
        || {
            format!(
                "Saved {} to {}. The state is unusable without the key: back that up separately.\n",
                describe_contents(&list_names),
                escape_control_chars(&file_name)
            )
        },
    )?;
    Ok(ExitCode::SUCCESS)
}

fn write_archive(path: &Path, lists: &ListSet, client: &Client) -> Result<()> {
    let directory = File::open(get_parent_directory(path))?;
    let temp_file = AtomicFile::create_unnamed(&directory)?;
    let mut archive =
        tar::Builder::new(BufWriter::with_capacity(1 << 20, PacedWriter::new(temp_file.as_file())));
    for list in lists.get_lists()? {
        let (name, mut bytes) =
            (format!("{LIST_PREFIX}{}{LIST_SUFFIX}", list.get_name()), list.get_verified_bytes()?);
        append_member(&mut archive, &name, bytes.len() as u64, &mut bytes)?;
    }
    let state = client.open_backup()?;
    append_member(
        &mut archive,
        STATE_MEMBER,
        state.remaining_bytes,
        &mut BufReader::with_capacity(1 << 18, state),
    )?;
    archive.into_inner()?.flush()?;
    Ok(temp_file.commit_replacing(path.file_name().context("the path has no file name")?)?)
}

fn append_member(
    archive: &mut tar::Builder<impl Write>,
    name: &str,
    byte_count: u64,
    contents: &mut dyn Read,
) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(byte_count);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(jiff::Timestamp::now().as_second().unsigned_abs());
    archive.append_data(&mut header, name, contents)
}

pub(super) fn describe_contents(list_names: &[&str]) -> String {
    match list_names {
        [] => "the state".into(),
        [name] => format!("the state and the list {name}"),
        names => format!("the state and the lists {}", names.join(", ")),
    }
}
