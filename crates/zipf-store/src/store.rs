//! Opens, inspects and restores the local state.

use crate::accounts::{self, AccountKey, AccountRecord};
use crate::directory::{STATE_FILE, StateDirectory};
use crate::error::StoreError;
use crate::format::{AccessMode, StateHeader, migrate_schema, open_database, read_header};
use crate::journal::{Journal, ZeroizeExtent};
use crate::key::SiteKey;
use crate::sketch::StoredSketch;
use crate::snapshot::SnapshotState;
use rusqlite::Connection;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;
use zipf_proto::{
    CheckCounters, Date, HashParams, HostStats, KindCounters, LoginCensus, Policy, ReasonCounters,
};
use zipf_sketch::ActiveGenerations;

/// The getters return the values of the last successful commit.
pub struct LocalStore {
    pub(crate) database: Connection,
    pub(crate) journal: Journal,
    pub(crate) sketch: StoredSketch,
    /// Set if a commit failed, and so may or may not have reached the file.
    pub(crate) is_stale: bool,
    /// Set between the steps of a rotation.
    pub(crate) is_rotating: bool,
    pub(crate) snapshot: Option<SnapshotState>,
    /// Declared last, so that the lock outlives the connection.
    pub(crate) directory: StateDirectory,
}

impl LocalStore {
    /// Opens and verifies the state in `directory`, and returns it with its key. If there is no
    /// state, creates one with `capacity` and `hash_params`, and the key too if that is absent.
    pub fn open_state(
        directory: StateDirectory,
        key_file: &Path,
        capacity: u64,
        hash_params: HashParams,
    ) -> Result<(Self, SiteKey), StoreError> {
        let is_new = !directory.has_state()?;
        let key = match SiteKey::load_file(key_file) {
            Err(StoreError::MissingKey(_)) if is_new => SiteKey::create_file(key_file)?,
            result => result?,
        };
        if is_new {
            let header = StateHeader {
                key_check: key.compute_check_value(),
                hash_params,
                generations: Vec::new(),
                counters: Default::default(),
                backlog: Default::default(),
                statistics: Default::default(),
            };
            directory.replace_state(|temp_path, _| {
                let mut database = open_database(temp_path, AccessMode::Unjournaled)?;
                let transaction = database.transaction()?;
                StoredSketch::create_tables(&transaction, header, capacity)?;
                Ok(transaction.commit()?)
            })?;
        }
        let database = open_database(&directory.get_state_path(), AccessMode::Durable)?;
        let mut sketch = load_sketch(&database, Some(&key))?;
        migrate_schema(&database)?;
        sketch.header = read_header(&database)?;
        let journal = Journal::open_file(directory.get_journal_path())?;
        Ok((
            Self {
                database,
                journal,
                sketch,
                is_stale: false,
                is_rotating: false,
                snapshot: None,
                directory,
            },
            key,
        ))
    }

    /// Returns the parameters that the state was created with.
    pub fn get_hash_params(&self) -> HashParams {
        self.sketch.header.hash_params
    }

    pub fn get_generations(&self) -> &ActiveGenerations {
        &self.sketch.generations
    }

    pub fn get_counters(&self) -> CheckCounters {
        let stored = &self.sketch.header.counters;
        let convert =
            |check_count, refused: &BTreeMap<_, _>, would_refuse: &BTreeMap<_, _>| KindCounters {
                check_count,
                refused: ReasonCounters(refused.clone()),
                would_refuse: ReasonCounters(would_refuse.clone()),
            };
        CheckCounters {
            changes: convert(
                stored.change_count,
                &stored.refused_changes,
                &stored.would_refuse_changes,
            ),
            resets: convert(
                stored.reset_count,
                &stored.refused_resets,
                &stored.would_refuse_resets,
            ),
            duplicate_count: stored.duplicate_count,
        }
    }

    /// Returns the statistics, with the totals that were measured under `policy`.
    pub fn get_host_stats(&self, host_name: String, policy: &Policy) -> HostStats {
        let statistics = &self.sketch.header.statistics;
        HostStats {
            host_name,
            period: statistics.get_period(policy),
            days: statistics.list_days(&self.sketch.history),
            histogram: statistics.get_histogram(),
            logins: self.get_login_census(),
        }
    }

    pub fn get_login_census(&self) -> LoginCensus {
        self.sketch.header.statistics.get_census()
    }

    /// Returns the default record if the account has none.
    pub fn read_account(&self, key: &AccountKey) -> Result<AccountRecord, StoreError> {
        accounts::read_account(&self.database, key)
    }

    /// Whether an active generation has the account's password. `change_date` is the date on which
    /// that was set, if it is known.
    pub fn is_password_counted(
        &self,
        key: &AccountKey,
        change_date: Option<Date>,
    ) -> Result<bool, StoreError> {
        let record = self.read_account(key)?;
        Ok(record.generation_number >= self.sketch.header.generations[0].number
            && change_date <= Some(record.change_date))
    }

    /// Returns the numbers of increments for the fleet that are pending and that were dropped.
    pub fn get_backlog(&self) -> (u64, u64) {
        (self.sketch.header.backlog.pending_count, self.sketch.header.backlog.dropped_count)
    }

    /// Whether an active generation contains increments that the fleet will never receive.
    pub fn has_dropped_increments(&self) -> bool {
        self.sketch.has_dropped_increments()
    }

    /// Fails if the file was deleted, since further commits would be lost at the next restart.
    pub(crate) fn reload_if_stale(&mut self) -> Result<(), StoreError> {
        self.directory.has_state()?.ok_or(StoreError::Deleted)?;
        if self.is_stale {
            self.sketch = StoredSketch::load_tables(&self.database)?;
            self.journal.zeroize_contents(ZeroizeExtent::WholeFile)?;
            self.is_stale = false;
        }
        Ok(())
    }
}

pub struct StateSummary {
    pub key_check: [u8; 32],
    pub hash_params: HashParams,
    /// The sum over the active generations.
    pub submission_count: u64,
}

/// Reads the header of the state in `state_directory`, even while a daemon has it open. Returns
/// `None` if there is no state.
pub fn inspect_state(state_directory: &Path) -> Result<Option<StateSummary>, StoreError> {
    let path = state_directory.join(STATE_FILE);
    if !path.try_exists().map_err(StoreError::with_path(&path))? {
        return Ok(None);
    }
    let header = read_header(&open_database(&path, AccessMode::ReadOnly)?)?;
    Ok(Some(StateSummary {
        key_check: header.key_check,
        hash_params: header.hash_params,
        submission_count: header
            .generations
            .iter()
            .map(|generation| generation.submission_count)
            .sum(),
    }))
}

/// Replaces the state with `backup`. Fails, and changes nothing, if the backup is corrupt or was
/// created with another key than `key`.
pub fn restore_state(
    directory: &StateDirectory,
    backup: &mut dyn Read,
    key: Option<&SiteKey>,
) -> Result<(), StoreError> {
    directory.replace_state(|temp_path, mut temp_file| {
        io::copy(backup, &mut temp_file).map_err(StoreError::with_path(temp_path))?;
        load_sketch(&open_database(temp_path, AccessMode::ReadOnly)?, key).map(drop)
    })
}

fn load_sketch(database: &Connection, key: Option<&SiteKey>) -> Result<StoredSketch, StoreError> {
    let sketch = StoredSketch::load_tables(database)?;
    match key {
        Some(key) if key.compute_check_value() != sketch.header.key_check => {
            Err(StoreError::WrongKey)
        }
        _ => Ok(sketch),
    }
}
