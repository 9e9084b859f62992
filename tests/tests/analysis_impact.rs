//! The report's refusal rates, compared with an enforcing daemon on the same input. The sketch's
//! noise cannot be seeded: at these sizes it moves a rate by a standard deviation of under 0.1
//! percentage points, and the tolerance is one point.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::Zipf;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use zipf_proto::{ChangeKind, CheckRequest, LoginRequest, get_current_date};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{FAST_HASH_CONFIG, create_check, wait_until};
use zipf_tests::generators::{generate_password, generate_strong_password};

const USER_COUNT: usize = 12_000;
const TOLERANCE: f64 = 0.01;

/// Returns a seeded mix of short, guessable, popular, moderate and strong passwords.
fn generate_passwords(user_count: usize) -> Vec<String> {
    let words = ["password", "sunshine", "football", "princess", "superman", "chocolate"];
    let (mut rng, ranks) = (StdRng::seed_from_u64(14), Zipf::new(3000.0, 0.9).unwrap());
    let generate_choice = |index| {
        let (rank, word) = (rng.sample(ranks) as u64, words[index % words.len()]);
        match rng.random_range(0..10) {
            0 => generate_password(rank)[..6].into(),
            1 | 2 => format!("{word}{}", rank % 100),
            3 => format!("{word}{}", rng.random_range(1000..100_000)),
            4 => generate_password(rank),
            5 => generate_strong_password(rank),
            6..9 => generate_password(rng.random()),
            _ => generate_strong_password(rng.random()),
        }
    };
    (0..user_count).map(generate_choice).collect()
}

/// Submits each password for its own account, and returns the fraction refused for each reason.
fn submit_passwords(daemon: &TestDaemon, passwords: &[String]) -> BTreeMap<String, f64> {
    let lines =
        passwords.iter().enumerate().map(|(index, password)| format!("u{index}:{password}\n"));
    let (verdicts, mut rates) = (daemon.submit_batch(String::from_iter(lines)), BTreeMap::new());
    for reason in verdicts.lines().filter_map(|line| line.strip_prefix("refuse ")) {
        *rates.entry(reason.to_owned()).or_default() += 1.0 / passwords.len() as f64;
    }
    rates
}

fn measure_enforcement(config: &str, passwords: &[String]) -> BTreeMap<String, f64> {
    submit_passwords(&TestDaemon::start_daemon(config), passwords)
}

fn fetch_report(daemon: &TestDaemon) -> Value {
    daemon.run_zipfctl(&["report", "--json"], "").parse_json()
}

fn report_on_list(daemon: &TestDaemon, passwords: &[String]) -> Value {
    let arguments = ["report", "-", "--json", "--format", "plain"];
    daemon.run_zipfctl(&arguments, passwords.join("\n")).parse_json()
}

/// Returns the command's output on one line.
fn fetch_text(daemon: &TestDaemon, arguments: &[&str], input: &str) -> String {
    let text = daemon.run_zipfctl(arguments, input).assert_success();
    assert!(
        arguments[0] != "report" || text.lines().all(|line| line.chars().count() < 80),
        "{text}"
    );
    text.replace('\n', " ")
}

fn fetch_html(daemon: &TestDaemon) -> String {
    let path = daemon.get_path("report.html");
    daemon.run_zipfctl(&["report", "--html", path.to_str().unwrap()], "").assert_success();
    fs::read_to_string(path).unwrap()
}

fn find_trade_off<'a>(report: &'a Value, setting: &str, value: u64) -> &'a Value {
    let rows = report["trade_offs"][setting].as_array().expect(setting);
    rows.iter().find(|row| row["value"] == value).unwrap()
}

#[track_caller]
fn assert_near(actual: &Value, expected: f64, tolerance: f64) {
    let is_near = actual.as_f64().is_some_and(|value| (value - expected).abs() <= tolerance);
    assert!(is_near, "expected {expected} ± {tolerance}, got {actual}");
}

#[track_caller]
fn assert_matches_enforcement(report: &Value, expected_rates: &BTreeMap<String, f64>) {
    assert_near(&report["overall_refusal_rate"], expected_rates.values().sum(), TOLERANCE);
    for (reason, &rate) in expected_rates.iter().filter(|&(_, &rate)| rate > TOLERANCE) {
        assert_near(&report["refusals"]["by_reason"][reason], rate, TOLERANCE);
    }
}

/// The histogram's noise has a standard deviation of at most 0.8 points at [`USER_COUNT`], and its
/// unpublished samples add 0.15.
#[track_caller]
fn assert_within_margin(rate: &Value, margin: &Value, expected: f64) {
    let margin = margin.as_f64().unwrap();
    assert!(margin > 0.0 && margin < 0.02, "{margin}");
    assert_near(rate, expected, 2.5 * margin + 0.005);
}

