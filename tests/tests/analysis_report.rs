//! `zipfctl report`, `export` and `compare`, on files.

use serde_json::{Value, json};
use std::fs;
use zipf_tests::corpus::get_corpus_directory;
use zipf_tests::process::create_temp_directory;
use zipf_tests::{CommandOutput, run_zipfctl};

const SPECTRUM: &str = "frequency\tpasswords\n90\t1\n30\t2\n9\t20\n3\t200\n1\t20000\n";

fn run_report(options: &[&str], input: impl AsRef<[u8]>) -> CommandOutput {
    run_zipfctl(&[&["report", "-"], options].concat(), input)
}

/// Asserts that `actual` has every key of `expected`, and floats within a relative error of 1e-6.
fn assert_json_subset(actual: &Value, expected: &Value, path: &str) {
    match expected {
        Value::Object(fields) => {
            for (key, expected) in fields {
                let actual = actual.get(key).unwrap_or_else(|| panic!("{path} has no key {key}"));
                assert_json_subset(actual, expected, &format!("{path}/{key}"));
            }
        }
        Value::Number(number) if number.is_f64() => {
            let (actual, expected) = (actual.as_f64().expect(path), number.as_f64().unwrap());
            let is_close = (actual - expected).abs() <= 1e-6 * expected.abs();
            assert!(is_close, "{path}: expected {expected}, got {actual}");
        }
        _ => assert_eq!(actual, expected, "{path}"),
    }
}

#[test]
#[ignore = "requires corpus"]
fn report_matches_independent_computation_requires_corpus() {
    let read_file = |name: &str| fs::read(get_corpus_directory().join(name)).unwrap();
    let load_report = |name: &str| run_report(&["--json"], read_file(name)).parse_json();
    let expected_reports: Value = serde_json::from_slice(&read_file("expected.json")).unwrap();
    for (name, expected) in expected_reports.as_object().unwrap() {
        assert_json_subset(&load_report(&format!("spectra/{name}.tsv")), expected, name);
    }
    for name in ["phpbb", "singles"] {
        let fit = &expected_reports[name]["zipf"];
        let expected = json!({ "zipf": { "n": fit["n"], "s": fit["s"] } });
        assert_json_subset(&load_report(&format!("lists/{name}-head.txt")), &expected, name);
    }
}

#[test]
fn plain_counted_and_exported_lists_give_same_report() {
    let plain = "hunter\n".repeat(12) + &"dragon\n".repeat(6) + &"monkey\n".repeat(4) + "alone\n\n";
    let counted = "     12 hunter\n      6 dragon\n      4 monkey\n      1 alone\n";
    let exported = run_zipfctl(&["export", "-"], &plain).assert_success();
    assert_eq!(exported, "frequency\tpasswords\n12\t1\n6\t1\n4\t1\n1\t1\n");
    let expected = json!({
        "users": 23, "distinct": 4, "top_count": 12,
        "zipf": { "n": 3, "s": 1.0, "log10_c": 12f64.log10(), "r2": 1.0 },
        "impact": { "1/4": { "cap": 5, "popular": 2, "w_a": 8.0 / 23.0 } },
        "enforcement": { "1/4": { "limit": 6, "w_a": 6.0 / 23.0 } },
    });
    for list in [&plain, counted, &exported] {
        let actual = run_report(&["--json", "--threshold", "0.25"], list).parse_json();
        assert_json_subset(&actual, &expected, "");
    }
    assert!(run_report(&[], plain).assert_success().contains("Skipped 1 empty password."));
}

#[test]
fn default_report_fits_terminal_width_and_ends_with_recommendation() {
    let large_spectrum = "frequency\tpasswords\n300000\t1\n2000\t300\n5\t900000\n1\t25000000\n";
    for spectrum in [SPECTRUM, large_spectrum] {
        let text = run_report(&[], spectrum).assert_success();
        assert!(text.lines().all(|line| line.chars().count() < 80), "{text}");
        assert!(text.split("\n\n").last().unwrap().contains("set threshold = \""), "{text}");
    }
}

#[test]
fn missing_fit_is_explained_and_null() {
    let all_distinct: String = (0..50).map(|number| format!("word{number}\n")).collect();
    for list in ["", "one\n", &all_distinct, &"same\n".repeat(50)] {
        let expected = if list.is_empty() { "No data" } else { "Too little data" };
        let text = run_report(&["--metrics", "--goodness", "--composition"], list).assert_success();
        assert!(
            text.contains(expected) && !text.contains("NaN") && !text.contains("inf"),
            "{text}"
        );
        assert_eq!(run_report(&["--json"], list).parse_json()["zipf"], Value::Null);
    }
}

#[test]
fn impact_model_is_null_for_exponent_above_one() {
    let spectrum = "frequency\tpasswords\n100000\t1\n1000\t1\n10\t1\n";
    let report = run_report(&["--json"], spectrum).parse_json();
    assert!(report["zipf"]["s"].as_f64().unwrap() > 1.0);
    let expected = json!({ "1/1024": { "cap": 98, "w_a_model": null }, "1/1000000": null });
    assert_json_subset(&report["impact"], &expected, "");
}

