//! A check module for the `ppolicy` overlay of OpenLDAP 2.5 and 2.6.
//!
//! slapd calls it before its access check, and does not identify the requester. So any bound user
//! can submit a password for any entry, including one that does not exist.

#[allow(unsafe_code)]
mod slapd;

use zipf_plugin::{Denial, LdapEntry, check_password};
use zipf_proto::{ChangeKind, CheckRequest};

/// An add is not counted, because its name can be invented. A modify has an unverified account, so
/// that it cannot consume the attempts of the entry's owner.
fn check_entry_password(entry: &slapd::Entry, password: &[u8]) -> Result<(), Denial> {
    let kind = if entry.is_stored() { ChangeKind::Voluntary } else { ChangeKind::Preview };
    let check = entry.build_check(b"openldap", kind, password);
    check_password(&CheckRequest { is_account_verified: false, ..check })
}
