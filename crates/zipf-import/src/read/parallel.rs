//! Reads a whole list into a sink, in parallel.

use super::input_source::InputChunk;
use super::sort_order::SortOrder;
use super::total_row::TotalRowDetector;
use super::{Format, ReadError, ReadErrorKind, Reader, Summary};
use crate::sink::{LocalBuffer, Sink, run_parallel_tasks};
use parking_lot::Mutex;

pub(crate) struct ScanResult {
    pub summary: Summary,
    /// Whether the list consists of strictly ascending hashes.
    pub is_ascending: bool,
}

/// The totals of consecutive entries.
#[derive(Default)]
struct ChunkTotals {
    user_count: u128,
    empty_count: u128,
    order: SortOrder,
    total_row_detector: TotalRowDetector,
    last_line_number: u64,
}

impl ChunkTotals {
    fn has_overflowed(&self) -> bool {
        self.user_count + self.empty_count > u64::MAX.into()
    }
}

/// The state that the threads share.
struct ScanState {
    reader: Reader,
    /// One result for each chunk that has been read, in input order.
    results: Vec<Result<ChunkTotals, ReadError>>,
    is_stopped: bool,
}

impl Reader {
    /// Adds the non-empty entries whose count is at least `min_count` to `sink`, in no particular
    /// order. If the input has several errors, returns the first.
    pub(crate) fn scan_entries(
        self,
        sink: &impl Sink,
        min_count: u64,
    ) -> Result<ScanResult, ReadError> {
        let format = self.format;
        if format == Format::Spectrum {
            self.require_passwords()?;
        }
        let state = Mutex::new(ScanState { reader: self, results: Vec::new(), is_stopped: false });
        run_parallel_tasks(rayon::current_num_threads(), &|_| {
            let mut buffer = LocalBuffer::new(sink);
            loop {
                let Some((index, chunk)) = state.lock().take_chunk() else { break };
                let result = scan_chunk(chunk, format, min_count, &mut buffer);
                let should_stop =
                    sink.has_failed() || result.as_ref().map_or(true, ChunkTotals::has_overflowed);
                let mut state = state.lock();
                state.is_stopped |= should_stop;
                state.results[index] = result;
            }
        });
        state.into_inner().combine_results(sink.has_failed())
    }
}

impl ScanState {
    /// Returns the next chunk and the index of its result, or `None` if the scan has ended.
    fn take_chunk(&mut self) -> Option<(usize, InputChunk)> {
        if self.is_stopped {
            return None;
        }
        match self.reader.input.read_chunk() {
            Ok(Some(chunk)) => {
                self.results.push(Ok(ChunkTotals::default()));
                return Some((self.results.len() - 1, chunk));
            }
            Ok(None) => {}
            Err(error) => self.results.push(Err(error)),
        }
        self.is_stopped = true;
        None
    }

    /// `is_aborted` says that the sink stopped the scan before the end of the input.
    fn combine_results(self, is_aborted: bool) -> Result<ScanResult, ReadError> {
        let Self { reader, results, .. } = self;
        let build_error = |kind: ReadErrorKind, totals: &ChunkTotals| {
            let mut error = kind.with_source(&reader.source_name);
            error.line_number = Some(totals.last_line_number);
            error
        };
        let mut totals = ChunkTotals::default();
        for result in results {
            let chunk_totals = result?;
            totals.user_count += chunk_totals.user_count;
            totals.empty_count += chunk_totals.empty_count;
            totals.order.append_sequence(chunk_totals.order);
            totals.total_row_detector.add_rows(chunk_totals.total_row_detector);
            totals.last_line_number = chunk_totals.last_line_number;
            if totals.has_overflowed() {
                return Err(build_error(ReadErrorKind::CountOverflow, &totals));
            }
        }
        if !is_aborted {
            totals.total_row_detector.require_no_total(&reader.source_name)?;
        }
        if !reader.allow_partial
            && !is_aborted
            && let Some(fraction) = totals.order.detect_truncation()
        {
            return Err(build_error(ReadErrorKind::TruncatedList(100.0 * fraction), &totals));
        }
        Ok(ScanResult {
            summary: reader.build_summary(totals.user_count as u64, totals.empty_count as u64),
            is_ascending: reader.format.is_hash() && totals.order.is_ascending(),
        })
    }
}

fn scan_chunk(
    chunk: InputChunk,
    format: Format,
    min_count: u64,
    buffer: &mut LocalBuffer<impl Sink>,
) -> Result<ChunkTotals, ReadError> {
    let (mut totals, is_hash) = (ChunkTotals::default(), format.is_hash());
    chunk.parse_entries(format, |entry| {
        if totals.has_overflowed() {
            return;
        }
        totals.last_line_number = entry.line_number;
        totals.total_row_detector.add_entry(entry);
        if entry.value.is_empty() {
            totals.empty_count += u128::from(entry.count);
        } else if entry.count > 0 {
            totals.user_count += u128::from(entry.count);
            if is_hash {
                totals.order.append_digest(entry.value);
            }
            if entry.count >= min_count {
                buffer.add_entry(entry);
            }
        }
    })?;
    Ok(totals)
}
