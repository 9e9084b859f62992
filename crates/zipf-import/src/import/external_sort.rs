//! Sorts billions of keys in bounded memory.
//!
//! Keys are uniform, so their high bits divide them into partitions of equal size, which spill to
//! a file. Each partition is then sorted separately.

use crate::read::Entry;
use crate::sink::Sink;
use parking_lot::Mutex;
use rayon::prelude::*;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, mem};
use zipf_lists::KeySource;

/// At two billion keys, a partition is 16 MB.
const PARTITION_BITS: u32 = 10;
const PARTITION_COUNT: usize = 1 << PARTITION_BITS;
/// The number of keys at which a partition spills a run: 128 MiB over all partitions.
pub(super) const RUN_LENGTH: usize = 1 << 14;
/// The number of partitions that are sorted at a time. Two such groups are in memory: 512 MB at
/// two billion keys.
const SORT_GROUP_SIZE: usize = 16;

/// A key in native byte order, so that a slice of them is written without conversion.
type KeyBytes = [u8; 8];

#[derive(Default)]
struct Partition {
    keys: Vec<KeyBytes>,
    /// The byte offset of each run in the spill file.
    run_offsets: Vec<u64>,
}

pub(super) struct ExternalSorter {
    key_source: KeySource,
    partitions: Vec<Mutex<Partition>>,
    run_length: usize,
    spill_file: File,
    spill_size: AtomicU64,
    write_error: OnceLock<io::Error>,
}

impl ExternalSorter {
    /// `run_length` must be at least the sink's `BUFFER_LENGTH`.
    pub fn new(key_source: KeySource, spill_file: File, run_length: usize) -> Self {
        Self {
            key_source,
            partitions: (0..PARTITION_COUNT).map(|_| Mutex::default()).collect(),
            run_length,
            spill_file,
            spill_size: 0.into(),
            write_error: OnceLock::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spill_size.load(Ordering::Relaxed) == 0
            && self.partitions.iter().all(|partition| partition.lock().keys.is_empty())
    }

    /// Passes the distinct keys to `write_keys` in ascending order, and the number of finished
    /// partitions and their total to `progress`. Fails if any access to the spill file failed.
    pub fn drain_keys(
        mut self,
        write_keys: &mut (dyn FnMut(&[u64]) -> io::Result<()> + Send),
        progress: &(dyn Fn(u64, Option<u64>) + Sync),
    ) -> io::Result<()> {
        if let Some(error) = self.write_error.take() {
            return Err(error);
        }
        let mut sorted_group: Vec<io::Result<Vec<u64>>> = Vec::new();
        // Each iteration sorts one group while it writes the previous one, so the last sorts none.
        for start in (0..=PARTITION_COUNT).step_by(SORT_GROUP_SIZE) {
            let group = &self.partitions[start..PARTITION_COUNT.min(start + SORT_GROUP_SIZE)];
            let (write_result, next_group) = rayon::join(
                || sorted_group.into_iter().try_for_each(|keys| write_keys(&keys?)),
                || group.par_iter().map(|partition| self.sort_partition(partition)).collect(),
            );
            write_result?;
            sorted_group = next_group;
            progress(start as u64, Some(PARTITION_COUNT as u64));
        }
        Ok(())
    }

    /// Empties `partition`, and returns its distinct keys in ascending order.
    fn sort_partition(&self, partition: &Mutex<Partition>) -> io::Result<Vec<u64>> {
        let Partition { keys, run_offsets } = mem::take(&mut *partition.lock());
        let mut keys: Vec<u64> = keys.into_iter().map(u64::from_ne_bytes).collect();
        let mut run = Vec::<KeyBytes>::new();
        // Duplicates of one key all go to one partition, so deduplicate early at twice the mean.
        let spilled_key_count = self.spill_size.load(Ordering::Relaxed) as usize / 8;
        let mut max_length = 2 * spilled_key_count / PARTITION_COUNT;
        for offset in run_offsets {
            run.resize(self.run_length, KeyBytes::default());
            self.spill_file.read_exact_at(run.as_flattened_mut(), offset)?;
            keys.extend(run.iter().copied().map(u64::from_ne_bytes));
            if keys.len() > max_length + 2 * self.run_length {
                sort_distinct_keys(&mut keys);
                max_length = max_length.max(2 * keys.len());
            }
        }
        sort_distinct_keys(&mut keys);
        Ok(keys)
    }
}

impl Sink for ExternalSorter {
    type Record = KeyBytes;
    const PARTITION_COUNT: usize = PARTITION_COUNT;
    /// 1 MiB per thread over all partitions, which fits in an L2 cache.
    const BUFFER_LENGTH: usize = 128;

