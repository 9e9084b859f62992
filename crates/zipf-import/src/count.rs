//! Counts a list exactly, in parallel.
//!
//! One large hash table would miss the CPU cache on nearly every line. So entries are first
//! partitioned by hash, as packed records, and each partition is counted in a table that fits in
//! the cache.

use crate::read::{Entry, Format, ReadError, Reader, Summary};
use crate::sink::{LocalBuffer, Sink, run_parallel_tasks};
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::mem;

/// At 100 million distinct passwords, a partition's table is about 2 MiB: an L2 cache. A fuzzer's
/// inputs are tiny, so it would spend its time on empty partitions.
#[allow(unexpected_cfgs, reason = "cargo-fuzz sets `fuzzing`")]
const PARTITION_COUNT: usize = if cfg!(fuzzing) { 2 } else { 2048 };
/// A partition's duplicates are merged when it exceeds this size and has grown by
/// [`COMPACTION_GROWTH_FACTOR`], so memory follows the distinct passwords and not the lines.
const MIN_COMPACTION_BYTES: usize = 1 << 17;
/// With this factor, compaction reads at most 8/7 of the input.
const COMPACTION_GROWTH_FACTOR: usize = 8;
/// The first byte of a record with an explicit length and count. Any other first byte is the
/// length of a value whose count is 1.
const LONG_RECORD_TAG: u8 = u8::MAX;

/// A list's frequency spectrum.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frequencies {
    /// Each frequency and the number of passwords that have it, by descending frequency.
    pub rows: Vec<(u64, u64)>,
    pub summary: Summary,
}

impl Frequencies {
    fn new(password_counts: BTreeMap<u64, u64>, summary: Summary) -> Self {
        Self { rows: password_counts.into_iter().rev().collect(), summary }
    }
}

/// The distinct passwords (or digests) of a list, with their counts.
pub struct PasswordCounts {
    partitions: Vec<Vec<u8>>,
    pub summary: Summary,
}

impl PasswordCounts {
    /// Returns each password and its count, in an order that differs between runs.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.partitions.iter().flat_map(|partition| decode_records(partition))
    }

    pub fn compute_frequencies(&self) -> Frequencies {
        let counter = FrequencyCounter::default();
        self.fill_sink(&counter, 1);
        counter.into_frequencies(self.summary)
    }

    /// Adds the entries whose count is at least `min_count` to `sink`, in parallel.
    pub(crate) fn fill_sink(&self, sink: &impl Sink, min_count: u64) {
        let thread_count = rayon::current_num_threads();
        run_parallel_tasks(thread_count, &|thread_index| {
            let mut buffer = LocalBuffer::new(sink);
            let partitions = self.partitions.iter().skip(thread_index).step_by(thread_count);
            for partition in partitions.take_while(|_| !sink.has_failed()) {
                for (value, count) in decode_records(partition) {
                    if count >= min_count {
                        buffer.add_entry(Entry { value, count, line_number: 0 });
                    }
                }
            }
        });
    }
}

/// The distinct passwords of a list, with their counts and the lines where they first occur.
pub struct FirstOccurrences {
    /// Each record's value is followed by its line number.
    partitions: Vec<Vec<u8>>,
    pub summary: Summary,
}

impl FirstOccurrences {
    /// Returns each password with its total count, in an order that differs between runs.
    pub fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.partitions.iter().flat_map(|partition| decode_numbered_records(partition))
    }
}

impl Reader {
    /// Counts each distinct password or digest. Fails on a spectrum, or on invalid input.
    pub fn count_passwords(self) -> Result<PasswordCounts, ReadError> {
        let (partitions, summary) = self.merge_entries(false)?;
        Ok(PasswordCounts { partitions, summary })
    }

    /// Like [`Self::count_passwords`], and also finds each password's first line.
    pub fn find_first_occurrences(self) -> Result<FirstOccurrences, ReadError> {
        let (partitions, summary) = self.merge_entries(true)?;
        Ok(FirstOccurrences { partitions, summary })
    }

