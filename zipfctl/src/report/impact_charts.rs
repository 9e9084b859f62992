//! The charts of the daily trend and of the trade-offs.

use super::impact::{Setting, TradeOff};
use crate::render::{AxisScale, Chart, LinearAxis, Series, format_date};
use zipf_proto::{ChangeTotals, HostStats, RefusalReason};

/// The number of dates that fit below the trend.
const DATE_TICK_COUNT: usize = 4;
/// The x coordinates of one power of ten of `min_guesses`.
const UNITS_PER_DECADE: f64 = 100.0;

/// Returns `None` unless at least two days had a change.
pub fn build_trend_chart(host: &HostStats) -> Option<Chart> {
    let &[(first_date, _), .., (last_date, _)] = host.days.as_slice() else { return None };
    let build_series = |name, marker, count_refusals: fn(&ChangeTotals) -> u64| {
        let points = host.days.iter().map(|(date, totals)| {
            (u64::from(*date), count_refusals(totals) as f64 / totals.check_count as f64)
        });
        Series { name, marker, points: points.collect() }
    };
    let step = (last_date.saturating_sub(first_date) as usize + 1).div_ceil(DATE_TICK_COUNT);
    let ticks = (first_date..=last_date).step_by(step).map(|date| (date.into(), format_date(date)));
    Some(Chart {
        title: "Refusal rate by day",
        x_label: "date",
        y_label: "checks refused",
        y_scale: AxisScale::Percent,
        linear_x_axis: Some(LinearAxis { ticks: ticks.collect(), marked_x: None }),
        series: vec![
            build_series("all reasons", '*', |totals| totals.refused.sum_counts()),
            build_series("popular", '.', |totals| {
                totals.refused.get_count(RefusalReason::Popular.as_str())
            }),
        ],
    })
}

pub fn build_trade_off_chart(setting: Setting, rows: &[TradeOff]) -> Chart {
    let compute_x = |value: u64| match setting {
        Setting::MinLength => value,
        Setting::MinGuesses => (UNITS_PER_DECADE * (value.max(1) as f64).log10()) as u64,
    };
    let ticks = setting.list_bounds().into_iter().filter_map(|bound| {
        let label = match (setting, bound.ilog10()) {
            (Setting::MinLength, _) => bound.to_string(),
            (_, exponent) if bound != 10u64.pow(exponent) => return None,
            (_, 6..) => format!("{}M", bound / 1_000_000),
            _ => format!("{}k", bound / 1000),
        };
        Some((compute_x(bound), label))
    });
    let costs = rows.iter().map(|row| (compute_x(row.value), row.refusal_rate));
    let benefits =
        rows.iter().filter_map(|row| Some((compute_x(row.value), row.weak_accepted_rate?)));
    Chart {
        title: match setting {
            Setting::MinLength => "Cost and benefit of min_length",
            Setting::MinGuesses => "Cost and benefit of min_guesses",
        },
        x_label: setting.into(),
        y_label: "fraction",
        y_scale: AxisScale::Percent,
        linear_x_axis: Some(LinearAxis {
            ticks: ticks.collect(),
            marked_x: rows.iter().find(|row| row.is_active).map(|row| compute_x(row.value)),
        }),
        series: vec![
            Series { name: "refused", marker: '*', points: costs.collect() },
            Series { name: "still weak", marker: '.', points: benefits.collect() },
        ],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zipf_proto::ReasonCounters;

    #[test]
    fn trend_positions_days_by_date_and_needs_two() {
        let build_day = |date, refused_count| {
            let refused = ReasonCounters([("banned".into(), refused_count)].into());
            (date, ChangeTotals { check_count: 4, refused })
        };
        let mut host = HostStats {
            host_name: String::new(),
            period: Default::default(),
            days: vec![build_day(365, 4)],
            histogram: Default::default(),
            logins: Default::default(),
        };
        assert!(build_trend_chart(&host).is_none());
        host.days.extend([build_day(366, 1), build_day(369, 2)]);
        let chart = build_trend_chart(&host).unwrap();
        assert_eq!(chart.project_points(&chart.series[0]), [(0.0, 1.0), (0.25, 0.25), (1.0, 0.5)]);
        assert_eq!(chart.build_x_ticks(9)[0].label, "1971-01-01");
    }
}
