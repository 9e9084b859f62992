//! Simulates users who, one after another, submit passwords until one is accepted.

use crate::ProgressCallback;
use crate::policy::{ExactMetropolisFilter, PopularityFilter, SimulatedPolicy};
use crate::sampler::PasswordSampler;
use foldhash::HashMap;
use serde::Serialize;
use std::collections::VecDeque;
use zipf_sketch::{CompactCounters, MemorySketch};
use zipf_stats::{GUESS_BUDGETS, LogLogFit, OrderedMap, SeededRng, Spectrum, create_rng};

/// Bounds the memory, which is 10 to 40 bytes for each user.
pub const MAX_SIMULATED_USERS: u64 = 100_000_000;

/// After this many refusals, a user chooses a unique password from outside the distribution. It
/// bounds the run time when the policy refuses every password of the distribution.
pub const MAX_PROMPTS: u32 = 20;

/// The number of users between two progress callbacks.
const PROGRESS_INTERVAL: u64 = 1 << 14;

/// A password is sampled, and its counters are prefetched, this many submissions before it is used.
/// In a large simulation, cache misses would otherwise take most of the time.
const PREFETCH_DISTANCE: usize = 16;

/// At most this many ranks for each user get a one-byte counter. The others are in a hash table,
/// which needs about as many bytes for each entry.
const DENSE_RANKS_PER_USER: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub struct SimulationParams<'a> {
    pub sampler: &'a PasswordSampler,
    /// From 1 to [`MAX_SIMULATED_USERS`].
    pub user_count: u64,
    /// The capacity of the sketch's first generation.
    pub capacity: u64,
    /// The minimum frequency of the Zipf fit.
    pub min_frequency: u64,
    pub seed: u64,
}

/// Statistics of the accepted passwords and of the prompts.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SimulationResult {
    #[serde(rename = "users")]
    pub user_count: u64,
    #[serde(rename = "distinct")]
    pub password_count: u64,
    #[serde(rename = "top_count")]
    pub max_frequency: u64,
    /// By guess budget.
    #[serde(rename = "lambda")]
    pub cracked_fractions: OrderedMap<u64, f64>,
    #[serde(rename = "zipf")]
    pub zipf_fit: Option<LogLogFit>,
    #[serde(rename = "mean_asks")]
    pub prompt_count_mean: f64,
    #[serde(rename = "asks_variance")]
    pub prompt_count_variance: f64,
    /// The fraction of users whose first password was refused.
    #[serde(rename = "asked_again")]
    pub refusal_rate: f64,
    /// The fraction of distinct passwords whose first submission was refused.
    #[serde(rename = "false_refusals")]
    pub false_refusal_rate: f64,
    /// The fraction of users who were refused [`MAX_PROMPTS`] times.
    #[serde(rename = "gave_up")]
    pub exhausted_fraction: f64,
}

/// Exact counts of the submitted passwords.
struct PasswordCounters {
    /// By rank: 0 if the password was never submitted, and otherwise 1 plus its accepted count.
    counters: CompactCounters,
    distinct_count: u64,
    /// The number of passwords whose first submission was refused.
    false_refusal_count: u64,
    /// The number of accepted passwords that have no rank.
    unique_count: u64,
}

impl PasswordCounters {
    /// `is_new` says that `password` has no rank, and is never submitted again.
    fn record_submission(&mut self, password: u64, is_new: bool, is_accepted: bool) {
        let counter = if is_new { 0 } else { self.counters.get_count(password) };
        self.distinct_count += u64::from(counter == 0);
        self.false_refusal_count += u64::from(counter == 0 && !is_accepted);
        if is_new {
            self.unique_count += u64::from(is_accepted);
        } else {
            self.counters.raise_count(password, counter.max(1) + u32::from(is_accepted));
        }
    }

    /// Returns the spectrum of the accepted passwords, plus `exhausted_count` of frequency 1.
    fn build_spectrum(&self, exhausted_count: u64) -> Spectrum {
        let mut rows = HashMap::default();
        for counter in self.counters.iter_counts() {
            *rows.entry(u64::from(counter - 1)).or_insert(0) += 1;
        }
        Spectrum::new(rows.into_iter().chain([(1, self.unique_count + exhausted_count)]))
            .expect("MAX_SIMULATED_USERS is below MAX_USER_COUNT")
    }
}

enum Filter {
    Unrestricted,
    Daemon(Box<PopularityFilter>),
    MetropolisExact(ExactMetropolisFilter),
}

/// An endless sequence of sampled passwords.
struct PasswordQueue {
    rng: SeededRng,
    passwords: VecDeque<u64>,
}

impl PasswordQueue {
    fn new(sampler: &PasswordSampler, mut rng: SeededRng) -> Self {
        let passwords = (0..PREFETCH_DISTANCE).map(|_| sampler.sample_password(&mut rng)).collect();
        Self { rng, passwords }
    }
}

