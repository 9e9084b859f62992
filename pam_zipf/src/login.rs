//! The `auth` and `account` lines, which have a password in use checked.
//!
//! The `auth` line only saves the password: it also runs for a locked account, where any message or
//! delay would confirm a guess. The `account` line runs once authentication has succeeded.

use crate::handler::{PamHandler, ShadowEntry};
use crate::libpam::{PamContext, SavedLogin};
use crate::messages;
use libc::LOG_DEBUG;
use pam::constants::PamResultCode::{self, PAM_IGNORE, PAM_NEW_AUTHTOK_REQD};
use std::io::{self, IsTerminal};
use std::time::{Duration, SystemTime};
use zipf_client::{Client, substitute_placeholder, translate_refusal};
use zipf_pam_config::ModuleOptions;
use zipf_proto::{ChangeKind, CheckRequest, LoginRequest, LoginVerdict, Refusal};

/// Keeps the delay of a hung daemon under 250 ms, and allows for a hash and two commits.
const TIMEOUT: Duration = Duration::from_millis(220);
/// The part of `TIMEOUT` that is reserved for the daemon's last commit and its response.
const RESPONSE_MARGIN: Duration = Duration::from_millis(30);

/// Saves the password that the modules above have accepted. zipfd admits only root, so nothing is
/// saved in another process, such as a screen locker.
pub fn save_password(pam: &mut PamContext<'_>) {
    let password = pam.get_new_password().filter(|password| !password.as_bytes().is_empty());
    if nix::unistd::geteuid().is_root() {
        let login = password
            .and_then(|password| Some(SavedLogin { password, account: pam.get_account().ok()? }));
        pam.set_saved_login(login);
    }
}

/// Returns `PAM_NEW_AUTHTOK_REQD` if the password must be changed. Otherwise, and after any error,
/// it returns `PAM_IGNORE`.
pub fn check_saved_password(pam: &mut PamContext<'_>, options: &ModuleOptions) -> PamResultCode {
    let Some(SavedLogin { account, password }) = pam.take_saved_login() else { return PAM_IGNORE };
    if pam.get_account().as_ref() != Ok(&account) {
        return PAM_IGNORE;
    }
    let (date, shadow_entry) = (pam.get_current_date(), pam.get_shadow_entry(&account));
    let change_date = shadow_entry.and_then(|entry| entry.last_change_date?.try_into().ok());
    let gecos = pam.get_gecos(&account).ok().flatten().unwrap_or_default();
    let check = CheckRequest::new(
        account.as_bytes(),
        &pam.get_service(),
        ChangeKind::Login { change_date },
        password,
    );
    let can_show_message = !pam.is_silent() && !options.audit;
    let request = LoginRequest {
        check: check.with_real_name(&gecos),
        date: date as u32,
        display_deadline: can_show_message.then(|| SystemTime::now() + TIMEOUT - RESPONSE_MARGIN),
        can_change_password: shadow_entry.is_some_and(|entry| is_change_permitted(entry, date))
            && can_prompt_user(pam),
    };
    match Client::new(&options.socket, TIMEOUT).check_login(request) {
        Ok(LoginVerdict::Continue) => {}
        Ok(LoginVerdict::Warn { refusal, remaining_days }) => {
            show_warning(pam, &refusal);
            if let Some(day_count) = remaining_days {
                let template = pam.translate_message(messages::REMAINING_DAYS);
                pam.show_message(substitute_placeholder(
                    template,
                    b"%u",
                    day_count.to_string().as_bytes(),
                ));
            }
        }
        Ok(LoginVerdict::Expire(refusal)) => {
            show_warning(pam, &refusal);
            pam.show_message(pam.translate_message(messages::CHANGE_REQUIRED));
            return PAM_NEW_AUTHTOK_REQD;
        }
        Err(error) if options.debug => {
            pam.log_message(LOG_DEBUG, &format!("login not checked: {error}"))
        }
        Err(_) => {}
    }
    PAM_IGNORE
}

fn show_warning(pam: &mut impl PamHandler, refusal: &Refusal) {
    let explanation = translate_refusal(refusal, |text| pam.translate_message(text));
    pam.show_message(substitute_placeholder(
        pam.translate_message(messages::WEAK_LOGIN),
        b"%s",
        &explanation,
    ));
    if !refusal.help_text.is_empty() {
        pam.show_message(refusal.help_text.clone().into_bytes());
    }
}

/// Whether pam_unix stores the password, and its minimum age has passed on `current_date`. A
/// directory has rules of its own, and could refuse a forced change.
fn is_change_permitted(entry: ShadowEntry, current_date: u64) -> bool {
    let first_date =
        entry.last_change_date.unwrap_or(0).saturating_add(entry.min_age_days.unwrap_or(0));
    entry.has_local_hash && current_date >= first_date
}

/// sshd can prompt during keyboard-interactive authentication, in a process that it gives the title
/// `USER [pam]`. After password authentication, it ends a session that has no terminal instead.
fn can_prompt_user(pam: &impl PamHandler) -> bool {
    if pam.get_service() != b"sshd" {
        return io::stdin().is_terminal();
    }
    let title = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    title
        .split(|&byte| byte == 0)
        .next()
        .is_some_and(|title| title.trim_ascii_end().ends_with(b" [pam]"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn change_needs_local_hash_and_minimum_age() {
        for (has_local_hash, last_change_date, min_age_days, expected) in [
            (true, Some(1000), None, true),
            (true, Some(999), Some(1), true),
            (true, Some(1000), Some(1), false),
            (true, None, Some(99_999), false),
            (true, Some(1001), Some(0), false),
            (false, Some(1), None, false),
        ] {
            let entry = ShadowEntry {
                has_local_hash,
                last_change_date,
                min_age_days,
                ..Default::default()
            };
            assert_eq!(is_change_permitted(entry, 1000), expected, "{entry:?}");
        }
    }
}
