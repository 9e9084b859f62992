//! Reads and zeroizes SQLite's rollback journal.
//!
//! The journal contains the cells as they were before the last commit, so a comparison with the
//! state would reveal which cells that commit incremented. `PERSIST` mode keeps the journal in one
//! file that can be overwritten; the other modes leave it in a log or in freed disk blocks.

use crate::directory::build_open_options;
use crate::error::StoreError;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Longer than any run of zeros in a written journal, which has a page number every 4 KiB.
const CHUNK_BYTES: usize = 16 << 10;
static ZERO_CHUNK: [u8; CHUNK_BYTES] = [0; CHUNK_BYTES];

/// SQLite's sector size is a power of two in this range on Linux.
const MIN_SECTOR_BYTES: u64 = 512;
const MAX_SECTOR_BYTES: u64 = 4096;

pub struct Journal {
    path: PathBuf,
    file: File,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ZeroizeExtent {
    /// Stops at the first chunk that is already zero.
    LastTransaction,
    /// Continues to the end, in case a crash or an error interrupted an earlier pass.
    WholeFile,
}

impl Journal {
    /// Opens or creates the journal, and zeroizes all of it.
    pub fn open_file(path: PathBuf) -> Result<Self, StoreError> {
        let file = build_open_options().create(true).open(&path);
        let journal = Self { file: file.map_err(StoreError::with_path(&path))?, path };
        journal.zeroize_contents(ZeroizeExtent::WholeFile)?;
        Ok(journal)
    }

    /// Must be called between transactions. A journal that is needed for a rollback is left intact.
    pub fn zeroize_contents(&self, extent: ZeroizeExtent) -> Result<(), StoreError> {
        self.overwrite_chunks(extent).map_err(StoreError::with_path(&self.path))
    }

    /// Calls `visit` with the index and the previous contents of each page that the last commit
    /// changed. Must be called between that commit and [`Self::zeroize_contents`].
    ///
    /// SQLite's file format defines the layout: a header that fills one sector, and then records of
    /// a big-endian page number, the page and a checksum. There is one header, because the cache
    /// never spills. The commit has zeroed it, and everything after the last record is zero.
    pub fn read_pages(
        &self,
        page_size: usize,
        mut visit: impl FnMut(u64, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut record = vec![0; 4 + page_size];
        let (mut offset, mut is_in_header) = (MIN_SECTOR_BYTES, true);
        while self.file.read_at(&mut record, offset)? == record.len() {
            let (page_number, page) = record.split_first_chunk().expect("it has a page number");
            match u32::from_be_bytes(*page_number) {
                0 if is_in_header && offset < MAX_SECTOR_BYTES => offset *= 2,
                0 => break,
                page_number => {
                    visit(u64::from(page_number - 1), page)?;
                    (offset, is_in_header) = (offset + record.len() as u64 + 4, false);
                }
            }
        }
        Ok(())
    }

    fn overwrite_chunks(&self, extent: ZeroizeExtent) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut offset = 0;
        loop {
            let length = self.file.read_at(&mut chunk, offset)?;
            let is_zero = chunk[..length] == ZERO_CHUNK[..length];
            // SQLite zeroes the header when it has finished with the journal.
            let is_hot = offset == 0 && chunk[0] != 0;
            if length == 0 || is_hot || (is_zero && extent == ZeroizeExtent::LastTransaction) {
                return Ok(());
            }
            if !is_zero {
                self.file.write_all_at(&ZERO_CHUNK[..length], offset)?;
            }
            offset += length as u64;
        }
    }
}
