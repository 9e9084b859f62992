//! Divides an open list into chunks that threads can parse independently.

use super::csv::CsvParser;
use super::line_reader::{Block, Input, LineReader};
use super::ranges::RangeFile;
use super::sort_order::SortOrder;
use super::{Batch, Entry, Format, ProgressCallback, ReadError, parse};
use std::io::{self, Read};

pub(super) enum InputSource {
    Stream {
        /// The block that format detection read, until it is returned as a chunk.
        first_block: Option<Block>,
        line_reader: LineReader,
        csv_parser: Option<Box<CsvParser>>,
    },
    Ranges {
        remaining: std::vec::IntoIter<RangeFile>,
        file_count: usize,
        progress: ProgressCallback,
    },
}

pub(super) enum InputChunk {
    Lines(Block),
    /// CSV is parsed sequentially, because a quoted field can span blocks.
    Rows(Batch),
    Range(RangeFile),
}

impl InputSource {
    /// Returns `None` at the end of the input.
    pub fn read_chunk(&mut self) -> Result<Option<InputChunk>, ReadError> {
        match self {
            Self::Stream { first_block, line_reader, csv_parser } => {
                let block = match first_block.take() {
                    None => line_reader.read_block()?,
                    block => block,
                };
                match (block, csv_parser) {
                    (block, None) => Ok(block.map(InputChunk::Lines)),
                    (Some(block), Some(parser)) => {
                        Ok(Some(InputChunk::Rows(parser.parse_block(&block)?)))
                    }
                    (None, Some(parser)) => parser.require_complete_row().map(|()| None),
                }
            }
            Self::Ranges { remaining, file_count, progress } => {
                progress((*file_count - remaining.len()) as u64, Some(*file_count as u64));
                Ok(remaining.next().map(InputChunk::Range))
            }
        }
    }

    /// Returns whether a hash list is range files, or continues after an ascending first block.
    pub fn has_sorted_start(&self, format: Format) -> bool {
        match self {
            Self::Ranges { .. } => true,
            Self::Stream { first_block: Some(block), line_reader, .. }
                if !line_reader.is_at_end =>
            {
                let mut order = SortOrder::default();
                let mut visit_entry = |entry: Entry| order.append_digest(entry.value);
                parse::parse_block(block, format, &[], &mut visit_entry).is_ok()
                    && order.is_ascending()
            }
            Self::Stream { .. } => false,
        }
    }
}

impl InputChunk {
    /// Calls `visit_entry` for each entry in order, and fails at the first invalid one.
    #[inline]
    pub fn parse_entries(
        self,
        format: Format,
        mut visit_entry: impl FnMut(Entry),
    ) -> Result<(), ReadError> {
        match self {
            Self::Lines(block) => parse::parse_block(&block, format, &[], &mut visit_entry)?,
            Self::Rows(batch) => batch.iter().for_each(visit_entry),
            Self::Range(range_file) => {
                let (first_block, mut line_reader) = range_file.open_reader()?;
                let mut next_block = Some(first_block);
                while let Some(block) = next_block {
                    parse::parse_block(&block, format, &range_file.prefix, &mut visit_entry)?;
                    next_block = line_reader.read_block()?;
                }
            }
        }
        Ok(())
    }
}

/// Reports the number of bytes read, before decompression.
pub(super) struct ProgressReader {
    pub input: Input,
    pub position: u64,
    pub total_bytes: Option<u64>,
    pub progress: ProgressCallback,
}

impl Read for ProgressReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.input.read(buffer)?;
        self.position += byte_count as u64;
        (self.progress)(self.position, self.total_bytes);
        Ok(byte_count)
    }
}
