//! The daemon's status in Prometheus's text format. The metric names are a released interface.

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use std::fmt;
use zipf_proto::{
    CheckCounters, DaemonStatus, FleetTotals, KindCounters, ReasonCounters, RefusalReason,
    SketchStatus,
};

type Labels = Vec<(&'static str, &'static str)>;

/// A counter if its name ends in `_total`, and otherwise a gauge.
#[derive(Debug)]
struct MetricFamily {
    name: &'static str,
    help: &'static str,
    samples: Vec<(Labels, u64)>,
}

impl Collector for MetricFamily {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let counter_name = self.name.strip_suffix("_total");
        let metric_type =
            if counter_name.is_some() { MetricType::Counter } else { MetricType::Gauge };
        let mut encoder = encoder.encode_descriptor(
            counter_name.unwrap_or(self.name),
            self.help,
            None,
            metric_type,
        )?;
        self.samples.iter().try_for_each(|(labels, value)| match counter_name {
            Some(_) => ConstCounter::new(*value).encode(encoder.encode_family(labels)?),
            None => ConstGauge::new(*value).encode(encoder.encode_family(labels)?),
        })
    }
}

/// Returns the exposition. `status` is `None` if the daemon did not respond.
pub fn render_metrics(status: Option<&DaemonStatus>) -> String {
    let mut registry = Registry::with_prefix("zipf");
    let mut add_family = |name, help, samples| {
        registry.register_collector(Box::new(MetricFamily { name, help, samples }));
    };
    add_family("up", "Whether zipfd responded.", build_sample(status.is_some()));
    if let Some(status) = status {
        add_status_families(status, &mut add_family);
    }
    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).expect("writing to a String cannot fail");
    text
}

fn build_sample(value: impl Into<u64>) -> Vec<(Labels, u64)> {
    vec![(Vec::new(), value.into())]
}

fn list_kinds(counters: &CheckCounters) -> [(&'static str, &KindCounters); 2] {
    [("change", &counters.changes), ("reset", &counters.resets)]
}

fn list_check_samples(counters: &CheckCounters) -> Vec<(Labels, u64)> {
    list_kinds(counters).map(|(kind, counters)| (vec![("kind", kind)], counters.check_count)).into()
}

fn list_reason_samples(
    labels: &[(&'static str, &'static str)],
    counts: &ReasonCounters,
) -> Vec<(Labels, u64)> {
    let reasons = RefusalReason::iter().map(RefusalReason::as_str);
    reasons
        .map(|reason| ([labels, &[("reason", reason)]].concat(), counts.get_count(reason)))
        .collect()
}

fn list_refusal_samples(
    counters: &CheckCounters,
    select: fn(&KindCounters) -> &ReasonCounters,
) -> Vec<(Labels, u64)> {
    list_kinds(counters)
        .map(|(kind, counters)| list_reason_samples(&[("kind", kind)], select(counters)))
        .concat()
}

fn add_status_families(
    status: &DaemonStatus,
    add_family: &mut dyn FnMut(&'static str, &'static str, Vec<(Labels, u64)>),
) {
    add_family(
        "problems",
        "Problems that `zipfctl status` lists.",
        build_sample(status.problems.len() as u64),
    );
    add_family("enforcing", "0 in audit mode.", build_sample(status.policy.enforce));

    let fleet_sketch = status.fleet.as_ref().and_then(|fleet| Some(("fleet", fleet.sketch?)));
    let mut add_by_sketch = |name, help, get_value: fn(SketchStatus) -> u64| {
        let sketches = [("host", status.local_sketch)].into_iter().chain(fleet_sketch);
        add_family(
            name,
            help,
            sketches.map(|(label, sketch)| (vec![("sketch", label)], get_value(sketch))).collect(),
        );
    };
    add_by_sketch("choices", "Submissions in the active generations.", |sketch| {
        sketch.submission_count
    });
    add_by_sketch("accepted", "Acceptances in the active generations.", |sketch| {
        sketch.accepted_count
    });
    add_by_sketch("floor", "The minimum estimate that can be refused as popular.", |sketch| {
        sketch.noise_floor.into()
    });
    add_by_sketch("high_entropy_floor", "The same, above 10^14 estimated guesses.", |sketch| {
        sketch.high_entropy_noise_floor.into()
    });
    add_by_sketch("limit", "The estimate at which threshold mode refuses.", |sketch| sketch.limit);
    add_by_sketch("generation", "The newest generation's number.", |sketch| {
        sketch.generation_number
    });
    add_by_sketch("generation_choices", "Submissions in the newest generation.", |sketch| {
        sketch.generation_submission_count
    });
    add_by_sketch("generation_capacity", "The newest generation's capacity.", |sketch| {
        sketch.generation_capacity
    });

    let counters = &status.counters;
    add_family("checks_total", "Passwords evaluated.", list_check_samples(counters));
    add_family(
        "repeats_total",
        "Duplicate submissions by an account.",
        build_sample(counters.duplicate_count),
    );
    add_family("refused_total", "Refusals.", list_refusal_samples(counters, |kind| &kind.refused));
    add_family(
        "would_refuse_total",
        "Refusals that were not enforced.",
        list_refusal_samples(counters, |kind| &kind.would_refuse),
    );
    add_family(
        "login_accounts",
        "Accounts that logged in on this host in the census period.",
        build_sample(status.logins.account_count),
    );
    add_family(
        "login_weak_accounts",
        "Accounts in the login census whose password is weak or breached.",
        list_reason_samples(&[], &status.logins.weak),
    );

    if let Some(fleet) = &status.fleet {
        let is_available = fleet.unavailable_reason.is_none();
        add_family(
            "fleet_up",
            "Whether verdicts use the fleet's sketch.",
            build_sample(is_available),
        );
        add_family(
            "fleet_owed",
            "Increments pending for the database.",
            build_sample(fleet.pending_count),
        );
        add_family(
            "fleet_dropped_total",
            "Increments that never reached it.",
            build_sample(fleet.dropped_count),
        );
        add_family(
            "fleet_policy_version",
            "The active version of the fleet's policy and lists.",
            build_sample(fleet.policy_version),
        );
    }
    // These are gauges, because a revoked host's share is subtracted.
    if let Some(FleetTotals { host_count, counters, logins }) =
        status.fleet.as_ref().and_then(|fleet| fleet.totals.as_ref())
    {
        add_family("fleet_hosts", "Enrolled hosts that have reported.", build_sample(*host_count));
        add_family(
            "fleet_checks",
            "Passwords evaluated on all hosts.",
            list_check_samples(counters),
        );
        add_family(
            "fleet_refused",
            "Refusals on all hosts.",
            list_refusal_samples(counters, |kind| &kind.refused),
        );
        add_family(
            "fleet_would_refuse",
            "Refusals on all hosts that were not enforced.",
            list_refusal_samples(counters, |kind| &kind.would_refuse),
        );
        add_family(
            "fleet_login_accounts",
            "The sum of the hosts' login censuses.",
            build_sample(logins.account_count),
        );
        add_family(
            "fleet_login_weak_accounts",
            "The weak or breached passwords in that sum.",
            list_reason_samples(&[], &logins.weak),
        );
    }
}
