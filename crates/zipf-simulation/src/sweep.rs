//! The trade-off between cracked accounts and refused users, over the daemon's policies.

use crate::policy::SimulatedPolicy;
use crate::simulate::SimulationResult;
use zipf_sketch::{PopularityMode, PopularityPolicy, Threshold};
use zipf_stats::SketchParams;

/// Steps of about 4, which include the default threshold and Wang et al.'s 1e-6.
const THRESHOLD_DENOMINATORS: [u64; 9] =
    [64, 256, 1024, 4096, 16_384, 65_536, 262_144, 1_000_000, 4_000_000];

/// Returns no policy, then thresholds in descending order, then Metropolis mode. The thresholds end
/// at the first whose limit is the noise floor, since lower ones are equivalent to it.
pub fn build_sweep_policies(user_count: u64, configured: Threshold) -> Vec<SimulatedPolicy> {
    let noise_floor = SketchParams::with_initial_noise(user_count).noise_floor;
    let mut thresholds = THRESHOLD_DENOMINATORS.map(Threshold::from_denominator).to_vec();
    let above_floor_count = thresholds.partition_point(|threshold| {
        threshold.compute_limit(noise_floor, user_count) > noise_floor.into()
    });
    thresholds.truncate(above_floor_count + 1);
    let index = thresholds.partition_point(|threshold| threshold.to_f64() >= configured.to_f64());
    thresholds.insert(index, configured);
    thresholds.dedup();

    let build_policy =
        |mode, threshold| SimulatedPolicy::Daemon(PopularityPolicy { mode, threshold });
    let mut policies = vec![SimulatedPolicy::Unrestricted];
    for threshold in thresholds {
        policies.push(build_policy(PopularityMode::Threshold, threshold));
    }
    policies.push(build_policy(PopularityMode::Metropolis, configured));
    policies
}

/// Returns the daemon policy for which 100 guesses crack the fewest accounts, among those that
/// refuse at most `max_refusal_rate` of the users. A tie goes to the last, the strictest, which
/// remains effective as a site grows.
pub fn recommend_policy(
    results: &[(SimulatedPolicy, SimulationResult)],
    max_refusal_rate: f64,
) -> Option<&(SimulatedPolicy, SimulationResult)> {
    let get_cracked_fraction =
        |result: &SimulationResult| result.cracked_fractions.get(100).copied().unwrap_or(1.0);
    let candidates = results.iter().rev().filter(|(policy, result)| {
        matches!(policy, SimulatedPolicy::Daemon(_)) && result.refusal_rate <= max_refusal_rate
    });
    candidates.min_by(|(_, a), (_, b)| {
        let ordering = get_cracked_fraction(a).total_cmp(&get_cracked_fraction(b));
        ordering.then(a.max_frequency.cmp(&b.max_frequency))
    })
}
