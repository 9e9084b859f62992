//! The noisy count-min sketch and the popularity test.
//!
//! Nothing here does I/O, or reads a clock or the system's random source, so the daemon, the fleet
//! and the simulator run the same code. The caller stores the cells: it reads the four at
//! [`GenerationParams::compute_cell_indices`], passes them to [`Generation::increment_cells`], and
//! writes them back.

mod compact_counters;
mod generation;
mod memory_sketch;
mod noise;
mod popularity;

pub use compact_counters::CompactCounters;
pub use generation::{
    ActiveGenerations, DUMMY_SAMPLE_COUNT, Generation, GenerationParams,
    HIGH_ENTROPY_FALSE_POSITIVE_RATE, MAX_FALSE_POSITIVE_RATE,
};
pub use memory_sketch::MemorySketch;
pub use noise::{
    CellHistogram, LEVEL_COUNT, RHO, ROW_COUNT, compute_estimate, fill_with_noise,
    sample_noise_estimate,
};
pub use popularity::{Observation, PopularityPolicy, UniformDraws};
pub use zipf_proto::{CAPACITY_RANGE, PopularityMode, Threshold};
