//! The state that the commit thread shares with administrative requests, which run on their own
//! connections' threads, and its periodic maintenance.

use super::rate_limiter::{AttemptLimiter, UnverifiedBudget};
use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use zipf_fleet::{DatabaseUrl, FleetState, Replicator, SketchIdentity};
use zipf_proto::RotationResult;
use zipf_sketch::ROW_COUNT;
use zipf_store::{
    Integrity, LocalStore, SiteKey, SnapshotReader, StoreError, erase_unused_blocks,
    needs_background_rotation, rotate_state, verify_state,
};

/// Bounds the time for which a crash reports delivered increments as dropped.
const MAINTENANCE_INTERVAL: Duration = Duration::from_secs(2);

/// The interval between background verifications of the state file.
const VERIFICATION_INTERVAL: Duration = Duration::from_hours(24);

/// `status` verifies a state of at most this many cells: 64 MiB, which takes under 0.1 s.
const MAX_CELLS_VERIFIED_BY_STATUS: usize = 16 << 20;

/// How long `status` waits for other maintenance before it skips its verification.
const STATUS_LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// The delay before a failed rotation is repeated.
const ROTATION_RETRY_INTERVAL: Duration = Duration::from_mins(1);

const BUDGET_MESSAGE: &str = "unverified_checks_per_day was exceeded in the last hour: checks from \
    Samba or OpenLDAP past that budget skip the popularity test";

pub struct Storage {
    pub local: Mutex<LocalStore>,
    pub attempt_limiter: Mutex<AttemptLimiter>,
    pub(super) unverified_budget: Mutex<UnverifiedBudget>,
    pub(super) fleet: Option<Arc<Replicator>>,
    /// Held by a verification, a rotation or a backup, which must not overlap. Commits need only `local`.
    maintenance_lock: Mutex<()>,
    health: Mutex<StateHealth>,
    key_file: PathBuf,
    key_check: [u8; 32],
}

#[derive(Default)]
struct StateHealth {
    last_commit_error: Option<String>,
    verification_error: Option<String>,
    rotation_error: Option<String>,
    /// Reported until the next reload, since the disk may be failing.
    repair_notice: Option<String>,
    /// Set when a commit has met corruption.
    needs_verification: bool,
}

/// The state file as it was when the backup began.
pub struct StateBackup<'a> {
    pub snapshot: SnapshotReader<'a>,
    _maintenance_guard: MutexGuard<'a, ()>,
}

impl Read for StateBackup<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.snapshot
            .read(buffer)
            .inspect_err(|error| log::error!("the backup was abandoned: {error}"))
    }
}

impl Storage {
    /// Starts the maintenance thread and, if there is a `database_url`, the replicator.
    pub fn start_maintenance(
        local: LocalStore,
        key_file: PathBuf,
        key_check: [u8; 32],
        database_url: Option<DatabaseUrl>,
    ) -> Result<Arc<Self>> {
        let (pending_count, dropped_count) = local.get_backlog();
        let fleet = database_url.map(|url| {
            if pending_count > 0 {
                log::warn!(
                    "the restart dropped {pending_count} increments that were pending for the fleet"
                );
            }
            Replicator::start_sender(
                url,
                SketchIdentity { key_check, hash_params: local.get_hash_params() },
                dropped_count + pending_count,
            )
        });
        let storage = Arc::new(Self {
            local: Mutex::new(local),
            attempt_limiter: Mutex::new(AttemptLimiter::new(Instant::now())),
            unverified_budget: Mutex::new(UnverifiedBudget::new(fleet.is_some(), Instant::now())),
            fleet: fleet.transpose()?,
            maintenance_lock: Mutex::default(),
            health: Mutex::default(),
            key_file,
            key_check,
        });
        let maintained = storage.clone();
        std::thread::Builder::new()
            .name("maintenance".into())
            .spawn(move || maintained.run_maintenance())?;
        Ok(storage)
    }

    fn run_maintenance(&self) -> ! {
        let guard = self.maintenance_lock.lock();
        // After an error, the next rotation erases them.
        let _ = erase_unused_blocks(&self.local);
        drop(guard);
        let (mut last_verification_time, mut next_rotation_time) = (Instant::now(), Instant::now());
        loop {
            std::thread::sleep(MAINTENANCE_INTERVAL);
            self.persist_backlog();
            let Some(guard) = self.maintenance_lock.try_lock_for(MAINTENANCE_INTERVAL) else {
                continue;
            };
            let needs_verification = std::mem::take(&mut self.health.lock().needs_verification);
            if needs_verification || last_verification_time.elapsed() >= VERIFICATION_INTERVAL {
                let _ = self.verify_local_state(&guard);
                last_verification_time = Instant::now();
            }
            let local = self.local.lock();
            if needs_background_rotation(local.get_generations())
                && Instant::now() >= next_rotation_time
                && let Err(error) = self.start_generation(local)
            {
                let message = format!(
                    "the newest generation is full, and no new one could be started: {error}"
                );
                log::error!("{message}");
                self.health.lock().rotation_error = Some(message);
                next_rotation_time = Instant::now() + ROTATION_RETRY_INTERVAL;
            }
        }
    }