#[test]
fn audit_site_and_file_match_enforcement() {
    let passwords = generate_passwords(USER_COUNT);
    let expected_rates = measure_enforcement("", &passwords);
    for reason in ["too_short", "guessable", "popular"] {
        assert!(expected_rates[reason] > 0.05, "{expected_rates:?}");
    }
    let daemon = TestDaemon::start_daemon("enforce = false");
    assert!(submit_passwords(&daemon, &passwords).is_empty());
    let (site_report, file_report) = (fetch_report(&daemon), report_on_list(&daemon, &passwords));
    for (report, basis) in [(&site_report, "measured"), (&file_report, "list")] {
        assert_matches_enforcement(report, &expected_rates);
        assert_eq!(report["refusals"]["basis"], basis);
        let total = format!("{:.1}%", 100.0 * report["overall_refusal_rate"].as_f64().unwrap());
        assert!(report["advice"].as_str().unwrap().contains(&total), "{}", report["advice"]);
    }
    let text = fetch_text(&daemon, &["report"], "");
    assert!(text.starts_with("Enforcing the active policy would refuse "), "{text}");
    assert!(text.contains("noise alone") && text.contains("Popularity alone"), "{text}");

    for (setting, value) in
        [("min_length", 12), ("min_guesses", 100_000_000), ("min_guesses", 10_000)]
    {
        let expected =
            measure_enforcement(&format!("{setting} = {value}"), &passwords).values().sum();
        let row = find_trade_off(&site_report, setting, value);
        assert_within_margin(&row["refusal_rate"], &row["margin"], expected);
        assert_near(
            &find_trade_off(&file_report, setting, value)["refusal_rate"],
            expected,
            TOLERANCE,
        );
    }
    let [site_row, file_row] =
        [&site_report, &file_report].map(|report| find_trade_off(report, "min_length", 8));
    assert_eq!(site_row["refusal_rate"], site_report["overall_refusal_rate"]);
    let weak_rate = file_row["weak_accepted_rate"].as_f64().unwrap();
    assert!(weak_rate > 0.05, "{weak_rate}");
    assert_near(&site_row["weak_accepted_rate"], weak_rate, 0.04);
    assert_eq!(find_trade_off(&file_report, "min_guesses", 100_000_000)["weak_accepted_rate"], 0.0);
}

#[test]
fn file_matches_enforcement_in_metropolis_mode_and_with_growing_limit() {
    let passwords = generate_passwords(USER_COUNT);
    for config in ["mode = 'metropolis'", "threshold = '1/300'\nmin_length = 9", "min_guesses = 0"]
    {
        let daemon = TestDaemon::start_daemon(config);
        assert_matches_enforcement(
            &report_on_list(&daemon, &passwords),
            &submit_passwords(&daemon, &passwords),
        );
    }
}

#[test]
fn file_matches_enforcement_with_lists_and_site_words() {
    let passwords = generate_passwords(USER_COUNT);
    let daemon = TestDaemon::start_daemon("site_words = ['chocolate']");
    let roles: [(&str, &[&str], &[String]); 3] = [
        ("ban", &[], &passwords[..50]),
        ("soft", &["--soft-ban", "0.3"], &passwords[50..550]),
        ("seed", &["--seed"], &passwords[550..1000]),
    ];
    for (name, options, entries) in roles {
        let arguments = [&["list", "add", name, "-", "--format", "plain"], options].concat();
        daemon.run_zipfctl(&arguments, entries.join("\n")).assert_success();
    }
    let expected_rates = submit_passwords(&daemon, &passwords);
    assert!(
        expected_rates["banned"] > 0.05 && expected_rates["site_word"] > 0.02,
        "{expected_rates:?}"
    );
    assert_matches_enforcement(&report_on_list(&daemon, &passwords), &expected_rates);
}

#[test]
fn sample_of_large_file_is_reproducible_and_matches_enforcement() {
    let (passwords, daemon) = (generate_passwords(80_000), TestDaemon::start_daemon(""));
    let report = report_on_list(&daemon, &passwords);
    assert_eq!(report["refusals"]["basis"], "sample");
    assert_eq!(report, report_on_list(&daemon, &passwords));
    assert_matches_enforcement(&report, &submit_passwords(&daemon, &passwords));
}

#[test]
fn active_value_inside_bucket_is_projected_to_bounds() {
    let passwords = generate_passwords(USER_COUNT);
    let daemon = TestDaemon::start_daemon("min_length = 9");
    submit_passwords(&daemon, &passwords);
    let report = fetch_report(&daemon);
    assert_eq!(
        find_trade_off(&report, "min_length", 9)["refusal_rate"],
        report["overall_refusal_rate"]
    );
    let (row, expected_rates) = (
        find_trade_off(&report, "min_length", 12),
        measure_enforcement("min_length = 12", &passwords),
    );
    assert_within_margin(&row["refusal_rate"], &row["margin"], expected_rates.values().sum());
}

