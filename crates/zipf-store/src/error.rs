//! Why the state or the key cannot be used, and the remediation.

use rusqlite::ErrorCode;
use std::io;
use std::path::{Path, PathBuf};

const RESET_HINT: &str = "or run `zipfctl reset`, which discards every count";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is locked by a running zipfd: stop it first", .0.display())]
    Locked(PathBuf),
    #[error("state.db is corrupt ({0}): run `zipfctl restore` on a backup, {RESET_HINT}")]
    Corrupt(String),
    #[error("state.db was deleted while zipfd was running: restore a backup, or restart zipfd")]
    Deleted,
    /// The file is intact, so resetting it would discard valid counts.
    #[error("state.db: {0}; upgrade pam_zipf")]
    Unsupported(String),
    #[error("the key {} is missing, and the state needs it: restore it, {RESET_HINT}", .0.display())]
    MissingKey(PathBuf),
    #[error("the key {} is corrupt (expected 64 hex digits): restore it, {RESET_HINT}", .0.display())]
    CorruptKey(PathBuf),
    #[error(
        "wrong key: the state was created with another one. Restore that key, {RESET_HINT} \
         (--keep-key retains the current key)"
    )]
    WrongKey,
    #[error("cannot write state.db: {0}; is its disk full?")]
    Sqlite(rusqlite::Error),
}

impl StoreError {
    /// Returns a function for `map_err` that adds `path` to an I/O error.
    pub(crate) fn with_path(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io { path: path.to_owned(), cause }
    }

    /// Whether a restart of the daemon would fail with the same error.
    pub fn is_permanent(&self) -> bool {
        !matches!(self, Self::Io { .. } | Self::Locked(_) | Self::Deleted | Self::Sqlite(_))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        // A missing row or a wrong column type has no code, and a missing table has `Unknown`.
        match error.sqlite_error_code() {
            None
            | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                Self::Corrupt(error.to_string())
            }
            Some(_) => Self::Sqlite(error),
        }
    }
}