    /// Returns the spectrum of a list in any format. Strictly ascending hashes are all distinct,
    /// so they are counted in constant memory. Fails on invalid input.
    pub fn count_frequencies(mut self) -> Result<Frequencies, ReadError> {
        if self.get_format() == Format::Spectrum {
            let (password_counts, summary) = self.read_spectrum()?;
            return Ok(Frequencies::new(password_counts, summary));
        }
        if self.has_sorted_start() {
            let (reopen_list, counter) = (self.build_reopener(), FrequencyCounter::default());
            let result = self.scan_entries(&counter, 1)?;
            if result.is_ascending {
                return Ok(counter.into_frequencies(result.summary));
            }
            self = reopen_list()?;
        }
        self.visit_passwords(|_, _, _| ())
    }

    /// Returns the spectrum, and calls `visit` in parallel with each distinct password or digest,
    /// its count and the list's user count. It needs less memory than [`Self::count_passwords`],
    /// and fails as that does.
    pub fn visit_passwords(
        self,
        visit: impl Fn(&[u8], u64, u64) + Sync,
    ) -> Result<Frequencies, ReadError> {
        let (partitions, summary) = self.partition_entries(false)?;
        let counter = FrequencyCounter::default();
        run_parallel_tasks(PARTITION_COUNT, &|index| {
            let records = mem::take(&mut partitions[index].lock().records);
            counter.add_counts(sum_records(&records).into_iter().map(|(value, count)| {
                visit(value, count, summary.user_count);
                count
            }));
        });
        Ok(counter.into_frequencies(summary))
    }

    /// Returns one record for each distinct value.
    fn merge_entries(self, has_line_numbers: bool) -> Result<(Vec<Vec<u8>>, Summary), ReadError> {
        let (partitions, summary) = self.partition_entries(has_line_numbers)?;
        run_parallel_tasks(PARTITION_COUNT, &|index| {
            partitions[index].lock().merge_duplicates(has_line_numbers)
        });
        let partitions = partitions.into_iter().map(|partition| partition.into_inner().records);
        Ok((partitions.collect(), summary))
    }

    fn partition_entries(
        self,
        has_line_numbers: bool,
    ) -> Result<(Vec<Mutex<Partition>>, Summary), ReadError> {
        let partitions = (0..PARTITION_COUNT).map(|_| Mutex::default()).collect();
        let partitioner =
            Partitioner { partitions, hasher: RandomState::default(), has_line_numbers };
        let result = self.scan_entries(&partitioner, 1)?;
        Ok((partitioner.partitions, result.summary))
    }
}

#[derive(Default)]
struct Partition {
    records: Vec<u8>,
    /// The length of `records` after the last compaction.
    compacted_length: usize,
}

impl Partition {
    fn merge_duplicates(&mut self, has_line_numbers: bool) {
        let mut merged = Vec::new();
        if has_line_numbers {
            let mut totals = HashMap::with_capacity(decode_records(&self.records).count());
            for Entry { value, count, line_number } in decode_numbered_records(&self.records) {
                let total = totals.entry(value).or_insert((0u64, line_number));
                *total = (total.0.saturating_add(count), total.1.min(line_number));
            }
            for (value, (count, line_number)) in totals {
                encode_record(&mut merged, value, &line_number.to_ne_bytes(), count);
            }
        } else {
            for (value, count) in sum_records(&self.records) {
                encode_record(&mut merged, value, &[], count);
            }
        }
        *self = Self { compacted_length: merged.len(), records: merged };
    }
}

struct Partitioner {
    partitions: Vec<Mutex<Partition>>,
    hasher: RandomState,
    has_line_numbers: bool,
}

impl Sink for Partitioner {
    type Record = u8;
    const PARTITION_COUNT: usize = PARTITION_COUNT;
    /// Leaves room for a typical record within an allocation of 1 KiB.
    const BUFFER_LENGTH: usize = 1024 - 64;

    #[inline]
    fn encode_entry(
        &self,
        Entry { value, count, line_number }: Entry,
        buffers: &mut [Vec<u8>],
    ) -> usize {
        let partition_index = self.hasher.hash_one(value) as usize % PARTITION_COUNT;
        let records = &mut buffers[partition_index];
        match self.has_line_numbers {
            true => encode_record(records, value, &line_number.to_ne_bytes(), count),
            false => encode_record(records, value, &[], count),
        }
        partition_index
    }