#[test]
fn changed_policy_is_projected_from_histogram() {
    let passwords = generate_passwords(USER_COUNT);
    let daemon = TestDaemon::start_daemon("enforce = false");
    submit_passwords(&daemon, &passwords);
    daemon.write_config(&format!("{FAST_HASH_CONFIG}enforce = false\nmin_length = 10"));
    daemon.reload_config();
    daemon.submit_password("late", "short");
    let report = fetch_report(&daemon);
    assert_eq!(report["refusals"]["basis"], "histogram");
    let expected = measure_enforcement("min_length = 10", &passwords).values().sum();
    assert_within_margin(&report["overall_refusal_rate"], &report["refusals"]["margin"], expected);
    let text = fetch_text(&daemon, &["report"], "");
    assert!(text.contains("Projected") && text.contains("only 1 check since"), "{text}");
}

#[test]
fn noise_explains_popular_refusals_of_distinct_passwords() {
    // Without the model, every password has the lower noise floor, which noise reaches 1 time in 256.
    let daemon = TestDaemon::start_daemon("min_guesses = 0");
    let passwords = Vec::from_iter((0..USER_COUNT as u64).map(generate_strong_password));
    submit_passwords(&daemon, &passwords);
    for report in [fetch_report(&daemon), report_on_list(&daemon, &passwords)] {
        assert_near(&report["refusals"]["expected_noise_count"], USER_COUNT as f64 / 256.0, 7.0);
        assert_near(&report["refusals"]["popular_count"], USER_COUNT as f64 / 256.0, 42.0);
    }
}

#[test]
fn missing_rate_and_trade_offs_are_null_and_explained() {
    let daemon = TestDaemon::start_daemon("");
    assert_eq!(fetch_report(&daemon).get("overall_refusal_rate"), Some(&Value::Null));
    assert!(fetch_text(&daemon, &["report"], "").starts_with("No overall refusal rate: no user"));
    let hash_list = format!("{}:3\n", "A".repeat(40));
    for input in ["frequency\tpasswords\n9\t1\n", &hash_list] {
        let report = daemon.run_zipfctl(&["report", "-", "--json"], input).parse_json();
        assert_eq!(report.get("overall_refusal_rate"), Some(&Value::Null));
        assert!(fetch_text(&daemon, &["report", "-"], input).contains("no passwords to evaluate"));
    }

    submit_passwords(&daemon, &generate_passwords(60));
    let report = fetch_report(&daemon);
    assert_eq!(report["refusals"]["total_count"], 60);
    assert_eq!(
        report["daily"]
            .as_array()
            .unwrap()
            .iter()
            .map(|day| day["checks"].as_u64().unwrap())
            .sum::<u64>(),
        60
    );
    assert_eq!(report["trade_offs"], json!({ "min_length": null, "min_guesses": null }));
    assert!(fetch_text(&daemon, &["report"], "").contains("No trade-off table for min_length or"));

    daemon.write_config("min_length = 'eight'");
    assert!(
        fetch_text(&daemon, &["report", "-"], "one\n")
            .contains("configuration or a list is unusable")
    );
}

#[test]
fn passwords_in_use_appear_in_every_format() {
    let daemon = TestDaemon::start_daemon("site_words = ['<b>acme</b>']");
    assert_eq!(daemon.get_status().get("passwords_in_use"), Some(&Value::Null));
    assert!(!fetch_text(&daemon, &["report"], "").contains("Passwords in use"));
    let passwords = ["short", "password1", "sunshine1", &generate_strong_password(1)];
    for (index, password) in passwords.into_iter().enumerate().cycle().take(8) {
        let kind = ChangeKind::Login { change_date: Some(1) };
        let check = CheckRequest { kind, ..create_check(&format!("u{index}"), password) };
        let request = LoginRequest {
            check,
            date: get_current_date(),
            display_deadline: None,
            can_change_password: false,
        };
        daemon.create_client().check_login(request).unwrap();
    }
    wait_until("every login is counted", || {
        daemon.get_status()["passwords_in_use"]["accounts"] == 4
    });
    for output in [daemon.get_status(), fetch_report(&daemon)] {
        let census = &output["passwords_in_use"];
        assert_eq!(census["weak_rate"], 0.75);
        assert_eq!(census["weak_accounts_by_reason"], json!({ "guessable": 2, "too_short": 1 }));
    }
    let html = fetch_html(&daemon);
    for text in
        [&fetch_text(&daemon, &["status"], ""), &fetch_text(&daemon, &["report"], ""), &html]
    {
        assert!(text.contains("75.0% weak or breached (3 of 4 accounts"), "{text}");
    }
    assert!(html.contains("acme") && !html.contains("<b>"), "{html}");
    let metrics = fetch_text(&daemon, &["status", "--prometheus"], "");
    for sample in ["zipf_login_accounts 4 ", "zipf_login_weak_accounts{reason=\"guessable\"} 2 "] {
        assert!(metrics.contains(sample), "{metrics}");
    }
}
