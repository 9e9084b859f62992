//! The queue of requests for the fleet's database, and the thread that sends them.
//!
//! Every increment goes through the queue, whether or not a check still waits for its estimate.
//! It is removed only when the database has responded, and its sequence number makes a
//! retransmission idempotent.

use crate::count_call::{
    CountCall, CountRequest, CountResponse, CountResult, MAX_CALL_SIZE, SketchIdentity,
};
use crate::database_url::DatabaseUrl;
use crate::error::FleetError;
use crate::host_client::HostClient;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zipf_sketch::ActiveGenerations;

/// The maximum wait for the database, so that a stalled one delays a change by under a second.
pub const QUERY_TIMEOUT: Duration = Duration::from_millis(900);
/// The minimum wait, for when queueing on this host has already consumed `QUERY_TIMEOUT`.
const MIN_QUERY_TIMEOUT: Duration = Duration::from_millis(90);
/// About 9 MiB. Further increments are dropped.
const MAX_QUEUE_LENGTH: usize = 100_000;
/// Acceptances are sent with the next request, or on their own after this delay.
const FLUSH_DELAY: Duration = Duration::from_millis(200);
/// The connection stays open for this long after a submission, which covers its acceptance. A call
/// without one closes it at once, so that a large fleet needs few connections.
const IDLE_TIMEOUT: Duration = Duration::from_millis(300);
/// Applies instead while the server has spare connections: a new one costs ten times a call.
const EXTENDED_IDLE_TIMEOUT: Duration = Duration::from_mins(1);
const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
const MAX_BACKOFF: Duration = Duration::from_secs(3);
/// Applies while the database rejects the host, which lasts until an administrator acts.
const MAX_REJECTION_BACKOFF: Duration = Duration::from_secs(45);

/// What this host knows of the fleet.
#[derive(Clone, Default)]
pub struct FleetState {
    /// `None` until the first response.
    pub snapshot: Option<Arc<ActiveGenerations>>,
    pub submissions_since_snapshot: u64,
    /// Set while the host falls back to its local sketch.
    pub unavailable_reason: Option<String>,
    /// Increments in the queue.
    pub pending_count: u64,
    /// Increments that were lost in a restart or a queue overflow.
    pub dropped_count: u64,
}

#[derive(Default)]
struct SharedState {
    fleet: FleetState,
    /// Requests with their sequence numbers, ascending.
    queue: VecDeque<(i64, CountRequest)>,
    last_sequence_number: i64,
    /// The results of the latest `submit_requests` call, by sequence number.
    results: Vec<(i64, CountResult)>,
    /// The running total for this run of the daemon.
    accepted_count: i64,
    started_call_count: u64,
    finished_call_count: u64,
    /// Set to make the sender call the database even if the queue is empty.
    is_refresh_requested: bool,
}

pub struct Replicator {
    state: Mutex<SharedState>,
    state_changed: Condvar,
}

impl Replicator {
    /// Starts the sender thread, which connects in the background and runs until the process
    /// exits. `dropped_count` is the total from earlier runs.
    pub fn start_sender(
        url: DatabaseUrl,
        identity: SketchIdentity,
        dropped_count: u64,
    ) -> std::io::Result<Arc<Self>> {
        let fleet = FleetState { dropped_count, ..FleetState::default() };
        let state = SharedState { fleet, is_refresh_requested: true, ..SharedState::default() };
        let replicator = Arc::new(Self { state: Mutex::new(state), state_changed: Condvar::new() });
        let sender = replicator.clone();
        std::thread::Builder::new()
            .name("fleet".into())
            .spawn(move || sender.run_sender(&url, identity))?;
        Ok(replicator)
    }

