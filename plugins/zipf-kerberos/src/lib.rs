//! An MIT Kerberos `pwqual` module, which kadmind and kadmin.local load under the name `zipf`.

#[allow(unsafe_code)]
mod pwqual;

use std::ffi::c_int;
use zipf_plugin::Denial;
use zipf_proto::{ChangeKind, RefusalReason};

// From <kadm5/kadm_err.h>.
const KADM5_PASS_Q_TOOSHORT: c_int = 43_787_542;
const KADM5_PASS_Q_DICT: c_int = 43_787_544;
const KADM5_PASS_Q_GENERIC: c_int = 43_787_577;

/// What the KDC's database says of the principal whose password is being set.
#[derive(Clone, Copy)]
enum PrincipalState {
    /// `addprinc` is creating it.
    Absent,
    Stored {
        /// The flag `needchange`.
        requires_change: bool,
        /// When the password expires, in seconds since 1970. 0 is never.
        expiry_time: u32,
    },
    /// The lookup failed.
    Unknown,
}

/// Kerberos does not identify the requester, so an administrator's `cpw` is the user's own change.
fn select_change_kind(state: PrincipalState, current_time: u64) -> ChangeKind {
    match state {
        // Not counted, so that one initial password can serve many new principals.
        PrincipalState::Absent => ChangeKind::Preview,
        PrincipalState::Stored { requires_change: false, expiry_time }
            if expiry_time == 0 || u64::from(expiry_time) > current_time =>
        {
            ChangeKind::Voluntary
        }
        PrincipalState::Stored { .. } | PrincipalState::Unknown => ChangeKind::Forced,
    }
}

/// Returns the code whose stock message fits best: a remote client receives no other text.
fn select_error_code(denial: &Denial, has_policy: bool) -> c_int {
    let Denial::Refused(refusal) = denial else { return libc::EAGAIN };
    match refusal.reason {
        // Under a policy, the stock message quotes the policy's minimum, which the password meets.
        RefusalReason::TooShort if !has_policy => KADM5_PASS_Q_TOOSHORT,
        RefusalReason::TooLong | RefusalReason::RateLimited => KADM5_PASS_Q_GENERIC,
        _ => KADM5_PASS_Q_DICT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unexpired_password_makes_a_voluntary_change() {
        for (requires_change, expiry_time, expected_kind) in [
            (false, 0, ChangeKind::Voluntary),
            (false, 1001, ChangeKind::Voluntary),
            (false, u32::MAX, ChangeKind::Voluntary),
            (false, 1000, ChangeKind::Forced),
            (true, 0, ChangeKind::Forced),
        ] {
            let state = PrincipalState::Stored { requires_change, expiry_time };
            assert_eq!(select_change_kind(state, 1000), expected_kind);
        }
        assert_eq!(select_change_kind(PrincipalState::Unknown, 1000), ChangeKind::Forced);
        assert_eq!(select_change_kind(PrincipalState::Absent, 1000), ChangeKind::Preview);
    }
}
