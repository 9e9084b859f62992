//! One atomic, durable update of the local state.

use crate::Fingerprint;
use crate::accounts::{AccountKey, AccountRecord, write_account};
use crate::block_cache::BlockCache;
use crate::error::StoreError;
use crate::format::{BLOCK_LENGTH, GenerationHeader, write_history};
use crate::journal::ZeroizeExtent;
use crate::sketch::{StoredSketch, locate_cells, write_histogram_block};
use crate::statistics::{WeaknessChange, append_day};
use crate::store::LocalStore;
use std::collections::BTreeSet;
use std::sync::Arc;
use zipf_proto::{ChangeKind, Date, Decision, Policy, StrengthHistogram, get_current_date};
use zipf_sketch::{ActiveGenerations, ROW_COUNT, compute_estimate};

/// What the counters record of one check.
pub struct CheckRecord<'a> {
    pub decision: Decision,
    pub kind: ChangeKind,
    pub policy: &'a Policy,
    /// The probability with which noise would have made an unused password popular.
    pub noise_probability: f64,
    pub is_duplicate: bool,
    /// Whether it increments the newest generation's `accepted_count`.
    pub is_counted_acceptance: bool,
}

/// Dropping it without a commit rolls it back. Each fallible method fails on an I/O error or on
/// corruption.
pub struct StoreTransaction<'a> {
    pub(crate) store: &'a mut LocalStore,
    /// A working copy, so that the store's statistics still match the file after a rollback.
    pub(crate) sketch: StoredSketch,
    block_cache: BlockCache,
    /// The blocks of the newest estimate histogram that differ from the file's.
    changed_histogram_indices: BTreeSet<usize>,
    decisions: Vec<Decision>,
    is_committed: bool,
}

impl LocalStore {
    /// Fails if the state file was deleted, or cannot be reloaded after a failed commit.
    pub fn begin_transaction(&mut self) -> Result<StoreTransaction<'_>, StoreError> {
        self.reload_if_stale()?;
        self.database.prepare_cached("BEGIN")?.execute([])?;
        let sketch = self.sketch.clone();
        Ok(StoreTransaction {
            store: self,
            sketch,
            block_cache: BlockCache::default(),
            changed_histogram_indices: BTreeSet::new(),
            decisions: Vec::new(),
            is_committed: false,
        })
    }
}

