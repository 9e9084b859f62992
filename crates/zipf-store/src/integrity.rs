//! Detects corruption of the state file under a running daemon, and repairs it where possible.

use crate::accounts::{ACCOUNTS_PER_STEP, copy_readable_accounts, scan_accounts};
use crate::error::StoreError;
use crate::format::{self, AccessMode, BLOCK_LENGTH, Block, BlockId, decode_block, open_database};
use crate::journal::Journal;
use crate::sketch::{
    StoredSketch, list_cell_blocks, read_cell_block, read_estimate_histogram, write_histogram_block,
};
use crate::store::LocalStore;
use parking_lot::{Mutex, MutexGuard};
use rusqlite::Connection;

/// The blocks verified under one acquisition of the lock: 4 MiB, which takes about 5 ms.
const BLOCKS_PER_STEP: usize = 1024;

/// Where a verification continues.
enum Cursor {
    Block(BlockId),
    /// After this key.
    Account(Vec<u8>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Integrity {
    Valid,
    /// The file had the described corruption, and was rebuilt with every count intact.
    Repaired(String),
}

/// Verifies the whole state file as it is on disk, and rebuilds it if it is corrupt. Commits can
/// run between the steps. Fails with `Corrupt` if some counts cannot be recovered.
///
/// It must not run during a rotation or while a snapshot is open, since a rebuild replaces the file.
pub fn verify_state(store: &Mutex<LocalStore>) -> Result<Integrity, StoreError> {
    let mut store = store.lock();
    let mut cursor = Cursor::Block(BlockId::new(0, 0, 0));
    loop {
        store.reload_if_stale()?;
        match store.verify_step(cursor) {
            Ok(None) => return Ok(Integrity::Valid),
            Ok(Some(next_cursor)) => cursor = next_cursor,
            // This process opened the file, so a version that it does not support is corruption.
            Err(StoreError::Corrupt(cause) | StoreError::Unsupported(cause)) => {
                return match store.rebuild_state() {
                    Ok(()) => Ok(Integrity::Repaired(cause)),
                    Err(StoreError::Corrupt(_)) => Err(StoreError::Corrupt(cause)),
                    Err(error) => {
                        Err(StoreError::Corrupt(format!("{cause}; repair failed: {error}")))
                    }
                };
            }
            Err(error) => return Err(error),
        }
        MutexGuard::bump(&mut store);
    }
}

impl LocalStore {
    /// Verifies some blocks or accounts, and returns the next cursor. After the last account, it
    /// verifies the header and the estimate histograms, and returns `None`.
    fn verify_step(&self, cursor: Cursor) -> Result<Option<Cursor>, StoreError> {
        // The store's own connection would answer from its page cache.
        let mut database = open_database(&self.directory.get_state_path(), AccessMode::ReadOnly)?;
        let transaction = database.transaction()?;
        let last_key = match cursor {
            Cursor::Block(first_id) => {
                let mut ids = self.list_block_ids().skip_while(|&id| id < first_id);
                for id in ids.by_ref().take(BLOCKS_PER_STEP) {
                    read_cell_block(&transaction, id)?;
                }
                return Ok(Some(ids.next().map_or(Cursor::Account(Vec::new()), Cursor::Block)));
            }
            Cursor::Account(start) => scan_accounts(&transaction, &start, ACCOUNTS_PER_STEP)?,
        };
        if let Some(key) = last_key {
            return Ok(Some(Cursor::Account(key)));
        }
        if format::read_header(&transaction)? != self.sketch.header {
            return Err(StoreError::Corrupt("the header was modified by another process".into()));
        }
        format::read_history(&transaction)?;
        for header in &self.sketch.header.generations {
            read_estimate_histogram(&transaction, header)?;
        }
        Ok(None)
    }

    fn list_block_ids(&self) -> impl Iterator<Item = BlockId> {
        let generations = self.sketch.generations.iter();
        generations.flat_map(|generation| list_cell_blocks(generation.params)).map(|(_, id, _)| id)
    }

    /// Replaces the file with one that is written from memory and from the recoverable cells.
    fn rebuild_state(&mut self) -> Result<(), StoreError> {
        let state_path = self.directory.get_state_path();
        self.directory.replace_state(|temp_path, _| {
            let on_disk = open_database(&state_path, AccessMode::ReadOnly).ok();
            let mut rebuilt = open_database(temp_path, AccessMode::Unjournaled)?;
            let transaction = rebuilt.transaction()?;
            format::create_schema(&transaction)?;
            format::write_header(&transaction, &self.sketch.header)?;
            format::write_history(&transaction, &self.sketch.history)?;
            copy_readable_accounts(&self.database, &transaction)?;
            for id in self.list_block_ids() {
                format::write_block(&transaction, id, &self.recover_block(on_disk.as_ref(), id)?)?;
            }
            for generation in self.sketch.generations.iter() {
                for index in 0..generation.estimate_histogram.len().div_ceil(BLOCK_LENGTH) {
                    write_histogram_block(&transaction, generation, index)?;
                }
            }
            transaction.commit()?;
            // The cell histograms in memory confirm the recovered cells.
            (StoredSketch::load_tables(&rebuilt)? == self.sketch)
                .ok_or_else(|| StoreError::Corrupt("the recovered cells do not match".into()))
        })?;
        self.database = open_database(&state_path, AccessMode::Durable)?;
        self.journal = Journal::open_file(self.directory.get_journal_path())?;
        Ok(())
    }

    /// Reads a block from the disk, and otherwise through the store's connection, whose page cache
    /// may hold a valid copy. Reading valid blocks through it would evict that copy.
    fn recover_block(
        &self,
        on_disk: Option<&Connection>,
        id: BlockId,
    ) -> Result<Block, StoreError> {
        if let Some(Ok(block)) = on_disk.map(|database| read_cell_block(database, id)) {
            return Ok(block);
        }
        format::read_block(&self.database, id, decode_with_correction)?
            .ok_or_else(|| StoreError::Corrupt("a block is missing".into()))
    }
}

/// Decodes a block that has at most one flipped bit. At this length CRC-32 has a Hamming distance
/// of 4, so the correction is unique, and two flipped bits are never miscorrected.
fn decode_with_correction(id: BlockId, stored: &[u8]) -> Option<Block> {
    let mut candidate = stored.to_vec();
    decode_block(id, stored).or_else(|| {
        (0..8 * stored.len()).find_map(|bit| {
            candidate[bit / 8] ^= 1 << (bit % 8);
            let block = decode_block(id, &candidate);
            candidate[bit / 8] ^= 1 << (bit % 8);
            block
        })
    })
}
