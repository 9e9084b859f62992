//! The sketch in a state file. The cells stay on disk; memory holds only their statistics.

use crate::Fingerprint;
use crate::error::StoreError;
use crate::format::{
    self, BLOCK_LENGTH, Block, BlockId, GenerationHeader, HISTOGRAM_SECTION, StateHeader,
    decode_block,
};
use crate::statistics::StoredTotals;
use rand::RngExt;
use rusqlite::Connection;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use zipf_sketch::{
    ActiveGenerations, CellHistogram, DUMMY_SAMPLE_COUNT, Generation, GenerationParams, ROW_COUNT,
    fill_with_noise,
};

/// Every method that takes `database` fails on an I/O error or on corruption.
#[derive(Clone, PartialEq)]
pub struct StoredSketch {
    pub header: StateHeader,
    pub generations: ActiveGenerations,
    /// Shared, so that a transaction's working copy does not clone it.
    pub history: Arc<Vec<StoredTotals>>,
}

impl StoredSketch {
    /// Writes the schema and a first generation. `header` must have no generation.
    pub fn create_tables(
        database: &Connection,
        mut header: StateHeader,
        capacity: u64,
    ) -> Result<(), StoreError> {
        format::create_schema(database)?;
        let params = GenerationParams::new(capacity, get_unix_time());
        let mut writer = GenerationWriter::new(params);
        writer.write_blocks(database, usize::MAX)?;
        header.generations.push(writer.finish_generation(database)?.0);
        format::write_header(database, &header)
    }

    /// Reads and verifies the whole file.
    pub fn load_tables(database: &Connection) -> Result<Self, StoreError> {
        let transaction = database.unchecked_transaction()?;
        let header = format::read_header(&transaction)?;
        let mut newest_first =
            header.generations.iter().rev().map(|header| read_generation(&transaction, header));
        let newest =
            newest_first.next().ok_or(StoreError::Corrupt("it has no generation".into()))??;
        let generations = ActiveGenerations { newest, previous: newest_first.next().transpose()? };
        Ok(Self { header, generations, history: format::read_history(&transaction)?.into() })
    }

    /// Whether an active generation contains increments that the fleet will never receive.
    pub fn has_dropped_increments(&self) -> bool {
        let backlog = self.header.backlog;
        let oldest_number = self.header.generations[0].number;
        backlog.dropped_count > 0
            && backlog.last_drop_generation.is_none_or(|number| number >= oldest_number)
    }

    /// Copies the generations' counters into the header, and writes it.
    pub fn save_header(&mut self, database: &Connection) -> Result<(), StoreError> {
        for (header, generation) in self.header.generations.iter_mut().zip(self.generations.iter())
        {
            header.submission_count = generation.submission_count;
            header.accepted_count = generation.accepted_count;
        }
        format::write_header(database, &self.header)
    }
}

pub fn get_unix_time() -> i64 {
    UNIX_EPOCH.elapsed().expect("Linux rejects a system time before 1970").as_secs() as i64
}

/// Returns the block and the offset of the fingerprint's cell in each row.
pub fn locate_cells(
    generation: &GenerationHeader,
    fingerprint: &Fingerprint,
) -> [(BlockId, usize); ROW_COUNT] {
    let digest = Sha256::new().chain_update(generation.salt).chain_update(fingerprint).finalize();
    let hashes = std::array::from_fn(|row| u64::from_le_bytes(digest.as_chunks().0[row]));
    let params = generation.to_params();
    params.compute_cell_indices(hashes).map(|cell_index| {
        let (row, column) = (cell_index / params.get_width(), cell_index % params.get_width());
        (BlockId::new(params.number, row, column / BLOCK_LENGTH), column % BLOCK_LENGTH)
    })
}

/// Yields the row, the id and the cell count of each block of cells, in order of id.
pub fn list_cell_blocks(params: GenerationParams) -> impl Iterator<Item = (usize, BlockId, usize)> {
    let width = params.get_width();
    (0..ROW_COUNT).flat_map(move |row| {
        (0..width.div_ceil(BLOCK_LENGTH)).map(move |index| {
            let cell_count = (width - index * BLOCK_LENGTH).min(BLOCK_LENGTH);
            (row, BlockId::new(params.number, row, index), cell_count)
        })
    })
}

