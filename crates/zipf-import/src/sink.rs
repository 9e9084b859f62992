//! Collects entries from several threads into one shared, partitioned data structure.

use crate::read::Entry;

/// A data structure that all threads write to, each through its own [`LocalBuffer`].
pub(crate) trait Sink: Sync {
    type Record: Clone;
    const PARTITION_COUNT: usize = 1;
    /// The number of records that a thread buffers for a partition before it merges them.
    const BUFFER_LENGTH: usize = 1 << 12;

    /// Appends the entry's records, if any, to one of `buffers`, and returns that buffer's
    /// partition index. Its value is not empty, and its count is not 0.
    fn encode_entry(&self, entry: Entry, buffers: &mut [Vec<Self::Record>]) -> usize;

    /// Adds `records` to a partition, under its lock.
    fn merge_records(&self, partition_index: usize, records: &[Self::Record]);

    /// Returns whether reading should stop. The sink's owner reports the error.
    fn has_failed(&self) -> bool {
        false
    }
}

/// One thread's buffers for a sink, which amortize its locking. Flushed on drop.
pub(crate) struct LocalBuffer<'a, S: Sink> {
    sink: &'a S,
    buffers: Vec<Vec<S::Record>>,
}

impl<'a, S: Sink> LocalBuffer<'a, S> {
    pub fn new(sink: &'a S) -> Self {
        Self { sink, buffers: vec![Vec::new(); S::PARTITION_COUNT] }
    }

    #[inline]
    pub fn add_entry(&mut self, entry: Entry) {
        let partition_index = self.sink.encode_entry(entry, &mut self.buffers);
        if self.buffers[partition_index].len() >= S::BUFFER_LENGTH {
            self.flush_buffer(partition_index);
        }
    }

    fn flush_buffer(&mut self, partition_index: usize) {
        self.sink.merge_records(partition_index, &self.buffers[partition_index]);
        self.buffers[partition_index].clear();
    }
}

impl<S: Sink> Drop for LocalBuffer<'_, S> {
    fn drop(&mut self) {
        (0..S::PARTITION_COUNT).for_each(|partition_index| self.flush_buffer(partition_index));
    }
}

/// Calls `task` with each index below `task_count`, in parallel on rayon's threads.
///
/// This is not generic, so that rayon's scheduling code is compiled only once.
pub(crate) fn run_parallel_tasks(task_count: usize, task: &(dyn Fn(usize) + Sync)) {
    rayon::scope(|scope| (0..task_count).for_each(|index| scope.spawn(move |_| task(index))));
}
