//! The sentences and tables about the whole policy, for both the terminal and HTML.

use super::data::ReportData;
use super::impact::{
    Basis, MAX_TRADE_OFF_MARGIN, Refusals, Setting, TradeOff, WEAK_GUESS_EXPONENT,
};
use crate::render::{
    Table, format_count, format_date, format_optional_percent, format_percent, format_plural,
};
use zipf_proto::{HostStats, Policy, PopularityMode};

/// The daily table has at most this many rows. The chart and the JSON have every day.
const DAILY_ROW_COUNT: usize = 7;

/// Returns the report's first sentence: the fraction that the whole policy refuses.
pub fn format_headline(data: &ReportData) -> String {
    let is_site = data.dataset.get_site().is_some();
    let Some(refusals) = &data.impact.refusals else {
        let reason = match &data.missing_impact_reason {
            Some(reason) => reason,
            None if is_site => {
                "no user has changed a password under the active policy, and no projection is available"
            }
            None => "the file contains no passwords",
        };
        return format!("No overall refusal rate: {reason}.");
    };
    let rate = format_percent(refusals.rate);
    match (is_site, data.policy.enforce) {
        (true, true) => format!("The active policy refuses {rate} of new passwords."),
        (true, false) => {
            format!("Enforcing the active policy would refuse {rate} of new passwords.")
        }
        (false, _) => format!("The configured policy would refuse {rate} of these users."),
    }
}

/// Returns what the headline's rate was computed from, or `None` if there is no rate.
pub fn describe_basis(data: &ReportData) -> Option<String> {
    let refusals = data.impact.refusals.as_ref()?;
    let margin = format_margin(refusals.margin);
    let mut text = match (refusals.basis, data.dataset.get_site()) {
        (Basis::Measured, Some(site)) => format!(
            "Measured on {} {} ({}) since {}.",
            format_plural(refusals.total_count, "check"),
            if site.is_fleet {
                "on the fleet's hosts that have the policy of this one"
            } else {
                "on this host"
            },
            site.host.host_name,
            refusals.start_date.as_deref().unwrap_or("the policy last changed"),
        ),
        (Basis::Histogram, Some(site)) => format!(
            "Projected ({margin} points) from the lengths and guess numbers of {} {} \
             ({}), because the policy has had only {} since it changed. Only min_length and \
             min_guesses are projected; other refusals are as under the earlier settings.",
            format_plural(refusals.total_count, "submission"),
            if site.is_fleet { "in the fleet of this host" } else { "on this host" },
            site.host.host_name,
            format_plural(site.host.period.totals.check_count, "check"),
        ),
        (Basis::Sample, _) => format!(
            "Projected from a sample ({margin} points), for users who arrive in random order."
        ),
        _ => "Projected from every password, for users who arrive in random order.".into(),
    };
    if data.are_lists_omitted {
        text += " This host's lists are omitted, because this user cannot read them.";
    }
    Some(text)
}

/// Returns `margin` in percentage points.
fn format_margin(margin: f64) -> String {
    format!("±{:.1}", 100.0 * margin)
}

/// Returns `None` if nothing is refused.
pub fn build_reason_table(refusals: &Refusals) -> Option<Table> {
    let mut table = Table::new("", &["reason", "refused", "fraction"]);
    for (name, rate) in &refusals.reason_rates {
        let count = (rate * refusals.total_count as f64).round() as u64;
        table.add_row(name, [format_count(count), format_percent(*rate)]);
    }
    if let (Some(popular_count), Some(noise_count)) =
        (refusals.popular_count, refusals.expected_noise_count)
    {
        table.note = format!(
            "Popular refusals: {}. The sketch's noise alone would cause about {noise_count:.1}.",
            format_count(popular_count.round() as u64)
        );
    }
    (!table.rows.is_empty()).then_some(table)
}

pub fn build_policy_table(policy: &Policy) -> Table {
    let mut table = Table::new("Active policy", &[]);
    table.add_row("enforce", [if policy.enforce { "true" } else { "false (audit mode)" }.into()]);
    table.add_row("min_length", [policy.min_length.to_string()]);
    table.add_row("min_guesses", [format_count(policy.min_guesses)]);
    table.add_row("mode", [policy.mode.to_string()]);
    if policy.mode == PopularityMode::Threshold {
        table.add_row("threshold", [policy.threshold.to_string()]);
    }
    table.add_row("login_action", [policy.login_action.to_string()]);
    if !policy.site_words.is_empty() {
        table.note = format!("site_words: {}", policy.site_words.join(", "));
    }
    table
}

/// Returns the most recent days that had a change, oldest first.
pub fn build_daily_table(host: &HostStats) -> Table {
    let mut table = Table::new("", &["date (UTC)", "checks", "refused", "fraction"]);
    for (date, totals) in &host.days[host.days.len().saturating_sub(DAILY_ROW_COUNT)..] {
        let refused_count = totals.refused.sum_counts();
        let rate = format_percent(refused_count as f64 / totals.check_count as f64);
        let cells = [format_count(totals.check_count), format_count(refused_count), rate];
        table.add_row(&format_date(*date), cells);
    }
    table.with_note("Each day is under the policy that was active then. In audit mode, refused means would be refused.")
}

pub fn build_trade_off_table(setting: Setting, rows: &[TradeOff]) -> Table {
    let mut table = Table::new("", &[setting.into(), "refused", "margin", "still weak"]);
    for row in rows {
        let label = format_count(row.value) + if row.is_active { " (active)" } else { "" };
        let margin = if row.margin > 0.0 { format_margin(row.margin) } else { String::new() };
        let benefit = format_optional_percent(row.weak_accepted_rate.as_ref());
        table.add_row(&label, [format_percent(row.refusal_rate), margin, benefit]);
    }
    table
}

/// Returns the definitions of the trade-off tables' columns, and why any table is omitted. Returns
/// nothing if the report has no refusal rate.
pub fn explain_trade_offs(data: &ReportData) -> Vec<String> {
    let (mut paragraphs, trade_offs) = (Vec::new(), &data.impact.trade_offs);
    if trade_offs.values().any(Option::is_some) {
        paragraphs.push(format!(
            "Refused: by the whole policy, with that one setting changed. Margin: in percentage \
             points, at 95%. Still weak: the accepted passwords below 10^{WEAK_GUESS_EXPONENT} \
             guesses, by the strength model's own estimate."
        ));
    }
    let omitted = trade_offs.iter().filter(|(_, rows)| rows.is_none());
    let names = Vec::from_iter(omitted.map(|(setting, _)| setting.to_string()));
    if let Some(site) = data.dataset.get_site()
        && data.impact.refusals.is_some()
        && !names.is_empty()
    {
        paragraphs.push(format!(
            "No trade-off table for {}: the noisy histogram, which is updated in batches, has {}, so \
             the margin would exceed {} points.",
            names.join(" or "),
            format_plural(site.host.histogram.sample_count, "submission"),
            100.0 * MAX_TRADE_OFF_MARGIN
        ));
    }
    paragraphs
}