    #[inline]
    fn encode_entry(&self, Entry { value, .. }: Entry, buffers: &mut [Vec<KeyBytes>]) -> usize {
        let key = self.key_source.compute_entry_key(value);
        let partition_index = (key >> (u64::BITS - PARTITION_BITS)) as usize;
        buffers[partition_index].push(key.to_ne_bytes());
        partition_index
    }

    fn merge_records(&self, partition_index: usize, keys: &[KeyBytes]) {
        let mut partition = self.partitions[partition_index].lock();
        let (fitting, remaining) =
            keys.split_at(keys.len().min(self.run_length - partition.keys.len()));
        partition.keys.extend_from_slice(fitting);
        if partition.keys.len() == self.run_length {
            let run = partition.keys.as_flattened();
            let offset = self.spill_size.fetch_add(run.len() as u64, Ordering::Relaxed);
            if let Err(error) = self.spill_file.write_all_at(run, offset) {
                self.write_error.get_or_init(|| error);
            }
            partition.run_offsets.push(offset);
            partition.keys.clear();
        }
        partition.keys.extend_from_slice(remaining);
    }

    fn has_failed(&self) -> bool {
        self.write_error.get().is_some()
    }
}

fn sort_distinct_keys(keys: &mut Vec<u64>) {
    keys.sort_unstable();
    keys.dedup();
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::LocalBuffer;
    use rand::{RngExt, SeedableRng, rngs::StdRng};
    use std::collections::BTreeSet;

    #[test]
    fn sorter_returns_distinct_ascending_keys_through_spill_file() {
        let mut rng = StdRng::seed_from_u64(1);
        let mut digests: Vec<[u8; 16]> = (0..600_000).map(|_| rng.random()).collect();
        digests.extend_from_within(..100_000);
        digests.extend([[0; 16], [u8::MAX; 16]].repeat(20_000));
        let sorter = ExternalSorter::new(KeySource::Ntlm, tempfile::tempfile().unwrap(), 200);
        digests.par_chunks(250_000).for_each(|chunk| {
            let mut buffer = LocalBuffer::new(&sorter);
            chunk.iter().for_each(|digest| {
                buffer.add_entry(Entry { value: digest, count: 1, line_number: 1 })
            });
        });
        sorter.merge_records(PARTITION_COUNT - 1, &[u64::MAX.to_ne_bytes()]);
        assert!(sorter.spill_file.metadata().unwrap().len() > 4_000_000);
        let mut actual = Vec::new();
        let mut collect_keys = |keys: &[u64]| {
            actual.extend_from_slice(keys);
            Ok(())
        };
        sorter.drain_keys(&mut collect_keys, &|_, _| ()).unwrap();
        let keys = digests.iter().map(|digest| KeySource::Ntlm.compute_entry_key(digest));
        assert!(actual.into_iter().eq(BTreeSet::from_iter(keys.chain([u64::MAX]))));
    }

    #[test]
    fn full_disk_stops_reading_and_fails_sort() {
        let run_length = ExternalSorter::BUFFER_LENGTH;
        let spill_file = File::create("/dev/full").unwrap();
        let sorter = ExternalSorter::new(KeySource::Passwords, spill_file, run_length);
        let mut buffer = LocalBuffer::new(&sorter);
        (0..run_length)
            .for_each(|_| buffer.add_entry(Entry { value: b"password", count: 1, line_number: 1 }));
        assert!(sorter.has_failed());
        drop(buffer);
        let error = sorter.drain_keys(&mut |_| Ok(()), &|_, _| ()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    }
}
