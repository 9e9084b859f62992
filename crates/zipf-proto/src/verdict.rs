//! The result of a check.

use crate::pattern::WeakPattern;
use serde::{Deserialize, Serialize};

/// Why a password is refused. The names are released: logs, JSON, metrics and `state.db` use them.
/// The declaration order is only the display order; `zipf-engine` defines the precedence.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RefusalReason {
    RateLimited,
    TooShort,
    TooLong,
    Banned,
    SiteWord,
    Guessable,
    Similar,
    Popular,
    OldPassword,
    /// The host's pam_pwquality refused it.
    Pwquality,
}

impl RefusalReason {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// Iterates over all reasons, in display order.
    pub fn iter() -> impl Iterator<Item = Self> + Clone {
        <Self as strum::VariantArray>::VARIANTS.iter().copied()
    }

    /// Returns the English message for the user. `%u` is the placeholder for `min_length`.
    pub fn get_message_template(self) -> &'static str {
        match self {
            Self::RateLimited => {
                "Too many new passwords were tried for this account today. Try again tomorrow."
            }
            Self::TooShort => "The password is too short. Use at least %u characters.",
            Self::TooLong => "The password is too long. Use at most 1024 bytes.",
            Self::Banned => {
                "The password is on a list of leaked or banned passwords. Choose another."
            }
            Self::SiteWord => {
                "The password is mostly your name, or a name tied to this site. Choose another."
            }
            Self::Guessable => "The password is too easy to guess. Try a few unrelated words.",
            Self::Similar => {
                "The password is too similar to the one just refused. Choose something new."
            }
            Self::Popular => {
                "The password is too popular. Choose one that others would not think of."
            }
            Self::OldPassword => {
                "The password is too similar to your current one. Choose something new."
            }
            Self::Pwquality => "The password does not meet this host's quality rules.",
        }
    }
}

/// A reason, and the details that its message needs. It contains no count, which would tell one
/// user about the others.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub reason: RefusalReason,
    /// Shown to the user, and never logged.
    pub pattern: Option<WeakPattern>,
    /// The active `min_length`, in characters.
    pub min_length: u32,
    /// The active `help_text`.
    pub help_text: String,
}

impl Refusal {
    /// Returns the most specific English message. `%u` is the placeholder for `min_length`.
    pub fn get_message_template(&self) -> &'static str {
        self.pattern.map_or(self.reason.get_message_template(), WeakPattern::get_message_template)
    }
}

/// The result that a client receives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Accept,
    /// Root may store the password, and is shown why a user could not.
    Warn(Refusal),
    Refuse(Refusal),
}

impl Verdict {
    /// Returns what the caller is shown, or `None` for `Accept`.
    pub fn get_refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Accept => None,
            Self::Warn(refusal) | Self::Refuse(refusal) => Some(refusal),
        }
    }

    /// Returns the reason of [`Self::get_refusal`].
    pub fn get_reason(&self) -> Option<RefusalReason> {
        self.get_refusal().map(|refusal| refusal.reason)
    }
}

/// The effect of a refusal on one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Refuse,
    /// Root is shown the reason, and the password is stored.
    Warn,
    /// The reason is only logged and counted.
    Audit,
}

/// The result that the daemon logs and counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub verdict: Verdict,
    /// A refusal that was not enforced, because of audit mode or because root set the password.
    pub suppressed_reason: Option<RefusalReason>,
}

impl Decision {
    /// Returns the decision on a password that has `refusal`, or none.
    pub fn new(refusal: Option<Refusal>, enforcement: Enforcement) -> Self {
        let reason = refusal.as_ref().map(|refusal| refusal.reason);
        match enforcement {
            Enforcement::Refuse => Self {
                verdict: refusal.map_or(Verdict::Accept, Verdict::Refuse),
                suppressed_reason: None,
            },
            Enforcement::Warn => Self {
                verdict: refusal.map_or(Verdict::Accept, Verdict::Warn),
                suppressed_reason: reason,
            },
            Enforcement::Audit => Self { verdict: Verdict::Accept, suppressed_reason: reason },
        }
    }

    /// Returns the reason that keeps the password from being stored, if there is one.
    pub fn get_enforced_reason(&self) -> Option<RefusalReason> {
        match &self.verdict {
            Verdict::Refuse(refusal) => Some(refusal.reason),
            Verdict::Accept | Verdict::Warn(_) => None,
        }
    }

    /// Returns the reason for which enforcement refuses or would refuse the password.
    pub fn get_reason(&self) -> Option<RefusalReason> {
        self.get_enforced_reason().or(self.suppressed_reason)
    }
}
