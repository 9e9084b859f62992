//! Activates a change to the list directory in the running daemon.

use crate::context::Context;
use anyhow::{Context as _, Result};
use std::io::ErrorKind;
use zipf_client::ClientError;

/// Makes the daemon reopen the lists. Returns `false` if it is not running, and fails on any other
/// error.
pub fn activate_lists(context: &Context) -> Result<bool> {
    match context.create_client()?.reload_lists() {
        Ok(()) => Ok(true),
        Err(ClientError::Unreachable { cause, .. })
            if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) =>
        {
            Ok(false)
        }
        Err(error) => {
            Err(error).context("the change is saved, but may not be active until zipfd restarts")
        }
    }
}

/// Returns the output line for the result of [`activate_lists`].
pub fn format_activation(is_active: bool) -> &'static str {
    if is_active {
        "The change is active.\n"
    } else {
        "zipfd is not running; the change applies when it starts.\n"
    }
}
