//! The request to check one new password.

use serde::{Deserialize, Serialize};
use std::fmt;
use zeroize::Zeroizing;

/// A longer password is refused as `too_long`. This is twice Linux-PAM's `PAM_MAX_RESP_SIZE`.
pub const MAX_PASSWORD_BYTES: usize = 1024;

/// The maximum length of an account name: twice glibc's `LOGIN_NAME_MAX`. Real names and service
/// names are truncated to it.
pub const MAX_NAME_BYTES: usize = 512;

/// A password's bytes. They are zeroized on drop, and `Debug` redacts them.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Password(Zeroizing<Vec<u8>>);

impl Password {
    /// Copies at most `MAX_PASSWORD_BYTES + 1` bytes, which suffices to detect an overlong password.
    pub fn new(bytes: &[u8]) -> Self {
        Self(Zeroizing::new(truncate_bytes(bytes, MAX_PASSWORD_BYTES + 1)))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Password(hidden)")
    }
}

fn truncate_bytes(bytes: &[u8], max_length: usize) -> Vec<u8> {
    bytes[..bytes.len().min(max_length)].to_vec()
}

/// Who changes the password, and why. `Display` prints the `kind` field of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    /// The user, whose old password is still valid.
    Voluntary,
    /// The user, whose old password has expired.
    Forced,
    /// Root, who is only warned. The password is evaluated but not counted.
    Reset,
    /// Root, under `enforce_for_root`.
    #[strum(to_string = "reset")]
    EnforcedReset,
    /// `zipfctl check --admin`: like `Reset`, regardless of the setting `enforce_for_root`.
    #[strum(to_string = "reset")]
    ResetPreview,
    /// Only the stateless rules and the lists apply. It is not hashed, counted or logged, so it is
    /// safe for a caller that anyone can reach.
    Preview,
    /// No change: the password has just authenticated. Only a `LoginRequest` may have this kind.
    #[strum(to_string = "login")]
    Login {
        /// The shadow entry's date of the last change, in days since 1970, if there is one.
        change_date: Option<u32>,
    },
}

impl ChangeKind {
    /// Whether it is a user's own change, rather than a reset, a preview or a login.
    pub fn is_user_change(self) -> bool {
        matches!(self, Self::Voluntary | Self::Forced)
    }

    pub fn is_login(self) -> bool {
        matches!(self, Self::Login { .. })
    }

    pub fn is_reset(self) -> bool {
        matches!(self, Self::Reset | Self::EnforcedReset | Self::ResetPreview)
    }
}

/// What a client does when the daemon returns no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum OnError {
    /// Refuses a voluntary change, and treats any other as `Rules` does. It has no spelling: it is
    /// the PAM module's default.
    #[strum(disabled)]
    DenyVoluntary,
    /// Evaluates the stateless rules in the client.
    Rules,
    Allow,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckRequest {
    pub account: Vec<u8>,
    /// The account's Kerberos realm or directory domain, or empty. See `Policy::qualify_account`.
    pub realm: Vec<u8>,
    /// False if the front end lets one user supply another's account name, as Samba does. Such a
    /// check is exempt from the account's attempt limit, and uses `unverified_checks_per_day`.
    pub is_account_verified: bool,
    pub real_name: Vec<u8>,
    pub service: Vec<u8>,
    pub kind: ChangeKind,
    pub password: Password,
    /// The password that was last refused as `popular` or `banned` in this PAM transaction.
    pub last_refused_password: Option<Password>,
    /// The current password, if the front end has it. It is only compared with `password`.
    pub old_password: Option<Password>,
    /// Set by the module's `audit` option: the caller ignores the verdict.
    pub is_advisory: bool,
    /// Set if the host's pam_pwquality refuses the password, whatever the verdict.
    pub is_refused_by_pwquality: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AccountNameError {
    #[error("the account name is empty")]
    Empty,
    #[error("the account name is longer than {MAX_NAME_BYTES} bytes")]
    TooLong,
    #[error("the account name contains a NUL byte")]
    Nul,
}

impl CheckRequest {
    /// Returns a request for a verified account, with no real name.
    pub fn new(account: &[u8], service: &[u8], kind: ChangeKind, password: Password) -> Self {
        Self {
            account: truncate_bytes(account, MAX_NAME_BYTES + 1),
            realm: Vec::new(),
            is_account_verified: true,
            real_name: Vec::new(),
            service: truncate_bytes(service, MAX_NAME_BYTES),
            kind,
            password,
            last_refused_password: None,
            old_password: None,
            is_advisory: false,
            is_refused_by_pwquality: false,
        }
    }

    pub fn with_realm(self, realm: &[u8]) -> Self {
        Self { realm: truncate_bytes(realm, MAX_NAME_BYTES), ..self }
    }

    /// Sets the real name to the first comma-separated subfield of `gecos`.
    pub fn with_real_name(self, gecos: &[u8]) -> Self {
        let real_name = gecos.split(|&byte| byte == b',').next().unwrap_or_default();
        Self { real_name: truncate_bytes(real_name, MAX_NAME_BYTES), ..self }
    }

    /// Fails if the account name is empty, too long, or contains a NUL byte.
    pub fn validate_account(&self) -> Result<(), AccountNameError> {
        match &self.account {
            name if name.is_empty() => Err(AccountNameError::Empty),
            name if name.len() > MAX_NAME_BYTES => Err(AccountNameError::TooLong),
            name if name.contains(&0) => Err(AccountNameError::Nul),
            _ => Ok(()),
        }
    }
}