    /// Waits briefly for the database, and returns the fleet's state. `None` outside a fleet.
    pub fn refresh_fleet(&self) -> Option<FleetState> {
        let fleet = self.fleet.as_ref()?;
        fleet.refresh_state();
        self.persist_backlog();
        Some(fleet.get_state())
    }

    /// Returns the numbers of increments for the fleet that are pending and that were dropped.
    pub fn get_backlog(&self) -> (u64, u64) {
        let state = self.fleet.as_ref().map(|fleet| fleet.get_state()).unwrap_or_default();
        (state.pending_count, state.dropped_count)
    }

    /// Stores the backlog's size if it has changed, so that a restart reports it accurately.
    fn persist_backlog(&self) {
        let Some(fleet) = &self.fleet else { return };
        let mut local = self.local.lock();
        let FleetState { pending_count, dropped_count, .. } = fleet.get_state();
        if local.get_backlog() != (pending_count, dropped_count) {
            // An error here recurs in the next check, which reports it.
            let _ = local.begin_transaction().and_then(|mut transaction| {
                transaction.set_backlog(pending_count, dropped_count);
                transaction.commit_transaction()
            });
        }
    }

    /// Starts a new local generation. Unless `is_confirmed`, it declines to discard a generation
    /// that has more submissions than the one it retains.
    pub fn rotate_generation(&self, is_confirmed: bool) -> Result<RotationResult> {
        let (_guard, local) = (self.maintenance_lock.lock(), self.local.lock());
        let retained_count = local.get_generations().newest.submission_count;
        let discarded_count = local.get_generations().count_submissions() - retained_count;
        if discarded_count > retained_count && !is_confirmed {
            return Ok(RotationResult::ConfirmationRequired { discarded_count, retained_count });
        }
        Ok(RotationResult::Started(self.start_generation(local)?))
    }

    /// The caller holds `maintenance_lock`.
    fn start_generation(&self, local: MutexGuard<'_, LocalStore>) -> Result<u64, StoreError> {
        let number = rotate_state(local)?;
        self.health.lock().rotation_error = None;
        log::info!("started generation {number}");
        Ok(number)
    }

    /// Fails if the state file is corrupt beyond repair.
    pub fn open_backup(&self) -> Result<StateBackup<'_>> {
        let guard = self.maintenance_lock.lock();
        self.verify_local_state(&guard)?;
        Ok(StateBackup {
            snapshot: SnapshotReader::open_snapshot(&self.local)?,
            _maintenance_guard: guard,
        })
    }

    /// Verifies and, if possible, repairs the state file, and records the result for `status`.
    fn verify_local_state(
        &self,
        _maintenance_guard: &MutexGuard<'_, ()>,
    ) -> Result<(), StoreError> {
        let result = verify_state(&self.local);
        let error_message = result.as_ref().err().map(ToString::to_string);
        let mut health = self.health.lock();
        if let Some(message) = &error_message
            && health.verification_error.is_none()
        {
            log::error!("{message}");
        }
        health.verification_error = error_message;
        if let Integrity::Repaired(cause) = result? {
            let notice = format!(
                "state.db was corrupt ({cause}) and has been rebuilt with every count intact; check \
                 the disk, then reload zipfd to clear this message"
            );
            log::warn!("{notice}");
            (health.repair_notice, health.last_commit_error) = (Some(notice), None);
        }
        Ok(())
    }

    pub(super) fn record_commit_result(&self, error: Option<&StoreError>) {
        let mut health = self.health.lock();
        health.needs_verification |=
            matches!(error, Some(StoreError::Corrupt(_))) && health.verification_error.is_none();
        health.last_commit_error =
            error.map(|error| format!("the last change could not be counted: {error}"));
    }

    pub fn clear_repair_notice(&self) {
        self.health.lock().repair_notice = None;
    }

    /// Verifies the state file unless it is large, and returns every known error in it.
    pub fn list_state_errors(&self) -> Vec<String> {
        let column_count: usize = self
            .local
            .lock()
            .get_generations()
            .iter()
            .map(|generation| generation.params.get_width())
            .sum();
        if column_count * ROW_COUNT <= MAX_CELLS_VERIFIED_BY_STATUS
            && let Some(guard) = self.maintenance_lock.try_lock_for(STATUS_LOCK_TIMEOUT)
        {
            let _ = self.verify_local_state(&guard);
        }
        let health = self.health.lock();
        let messages = [
            &health.verification_error,
            &health.repair_notice,
            &health.last_commit_error,
            &health.rotation_error,
        ];
        messages.into_iter().flatten().cloned().collect()
    }

    /// Returns the error that the key file would cause at the next start, if any.
    pub fn get_key_error(&self) -> Option<String> {
        let error = match SiteKey::load_file(&self.key_file) {
            Ok(key) if key.compute_check_value() == self.key_check => return None,
            Ok(_) => StoreError::WrongKey,
            Err(error) => error,
        };
        Some(format!("the key file is unusable, so zipfd will fail at its next start: {error}"))
    }

    pub fn get_budget_error(&self) -> Option<String> {
        self.unverified_budget.lock().is_exhausted(Instant::now()).then(|| BUDGET_MESSAGE.into())
    }

    /// Flushes the backlog if the database responds, waits for the commit in progress, and blocks
    /// all further commits. The process must then exit.
    pub fn stop_commits(&self) {
        self.refresh_fleet();
        std::mem::forget(self.local.lock());
    }
}
