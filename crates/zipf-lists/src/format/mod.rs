//! The list file: a header page, then pages whose key ranges partition the key space in ascending
//! order. docs/formats.md specifies the layout.

mod header;
mod key;
mod page;
#[cfg(test)]
mod tests;
mod writer;

pub use header::{Header, ListRole};
pub use key::{KeySource, LookupKeys, compute_word_key};
pub use writer::ListWriter;

use crate::LookupResult;
use header::FORMAT_VERSION;
pub(crate) use page::PAGE_BYTES;
use page::{Page, PageLayout};
use sha2::{Digest, Sha256};
use std::io;

/// Interpolation search takes about log2(log2(page count)) steps on uniform keys: under 5 for two
/// billion entries. After this many, the search bisects, which bounds it for clustered keys.
const MAX_INTERPOLATION_STEPS: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("corrupt header")]
    CorruptHeader,
    #[error("unsupported format version {0} (supported: {FORMAT_VERSION})")]
    UnsupportedVersion(u64),
    #[error("corrupt file of {actual} bytes (expected {expected})")]
    SizeMismatch { expected: u64, actual: u64 },
    #[error("corrupt page near byte offset {0}")]
    CorruptPage(u64),
}

impl FormatError {
    fn from_page_index(page_index: usize) -> Self {
        Self::CorruptPage((page_index * PAGE_BYTES) as u64)
    }
}

impl From<FormatError> for io::Error {
    fn from(error: FormatError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}

/// The bytes of a list file whose header and size have been verified.
#[derive(Clone, Copy)]
pub struct ListFile<'a> {
    header: Header,
    /// All pages, including the header at index 0.
    pages: &'a [Page],
}

impl<'a> ListFile<'a> {
    /// Fails if the header is invalid or does not match the length of `bytes`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let header = Header::from_bytes(bytes)?;
        header.check_file_size(bytes.len() as u64)?;
        Ok(Self { header, pages: bytes.as_chunks().0 })
    }

    pub fn get_header(&self) -> Header {
        self.header
    }

    /// Returns the SHA-256 of the file with an import time of 0, so that two imports of one source
    /// have the same digest.
    pub fn compute_digest(&self) -> [u8; 32] {
        let header_page = Header { import_time: 0, ..self.header }.to_page();
        Sha256::new()
            .chain_update(header_page)
            .chain_update(self.pages[1..].as_flattened())
            .finalize()
            .into()
    }

    /// Returns this list's effect on a password. Corruption yields an error, never a wrong result.
    pub fn look_up_keys(&self, keys: &mut LookupKeys) -> Result<LookupResult, FormatError> {
        let mut count = 0u64;
        for &key in keys.get_keys(self.header.key_source) {
            let page = self.find_page(key)?;
            count = count.saturating_add(match self.header.role.get_page_layout() {
                PageLayout::Filter => page::contains_key(page, key).into(),
                PageLayout::Counts => page::get_count(page, key),
            });
        }
        let mut result = LookupResult::default();
        match self.header.role {
            _ if count == 0 => {}
            ListRole::Ban | ListRole::Words => result.is_banned = true,
            ListRole::SoftBan { accept_probability } => {
                result.accept_probability = accept_probability;
            }
            ListRole::Seed => {
                result.seed_fraction = (count as f64 / self.header.user_count as f64).min(1.0);
            }
        }
        Ok(result)
    }

    /// Verifies every checksum, and that the key ranges cover the key space. Calls `progress` with
    /// the number of verified pages and the total.
    pub fn verify_pages(&self, progress: &dyn Fn(u64, Option<u64>)) -> Result<(), FormatError> {
        let mut expected_start = Some(0);
        for page_index in 1..self.pages.len() {
            progress(page_index as u64, Some(self.pages.len() as u64));
            let key_range = page::get_key_range(self.get_verified_page(page_index)?);
            if key_range.is_empty() || expected_start != Some(*key_range.start()) {
                return Err(FormatError::from_page_index(page_index));
            }
            expected_start = key_range.end().checked_add(1);
        }
        expected_start.is_none().ok_or(FormatError::from_page_index(self.pages.len() - 1))
    }

    /// Returns the verified page whose range contains `key`. Other probed pages are not verified:
    /// if a corrupt one misdirects the search, it finds no page and fails.
    fn find_page(&self, key: u64) -> Result<&'a Page, FormatError> {
        let mut remaining = 1..self.pages.len();
        let page_count = remaining.len() as i128;
        let (mut page_index, mut range_start, mut step_count) = (1, 0, 0);
        while !remaining.is_empty() {
            page_index = if step_count < MAX_INTERPOLATION_STEPS {
                let distance = ((i128::from(key) - i128::from(range_start)) * page_count) >> 64;
                let estimate = page_index as i128 + distance;
                estimate.clamp(remaining.start as i128, remaining.end as i128 - 1) as usize
            } else {
                remaining.start.midpoint(remaining.end)
            };
            step_count += 1;
            let key_range = page::get_key_range(&self.pages[page_index]);
            if key_range.contains(&key) {
                return self.get_verified_page(page_index);
            }
            range_start = *key_range.start();
            if key < range_start {
                remaining.end = page_index;
            } else {
                remaining.start = page_index + 1;
            }
        }
        Err(FormatError::from_page_index(page_index))
    }

    fn get_verified_page(&self, page_index: usize) -> Result<&'a Page, FormatError> {
        let page = &self.pages[page_index];
        page::has_valid_checksum(page, page_index as u64)
            .ok_or(FormatError::from_page_index(page_index))?;
        Ok(page)
    }
}
