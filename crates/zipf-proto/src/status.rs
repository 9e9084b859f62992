//! What the daemon reports to an administrator. None of it contains a cell, so no password can be
//! tested against it.

use crate::host_stats::{HostStats, LoginCensus, ReasonCounters};
use crate::policy::{HashParams, Policy};
use crate::verdict::RefusalReason;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub version: String,
    /// Empty if the daemon is healthy.
    pub problems: Vec<Problem>,
    pub policy: Policy,
    /// The parameters that the state was created with.
    pub hash_params: HashParams,
    pub local_sketch: SketchStatus,
    pub counters: CheckCounters,
    pub logins: LoginCensus,
    pub fleet: Option<FleetStatus>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    pub code: ProblemCode,
    /// Names the cause, and the remediation where there is one.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProblemCode {
    /// A list is corrupt, missing or unreadable.
    List,
    /// The configuration file is not the active configuration.
    Config,
    /// The last commit failed, or `state.db` is or was corrupt.
    State,
    /// The key file is missing, or is not the key in use.
    Key,
    /// Standard error does not accept writes.
    Log,
    /// The budget of checks with unverified account names is exhausted.
    UnverifiedBudget,
    /// The fleet's database is unavailable.
    FleetUnavailable,
    /// The fleet's policy or one of its lists is not active on this host.
    FleetPolicy,
}

/// A sketch's counters, summed over the active generations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SketchStatus {
    pub submission_count: u64,
    pub accepted_count: u64,
    pub noise_floor: u32,
    /// The noise floor for passwords that the strength model rates as generated.
    pub high_entropy_noise_floor: u32,
    /// The estimate at which threshold mode refuses.
    pub limit: u64,
    /// The newest generation's number, submission count and capacity.
    pub generation_number: u64,
    pub generation_submission_count: u64,
    pub generation_capacity: u64,
}

impl SketchStatus {
    /// Returns the limit for passwords that the strength model rates as generated.
    pub fn compute_high_entropy_limit(&self) -> u64 {
        self.limit.max(self.high_entropy_noise_floor.into())
    }
}

/// The results of this host's checks since its state was created.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckCounters {
    /// Users' own changes, voluntary or forced.
    pub changes: KindCounters,
    pub resets: KindCounters,
    /// Checks of a password that the same account had submitted in the previous 24 hours.
    pub duplicate_count: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KindCounters {
    pub check_count: u64,
    pub refused: ReasonCounters,
    /// The refusals that were not enforced, in audit mode or for root.
    pub would_refuse: ReasonCounters,
}

impl CheckCounters {
    /// Returns the name of every defined reason in display order, then any other stored names.
    pub fn list_reason_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = RefusalReason::iter().map(|reason| reason.as_str()).collect();
        for counters in [&self.changes, &self.resets] {
            for name in counters.refused.0.keys().chain(counters.would_refuse.0.keys()) {
                if !names.contains(&name.as_str()) {
                    names.push(name);
                }
            }
        }
        names
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FleetStatus {
    /// Set while the host falls back to its local sketch.
    pub unavailable_reason: Option<String>,
    /// The latest snapshot of the shared sketch.
    pub sketch: Option<SketchStatus>,
    /// Increments that the database has not acknowledged.
    pub pending_count: u64,
    /// Increments that were lost in a restart or a queue overflow.
    pub dropped_count: u64,
    /// The version of the fleet's policy and lists that is active, or 0 if there is none.
    pub policy_version: u64,
    /// `None` until the database has returned them.
    pub totals: Option<FleetTotals>,
}

/// The sums of the latest reports of a fleet's enrolled hosts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FleetTotals {
    pub host_count: u64,
    pub counters: CheckCounters,
    pub logins: LoginCensus,
}

/// The input of `zipfctl report`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SketchStats {
    pub policy: Policy,
    /// False for a local sketch.
    pub is_fleet: bool,
    pub sketch: SketchStatus,
    /// One or two, oldest first.
    pub generations: Vec<GenerationStats>,
    /// The sum over all hosts if `is_fleet`.
    pub host: HostStats,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GenerationStats {
    pub number: u64,
    /// Unix time, in seconds.
    pub start_time: i64,
    pub submission_count: u64,
    pub accepted_count: u64,
    /// Element `e` is the number of submissions whose estimate was `e`, dummy samples included.
    pub estimate_histogram: Vec<u32>,
    /// Element `k` is the probability that a new password's estimate was at least `k`, averaged
    /// over the submissions.
    pub mean_noise_tail: Vec<f64>,
}
