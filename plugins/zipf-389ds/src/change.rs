//! Classifies a password change, and checks its new values.

use zipf_plugin::{Denial, LdapEntry, check_password};
use zipf_proto::{ChangeKind, CheckRequest, Password};

/// The second is FreeIPA's.
const EXPIRY_ATTRIBUTES: [&str; 2] = ["passwordExpirationTime", "krbPasswordExpiration"];
const CLEARTEXT_PREFIX: &[u8] = b"{CLEAR}";

/// Who sent the operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requester {
    /// The root DN, usually `cn=Directory Manager`.
    Root,
    /// The entry itself.
    Owner,
    /// Any other identity that the access rules allow: a help desk, or a self-service portal.
    Delegate,
}

/// Returns the kind of a modify by `requester`. `current_time` has the form `YYYYMMDDHHMMSSZ`.
pub fn select_modify_kind(
    requester: Requester,
    entry: &impl LdapEntry,
    current_time: &str,
) -> ChangeKind {
    let has_passed =
        |name| entry.get_attribute(name).is_some_and(|time| time <= current_time.as_bytes());
    let is_reset = entry.get_attribute("pwdReset").is_some_and(|flag| flag == b"TRUE");
    match requester {
        Requester::Root => ChangeKind::Reset,
        // A portal stores its users' own choices, so a warning would let them choose anything.
        Requester::Delegate => ChangeKind::EnforcedReset,
        Requester::Owner if is_reset || EXPIRY_ATTRIBUTES.into_iter().any(has_passed) => {
            ChangeKind::Forced
        }
        Requester::Owner => ChangeKind::Voluntary,
    }
}

/// A delegate's add is not counted: its name can be invented, as on a sign-up form.
pub fn select_add_kind(requester: Requester) -> ChangeKind {
    if requester == Requester::Root { ChangeKind::Reset } else { ChangeKind::Preview }
}

/// Checks every value, because each would authenticate. Fails at the first that is refused.
pub fn check_new_values(
    entry: &impl LdapEntry,
    kind: ChangeKind,
    values: &[&[u8]],
    old_password: Option<Password>,
) -> Result<(), Denial> {
    values.iter().try_for_each(|value| {
        let check = entry.build_check(b"389ds", kind, extract_password(value));
        check_password(&CheckRequest { old_password: old_password.clone(), ..check })
    })
}

/// Returns the part of `value` that a bind must supply. The server hashes it only up to a NUL.
fn extract_password(value: &[u8]) -> &[u8] {
    let text = value.split(|&byte| byte == 0).next().unwrap_or_default();
    if has_cleartext_prefix(text) { &text[CLEARTEXT_PREFIX.len()..] } else { text }
}

/// Whether `value` names the scheme that stores a password unhashed.
pub fn has_cleartext_prefix(value: &[u8]) -> bool {
    value
        .get(..CLEARTEXT_PREFIX.len())
        .is_some_and(|prefix| prefix.eq_ignore_ascii_case(CLEARTEXT_PREFIX))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entry with one attribute: its name and its value.
    struct TestEntry(&'static str, &'static str);

    impl LdapEntry for TestEntry {
        fn get_normalized_dn(&self) -> &[u8] {
            b"uid=ann"
        }

        fn get_attribute(&self, name: &str) -> Option<&[u8]> {
            (name == self.0).then_some(self.1.as_bytes())
        }

        fn is_uid_trusted(&self) -> bool {
            true
        }
    }

    #[test]
    fn owner_of_an_expired_password_makes_a_forced_change() {
        for (entry, expected_kind) in [
            (TestEntry("pwdReset", "FALSE"), ChangeKind::Voluntary),
            (TestEntry("pwdReset", "TRUE"), ChangeKind::Forced),
            (TestEntry("passwordExpirationTime", "20270601000001Z"), ChangeKind::Voluntary),
            (TestEntry("passwordExpirationTime", "19700101000000Z"), ChangeKind::Forced),
            (TestEntry("krbPasswordExpiration", "20270601000000Z"), ChangeKind::Forced),
        ] {
            let kind = select_modify_kind(Requester::Owner, &entry, "20270601000000Z");
            assert_eq!(kind, expected_kind, "{}: {}", entry.0, entry.1);
        }
    }

    #[test]
    fn padding_that_the_server_ignores_is_not_evaluated() {
        assert_eq!(extract_password(b"password\0gravel tulip owl"), b"password");
        assert_eq!(extract_password(b"{clear}password"), b"password");
        assert_eq!(extract_password(b"{other}password"), b"{other}password");
    }
}
