//! Applies zipfd's popularity test to simulated users who arrive in random order.
//!
//! A user who arrives after the fraction `t` of the population has a binomial number of
//! predecessors with the same password. A fixed number of users therefore represents a population
//! of any size. The sketch has its initial noise, and no collisions.

use crate::enforcement::create_initial_generations;
use crate::sample::{create_rng, sample_binomial};
use rand::RngExt;
use rand::seq::SliceRandom;
use zipf_sketch::{
    HIGH_ENTROPY_FALSE_POSITIVE_RATE, MAX_FALSE_POSITIVE_RATE, Observation, PopularityPolicy,
    UniformDraws, sample_noise_estimate,
};

/// Limits the standard error of a refusal rate to 0.16 percentage points.
const ARRIVAL_COUNT: usize = 100_000;
/// Metropolis mode samples a distinct password's count, which is rarely above this.
const HISTOGRAM_LENGTH: usize = 1024;

/// A password that stands for a part of the population.
#[derive(Clone, Copy)]
pub struct WeightedPassword {
    /// The password's own user count, at least 1.
    pub frequency: u64,
    /// The fraction of the population that it stands for. The fractions sum to 1.
    pub user_fraction: f64,
}

/// The result of the stateless rules and the lists for one password.
#[derive(Clone, Copy)]
pub struct RuleOutcome {
    /// The fraction of its users who reach the popularity test.
    pub pass_probability: f64,
    pub is_high_entropy: bool,
    pub seed_fraction: f64,
}

pub struct PopularityOutcome {
    /// For each password, the probability that the popularity test refuses one of its users.
    pub refusal_probabilities: Vec<f64>,
    /// The fraction of all users who would be refused as popular if no two had the same password.
    pub noise_rate: f64,
    /// Threshold mode's limit after the last user, at the lower noise floor.
    pub limit: u64,
}

struct Arrival {
    password_index: usize,
    noise: u32,
    estimate: u32,
    draws: UniformDraws,
}

pub struct Arrivals {
    arrivals: Vec<Arrival>,
    user_count: u64,
}

impl Arrivals {
    /// `user_count` is the size of the population that `passwords` stand for.
    pub fn new(passwords: &[WeightedPassword], user_count: u64, seed: u64) -> Self {
        let mut rng = create_rng(seed, 0);
        let (mut indices, mut cumulative_fraction) = (Vec::new(), 0.0);
        for (index, password) in passwords.iter().enumerate() {
            cumulative_fraction += password.user_fraction;
            indices.resize((cumulative_fraction * ARRIVAL_COUNT as f64).round() as usize, index);
        }
        indices.shuffle(&mut rng);
        let arrivals = indices.into_iter().enumerate().map(|(position, password_index)| {
            let arrived_fraction = (position as f64 + 0.5) / ARRIVAL_COUNT as f64;
            let other_user_count = passwords[password_index].frequency - 1;
            let predecessor_count = sample_binomial(other_user_count, arrived_fraction, &mut rng);
            let noise = sample_noise_estimate(&mut rng);
            Arrival {
                password_index,
                noise,
                estimate: u32::try_from(predecessor_count + u64::from(noise)).unwrap_or(u32::MAX),
                draws: UniformDraws { acceptance: rng.random(), reference: rng.random() },
            }
        });
        Self { arrivals: arrivals.collect(), user_count }
    }

    /// `outcomes` has one element for each password. As in zipfd, every submission raises its
    /// password's estimate, and only an accepted one raises the limit.
    pub fn apply_policy(
        &self,
        policy: PopularityPolicy,
        outcomes: &[RuleOutcome],
    ) -> PopularityOutcome {
        let generations = create_initial_generations(0);
        let noise_floors = [MAX_FALSE_POSITIVE_RATE, HIGH_ENTROPY_FALSE_POSITIVE_RATE]
            .map(|rate| generations.compute_noise_floor(rate));
        let users_per_arrival = self.user_count as f64 / ARRIVAL_COUNT as f64;
        let mut histogram = [0; HISTOGRAM_LENGTH];
        let mut counts = vec![(0u32, 0u32); outcomes.len()];
        let (mut accepted_count, mut noise_rate) = (0.0, 0.0);
        for &Arrival { password_index, noise, estimate, draws } in &self.arrivals {
            if let Some(bin) = histogram.get_mut(estimate as usize) {
                *bin += 1;
            }
            let outcome = outcomes[password_index];
            if outcome.pass_probability == 0.0 {
                continue;
            }
            let observation = Observation {
                estimate,
                noise_floor: noise_floors[usize::from(outcome.is_high_entropy)],
                accepted_count: accepted_count as u64,
                estimate_histogram: &histogram,
            };
            let (refusal_count, arrival_count) = &mut counts[password_index];
            *arrival_count += 1;
            if !policy.is_popular(&observation, outcome.seed_fraction, draws) {
                accepted_count += outcome.pass_probability * users_per_arrival;
                continue;
            }
            *refusal_count += 1;
            if policy.is_popular(&Observation { estimate: noise, ..observation }, 0.0, draws) {
                noise_rate += outcome.pass_probability / ARRIVAL_COUNT as f64;
            }
        }
        let refusal_probabilities = counts.into_iter().map(|(refusal_count, arrival_count)| {
            f64::from(refusal_count) / f64::from(arrival_count.max(1))
        });
        PopularityOutcome {
            refusal_probabilities: refusal_probabilities.collect(),
            noise_rate,
            limit: policy.threshold.compute_limit(noise_floors[0], accepted_count as u64),
        }
    }
}
