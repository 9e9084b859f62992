//! The effect of the policy on the users of a host, or of all hosts of a fleet.

use crate::login::Date;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The lower bounds of the length buckets after the first, in characters: the minimum lengths that
/// NIST, PCI DSS, CIS and STIG have required. They are part of the state's format.
pub const LENGTH_BOUNDS: [u32; 6] = [8, 10, 12, 14, 15, 16];
/// The lower bounds of the guess number buckets after the first: powers of ten, and the default of
/// `min_guesses`. They are part of the state's format.
pub const GUESS_BOUNDS: [u64; 6] = [10_000, 100_000, 300_000, 1_000_000, 10_000_000, 100_000_000];

/// The variance of the noise that one batch adds to each cell of a [`StrengthHistogram`].
pub const BATCH_NOISE_VARIANCE: f64 = 4.0;

/// Counts by the name of the reason. A state can contain names that this version does not define.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReasonCounters(pub BTreeMap<String, u64>);

impl ReasonCounters {
    /// Returns 0 if `reason_name` is absent.
    pub fn get_count(&self, reason_name: &str) -> u64 {
        self.0.get(reason_name).copied().unwrap_or(0)
    }

    pub fn sum_counts(&self) -> u64 {
        self.0.values().sum()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HostStats {
    pub host_name: String,
    pub period: PolicyPeriod,
    /// The days that had a change, oldest first.
    pub days: Vec<(Date, ChangeTotals)>,
    pub histogram: StrengthHistogram,
    pub logins: LoginCensus,
}

/// Users' own changes. Root's resets and logins are excluded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeTotals {
    pub check_count: u64,
    /// The checks that were refused, or in audit mode would have been. Each has one reason.
    pub refused: ReasonCounters,
}

/// The changes since a setting that affects verdicts last changed. `enforce` is not one of those.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PolicyPeriod {
    /// `None` if there has been no check.
    pub start_date: Option<Date>,
    pub totals: ChangeTotals,
    /// The expected number of `popular` refusals if no two users had the same password.
    pub expected_noise_count: f64,
}

/// Submissions by length and guess number. Every cell has zero-mean noise, and can be negative.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StrengthHistogram {
    /// The exact number of submissions in all cells.
    pub sample_count: u64,
    pub batch_count: u64,
    /// Indexed by length bucket, and then by guess number bucket.
    pub cells: [[i64; GUESS_BOUNDS.len() + 1]; LENGTH_BOUNDS.len() + 1],
    /// The submissions that would be refused under any `min_length` and `min_guesses`. They are
    /// not in `cells`.
    pub other_refusal_count: i64,
}

impl StrengthHistogram {
    /// Adds one submission: its length in characters and its guess number, or `None` if it is
    /// refused for another reason.
    pub fn add_sample(&mut self, strength: Option<(u32, f64)>) {
        self.sample_count += 1;
        let Some((length, guesses)) = strength else { return self.other_refusal_count += 1 };
        let length_index = LENGTH_BOUNDS.partition_point(|&bound| bound <= length);
        let guess_index = GUESS_BOUNDS.partition_point(|&bound| bound as f64 <= guesses);
        self.cells[length_index][guess_index] += 1;
    }

    /// Iterates over `cells`, and then `other_refusal_count`.
    pub fn iter_cells_mut(&mut self) -> impl Iterator<Item = &mut i64> {
        self.cells.iter_mut().flatten().chain([&mut self.other_refusal_count])
    }
}

/// The passwords in use: one for each account that logged in during a period of 30 days.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoginCensus {
    /// True for the sum over a fleet's hosts, in which an account counts once for each host.
    pub is_fleet: bool,
    /// `None` if there has been no login.
    pub start_date: Option<Date>,
    pub account_count: u64,
    /// The accounts whose password is weak, by reason.
    pub weak: ReasonCounters,
}
