//! The blocks of cells that one transaction changes, so that each is read and written once.

use crate::error::StoreError;
use crate::format::{Block, BlockId, PAGE_CACHE_KIB, write_block};
use crate::sketch::read_cell_block;
use rusqlite::Connection;
use std::collections::btree_map::{BTreeMap, Entry};

/// With more changed blocks than this, SQLite's page cache would evict the pages that it needs.
const MAX_SMALL_BLOCK_COUNT: usize = PAGE_CACHE_KIB / 8;
/// Holds every block of a sketch of the default capacity.
const LARGE_PAGE_CACHE_KIB: usize = 24 << 10;

/// Every method that takes `database` fails on an I/O error or on corruption.
#[derive(Default)]
pub struct BlockCache {
    changed_blocks: BTreeMap<BlockId, Box<Block>>,
    has_large_page_cache: bool,
}

impl BlockCache {
    pub fn read_cell(
        &self,
        database: &Connection,
        id: BlockId,
        offset: usize,
    ) -> Result<u32, StoreError> {
        match self.changed_blocks.get(&id) {
            Some(block) => Ok(block[offset]),
            None => Ok(read_cell_block(database, id)?[offset]),
        }
    }

    /// Returns a block that [`Self::write_blocks`] will write.
    pub fn get_block_mut(
        &mut self,
        database: &Connection,
        id: BlockId,
    ) -> Result<&mut Block, StoreError> {
        if self.changed_blocks.len() > MAX_SMALL_BLOCK_COUNT && !self.has_large_page_cache {
            self.has_large_page_cache = true;
            set_page_cache_size(database, LARGE_PAGE_CACHE_KIB)?;
        }
        Ok(match self.changed_blocks.entry(id) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Box::new(read_cell_block(database, id)?)),
        })
    }

    pub fn write_blocks(&mut self, database: &Connection) -> Result<(), StoreError> {
        std::mem::take(&mut self.changed_blocks)
            .into_iter()
            .try_for_each(|(id, block)| write_block(database, id, &*block))
    }

    /// Returns SQLite's page cache to its usual size.
    pub fn restore_page_cache(&self, database: &Connection) {
        if self.has_large_page_cache {
            // After an error the cache is only larger than necessary.
            let _ = set_page_cache_size(database, PAGE_CACHE_KIB);
        }
    }
}

fn set_page_cache_size(database: &Connection, kib: usize) -> Result<(), StoreError> {
    Ok(database.execute_batch(&format!("PRAGMA cache_size = -{kib}"))?)
}
