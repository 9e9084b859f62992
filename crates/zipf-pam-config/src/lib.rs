//! Parses and analyzes PAM configuration, without I/O.
//!
//! [`PamStack::load_service`] flattens a service's lines as Linux-PAM does, and [`analyze_paths`]
//! follows every path through them. [`ModuleOptions`] is shared by pam_zipf and `zipfctl doctor`.

mod analyze;
mod control;
mod diagnostic;
mod kerberos;
mod lexer;
mod location;
mod login;
mod lookahead;
mod module_role;
mod options;
mod stack;

pub use analyze::analyze_paths;
pub use diagnostic::{Diagnostic, DiagnosticKind};
pub use kerberos::find_kerberos_bypasses;
pub use location::SourceLocation;
pub use login::{
    find_authentication_bypasses, find_required_login_lines, find_unverified_logins,
    is_password_saved,
};
pub use lookahead::Lookahead;
pub use options::ModuleOptions;
pub use stack::{PamStack, SERVICE_DIRECTORIES, StackEntry, StackType};
