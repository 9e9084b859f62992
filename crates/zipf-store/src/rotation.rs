//! Starts a new generation, in steps that are short enough for checks to commit between them.
//!
//! The oldest generation leaves the header first, and the new one enters it last. After a crash in
//! between, the state is valid, and [`erase_unused_blocks`] deletes what no header names.

use crate::accounts::{ACCOUNTS_PER_STEP, delete_inactive_accounts, scan_accounts};
use crate::error::StoreError;
use crate::format::{MAX_GENERATION_NUMBER, delete_blocks};
use crate::sketch::{GenerationWriter, get_unix_time};
use crate::statistics::CENSUS_DAYS;
use crate::store::LocalStore;
use crate::transaction::StoreTransaction;
use parking_lot::{Mutex, MutexGuard};
use std::mem::DropGuard;
use zipf_proto::get_current_date;
use zipf_sketch::ActiveGenerations;

/// 1 MiB, whose commit takes about 10 ms.
const BLOCKS_PER_STEP: usize = 256;
/// An erased block is written three times: to the journal, and as zeros to the state and the journal.
const ERASED_BLOCKS_PER_STEP: usize = BLOCKS_PER_STEP / 2;
/// A full generation of up to this capacity is replaced by the check that finds it full.
const MAX_INLINE_CAPACITY: u64 = 1 << 14;

enum Stage {
    DiscardOldest,
    EraseBlocks,
    /// After this key.
    DeleteAccounts(Vec<u8>),
    WriteBlocks(Box<GenerationWriter>),
}

/// Whether the newest generation is full, and too large for a check to replace it.
pub fn needs_background_rotation(generations: &ActiveGenerations) -> bool {
    generations.newest.is_full() && generations.newest.params.capacity > MAX_INLINE_CAPACITY
}

/// Starts a new generation, erases all but the one before it, and returns the new one's number. After
/// a failure, the oldest generation may be gone. No other rotation or verification may be running.
pub fn rotate_state(mut store: MutexGuard<'_, LocalStore>) -> Result<u64, StoreError> {
    store.is_rotating = true;
    let mut store = DropGuard::new(store, |mut store| store.is_rotating = false);
    let mut next_stage = Some(Stage::DiscardOldest);
    while let Some(stage) = next_stage {
        MutexGuard::bump(&mut store);
        let mut transaction = store.begin_transaction()?;
        next_stage = transaction.run_rotation_step(stage)?;
        transaction.commit_transaction()?;
    }
    Ok(store.get_generations().newest.params.number)
}

/// Deletes the blocks that an interrupted rotation left. No rotation may be running.
pub fn erase_unused_blocks(store: &Mutex<LocalStore>) -> Result<(), StoreError> {
    let mut store = store.lock();
    loop {
        let mut transaction = store.begin_transaction()?;
        if transaction.erase_unused_step()? == 0 {
            return Ok(());
        }
        transaction.commit_transaction()?;
        MutexGuard::bump(&mut store);
    }
}

impl StoreTransaction<'_> {
    /// Replaces a small, full generation within this transaction. A large one continues to count
    /// until [`rotate_state`] has replaced it.
    pub(crate) fn rotate_if_full(&mut self) -> Result<(), StoreError> {
        let generations = &self.sketch.generations;
        let is_due = generations.newest.is_full()
            && !needs_background_rotation(generations)
            && !self.store.is_rotating;
        let mut next_stage = is_due.then_some(Stage::DiscardOldest);
        while let Some(stage) = next_stage {
            next_stage = self.run_rotation_step(stage)?;
        }
        Ok(())
    }

    /// Returns the next stage, or `None` once the new generation is active.
    fn run_rotation_step(&mut self, stage: Stage) -> Result<Option<Stage>, StoreError> {
        let retained_number = self.sketch.generations.newest.params.number;
        Ok(Some(match stage {
            Stage::DiscardOldest => {
                self.sketch.header.generations.retain(|header| header.number == retained_number);
                self.sketch.generations.previous = None;
                Stage::EraseBlocks
            }
            Stage::EraseBlocks if self.erase_unused_step()? > 0 => Stage::EraseBlocks,
            Stage::EraseBlocks => Stage::DeleteAccounts(Vec::new()),
            Stage::DeleteAccounts(start) => {
                match scan_accounts(&self.store.database, &start, ACCOUNTS_PER_STEP)? {
                    Some(end) => {
                        let login_date = get_current_date().saturating_sub(CENSUS_DAYS);
                        delete_inactive_accounts(
                            &self.store.database,
                            (&start, &end),
                            retained_number,
                            login_date,
                        )?;
                        Stage::DeleteAccounts(end)
                    }
                    None => {
                        let params =
                            self.sketch.generations.newest.compute_next_params(get_unix_time());
                        Stage::WriteBlocks(GenerationWriter::new(params).into())
                    }
                }
            }
            Stage::WriteBlocks(mut writer) => {
                if writer.write_blocks(&self.store.database, BLOCKS_PER_STEP)? == BLOCKS_PER_STEP {
                    return Ok(Some(Stage::WriteBlocks(writer)));
                }
                self.write_changed_blocks()?;
                let (header, generation) = writer.finish_generation(&self.store.database)?;
                self.sketch.header.generations.push(header);
                self.sketch.generations.push_generation(generation);
                return Ok(None);
            }
        }))
    }

    /// Deletes some blocks that belong to no active generation, and returns how many.
    fn erase_unused_step(&mut self) -> Result<usize, StoreError> {
        let (oldest_number, newest_number) = (
            self.sketch.header.generations[0].number,
            self.sketch.generations.newest.params.number,
        );
        let unused_ranges = [0..oldest_number, newest_number + 1..MAX_GENERATION_NUMBER];
        unused_ranges
            .into_iter()
            .map(|numbers| delete_blocks(&self.store.database, numbers, ERASED_BLOCKS_PER_STEP))
            .sum()
    }
}
