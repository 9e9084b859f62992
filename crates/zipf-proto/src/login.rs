//! The check of a password that has just authenticated its account.

use crate::check::CheckRequest;
use crate::verdict::{Refusal, RefusalReason};
use serde::{Deserialize, Serialize};
use std::time::{SystemTime, UNIX_EPOCH};

const SECONDS_PER_DAY: i64 = 86_400;

/// Days since 1970 in UTC, as in shadow(5).
pub type Date = u32;

pub fn get_current_date() -> Date {
    let elapsed = UNIX_EPOCH.elapsed().expect("Linux rejects a system time before 1970");
    convert_to_date(elapsed.as_secs() as i64)
}

/// Returns the date of `unix_time`, which is in seconds and not negative.
pub fn convert_to_date(unix_time: i64) -> Date {
    (unix_time / SECONDS_PER_DAY) as Date
}

/// What a login with a weak password causes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LoginAction {
    Audit,
    Warn,
    /// Warns, and forces a change after `login_grace_days`.
    Expire,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoginRequest {
    /// Its kind is `Login`.
    pub check: CheckRequest,
    /// The date of the login.
    pub date: Date,
    /// The time until which the caller can show the verdict, or `None` if it shows no messages.
    pub display_deadline: Option<SystemTime>,
    /// Whether the user could complete a forced change in this login.
    pub can_change_password: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LoginVerdict {
    /// The user is shown nothing. The password may still be weak.
    Continue,
    Warn {
        refusal: Refusal,
        /// The days until a change is forced, if one will be.
        remaining_days: Option<u32>,
    },
    Expire(Refusal),
}

/// An account whose password was weak at its latest login.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WeakAccount {
    pub account: Vec<u8>,
    pub reason: RefusalReason,
    pub login_date: Date,
    /// The date from which a change is forced.
    pub deadline: Option<Date>,
}
