//! Changes to several files, which are all reverted unless the transaction is committed.

use crate::render::print_warning;
use anyhow::{Context as _, Result};
use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use zipf_fs::{get_parent_directory, replace_file};

pub enum FileContents {
    Absent,
    File { bytes: zeroize::Zeroizing<Vec<u8>>, mode: u32 },
    Link(PathBuf),
}

impl FileContents {
    pub fn from_text(text: Option<&str>, mode: u32) -> Self {
        text.map_or(Self::Absent, |text| Self::File {
            bytes: text.as_bytes().to_vec().into(),
            mode,
        })
    }

    /// Whether `path` already has these contents.
    pub fn is_stored_at(&self, path: &Path) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return matches!(self, Self::Absent) };
        match self {
            Self::Absent => false,
            Self::File { bytes, mode } => {
                metadata.is_file()
                    && metadata.permissions().mode() & 0o777 == *mode
                    && fs::read(path).is_ok_and(|stored| stored == **bytes)
            }
            Self::Link(target) => fs::read_link(path).is_ok_and(|stored| stored == *target),
        }
    }
}

/// Dropping it without a commit restores every file.
#[derive(Default)]
pub struct FileTransaction {
    /// Each changed path, and whether it has a previous version.
    changes: Vec<(PathBuf, bool)>,
    created_directories: Vec<PathBuf>,
}

/// The name is hidden, so that no reader of drop-ins takes it for one.
fn get_backup_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.previous", path.file_name().unwrap_or_default().display()))
}

impl FileTransaction {
    /// Sets the previous file aside, and writes `contents`. A missing parent is created, and is
    /// private if the file is.
    pub fn replace_path(&mut self, path: &Path, contents: &FileContents) -> Result<()> {
        let mut replace = || -> io::Result<()> {
            let directory = get_parent_directory(path);
            if !directory.exists() && !matches!(contents, FileContents::Absent) {
                let mode = if matches!(contents, FileContents::File { mode: 0o600, .. }) {
                    0o700
                } else {
                    0o755
                };
                DirBuilder::new().recursive(true).mode(mode).create(directory)?;
                self.created_directories.push(directory.into());
                fs::set_permissions(directory, Permissions::from_mode(mode))?;
            }
            let has_previous = match fs::rename(path, get_backup_path(path)) {
                Err(error) if error.kind() == ErrorKind::NotFound => false,
                result => result.map(|()| true)?,
            };
            self.changes.push((path.into(), has_previous));
            match contents {
                FileContents::Absent if !has_previous => return Ok(()),
                FileContents::Absent => {}
                FileContents::File { bytes, mode } => replace_file(path, bytes, *mode)?,
                FileContents::Link(target) => std::os::unix::fs::symlink(target, path)?,
            }
            File::open(directory)?.sync_all()
        };
        replace().with_context(|| format!("cannot replace {}", path.display()))
    }

    /// Deletes the previous files.
    pub fn commit_changes(mut self) -> Result<()> {
        self.created_directories.clear();
        for (path, _) in
            std::mem::take(&mut self.changes).into_iter().filter(|&(_, has_previous)| has_previous)
        {
            let path = get_backup_path(&path);
            fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
        }
        Ok(())
    }
}

impl Drop for FileTransaction {
    fn drop(&mut self) {
        for (path, has_previous) in self.changes.iter().rev() {
            let result = if *has_previous {
                fs::rename(get_backup_path(path), path)
            } else {
                fs::remove_file(path)
            };
            if let Err(error) = result
                && error.kind() != ErrorKind::NotFound
            {
                print_warning(&format!("cannot restore {}: {error}", path.display()));
            }
        }
        self.created_directories.iter().rev().for_each(|directory| _ = fs::remove_dir(directory));
    }
}
