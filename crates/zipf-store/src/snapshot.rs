//! Reads the state file as it was at one moment, while commits continue.
//!
//! Each commit's journal has the previous contents of the pages that it changed. Those that the
//! reader has not reached are set aside, and replace what it later reads from the file.

use crate::directory::build_open_options;
use crate::error::StoreError;
use crate::store::LocalStore;
use parking_lot::{Mutex, MutexGuard};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

/// The part of a snapshot that commits update.
pub(crate) struct SnapshotState {
    state_file: Arc<File>,
    /// An unlinked, sparse file that has each saved page at its own offset.
    saved_file: File,
    saved_indices: BTreeSet<u64>,
    page_size: u64,
    /// The bytes that have not been read.
    remaining: Range<u64>,
    /// Set if a commit may have changed a page that was not saved.
    is_broken: bool,
}

pub struct SnapshotReader<'a> {
    store: &'a Mutex<LocalStore>,
    pub byte_count: u64,
}

impl<'a> SnapshotReader<'a> {
    /// It verifies nothing: call [`crate::verify_state`] first. Only one may be open at a time.
    pub fn open_snapshot(store: &'a Mutex<LocalStore>) -> Result<Self, StoreError> {
        let mut local = store.lock();
        local.reload_if_stale()?;
        let path = local.directory.get_state_path();
        let add_path = StoreError::with_path(&path);
        let state_file = build_open_options().open(&path).map_err(&add_path)?;
        let byte_count = state_file.metadata().map_err(&add_path)?.len();
        local.snapshot = Some(SnapshotState {
            state_file: state_file.into(),
            saved_file: local.directory.create_unlinked_file().map_err(&add_path)?,
            saved_indices: BTreeSet::new(),
            page_size: local.database.pragma_query_value(None, "page_size", |row| row.get(0))?,
            remaining: 0..byte_count,
            is_broken: false,
        });
        Ok(Self { store, byte_count })
    }
}

impl Read for SnapshotReader<'_> {
    /// `buffer` must hold at least one page.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut store = self.store.lock();
        let snapshot = store.snapshot.as_ref().expect("only `drop` removes it");
        let (file, page_size, offset) =
            (snapshot.state_file.clone(), snapshot.page_size, snapshot.remaining.start);
        let length =
            (buffer.len() as u64 / page_size * page_size).min(snapshot.remaining.end - offset);
        MutexGuard::unlocked(&mut store, || {
            file.read_exact_at(&mut buffer[..length as usize], offset)
        })?;
        // Any commit that overlapped the read has now saved its pages.
        let snapshot = store.snapshot.as_mut().expect("only `drop` removes it");
        if snapshot.is_broken {
            return Err(io::Error::other("a commit failed, or the disk is full"));
        }
        for &index in
            snapshot.saved_indices.range(offset / page_size..(offset + length) / page_size)
        {
            let page = &mut buffer[(index * page_size - offset) as usize..][..page_size as usize];
            snapshot.saved_file.read_exact_at(page, index * page_size)?;
        }
        snapshot.remaining.start += length;
        Ok(length as usize)
    }
}

impl Drop for SnapshotReader<'_> {
    /// Closing a descriptor of the state file releases SQLite's locks on it, so that must happen
    /// between transactions.
    fn drop(&mut self) {
        self.store.lock().snapshot = None;
    }
}

impl LocalStore {
    /// Runs SQLite's `COMMIT`, and saves the previous pages for any open snapshot.
    pub(crate) fn commit_with_snapshot(&mut self) -> Result<(), StoreError> {
        let result =
            self.database.prepare_cached("COMMIT").and_then(|mut statement| statement.execute([]));
        if let Some(snapshot) = &mut self.snapshot {
            let save_page = |index: u64, page: &[u8]| {
                let offset = index * snapshot.page_size;
                let is_needed =
                    snapshot.remaining.contains(&offset) && snapshot.saved_indices.insert(index);
                if is_needed { snapshot.saved_file.write_all_at(page, offset) } else { Ok(()) }
            };
            snapshot.is_broken |= result.is_err()
                || self.journal.read_pages(snapshot.page_size as usize, save_page).is_err();
        }
        Ok(result.map(drop)?)
    }
}
