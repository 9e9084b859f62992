//! `zipfctl status`.

use crate::context::Context;
use crate::render::census::{build_census_json, build_census_table, describe_census};
use crate::render::prometheus::render_metrics;
use crate::render::{Table, escape_control_chars, format_plural, wrap_paragraph};
use anyhow::Result;
use serde_json::{Map, Value, json};
use std::io::{self, Write};
use std::process::ExitCode;
use zipf_proto::{
    CheckCounters, DaemonStatus, FleetStatus, FleetTotals, KindCounters, LoginCensus,
    PopularityMode, Problem, ProblemCode, ReasonCounters, SketchStatus,
};

/// Show the daemon's health, mode and counters
///
/// Exits 0 if it is healthy, 1 if it has a problem, and 2 if it does not respond.
#[derive(clap::Args)]
pub struct Args {
    /// Print Prometheus's text format
    #[arg(long = "prometheus")]
    is_prometheus: bool,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let status = fetch_status(context);
    if args.is_prometheus {
        // A collector that reads only the output must also learn of a failure.
        io::stdout().write_all(render_metrics(status.as_ref().ok()).as_bytes())?;
        return status.map(|_| ExitCode::SUCCESS);
    }
    let status = status?;
    context.print_output(&build_json(&status), || format_text(&status))?;
    Ok(ExitCode::from(u8::from(!status.problems.is_empty())))
}

/// Adds a configuration error that the daemon has not yet read, since it would stop the next start.
fn fetch_status(context: &Context) -> Result<DaemonStatus> {
    let (client, config_error) = context.create_client_with_config_error()?;
    let mut status = client.get_status()?;
    if let Some(error) = config_error
        && !status.problems.iter().any(|problem| problem.code == ProblemCode::Config)
    {
        status.problems.push(Problem { code: ProblemCode::Config, message: error.to_string() });
    }
    Ok(status)
}

/// Returns the fleet's sketch if there is a snapshot of it, and otherwise the local one. While the
/// database is unavailable, the floors and the limit are those of the local sketch.
fn select_site_sketch(status: &DaemonStatus) -> SketchStatus {
    let SketchStatus { noise_floor, high_entropy_noise_floor, limit, .. } = status.local_sketch;
    match status.fleet {
        Some(FleetStatus { sketch: Some(sketch), unavailable_reason: None, .. }) => sketch,
        Some(FleetStatus { sketch: Some(sketch), .. }) => {
            SketchStatus { noise_floor, high_entropy_noise_floor, limit, ..sketch }
        }
        _ => status.local_sketch,
    }
}

fn build_sketch_json(sketch: SketchStatus) -> Value {
    json!({
        "choices": sketch.submission_count,
        "accepted": sketch.accepted_count,
        "floor": sketch.noise_floor,
        "high_entropy_floor": sketch.high_entropy_noise_floor,
        "limit": sketch.limit,
        "generation": sketch.generation_number,
        "generation_choices": sketch.generation_submission_count,
        "capacity": sketch.generation_capacity,
    })
}

fn build_counters_json(check_counters: &CheckCounters, logins: &LoginCensus) -> Value {
    let CheckCounters { changes, resets, duplicate_count } = check_counters;
    let sum_by_reason = |counters: &[&ReasonCounters]| -> Map<String, Value> {
        let sum = |name| counters.iter().map(|counters| counters.get_count(name)).sum::<u64>();
        check_counters
            .list_reason_names()
            .into_iter()
            .map(|name| (name.into(), sum(name).into()))
            .collect()
    };
    let build_kind_json = |kind: &KindCounters| json!({ "refused": sum_by_reason(&[&kind.refused]), "would_refuse": sum_by_reason(&[&kind.would_refuse]) });
    json!({
        "changes": changes.check_count,
        "resets": resets.check_count,
        "repeats": duplicate_count,
        "refused": sum_by_reason(&[&changes.refused, &resets.refused]),
        "would_refuse": sum_by_reason(&[&changes.would_refuse, &resets.would_refuse]),
        "by_kind": { "change": build_kind_json(changes), "reset": build_kind_json(resets) },
        "passwords_in_use": build_census_json(logins),
    })
}

