//! Reports from a running daemon's sketch. Its noise cannot be seeded, so each tolerance is at
//! least six standard deviations.

use serde_json::Value;
use std::fs;
use zipf_tests::TestDaemon;
use zipf_tests::corpus::get_corpus_directory;

const DISABLE_STRENGTH_MODEL: &str = "min_guesses = 0\n";

/// Submits one password for each user of the `(frequency, password_count)` rows.
fn submit_spectrum(daemon: &TestDaemon, rows: impl IntoIterator<Item = (u64, u64)>) {
    let mut lines = String::new();
    for (frequency, password_count) in rows {
        for user in 0..frequency * password_count {
            lines += &format!("u{frequency}-{user}:choice {frequency} {}\n", user % password_count);
        }
    }
    daemon.submit_batch(lines);
}

/// Returns the text report on one line, and the JSON report. The text must fit 80 columns.
fn fetch_report(daemon: &TestDaemon, options: &[&str]) -> (String, Value) {
    let run_report = |format_options: &[&str]| {
        daemon.run_zipfctl(&[&["report"], options, format_options].concat(), "")
    };
    let text = run_report(&[]).assert_success();
    assert!(text.lines().all(|line| line.chars().count() < 80), "{text}");
    (text.replace('\n', " "), run_report(&["--json"]).parse_json())
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64, tolerance: f64) {
    let is_near = actual.as_f64().is_some_and(|value| (value - expected).abs() <= tolerance);
    assert!(is_near, "expected {expected} ± {tolerance}, got {actual}");
}

#[test]
#[ignore = "requires corpus"]
fn daemon_report_recovers_myspace_fit_requires_corpus() {
    let text = fs::read_to_string(get_corpus_directory().join("spectra/myspace.tsv")).unwrap();
    let rows = text.lines().skip(1).map(|line| {
        let (frequency, password_count) = line.split_once('\t').unwrap();
        (frequency.parse().unwrap(), password_count.parse().unwrap())
    });
    let daemon = TestDaemon::start_daemon(DISABLE_STRENGTH_MODEL);
    submit_spectrum(&daemon, rows);
    let (_, report) = fetch_report(&daemon, &[]);
    assert_eq!(report["users"], 41_545);
    assert_near(&report["zipf"]["n"], 706.0, 400.0);
    assert_near(&report["zipf"]["s"], 0.460, 0.1);
    assert_near(&report["impact"]["1/10000"]["w_a"], 0.021_952, 0.004);
}

#[test]
fn site_supports_report_export_compare_and_simulate() {
    let daemon = TestDaemon::start_daemon(&format!("{DISABLE_STRENGTH_MODEL}enforce = false"));
    submit_spectrum(
        &daemon,
        [(300, 1), (60, 4), (20, 15), (8, 60), (4, 200), (2, 500), (1, 3_000)],
    );
    let (text, report) = fetch_report(&daemon, &[]);
    assert!(text.contains("Passwords submitted") && text.contains("in audit mode"), "{text}");
    assert!(text.replace('\n', " ").contains("replace enforce = false with true"), "{text}");
    assert_near(&report["top_count"], 300.0, 12.0);
    let [low, high] = [0, 1].map(|index| report["ranges"]["zipf"]["s"][index].as_f64().unwrap());
    assert!((low..=high).contains(&report["zipf"]["s"].as_f64().unwrap()) && low < high);

    let spectrum = daemon.run_zipfctl(&["export"], "").assert_success();
    let file_report = daemon.run_zipfctl(&["report", "-", "--json"], &spectrum).parse_json();
    assert_eq!(file_report["zipf"], report["zipf"]);
    let comparison =
        daemon.run_zipfctl(&["compare", "site", "-", "--json"], &spectrum).parse_json();
    assert_eq!(comparison["verdict"], "undecided");
    assert_eq!(comparison["a"]["n"], report["zipf"]["n"]);
    let simulation = daemon.run_zipfctl(&["simulate", "--json"], "").parse_json();
    assert_eq!(simulation["users"], report["users"]);
    assert_eq!(simulation["top_count"], 4);
}

#[test]
fn small_site_report_omits_statistics_dominated_by_noise() {
    let daemon = TestDaemon::start_daemon(DISABLE_STRENGTH_MODEL);
    let (text, report) = fetch_report(&daemon, &[]);
    assert!(text.contains("No data yet") && report["users"] == 0, "{text}");

    submit_spectrum(&daemon, [(1, 10)]);
    let (text, report) = fetch_report(&daemon, &[]);
    assert!(text.contains("Too little data for a Zipf fit"), "{text}");
    assert!(text.contains("threshold = "), "{text}");
    assert_eq!(report["users"], 10);
    assert_eq!(report["enforcement"]["1/16384"]["limit"], 4);
    for pointer in ["/zipf", "/metrics", "/cdf_zipf", "/malone/s_mle", "/impact/1~11024"] {
        assert_eq!(report.pointer(pointer), Some(&Value::Null), "{pointer}");
    }
    daemon.run_zipfctl(&["export"], "").assert_error_contains("noise");
    daemon.run_zipfctl(&["simulate"], "").assert_error_contains("noise");
}

#[test]
fn report_defaults_to_larger_generation() {
    let daemon = TestDaemon::start_daemon(&format!("{DISABLE_STRENGTH_MODEL}capacity = 1000"));
    submit_spectrum(&daemon, [(1, 1_300)]);
    let (text, report) = fetch_report(&daemon, &[]);
    assert!(text.contains("generation 1") && report["users"] == 1_000, "{text}");
    assert_eq!(fetch_report(&daemon, &["--generation", "2", "--host"]).1["users"], 300);
    daemon.run_zipfctl(&["report", "--generation", "3"], "").assert_error_contains("1 and 2");
}

#[test]
fn site_report_fails_without_daemon() {
    TestDaemon::new("")
        .run_zipfctl(&["report"], "")
        .assert_error_contains("cannot connect to zipfd");
}
