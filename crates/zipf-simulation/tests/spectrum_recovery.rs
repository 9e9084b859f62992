//! Counts known populations in a seeded sketch, and recovers them from its estimate histogram.

use rand::seq::SliceRandom;
use std::path::PathBuf;
use zipf_sketch::{MAX_FALSE_POSITIVE_RATE, MemorySketch, Threshold};
use zipf_stats::{
    Estimate, LogLogFit, NoiseDistribution, Population, RefusalModel, SketchParams, Spectrum,
    create_rng, map_in_parallel,
};

/// Returns each user's password, as its rank, in random order.
fn shuffle_submissions(spectrum: &Spectrum, seed: u64) -> Vec<u64> {
    let ranks = 1..=spectrum.count_passwords();
    let mut submissions: Vec<u64> =
        ranks.flat_map(|rank| vec![rank; spectrum.get_frequency(rank) as usize]).collect();
    submissions.shuffle(&mut create_rng(seed, 0));
    submissions
}

fn run_recovery_trials(spectrum: &Spectrum, capacity: u64, trial_count: u64) -> Vec<Population> {
    map_in_parallel(trial_count, &|seed| {
        let mut sketch = MemorySketch::new(capacity, create_rng(seed, 1));
        for password in shuffle_submissions(spectrum, seed) {
            sketch.increment_estimate(password);
        }
        let generation = &sketch.get_generations().newest;
        let noise_tail = generation.cell_histogram.compute_mean_noise_tail();
        let noise = NoiseDistribution::from_tail(&noise_tail).unwrap();
        let submission_count = generation.submission_count as u32;
        Population::from_histogram(&generation.estimate_histogram, &noise, submission_count)
    })
}

/// The exponent is RockYou's maximum-likelihood estimate.
fn sample_population(user_count: u64) -> Spectrum {
    Spectrum::from_zipf(10_000_000, 0.78).draw_subsample(user_count, &mut create_rng(7, 0))
}

/// Asserts that at least 90% of the 95% ranges contain `expected`.
#[track_caller]
fn assert_coverage<T: PartialOrd>(label: &str, ranges: impl Iterator<Item = [T; 2]>, expected: T) {
    let ranges = Vec::from_iter(ranges);
    let count = ranges.iter().filter(|[low, high]| *low <= expected && expected <= *high).count();
    println!("{label}: covered in {count} of {} trials", ranges.len());
    assert!(10 * count >= 9 * ranges.len(), "{label}: covered in {count} of {}", ranges.len());
}

fn assert_fit_coverage(spectrum: &Spectrum, trials: &[Population]) {
    let expected = LogLogFit::new(spectrum, 3).unwrap();
    let fits = Vec::from_iter(trials.iter().map(|trial| trial.fit_line(3).unwrap().1.unwrap()));
    assert_coverage("N", fits.iter().map(|ranges| ranges.head_size), expected.head_size);
    assert_coverage("s", fits.iter().map(|ranges| ranges.s), expected.s);
}

fn assert_statistic_coverage(spectrum: &Spectrum, trials: &[Population]) {
    let fractions: [fn(&Spectrum) -> f64; 3] = [
        |spectrum| spectrum.compute_cracked_fraction(10),
        |spectrum| spectrum.compute_cracked_fraction(1_000),
        |spectrum| spectrum.compute_excess_fraction(4),
    ];
    for statistic in fractions {
        let ranges = trials.iter().map(|trial| trial.estimate_fraction(&statistic).range);
        assert_coverage("fraction", ranges, statistic(spectrum));
    }
    for statistic in [Spectrum::get_max_frequency, Spectrum::count_passwords] {
        let ranges = trials.iter().map(|trial| trial.estimate_count(&statistic).range);
        assert_coverage("count", ranges, statistic(spectrum));
    }
}

#[test]
fn mean_noise_tail_matches_average_over_submissions() {
    const CAPACITY: u64 = 1 << 17;
    let all_distinct = Spectrum::new([(1, CAPACITY)]).unwrap();
    for spectrum in [sample_population(CAPACITY / 10), sample_population(CAPACITY), all_distinct] {
        let mut sketch = MemorySketch::new(CAPACITY, create_rng(1, 1));
        let mut measured_tail = [0.0; 12];
        for password in shuffle_submissions(&spectrum, 1) {
            for (level, mean) in measured_tail.iter_mut().enumerate() {
                let probability = sketch.get_generations().compute_tail_probability(level);
                *mean += probability / spectrum.count_users() as f64;
            }
            sketch.increment_estimate(password);
        }
        let tail = sketch.get_generations().newest.cell_histogram.compute_mean_noise_tail();
        for (actual, expected) in tail.iter().zip(measured_tail) {
            assert!((actual / expected - 1.0).abs() < 0.03, "expected {expected}, got {actual}");
            assert!((actual - expected).abs() < 0.005, "expected {expected}, got {actual}");
        }
    }
}

