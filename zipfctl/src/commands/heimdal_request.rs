//! Parses the three lines that Heimdal sends to an external check.

use zipf_proto::{ChangeKind, CheckRequest, MAX_PASSWORD_BYTES, Password};

/// Returns `None` if `request` is malformed.
pub fn parse_request(request: &[u8]) -> Option<CheckRequest> {
    let mut lines = request.splitn(3, |&byte| byte == b'\n');
    let principal = lines.next()?.strip_prefix(b"principal: ")?;
    let password = lines.next()?.strip_prefix(b"new-password: ")?;
    // A request with an overlong password may have been truncated before its last line.
    let is_terminated = matches!(lines.next(), Some(b"end\n" | b"end"));
    // Without the realm, it is the name that PAM reports for the same person.
    let (account, realm) = match principal.iter().rposition(|&byte| byte == b'@') {
        Some(offset) => (&principal[..offset], &principal[offset + 1..]),
        None => (principal, &[][..]),
    };
    (is_terminated || password.len() > MAX_PASSWORD_BYTES).then(|| {
        CheckRequest::new(account, b"heimdal", ChangeKind::Voluntary, Password::new(password))
            .with_realm(realm)
    })
}
