//! Subsampling, and the hypothesis tests and comparisons that use it. All draws are seeded.

use zipf_stats::RelativeStrength::{Stronger, Undecided, Weaker};
use zipf_stats::{Comparison, GoodnessOfFit, LogLogFit, Population, Spectrum, ZipfFit, create_rng};

fn sample_zipf(password_count: u64, s: f64, user_count: u64, seed: u64) -> Spectrum {
    Spectrum::from_zipf(password_count, s).draw_subsample(user_count, &mut create_rng(seed, 0))
}

fn test_fit(spectrum: &Spectrum, seed: u64) -> GoodnessOfFit {
    let fit = LogLogFit::new(spectrum, 3).map(|line| ZipfFit::new(spectrum, line));
    GoodnessOfFit::new(spectrum, fit.as_ref(), seed)
}

fn compare_spectra(a: &Spectrum, b: &Spectrum) -> Comparison {
    let [a, b] = [a, b].map(|spectrum| Population::from_exact_spectrum(spectrum.clone()));
    Comparison::new(&a, &b, None, 1)
}

#[test]
fn subsample_has_exact_size_and_is_without_replacement() {
    let spectrum = Spectrum::new([(400, 1), (30, 5), (3, 50), (1, 300)]).unwrap();
    for size in [0, 1, 100, 500, 900, 999, 1_000] {
        let compute_miss_probability = |frequency: u64| -> f64 {
            (0..frequency).map(|k| (1.0 - size as f64 / (1_000 - k) as f64).max(0.0)).product()
        };
        let expected: f64 = spectrum
            .get_runs()
            .iter()
            .map(|run| run.password_count as f64 * (1.0 - compute_miss_probability(run.frequency)))
            .sum();
        let samples: Vec<Spectrum> = (0..2_000)
            .map(|index| spectrum.draw_subsample(size, &mut create_rng(1, index)))
            .collect();
        assert!(samples.iter().all(|sample| sample.count_users() == size));
        let actual = samples.iter().map(Spectrum::count_passwords).sum::<u64>() as f64 / 2_000.0;
        assert!((actual - expected).abs() < 0.6, "size {size}: expected {expected}, got {actual}");
    }
}

#[test]
fn bootstrap_retains_true_distribution_and_rejects_false_one() {
    let retained_seeds = (0..20).filter(|&seed| {
        test_fit(&sample_zipf(200, 0.8, 20_000, seed), seed).bootstrap_test.unwrap().p_value >= 0.05
    });
    assert!(retained_seeds.count() >= 17);
    let step_function = test_fit(&Spectrum::new([(300, 30), (30, 170)]).unwrap(), 1);
    assert_eq!(step_function.bootstrap_test.unwrap().p_value, 0.0);
    assert!(step_function.ks_test.unwrap().p_value < 1e-6);
}

#[test]
fn ks_test_subsamples_large_list() {
    let spectrum = sample_zipf(300, 0.9, 200_000_000, 1);
    let test = test_fit(&spectrum, 1).ks_test.unwrap();
    assert_eq!((test.sample_size, test.subsample_count), (500_000, 1_000));
    // Under the null hypothesis p is uniform, or somewhat higher for discrete data.
    assert!((0.4..0.8).contains(&test.p_value), "{test:?}");
    assert_eq!(test_fit(&spectrum, 1).ks_test, Some(test));
    assert_ne!(test_fit(&spectrum, 2).ks_test, Some(test));
}

#[test]
fn size_difference_leaves_comparison_undecided() {
    let decided_seeds = (0..20).filter(|&seed| {
        let comparison = compare_spectra(
            &sample_zipf(1_000_000, 0.8, 20_000, seed),
            &sample_zipf(1_000_000, 0.8, 400_000, seed + 100),
        );
        (comparison.head_strength, comparison.curve_strength) != (Undecided, Undecided)
    });
    assert!(decided_seeds.count() <= 1);
}

#[test]
fn longer_flatter_head_is_stronger() {
    let (flat, steep) = (sample_zipf(3_000, 0.4, 30_000, 1), sample_zipf(1_000, 0.9, 90_000, 2));
    let (forward, backward) = (compare_spectra(&flat, &steep), compare_spectra(&steep, &flat));
    assert_eq!(forward.user_count, 30_000);
    assert_eq!((forward.head_strength, forward.curve_strength), (Stronger, Stronger));
    assert_eq!((backward.head_strength, backward.curve_strength), (Weaker, Weaker));
}

#[test]
fn curves_decide_comparison_without_fit() {
    let all_distinct = Spectrum::new([(1, 30_000)]).unwrap();
    let comparison = compare_spectra(&all_distinct, &sample_zipf(1_000, 0.9, 30_000, 2));
    assert_eq!((comparison.head_strength, comparison.curve_strength), (Undecided, Stronger));
}
