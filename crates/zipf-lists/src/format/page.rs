//! The data pages of a list file. Each has its own key range and checksum, so a lookup reads and
//! verifies a single page.

use std::ops::RangeInclusive;

/// The page size of most Linux systems, so that a lookup causes one page fault per probe.
pub(crate) const PAGE_BYTES: usize = 4096;
pub(super) type Page = [u8; PAGE_BYTES];

/// The body follows the minimum and maximum keys of the range.
const BODY_OFFSET: usize = 16;
const CHECKSUM_OFFSET: usize = PAGE_BYTES - 4;
/// The number of 16-byte pairs that fit in the body.
const COUNTS_CAPACITY: usize = (CHECKSUM_OFFSET - BODY_OFFSET) / 16;
/// The number of keys that fit in the body at 18.5 bits each, with the bitmap in whole words.
const FILTER_CAPACITY: usize = 1760;
/// A filter page maps each key to one of `BUCKET_COUNT × 2^16` slots, for a false positive rate of
/// 1 in 98,304. The slots are Elias-Fano coded: the low 16 bits of each, then a bitmap with, for
/// each bucket, one set bit per slot and one clear bit.
const BUCKET_COUNT: usize = FILTER_CAPACITY * 3 / 2;
const BITMAP_OFFSET: usize = BODY_OFFSET + 2 * FILTER_CAPACITY;
const BITMAP_WORD_COUNT: usize = (FILTER_CAPACITY + BUCKET_COUNT).div_ceil(64);
const _: () = assert!(BITMAP_OFFSET + 8 * BITMAP_WORD_COUNT <= CHECKSUM_OFFSET);

/// The encoding of a page's body.
#[derive(Clone, Copy)]
pub(super) enum PageLayout {
    /// An approximate set of keys.
    Filter,
    /// Complete keys, each with a count.
    Counts,
}

impl PageLayout {
    /// Returns the number of keys in a full page.
    pub fn get_capacity(self) -> usize {
        match self {
            Self::Filter => FILTER_CAPACITY,
            Self::Counts => COUNTS_CAPACITY,
        }
    }

    /// Returns a page without its checksum. `keys` are ascending and within `key_range`. A filter
    /// ignores `counts`.
    pub fn build_page(self, key_range: RangeInclusive<u64>, keys: &[u64], counts: &[u64]) -> Page {
        let mut page = [0; PAGE_BYTES];
        write_u64(&mut page, 0, *key_range.start());
        write_u64(&mut page, 8, *key_range.end());
        match self {
            Self::Filter => {
                let compute_slot = build_slot_function(key_range);
                for (index, &key) in keys.iter().enumerate() {
                    let (bucket, low_bits) = compute_slot(key);
                    page[BODY_OFFSET + 2 * index..][..2].copy_from_slice(&low_bits.to_le_bytes());
                    page[BITMAP_OFFSET + (bucket + index) / 8] |= 1 << ((bucket + index) % 8);
                }
            }
            Self::Counts => {
                for (index, (&key, &count)) in keys.iter().zip(counts).enumerate() {
                    write_u64(&mut page, BODY_OFFSET + 16 * index, key);
                    write_u64(&mut page, BODY_OFFSET + 16 * index + 8, count);
                }
            }
        }
        page
    }
}

pub(super) fn read_u64(page: &Page, offset: usize) -> u64 {
    u64::from_le_bytes(*page[offset..].first_chunk().expect("the offset is within the page"))
}

pub(super) fn write_u64(page: &mut Page, offset: usize, value: u64) {
    page[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
}

/// The initial value is `page_index`, so that a valid page at the wrong index is detected.
fn compute_checksum(page: &Page, page_index: u64) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new_with_initial(page_index as u32);
    hasher.update(&page[..CHECKSUM_OFFSET]);
    hasher.finalize().to_le_bytes()
}

pub(super) fn write_checksum(page: &mut Page, page_index: u64) {
    let checksum = compute_checksum(page, page_index);
    page[CHECKSUM_OFFSET..].copy_from_slice(&checksum);
}

pub(super) fn has_valid_checksum(page: &Page, page_index: u64) -> bool {
    page[CHECKSUM_OFFSET..] == compute_checksum(page, page_index)
}

pub(super) fn get_key_range(page: &Page) -> RangeInclusive<u64> {
    read_u64(page, 0)..=read_u64(page, 8)
}

/// Returns the monotonic function from a key in `key_range` to its slot's bucket and low 16 bits.
fn build_slot_function(key_range: RangeInclusive<u64>) -> impl Fn(u64) -> (usize, u16) {
    let (min_key, max_key) = key_range.into_inner();
    let scale = ((BUCKET_COUNT as u128) << 80) / (u128::from(max_key - min_key) + 1);
    move |key| {
        let slot = (u128::from(key - min_key) * scale) >> 64;
        ((slot >> 16) as usize, slot as u16)
    }
}

/// Returns whether a filter page has the slot of `key`, which must be within its range.
pub(super) fn contains_key(page: &Page, key: u64) -> bool {
    let (bucket, low_bits) = build_slot_function(get_key_range(page))(key);
    let (stored_low_bits, _) = page[BODY_OFFSET..BITMAP_OFFSET].as_chunks();
    let mut slot_index = 0;
    for word_index in 0..BITMAP_WORD_COUNT {
        let mut bits = read_u64(page, BITMAP_OFFSET + 8 * word_index);
        // Skip a word that ends before the bucket starts.
        if 64 * (word_index + 1) < bucket + slot_index + bits.count_ones() as usize {
            slot_index += bits.count_ones() as usize;
            continue;
        }
        while bits != 0 {
            let slot_bucket = 64 * word_index + bits.trailing_zeros() as usize - slot_index;
            if slot_bucket > bucket {
                return false;
            }
            if slot_bucket == bucket
                && stored_low_bits.get(slot_index) == Some(&low_bits.to_le_bytes())
            {
                return true;
            }
            bits &= bits - 1;
            slot_index += 1;
        }
    }
    false
}

/// Returns the count of `key` in a page of counts, or 0.
pub(super) fn get_count(page: &Page, key: u64) -> u64 {
    let mut offsets = (0..COUNTS_CAPACITY).map(|index| BODY_OFFSET + 16 * index);
    let offset = offsets.find(|&offset| read_u64(page, offset) == key);
    offset.map_or(0, |offset| read_u64(page, offset + 8))
}