#[test]
fn invalid_input_error_names_cause() {
    run_report(&[], "frequency\tpasswords\n9000000000\t9000000\n")
        .assert_error_contains("overflow");
    run_report(&[], b"\x7fELF\x02\x01\x01\0\0\0").assert_error_contains("binary");
    run_report(&["--composition"], SPECTRUM).assert_error_contains("passwords themselves");
    run_report(&["--threshold", "2"], SPECTRUM).assert_error_contains("at most 1");
    run_report(&["--lf", "0"], SPECTRUM).assert_error_contains("--lf");
    run_report(&["--host"], SPECTRUM).assert_error_contains("cannot be used with");
    run_zipfctl(&["export", "-"], "").assert_error_contains("no passwords");
    run_zipfctl(&["compare", "-", "-"], SPECTRUM).assert_error_contains("only one");
}

#[test]
fn composition_is_weighted_by_user_count() {
    let list = "monkey1\nmonkey1\n123456\nPässword\n";
    let expected = json!({
        "lengths": { "6": 0.25, "7": 0.5, "8": 0.25, "9": 0.0 },
        "composition": {
            "[a-z]+1": 0.5, "[a-z]+[0-9]+": 0.5, "[0-9]+": 0.25, "[A-Za-z]+": 0.0,
            "[a-zA-Z0-9]+": 0.75,
        },
    });
    assert_json_subset(&run_report(&["--json", "--composition"], list).parse_json(), &expected, "");
}

#[test]
fn passwords_appear_only_with_top_option_and_never_in_html() {
    let directory = create_temp_directory();
    let html_path = format!("{}/report.html", directory.path().display());
    let list = "canary\n".repeat(5) + &"red\x1b[31m\n".repeat(3) + "rare\n";
    let render_report = |extra_options: &[&str]| {
        let options = ["--metrics", "--goodness", "--composition", "--html", &html_path];
        run_report(&[&options, extra_options].concat(), &list).assert_success()
    };
    assert!(!render_report(&[]).contains("canary"));
    assert!(!render_report(&["--json"]).contains("canary"));
    let text = render_report(&["--top", "2"]);
    assert!(text.contains("5  canary\n") && text.contains("3  $HEX[7265641b5b33316d]\n"), "{text}");
    assert!(!text.contains("rare") && !fs::read_to_string(&html_path).unwrap().contains("canary"));
}

#[test]
fn html_is_self_contained_and_escapes_file_name() {
    let directory = create_temp_directory();
    let [list_path, html_path] = ["<script>.tsv", "report.html"]
        .map(|name| format!("{}/{name}", directory.path().display()));
    fs::write(&list_path, SPECTRUM).unwrap();
    run_zipfctl(&["report", &list_path, "--html", &html_path], "").assert_success();
    let html = fs::read_to_string(&html_path).unwrap();
    assert_eq!(html.matches("<svg").count(), 3);
    for forbidden in ["<script", "http:", "https:", "src=", "NaN"] {
        assert!(!html.contains(forbidden), "{forbidden}");
    }

    run_zipfctl(&["report", &list_path, "--html", &list_path], "")
        .assert_error_contains("overwrite");
    run_zipfctl(&["report", "--html", &list_path], "").assert_error_contains("overwrite");
    run_zipfctl(&["report", &list_path, "--html", &html_path], "").assert_success();
    assert_eq!(fs::read_to_string(list_path).unwrap(), SPECTRUM);
}

#[test]
fn file_names_reach_terminal_escaped() {
    let directory = create_temp_directory();
    let [list, empty, missing] = ["list", "empty", "missing/file"]
        .map(|name| format!("{}/\x1b[2J{name}", directory.path().display()));
    fs::write(&list, "one\ntwo\ntwo\n").unwrap();
    fs::write(&empty, "").unwrap();
    let command_lines: [&[&str]; 9] = [
        &["report", &list],
        &["report", &missing],
        &["report", &list, "--html", &list],
        &["report", &list, "--html", &missing],
        &["export", &empty],
        &["compare", &list, &list],
        &["simulate", &list],
        &["evaluate", &list, "--train", &list, "--rules"],
        &["evaluate", &list, "--train", &missing],
    ];
    for arguments in command_lines {
        let output = run_zipfctl(arguments, "");
        let text = output.stdout + &output.stderr;
        assert!(!text.contains('\x1b') && text.contains("\\u{1b}[2J"), "{arguments:?}: {text:?}");
    }
}

#[test]
fn compare_subsamples_larger_population_and_identifies_weaker() {
    let directory = create_temp_directory();
    let steep_path = format!("{}/steep.tsv", directory.path().display());
    fs::write(&steep_path, "frequency\tpasswords\n20000\t1\n2000\t5\n200\t50\n1\t60000\n").unwrap();
    let actual = run_zipfctl(&["compare", &steep_path, "-", "--json"], SPECTRUM).parse_json();
    let expected = json!({
        "users": 20_930, "verdict": "weaker", "curves": "weaker",
        "b": { "n": 223, "top_count": 90 },
    });
    assert_json_subset(&actual, &expected, "");
    assert!(actual["a"]["top_count"].as_u64().unwrap().abs_diff(4_186) < 50);
    let text = run_zipfctl(&["compare", "-", &steep_path], SPECTRUM).assert_success();
    assert!(text.contains("A is stronger than B"), "{text}");
}
