//! The thread that polls the database. It holds a connection only during a poll.

use super::lists::ListSynchronizer;
use super::policy::InstalledPolicy;
use crate::commit::Storage;
use crate::runtime_config::ConfigHandle;
use anyhow::Result;
use parking_lot::{Condvar, Mutex, MutexGuard};
use std::sync::Arc;
use std::time::{Duration, Instant};
use zipf_config::Config;
use zipf_fleet::{
    DatabaseUrl, FleetError, HostClient, HostStatus, Manifest, POLL_INTERVAL, PollResponse, Totals,
    TotalsScope,
};
use zipf_proto::{FleetTotals, HostStats, Policy};
use zipf_store::compute_policy_checksum;

/// New totals are reported after this delay, and at most once in `MIN_REPORT_INTERVAL`.
const REPORT_DELAY: Duration = Duration::from_secs(1);
const MIN_REPORT_INTERVAL: Duration = Duration::from_secs(5);
/// Unchanged totals are sent again after this, in case the database was restored from a backup.
const TOTALS_TTL: Duration = Duration::from_hours(1);

/// The result of the latest poll.
#[derive(Clone, Default)]
pub struct PollResult {
    pub policy_version: u64,
    pub totals: Option<FleetTotals>,
    pub database_error: Option<String>,
    pub policy_error: Option<String>,
    pub list_errors: Vec<String>,
}

struct PollState {
    result: PollResult,
    last_poll_time: Instant,
    next_poll_time: Instant,
    /// Set to make the next poll fetch the fleet's totals.
    needs_totals: bool,
    started_poll_count: u64,
    finished_poll_count: u64,
}

pub struct FleetPoller {
    url: DatabaseUrl,
    storage: Arc<Storage>,
    config: Arc<ConfigHandle>,
    state: Mutex<PollState>,
    state_changed: Condvar,
    /// The totals that the database has, and when they were sent. It is locked during a report.
    sent_totals: Mutex<Option<(Totals, Instant)>>,
}

impl FleetPoller {
    /// Starts the thread, which polls at once and runs until the process exits.
    pub fn start_polling(
        url: DatabaseUrl,
        startup_config: &Config,
        storage: Arc<Storage>,
        config: Arc<ConfigHandle>,
    ) -> Result<Arc<Self>> {
        let policy = InstalledPolicy::load_file(startup_config)?;
        let state = PollState {
            result: PollResult { policy_version: policy.get_version(), ..PollResult::default() },
            last_poll_time: Instant::now(),
            next_poll_time: Instant::now(),
            needs_totals: false,
            started_poll_count: 0,
            finished_poll_count: 0,
        };
        let poller = Arc::new(Self {
            url,
            storage,
            config,
            state: Mutex::new(state),
            state_changed: Condvar::new(),
            sent_totals: Mutex::default(),
        });
        let thread_poller = poller.clone();
        std::thread::Builder::new()
            .name("poll".into())
            .spawn(move || thread_poller.run_poll_loop(policy))?;
        Ok(poller)
    }

    /// Brings the next poll forward, because the host's totals have changed.
    pub fn schedule_report(&self) {
        let mut state = self.state.lock();
        let report_time =
            (Instant::now() + REPORT_DELAY).max(state.last_poll_time + MIN_REPORT_INTERVAL);
        if report_time < state.next_poll_time {
            state.next_poll_time = report_time;
            self.state_changed.notify_all();
        }
    }

    /// Starts a poll that also fetches the fleet's totals, and returns its number.
    pub fn request_poll(&self) -> u64 {
        let mut state = self.state.lock();
        (state.next_poll_time, state.needs_totals) = (Instant::now(), true);
        self.state_changed.notify_all();
        state.started_poll_count + 1
    }

    /// Returns the result of the poll `number`, or at `deadline` that of the latest one.
    pub fn wait_for_poll(&self, number: u64, deadline: Instant) -> PollResult {
        let mut state = self.state.lock();
        self.state_changed.wait_while_until(
            &mut state,
            |state| state.finished_poll_count < number,
            deadline,
        );
        state.result.clone()
    }

    /// Returns the statistics of the whole fleet, with the refusals of the hosts that have `policy`.
    pub fn fetch_stats(&self, host_name: String, policy: &Policy) -> Result<HostStats, FleetError> {
        let result = self.state.lock().result.clone();
        let response = self.send_report(
            &mut HostClient::connect_database(&self.url)?,
            &result,
            Some(TotalsScope::Report),
        )?;
        Ok(response.totals.decode_stats(host_name, compute_policy_checksum(policy)))
    }

    /// Clears an account's attempts in the fleet, and returns how many there were.
    pub fn reset_attempts(&self, account_key: &[u8]) -> Result<u32, FleetError> {
        HostClient::connect_database(&self.url)?.reset_attempts(account_key)
    }

