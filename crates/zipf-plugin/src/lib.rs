//! What the plug-ins in `plugins/` share: the request to zipfd, its fallback, and LDAP identities.
//!
//! It runs on a server's worker threads, so it starts no thread and keeps no connection.

mod check;
mod circuit_breaker;
mod ldap_entry;
#[allow(unsafe_code)]
mod server_symbols;

pub use check::{Denial, catch_panic, check_password, log_warning};
pub use ldap_entry::LdapEntry;
pub use server_symbols::resolve_symbol;
