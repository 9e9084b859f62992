//! The one function that decides a check.

use crate::evaluator::Evaluation;
use zipf_proto::{Decision, Policy, PopularityMode, RefusalReason, Verdict};
use zipf_sketch::{
    ActiveGenerations, HIGH_ENTROPY_FALSE_POSITIVE_RATE, MAX_FALSE_POSITIVE_RATE, Observation,
    PopularityPolicy,
};

/// At this rate, noise calls one password popular at a site of a million accounts.
const LOGIN_FALSE_POSITIVE_RATE: f64 = 1e-6;
/// Noise exceeds the floor by this much with a negligible probability, about 4^-8 of the floor's.
const NOISE_LEVEL_COUNT: usize = 8;

/// A password's estimate, and the sketch that it came from.
#[derive(Clone, Copy)]
pub struct SketchEstimate<'a> {
    pub estimate: u32,
    pub generations: &'a ActiveGenerations,
}

/// What the caller knows of a password's popularity.
#[derive(Clone, Copy)]
pub enum SketchLookup<'a> {
    /// The account has reached its attempt limit.
    RateLimited,
    /// No sketch was consulted, so only the stateless rules and the lists apply.
    Skipped,
    /// The estimate in the site's sketch.
    Single(SketchEstimate<'a>),
    /// The local sketch has increments that the fleet's never received, so both apply.
    Combined { fleet: SketchEstimate<'a>, local: SketchEstimate<'a> },
}

/// Returns the decision on an evaluated password.
pub fn decide_check(
    evaluation: &Evaluation,
    lookup: SketchLookup<'_>,
    policy: &Policy,
) -> Decision {
    let refusal = if matches!(lookup, SketchLookup::RateLimited) {
        Some(policy.build_refusal(RefusalReason::RateLimited, None))
    } else if let Some(reason) = evaluation.rule_result.refusal {
        Some(policy.build_refusal(reason, evaluation.rule_result.pattern))
    } else if is_popular(evaluation, lookup, policy) {
        Some(policy.build_refusal(RefusalReason::Popular, None))
    } else {
        None
    };
    let mut decision = Decision::new(refusal, evaluation.enforcement);
    if evaluation.is_refused_by_pwquality {
        decision.verdict = Verdict::Refuse(policy.build_refusal(RefusalReason::Pwquality, None));
    }
    decision
}

/// Returns the probability that noise and collisions alone fail this check's popularity test. It is
/// 0 if an earlier rule refuses the password.
pub fn compute_noise_probability(
    evaluation: &Evaluation,
    lookup: SketchLookup<'_>,
    policy: &Policy,
) -> f64 {
    let (SketchLookup::Single(sketch) | SketchLookup::Combined { fleet: sketch, .. }) = lookup
    else {
        return 0.0;
    };
    if evaluation.rule_result.refusal.is_some() || evaluation.is_refused_by_pwquality {
        return 0.0;
    }
    let popularity = PopularityPolicy { mode: policy.mode, threshold: policy.threshold };
    let observation =
        sketch.generations.build_observation(0, select_false_positive_rate(evaluation));
    let is_popular = |&estimate: &u32| {
        popularity.is_popular(&Observation { estimate, ..observation }, 0.0, evaluation.draws)
    };
    let min_estimate = (observation.noise_floor..).take(NOISE_LEVEL_COUNT).find(is_popular);
    min_estimate
        .map_or(0.0, |estimate| sketch.generations.compute_tail_probability(estimate as usize))
}

fn select_false_positive_rate(evaluation: &Evaluation) -> f64 {
    if evaluation.is_login {
        LOGIN_FALSE_POSITIVE_RATE
    } else if evaluation.rule_result.is_high_entropy {
        HIGH_ENTROPY_FALSE_POSITIVE_RATE
    } else {
        MAX_FALSE_POSITIVE_RATE
    }
}

/// Returns the result of the popularity test alone.
pub fn is_popular(evaluation: &Evaluation, lookup: SketchLookup<'_>, policy: &Policy) -> bool {
    // Metropolis mode randomizes new choices, which says nothing about a password in use.
    let mode = if evaluation.is_login { PopularityMode::Threshold } else { policy.mode };
    let popularity = PopularityPolicy { mode, threshold: policy.threshold };
    let is_popular_in = |mut observation: Observation<'_>| {
        // A login's estimate can include the account's own count.
        observation.estimate = observation.estimate.saturating_sub(evaluation.is_login.into());
        popularity.is_popular(&observation, evaluation.seed_fraction, evaluation.draws)
    };
    let false_positive_rate = select_false_positive_rate(evaluation);
    match lookup {
        SketchLookup::RateLimited | SketchLookup::Skipped => {
            popularity.is_popular_in_seed_list(evaluation.seed_fraction)
        }
        SketchLookup::Single(SketchEstimate { estimate, generations }) => {
            is_popular_in(generations.build_observation(estimate, false_positive_rate))
        }
        SketchLookup::Combined { fleet, local } => {
            // The two sketches have independent noise, so they share the rate (guarantee 4).
            let fleet_rate = local.generations.compute_unused_rate(false_positive_rate);
            let in_fleet = fleet.generations.build_observation(fleet.estimate, fleet_rate);
            // The threshold is a fraction of the whole fleet's accounts in both sketches.
            let noise_floor = local.generations.compute_noise_floor(false_positive_rate);
            is_popular_in(in_fleet)
                || is_popular_in(Observation { estimate: local.estimate, noise_floor, ..in_fleet })
        }
    }
}
