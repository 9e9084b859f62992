//! The recommended threshold, selected by what the popularity check adds to the other rules.

use super::impact::{PolicyImpact, Refusals};
use crate::analysis_options::DEFAULT_MAX_REFUSAL_RATE;
use crate::dataset::{Dataset, SiteInfo};
use crate::render::{format_count, format_estimate, format_percent, format_plural};
use zipf_proto::{Policy, PopularityMode, Threshold};
use zipf_stats::{Enforcement, Estimate, SummaryStats};

/// One threshold in threshold mode.
#[derive(Clone, Copy)]
struct Candidate {
    threshold: Threshold,
    limit: u64,
    /// The fraction of all users who pass the other rules and are refused as popular.
    added_rate: Estimate<f64>,
}

impl Candidate {
    fn is_within_budget(&self) -> bool {
        self.added_rate.range[1] <= DEFAULT_MAX_REFUSAL_RATE
    }
}

fn create_exact_estimate(rate: f64) -> Estimate<f64> {
    Estimate { value: Some(rate), range: [rate; 2] }
}

fn create_upper_bound(rate: f64) -> Estimate<f64> {
    Estimate { value: None, range: [0.0, rate] }
}

pub fn build_recommendation(
    dataset: &Dataset,
    stats: &SummaryStats,
    policy: &Policy,
    impact: &PolicyImpact,
) -> String {
    let site = dataset.get_site();
    if stats.user_count == 0 {
        let text = match site {
            None => "No data: the file contains no passwords.",
            Some(site) if site.is_fleet => {
                "No data yet: the fleet's distribution is updated every 64 submissions. \
                 `zipfctl report --host` shows this host's at once."
            }
            Some(_) => {
                "No data yet: change a password with passwd, and if that is not counted here, \
                 run `zipfctl doctor`."
            }
        };
        return text.into();
    }
    let active = Enforcement::new(&dataset.population, policy.threshold, &dataset.sketch);
    let build_candidate = |threshold, enforcement: &Enforcement| match impact
        .threshold_effects
        .iter()
        .find(|effect| effect.threshold == threshold)
    {
        Some(effect) => Candidate {
            threshold,
            limit: effect.limit,
            added_rate: create_exact_estimate(effect.added_rate),
        },
        None => {
            let refusals =
                impact.refusals.as_ref().filter(|_| policy.mode == PopularityMode::Threshold);
            let added_rate =
                estimate_added_rate(enforcement, &active, threshold == policy.threshold, refusals);
            Candidate { threshold, limit: enforcement.limit, added_rate }
        }
    };
    let current = build_candidate(policy.threshold, &active);
    let entries = stats.enforcement.iter();
    let candidates =
        entries.filter_map(|(threshold, entry)| Some(build_candidate(threshold, entry.as_ref()?)));
    let alternative = find_better_threshold(&Vec::from_iter(candidates), current);
    match site {
        Some(site) => {
            format_site_recommendation(site, current, alternative, impact.refusals.as_ref())
        }
        None => format_file_recommendation(stats, policy, impact, alternative.unwrap_or(current)),
    }
}

/// Returns what popularity adds to the rules, where the passwords are unknown. It is at most what
/// popularity `alone` refuses. If it was measured under the `active` threshold, another threshold
/// raises it by at most the increase in what popularity alone refuses.
fn estimate_added_rate(
    alone: &Enforcement,
    active: &Enforcement,
    is_active: bool,
    refusals: Option<&Refusals>,
) -> Estimate<f64> {
    let upper_bound = alone.refusal_rate.range[1];
    let Some(&Refusals { popular_count: Some(popular_count), total_count, rate, .. }) = refusals
    else {
        return create_upper_bound(upper_bound);
    };
    let measured_rate = popular_count / total_count as f64;
    if is_active {
        return create_exact_estimate(measured_rate);
    }
    let increase = (upper_bound - active.refusal_rate.range[0]).max(0.0);
    create_upper_bound(upper_bound.min(measured_rate + increase.min(1.0 - rate)))
}

/// Returns the strictest of `candidates` within the refusal budget, or if none is within it, the
/// first. Returns `None` if that is no improvement on `current`.
fn find_better_threshold(candidates: &[Candidate], current: Candidate) -> Option<Candidate> {
    let strictest = candidates
        .iter()
        .filter(|candidate| candidate.is_within_budget())
        .min_by_key(|candidate| candidate.limit);
    if current.is_within_budget() {
        return strictest.filter(|candidate| candidate.limit < current.limit).copied();
    }
    strictest.or(candidates.first()).filter(|candidate| candidate.limit > current.limit).copied()
}

fn format_file_recommendation(
    stats: &SummaryStats,
    policy: &Policy,
    impact: &PolicyImpact,
    candidate: Candidate,
) -> String {
    let Candidate { threshold, limit, added_rate } = candidate;
    let max_frequency = impact.max_passing_frequency.unwrap_or(stats.max_frequency.range[0]);
    if max_frequency <= limit {
        let qualifier = if impact.refusals.is_some() { " that passes the rules" } else { "" };
        return format!(
            "No password{qualifier} exceeds zipfd's limit of {}, so the popularity check would add \
             few refusals to those of the other rules.",
            format_plural(limit, "account")
        );
    }
    let total = impact.refusals.as_ref().map_or(String::new(), |refusals| {
        let popular_rate = refusals.popular_count.unwrap_or(0.0) / refusals.total_count as f64;
        let total_rate = refusals.rate - popular_rate + added_rate.range[1];
        format!(", for {} in total", format_percent(total_rate))
    });
    let mode_setting =
        if policy.mode == PopularityMode::Threshold { "" } else { "mode = \"threshold\" and " };
    format!(
        "For users like these, set {mode_setting}threshold = \"{threshold}\": one guess would crack at most {} \
         accounts instead of {}. Popularity would add {} of users to those whom the other rules \
         refuse{total}.",
        format_count(limit),
        format_count(max_frequency),
        format_estimate(added_rate)
    )
}

fn format_site_recommendation(
    site: &SiteInfo,
    current: Candidate,
    alternative: Option<Candidate>,
    refusals: Option<&Refusals>,
) -> String {
    let mut limit = format!("each password to {} new accounts", format_count(site.limit));
    if site.high_entropy_limit > site.limit {
        limit += &format!(" ({} above 10^14 guesses)", site.high_entropy_limit);
    }
    let added_rate = format_estimate(current.added_rate);
    if site.mode == PopularityMode::Metropolis {
        let enforce_setting = if site.enforce { "" } else { " and enforce = true" };
        return format!(
            "Metropolis mode has no fixed limit: set mode = \"threshold\"{enforce_setting} to \
             limit {limit}. Popularity would add {added_rate} to the other rules' refusal rate."
        );
    }
    let cost = match refusals {
        Some(refusals) => format!(
            "The whole policy {} {} of new passwords, including {added_rate} that popularity adds to the other rules.",
            if site.enforce { "refuses" } else { "would refuse" },
            format_percent(refusals.rate)
        ),
        None => format!("Popularity adds {added_rate} to the other rules' refusal rate."),
    };
    if !site.enforce {
        return format!(
            "zipfd is in audit mode: replace enforce = false with true to limit {limit}. {cost}"
        );
    }
    match alternative {
        Some(Candidate { threshold, limit: other_limit, added_rate }) => format!(
            "zipfd limits {limit}. {cost} Set threshold = \"{threshold}\" for a limit of {}, at \
             which popularity adds {}.",
            format_count(other_limit),
            format_estimate(added_rate)
        ),
        None => format!("Keep threshold = \"{}\": it limits {limit}. {cost}", site.threshold),
    }
}
