//! The policies that accept or refuse a simulated user's password.

use rand::RngExt;
use rand::distr::Open01;
use zipf_sketch::{CompactCounters, MemorySketch, PopularityPolicy, UniformDraws};
use zipf_stats::SeededRng;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SimulatedPolicy {
    /// Accepts every password.
    Unrestricted,
    /// One of the daemon's modes, on a noisy sketch.
    Daemon(PopularityPolicy),
    /// Malone and Maher, section 6, as published: on exact counts.
    MetropolisExact,
}

#[derive(Clone, Copy)]
struct Submission {
    password: u64,
    estimate: u32,
    draws: UniformDraws,
}

/// zipfd's popularity check. Every password gets the lower noise floor, since a simulated password
/// has no strength estimate.
pub(crate) struct PopularityFilter {
    policy: PopularityPolicy,
    sketch: MemorySketch<SeededRng>,
    /// The current user's submissions. A duplicate is not counted, and reuses the first one's
    /// estimate and draws.
    submissions: Vec<Submission>,
}

impl PopularityFilter {
    pub fn new(policy: PopularityPolicy, sketch: MemorySketch<SeededRng>) -> Self {
        Self { policy, sketch, submissions: Vec::new() }
    }

    pub fn prefetch_cells(&self, password: u64) {
        self.sketch.prefetch_cells(password);
    }

    pub fn start_user(&mut self) {
        self.submissions.clear();
    }

    pub fn accepts_password(&mut self, password: u64, rng: &mut SeededRng) -> bool {
        let duplicate = self.submissions.iter().find(|earlier| earlier.password == password);
        let Submission { estimate, draws, .. } = duplicate.copied().unwrap_or_else(|| {
            let draws =
                UniformDraws { acceptance: rng.sample(Open01), reference: rng.sample(Open01) };
            let estimate = self.sketch.increment_estimate(password);
            *self.submissions.push_mut(Submission { password, estimate, draws })
        });
        let observation = self.sketch.build_observation(estimate);
        if self.policy.is_popular(&observation, 0.0, draws) {
            return false;
        }
        self.sketch.record_acceptance();
        true
    }
}

/// Malone and Maher's scheme, on exact submission counts.
pub(crate) struct ExactMetropolisFilter {
    submission_counts: CompactCounters,
    /// Element `k` is the number of passwords with more than `k` submissions, so it is descending.
    tail_counts: Vec<u32>,
    /// The submission count of the current user's reference password.
    reference_count: f64,
}

impl ExactMetropolisFilter {
    pub fn new(submission_counts: CompactCounters) -> Self {
        Self { submission_counts, tail_counts: vec![0], reference_count: 0.0 }
    }

    pub fn prefetch_counter(&self, password: u64) {
        self.submission_counts.prefetch_counter(password);
    }

    /// Samples the reference uniformly from the distinct submitted passwords. The paper does so
    /// once for each user.
    pub fn start_user(&mut self, rng: &mut SeededRng) {
        let rank = rng.random_range(0..self.tail_counts[0].max(1));
        self.reference_count = self.tail_counts.partition_point(|&count| count > rank) as f64;
    }

    /// `is_new` says that `password` is never submitted again, and so needs no counter.
    pub fn accepts_password(&mut self, password: u64, is_new: bool, rng: &mut SeededRng) -> bool {
        let count = self.submission_counts.get_count(password);
        if !is_new {
            self.submission_counts.raise_count(password, count + 1);
        }
        match self.tail_counts.get_mut(count as usize) {
            Some(tail_count) => *tail_count += 1,
            None => self.tail_counts.push(1),
        }
        rng.random::<f64>() * f64::from(count) <= self.reference_count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reference_is_uniform_over_distinct_passwords() {
        let mut filter = ExactMetropolisFilter::new(CompactCounters::new(2));
        let rng = &mut zipf_stats::create_rng(1, 0);
        for password in [0, 0, 0, 1, 2, 2, 3] {
            filter.accepts_password(password, password == 3, rng);
        }
        let mut histogram = [0u32; 4];
        for _ in 0..4_000 {
            filter.start_user(rng);
            histogram[filter.reference_count as usize] += 1;
        }
        let mut pairs = histogram.iter().zip([0, 2_000, 1_000, 1_000]);
        assert!(pairs.all(|(actual, expected)| actual.abs_diff(expected) < 120), "{histogram:?}");
    }
}
