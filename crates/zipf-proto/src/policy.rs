//! The configuration values that the daemon reports to its clients.

use crate::check::{ChangeKind, CheckRequest};
use crate::login::LoginAction;
use crate::pattern::WeakPattern;
use crate::threshold::Threshold;
use crate::verdict::{Enforcement, Refusal, RefusalReason};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// The valid capacities of a generation, in submissions. The maximum needs 512 MiB of cells.
pub const CAPACITY_RANGE: RangeInclusive<u64> = 1..=1 << 24;

/// The maximum length of `help_text`: Linux-PAM's `PAM_MAX_MSG_SIZE`.
pub const MAX_HELP_TEXT_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PopularityMode {
    /// Wang et al., appendix B: refuses a password that a fraction of the accounts has submitted.
    Threshold,
    /// Malone and Maher, section 6: refuses with a probability that increases with popularity.
    Metropolis,
}

/// The settings that a reload applies. Each field has the name of its key in `zipfd.toml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub mode: PopularityMode,
    pub threshold: Threshold,
    /// False in audit mode.
    pub enforce: bool,
    /// In characters.
    pub min_length: u32,
    /// 0 disables the strength model.
    pub min_guesses: u64,
    pub site_words: Vec<String>,
    /// Counted checks for each verified account. 0 disables the limit.
    pub attempts_per_day: u32,
    /// Counted checks for all unverified account names together. 0 disables the limit.
    pub unverified_checks_per_day: u32,
    /// The minimum edit distance from the old password. 0 disables the comparison.
    pub min_old_distance: u32,
    pub enforce_for_root: bool,
    /// One line, which follows each refusal's message. It may be empty.
    pub help_text: String,
    pub login_action: LoginAction,
    /// The days from the first warning to the forced change, under `LoginAction::Expire`.
    pub login_grace_days: u32,
    /// Whether the daemon logs and lists the accounts whose password is weak at login.
    pub list_weak_accounts: bool,
    /// The realms whose accounts are distinct from those of the same name elsewhere.
    pub separate_realms: Vec<String>,
}

impl Policy {
    /// Returns the name under which `account` is counted: `name@realm` in lower-case realm if its
    /// realm is in `separate_realms`, and otherwise `account`. If `realm` is empty, the realm is
    /// the part of `account` after its last `@`.
    pub fn qualify_account(&self, account: &[u8], realm: &[u8]) -> Vec<u8> {
        let (name, realm) = match account.iter().rposition(|&byte| byte == b'@') {
            Some(offset) if realm.is_empty() => (&account[..offset], &account[offset + 1..]),
            _ => (account, realm),
        };
        let is_separate = !realm.is_empty()
            && self
                .separate_realms
                .iter()
                .any(|listed| listed.as_bytes().eq_ignore_ascii_case(realm));
        if is_separate {
            [name, b"@", &realm.to_ascii_lowercase()].concat()
        } else {
            account.into()
        }
    }

    /// Returns `kind`, with the setting `enforce_for_root` applied.
    pub fn resolve_kind(&self, kind: ChangeKind) -> ChangeKind {
        match kind {
            ChangeKind::Reset if self.enforce_for_root => ChangeKind::EnforcedReset,
            _ => kind,
        }
    }

    pub fn select_enforcement(&self, check: &CheckRequest) -> Enforcement {
        match self.resolve_kind(check.kind) {
            _ if !self.enforce || check.is_advisory => Enforcement::Audit,
            ChangeKind::Reset | ChangeKind::ResetPreview => Enforcement::Warn,
            _ => Enforcement::Refuse,
        }
    }

    pub fn build_refusal(&self, reason: RefusalReason, pattern: Option<WeakPattern>) -> Refusal {
        Refusal { reason, pattern, min_length: self.min_length, help_text: self.help_text.clone() }
    }
}

/// The cost parameters of the fingerprint's Argon2id. States and bundles store the field names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HashParams {
    pub memory_kib: u32,
    pub passes: u32,
}
