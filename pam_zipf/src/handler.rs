//! The interface between a password change and the process that runs it.

use libc::c_int;
use pam::module::PamResult;
use std::ffi::{CStr, CString};
use std::io;
use zipf_pam_config::ModuleOptions;
use zipf_proto::{Password, Verdict};

/// The aging fields of a shadow(5) entry. `None` is an empty field. Dates are days since 1970.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShadowEntry {
    pub last_change_date: Option<u64>,
    pub min_age_days: Option<u64>,
    pub max_age_days: Option<u64>,
    pub inactivity_days: Option<u64>,
    pub account_expiry_date: Option<u64>,
    /// Whether the password field is a hash, rather than a placeholder such as `*`.
    pub has_local_hash: bool,
}

/// The state that all pam_zipf lines share during one password change.
#[derive(Clone, Default)]
pub struct ChangeState {
    pub last_check: Option<CheckedPassword>,
    /// The password that was last refused as `popular` or `banned`.
    pub last_refused_password: Option<Password>,
}

#[derive(Clone)]
pub struct CheckedPassword {
    pub password: Password,
    /// The options that it was checked under.
    pub options: ModuleOptions,
    pub verdict: Verdict,
}

/// libpam, the account databases and the process's identity. Unit tests use a scripted one.
pub trait PamHandler {
    /// Returns `PAM_USER`, which need not be UTF-8.
    fn get_account(&mut self) -> PamResult<CString>;
    /// Returns `PAM_SERVICE`.
    fn get_service(&self) -> Vec<u8>;
    /// Whether the application passed `PAM_CHANGE_EXPIRED_AUTHTOK`.
    fn has_expired_flag(&self) -> bool;
    fn is_real_user_root(&self) -> bool;
    /// Returns today's date in UTC, in days since 1970.
    fn get_current_date(&self) -> u64;

    /// Returns `None` if the account has no entry, or if the lookup fails.
    fn get_shadow_entry(&mut self, account: &CStr) -> Option<ShadowEntry>;
    /// Returns the GECOS field, or `None` if NSS reports no such account.
    fn get_gecos(&self, account: &CStr) -> io::Result<Option<Vec<u8>>>;
    /// Returns the content of `/etc/passwd`.
    fn read_passwd_file(&self) -> io::Result<Vec<u8>>;
    /// Returns the text of a file in the system's PAM configuration, or `None` if it is unreadable.
    fn read_service_file(&self, name: &str) -> Option<String>;

    /// Returns `PAM_AUTHTOK`, if a module has set it.
    fn get_new_password(&self) -> Option<Password>;
    /// Prompts for the new password, and stores it in `PAM_AUTHTOK`.
    fn prompt_password(&mut self) -> PamResult<Password>;
    /// Prompts for the new password again. Fails with `PAM_TRY_AGAIN` on a mismatch.
    fn verify_password(&mut self) -> PamResult<()>;
    /// Clears `PAM_AUTHTOK`, so that no later module can store it.
    fn clear_password(&mut self);
    /// Returns `PAM_OLDAUTHTOK`, if a module has set it. Root's reset has none.
    fn get_old_password(&self) -> Option<Password>;
    fn get_change_state(&self) -> ChangeState;
    /// Fails if memory is exhausted.
    fn set_change_state(&mut self, state: ChangeState) -> PamResult<()>;

    /// Returns `english_text` in the caller's language and character set.
    fn translate_message(&self, english_text: &str) -> Vec<u8>;
    /// Shows `message` to the user, unless the application passed `PAM_SILENT`.
    fn show_message(&mut self, message: Vec<u8>);
    /// Writes `message` to syslog.
    fn log_message(&mut self, priority: c_int, message: &str);
}
