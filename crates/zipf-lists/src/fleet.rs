//! A host's copies of its fleet's lists.

use crate::directory::FLEET_SUFFIX;
use crate::format::ListFile;
use crate::list_set::{ListSet, map_file};
use crate::update::{ListUpdate, ListUpdateError, remove_list};
use std::fs::File;
use std::io;
use std::path::Path;

/// Stores the file that `download` writes as the fleet's list `name`. Fails, and changes nothing,
/// unless the file has `digest`.
pub fn install_fleet_list(
    list_directory: &Path,
    name: &str,
    digest: &[u8; 32],
    download: impl FnOnce(&File) -> io::Result<()>,
) -> Result<(), ListUpdateError> {
    let write_list = |file: &File| {
        download(file)?;
        let bytes = map_file(file, 0..file.metadata()?.len())?;
        let list_file = ListFile::parse(&bytes)?;
        (list_file.compute_digest() == *digest)
            .ok_or(io::Error::other("its digest is not the one that was signed"))?;
        Ok(list_file.get_header())
    };
    ListUpdate::new_copy(list_directory, &format!("{name}{FLEET_SUFFIX}"))?
        .commit_list(write_list)
        .map(drop)
}

/// Removes the fleet's lists in `lists` whose names, without the suffix, do not satisfy
/// `is_retained`. Returns whether there were any.
pub fn remove_fleet_lists(
    list_directory: &Path,
    lists: &ListSet,
    is_retained: impl Fn(&str) -> bool,
) -> Result<bool, ListUpdateError> {
    let names = lists.get_lists().unwrap_or_default().iter().map(|list| list.get_name());
    let mut obsolete =
        names.filter(|name| name.strip_suffix(FLEET_SUFFIX).is_some_and(|name| !is_retained(name)));
    obsolete.try_fold(false, |_, name| remove_list(list_directory, name).map(|_| true))
}