    fn run_poll_loop(&self, mut policy: InstalledPolicy) -> ! {
        let mut lists = ListSynchronizer::default();
        let mut state = self.state.lock();
        loop {
            while Instant::now() < state.next_poll_time {
                let deadline = state.next_poll_time;
                self.state_changed.wait_until(&mut state, deadline);
            }
            state.last_poll_time = Instant::now();
            state.next_poll_time =
                state.last_poll_time + Duration::from_secs_f64(rand::random_range(POLL_INTERVAL));
            state.started_poll_count += 1;
            let scope = std::mem::take(&mut state.needs_totals).then_some(TotalsScope::Status);
            let previous = state.result.clone();
            let result = MutexGuard::unlocked(&mut state, || {
                self.poll_database(&previous, scope, &mut policy, &mut lists)
            });
            for message in result.policy_error.iter().chain(&result.list_errors) {
                if previous.policy_error.as_ref() != Some(message)
                    && !previous.list_errors.contains(message)
                {
                    log::error!("{message}");
                }
            }
            (state.result, state.finished_poll_count) = (result, state.started_poll_count);
            self.state_changed.notify_all();
        }
    }

    fn poll_database(
        &self,
        previous: &PollResult,
        scope: Option<TotalsScope>,
        policy: &mut InstalledPolicy,
        lists: &mut ListSynchronizer,
    ) -> PollResult {
        let mut result = PollResult { database_error: None, ..previous.clone() };
        let connection = HostClient::connect_database(&self.url).and_then(|mut client| {
            match self.send_report(&mut client, previous, scope) {
                // Another host can hold locks on the totals, which must not withhold the policy.
                Err(FleetError::TimedOut | FleetError::Database(_)) => {
                    client = HostClient::connect_database(&self.url)?;
                    Ok((client.poll_fleet(None, None, scope)?, client))
                }
                response => Ok((response?, client)),
            }
        });
        let mut client = match connection {
            Ok((PollResponse { manifest, totals }, client)) => {
                result.totals = scope.map(|_| totals.decode_status()).or(result.totals);
                let installation = policy.install_manifest(manifest);
                if matches!(installation, Ok(true)) {
                    self.config.reload_fleet_policy();
                    log::info!("activated version {} of the fleet's policy", policy.get_version());
                }
                result.policy_error = installation
                    .err()
                    .map(|error| format!("the fleet's policy was not activated: {error:#}"));
                result.policy_version = policy.get_version();
                Some(client)
            }
            Err(error) => {
                result.database_error = Some(error.to_string());
                None
            }
        };
        // A fleet without a manifest has no lists, but an unreadable copy of one says nothing.
        let empty_manifest =
            (client.is_some() && result.policy_error.is_none()).then(Manifest::default);
        if let Some(manifest) = policy.get_manifest().or(empty_manifest.as_ref()) {
            // A download can outlast the wait of `status`, which must not call the host healthy meanwhile.
            let report_download = |message| self.state.lock().result.list_errors.push(message);
            result.list_errors =
                lists.synchronize_lists(manifest, &self.config, client.as_mut(), report_download);
        }
        if let Some(client) = &mut client
            && (result.policy_version, result.list_errors.len())
                != (previous.policy_version, previous.list_errors.len())
        {
            // The next poll repeats the report.
            let _ = self.send_report(client, &result, None);
        }
        result
    }

    /// Sends the host's status, and its totals if they have changed.
    fn send_report(
        &self,
        client: &mut HostClient,
        result: &PollResult,
        scope: Option<TotalsScope>,
    ) -> Result<PollResponse, FleetError> {
        let mut sent_totals = self.sent_totals.lock();
        let config = self.config.get_active_config();
        let policy = &config.evaluator.policy;
        let local = self.storage.local.lock();
        let (counters, stats) = (local.get_counters(), local.get_host_stats(String::new(), policy));
        drop(local);
        let (pending_count, dropped_count) = self.storage.get_backlog();
        let status = HostStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            policy_version: result.policy_version,
            mode: policy.mode,
            enforce: policy.enforce,
            settings_checksum: HostStatus::compute_settings_checksum(policy),
            missing_list_count: result.list_errors.len() as u64,
            pending_count,
            dropped_count,
        };
        let totals = Totals::encode_host(&counters, &stats, compute_policy_checksum(policy));
        let send_time = sent_totals.take().and_then(|(sent, time)| {
            (sent == totals && time.elapsed() < TOTALS_TTL).then_some(time)
        });
        let response =
            client.poll_fleet(Some(&status), send_time.is_none().then_some(&totals), scope)?;
        *sent_totals = Some((totals, send_time.unwrap_or_else(Instant::now)));
        Ok(response)
    }
}
