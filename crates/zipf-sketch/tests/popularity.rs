//! The noise, the noise floors and both popularity modes, on seeded sketches.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use zipf_sketch::PopularityMode::{self, Metropolis, Threshold as ThresholdMode};
use zipf_sketch::{
    HIGH_ENTROPY_FALSE_POSITIVE_RATE, MAX_FALSE_POSITIVE_RATE, MemorySketch, Observation,
    PopularityPolicy, Threshold, UniformDraws,
};

fn create_sketch(capacity: u64) -> MemorySketch<StdRng> {
    MemorySketch::new(capacity, StdRng::seed_from_u64(1))
}

fn create_policy(mode: PopularityMode) -> PopularityPolicy {
    PopularityPolicy { mode, threshold: Threshold::from_denominator(16384) }
}

#[test]
fn new_sketch_has_geometric_noise_and_floors_4_and_7() {
    let sketch = create_sketch(500_000);
    let generations = sketch.get_generations();
    for level in 0..8 {
        let ratio = generations.compute_tail_probability(level) / 0.25f64.powi(level as i32);
        assert!((ratio - 1.0).abs() < 0.02, "level {level}: {ratio}");
    }
    assert_eq!(generations.compute_noise_floor(MAX_FALSE_POSITIVE_RATE), 4);
    assert_eq!(generations.compute_noise_floor(HIGH_ENTROPY_FALSE_POSITIVE_RATE), 7);
}

#[test]
fn false_positive_rate_stays_within_bound_at_any_load() {
    const TRIAL_COUNT: usize = 200_000;
    let mut rng = StdRng::seed_from_u64(2);
    let mut sketch = create_sketch(1 << 15);
    // Fills the first generation in two steps, and the second in four.
    for _ in 0..=6 {
        let estimates: Vec<u32> =
            (0..TRIAL_COUNT).map(|_| sketch.get_estimate(rng.random())).collect();
        let generations = sketch.get_generations();
        for rate in [MAX_FALSE_POSITIVE_RATE, HIGH_ENTROPY_FALSE_POSITIVE_RATE] {
            let observation = generations.build_observation(0, rate);
            let noise_floor = observation.noise_floor as usize;
            assert!(generations.compute_tail_probability(noise_floor) <= rate);
            assert!(generations.compute_tail_probability(noise_floor - 1) > rate);
            for mode in [ThresholdMode, Metropolis] {
                let is_popular = |&&estimate: &&u32| {
                    let draws = UniformDraws { acceptance: rng.random(), reference: rng.random() };
                    let observation = Observation { estimate, ..observation };
                    create_policy(mode).is_popular(&observation, 0.0, draws)
                };
                let refusal_count = estimates.iter().filter(is_popular).count() as f64;
                let expected = rate * TRIAL_COUNT as f64;
                assert!(
                    refusal_count < expected + 3.0 * expected.sqrt(),
                    "{mode}: {refusal_count}"
                );
            }
        }
        for _ in 0..1 << 14 {
            sketch.increment_estimate(rng.random());
        }
    }
    assert!(sketch.get_generations().previous.is_some());
}

#[test]
fn seed_list_applies_in_both_modes() {
    let observation = Observation {
        estimate: 0,
        noise_floor: 4,
        accepted_count: 0,
        estimate_histogram: &[75, 19, 5, 1],
    };
    let is_popular = |mode, seed_fraction, acceptance| {
        let draws = UniformDraws { acceptance, reference: 0.5 };
        create_policy(mode).is_popular(&observation, seed_fraction, draws)
    };
    assert!(is_popular(ThresholdMode, 1.0 / 16384.0, 0.0));
    assert!(!is_popular(ThresholdMode, 1.0 / 16385.0, 1.0));
    // A fraction of 0.001 has the weight of 100 submissions, and the reference count is 1.
    assert!(is_popular(Metropolis, 0.001, 0.011));
    assert!(!is_popular(Metropolis, 0.001, 0.009));
}

#[test]
fn capacity_doubles_only_if_generation_filled_within_year() {
    let mut generation = create_sketch(100).get_generations().newest.clone();
    assert_eq!(generation.compute_next_params(1).capacity, 100);
    generation.submission_count = 100;
    let capacities = [364, 366].map(|days| generation.compute_next_params(days * 86_400).capacity);
    assert_eq!(capacities, [200, 100]);
}