pub fn read_cell_block(database: &Connection, id: BlockId) -> Result<Block, StoreError> {
    format::read_block(database, id, decode_block)?
        .ok_or_else(|| StoreError::Corrupt("a block is missing".into()))
}

/// Writes a new generation's noise, in any number of transactions. No header names it until it is finished.
pub struct GenerationWriter {
    params: GenerationParams,
    cell_histogram: CellHistogram,
    remaining_blocks: Box<dyn Iterator<Item = (usize, BlockId, usize)>>,
}

impl GenerationWriter {
    pub fn new(params: GenerationParams) -> Self {
        Self {
            params,
            cell_histogram: CellHistogram::new(params.get_width()),
            remaining_blocks: Box::new(list_cell_blocks(params)),
        }
    }

    /// Writes the next `max_count` blocks, and returns how many there were.
    pub fn write_blocks(
        &mut self,
        database: &Connection,
        max_count: usize,
    ) -> Result<usize, StoreError> {
        // ChaCha, seeded and periodically reseeded from the system's random source. No seed is stored.
        let (mut rng, mut block) = (rand::rng(), [0; BLOCK_LENGTH]);
        self.remaining_blocks.by_ref().take(max_count).try_fold(
            0,
            |block_count, (row, id, cell_count)| {
                let cells = &mut block[..cell_count];
                fill_with_noise(cells, &mut rng);
                self.cell_histogram.add_cells(row, cells);
                format::write_block(database, id, cells).map(|()| block_count + 1)
            },
        )
    }

    /// Writes the estimate histogram. Every block must have been written.
    pub fn finish_generation(
        self,
        database: &Connection,
    ) -> Result<(GenerationHeader, Generation), StoreError> {
        let GenerationParams { number, capacity, start_time } = self.params;
        let generation = Generation::new(self.params, self.cell_histogram, &mut rand::rng());
        write_histogram_block(database, &generation, 0)?;
        let salt = rand::rng().random();
        Ok((
            GenerationHeader {
                number,
                capacity,
                start_time,
                salt,
                submission_count: 0,
                accepted_count: 0,
            },
            generation,
        ))
    }
}

fn read_generation(
    database: &Connection,
    header: &GenerationHeader,
) -> Result<Generation, StoreError> {
    let params = header.to_params();
    let mut cell_histogram = CellHistogram::new(params.get_width());
    for (row, id, cell_count) in list_cell_blocks(params) {
        cell_histogram.add_cells(row, &read_cell_block(database, id)?[..cell_count]);
    }
    Ok(Generation {
        params,
        submission_count: header.submission_count,
        accepted_count: header.accepted_count,
        cell_histogram,
        estimate_histogram: read_estimate_histogram(database, header)?,
    })
}

/// Returns the histogram without trailing zeros. Fails if its sum does not match the header.
pub fn read_estimate_histogram(
    database: &Connection,
    header: &GenerationHeader,
) -> Result<Vec<u32>, StoreError> {
    // A block that would be all zero may be absent, so the sum determines where the section ends.
    let expected_sum = header.submission_count + u64::from(DUMMY_SAMPLE_COUNT);
    let (mut histogram, mut actual_sum) = (Vec::new(), 0);
    for index in 0..=expected_sum as usize / BLOCK_LENGTH + 1 {
        if actual_sum >= expected_sum {
            break;
        }
        let id = BlockId::new(header.number, HISTOGRAM_SECTION, index);
        let Some(block) = format::read_block(database, id, decode_block)? else { continue };
        actual_sum += block.iter().copied().map(u64::from).sum::<u64>();
        histogram.resize(index * BLOCK_LENGTH, 0);
        histogram.extend(block);
    }
    if actual_sum != expected_sum {
        return Err(StoreError::Corrupt("the estimate histogram does not match the header".into()));
    }
    histogram.truncate(histogram.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1));
    Ok(histogram)
}

pub fn write_histogram_block(
    database: &Connection,
    generation: &Generation,
    index: usize,
) -> Result<(), StoreError> {
    let id = BlockId::new(generation.params.number, HISTOGRAM_SECTION, index);
    format::write_block(database, id, &generation.estimate_histogram[index * BLOCK_LENGTH..])
}
