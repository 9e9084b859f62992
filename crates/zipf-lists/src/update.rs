//! Adds and removes lists, and keeps the index directory consistent with them.
//!
//! A list is indexed after its file is written and unindexed before it is removed, so a crash
//! never leaves a list reported as missing. The list directory's lock is taken before the index's.

use crate::directory::{
    ListDirectory, MAX_NAME_BYTES, get_index_path, ignore_not_found, is_stored_list_name,
    is_valid_list_name, read_list_names,
};
use crate::format::{Header, PAGE_BYTES};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// 256 pages for each system call.
const COMPARISON_BYTES: usize = 1 << 20;

/// The effect of an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListChange {
    Added,
    Replaced,
    /// A list of that name already had the same contents.
    Unchanged,
}

#[derive(Debug, thiserror::Error)]
pub enum ListUpdateError {
    #[error(
        "invalid list name: expected 1 to {MAX_NAME_BYTES} letters, digits, dots, hyphens and \
         underscores, starting with a letter or a digit"
    )]
    InvalidName,
    #[error("there is no list named {0}")]
    NotFound(String),
    #[error("cannot write to {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// The destination of a list that is about to be added or replaced.
pub struct ListUpdate<'a> {
    name: &'a str,
    path: &'a Path,
    directory: ListDirectory,
}

impl<'a> ListUpdate<'a> {
    /// Validates `name`, and creates `list_directory` if necessary.
    pub fn new(list_directory: &'a Path, name: &'a str) -> Result<Self, ListUpdateError> {
        is_valid_list_name(name).ok_or(ListUpdateError::InvalidName)?;
        Self::new_copy(list_directory, name)
    }

    /// Like [`Self::new`], for a copy of an existing list, whose name may be a fleet's.
    pub(crate) fn new_copy(
        list_directory: &'a Path,
        name: &'a str,
    ) -> Result<Self, ListUpdateError> {
        is_stored_list_name(name).ok_or(ListUpdateError::InvalidName)?;
        let directory = remove_dangling_link(list_directory)
            .and_then(|()| ListDirectory::create(list_directory))
            .map_err(map_write_error(list_directory))?;
        Ok(Self { name, path: list_directory, directory })
    }

    /// Returns an unlinked file on the list directory's file system.
    pub fn create_spill_file(&self) -> Result<File, ListUpdateError> {
        self.directory.create_unlinked_file().map_err(map_write_error(self.path))
    }

    /// Atomically and durably replaces the list with the file that `write` writes, unless the two
    /// differ only in their import times. Returns the header of the resulting list. If `write`
    /// fails, the previous list is unchanged.
    pub fn commit_list(
        self,
        write: impl FnOnce(&File) -> io::Result<Header>,
    ) -> Result<(Header, ListChange), ListUpdateError> {
        let (to_error, index_path) = (map_write_error(self.path), get_index_path(self.path));
        let _lock = self.directory.acquire_lock().map_err(to_error)?;
        let indexed_names = read_list_names(&index_path).map_err(map_write_error(&index_path))?;
        let is_replacement = indexed_names.contains(self.name)
            || self.directory.read_names().map_err(to_error)?.contains(self.name);
        let temp_file = self.directory.create_temp_file().map_err(to_error)?;
        let header = write(temp_file.as_file()).map_err(to_error)?;
        // A previous file that cannot be read is replaced.
        let previous = self.directory.open_list_file(self.name);
        let result =
            match previous.and_then(|file| match_list_file(&file, temp_file.as_file(), header)) {
                Ok(Some(previous_header)) => (previous_header, ListChange::Unchanged),
                _ => {
                    self.directory.replace_list_file(self.name, temp_file).map_err(to_error)?;
                    (header, if is_replacement { ListChange::Replaced } else { ListChange::Added })
                }
            };
        self.directory.create_marker(self.name).map_err(to_error)?;
        record_lists(self.path)?;
        Ok(result)
    }
}

/// Returns the header of `previous`, if only its import time differs from the file `new`.
fn match_list_file(previous: &File, new: &File, new_header: Header) -> io::Result<Option<Header>> {
    let file_size = new_header.compute_file_size();
    let mut buffers = [(); 2].map(|()| vec![0; COMPARISON_BYTES]);
    previous.read_exact_at(&mut buffers[0][..PAGE_BYTES], 0)?;
    let header = Header::from_bytes(&buffers[0]).map_err(io::Error::other)?;
    if header != (Header { import_time: header.import_time, ..new_header })
        || previous.metadata()?.len() != file_size
    {
        return Ok(None);
    }
    for offset in (PAGE_BYTES as u64..file_size).step_by(COMPARISON_BYTES) {
        let length = (file_size - offset).min(COMPARISON_BYTES as u64) as usize;
        for (file, buffer) in [previous, new].into_iter().zip(&mut buffers) {
            file.read_exact_at(&mut buffer[..length], offset)?;
        }
        if buffers[0][..length] != buffers[1][..length] {
            return Ok(None);
        }
    }
    Ok(Some(header))
}

/// Adds every list in `list_directory` to the index, so that it is reported as missing if the
/// directory later disappears. Writes nothing if the index is complete.
///
/// The daemon calls this at startup and on reload, for lists that were not added by
/// [`ListUpdate`]. It does not wait for a running import.
pub fn record_lists(list_directory: &Path) -> Result<(), ListUpdateError> {
    let index_path = get_index_path(list_directory);
    let update_index = || {
        if read_list_names(list_directory)?.is_subset(&read_list_names(&index_path)?) {
            return Ok(());
        }
        let index = ListDirectory::create(&index_path)?;
        let _lock = index.acquire_lock()?;
        // Read again under the lock, so that a concurrently removed list is not indexed.
        read_list_names(list_directory)?.iter().try_for_each(|name| index.create_marker(name))
    };
    update_index().map_err(map_write_error(&index_path))
}

/// Removes a list, even a corrupt or missing one. Returns whether it existed.
pub fn remove_list(list_directory: &Path, name: &str) -> Result<bool, ListUpdateError> {
    is_stored_list_name(name).ok_or(ListUpdateError::InvalidName)?;
    let index_path = get_index_path(list_directory);
    let remove_files = || {
        remove_dangling_link(list_directory)?;
        let directory = ignore_not_found(ListDirectory::open(list_directory))?;
        if directory.is_none() && !read_list_names(&index_path)?.contains(name) {
            return Ok(false);
        }
        let _lock = directory.as_ref().map(ListDirectory::acquire_lock).transpose()?;
        let index = ListDirectory::create(&index_path)?;
        let _index_lock = index.acquire_lock()?;
        let mut has_existed = index.remove_list_files(name)?;
        if let Some(directory) = &directory {
            has_existed |= directory.remove_list_files(name)?;
        }
        Ok(has_existed)
    };
    remove_files().map_err(map_write_error(list_directory))
}

/// Removes `path` if it is a symbolic link to nothing, which is equivalent to a missing directory.
fn remove_dangling_link(path: &Path) -> io::Result<()> {
    if path.is_symlink() && !path.try_exists()? {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn map_write_error(path: &Path) -> impl Fn(io::Error) -> ListUpdateError + Copy {
    move |cause| ListUpdateError::Write { path: path.into(), cause }
}
