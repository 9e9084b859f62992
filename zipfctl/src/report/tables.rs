//! Builds a report's tables, for both the terminal and HTML.

use super::data::ReportData;
use crate::render::{
    MISSING_VALUE, Table, format_count, format_cracked_label, format_decimal, format_percent,
    format_range, format_value_with_range,
};
use zipf_stats::{GoodnessOfFit, GuessingMetrics, OrderedMap, ReferenceMetrics, SummaryStats};

/// The conventional level below which a p-value rejects the null hypothesis.
const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// Returns the Zipf fit and the fraction of users cracked at each guess budget.
pub fn build_summary_table(stats: &SummaryStats) -> Table {
    let mut table = Table::default();
    if let Some(fit) = &stats.zipf_fit {
        let (mut n, mut s) = (format_count(fit.line.head_size), format_decimal(fit.line.s, 3));
        if let Some(ranges) = stats.fit_ranges {
            n += &format!(" ({})", ranges.head_size.map(format_count).join("-"));
            s += &format!(" ({})", ranges.s.map(|bound| format_decimal(bound, 3)).join("-"));
        }
        table.add_row(&format!("Zipf N (f >= {})", fit.line.min_frequency), [n]);
        table.add_row("Zipf s", [s]);
        table.add_row("R²", [format_decimal(fit.line.r2, 3)]);
    }
    table.add_row("distinct passwords", [format_range(stats.password_count)]);
    table.add_row("max users per password", [format_value_with_range(stats.max_frequency)]);
    for (guess_count, fraction) in stats.cracked_fractions.iter() {
        table.add_row(&format_cracked_label(guess_count), fraction.map(format_range).as_slice());
    }
    table
}

pub fn build_impact_table(stats: &SummaryStats) -> Table {
    let header = ["threshold", "cap", "over cap", "model", "limit", "over limit", "refused"];
    let mut table = Table::new("Popularity alone, without the other rules", &header);
    for ((threshold, impact), enforcement) in stats.impact.iter().zip(stats.enforcement.values()) {
        let mut cells = Vec::from(match impact {
            None => ["0", "n/a", "n/a"].map(String::from),
            Some(impact) => [
                format_count(impact.cap),
                format_range(impact.excess_fraction),
                impact.model_excess_fraction.map_or("n/a".into(), format_percent),
            ],
        });
        if let Some(enforcement) = enforcement {
            cells.push(format_count(enforcement.limit));
            cells.push(format_range(enforcement.excess_fraction));
            cells.push(format_range(enforcement.refusal_rate));
        }
        table.add_row(&threshold.to_string(), cells);
    }
    table.with_note(
        "Cap and limit: the maximum accounts per password, in Wang et al. and in zipfd. Model: \
         their equation 10. Refused: by the popularity check alone.",
    )
}

/// Returns no tables if the metrics are too uncertain.
pub fn build_metrics_tables(
    stats: &SummaryStats,
    reference: Option<ReferenceMetrics>,
) -> Vec<Table> {
    if stats.metrics.is_none() {
        return Vec::new();
    }
    let (uniform, zipf) = reference.map(|metrics| (metrics.uniform, metrics.zipf)).unzip();
    let header = ["", "data", "uniform model", "Zipf model"];
    let mut table = Table::new("Guesswork and entropy", &header);
    let mut add_row = |label, format_cell: fn(GuessingMetrics) -> String| {
        let columns = [stats.metrics, uniform, zipf];
        table
            .add_row(label, columns.map(|column| column.map_or(MISSING_VALUE.into(), format_cell)));
    };
    add_row("guesswork", |metrics| format_count(metrics.guesswork.round() as u64));
    add_row("guesswork to 85% of users", |metrics| {
        format_count(metrics.guesswork_85.round() as u64)
    });
    add_row("Shannon entropy, bits", |metrics| format_decimal(metrics.shannon_entropy, 2));
    add_row("Rényi entropy, bits", |metrics| format_decimal(metrics.renyi_entropy, 2));
    add_row("min-entropy, bits", |metrics| format_decimal(metrics.min_entropy, 2));
    for (alpha, &bits) in stats.alpha_guesswork_bits.iter() {
        let cells = [format_decimal(bits, 2), String::new(), String::new()];
        table.add_row(&format!("{alpha}-guesswork, bits"), cells);
    }
    vec![table, build_fit_table(stats)]
}