/// The keys are a released interface.
fn build_json(status: &DaemonStatus) -> Value {
    let summary = json!({
        "healthy": status.problems.is_empty(),
        "problems": Vec::from_iter(status.problems.iter().map(|problem| &problem.message)),
        "version": status.version,
        "mode": status.policy.mode,
        "threshold": status.policy.threshold,
        "enforce": status.policy.enforce,
    });
    let details = json!({
        "hash_memory_kib": status.hash_params.memory_kib,
        "hash_passes": status.hash_params.passes,
        "host": build_sketch_json(status.local_sketch),
        "fleet": status.fleet.as_ref().map(|fleet| json!({
            "connected": fleet.unavailable_reason.is_none(),
            "away": fleet.unavailable_reason,
            "owed": fleet.pending_count,
            "dropped": fleet.dropped_count,
            "policy_version": fleet.policy_version,
            "totals": fleet.totals.as_ref().map(|totals| {
                let mut json = build_counters_json(&totals.counters, &totals.logins);
                json["hosts"] = json!(totals.host_count);
                json
            }),
        })),
    });
    let objects = [
        summary,
        build_sketch_json(select_site_sketch(status)),
        build_counters_json(&status.counters, &status.logins),
        details,
    ];
    Value::from_iter(objects.iter().filter_map(Value::as_object).flat_map(Map::clone))
}

fn format_text(status: &DaemonStatus) -> String {
    let (sketch, policy) = (select_site_sketch(status), &status.policy);
    let health = if status.problems.is_empty() { "is healthy" } else { "has a problem" };
    let mut text = format!("zipfd {} {health}\n", status.version);
    let mut add_row = |label: &str, value: String| text += &format!("  {label:<12} {value}\n");
    for problem in &status.problems {
        add_row("problem", escape_control_chars(&problem.message));
    }
    let enforcement = if policy.enforce { "enforcing" } else { "audit only: nothing is refused" };
    if policy.mode == PopularityMode::Threshold {
        add_row("mode", format!("threshold {}, {enforcement}", policy.threshold));
        let high_entropy_limit = sketch.compute_high_entropy_limit();
        add_row(
            "limit",
            format!(
                "{} accounts per password ({high_entropy_limit} above 10^14 guesses)",
                sketch.limit
            ),
        );
    } else {
        add_row("mode", format!("{}, {enforcement}", policy.mode));
    }
    add_row(
        "noise floor",
        format!("{} ({} above 10^14 guesses)", sketch.noise_floor, sketch.high_entropy_noise_floor),
    );
    if let Some(FleetStatus {
        sketch,
        pending_count,
        dropped_count,
        policy_version,
        ref totals,
        ..
    }) = status.fleet
    {
        add_row("fleet", sketch.map_or("not reached yet".into(), format_sketch));
        if let Some(FleetTotals { host_count, counters: CheckCounters { changes, .. }, .. }) =
            totals
        {
            let [refused, would_refuse] =
                [&changes.refused, &changes.would_refuse].map(ReasonCounters::sum_counts);
            let hosts = format_plural(*host_count, "host");
            add_row(
                "all hosts",
                format!(
                    "{} changes on {hosts}; {refused} refused, and {would_refuse} more would have been",
                    changes.check_count
                ),
            );
        }
        add_row(
            "fleet policy",
            if policy_version == 0 { "none".into() } else { format!("version {policy_version}") },
        );
        add_row(
            "backlog",
            format!("{pending_count} increments pending; {dropped_count} were dropped"),
        );
    }
    add_row("this host", format_sketch(status.local_sketch));
    let CheckCounters { changes, resets, duplicate_count } = &status.counters;
    add_row(
        "checked",
        format!(
            "{} changes and {} resets by root; {duplicate_count} were duplicates",
            changes.check_count, resets.check_count
        ),
    );
    text + &format_reasons("refused", &status.counters, |kind| &kind.refused)
        + &format_reasons("would refuse", &status.counters, |kind| &kind.would_refuse)
        + &format_census(&status.logins)
}

/// Returns an empty string if no account has logged in.
fn format_census(census: &LoginCensus) -> String {
    let Some(sentence) = describe_census(census) else { return String::new() };
    let table = build_census_table(census).unwrap_or_default();
    format!("\n{}{table}", wrap_paragraph(&sentence))
}

fn format_sketch(sketch: SketchStatus) -> String {
    format!(
        "{} submissions, {} accepted; generation {} holds {} of {}",
        sketch.submission_count,
        sketch.accepted_count,
        sketch.generation_number,
        sketch.generation_submission_count,
        sketch.generation_capacity
    )
}

/// Returns a table of the non-zero counts, or an empty string if there are none.
fn format_reasons(
    title: &str,
    counters: &CheckCounters,
    select: fn(&KindCounters) -> &ReasonCounters,
) -> String {
    let mut table = Table::new("", &[title, "changes", "resets"]);
    for name in counters.list_reason_names() {
        let counts = [&counters.changes, &counters.resets].map(|kind| select(kind).get_count(name));
        if counts != [0, 0] {
            table.add_row(&format!("  {name}"), counts.map(|count| count.to_string()));
        }
    }
    if table.rows.is_empty() { String::new() } else { format!("\n{table}") }
}