impl StoreTransaction<'_> {
    pub fn get_generations(&self) -> &ActiveGenerations {
        &self.sketch.generations
    }

    /// See [`LocalStore::has_dropped_increments`].
    pub fn has_dropped_increments(&self) -> bool {
        self.sketch.has_dropped_increments()
    }

    /// Returns the password's estimate, summed over the active generations.
    pub fn get_estimate(&self, fingerprint: &Fingerprint) -> Result<u32, StoreError> {
        self.sum_estimates(&self.sketch.header.generations, fingerprint)
    }

    fn sum_estimates(
        &self,
        generations: &[GenerationHeader],
        fingerprint: &Fingerprint,
    ) -> Result<u32, StoreError> {
        generations.iter().try_fold(0u32, |sum, generation| {
            let mut cells = [0; ROW_COUNT];
            for (cell, (id, offset)) in cells.iter_mut().zip(locate_cells(generation, fingerprint))
            {
                *cell = self.block_cache.read_cell(&self.store.database, id, offset)?;
            }
            Ok(sum.saturating_add(compute_estimate(cells)))
        })
    }

    /// Counts one submission, and returns the summed estimate from before the increment.
    pub fn increment_estimate(&mut self, fingerprint: &Fingerprint) -> Result<u32, StoreError> {
        self.rotate_if_full()?;
        let (newest, older) = self.sketch.header.generations.split_last().expect("checked on load");
        let mut cells = [0; ROW_COUNT];
        for (cell, (id, offset)) in cells.iter_mut().zip(locate_cells(newest, fingerprint)) {
            let stored = &mut self.block_cache.get_block_mut(&self.store.database, id)?[offset];
            (*cell, *stored) = (*stored, stored.saturating_add(1));
        }
        let estimate = self.sketch.generations.newest.increment_cells(&mut cells);
        self.changed_histogram_indices.insert(estimate as usize / BLOCK_LENGTH);
        Ok(estimate.saturating_add(self.sum_estimates(older, fingerprint)?))
    }

    /// Writes the changes to the newest generation's cells and estimate histogram.
    pub(crate) fn write_changed_blocks(&mut self) -> Result<(), StoreError> {
        self.block_cache.write_blocks(&self.store.database)?;
        let mut indices = std::mem::take(&mut self.changed_histogram_indices).into_iter();
        indices.try_for_each(|index| {
            write_histogram_block(&self.store.database, &self.sketch.generations.newest, index)
        })
    }

    /// Updates the counters. [`Self::commit_transaction`] returns the decision.
    pub fn record_check(&mut self, record: CheckRecord<'_>) -> Result<(), StoreError> {
        if !record.kind.is_login() {
            self.update_counters(&record);
        }
        if record.kind.is_user_change() {
            self.update_statistics(&record)?;
        }
        self.sketch.generations.newest.accepted_count += u64::from(record.is_counted_acceptance);
        self.decisions.push(record.decision);
        Ok(())
    }

    fn update_statistics(&mut self, record: &CheckRecord<'_>) -> Result<(), StoreError> {
        let (date, statistics) = (get_current_date(), &mut self.sketch.header.statistics);
        if let Some(day) = statistics.take_finished_day(date) {
            append_day(Arc::make_mut(&mut self.sketch.history), day);
            write_history(&self.store.database, &self.sketch.history)?;
        }
        statistics.record_change(
            date,
            record.policy,
            record.decision.get_reason(),
            record.noise_probability,
        );
        Ok(())
    }

    fn update_counters(&mut self, record: &CheckRecord<'_>) {
        let counters = &mut self.sketch.header.counters;
        let (check_count, refused, would_refuse) = if record.kind.is_reset() {
            (
                &mut counters.reset_count,
                &mut counters.refused_resets,
                &mut counters.would_refuse_resets,
            )
        } else {
            (
                &mut counters.change_count,
                &mut counters.refused_changes,
                &mut counters.would_refuse_changes,
            )
        };
        *check_count += 1;
        let Decision { suppressed_reason, .. } = record.decision;
        for (counts, reason) in
            [(refused, record.decision.get_enforced_reason()), (would_refuse, suppressed_reason)]
        {
            if let Some(reason) = reason {
                *counts.entry(reason.to_string()).or_default() += 1;
            }
        }
        counters.duplicate_count += u64::from(record.is_duplicate);
    }

    /// Returns the number of submissions in the strength histogram.
    pub fn count_histogram_samples(&self) -> u64 {
        self.sketch.header.statistics.get_histogram().sample_count
    }

    /// Adds `batch`, which must already have its noise, to the strength histogram.
    pub fn add_histogram(&mut self, batch: StrengthHistogram) {
        self.sketch.header.statistics.add_histogram(batch);
    }

    /// See [`LocalStore::is_password_counted`].
    pub fn is_password_counted(
        &self,
        key: &AccountKey,
        change_date: Option<Date>,
    ) -> Result<bool, StoreError> {
        self.store.is_password_counted(key, change_date)
    }

    /// Records that the account's password, which was set on `change_date`, has been counted. `None`
    /// records that it has not.
    pub fn set_counted_password(
        &mut self,
        key: &AccountKey,
        change_date: Option<Date>,
    ) -> Result<(), StoreError> {
        let newest_number = self.sketch.generations.newest.params.number;
        let record = AccountRecord {
            generation_number: change_date.map_or(0, |_| newest_number),
            change_date: change_date.unwrap_or(0),
            ..self.store.read_account(key)?
        };
        write_account(&self.store.database, key, record)
    }

    /// Updates the census, and the account's login date and `deadline`.
    pub fn record_login(
        &mut self,
        key: &AccountKey,
        date: Date,
        weakness: WeaknessChange,
        deadline: Option<Date>,
    ) -> Result<(), StoreError> {
        let record = self.store.read_account(key)?;
        self.sketch.header.statistics.record_login(date, record.login_date, weakness);
        write_account(
            &self.store.database,
            key,
            AccountRecord { login_date: Some(date), deadline, ..record },
        )
    }

    /// Records the numbers of increments for the fleet that are pending and that were dropped.
    pub fn set_backlog(&mut self, pending_count: u64, dropped_count: u64) {
        let backlog = &mut self.sketch.header.backlog;
        let is_undated = dropped_count > 0 && backlog.last_drop_generation.is_none();
        if dropped_count > backlog.dropped_count || is_undated {
            backlog.last_drop_generation = Some(self.sketch.generations.newest.params.number);
        }
        (backlog.pending_count, backlog.dropped_count) = (pending_count, dropped_count);
    }

    /// Returns the recorded decisions, in order, once the transaction is durable (guarantee 6).
    pub fn commit_transaction(mut self) -> Result<Vec<Decision>, StoreError> {
        self.write_changed_blocks()?;
        self.sketch.save_header(&self.store.database)?;
        self.store.is_stale = true;
        self.store.commit_with_snapshot()?;
        self.store.journal.zeroize_contents(ZeroizeExtent::LastTransaction)?;
        std::mem::swap(&mut self.store.sketch, &mut self.sketch);
        (self.store.is_stale, self.is_committed) = (false, true);
        Ok(std::mem::take(&mut self.decisions))
    }
}

impl Drop for StoreTransaction<'_> {
    fn drop(&mut self) {
        self.block_cache.restore_page_cache(&self.store.database);
        if self.is_committed {
            return;
        }
        // After some errors, SQLite has already rolled back.
        let database = &self.store.database;
        let is_rolled_back = database.is_autocommit() || database.execute_batch("ROLLBACK").is_ok();
        let is_zeroized = self.store.journal.zeroize_contents(ZeroizeExtent::WholeFile).is_ok();
        self.store.is_stale |= !(is_rolled_back && is_zeroized);
    }
}
