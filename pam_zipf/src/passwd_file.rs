//! Looks up an account in `/etc/passwd`. `pam_modutil_check_user_in_passwd` would do so, but
//! Linux-PAM 1.4.0 lacks it, and it reports a read error as an absent account.

use crate::handler::PamHandler;
use std::ffi::CStr;

/// False if the file is unreadable, so that a failure skips no check.
pub fn is_absent_from_passwd_file(pam: &impl PamHandler, account: &CStr) -> bool {
    pam.read_passwd_file()
        .is_ok_and(|content| find_local_gecos(&content, account.to_bytes()).is_none())
}

/// Returns the GECOS field of `account` in the passwd(5) file `content`, or `None` if it is absent.
pub fn find_local_gecos<'a>(content: &'a [u8], account: &[u8]) -> Option<&'a [u8]> {
    content.split(|&byte| byte == b'\n').find_map(|line| {
        // glibc ignores leading whitespace.
        let mut fields = line.trim_ascii_start().split(|&byte| byte == b':');
        (fields.next()? == account).then(|| fields.nth(3).unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::find_local_gecos;

    #[test]
    fn lookup_matches_only_complete_account_name() {
        let content = b"root:x:0:0::/:/bin/sh\n anna:x:1:1:Anna Berg,,,:/:/bin/sh\nn\xe4me:x:2:2";
        assert_eq!(find_local_gecos(content, b"anna"), Some(&b"Anna Berg,,,"[..]));
        assert_eq!(find_local_gecos(content, b"n\xe4me"), Some(&b""[..]));
        for account in ["ann", "annab", "root:x", "x"] {
            assert_eq!(find_local_gecos(content, account.as_bytes()), None, "{account}");
        }
    }
}
