//! The client of zipfd, for the PAM module, the plug-ins and zipfctl.
//!
//! It runs inside other programs, so it starts no thread, reads no environment variable, keeps no
//! connection and maps no list file.

mod client;
mod error;
mod fallback;
mod front_end;
mod refusal_text;

pub use client::{BackupReader, Client};
pub use error::ClientError;
pub use fallback::{
    ErrorAction, evaluate_stateless_rules, load_fallback_policy, select_error_action,
};
pub use front_end::{UNAVAILABLE_MESSAGE, convert_to_gecos, silence_panics};
pub use refusal_text::{format_refusal, substitute_placeholder, translate_refusal};
