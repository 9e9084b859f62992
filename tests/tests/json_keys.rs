//! The JSON keys of every command, and the metric names, are a released interface. serde derives
//! many of them from Rust identifiers, so a rename could change them silently.

use nix::sys::signal::Signal;
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;
use zipf_tests::daemon::{create_login, wait_until};
use zipf_tests::generators::generate_zipf_batch;
use zipf_tests::postgres::{Fleet, wait_for_fleet};
use zipf_tests::process::run_command;

/// One `command: key path` on each line. A line may be added, and never changed or removed.
const EXPECTED_KEYS: &str = include_str!("../fixtures/json-keys.txt");

/// Inserts the path of each leaf of `value`. Array elements share the path `[]`.
fn collect_key_paths(path: String, value: &Value, paths: &mut BTreeSet<String>) {
    match value {
        Value::Object(object) if !object.is_empty() => {
            object
                .iter()
                .for_each(|(key, value)| collect_key_paths(format!("{path}.{key}"), value, paths));
        }
        Value::Array(array) if !array.is_empty() => {
            array.iter().for_each(|value| collect_key_paths(format!("{path}[]"), value, paths));
        }
        _ => drop(paths.insert(path)),
    }
}

#[test]
fn every_command_prints_expected_json_keys() {
    let fleet = Fleet::new(100_000);
    let mut host =
        fleet.start_host(&fleet.enroll_host("host"), "capacity = 20000\nlist_weak_accounts = true");
    host.submit_login(create_login("u", "password123", 0));
    let batch = generate_zipf_batch(20_000, 1);
    host.submit_batch(&batch);
    let passwords = Vec::from_iter(batch.lines().map(|line| line.split_once(':').unwrap().1));
    fs::write(host.get_path("list"), passwords.join("\n") + "\nshort\npassword123\n").unwrap();
    fs::create_dir(host.get_path("pam.d")).unwrap();
    fs::write(host.get_path("pam.d/passwd"), "password required pam_unix.so\n").unwrap();

    fs::write(host.get_path("policy.toml"), "min_length = 8").unwrap();
    wait_until("the host has the fleet's totals", || {
        host.get_status()["fleet"]["totals"]["changes"] == 20_000
    });
    wait_for_fleet(&host);

    let mut actual = BTreeSet::new();
    for line in host.run_zipfctl(&["status", "--prometheus"], "").assert_success().lines() {
        actual.extend(
            line.strip_prefix("# TYPE ").map(|family| format!("status --prometheus: {family}")),
        );
    }
    for command_line in [
        "status",
        "check --user u",
        "check --batch",
        "explain",
        "config check",
        "config show",
        "screen",
        "screen --summary list",
        "report",
        "report list --goodness",
        "export",
        "export list",
        "compare list list",
        "simulate list --users 2000",
        "simulate list --users 2000 --refit",
        "simulate list --users 2000 --sweep",
        "evaluate list --train list --rules",
        "list add banned list",
        "list add soft list --soft-ban 0.5",
        "list add seed list --seed",
        "list show",
        "backup backup.tar",
        "list remove soft",
        "doctor --stacks-only --pam-dir pam.d",
        "attempts reset u",
        "weak-accounts",
        "rotate --yes",
        "fleet enroll other",
        "fleet enroll other --bundle other.bundle",
        "fleet policy set policy.toml",
        "fleet policy show",
        "fleet list add banned list",
        "fleet list show",
        "fleet list remove banned",
        "fleet init",
        "fleet upgrade",
        "fleet hosts",
        "fleet rotate",
        "restore backup.tar --yes",
        "fleet join other.bundle",
        "fleet leave --yes",
        "fleet revoke other",
        "fleet reset --yes",
        "reset --yes",
    ] {
        if command_line.starts_with("restore") {
            host.stop_process(Signal::SIGTERM);
        }
        let mut command = host.build_command("zipfctl");
        command.current_dir(host.get_path("")).arg("--json").args(command_line.split(' '));
        if command_line.starts_with("fleet leave") {
            host.write_config("");
        } else if command_line.starts_with("fleet") {
            command.args(["--url", &fleet.database.get_owner_url(), "--key-directory", "keys"]);
        }
        let output = run_command(&mut command, "u:password123\n");
        let value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| output.stderr.into());
        collect_key_paths(format!("{command_line}: "), &value, &mut actual);
    }
    let expected = BTreeSet::from_iter(EXPECTED_KEYS.lines().map(String::from));
    let format_lines =
        |lines: Vec<&String>| String::from_iter(lines.iter().map(|line| format!("{line}\n")));
    assert!(
        actual == expected,
        "missing:\n{}not in the fixture:\n{}",
        format_lines(expected.difference(&actual).collect()),
        format_lines(actual.difference(&expected).collect())
    );
}