struct Simulation<'a> {
    sampler: &'a PasswordSampler,
    filter: Filter,
    passwords: PasswordCounters,
    /// Separate from the retries, so that every policy gets the same first submissions.
    first_queue: PasswordQueue,
    retry_queue: PasswordQueue,
    rng: SeededRng,
}

impl Simulation<'_> {
    /// Returns the next password of a queue, and replaces it with one whose counters it prefetches.
    fn take_password(&mut self, is_retry: bool) -> u64 {
        let queue = if is_retry { &mut self.retry_queue } else { &mut self.first_queue };
        let password = self.sampler.sample_password(&mut queue.rng);
        queue.passwords.push_back(password);
        self.passwords.counters.prefetch_counter(password);
        match &self.filter {
            Filter::Unrestricted => {}
            Filter::Daemon(filter) => filter.prefetch_cells(password),
            Filter::MetropolisExact(filter) => filter.prefetch_counter(password),
        }
        queue.passwords.pop_front().expect("a password was just appended")
    }

    /// Returns the next user's number of prompts, or `None` after [`MAX_PROMPTS`] refusals.
    fn simulate_user(&mut self) -> Option<u32> {
        match &mut self.filter {
            Filter::Unrestricted => {}
            Filter::Daemon(filter) => filter.start_user(),
            Filter::MetropolisExact(filter) => filter.start_user(&mut self.rng),
        }
        (1..=MAX_PROMPTS).find(|&prompt_count| {
            let password = self.take_password(prompt_count > 1);
            let rng = &mut self.rng;
            let is_new = password >= self.sampler.count_ranks();
            let is_accepted = match &mut self.filter {
                Filter::Unrestricted => true,
                Filter::Daemon(filter) => filter.accepts_password(password, rng),
                Filter::MetropolisExact(filter) => filter.accepts_password(password, is_new, rng),
            };
            self.passwords.record_submission(password, is_new, is_accepted);
            is_accepted
        })
    }
}

impl SimulationParams<'_> {
    /// `on_progress` counts users.
    pub fn simulate_policy(
        &self,
        policy: SimulatedPolicy,
        on_progress: ProgressCallback,
    ) -> SimulationResult {
        let dense_length = self.sampler.count_ranks().min(DENSE_RANKS_PER_USER * self.user_count);
        let create_counters = || CompactCounters::new(dense_length as usize);
        let filter = match policy {
            SimulatedPolicy::Unrestricted => Filter::Unrestricted,
            SimulatedPolicy::Daemon(policy) => {
                let sketch = MemorySketch::new(self.capacity, create_rng(self.seed, 1));
                Filter::Daemon(Box::new(PopularityFilter::new(policy, sketch)))
            }
            SimulatedPolicy::MetropolisExact => {
                Filter::MetropolisExact(ExactMetropolisFilter::new(create_counters()))
            }
        };
        let mut simulation = Simulation {
            sampler: self.sampler,
            filter,
            passwords: PasswordCounters {
                counters: create_counters(),
                distinct_count: 0,
                false_refusal_count: 0,
                unique_count: 0,
            },
            first_queue: PasswordQueue::new(self.sampler, create_rng(self.seed, 0)),
            retry_queue: PasswordQueue::new(self.sampler, create_rng(self.seed, 3)),
            rng: create_rng(self.seed, 2),
        };
        let (mut prompt_sum, mut prompt_square_sum) = (0, 0);
        let (mut refused_count, mut exhausted_count) = (0, 0);
        for user_number in 1..=self.user_count {
            let prompt_count = simulation.simulate_user();
            exhausted_count += u64::from(prompt_count.is_none());
            let prompt_count = u64::from(prompt_count.unwrap_or(MAX_PROMPTS + 1));
            prompt_sum += prompt_count;
            prompt_square_sum += prompt_count * prompt_count;
            refused_count += u64::from(prompt_count > 1);
            if user_number.is_multiple_of(PROGRESS_INTERVAL) {
                on_progress(PROGRESS_INTERVAL);
            }
        }
        on_progress(self.user_count % PROGRESS_INTERVAL);

        let spectrum = simulation.passwords.build_spectrum(exhausted_count);
        let compute_mean = |sum: u64| sum as f64 / self.user_count as f64;
        let variance = compute_mean(prompt_square_sum) - compute_mean(prompt_sum).powi(2);
        SimulationResult {
            user_count: self.user_count,
            password_count: spectrum.count_passwords(),
            max_frequency: spectrum.get_max_frequency(),
            cracked_fractions: OrderedMap::from_keys(GUESS_BUDGETS, |guess_count| {
                spectrum.compute_cracked_fraction(guess_count)
            }),
            zipf_fit: LogLogFit::new(&spectrum, self.min_frequency),
            prompt_count_mean: compute_mean(prompt_sum),
            prompt_count_variance: variance.max(0.0),
            refusal_rate: compute_mean(refused_count),
            false_refusal_rate: simulation.passwords.false_refusal_count as f64
                / simulation.passwords.distinct_count as f64,
            exhausted_fraction: compute_mean(exhausted_count),
        }
    }
}
