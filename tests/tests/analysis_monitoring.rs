//! The alert rules and the dashboard in `packaging/monitoring`. It requires `promtool` on the `PATH`.

use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;
use zipf_tests::daemon::wait_until;
use zipf_tests::postgres::Fleet;
use zipf_tests::process::{create_temp_directory, run_command};

const MONITORING_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/monitoring");

fn read_monitoring_file(name: &str) -> String {
    fs::read_to_string(format!("{MONITORING_DIRECTORY}/{name}")).unwrap()
}

fn run_promtool(arguments: &[&str]) -> String {
    let mut command = Command::new("promtool");
    run_command(command.args(arguments).current_dir(MONITORING_DIRECTORY), "").assert_success()
}

fn find_metric_names(text: &str) -> BTreeSet<&str> {
    let words =
        text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
    words.filter(|word| word.starts_with("zipf_")).collect()
}

#[test]
fn every_referenced_metric_is_exported() {
    // A fleet's host exports every metric.
    let fleet = Fleet::new(1000);
    let host = fleet.enroll_and_start_host("web");
    wait_until("the host has the fleet's totals", || {
        host.get_status()["fleet"]["totals"].is_object()
    });
    let exposition = host.run_zipfctl(&["status", "--prometheus"], "").assert_success();
    let samples = exposition.lines().filter(|line| !line.starts_with('#'));
    let exported_names = BTreeSet::from_iter(samples.flat_map(find_metric_names));
    for name in ["prometheus-alerts.yml", "grafana-dashboard.json"] {
        let text = read_monitoring_file(name);
        let names = find_metric_names(&text);
        assert!(names.contains("zipf_up"), "{name}");
        assert!(
            names.is_subset(&exported_names),
            "{name}: {:?}",
            names.difference(&exported_names)
        );
    }
}

#[test]
fn alert_rules_pass_promtool() {
    assert!(run_promtool(&["check", "rules", "prometheus-alerts.yml"]).contains("SUCCESS"));
    assert!(run_promtool(&["test", "rules", "prometheus-alerts.test.yml"]).contains("SUCCESS"));
}

#[test]
fn dashboard_queries_pass_promtool() {
    let dashboard: Value =
        serde_json::from_str(&read_monitoring_file("grafana-dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let targets = panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap());
    let rules = Vec::from_iter(targets.enumerate().map(|(index, target)| {
        let query = target["expr"].as_str().unwrap().replace("$__range", "1d");
        json!({ "record": format!("query{index}"), "expr": query.replace("$instance", ".*") })
    }));
    let directory = create_temp_directory();
    let path = directory.path().join("queries.yml");
    fs::write(&path, json!({ "groups": [{ "name": "dashboard", "rules": rules }] }).to_string())
        .unwrap();
    let output = run_promtool(&["check", "rules", path.to_str().unwrap()]);
    assert!(
        !rules.is_empty() && output.contains(&format!("{} rules found", rules.len())),
        "{output}"
    );
}
