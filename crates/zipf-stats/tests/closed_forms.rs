//! Compares the closed forms over runs with their definitions, evaluated rank by rank.

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use zipf_sketch::Threshold;
use zipf_stats::{
    GuessingMetrics, MAX_USER_COUNT, Population, ReferenceMetrics, SketchParams, Spectrum,
    SummaryStats,
};

const THRESHOLD: Threshold = Threshold::from_denominator(300);

/// `(rank, probability)` pairs.
type Distribution = Vec<(f64, f64)>;

fn compute_stats(spectrum: &Spectrum, min_frequency: u64) -> SummaryStats {
    let sketch = SketchParams::with_initial_noise(spectrum.count_users());
    let population = Population::from_exact_spectrum(spectrum.clone());
    SummaryStats::new(&population, min_frequency, &[THRESHOLD], &sketch)
}

/// Generates flat and steep spectra, with runs of one password and of hundreds.
fn check_generated_spectra(check_spectrum: impl Fn(Spectrum)) {
    let row = prop_oneof![(1..8u64, 1..400u64), (1..60u64, 1..20u64), (1..30_000u64, 1..3u64)];
    let result = TestRunner::deterministic().run(&prop::collection::vec(row, 2..12), |rows| {
        check_spectrum(Spectrum::new(rows).unwrap());
        Ok(())
    });
    result.unwrap();
}

fn normalize_weights(weights: impl Iterator<Item = f64> + Clone) -> Distribution {
    let total: f64 = weights.clone().sum();
    (1..).map(f64::from).zip(weights.map(|weight| weight / total)).collect()
}

fn build_empirical_distribution(spectrum: &Spectrum, last_rank: u64) -> Distribution {
    normalize_weights((1..=last_rank).map(|rank| spectrum.get_frequency(rank) as f64))
}

fn build_zipf_distribution(last_rank: u64, s: f64) -> Distribution {
    normalize_weights((1..=last_rank).map(|rank| (rank as f64).powf(-s)))
}

fn iter_cdf(distribution: &[(f64, f64)]) -> impl Iterator<Item = f64> {
    distribution.iter().scan(0.0, |sum, (_, probability)| {
        *sum += probability;
        Some(*sum)
    })
}

fn compute_mean(distribution: &[(f64, f64)], statistic: impl Fn(f64, f64) -> f64) -> f64 {
    distribution.iter().map(|&(rank, p)| p * statistic(rank, p)).sum()
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    let tolerance = 1e-9 + 1e-7 * expected.abs();
    assert!((actual - expected).abs() <= tolerance, "expected {expected}, got {actual}");
}

fn assert_metrics_match(actual: GuessingMetrics, distribution: &[(f64, f64)]) {
    let stop_index = iter_cdf(distribution).position(|sum| sum >= 0.85 - 1e-12).unwrap();
    assert_close(actual.guesswork, compute_mean(distribution, |rank, _| rank));
    assert_close(actual.guesswork_85, compute_mean(&distribution[..=stop_index], |rank, _| rank));
    assert_close(actual.shannon_entropy, compute_mean(distribution, |_, p| -p.log2()));
    let root_sum = compute_mean(distribution, |_, p| p.sqrt().recip());
    assert_close(actual.renyi_entropy, 2.0 * root_sum.log2());
    assert_close(actual.min_entropy, -distribution[0].1.log2());
}

#[test]
fn fit_and_residuals_match_definitions() {
    check_generated_spectra(|spectrum| {
        let min_frequency = 1 + spectrum.count_users() % 5;
        let ranks = 1..=spectrum.count_passwords();
        let n = ranks.filter(|&rank| spectrum.get_frequency(rank) >= min_frequency).count() as u64;
        let Some(fit) = compute_stats(&spectrum, min_frequency).zipf_fit else {
            assert!(n < 2);
            return;
        };
        let points = (1..=n)
            .map(|rank| ((rank as f64).log10(), (spectrum.get_frequency(rank) as f64).log10()));
        let compute_average = |statistic: &dyn Fn((f64, f64)) -> f64| {
            points.clone().map(statistic).sum::<f64>() / n as f64
        };
        let (mean_x, mean_y) = (compute_average(&|(x, _)| x), compute_average(&|(_, y)| y));
        let xx = compute_average(&|(x, _)| (x - mean_x).powi(2));
        let yy = compute_average(&|(_, y)| (y - mean_y).powi(2));
        let xy = compute_average(&|(x, y)| (x - mean_x) * (y - mean_y));
        assert_eq!(fit.line.head_size, n);
        assert_close(fit.line.s, -xy / xx);
        assert_close(fit.line.log10_c, mean_y - xy / xx * mean_x);
        assert_eq!(fit.line.r2.is_some(), yy > 1e-20);
        fit.line.r2.inspect(|&r2| assert_close(r2, xy * xy / xx / yy));

        let data = build_empirical_distribution(&spectrum, n);
        let model = build_zipf_distribution(n, fit.line.s);
        let residuals: Vec<f64> =
            iter_cdf(&data).zip(iter_cdf(&model)).map(|(a, b)| (a - b).abs()).collect();
        assert_close(fit.mean_residual, residuals.iter().sum::<f64>() / n as f64);
        assert_close(fit.max_residual, residuals.into_iter().fold(0.0, f64::max));
    });
}

