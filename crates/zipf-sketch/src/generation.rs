//! A sketch's generations, and the statistics that summarize their cells.

use crate::noise::{
    CellHistogram, LEVEL_COUNT, ROW_COUNT, compute_estimate, sample_noise_estimate,
};
use crate::popularity::Observation;
use rand::Rng;
use zipf_proto::CAPACITY_RANGE;

/// Secret noise samples in a new estimate histogram. Without them, the histogram would reveal the
/// estimates of the first users' passwords.
pub const DUMMY_SAMPLE_COUNT: u32 = 100;

/// Guarantee 4: the maximum probability that a password that nobody submitted is `popular`.
pub const MAX_FALSE_POSITIVE_RATE: f64 = 0.005;

/// Guarantee 4, for a password that the strength model rates as generated.
pub const HIGH_ENTROPY_FALSE_POSITIVE_RATE: f64 = 0.0001;

const SECONDS_PER_YEAR: i64 = 365 * 24 * 3600;

/// The parameters that are fixed when a generation starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GenerationParams {
    /// 1 for the first generation.
    pub number: u64,
    /// The number of submissions after which the next generation starts.
    pub capacity: u64,
    /// Unix time, in seconds.
    pub start_time: i64,
}

impl GenerationParams {
    /// Returns the parameters of a sketch's first generation.
    pub fn new(capacity: u64, start_time: i64) -> Self {
        Self { number: 1, capacity, start_time }
    }

    /// Returns the number of cells in a row.
    #[inline]
    pub fn get_width(&self) -> usize {
        (2 * self.capacity as usize).next_power_of_two()
    }

    /// Returns the row-major indices of a password's cells, given one hash for each row.
    #[inline]
    pub fn compute_cell_indices(&self, hashes: [u64; ROW_COUNT]) -> [usize; ROW_COUNT] {
        let width = self.get_width();
        std::array::from_fn(|row| row * width + (hashes[row] as usize & (width - 1)))
    }
}

/// The statistics of one generation. The cells are stored elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Generation {
    pub params: GenerationParams,
    pub submission_count: u64,
    pub accepted_count: u64,
    pub cell_histogram: CellHistogram,
    /// Element `e` is the number of submissions whose estimate was `e` before they were counted.
    pub estimate_histogram: Vec<u32>,
}

impl Generation {
    /// Returns a generation with no submissions, over the cells that `cell_histogram` describes.
    pub fn new(
        params: GenerationParams,
        cell_histogram: CellHistogram,
        rng: &mut impl Rng,
    ) -> Self {
        let mut generation = Self {
            params,
            submission_count: 0,
            accepted_count: 0,
            cell_histogram,
            estimate_histogram: Vec::new(),
        };
        for _ in 0..DUMMY_SAMPLE_COUNT {
            generation.record_estimate(sample_noise_estimate(rng));
        }
        generation
    }

    /// Counts one submission in `cells`, and returns its estimate from before the increment.
    pub fn increment_cells(&mut self, cells: &mut [u32; ROW_COUNT]) -> u32 {
        let estimate = compute_estimate(*cells);
        for (row, cell) in cells.iter_mut().enumerate() {
            self.cell_histogram.record_increment(row, *cell, 1);
            *cell = cell.saturating_add(1);
        }
        self.record_estimate(estimate);
        self.submission_count += 1;
        estimate
    }

    fn record_estimate(&mut self, estimate: u32) {
        let index = estimate as usize;
        if self.estimate_histogram.len() <= index {
            self.estimate_histogram.resize(index + 1, 0);
        }
        self.estimate_histogram[index] += 1;
    }

    pub fn is_full(&self) -> bool {
        self.submission_count >= self.params.capacity
    }

    /// Returns the next generation's parameters. The capacity doubles if this generation filled
    /// within a year.
    pub fn compute_next_params(&self, start_time: i64) -> GenerationParams {
        let should_grow = self.is_full() && start_time - self.params.start_time < SECONDS_PER_YEAR;
        let capacity = (self.params.capacity << u32::from(should_grow)).min(*CAPACITY_RANGE.end());
        GenerationParams { number: self.params.number + 1, capacity, start_time }
    }
}

/// The one or two active generations. Only the newest is incremented; their estimates are summed.
#[derive(Clone, Debug, PartialEq)]
pub struct ActiveGenerations {
    pub newest: Generation,
    pub previous: Option<Generation>,
}

impl ActiveGenerations {
    pub fn new(first: Generation) -> Self {
        Self { newest: first, previous: None }
    }

    /// Makes `next` the newest generation, and discards the previous one.
    pub fn push_generation(&mut self, next: Generation) {
        self.previous = Some(std::mem::replace(&mut self.newest, next));
    }

    /// Iterates from the oldest generation to the newest.
    pub fn iter(&self) -> impl Iterator<Item = &Generation> {
        self.previous.iter().chain([&self.newest])
    }

    /// Returns the generation with the most submissions.
    pub fn get_largest_generation(&self) -> &Generation {
        match &self.previous {
            Some(previous) if previous.submission_count > self.newest.submission_count => previous,
            _ => &self.newest,
        }
    }

    pub fn count_submissions(&self) -> u64 {
        self.iter().map(|generation| generation.submission_count).sum()
    }

    pub fn count_accepted(&self) -> u64 {
        self.iter().map(|generation| generation.accepted_count).sum()
    }

    /// Returns the probability that an unseen password's summed estimate is at least `level`.
    pub fn compute_tail_probability(&self, level: usize) -> f64 {
        let newest_tail = |level| self.newest.cell_histogram.compute_tail_probability(level);
        let Some(previous) = &self.previous else { return newest_tail(level) };
        let convolution = (0..level).map(|newest_level| {
            (newest_tail(newest_level) - newest_tail(newest_level + 1))
                * previous.cell_histogram.compute_tail_probability(level - newest_level)
        });
        newest_tail(level) + convolution.sum::<f64>()
    }

    /// Returns the minimum estimate that noise and collisions reach with a probability of at most
    /// `false_positive_rate`.
    pub fn compute_noise_floor(&self, false_positive_rate: f64) -> u32 {
        let is_rare = |&level: &usize| self.compute_tail_probability(level) <= false_positive_rate;
        (1..2 * LEVEL_COUNT).find(is_rare).unwrap_or(2 * LEVEL_COUNT) as u32
    }

    /// Returns the part of `false_positive_rate` that this sketch's noise floor leaves for a test
    /// against a second sketch.
    pub fn compute_unused_rate(&self, false_positive_rate: f64) -> f64 {
        let noise_floor = self.compute_noise_floor(false_positive_rate);
        false_positive_rate - self.compute_tail_probability(noise_floor as usize)
    }

    /// Returns the inputs of the popularity test for a password with the summed `estimate`.
    pub fn build_observation(&self, estimate: u32, false_positive_rate: f64) -> Observation<'_> {
        self.build_observation_with_floor(estimate, self.compute_noise_floor(false_positive_rate))
    }

    pub(crate) fn build_observation_with_floor(
        &self,
        estimate: u32,
        noise_floor: u32,
    ) -> Observation<'_> {
        Observation {
            estimate,
            noise_floor,
            accepted_count: self.count_accepted(),
            estimate_histogram: &self.get_largest_generation().estimate_histogram,
        }
    }
}
