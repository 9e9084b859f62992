//! The effect of the active policy on one host's users.

use super::data::{
    Basis, MAX_TRADE_OFF_MARGIN, Minimums, PolicyImpact, Refusals, Setting, TradeOff, Z_95,
    sort_reason_rates,
};
use super::histogram::{HistogramModel, Projection};
use crate::render::format_date;
use zipf_proto::{HostStats, Policy, PolicyPeriod, RefusalReason};
use zipf_stats::OrderedMap;

/// With this many checks under the active policy, their rate is always preferred to a projection.
const SUFFICIENT_CHECK_COUNT: u64 = 1000;
/// A projection needs this many times as many samples as the active policy has checks.
const MIN_HISTOGRAM_RATIO: u64 = 4;
/// Within this margin, a trade-off is anchored even if the histogram alone would be more precise.
const MAX_ANCHORED_MARGIN: f64 = 0.02;
/// The name of the histogram's refusals that depend on neither `min_length` nor `min_guesses`.
const OTHER_REASON: &str = "other";

pub fn measure_site_impact(host: &HostStats, policy: &Policy) -> PolicyImpact {
    let active = Minimums::from_policy(policy);
    let model = (host.histogram.sample_count > 0).then_some(HistogramModel(&host.histogram));
    let refusals = model
        .as_ref()
        .and_then(|model| project_refusals(model, active, host.period.totals.check_count))
        .or_else(|| measure_refusals(&host.period));
    let trade_offs = OrderedMap::from_keys(Setting::ALL, |setting| {
        build_trade_offs(model.as_ref()?, setting, active, refusals.as_ref()?)
    });
    PolicyImpact { refusals, trade_offs, ..PolicyImpact::default() }
}

/// Returns `None` if `period` has no check.
fn measure_refusals(period: &PolicyPeriod) -> Option<Refusals> {
    let (check_count, refused) = (period.totals.check_count, &period.totals.refused);
    let compute_rate = |count: u64| count as f64 / check_count as f64;
    (check_count > 0).then(|| Refusals {
        rate: compute_rate(refused.sum_counts()),
        basis: Basis::Measured,
        total_count: check_count,
        start_date: period.start_date.map(format_date),
        margin: 0.0,
        reason_rates: sort_reason_rates(
            refused.0.iter().map(|(name, &count)| (name.clone(), compute_rate(count))),
        ),
        popular_count: Some(refused.get_count(RefusalReason::Popular.as_str()) as f64),
        expected_noise_count: Some(period.expected_noise_count),
    })
}

/// Returns `None` unless the projection is more precise than a rate measured on `check_count` checks.
fn project_refusals(
    model: &HistogramModel,
    active: Minimums,
    check_count: u64,
) -> Option<Refusals> {
    let (sample_count, total) = (model.0.sample_count, model.project_refusal_rate(active));
    let max_sampling_margin = Z_95 * 0.5 / (check_count as f64).sqrt();
    if check_count >= SUFFICIENT_CHECK_COUNT
        || sample_count < MIN_HISTOGRAM_RATIO * check_count
        || total.margin > max_sampling_margin.min(MAX_TRADE_OFF_MARGIN)
    {
        return None;
    }
    // The bounds keep each rate non-negative in spite of the noise.
    let other_rate =
        (model.0.other_refusal_count as f64 / sample_count as f64).clamp(0.0, total.rate);
    let guessable = model.project_increase(Minimums { guesses: 0, ..active }, active);
    let guessable_rate = guessable.rate.clamp(0.0, total.rate - other_rate);
    Some(Refusals {
        rate: total.rate,
        basis: Basis::Histogram,
        total_count: sample_count,
        start_date: None,
        margin: total.margin,
        reason_rates: sort_reason_rates([
            (RefusalReason::TooShort.to_string(), total.rate - other_rate - guessable_rate),
            (RefusalReason::Guessable.to_string(), guessable_rate),
            (OTHER_REASON.into(), other_rate),
        ]),
        popular_count: None,
        expected_noise_count: None,
    })
}

/// Returns `None` if a refusal rate's margin exceeds [`MAX_TRADE_OFF_MARGIN`].
fn build_trade_offs(
    model: &HistogramModel,
    setting: Setting,
    active: Minimums,
    refusals: &Refusals,
) -> Option<Vec<TradeOff>> {
    let rows = setting.list_alternatives(active).into_iter().map(|(value, minimums)| {
        let increase = model.project_increase(active, minimums);
        // The histogram and the period cover different numbers of the same submissions.
        let coverage_factor =
            (1.0 / model.0.sample_count as f64 - 1.0 / refusals.total_count as f64).abs();
        let changed_rate = increase.rate.abs().min(1.0);
        let sampling_margin = Z_95 * (changed_rate * (1.0 - changed_rate) * coverage_factor).sqrt();
        let anchored = Projection {
            rate: (refusals.rate + increase.rate).clamp(0.0, 1.0),
            margin: increase.margin.hypot(sampling_margin),
        };
        // An active value inside a bucket makes every increase from it uncertain, and a projected
        // rate has no measurement to be anchored at.
        let unanchored = model.project_refusal_rate(minimums);
        let is_anchored = refusals.basis == Basis::Measured
            && anchored.margin <= unanchored.margin.max(MAX_ANCHORED_MARGIN);
        let cost = if is_anchored { anchored } else { unanchored };
        let benefit = model.project_weak_rate(minimums);
        (cost.margin <= MAX_TRADE_OFF_MARGIN).then_some(TradeOff {
            value,
            is_active: minimums == active,
            refusal_rate: cost.rate,
            margin: cost.margin,
            weak_accepted_rate: benefit
                .filter(|benefit| benefit.margin <= MAX_TRADE_OFF_MARGIN)
                .map(|benefit| benefit.rate),
        })
    });
    rows.collect()
}