    /// Queues at most [`MAX_CALL_SIZE`] requests, and returns a result for each that the database
    /// answers within `QUERY_TIMEOUT` of `ready_time`. Only one thread may call it.
    pub fn submit_requests(
        &self,
        requests: &[Option<CountRequest>],
        ready_time: Instant,
    ) -> Vec<Option<CountResult>> {
        let mut state = self.state.lock();
        state.results.clear();
        let numbers =
            Vec::from_iter(requests.iter().map(|&request| state.enqueue_request(request?)));
        if let Some(&last_number) = numbers.iter().flatten().last() {
            let deadline = (ready_time + QUERY_TIMEOUT).max(Instant::now() + MIN_QUERY_TIMEOUT);
            self.wait_for_database(&mut state, deadline, |state| {
                state.is_acknowledged(last_number)
            });
        }
        let find_result = |number| state.results.iter().find(|entry| entry.0 == number);
        numbers.into_iter().map(|number| Some(find_result(number?)?.1)).collect()
    }

    /// Waits at most `QUERY_TIMEOUT` for a new call and for the requests that are already queued.
    pub fn refresh_state(&self) {
        let mut state = self.state.lock();
        state.is_refresh_requested = true;
        let (call_count, last_number) = (state.started_call_count, state.last_sequence_number);
        self.wait_for_database(&mut state, Instant::now() + QUERY_TIMEOUT, |state| {
            state.finished_call_count > call_count && state.is_acknowledged(last_number)
        });
    }

    pub fn add_acceptances(&self, count: usize) {
        self.state.lock().accepted_count += count as i64;
        self.state_changed.notify_all();
    }

    /// Returns the last known state, without contacting the database.
    pub fn get_state(&self) -> FleetState {
        self.state.lock().fleet.clone()
    }

    /// Returns at once if the database is known to be unavailable, and marks it so on a timeout.
    fn wait_for_database(
        &self,
        state: &mut MutexGuard<'_, SharedState>,
        deadline: Instant,
        is_done: impl Fn(&SharedState) -> bool,
    ) {
        self.state_changed.notify_all();
        let is_waiting = |state: &mut SharedState| state.is_available() && !is_done(state);
        self.state_changed.wait_while_until(state, is_waiting, deadline);
        if is_waiting(state) {
            state.set_unavailable_reason(Some(FleetError::TimedOut.to_string()));
        }
    }

    fn run_sender(&self, url: &DatabaseUrl, identity: SketchIdentity) -> ! {
        let (mut client, mut close_time, mut can_extend) = (None, Instant::now(), false);
        let stream_id = rand::random();
        let (mut sent_accepted_count, mut snapshot_number, mut backoff) =
            (0, None, INITIAL_BACKOFF);
        let mut state = self.state.lock();
        loop {
            let is_idle = |state: &mut SharedState| {
                !state.needs_call() && state.accepted_count == sent_accepted_count
            };
            self.state_changed.wait_while_until(&mut state, is_idle, close_time);
            if is_idle(&mut state) && std::mem::take(&mut can_extend) {
                let has_spare =
                    |client: &mut HostClient| client.has_spare_connections().unwrap_or(false);
                if MutexGuard::unlocked(&mut state, || client.as_mut().is_some_and(has_spare)) {
                    close_time += EXTENDED_IDLE_TIMEOUT;
                    continue;
                }
            }
            if is_idle(&mut state) {
                MutexGuard::unlocked(&mut state, || client = None);
                self.state_changed.wait_while(&mut state, is_idle);
            }
            self.state_changed.wait_while_for(&mut state, |state| !state.needs_call(), FLUSH_DELAY);
            state.is_refresh_requested = false;
            state.started_call_count += 1;
            let requests = Vec::from_iter(state.queue.iter().take(MAX_CALL_SIZE).copied());
            let total_accepted_count = state.accepted_count;
            // The database caps the total by the submissions that it has, so a backlog needs it again.
            let is_unchanged = requests.is_empty() && total_accepted_count == sent_accepted_count;
            let accepted_count = if is_unchanged { 0 } else { total_accepted_count };
            let call = CountCall {
                identity,
                stream_id,
                requests: &requests,
                accepted_count,
                snapshot_number,
            };

            let response =
                MutexGuard::unlocked(&mut state, || call_with_reconnect(&mut client, url, &call));
            state.finished_call_count += 1;
            if !requests.is_empty() {
                (close_time, can_extend) = (Instant::now() + IDLE_TIMEOUT, true);
            }
            // After an error, the next call may reach another server, whose numbers differ.
            snapshot_number = response.as_ref().ok().map(|response| response.snapshot_number);
            let is_rejected =
                matches!(response, Err(FleetError::Rejected(_) | FleetError::SchemaMismatch(_)));
            let error_message = match response {
                Ok(response) => {
                    sent_accepted_count = total_accepted_count;
                    let is_rate_limited = response.results.len() < requests.len();
                    state.apply_response(response);
                    is_rate_limited.then(|| "this host has reached its rate limit".into())
                }
                Err(error) => Some(error.to_string()),
            };
            let has_failed = error_message.is_some();
            // While the backlog exceeds one call, a new request would time out behind it.
            if has_failed || state.queue.len() <= MAX_CALL_SIZE {
                state.set_unavailable_reason(error_message);
            }
            self.state_changed.notify_all();
            if has_failed {
                MutexGuard::unlocked(&mut state, || {
                    client = None;
                    std::thread::sleep(INITIAL_BACKOFF);
                });
                // The jitter keeps the hosts from retrying together after an outage.
                let delay = backoff.mul_f64(rand::random_range(0.5..1.0));
                self.state_changed.wait_while_for(
                    &mut state,
                    |state| !state.is_refresh_requested,
                    delay,
                );
            }
            let max_backoff = if is_rejected { MAX_REJECTION_BACKOFF } else { MAX_BACKOFF };
            backoff = if has_failed { (2 * backoff).min(max_backoff) } else { INITIAL_BACKOFF };
        }
    }
}

