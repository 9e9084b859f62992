//! Builds the responses to `GetStatus` and `GetSketchStats`.

use crate::commit::Storage;
use crate::fleet::FleetPoller;
use crate::logger::get_log_error;
use crate::runtime_config::ConfigHandle;
use anyhow::{Context, Result, bail};
use std::time::Instant;
use zipf_fleet::{FleetState, QUERY_TIMEOUT};
use zipf_proto::{
    DaemonStatus, FleetStatus, GenerationStats, Policy, Problem, ProblemCode, SketchStats,
    SketchStatus,
};
use zipf_sketch::{
    ActiveGenerations, Generation, HIGH_ENTROPY_FALSE_POSITIVE_RATE, MAX_FALSE_POSITIVE_RATE,
};
use zipf_store::LocalStore;

/// Verifies the key and a small state, and waits briefly for the fleet's database.
pub fn build_status(
    storage: &Storage,
    config_handle: &ConfigHandle,
    poller: Option<&FleetPoller>,
) -> DaemonStatus {
    let (poll_number, deadline) =
        (poller.map(FleetPoller::request_poll), Instant::now() + QUERY_TIMEOUT);
    let fleet = storage.refresh_fleet();
    let unavailable_reason = fleet.as_ref().and_then(|fleet| fleet.unavailable_reason.as_ref());
    let deadline = if unavailable_reason.is_some() { Instant::now() } else { deadline };
    let poll = poller
        .zip(poll_number)
        .map(|(poller, number)| poller.wait_for_poll(number, deadline))
        .unwrap_or_default();
    let fallback_message =
        unavailable_reason.map(|reason| format!("falling back to the local sketch: {reason}"));
    let poll_message = (poll.database_error.as_ref().filter(|_| unavailable_reason.is_none()))
        .map(|error| format!("cannot fetch the fleet's policy: {error}"));
    let config = config_handle.get_active_config();
    let policy = &config.evaluator.policy;
    let mut problems = Vec::new();
    for (code, messages) in [
        (
            ProblemCode::List,
            config_handle.collect_list_errors().iter().map(ToString::to_string).collect(),
        ),
        (ProblemCode::Config, config.errors.clone()),
        (ProblemCode::State, storage.list_state_errors()),
        (ProblemCode::Key, Vec::from_iter(storage.get_key_error())),
        (ProblemCode::Log, Vec::from_iter(get_log_error())),
        (ProblemCode::UnverifiedBudget, Vec::from_iter(storage.get_budget_error())),
        (ProblemCode::FleetUnavailable, Vec::from_iter(fallback_message)),
        (
            ProblemCode::FleetPolicy,
            poll_message.into_iter().chain(poll.policy_error).chain(poll.list_errors).collect(),
        ),
    ] {
        problems.extend(messages.into_iter().map(|message| Problem { code, message }));
    }
    let local = storage.local.lock();
    DaemonStatus {
        version: env!("CARGO_PKG_VERSION").into(),
        problems,
        policy: policy.clone(),
        hash_params: local.get_hash_params(),
        local_sketch: build_sketch_status(local.get_generations(), None, policy),
        counters: local.get_counters(),
        logins: local.get_login_census(),
        fleet: fleet.map(|fleet| FleetStatus {
            policy_version: poll.policy_version,
            totals: poll.totals,
            ..build_fleet_status(fleet, &local, policy)
        }),
    }
}

/// Describes the fleet of `poller`, or else this host. Fails if the fleet's database is unavailable.
pub fn build_sketch_stats(
    storage: &Storage,
    policy: &Policy,
    poller: Option<&FleetPoller>,
) -> Result<SketchStats> {
    let host_name = nix::unistd::gethostname()?.to_string_lossy().into_owned();
    let build_stats = |generations: &ActiveGenerations, host| SketchStats {
        host,
        policy: policy.clone(),
        is_fleet: poller.is_some(),
        sketch: build_sketch_status(generations, None, policy),
        generations: generations.iter().map(build_generation_stats).collect(),
    };
    let Some(poller) = poller else {
        let local = storage.local.lock();
        return Ok(build_stats(local.get_generations(), local.get_host_stats(host_name, policy)));
    };
    match storage.refresh_fleet().unwrap_or_default() {
        FleetState { snapshot: Some(snapshot), unavailable_reason: None, .. } => {
            let stats = poller
                .fetch_stats(host_name, policy)
                .context("the fleet's totals are unavailable")?;
            Ok(build_stats(&snapshot, stats))
        }
        FleetState { unavailable_reason, .. } => {
            bail!(
                "the fleet's sketch is unavailable: {}; --host selects this host's",
                unavailable_reason.unwrap_or_default()
            )
        }
    }
}

fn build_fleet_status(fleet: FleetState, local: &LocalStore, policy: &Policy) -> FleetStatus {
    let combined_with = local.has_dropped_increments().then(|| local.get_generations());
    let sketch = fleet.snapshot.map(|snapshot| {
        let mut status = build_sketch_status(&snapshot, combined_with, policy);
        status.submission_count += fleet.submissions_since_snapshot;
        status.generation_submission_count += fleet.submissions_since_snapshot;
        status
    });
    let FleetState { unavailable_reason, pending_count, dropped_count, .. } = fleet;
    FleetStatus {
        unavailable_reason,
        sketch,
        pending_count,
        dropped_count,
        policy_version: 0,
        totals: None,
    }
}

/// `combined_with` is a second sketch that is also tested, and so uses part of each rate.
fn build_sketch_status(
    generations: &ActiveGenerations,
    combined_with: Option<&ActiveGenerations>,
    policy: &Policy,
) -> SketchStatus {
    let [noise_floor, high_entropy_noise_floor] =
        [MAX_FALSE_POSITIVE_RATE, HIGH_ENTROPY_FALSE_POSITIVE_RATE].map(|rate| {
            generations.compute_noise_floor(
                combined_with.map_or(rate, |other| other.compute_unused_rate(rate)),
            )
        });
    let (accepted_count, newest) = (generations.count_accepted(), &generations.newest);
    SketchStatus {
        submission_count: generations.count_submissions(),
        accepted_count,
        noise_floor,
        high_entropy_noise_floor,
        limit: policy.threshold.compute_limit(noise_floor, accepted_count),
        generation_number: newest.params.number,
        generation_submission_count: newest.submission_count,
        generation_capacity: newest.params.capacity,
    }
}

fn build_generation_stats(generation: &Generation) -> GenerationStats {
    GenerationStats {
        number: generation.params.number,
        start_time: generation.params.start_time,
        submission_count: generation.submission_count,
        accepted_count: generation.accepted_count,
        estimate_histogram: generation.estimate_histogram.clone(),
        mean_noise_tail: generation.cell_histogram.compute_mean_noise_tail(),
    }
}