    fn merge_records(&self, partition_index: usize, records: &[u8]) {
        let mut partition = self.partitions[partition_index].lock();
        partition.records.extend_from_slice(records);
        let max_length = COMPACTION_GROWTH_FACTOR * partition.compacted_length;
        if partition.records.len() > max_length.max(MIN_COMPACTION_BYTES) {
            partition.merge_duplicates(self.has_line_numbers);
        }
    }
}

/// The record's value is `value` followed by `suffix`.
#[inline]
fn encode_record(records: &mut Vec<u8>, value: &[u8], suffix: &[u8], count: u64) {
    let length = value.len() + suffix.len();
    if count == 1 && length < LONG_RECORD_TAG.into() {
        records.push(length as u8);
    } else {
        records.push(LONG_RECORD_TAG);
        records.extend((length as u32).to_ne_bytes());
        records.extend(count.to_ne_bytes());
    }
    records.extend_from_slice(value);
    records.extend_from_slice(suffix);
}

fn decode_numbered_records(records: &[u8]) -> impl Iterator<Item = Entry<'_>> {
    decode_records(records).map(|(bytes, count)| {
        let (value, &suffix) = bytes.split_last_chunk().expect("the record has a line number");
        Entry { value, count, line_number: u64::from_ne_bytes(suffix) }
    })
}

#[inline]
fn decode_records(mut records: &[u8]) -> impl Iterator<Item = (&[u8], u64)> {
    std::iter::from_fn(move || {
        let (length, count, remaining) = match records.split_first()? {
            (&LONG_RECORD_TAG, remaining) => {
                let (length, remaining) = remaining.split_first_chunk()?;
                let (count, remaining) = remaining.split_first_chunk()?;
                (u32::from_ne_bytes(*length) as usize, u64::from_ne_bytes(*count), remaining)
            }
            (&length, remaining) => (length.into(), 1, remaining),
        };
        let (value, remaining) = remaining.split_at(length);
        records = remaining;
        Some((value, count))
    })
}

/// Returns the total count of each distinct value.
fn sum_records(records: &[u8]) -> HashMap<&[u8], u64> {
    let mut totals = HashMap::with_capacity(decode_records(records).count());
    for (value, count) in decode_records(records) {
        // The reader reports an overflow, but only after every thread has finished.
        let total: &mut u64 = totals.entry(value).or_default();
        *total = total.saturating_add(count);
    }
    totals
}

/// The number of passwords with each count. As a sink, it requires distinct values.
#[derive(Default)]
struct FrequencyCounter(Mutex<BTreeMap<u64, u64>>);

impl FrequencyCounter {
    fn add_counts(&self, counts: impl Iterator<Item = u64>) {
        // Most counts are 1, so those bypass the hash table.
        let (mut singleton_count, mut local_rows) = (0, HashMap::<u64, u64>::new());
        counts.for_each(|count| match count {
            1 => singleton_count += 1,
            _ => *local_rows.entry(count).or_default() += 1,
        });
        local_rows.extend((singleton_count > 0).then_some((1, singleton_count)));
        let mut rows = self.0.lock();
        for (frequency, password_count) in local_rows {
            *rows.entry(frequency).or_default() += password_count;
        }
    }

    fn into_frequencies(self, summary: Summary) -> Frequencies {
        Frequencies::new(self.0.into_inner(), summary)
    }
}

impl Sink for FrequencyCounter {
    type Record = u64;
    /// Large enough that the distinct counts, which are merged under the lock, are a small part.
    const BUFFER_LENGTH: usize = 1 << 15;

    #[inline]
    fn encode_entry(&self, Entry { count, .. }: Entry, buffers: &mut [Vec<u64>]) -> usize {
        buffers[0].push(count);
        0
    }

    fn merge_records(&self, _partition_index: usize, counts: &[u64]) {
        self.add_counts(counts.iter().copied());
    }
}
