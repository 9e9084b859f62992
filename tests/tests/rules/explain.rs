//! `zipfctl explain`.

use serde_json::{Value, json};
use zipf_tests::{TestDaemon, run_zipfctl};

fn get_segments(explanation: &Value) -> Value {
    let segments = explanation["segments"].as_array().unwrap();
    segments.iter().map(|segment| json!([segment["text"], segment["kind"]])).collect()
}

#[test]
fn explain_reports_segments_guess_number_and_verdict() {
    let explanation = run_zipfctl(&["explain", "--json"], "Straße@1999\n").parse_json();
    let expected = json!([["Straße", "word"], ["@", "symbols"], ["1999", "year"]]);
    assert_eq!(get_segments(&explanation), expected);
    assert_eq!(explanation["reason"], "guessable");
    assert!(explanation["message"].as_str().unwrap().contains("a word with a year"));
    assert!(
        explanation["guesses"].as_f64().unwrap() < explanation["min_guesses"].as_f64().unwrap()
    );

    let text = run_zipfctl(&["explain"], "k7#Vq2xLp0-z").assert_success();
    assert!(text.contains("random") && text.ends_with("\naccept\n"), "{text}");
}

#[test]
fn explain_uses_account_real_name_and_site_words() {
    let daemon = TestDaemon::new("site_words = ['zorg']");
    let args = ["explain", "--json", "--user", "zvrk", "--real-name", "Ngozi Eze"];
    let explanation = daemon.run_zipfctl(&args, "NgoziZorg").parse_json();
    assert_eq!(get_segments(&explanation), json!([["Ngozi", "user_name"], ["Zorg", "site_word"]]));
    assert_eq!(explanation["reason"], "site_word");
    let explanation = daemon.run_zipfctl(&args, "zvrk@example.org").parse_json();
    let expected = json!([["zvrk", "user_name"], ["@example.org", "email_domain"]]);
    assert_eq!(get_segments(&explanation), expected);
}

#[test]
fn explain_counts_nothing() {
    let daemon = TestDaemon::start_daemon("");
    daemon.run_zipfctl(&["explain", "--user", "u7"], "tundra-oboe-wax").assert_success();
    assert_eq!(daemon.get_status()["choices"], 0);
}

#[test]
fn explain_handles_unusual_input() {
    let text = run_zipfctl(&["explain"], b"abc\x1b[2J\xff\0def").assert_success();
    assert!(!text.contains(['\x1b', '\0']), "{text:?}");
    for (password, reason) in [(String::new(), "too_short"), ("x".repeat(2000), "too_long")] {
        assert_eq!(run_zipfctl(&["explain", "--json"], password).parse_json()["reason"], reason);
    }
    run_zipfctl(&["explain"], "first\nsecond\n").assert_error_contains("more than one line");
}
