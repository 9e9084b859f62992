//! A sketch in memory, for simulations in which passwords are integers.

use crate::compact_counters::CompactCounters;
use crate::generation::{ActiveGenerations, Generation, GenerationParams, MAX_FALSE_POSITIVE_RATE};
use crate::noise::{CellHistogram, ROW_COUNT, compute_estimate, fill_with_noise};
use crate::popularity::Observation;
use foldhash::quality::FixedState;
use rand::Rng;
use std::hash::BuildHasher;

/// The number of cells whose noise is generated at a time: a power of two that fits the L1 cache.
const NOISE_CHUNK_LENGTH: usize = 1 << 12;

/// The cells of one generation.
struct CellTable {
    params: GenerationParams,
    hasher: FixedState,
    cells: CompactCounters,
}

impl CellTable {
    fn create_generation(params: GenerationParams, rng: &mut impl Rng) -> (Self, Generation) {
        let width = params.get_width();
        let mut cells = CompactCounters::new(ROW_COUNT * width);
        let mut histogram = CellHistogram::new(width);
        let mut chunk = vec![0; width.min(NOISE_CHUNK_LENGTH)];
        for start_index in (0..ROW_COUNT * width).step_by(chunk.len()) {
            fill_with_noise(&mut chunk, rng);
            histogram.add_cells(start_index / width, &chunk);
            // Noise is at most 63.
            cells.set_small_counts(start_index, &chunk);
        }
        let hasher = FixedState::with_seed(rng.next_u64());
        (Self { params, hasher, cells }, Generation::new(params, histogram, rng))
    }

    #[inline]
    fn compute_indices(&self, password: u64) -> [u64; ROW_COUNT] {
        let hashes = std::array::from_fn(|row| self.hasher.hash_one((password, row as u64)));
        self.params.compute_cell_indices(hashes).map(|index| index as u64)
    }

    #[inline]
    fn read_cells(&self, indices: &[u64; ROW_COUNT]) -> [u32; ROW_COUNT] {
        let mut cells = [0; ROW_COUNT];
        for (cell, &index) in cells.iter_mut().zip(indices) {
            *cell = self.cells.get_count(index);
        }
        cells
    }

    #[inline]
    fn get_estimate(&self, password: u64) -> u32 {
        compute_estimate(self.read_cells(&self.compute_indices(password)))
    }
}

/// Its clock is constant, so each generation has twice the capacity of the one before.
pub struct MemorySketch<R> {
    generations: ActiveGenerations,
    newest: CellTable,
    previous: Option<CellTable>,
    rng: R,
    noise_floor: u32,
    /// The newest generation's submission count at which `noise_floor` must be recomputed.
    noise_floor_expiry: u64,
}

impl<R: Rng> MemorySketch<R> {
    pub fn new(capacity: u64, mut rng: R) -> Self {
        let (newest, generation) =
            CellTable::create_generation(GenerationParams::new(capacity, 0), &mut rng);
        Self {
            generations: ActiveGenerations::new(generation),
            newest,
            previous: None,
            rng,
            noise_floor: 0,
            noise_floor_expiry: 0,
        }
    }

    pub fn get_generations(&self) -> &ActiveGenerations {
        &self.generations
    }

    /// Returns the estimate of `password`, summed over the active generations.
    pub fn get_estimate(&self, password: u64) -> u32 {
        self.newest.get_estimate(password).saturating_add(self.get_previous_estimate(password))
    }

    /// Counts one submission, and returns its estimate from before the increment.
    pub fn increment_estimate(&mut self, password: u64) -> u32 {
        if self.generations.newest.is_full() {
            // Freed first, so that at most two tables exist at a time.
            self.previous = None;
            let params = self.generations.newest.compute_next_params(0);
            let (table, generation) = CellTable::create_generation(params, &mut self.rng);
            self.previous = Some(std::mem::replace(&mut self.newest, table));
            self.generations.push_generation(generation);
            self.noise_floor_expiry = 0;
        }
        let indices = self.newest.compute_indices(password);
        let mut cells = self.newest.read_cells(&indices);
        let previous_estimate = self.get_previous_estimate(password);
        let estimate = self.generations.newest.increment_cells(&mut cells);
        for (index, cell) in indices.into_iter().zip(cells) {
            self.newest.cells.raise_count(index, cell);
        }
        estimate.saturating_add(previous_estimate)
    }

    /// Starts to load the cells of `password` into the CPU cache.
    pub fn prefetch_cells(&self, password: u64) {
        for table in self.previous.iter().chain([&self.newest]) {
            for index in table.compute_indices(password) {
                table.cells.prefetch_counter(index);
            }
        }
    }

    /// Like [`ActiveGenerations::build_observation`] at [`MAX_FALSE_POSITIVE_RATE`], but recomputes
    /// the noise floor only when it can have changed.
    pub fn build_observation(&mut self, estimate: u32) -> Observation<'_> {
        let (generations, newest) = (&self.generations, &self.generations.newest);
        if newest.submission_count >= self.noise_floor_expiry {
            self.noise_floor = generations.compute_noise_floor(MAX_FALSE_POSITIVE_RATE);
            // A submission changes one cell in each row, so it raises any tail probability by at
            // most `ROW_COUNT / width`, and lowers none.
            let unused_rate = generations.compute_unused_rate(MAX_FALSE_POSITIVE_RATE);
            let safe_count = unused_rate * newest.params.get_width() as f64 / ROW_COUNT as f64;
            self.noise_floor_expiry = newest.submission_count + safe_count as u64;
        }
        generations.build_observation_with_floor(estimate, self.noise_floor)
    }

    pub fn record_acceptance(&mut self) {
        self.generations.newest.accepted_count += 1;
    }

    fn get_previous_estimate(&self, password: u64) -> u32 {
        self.previous.as_ref().map_or(0, |table| table.get_estimate(password))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;
    use rand::rngs::StdRng;

    #[test]
    fn cached_noise_floor_equals_computed_one() {
        let mut sketch = MemorySketch::new(1 << 13, StdRng::seed_from_u64(1));
        let mut floors = Vec::new();
        for password in 0..60_000 {
            sketch.increment_estimate(password);
            let expected = sketch.generations.compute_noise_floor(MAX_FALSE_POSITIVE_RATE);
            assert_eq!(sketch.build_observation(0).noise_floor, expected, "{password}");
            floors.push(expected);
        }
        floors.dedup();
        assert!(floors.len() > 3, "{floors:?}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn estimates_bound_counts_and_histograms_match_cells(seed: u64, passwords in prop::collection::vec(0..12usize, 0..200)) {
            let mut sketch = MemorySketch::new(8, StdRng::seed_from_u64(seed));
            // Overloads the 16 columns with collisions instead of starting another generation.
            sketch.generations.newest.params.capacity = u64::MAX;
            let mut counts = [0; 12];
            for &password in &passwords {
                prop_assert!(sketch.increment_estimate(password as u64) >= counts[password]);
                counts[password] += 1;
            }
            let mut expected = CellHistogram::new(16);
            let cells = Vec::from_iter((0..64).map(|index| sketch.newest.cells.get_count(index)));
            for (row, cells) in cells.chunks(16).enumerate() {
                expected.add_cells(row, cells);
            }
            let generation = &sketch.generations.newest;
            prop_assert_eq!(&generation.cell_histogram, &expected);
            prop_assert_eq!(generation.estimate_histogram.iter().sum::<u32>() as usize, passwords.len() + 100);
        }
    }
}
