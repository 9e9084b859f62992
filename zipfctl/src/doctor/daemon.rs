//! Checks the daemon's status, its hash parameters, its lists and its fleet.

use super::finding::Finding;
use std::io::ErrorKind;
use std::process::Command;
use zipf_client::ClientError;
use zipf_config::Config;
use zipf_proto::{
    DaemonStatus, FleetStatus, HashParams, Policy, Problem, ProblemCode, ServerErrorKind,
};

/// The lowest product of memory in KiB and passes among OWASP's Argon2id configurations.
const MIN_HASH_COST: u64 = 7168 * 5;

/// `response` is the result of a status request, and `list_errors` that of verifying the lists.
pub fn check_daemon(
    config: &Config,
    response: &Result<DaemonStatus, ClientError>,
    list_errors: &[String],
) -> Vec<Finding> {
    let remediation = "if its file system is mounted, add the list again with `zipfctl list add`, \
                       or run `zipfctl list remove`";
    let mut findings: Vec<_> =
        list_errors.iter().map(|error| Finding::new_error("list", error, remediation)).collect();
    let status = match response {
        Ok(status) => status,
        Err(error) => {
            let remediation = "fix the cause in `journalctl -u zipfd`; if zipfd.socket is stopped, run \
                               `systemctl start zipfd.socket`";
            findings.push(Finding::new_error("daemon_down", error.to_string(), remediation));
            findings.extend(check_hash_cost(config.storage.hash_params));
            return findings;
        }
    };
    let problems = status.problems.iter();
    findings.extend(problems.filter_map(|problem| diagnose_problem(problem, list_errors)));
    findings.extend(check_hash_cost(status.hash_params));
    findings.extend(check_staleness(config, status));
    findings.extend(status.fleet.as_ref().and_then(check_fleet));
    findings
}

/// Returns a finding if the caller may not request the status. Such a caller cannot read the
/// daemon's files either.
pub fn diagnose_access_error(error: &ClientError) -> Option<Finding> {
    let is_denied = match error {
        ClientError::Unreachable { cause, .. } => cause.kind() == ErrorKind::PermissionDenied,
        ClientError::Server(error) => error.kind == ServerErrorKind::PermissionDenied,
        _ => false,
    };
    let remediation = "run `zipfctl doctor` as root";
    is_denied.then(|| Finding::new_error("not_permitted", error.to_string(), remediation))
}

/// Returns `None` for a problem that another check reports under its own code.
fn diagnose_problem(problem: &Problem, list_errors: &[String]) -> Option<Finding> {
    let remediation = match problem.code {
        ProblemCode::FleetUnavailable => return None,
        ProblemCode::List if list_errors.contains(&problem.message) => return None,
        ProblemCode::List => {
            "add the list again or remove it, with `zipfctl list`; if the file is valid now, run \
             `systemctl reload zipfd`"
        }
        ProblemCode::FleetPolicy => {
            "follow the instruction in that message; `zipfctl fleet hosts` shows whether other hosts have it"
        }
        ProblemCode::Config => "correct the configuration file, then run `systemctl reload zipfd`",
        ProblemCode::State => {
            "check the free space and the disk of state_dir, then run `systemctl reload zipfd`; if \
             state.db is still corrupt, stop zipfd and run `zipfctl restore` with a backup"
        }
        ProblemCode::Key => {
            "restore key_file from your copy before zipfd restarts; without a copy, stop zipfd and \
             run `zipfctl reset`, which discards the counts"
        }
        ProblemCode::Log => {
            "restart the process that reads zipfd's standard error; under systemd, run \
             `systemctl restart systemd-journald`"
        }
        ProblemCode::UnverifiedBudget => {
            "find the source of the checks in `journalctl -u zipfd`; if they are legitimate, \
             increase unverified_checks_per_day and run `systemctl reload zipfd`"
        }
    };
    let message = format!("zipfd reports: {}", problem.message);
    Some(Finding::new_error("daemon_problem", message, remediation))
}

fn check_hash_cost(HashParams { memory_kib, passes }: HashParams) -> Option<Finding> {
    if u64::from(memory_kib) * u64::from(passes) >= MIN_HASH_COST {
        return None;
    }
    let message = format!(
        "the fingerprint's cost is low (hash_memory_kib = {memory_kib}, hash_passes = {passes}), \
         so an attacker who has the state and the key can test guesses faster"
    );
    let remediation =
        "remove both settings, stop zipfd and run `zipfctl reset`, which discards the counts";
    Some(Finding::new_warning("weak_hash", message, remediation))
}

/// Reports a daemon whose version or configuration differs from that on disk.
fn check_staleness(config: &Config, status: &DaemonStatus) -> Option<Finding> {
    let (name, action) = if status.version != env!("CARGO_PKG_VERSION") {
        ("version".into(), "restart")
    } else if status.fleet.is_some() != config.fleet.url.is_some() {
        ("fleet_url".into(), "restart")
    } else {
        (find_changed_setting(&config.policy, &status.policy)?, "reload")
    };
    let message = format!("{name} has changed on disk since zipfd read it");
    Some(Finding::new_warning("daemon_stale", message, format!("run `systemctl {action} zipfd`")))
}

/// Returns the name of the first setting that differs.
fn find_changed_setting(on_disk: &Policy, active: &Policy) -> Option<String> {
    let [on_disk, active] = [on_disk, active].map(|policy| serde_json::json!(policy));
    on_disk.as_object()?.keys().find(|&name| on_disk[name] != active[name]).cloned()
}

fn check_fleet(fleet: &FleetStatus) -> Option<Finding> {
    let reason = fleet.unavailable_reason.as_ref()?;
    let message = format!(
        "the fleet's database is unavailable, so zipfd falls back to the local sketch ({} \
         increments pending, {} dropped): {reason}",
        fleet.pending_count, fleet.dropped_count
    );
    let remediation = if has_private_network() {
        "zipfd.service has no network access: link /usr/share/zipf/fleet.conf into \
         /etc/systemd/system/zipfd.service.d/, then run `systemctl daemon-reload` and \
         `systemctl restart zipfd`"
    } else {
        "follow the instruction in that error, or else check fleet_url, the database server and \
         this host's enrolment"
    };
    Some(Finding::new_warning("fleet_away", message, remediation))
}

/// Whether zipfd.service has `PrivateNetwork=yes`. False without systemd.
fn has_private_network() -> bool {
    let arguments = ["show", "--property=PrivateNetwork", "--value", "zipfd.service"];
    Command::new("systemctl").args(arguments).output().is_ok_and(|output| output.stdout == b"yes\n")
}