fn build_fit_table(stats: &SummaryStats) -> Table {
    let (fit, exponents, cdf_fit) = (stats.zipf_fit.as_ref(), stats.exponents, stats.cdf_zipf);
    let rows = [
        ("head: log10 C", fit.map(|fit| fit.line.log10_c)),
        ("head: fraction of users", fit.map(|fit| fit.line.head_fraction)),
        ("head: mean CDF residual", fit.map(|fit| fit.mean_residual)),
        ("head: maximum CDF residual", fit.map(|fit| fit.max_residual)),
        ("s over all ranks", exponents.s_raw),
        ("s over all ranks, binned", exponents.s_binned),
        ("s by maximum likelihood", exponents.s_mle),
        ("s by maximum likelihood: standard error", exponents.s_mle_stderr),
        ("slope of passwords by frequency", exponents.nk_slope_raw),
        ("slope of passwords by frequency, binned", exponents.nk_slope_binned),
        ("CDF-Zipf: C", cdf_fit.map(|fit| fit.c)),
        ("CDF-Zipf: s", cdf_fit.map(|fit| fit.s)),
        ("CDF-Zipf: maximum residual", cdf_fit.map(|fit| fit.max_residual)),
    ];
    let mut table = Table::new("Fit details and other estimates", &[]);
    for (label, value) in rows {
        table.add_row(label, [format_decimal(value, 6)]);
    }
    table
}

/// Returns the tables of `--goodness` and `--composition`.
pub fn build_optional_tables(data: &ReportData) -> Vec<Table> {
    let build_fraction_table = |category: &str, fractions: &OrderedMap<&str, f64>| {
        let mut table = Table::new(&format!("Passwords by {category}"), &[category, "users"]);
        for (label, &fraction) in fractions.iter() {
            table.add_row(label, [format_percent(fraction)]);
        }
        table
    };
    let tables = [
        data.goodness_of_fit.map(build_goodness_of_fit_table),
        data.details.length_fractions.as_ref().map(|map| build_fraction_table("length", map)),
        data.details.pattern_fractions.as_ref().map(|map| build_fraction_table("pattern", map)),
    ];
    tables.into_iter().flatten().collect()
}

fn build_goodness_of_fit_table(GoodnessOfFit { ks_test, bootstrap_test }: GoodnessOfFit) -> Table {
    // Each result is the distance, the p-value and the p-value's resolution.
    let rows = [
        (
            "Kolmogorov-Smirnov, on the head",
            ks_test.map(|test| (test.distance, test.p_value, 0.001)),
        ),
        (
            "weighted bootstrap, on all ranks",
            bootstrap_test
                .map(|test| (test.distance, test.p_value, 1.0 / test.sample_count as f64)),
        ),
    ];
    let mut table = Table::new("Goodness of fit", &["test", "distance", "p", "Zipf's law is"]);
    for (label, result) in rows {
        let Some((distance, p_value, resolution)) = result else {
            table.add_row(label, [MISSING_VALUE, MISSING_VALUE, "not tested"].map(String::from));
            continue;
        };
        let p_text = if p_value < resolution {
            format!("<{resolution}")
        } else {
            format_decimal(p_value, 3)
        };
        let conclusion = if p_value < SIGNIFICANCE_LEVEL { "rejected" } else { "not rejected" };
        table.add_row(label, [format_decimal(distance, 4), p_text, conclusion.into()]);
    }
    table.with_note("Only the model column of the impact table depends on Zipf's law.")
}