/// Calls on the cached connection, and on a new one if that fails or there is none.
fn call_with_reconnect(
    cached_client: &mut Option<HostClient>,
    url: &DatabaseUrl,
    call: &CountCall<'_>,
) -> Result<CountResponse, FleetError> {
    if let Some(Ok(response)) = cached_client.as_mut().map(|client| client.count_submissions(call))
    {
        return Ok(response);
    }
    *cached_client = None;
    cached_client.insert(HostClient::connect_database(url)?).count_submissions(call)
}

impl SharedState {
    fn is_available(&self) -> bool {
        self.fleet.unavailable_reason.is_none()
    }

    fn is_acknowledged(&self, sequence_number: i64) -> bool {
        self.queue.front().is_none_or(|&(first_number, _)| first_number > sequence_number)
    }

    fn needs_call(&self) -> bool {
        !self.queue.is_empty() || self.is_refresh_requested || !self.is_available()
    }

    fn set_unavailable_reason(&mut self, reason: Option<String>) {
        if self.fleet.unavailable_reason != reason {
            match &reason {
                Some(reason) => log::warn!("falling back to the local sketch: {reason}"),
                None => log::info!("using the fleet's sketch again"),
            }
            self.fleet.unavailable_reason = reason;
            // The queued changes have been decided locally, so the fleet must count all of them.
            self.queue.iter_mut().for_each(|(_, request)| request.attempt_limit = 0);
        }
    }

    /// Returns the sequence number, or `None` if the queue is full or the request is a query whose
    /// result could not arrive in time.
    fn enqueue_request(&mut self, mut request: CountRequest) -> Option<i64> {
        if !self.is_available() {
            request.is_increment.then(|| request.attempt_limit = 0)?;
        }
        if self.queue.len() >= MAX_QUEUE_LENGTH {
            self.fleet.dropped_count += u64::from(request.is_increment);
            return None;
        }
        self.last_sequence_number += 1;
        self.fleet.pending_count += u64::from(request.is_increment);
        self.queue.push_back((self.last_sequence_number, request));
        Some(self.last_sequence_number)
    }

    fn apply_response(&mut self, response: CountResponse) {
        for ((number, request), result) in
            self.queue.drain(..response.results.len()).zip(response.results)
        {
            self.fleet.pending_count -= u64::from(request.is_increment);
            if number > self.last_sequence_number - MAX_CALL_SIZE as i64 {
                self.results.push((number, result));
            }
        }
        if let Some(snapshot) = response.new_snapshot {
            self.fleet.snapshot = Some(Arc::new(snapshot));
        }
        self.fleet.submissions_since_snapshot = response.submissions_since_snapshot;
    }
}
