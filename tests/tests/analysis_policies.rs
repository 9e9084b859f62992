//! `zipfctl simulate` and `zipfctl evaluate`. All sampling is seeded.

use serde_json::Value;
use std::fs;
use std::ops::RangeInclusive;
use zipf_tests::corpus::get_corpus_directory;
use zipf_tests::{CommandOutput, TestDaemon, run_zipfctl};

fn run_line(command_line: &str, input: impl AsRef<[u8]>) -> CommandOutput {
    run_zipfctl(&Vec::from_iter(command_line.split(' ')), input)
}

fn simulate_zipf_users(options: &str) -> Value {
    let command_line = format!("simulate --json --zipf 10000000,0.78 --users 30000 {options}");
    run_line(&command_line, "").parse_json()
}

/// Runs `evaluate --rules` on `target` with `options`, `config` and `training_list`.
fn evaluate_rules(
    config: &str,
    target: &str,
    training_list: &str,
    options: &[&str],
) -> CommandOutput {
    let daemon = TestDaemon::new(config);
    let path = daemon.get_path("train.txt");
    fs::write(&path, training_list).unwrap();
    let arguments = ["evaluate", "-", "--rules", "--train", path.to_str().unwrap()];
    daemon.run_zipfctl(&[&arguments, options].concat(), target)
}

#[track_caller]
fn assert_in_range(actual: &Value, range: RangeInclusive<f64>) {
    let is_in_range = actual.as_f64().is_some_and(|value| range.contains(&value));
    assert!(is_in_range, "expected {range:?}, got {actual}");
}

#[track_caller]
fn assert_values(actual: &Value, expected_values: &[(&str, f64)]) {
    for &(pointer, expected) in expected_values {
        let value = actual.pointer(pointer).and_then(Value::as_f64);
        let is_close = value.is_some_and(|value| (value - expected).abs() <= 1e-9);
        assert!(is_close, "{pointer}: expected {expected}, got {value:?}");
    }
}

#[test]
#[ignore = "requires corpus"]
fn rockyou_simulation_matches_published_results_requires_corpus() {
    let spectrum = fs::read(get_corpus_directory().join("spectra/rockyou.tsv")).unwrap();
    let cases = [
        ("free", 8_500.0..=9_300.0, 0.114, 1.0, 0.0),
        ("metropolis-exact", 12.0..=20.0, 0.0084, 1.278, 0.0),
        ("metropolis", 15.0..=24.0, 0.0102, 1.221, 0.0017),
        ("threshold --threshold 1e-6", 4.0..=5.0, 0.005, 1.267, 0.0033),
    ];
    for (mode, max_frequency, cracked, prompts, false_refusals) in cases {
        let line = format!("simulate - --json --users 1000000 --capacity 2000000 --mode {mode}");
        let result = run_line(&line, &spectrum).parse_json();
        assert_in_range(&result["top_count"], max_frequency);
        assert_in_range(&result["lambda"]["1000"], cracked * 0.96..=cracked * 1.04);
        assert_in_range(&result["mean_asks"], prompts - 0.004..=prompts + 0.004);
        assert_in_range(&result["false_refusals"], false_refusals * 0.8..=false_refusals * 1.2);
    }
}

#[test]
fn each_mode_lowers_max_frequency_and_adds_prompts() {
    let unrestricted = simulate_zipf_users("--mode free");
    assert_in_range(&unrestricted["top_count"], 150.0..=230.0);
    assert_eq!([&unrestricted["mean_asks"], &unrestricted["asks_variance"]], [1.0, 0.0]);
    for (mode, max_frequency) in
        [("threshold", 4.0), ("metropolis", 14.0), ("metropolis-exact", 12.0)]
    {
        let result = simulate_zipf_users(&format!("--mode {mode}"));
        assert_in_range(&result["top_count"], 2.0..=max_frequency);
        assert_in_range(&result["mean_asks"], 1.01..=1.1);
        assert_in_range(&result["false_refusals"], 0.0..=0.005);
    }
}

#[test]
fn seed_determines_result() {
    assert_eq!(simulate_zipf_users("--seed 5"), simulate_zipf_users("--seed 5"));
    assert_ne!(simulate_zipf_users("--seed 5"), simulate_zipf_users("--seed 6"));
}

#[test]
fn small_sketch_discards_counts_and_keeps_false_refusal_rate() {
    let large = simulate_zipf_users("--capacity 100000");
    let small = simulate_zipf_users("--capacity 500");
    assert_eq!(large["top_count"], 4);
    assert_in_range(&small["top_count"], 5.0..=20.0);
    assert_in_range(&small["false_refusals"], 0.0..=0.005);
}

#[test]
fn single_password_distribution_exhausts_prompts() {
    let closed = run_line("simulate - --json --users 1000", "only\n").parse_json();
    assert_in_range(&closed["top_count"], 1.0..=4.0);
    assert_in_range(&closed["gave_up"], 0.996..=1.0);
    let open_ended = run_line("simulate - --json --users 1000 --open-ended", "only\n").parse_json();
    assert_eq!(open_ended["gave_up"], 0.0);
}

