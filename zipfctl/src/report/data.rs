//! The contents of a report, in the shape of its JSON.

use super::impact::PolicyImpact;
use super::password_details::PasswordDetails;
use super::recommendation::build_recommendation;
use crate::dataset::Dataset;
use crate::render::census::build_census_json;
use crate::render::format_date;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use zipf_proto::{HostStats, Policy, Threshold};
use zipf_stats::{GoodnessOfFit, ReferenceMetrics, SummaryStats, get_default_min_frequency};

/// A policy, and its effect on the report's input.
pub struct PolicyAnalysis {
    pub policy: Policy,
    pub impact: PolicyImpact,
    /// Why a file's passwords could not be evaluated.
    pub missing_impact_reason: Option<String>,
    pub are_lists_omitted: bool,
}

impl PolicyAnalysis {
    pub fn new(policy: Policy, impact: PolicyImpact) -> Self {
        Self { policy, impact, missing_impact_reason: None, are_lists_omitted: false }
    }

    pub fn without_impact(policy: Policy, reason: String) -> Self {
        Self { missing_impact_reason: Some(reason), ..Self::new(policy, PolicyImpact::default()) }
    }
}

#[derive(Serialize)]
pub struct ReportData {
    overall_refusal_rate: Option<f64>,
    #[serde(flatten)]
    pub impact: PolicyImpact,
    #[serde(serialize_with = "serialize_policy")]
    pub policy: Policy,
    #[serde(skip)]
    pub missing_impact_reason: Option<String>,
    #[serde(rename = "lists_omitted")]
    pub are_lists_omitted: bool,
    /// For a site, the host's name, daily totals and passwords in use.
    #[serde(flatten)]
    host: Option<Value>,
    #[serde(flatten)]
    pub stats: SummaryStats,
    /// For a site, the 95% ranges, under the keys of their statistics.
    #[serde(skip_serializing_if = "Option::is_none")]
    ranges: Option<Value>,
    #[serde(rename = "models", skip_serializing_if = "Option::is_none")]
    pub reference_metrics: Option<ReferenceMetrics>,
    #[serde(rename = "goodness", skip_serializing_if = "Option::is_none")]
    pub goodness_of_fit: Option<GoodnessOfFit>,
    #[serde(flatten)]
    pub details: PasswordDetails,
    #[serde(rename = "source")]
    pub dataset: Dataset,
    #[serde(rename = "advice")]
    pub recommendation: String,
    #[serde(skip)]
    pub min_frequency: u64,
}

impl ReportData {
    /// `thresholds` must be in descending order.
    pub fn new(
        dataset: Dataset,
        min_frequency: Option<u64>,
        thresholds: &[Threshold],
        details: PasswordDetails,
        analysis: PolicyAnalysis,
    ) -> Self {
        let PolicyAnalysis { policy, impact, missing_impact_reason, are_lists_omitted } = analysis;
        let min_frequency =
            min_frequency.unwrap_or(get_default_min_frequency(dataset.count_users()));
        let stats =
            SummaryStats::new(&dataset.population, min_frequency, thresholds, &dataset.sketch);
        Self {
            ranges: dataset.get_site().map(|_| build_ranges(&stats)),
            recommendation: build_recommendation(&dataset, &stats, &policy, &impact),
            overall_refusal_rate: impact.refusals.as_ref().map(|refusals| refusals.rate),
            host: dataset.get_site().map(|site| build_host_json(&site.host)),
            impact,
            policy,
            missing_impact_reason,
            are_lists_omitted,
            reference_metrics: None,
            goodness_of_fit: None,
            stats,
            details,
            dataset,
            min_frequency,
        }
    }
}

fn serialize_policy<S: Serializer>(policy: &Policy, serializer: S) -> Result<S::Ok, S::Error> {
    let settings = json!({
        "enforce": policy.enforce,
        "mode": policy.mode,
        "threshold": policy.threshold,
        "min_length": policy.min_length,
        "min_guesses": policy.min_guesses,
        "site_words": policy.site_words,
        "login_action": policy.login_action,
    });
    settings.serialize(serializer)
}

fn build_host_json(host: &HostStats) -> Value {
    let days = host.days.iter().map(|(date, totals)| {
        json!({ "date": format_date(*date), "checks": totals.check_count, "refused": totals.refused })
    });
    json!({
        "host_name": host.host_name,
        "daily": Vec::from_iter(days),
        "passwords_in_use": build_census_json(&host.logins),
    })
}

fn build_ranges(stats: &SummaryStats) -> Value {
    let cracked_fractions =
        stats.cracked_fractions.map_values(|entry| entry.map(|estimate| estimate.range));
    let impact = stats.impact.map_values(|entry| {
        entry.map(|impact| {
            json!({
                "popular": impact.popular_count.range,
                "popular_share": impact.popular_fraction.range,
                "w_p": impact.affected_fraction.range,
                "w_a": impact.excess_fraction.range,
            })
        })
    });
    let enforcement = stats.enforcement.map_values(|entry| {
        entry.map(|enforcement| {
            json!({
                "w_a": enforcement.excess_fraction.range,
                "asked_again": enforcement.refusal_rate.range,
            })
        })
    });
    json!({
        "distinct": stats.password_count.range,
        "top_count": stats.max_frequency.range,
        "zipf": stats.fit_ranges,
        "lambda": cracked_fractions,
        "impact": impact,
        "enforcement": enforcement,
    })
}
