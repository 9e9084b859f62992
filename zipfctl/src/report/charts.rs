//! Builds a report's charts. Each is `None` if the spectrum is too small or too noisy to plot.

use super::data::ReportData;
use crate::render::{AxisScale, CURVE_RESOLUTION, Chart, Series};
use zipf_proto::Threshold;
use zipf_stats::{RefusalModel, Spectrum, iter_rank_grid};

/// A site's spectrum is plotted only if it has a Zipf fit; otherwise it is mostly noise.
fn get_plottable_spectrum(data: &ReportData) -> Option<&Spectrum> {
    let spectrum = data.dataset.get_spectrum();
    let is_reliable = data.dataset.population.is_exact() || data.stats.zipf_fit.is_some();
    (is_reliable && spectrum.count_passwords() >= 2).then_some(spectrum)
}

pub fn build_rank_frequency_chart(data: &ReportData) -> Option<Chart> {
    let spectrum = get_plottable_spectrum(data)?;
    let points = iter_rank_grid(spectrum.count_passwords(), CURVE_RESOLUTION)
        .map(|rank| (rank, spectrum.get_frequency(rank) as f64));
    let mut series = vec![Series { name: "data", marker: '*', points: points.collect() }];
    if let Some(fit) = &data.stats.zipf_fit {
        let points = [1, fit.line.head_size].map(|rank| (rank, fit.line.predict_frequency(rank)));
        series.push(Series { name: "fit", marker: '.', points: points.into() });
    }
    Some(Chart {
        title: "Password frequency by rank",
        x_label: "rank",
        y_label: "users",
        y_scale: AxisScale::Logarithmic,
        linear_x_axis: None,
        series,
    })
}

pub fn build_guessing_chart(data: &ReportData) -> Option<Chart> {
    let spectrum = get_plottable_spectrum(data)?;
    let series = Series::from_spectrum("optimal order", '*', spectrum, spectrum.count_passwords());
    Some(Chart::from_guessing_curves(vec![series]))
}

pub fn build_impact_chart(data: &ReportData) -> Option<Chart> {
    let spectrum = get_plottable_spectrum(data)?;
    let (user_count, max_frequency) = (spectrum.count_users(), spectrum.get_max_frequency());
    if max_frequency < 2 {
        return None;
    }
    // From a threshold of twice the top password's relative frequency, to that of one user.
    let min_denominator = user_count / max_frequency / 2;
    let (mut refused, mut above_cap) = (Vec::new(), Vec::new());
    for denominator in iter_rank_grid(user_count, 8).filter(|&value| value >= min_denominator) {
        let model =
            RefusalModel::new(Threshold::from_denominator(denominator), &data.dataset.sketch);
        refused.push((denominator, model.estimate_refusal_rate(spectrum)));
        above_cap.push((denominator, spectrum.compute_excess_fraction(user_count / denominator)));
    }
    Some(Chart {
        title: "Refusal rate of popularity alone",
        x_label: "1 / threshold",
        y_label: "users refused",
        y_scale: AxisScale::Percent,
        linear_x_axis: None,
        series: vec![
            Series { name: "refused as popular", marker: '*', points: refused },
            Series { name: "over Wang et al.'s cap", marker: '.', points: above_cap },
        ],
    })
}
