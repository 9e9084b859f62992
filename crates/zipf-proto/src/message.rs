//! Requests and responses. A connection carries one of each.

use crate::check::CheckRequest;
use crate::login::{LoginRequest, LoginVerdict, WeakAccount};
use crate::status::{DaemonStatus, SketchStats};
use crate::verdict::Verdict;
use serde::{Deserialize, Serialize};

pub const DEFAULT_SOCKET: &str = "/run/zipf/zipfd.sock";

/// The maximum number of checks in one request, which must also fit in `MAX_REQUEST_BYTES`. A
/// commit of this many writes each block of a default sketch about once.
pub const MAX_BATCH_SIZE: usize = 4096;

/// All but `Check` are restricted to root and the daemon's own user.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Counts and evaluates the passwords, in order.
    Check(Vec<CheckRequest>),
    /// Evaluates a password that is in use, and counts it unless it has been counted.
    Login(LoginRequest),
    /// Requires the setting `list_weak_accounts`.
    ListWeakAccounts,
    GetStatus,
    GetSketchStats(SketchScope),
    /// Reopens the list files.
    ReloadLists,
    /// Starts a new generation of the local sketch.
    Rotate {
        is_confirmed: bool,
    },
    /// Clears an account's attempts for the current day.
    ResetAttempts {
        account: Vec<u8>,
    },
    Backup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SketchScope {
    /// The fleet's sketch if the host is in a fleet, and otherwise the local sketch.
    Site,
    /// The local sketch.
    Host,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Response {
    Error(ServerError),
    Verdicts(Vec<Verdict>),
    Login(LoginVerdict),
    WeakAccounts(Vec<WeakAccount>),
    Status(Box<DaemonStatus>),
    SketchStats(Box<SketchStats>),
    ListsReloaded,
    Rotation(RotationResult),
    AttemptsReset {
        attempt_count: u32,
    },
    /// The state file's bytes follow this message.
    Backup {
        byte_count: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RotationResult {
    /// The number of the new generation.
    Started(u64),
    /// Nothing was changed, because the generation to be discarded has more submissions than the
    /// one to be retained.
    ConfirmationRequired { discarded_count: u64, retained_count: u64 },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct ServerError {
    pub kind: ServerErrorKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ServerErrorKind {
    /// The peer may not connect, or may not send this request.
    PermissionDenied,
    /// The request was not received within the daemon's timeout.
    RequestTimeout,
    /// Too many checks of this account are queued.
    AccountBusy,
    Other,
}

impl ServerErrorKind {
    pub fn with_message(self, message: impl Into<String>) -> ServerError {
        ServerError { kind: self, message: message.into() }
    }
}
