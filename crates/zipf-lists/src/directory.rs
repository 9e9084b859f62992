//! The list directory and its index.
//!
//! The list directory holds `NAME.list` and an empty marker, `.NAME.added`, for each list. It may
//! be a mount point, so its sibling, the index directory, holds a second marker: a list is
//! expected to exist if either directory names it.
//!
//! The daemon's user owns both directories and root writes in them, so every operation is relative
//! to an open descriptor and follows no symbolic link.

use nix::dir::Dir;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::Mode;
use std::collections::BTreeSet;
use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use zipf_fs::{AtomicFile, copy_owner, create_file_at, remove_file_at};

/// Keeps every derived file name well below `NAME_MAX`.
pub(crate) const MAX_NAME_BYTES: usize = 64;
/// The file that is being written. Only the holder of the directory's lock uses this name.
const TEMP_FILE_NAME: &str = ".draft";

/// Ends the name of a host's copy of a fleet's list. No imported list can have such a name.
pub const FLEET_SUFFIX: &str = "@fleet";

/// Returns whether `name` is that of an imported list, or of a copy of a fleet's list.
pub(crate) fn is_stored_list_name(name: &str) -> bool {
    is_valid_list_name(name.trim_suffix(FLEET_SUFFIX))
}

/// Returns whether `name` is safe in file names, log lines and suggested shell commands.
pub(crate) fn is_valid_list_name(name: &str) -> bool {
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|character: char| character.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// Returns the path of the index directory: `lists.index` for `lists`.
pub(crate) fn get_index_path(list_directory: &Path) -> PathBuf {
    list_directory.with_added_extension("index")
}

/// Converts `NotFound` to `None`.
pub(crate) fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Returns the list names in the directory `path`, or none if it does not exist.
pub(crate) fn read_list_names(path: &Path) -> io::Result<BTreeSet<String>> {
    match ignore_not_found(ListDirectory::open(path))? {
        Some(directory) => directory.read_names(),
        None => Ok(BTreeSet::new()),
    }
}

/// An open list directory or index directory.
pub(crate) struct ListDirectory(File);

impl ListDirectory {
    /// Fails if `path` does not exist or is a symbolic link.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW;
        match File::options().read(true).custom_flags(flags.bits()).open(path) {
            Err(_) if path.is_symlink() => Err(build_symlink_error(path)),
            result => result.map(Self),
        }
    }

    /// Opens `path`, creating it if necessary, and gives it the owner of its parent.
    pub fn create(path: &Path) -> io::Result<Self> {
        if !path.is_symlink() {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        }
        let directory = Self::open(path)?;
        let parent = File::from(openat(&directory.0, "..", OFlag::O_CLOEXEC, Mode::empty())?);
        copy_owner(&directory.0, &parent)?;
        parent.sync_all()?;
        Ok(directory)
    }

    /// Waits for the directory's exclusive lock, which is held until the result is dropped.
    pub fn acquire_lock(&self) -> io::Result<File> {
        // A lock belongs to an open file description, so closing this new one releases it.
        let lock = self.open_file(".", OFlag::O_DIRECTORY)?;
        lock.lock()?;
        Ok(lock)
    }

    /// Returns the names that have a list file or a marker.
    pub fn read_names(&self) -> io::Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for entry in Dir::from_fd(self.open_file(".", OFlag::O_DIRECTORY)?.into())? {
            let entry = entry?;
            let file_name = entry.file_name().to_str().unwrap_or_default();
            let name = file_name.strip_suffix(".list").or(file_name.strip_circumfix(".", ".added"));
            names.extend(name.filter(|name| is_stored_list_name(name)).map(String::from));
        }
        Ok(names)
    }

    /// Opens the list file for reading. Fails unless it is a regular file.
    pub fn open_list_file(&self, name: &str) -> io::Result<File> {
        // Without O_NONBLOCK, opening a FIFO would block.
        let file = self.open_file(&format_list_file_name(name), OFlag::O_NONBLOCK)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(file)
    }

    /// Returns a file without a name, whose space is freed when it is closed.
    pub fn create_unlinked_file(&self) -> io::Result<File> {
        let _lock = self.acquire_lock()?;
        AtomicFile::create_named(&self.0, TEMP_FILE_NAME)?.into_unlinked_file()
    }

    /// Returns an empty file for [`Self::replace_list_file`]. The caller holds the lock.
    pub fn create_temp_file(&self) -> io::Result<AtomicFile<'_>> {
        let temp_file = AtomicFile::create_named(&self.0, TEMP_FILE_NAME)?;
        copy_owner(temp_file.as_file(), &self.0)?;
        Ok(temp_file)
    }

    /// Atomically and durably makes `temp_file` the list's file.
    pub fn replace_list_file(&self, name: &str, temp_file: AtomicFile<'_>) -> io::Result<()> {
        temp_file.commit_replacing(format_list_file_name(name))
    }

    /// Creates the marker durably, unless it exists.
    pub fn create_marker(&self, name: &str) -> io::Result<()> {
        match create_file_at(&self.0, &format_marker_name(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(()),
            result => copy_owner(&result?, &self.0)?,
        }
        self.0.sync_all()
    }

    /// Removes the marker and then the list file, durably. Returns whether either existed.
    pub fn remove_list_files(&self, name: &str) -> io::Result<bool> {
        let mut has_existed = false;
        for file_name in [format_marker_name(name), format_list_file_name(name)] {
            has_existed |= remove_file_at(&self.0, file_name)?;
            self.0.sync_all()?;
        }
        Ok(has_existed)
    }

    fn open_file(&self, file_name: &str, flags: OFlag) -> io::Result<File> {
        let flags = flags | OFlag::O_RDONLY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        match openat(&self.0, file_name, flags, Mode::empty()) {
            Err(nix::Error::ELOOP) => Err(build_symlink_error(Path::new(file_name))),
            result => Ok(result?.into()),
        }
    }
}

fn build_symlink_error(path: &Path) -> io::Error {
    io::Error::other(format!("{} is a symbolic link, which is not followed", path.display()))
}

fn format_marker_name(name: &str) -> String {
    format!(".{name}.added")
}

fn format_list_file_name(name: &str) -> String {
    format!("{name}.list")
}