#[test]
fn likelihood_and_metrics_match_definitions() {
    check_generated_spectra(|spectrum| {
        let (stats, last_rank) = (compute_stats(&spectrum, 3), spectrum.count_passwords());
        let data = build_empirical_distribution(&spectrum, last_rank);
        let model = build_zipf_distribution(last_rank, stats.exponents.s_mle.unwrap());
        let mean_log_rank = compute_mean(&data, |rank, _| rank.ln());
        assert_close(compute_mean(&model, |rank, _| rank.ln()), mean_log_rank);
        let variance = compute_mean(&model, |rank, _| (rank.ln() - mean_log_rank).powi(2));
        let information = spectrum.count_users() as f64 * variance;
        assert_close(stats.exponents.s_mle_stderr.unwrap(), information.sqrt().recip());

        let reference = ReferenceMetrics::new(&spectrum).unwrap();
        assert_metrics_match(stats.metrics.unwrap(), &data);
        assert_metrics_match(reference.uniform, &build_zipf_distribution(last_rank, 0.0));
        if spectrum.get_runs().len() > 1 {
            assert_metrics_match(reference.zipf, &model);
        }
    });
}

#[test]
fn cdf_fit_is_local_minimum() {
    check_generated_spectra(|spectrum| {
        let fit = compute_stats(&spectrum, 3).cdf_zipf.unwrap();
        let compute_max_residual = |c: f64, s: f64| {
            (1..=spectrum.count_passwords())
                .map(|rank| spectrum.compute_cracked_fraction(rank) - c * (rank as f64).powf(s))
                .fold(0.0, |max, residual| residual.abs().max(max))
        };
        assert_close(fit.max_residual, compute_max_residual(fit.c, fit.s));
        for c_step in -4..=4 {
            for s_step in -1..=1 {
                let c = fit.c * (1.0 + f64::from(c_step) * 2e-4);
                let s = (fit.s + f64::from(s_step) * 1e-4).clamp(0.0, 1.0);
                assert!(compute_max_residual(c, s) >= fit.max_residual - 1e-10);
            }
        }
    });
}

#[test]
fn impact_counts_users_above_cap() {
    check_generated_spectra(|spectrum| {
        let (user_count, stats) = (spectrum.count_users(), compute_stats(&spectrum, 3));
        let iter_excess = |cap| {
            let frequencies =
                (1..=spectrum.count_passwords()).map(|rank| spectrum.get_frequency(rank));
            frequencies.map(move |frequency| frequency.saturating_sub(cap))
        };
        let compute_fraction = |cap| iter_excess(cap).sum::<u64>() as f64 / user_count as f64;
        let impact = stats.impact.get(THRESHOLD).unwrap();
        assert_eq!(impact.is_some(), user_count >= 300);
        if let Some(impact) = impact {
            let cap = user_count / 300;
            let popular_count = iter_excess(cap).filter(|&excess| excess > 0).count() as u64;
            assert_eq!(impact.popular_count.value, Some(popular_count));
            assert_close(impact.excess_fraction.value.unwrap(), compute_fraction(cap));
            assert_eq!(
                impact.model_excess_fraction.is_some(),
                stats.zipf_fit.is_some_and(|fit| 0.0 < fit.line.s && fit.line.s < 1.0)
            );
        }
        let enforcement = stats.enforcement.get(THRESHOLD).unwrap().unwrap();
        let limit = user_count.div_ceil(300).max(4);
        assert_eq!(enforcement.limit, limit);
        assert_close(enforcement.excess_fraction.value.unwrap(), compute_fraction(limit));
    });
}

#[test]
fn extreme_spectra_give_finite_statistics() {
    let cases: [&[(u64, u64)]; 8] = [
        &[],
        &[(1, 1)],
        &[(MAX_USER_COUNT, 1)],
        &[(1, MAX_USER_COUNT)],
        &[(7, 1_000)],
        &[(MAX_USER_COUNT - 1, 1), (1, 1)],
        &[(MAX_USER_COUNT / 2, 1), (1, MAX_USER_COUNT / 2)],
        &[(1_000_000, 1), (2, MAX_USER_COUNT / 4), (1, MAX_USER_COUNT / 4)],
    ];
    for rows in cases {
        let spectrum = Spectrum::new(rows.iter().copied()).unwrap();
        let text = format!("{:?}", (compute_stats(&spectrum, 1), ReferenceMetrics::new(&spectrum)));
        assert!(!text.contains("NaN") && !text.contains("inf"), "{rows:?}: {text}");
    }
    assert!(Spectrum::new([(u64::MAX, u64::MAX), (1, 1)]).is_err());
    assert!(Spectrum::new([(MAX_USER_COUNT, 1), (1, 1)]).is_err());
}