#[test]
fn sweep_recommends_best_policy_within_budget() {
    let result = simulate_zipf_users("--sweep --max-asked 2.5%");
    let get_cracked_fraction = |simulation: &Value| simulation["lambda"]["100"].as_f64().unwrap();
    let recommended = &result["recommended"];
    assert_in_range(&recommended["asked_again"], 0.001..=0.025);
    let mut stronger = result["sweep"].as_array().unwrap().clone();
    stronger.retain(|other| get_cracked_fraction(other) < get_cracked_fraction(recommended));
    assert!(!stronger.is_empty());
    for simulation in stronger {
        assert_in_range(&simulation["asked_again"], 0.025..=1.0);
    }
    let text = run_line("simulate --zipf 10,1 --users 1000 --sweep", "").assert_success();
    assert!(text.contains("raise --max-asked"), "{text}");
}

#[test]
fn refit_reproduces_table_vii_of_wang_et_al() {
    let result = run_line("simulate --json --zipf 1000,0.9 --users 200 --refit", "").parse_json();
    let rows = &result["refit"];
    assert_in_range(&rows[0]["n"], 123.0..=125.0);
    assert_in_range(&rows[0]["s"], 0.51..=0.523);
    assert_in_range(&rows[1]["n"], 26.5..=27.6);
    assert_in_range(&rows[1]["s"], 0.678..=0.698);
    assert_in_range(&rows[1]["r2"], 0.918..=0.93);
}

#[test]
fn simulate_rejects_invalid_input() {
    run_line("simulate -", "").assert_error_contains("no passwords");
    run_line("simulate --zipf 1000,0.9", "").assert_error_contains("--users");
    run_line("simulate --zipf 1000,nan --users 5", "").assert_error_contains("N,S");
    run_line("simulate - --users 0", "a\n").assert_error_contains("--users");
    run_line("simulate -", "frequency\tpasswords\n1\t900000000000\n")
        .assert_error_contains("specify --users");
    run_line("simulate - --sweep --max-asked 5", "a\n").assert_error_contains("5%");
}

#[test]
fn evaluate_reports_curves_and_rules_without_printing_guesses() {
    let training_list = "password\nqwerty\nvK8#plum-Ortega\n";
    let target =
        "      4 qwerty\n      3 password\n      2 vK8#plum-Ortega\n      1 tiara-Glum-77-fjord\n";
    let result = evaluate_rules("", target, training_list, &["--json"]).parse_json();
    let expected_values = [
        ("/optimal/1/users", 0.4),
        ("/list/1/users", 0.3),
        ("/list/10/users", 0.9),
        ("/list/10/distinct", 0.75),
        ("/rules/none/opened/100", 0.9),
        ("/rules/length_alone/refused", 0.4),
        ("/rules/configured/refused", 0.7),
        ("/rules/configured/opened/100", 2.0 / 3.0),
    ];
    assert_values(&result, &expected_values);
    let text = evaluate_rules("", target, training_list, &[]).assert_success();
    assert!(!result.to_string().contains("qwerty") && !text.contains("qwerty"));
}

#[test]
fn grammar_attacker_cracks_combinations_absent_from_training_list() {
    // The length rule refuses the whole training list, but not `dragon2027!` in its three cases.
    let (config, training_list) = ("min_guesses = 0", "dragon1\nab2027!\n");
    let target = "Dragon2027!\nunrelated words\nshort\n";
    let result = evaluate_rules(config, target, training_list, &["--json"]).parse_json();
    let expected_values = [
        ("/refused", 1.0 / 3.0),
        ("/list/guesses", 0.0),
        ("/list/cracked/100", 0.0),
        ("/grammar/guesses", 3.0),
        ("/grammar/cracked/100", 0.5),
        ("/opened/100", 0.5),
    ];
    assert_values(&result["rules"]["configured"], &expected_values);
    let text = evaluate_rules(config, target, training_list, &[]).assert_success();
    assert!(
        text.replace('\n', " ").contains("grammar attacker ran out of guesses after 3."),
        "{text}"
    );
}

#[test]
fn attackers_are_not_trained_on_attacked_users() {
    // Each user has a unique stem, which only an attacker trained on that user could guess.
    let target = String::from_iter((0..400).map(|number| format!("unique{number}stem1\n")));
    let result = run_line("evaluate - --rules --json", target).parse_json();
    let unrestricted = &result["rules"]["none"];
    assert_in_range(&unrestricted["grammar"]["guesses"], 150.0..=450.0);
    assert_eq!(unrestricted["opened"]["100000"], 0.0);
}

#[test]
fn evaluate_handles_tiny_lists_and_requires_passwords() {
    for list in ["one\n".to_owned(), "same\n".repeat(100), "x".repeat(100_000)] {
        assert!(!run_line("evaluate - --rules", list).assert_success().contains("NaN"));
    }
    run_line("evaluate -", "").assert_error_contains("no passwords");
    run_line("evaluate - --train /dev/null", "one\n").assert_error_contains("no passwords");
    run_line("evaluate - --train -", "one\n").assert_error_contains("only one");
    run_line("evaluate -", "frequency\tpasswords\n3\t1\n")
        .assert_error_contains("passwords themselves");
}
