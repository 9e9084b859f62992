//! Atomic, durable file replacement, for the state, the key, the lists and backups.
//!
//! Every operation is relative to an open directory and follows no symbolic link, because root
//! writes in directories that the daemon's user owns.

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, openat, renameat};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, linkat, unlinkat};
use std::fs::{DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;

const PRIVATE_MODE: Mode = Mode::S_IRUSR.union(Mode::S_IWUSR);

/// A file of mode 0600 that gets its final name only once it is complete and durable. Dropping it
/// without a commit deletes it.
pub struct AtomicFile<'a> {
    directory: &'a File,
    file: File,
    /// The file's current name, if it has one.
    temp_name: Option<String>,
    /// The signal mask to restore, if termination signals are blocked.
    saved_signal_mask: Option<SigSet>,
}

impl<'a> AtomicFile<'a> {
    /// Creates the file as `temp_name`, replacing any that a killed process left. The caller must
    /// hold a lock that gives it exclusive use of that name.
    pub fn create_named(directory: &'a File, temp_name: &str) -> io::Result<Self> {
        remove_file_at(directory, temp_name)?;
        let file = create_file_at(directory, temp_name)?;
        Ok(Self { directory, file, temp_name: Some(temp_name.into()), saved_signal_mask: None })
    }

    /// Creates a file without a name, so that no partial copy remains if the process is killed.
    ///
    /// On a file system without `O_TMPFILE`, such as NFS, it gets a random name, and this thread
    /// defers termination signals until it is committed or dropped.
    pub fn create_unnamed(directory: &'a File) -> io::Result<Self> {
        let flags = OFlag::O_TMPFILE | OFlag::O_RDWR | OFlag::O_CLOEXEC;
        match openat(directory, ".", flags, PRIVATE_MODE) {
            Err(Errno::EOPNOTSUPP) => {
                let saved_signal_mask = block_termination_signals()?;
                let result = Self::create_named(directory, &generate_temp_name());
                let mut file = result.inspect_err(|_| _ = saved_signal_mask.thread_set_mask())?;
                file.saved_signal_mask = Some(saved_signal_mask);
                Ok(file)
            }
            result => Ok(Self {
                directory,
                file: result?.into(),
                temp_name: None,
                saved_signal_mask: None,
            }),
        }
    }

    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Syncs the file, renames it to `name`, replacing any file there, and syncs the directory.
    pub fn commit_replacing(mut self, name: impl AsRef<Path>) -> io::Result<()> {
        let temp_name = self.sync_and_link()?;
        renameat(self.directory, temp_name.as_str(), self.directory, name.as_ref())?;
        self.temp_name = None;
        self.directory.sync_all()
    }

    /// Like [`Self::commit_replacing`], but fails with `AlreadyExists` if `name` exists.
    pub fn commit_new(mut self, name: impl AsRef<Path>) -> io::Result<()> {
        let (temp_name, directory) = (self.sync_and_link()?, self.directory);
        linkat(directory, temp_name.as_str(), directory, name.as_ref(), AtFlags::empty())?;
        drop(self);
        directory.sync_all()
    }

    /// Returns the open file, without a name, so that closing it frees its space.
    pub fn into_unlinked_file(self) -> io::Result<File> {
        self.file.try_clone()
    }

    /// Returns the temporary name, which it assigns if the file has none.
    fn sync_and_link(&mut self) -> io::Result<String> {
        self.file.sync_all()?;
        if let Some(temp_name) = &self.temp_name {
            return Ok(temp_name.clone());
        }
        self.saved_signal_mask = Some(block_termination_signals()?);
        let (source, temp_name) =
            (format!("/proc/self/fd/{}", self.file.as_raw_fd()), generate_temp_name());
        linkat(
            AT_FDCWD,
            source.as_str(),
            self.directory,
            temp_name.as_str(),
            AtFlags::AT_SYMLINK_FOLLOW,
        )?;
        Ok(self.temp_name.insert(temp_name).clone())
    }
}

