//! `zipfctl fleet hosts`.

use super::OwnerOptions;
use super::publisher::decode_manifest;
use crate::context::Context;
use crate::render::{Table, escape_control_chars};
use anyhow::Result;
use std::collections::BTreeMap;
use zipf_fleet::{EnrolledHost, HostStatus};

/// Six missed polls.
const MAX_SILENCE_SECONDS: i64 = 300;

/// How a host differs from the fleet. The names are a released interface.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
enum Drift {
    /// It has never reported, or has not for `MAX_SILENCE_SECONDS`.
    NoReport,
    /// Its program's version is not the most common one.
    Version,
    /// It has not activated the published version of the policy.
    Policy,
    /// It has that version, but its effective settings are not the most common ones.
    Settings,
    /// It lacks one of the fleet's lists.
    Lists,
}

#[derive(serde::Serialize)]
struct HostView {
    #[serde(flatten)]
    host: EnrolledHost,
    drift: Vec<Drift>,
}

pub fn run(owner: &OwnerOptions, context: &Context) -> Result<()> {
    let mut admin = owner.connect_database()?;
    let policy_version = decode_manifest(&admin.read_manifest()?)?.version;
    let views = find_drift(admin.list_hosts()?, policy_version);
    context.print_output(&views, || format_hosts(&views, policy_version))
}

/// Returns the most frequent value, and of several the greatest.
fn find_most_common<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).map(|(value, _)| value)
}

fn find_drift(hosts: Vec<EnrolledHost>, policy_version: u64) -> Vec<HostView> {
    let statuses = || hosts.iter().filter_map(|host| host.status.as_ref());
    let version = find_most_common(statuses().map(|status| status.version.clone()));
    let current_statuses = statuses().filter(|status| status.policy_version == policy_version);
    let checksum = find_most_common(current_statuses.map(|status| status.settings_checksum));
    let list_drift = |host: &EnrolledHost| {
        let Some(status) = &host.status else {
            return Vec::from_iter((!host.is_pooler).then_some(Drift::NoReport));
        };
        let has_policy = status.policy_version == policy_version;
        let conditions = [
            (Drift::NoReport, host.seconds_since_contact > Some(MAX_SILENCE_SECONDS)),
            (Drift::Version, Some(&status.version) != version.as_ref()),
            (Drift::Policy, !has_policy),
            (Drift::Settings, has_policy && Some(status.settings_checksum) != checksum),
            (Drift::Lists, status.missing_list_count > 0),
        ];
        conditions.into_iter().filter_map(|(drift, is_met)| is_met.then_some(drift)).collect()
    };
    hosts.into_iter().map(|host| HostView { drift: list_drift(&host), host }).collect()
}

fn format_status(status: &HostStatus) -> [String; 4] {
    [
        escape_control_chars(&status.version),
        status.policy_version.to_string(),
        format!("{}{}", status.mode, if status.enforce { "" } else { ", audit" }),
        status.pending_count.to_string(),
    ]
}

fn format_hosts(views: &[HostView], policy_version: u64) -> String {
    let columns = [
        "host",
        "version",
        "policy",
        "mode",
        "backlog",
        "per hour",
        "submissions",
        "last contact",
        "drift",
    ];
    let mut table = Table::new("", &columns).with_left_aligned(&[0, 1, 3, 7, 8]);
    for HostView { host, drift } in views {
        let time =
            host.last_contact_time.and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        let status_cells =
            host.status.as_ref().map_or_else(|| ["-"; 4].map(String::from), format_status);
        let other_cells = [
            host.hourly_allowance.to_string(),
            host.submission_count.to_string(),
            time.map_or(if host.is_pooler { "(pooler)" } else { "never" }.into(), |time| {
                time.to_string()
            }),
            Vec::from_iter(drift.iter().map(Drift::to_string)).join(", "),
        ];
        table.add_row(&escape_control_chars(&host.name), [status_cells, other_cells].concat());
    }
    let drift_count = views.iter().filter(|view| !view.drift.is_empty()).count();
    format!(
        "{table}\nPolicy version: {policy_version}. Hosts with drift: {drift_count} of {}.\n",
        views.len()
    )
}