#[test]
fn ranges_cover_true_values_in_full_sketch() {
    let spectrum = sample_population(1 << 15);
    let trials = run_recovery_trials(&spectrum, 1 << 15, 200);
    assert_fit_coverage(&spectrum, &trials);
    assert_statistic_coverage(&spectrum, &trials);
}

#[test]
fn ranges_cover_true_values_at_small_sites() {
    let one_popular = Spectrum::new([(15, 1), (1, 35)]).unwrap();
    let all_equal = Spectrum::new([(10, 1)]).unwrap();
    let samples = [50, 500, 5_000].map(sample_population);
    for spectrum in samples.into_iter().chain([one_popular, all_equal]) {
        assert_statistic_coverage(&spectrum, &run_recovery_trials(&spectrum, 20_000, 100));
    }
}

#[test]
fn noise_is_not_reported_as_repeated_passwords() {
    for user_count in [1, 10, 1_000, 60_000] {
        for trial in run_recovery_trials(&Spectrum::new([(1, user_count)]).unwrap(), 1 << 16, 100) {
            assert_eq!(trial.get_spectrum().count_users(), user_count);
            assert!((1..=3).all(|min_frequency| trial.fit_line(min_frequency).is_none()));
            let Estimate { value, range } = trial.estimate_count(&Spectrum::get_max_frequency);
            assert!(value.is_none_or(|value| value == 1), "{user_count}: {value:?} {range:?}");
        }
    }
}

#[test]
fn projected_refusal_rate_matches_enforcement() {
    let spectrum = sample_population(40_000);
    for threshold in [300, 1024, 4000, 16_384].map(Threshold::from_denominator) {
        let mut sketch = MemorySketch::new(1 << 20, create_rng(5, 1));
        let noise_floor = sketch.get_generations().compute_noise_floor(MAX_FALSE_POSITIVE_RATE);
        let mut accepted_count = 0;
        for password in shuffle_submissions(&spectrum, 5) {
            let limit = threshold.compute_limit(noise_floor, accepted_count);
            accepted_count += u64::from(u64::from(sketch.increment_estimate(password)) < limit);
        }
        let expected = 1.0 - accepted_count as f64 / spectrum.count_users() as f64;
        let params = SketchParams::with_initial_noise(accepted_count);
        let actual = RefusalModel::new(threshold, &params).estimate_refusal_rate(&spectrum);
        let error = (actual / expected - 1.0).abs();
        assert!(error < 0.08, "{threshold}: expected {expected}, got {actual}");
    }
}

#[test]
#[ignore = "requires corpus"]
fn default_sketch_recovers_myspace_requires_corpus() {
    let corpus = PathBuf::from(std::env::var_os("ZIPF_CORPUS").expect("ZIPF_CORPUS is not set"));
    let text = std::fs::read_to_string(corpus.join("spectra/myspace.tsv")).unwrap();
    let rows = text.lines().skip(1).map(|line| {
        let (frequency, password_count) = line.split_once('\t').unwrap();
        (frequency.parse().unwrap(), password_count.parse().unwrap())
    });
    let spectrum = Spectrum::new(rows).unwrap();
    let trials = run_recovery_trials(&spectrum, 500_000, 400);
    assert_fit_coverage(&spectrum, &trials);
    assert_statistic_coverage(&spectrum, &trials);

    let measure_spread = |statistic: fn(LogLogFit) -> f64| {
        let mut values: Vec<f64> =
            trials.iter().map(|trial| statistic(trial.fit_line(3).unwrap().0)).collect();
        values.sort_by(f64::total_cmp);
        println!("95% of the trials gave {} to {}", values[10], values[389]);
        values[389] - values[10]
    };
    let (n_spread, s_spread) =
        (measure_spread(|line| line.head_size as f64), measure_spread(|line| line.s));
    assert!(n_spread <= 260.0 && s_spread <= 0.054, "N: {n_spread}, s: {s_spread}");
}
