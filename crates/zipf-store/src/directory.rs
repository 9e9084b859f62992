//! The state directory: its lock, and atomic replacement of the state file.

use crate::error::StoreError;
use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use zipf_fs::{AtomicFile, copy_owner, open_private_directory, remove_file_at};

pub const STATE_FILE: &str = "state.db";
pub const JOURNAL_FILE: &str = "state.db-journal";
const TEMP_FILE: &str = "state.db.new";

/// The state directory, locked against other writers for the lifetime of this value.
pub struct StateDirectory {
    path: PathBuf,
    handle: File,
}

impl StateDirectory {
    /// Creates the directory if necessary, and locks it. Fails if it is already locked.
    ///
    /// The lock is on the directory itself, so that deleting a file cannot admit a second writer.
    pub fn acquire_lock(path: &Path) -> Result<Self, StoreError> {
        let handle = open_private_directory(path).map_err(StoreError::with_path(path))?;
        match handle.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(StoreError::Locked(path.to_owned())),
            Err(TryLockError::Error(cause)) => return Err(StoreError::with_path(path)(cause)),
        }
        // An interrupted restore leaves a partial copy of a state.
        remove_file_at(&handle, TEMP_FILE).map_err(StoreError::with_path(path))?;
        Ok(Self { path: path.to_owned(), handle })
    }

    pub(crate) fn get_state_path(&self) -> PathBuf {
        self.path.join(STATE_FILE)
    }

    pub(crate) fn get_journal_path(&self) -> PathBuf {
        self.path.join(JOURNAL_FILE)
    }

    pub fn has_state(&self) -> Result<bool, StoreError> {
        self.get_state_path().try_exists().map_err(StoreError::with_path(&self.path))
    }

    /// Calls `write_state` with the path and the handle of an empty file, and makes that file the
    /// state if it succeeds. The file belongs to the directory's owner, even if root creates it.
    pub(crate) fn replace_state(
        &self,
        write_state: impl FnOnce(&Path, &File) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let temp_path = self.path.join(TEMP_FILE);
        let add_path = StoreError::with_path(&temp_path);
        let temp_file = AtomicFile::create_named(&self.handle, TEMP_FILE).map_err(&add_path)?;
        copy_owner(temp_file.as_file(), &self.handle).map_err(&add_path)?;
        write_state(&temp_path, temp_file.as_file())?;
        temp_file.as_file().sync_all().map_err(&add_path)?;
        // SQLite would roll the old state's journal back into the new state.
        self.remove_files(&[JOURNAL_FILE])?;
        temp_file.commit_replacing(STATE_FILE).map_err(&add_path)
    }

    /// Deletes the state and its journal durably. Succeeds if there is none.
    pub fn remove_state(&self) -> Result<(), StoreError> {
        self.remove_files(&[STATE_FILE, JOURNAL_FILE])
    }

    /// Returns an empty file on the state's file system, whose space is freed when it is closed.
    pub(crate) fn create_unlinked_file(&self) -> io::Result<File> {
        AtomicFile::create_unnamed(&self.handle)?.into_unlinked_file()
    }

    fn remove_files(&self, names: &[&str]) -> Result<(), StoreError> {
        for name in names {
            remove_file_at(&self.handle, name)
                .map_err(StoreError::with_path(&self.path.join(name)))?;
        }
        self.handle.sync_all().map_err(StoreError::with_path(&self.path))
    }
}

/// Returns options that open a private file for reading and writing, and follow no symbolic link.
pub(crate) fn build_open_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).mode(0o600).custom_flags(libc::O_NOFOLLOW);
    options
}
