//! The function with which a host counts, `zipf.count_submissions`.

use crate::error::FleetError;
use crate::host_client::HostClient;
use crate::snapshot::parse_snapshot;
use tokio_postgres::types::Type;
use zipf_proto::{Date, HashParams};
use zipf_sketch::ActiveGenerations;

/// The maximum number of requests in one call. The schema enforces it.
pub const MAX_CALL_SIZE: usize = 128;

/// What every host of a fleet must have in common, so that their fingerprints are equal.
#[derive(Clone, Copy, PartialEq)]
pub struct SketchIdentity {
    pub key_check: [u8; 32],
    pub hash_params: HashParams,
}

pub(crate) struct CountCall<'a> {
    pub identity: SketchIdentity,
    /// Random for each run of the daemon, whose sequence numbers start at 1.
    pub stream_id: i64,
    /// Each request with its sequence number.
    pub requests: &'a [(i64, CountRequest)],
    /// The stream's running total, or 0 if the database has it.
    pub accepted_count: i64,
    /// The snapshot that the caller has.
    pub snapshot_number: Option<i64>,
}

/// It does not implement `Debug`, so that the fingerprint cannot be logged.
#[derive(Clone, Copy)]
pub struct CountRequest {
    pub fingerprint: [u8; 32],
    /// The same for an account and a password on every host that has the key.
    pub dedup_key: [u8; 16],
    /// False to query the estimate without counting.
    pub is_increment: bool,
    /// The same for an account on every host that has the key.
    pub account_key: [u8; 16],
    pub event: AccountEvent,
    /// A change is not counted if its account has had this many attempts. 0 disables the limit.
    pub attempt_limit: u32,
}

/// The effect of a request on the record of whether the account's password has been counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccountEvent {
    None,
    Change,
    /// It is counted only if the password that was set on this date has not been.
    Login {
        change_date: Option<Date>,
    },
    Reset,
}

impl AccountEvent {
    /// Returns the event's number in `count.sql`, and its date.
    fn encode_event(self) -> (i32, Option<i32>) {
        match self {
            Self::None => (0, None),
            Self::Change => (1, None),
            Self::Login { change_date } => (2, change_date.and_then(|date| date.try_into().ok())),
            Self::Reset => (3, None),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CountOutcome {
    /// A query, or a duplicate of a submission from this host or another.
    NotCounted,
    Counted,
    /// Not counted, because the account has reached its attempt limit.
    RateLimited,
}

#[derive(Clone, Copy)]
pub struct CountResult {
    pub estimate: u32,
    pub outcome: CountOutcome,
}

pub(crate) struct CountResponse {
    /// Shorter than the requests if the host reached its hourly allowance.
    pub results: Vec<CountResult>,
    pub snapshot_number: i64,
    pub new_snapshot: Option<ActiveGenerations>,
    pub submissions_since_snapshot: u64,
}

impl HostClient {
    /// Fails unless the host is enrolled and the fleet has `identity`. It counts nothing.
    pub fn verify_identity(&mut self, identity: SketchIdentity) -> Result<(), FleetError> {
        let call = CountCall {
            identity,
            stream_id: 0,
            requests: &[],
            accepted_count: 0,
            snapshot_number: None,
        };
        self.count_submissions(&call).map(drop)
    }

    /// Sends `call` in one round trip and one transaction, which has committed when this returns.
    pub(crate) fn count_submissions(
        &mut self,
        call: &CountCall<'_>,
    ) -> Result<CountResponse, FleetError> {
        let requests = || call.requests.iter().map(|(_, request)| request);
        let numbers = call
            .requests
            .iter()
            .map(|(number, request)| if request.is_increment { *number } else { 0 });
        let (events, change_dates): (Vec<_>, Vec<_>) =
            requests().map(|request| request.event.encode_event()).collect();
        let row = self.call_function(
            "count_submissions",
            &[
                (&&call.identity.key_check[..], Type::BYTEA),
                (&(call.identity.hash_params.memory_kib as i32), Type::INT4),
                (&(call.identity.hash_params.passes as i32), Type::INT4),
                (&call.stream_id, Type::INT8),
                (&call.accepted_count, Type::INT8),
                (&call.snapshot_number, Type::INT8),
                (&Vec::from_iter(numbers), Type::INT8_ARRAY),
                (
                    &Vec::from_iter(requests().map(|request| &request.fingerprint[..])),
                    Type::BYTEA_ARRAY,
                ),
                (
                    &Vec::from_iter(requests().map(|request| &request.dedup_key[..])),
                    Type::BYTEA_ARRAY,
                ),
                (&events, Type::INT4_ARRAY),
                (
                    &Vec::from_iter(requests().map(|request| &request.account_key[..])),
                    Type::BYTEA_ARRAY,
                ),
                (&change_dates, Type::INT4_ARRAY),
                (
                    &Vec::from_iter(requests().map(|request| i64::from(request.attempt_limit))),
                    Type::INT8_ARRAY,
                ),
            ],
        )?;
        let (estimates, outcomes): (Vec<i32>, Vec<i32>) =
            (row.try_get("estimates")?, row.try_get("outcomes")?);
        let results = estimates.into_iter().zip(outcomes).take(call.requests.len()).map(
            |(estimate, outcome)| {
                let outcome = match outcome {
                    1 => CountOutcome::Counted,
                    2 => CountOutcome::RateLimited,
                    _ => CountOutcome::NotCounted,
                };
                CountResult { estimate: estimate.unsigned_abs(), outcome }
            },
        );
        let new_snapshot = row.try_get::<_, Option<&str>>("new_snapshot")?.map(|json| {
            parse_snapshot(json).ok_or_else(|| FleetError::Database("malformed snapshot".into()))
        });
        Ok(CountResponse {
            results: results.collect(),
            snapshot_number: row.try_get("snapshot_number")?,
            new_snapshot: new_snapshot.transpose()?,
            submissions_since_snapshot: row
                .try_get::<_, i32>("since_snapshot")?
                .unsigned_abs()
                .into(),
        })
    }
}
