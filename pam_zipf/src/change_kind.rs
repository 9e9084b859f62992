//! Determines who is changing the password, and why.

use crate::handler::{PamHandler, ShadowEntry};
use std::ffi::CStr;
use zipf_pam_config::ModuleOptions;
use zipf_proto::{ChangeKind, OnError};

/// The service name that smbd passes to `pam_start`. It is fixed in `source3/auth/pampass.c`.
const SAMBA_SERVICE: &[u8] = b"samba";

/// Returns the kind of the change, and the `on_error` policy that applies to it.
pub fn classify_change(
    pam: &mut impl PamHandler,
    options: &ModuleOptions,
    account: &CStr,
) -> (ChangeKind, OnError) {
    let kind = if !pam.is_real_user_root() {
        // Any user can set the expired flag with `passwd -k`, so the shadow entry decides. That
        // also covers su and sudo, and sshd, which runs plain `passwd` as the user.
        match pam.get_shadow_entry(account) {
            Some(entry) if is_shadow_entry_expired(entry, pam.get_current_date()) => {
                ChangeKind::Forced
            }
            _ => ChangeKind::Voluntary,
        }
    } else if pam.has_expired_flag() {
        ChangeKind::Forced
    } else if pam.get_service() == SAMBA_SERVICE {
        // smbd makes the same call, as root, for a voluntary change, an expired password and an
        // administrator's reset. `Voluntary` keeps the attempt limit binding, and `Rules` keeps an
        // outage from locking out the other two.
        let is_default = options.on_error == OnError::DenyVoluntary;
        return (ChangeKind::Voluntary, if is_default { OnError::Rules } else { options.on_error });
    } else if options.enforce_for_root {
        ChangeKind::EnforcedReset
    } else {
        ChangeKind::Reset
    };
    (kind, options.on_error)
}

/// Whether pam_unix's `check_shadow_expiry` returns `PAM_NEW_AUTHTOK_REQD` on `current_date`.
///
/// Linux-PAM 1.7 ends the maximum age and the inactivity period one day earlier than 1.5. Both
/// boundary days count as expired here, so that neither version locks a user out.
fn is_shadow_entry_expired(entry: ShadowEntry, current_date: u64) -> bool {
    // pam_unix permits neither a login nor a change for an expired account.
    if entry.account_expiry_date.is_some_and(|expiry_date| current_date >= expiry_date) {
        return false;
    }
    // shadow(5): an empty date disables aging, and 0 demands a change.
    let Some(last_change_date) = entry.last_change_date else { return false };
    if last_change_date == 0 {
        return true;
    }
    let Some(max_age_days) = entry.max_age_days else { return false };
    let first_date = last_change_date.saturating_add(max_age_days);
    let last_date = first_date.saturating_add(entry.inactivity_days.unwrap_or(u64::MAX));
    (first_date..=last_date).contains(&current_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shadow_expiry_matches_pam_unix() {
        // The last change, maximum age, inactivity and account expiry, on day 1000. -1 is empty.
        let cases: [([i64; 4], bool); 14] = [
            ([0, -1, -1, -1], true),
            ([0, 90, 0, -1], true),
            ([-1, 90, -1, -1], false),
            ([1, -1, -1, -1], false),
            ([911, 90, -1, -1], false),
            ([910, 90, -1, -1], true),
            ([1000, 0, -1, -1], true),
            ([1001, 0, -1, -1], false),
            ([900, 90, 10, -1], true),
            ([899, 90, 10, -1], false),
            ([0, 90, -1, 1001], true),
            ([0, 90, -1, 1000], false),
            ([900, 90, i64::MAX, -1], true),
            ([i64::MAX, i64::MAX, i64::MAX, -1], false),
        ];
        for (fields, expected) in cases {
            let [last_change_date, max_age_days, inactivity_days, account_expiry_date] =
                fields.map(|field| field.try_into().ok());
            let entry = ShadowEntry {
                last_change_date,
                max_age_days,
                inactivity_days,
                account_expiry_date,
                ..Default::default()
            };
            assert_eq!(is_shadow_entry_expired(entry, 1000), expected, "{fields:?}");
        }
    }
}
