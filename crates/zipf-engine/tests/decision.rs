//! The precedence of the reasons, and the false positive rate of each kind of lookup.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use zipf_config::Config;
use zipf_engine::{Evaluation, SketchEstimate, SketchLookup, decide_check};
use zipf_proto::{PopularityMode, RefusalReason, Verdict};
use zipf_rules::RuleResult;
use zipf_sketch::{MemorySketch, UniformDraws};

fn create_evaluation(refusal: Option<RefusalReason>, is_high_entropy: bool) -> Evaluation {
    let draws = UniformDraws { acceptance: 0.999, reference: 0.999 };
    Evaluation::new(RuleResult { refusal, is_high_entropy, ..RuleResult::default() }, draws)
}

fn create_sketch(seed: u64) -> MemorySketch<StdRng> {
    MemorySketch::new(500_000, StdRng::seed_from_u64(seed))
}

fn get_reason(evaluation: &Evaluation, lookup: SketchLookup<'_>) -> Option<RefusalReason> {
    decide_check(evaluation, lookup, &Config::default().policy).verdict.get_reason()
}

#[test]
fn rate_limit_precedes_rules_and_rules_precede_popularity() {
    let sketch = create_sketch(1);
    let popular = SketchLookup::Single(SketchEstimate {
        estimate: 99,
        generations: sketch.get_generations(),
    });
    let guessable = create_evaluation(Some(RefusalReason::Guessable), false);
    assert_eq!(get_reason(&guessable, SketchLookup::RateLimited), Some(RefusalReason::RateLimited));
    assert_eq!(get_reason(&guessable, popular), Some(RefusalReason::Guessable));
    let strong = create_evaluation(None, false);
    assert_eq!(get_reason(&strong, popular), Some(RefusalReason::Popular));
    assert_eq!(get_reason(&strong, SketchLookup::Skipped), None);
    let seeded = Evaluation { seed_fraction: 0.01, ..strong };
    assert_eq!(get_reason(&seeded, SketchLookup::Skipped), Some(RefusalReason::Popular));
}

#[test]
fn high_entropy_password_uses_second_noise_floor_in_both_modes() {
    let sketch = create_sketch(1);
    let mut policy = Config::default().policy;
    for mode in [PopularityMode::Threshold, PopularityMode::Metropolis] {
        policy.mode = mode;
        let minimum_refused_estimates = [false, true].map(|is_high_entropy| {
            (0..99).find(|&estimate| {
                let generations = sketch.get_generations();
                let lookup = SketchLookup::Single(SketchEstimate { estimate, generations });
                let evaluation = create_evaluation(None, is_high_entropy);
                decide_check(&evaluation, lookup, &policy).verdict != Verdict::Accept
            })
        });
        assert_eq!(minimum_refused_estimates, [Some(4), Some(7)], "{mode}");
    }
}

#[test]
fn combined_lookup_enforces_local_counts_within_false_positive_bound() {
    let (fleet, local) = (create_sketch(1), create_sketch(2));
    let is_refused = |fleet_estimate, local_estimate| {
        let lookup = SketchLookup::Combined {
            fleet: SketchEstimate {
                estimate: fleet_estimate,
                generations: fleet.get_generations(),
            },
            local: SketchEstimate {
                estimate: local_estimate,
                generations: local.get_generations(),
            },
        };
        get_reason(&create_evaluation(None, false), lookup).is_some()
    };
    assert!(is_refused(0, 4) && is_refused(5, 0) && !is_refused(4, 3));
    let mut rng = StdRng::seed_from_u64(3);
    let refusal_count = (0..100_000)
        .map(|_| rng.random())
        .filter(|&password| is_refused(fleet.get_estimate(password), local.get_estimate(password)))
        .count();
    // The mean is 488. Two independent floors of 4 would give 780.
    assert!(refusal_count < 570, "{refusal_count}");
}