impl Drop for AtomicFile<'_> {
    fn drop(&mut self) {
        if let Some(temp_name) = &self.temp_name {
            let _ = remove_file_at(self.directory, temp_name);
        }
        if let Some(mask) = self.saved_signal_mask {
            let _ = mask.thread_set_mask();
        }
    }
}

/// Atomically and durably replaces the file `path` with one that has `contents` and `mode`, and the
/// owner of its directory. Only one process may write `path` at a time.
pub fn replace_file(path: &Path, contents: &[u8], mode: u32) -> io::Result<()> {
    let name = path.file_name().ok_or(io::ErrorKind::IsADirectory)?;
    let directory = File::open(get_parent_directory(path))?;
    let temp_file = AtomicFile::create_named(&directory, &format!(".{}.new", name.display()))?;
    temp_file.as_file().write_all(contents)?;
    temp_file.as_file().set_permissions(Permissions::from_mode(mode))?;
    if nix::unistd::geteuid().is_root() {
        copy_owner(temp_file.as_file(), &directory)?;
    }
    temp_file.commit_replacing(name)
}

/// Returns a name that no other process uses.
pub fn generate_temp_name() -> String {
    format!(".zipf-{:016x}", rand::random::<u64>())
}

/// Defers SIGINT and the like in this thread, and returns its previous signal mask.
pub fn block_termination_signals() -> io::Result<SigSet> {
    let signals = Signal::SIGHUP | Signal::SIGINT | Signal::SIGQUIT | Signal::SIGTERM;
    Ok(signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?)
}

/// Creates `name` in `directory` with mode 0600. Fails with `AlreadyExists` if it exists, even as
/// a symbolic link.
pub fn create_file_at(directory: &File, name: &str) -> io::Result<File> {
    let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
    Ok(openat(directory, name, flags, PRIVATE_MODE)?.into())
}

/// Removes `name` from `directory`, and returns whether it existed.
pub fn remove_file_at(directory: &File, name: impl AsRef<Path>) -> io::Result<bool> {
    match unlinkat(directory, name.as_ref(), UnlinkatFlags::NoRemoveDir) {
        Err(Errno::ENOENT) => Ok(false),
        result => Ok(result.map(|()| true)?),
    }
}

/// Gives `file` the owner and group of `reference`, unless root owns `reference`.
pub fn copy_owner(file: &File, reference: &File) -> io::Result<()> {
    let reference = reference.metadata()?;
    if reference.uid() == 0 || reference.uid() == file.metadata()?.uid() {
        return Ok(());
    }
    fchown(file, Some(reference.uid()), Some(reference.gid()))
}

/// Returns the parent of `path`, or `.` if `path` has one component.
pub fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.is_empty()).unwrap_or(Path::new("."))
}

/// Opens the directory `path`. If it does not exist, creates it durably with mode 0700.
pub fn open_private_directory(path: &Path) -> io::Result<File> {
    if !path.is_dir() {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        File::open(get_parent_directory(path))?.sync_all()?;
    }
    File::open(path)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    #[test]
    fn file_appears_only_on_commit_and_leaves_no_temp_file() {
        let temp_directory = tempfile::tempdir().unwrap();
        let directory = File::open(&temp_directory).unwrap();
        let count_files = || fs::read_dir(&temp_directory).unwrap().count();
        let read_target = || fs::read_to_string(temp_directory.path().join("target")).unwrap();
        for is_named in [false, true] {
            let create_file = |content: &str| {
                let file = match is_named {
                    true => AtomicFile::create_named(&directory, "temp").unwrap(),
                    false => AtomicFile::create_unnamed(&directory).unwrap(),
                };
                file.as_file().write_all(content.as_bytes()).unwrap();
                file
            };
            drop(create_file("dropped"));
            assert_eq!(count_files(), 0);
            create_file("first").commit_new("target").unwrap();
            let error = create_file("second").commit_new("target").unwrap_err();
            assert_eq!(
                (error.kind(), read_target()),
                (io::ErrorKind::AlreadyExists, "first".into())
            );
            create_file("third").commit_replacing("target").unwrap();
            assert_eq!((count_files(), read_target()), (1, "third".into()));
            assert!(remove_file_at(&directory, "target").unwrap());
        }
    }
}
