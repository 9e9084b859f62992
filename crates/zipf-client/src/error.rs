//! Why the daemon returned no result.

use std::io;
use std::path::PathBuf;
use zipf_proto::{AccountNameError, FrameError, ServerError, ServerErrorKind};

/// An error is never a verdict: [`crate::select_error_action`] decides what follows it.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot connect to zipfd at {}: {cause}{}", socket.display(), get_hint(cause))]
    Unreachable { socket: PathBuf, cause: io::Error },
    #[error("no response from zipfd: {0}")]
    Transport(FrameError),
    #[error("zipfd: {0}")]
    Server(ServerError),
    #[error("zipfd sent a response that does not match the request")]
    UnexpectedResponse,
    #[error(transparent)]
    AccountName(#[from] AccountNameError),
}

impl ClientError {
    /// Whether the user who runs this process can cause the error while the daemon is healthy:
    /// with a resource limit, by stopping the process before it sends its request, or by flooding
    /// the daemon with checks of their own account.
    pub fn is_caller_induced(&self) -> bool {
        match self {
            Self::Unreachable { cause, .. } | Self::Transport(FrameError::Io(cause)) => {
                is_resource_exhaustion(cause)
            }
            Self::Server(ServerError { kind, .. }) => {
                matches!(kind, ServerErrorKind::RequestTimeout | ServerErrorKind::AccountBusy)
            }
            Self::Transport(_) | Self::UnexpectedResponse | Self::AccountName(_) => false,
        }
    }
}

/// Whether `error` can result from a process's resource limits.
pub(crate) fn is_resource_exhaustion(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOBUFS))
        || error.kind() == io::ErrorKind::OutOfMemory
}

fn get_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "; only root and the daemon's group may connect",
        io::ErrorKind::WouldBlock => "; it is not accepting connections",
        io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused => "; is it running?",
        _ => "",
    }
}
