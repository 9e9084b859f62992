//! What is counted and how it is decided, through `zipfctl check` and `status`.

use nix::sys::signal::Signal;
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use zipf_proto::RefusalReason::{Guessable, Popular, RateLimited, TooShort};
use zipf_proto::{ChangeKind, CheckRequest};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{PRELOADED_COUNT, create_check};
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password,
};

/// Returns the submissions since [`TestDaemon::start_high_limit_daemon`] returned.
fn count_submissions(daemon: &TestDaemon) -> u64 {
    daemon.get_status()["choices"].as_u64().unwrap() - PRELOADED_COUNT
}

#[test]
fn first_start_creates_private_files_and_default_state() {
    let mut daemon = TestDaemon::new("");
    daemon.start_process();
    let status = daemon.get_status();
    let keys =
        ["choices", "floor", "high_entropy_floor", "limit", "hash_memory_kib", "hash_passes"];
    assert_eq!(keys.map(|key| &status[key]), [0, 4, 7, 4, 19456, 2]);
    let get_mode = |path: std::path::PathBuf| path.metadata().unwrap().permissions().mode() & 0o777;
    for (name, expected) in
        [("key", 0o700), ("key/site.key", 0o600), ("state", 0o700), ("state/state.db", 0o600)]
    {
        assert_eq!(get_mode(daemon.get_path(name)), expected, "{name}");
    }
    assert_eq!(get_mode(daemon.get_socket_path()), 0o660);
    assert!(daemon.stop_process(Signal::SIGTERM).success() && !daemon.get_socket_path().exists());
}

#[test]
fn check_reports_verdict_in_exit_status_and_json() {
    let daemon = TestDaemon::start_high_limit_daemon("min_length = 10");
    let run_check = |input: &[u8]| daemon.run_zipfctl(&["check", "--user", "u", "--json"], input);
    let assert_refused = |input: &[u8], reason: &str, message: &str| {
        let output = run_check(input);
        let result = output.parse_json();
        assert_eq!(
            (output.exit_code, &result["verdict"], &result["reason"]),
            (1, &json!("refuse"), &json!(reason))
        );
        assert!(result["message"].as_str().unwrap().contains(message), "{result}");
    };
    let output = run_check(generate_strong_password(1).as_bytes());
    let expected = json!({ "verdict": "accept", "reason": null, "message": null });
    assert_eq!((output.exit_code, output.parse_json()), (0, expected));
    assert_refused(b"", "too_short", "at least 10 characters");
    assert_refused("ßüöäéèàçñ\r\n".as_bytes(), "too_short", "at least 10 characters");
    assert_refused(b"password123\n", "guessable", "too easy to guess");
    assert_refused(&[b'x'; 1 << 20], "too_long", "at most 1024 bytes");
    run_check(b"qzv\0\xff\xfe 81 kwoth plim").assert_success();
    let longest = &String::from_iter((0..60).map(generate_strong_password))[..1024];
    run_check(format!("{longest}\r\n").as_bytes()).assert_success();
    assert_refused(format!("{longest}x\r\n").as_bytes(), "too_long", "at most 1024 bytes");
    assert!(
        daemon
            .run_zipfctl(&["check", "--user", "u"], "x")
            .stdout
            .contains("at least 10 characters")
    );
    assert_eq!(daemon.get_status()["refused"]["too_short"], 3);
}

#[test]
fn batch_is_decided_in_order_and_limit_follows_threshold() {
    let daemon = TestDaemon::start_daemon("capacity = 20000\nthreshold = 0.02");
    let input = generate_distinct_batch(0..1000)
        + &generate_shared_batch(0..40, &generate_strong_password(1));
    let output = daemon.submit_batch(input);
    let verdicts = Vec::from_iter(output.lines().skip(1000));
    let accepted_count = verdicts.iter().take_while(|&&verdict| verdict == "accept").count();
    assert!((5..=21).contains(&accepted_count), "{accepted_count}");
    assert_eq!(verdicts[accepted_count..], vec!["refuse popular"; 40 - accepted_count]);
    let status = daemon.get_status();
    assert_eq!(status["limit"], status["accepted"].as_u64().unwrap().div_ceil(50));
}

#[test]
fn batch_accepts_bom_crlf_blank_lines_and_utf16() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let text = format!("a:{}\nb:short\nc:with:colons and 9 more\n", generate_strong_password(1));
    let utf16 = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for input in [
        text.clone().into(),
        format!("\u{feff}{}\r\n", text.replace('\n', "\r\n\r\n")).into(),
        text.trim().into(),
        utf16,
    ] {
        assert_eq!(daemon.submit_batch(input), "accept\nrefuse too_short\naccept\n");
    }
    assert_eq!(count_submissions(&daemon), 3);
}

#[test]
fn invalid_line_is_reported_after_earlier_verdicts() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let long_text = "x".repeat(1 << 20);
    for (line, expected) in [
        ("nocolon", "no colon"),
        (":pw", "is empty"),
        ("a\0b:pw", "NUL"),
        (&format!("{long_text}:pw"), "longer than"),
    ] {
        let output =
            daemon.run_zipfctl(&["check", "--batch"], format!("a:{long_text}\n{line}\nb:later\n"));
        assert_eq!((output.exit_code, output.stdout.as_str()), (2, "refuse too_long\n"));
        assert!(output.stderr.contains("line 2") && output.stderr.contains(expected), "{output:?}");
    }
}

#[test]
fn batch_responds_to_each_line_before_reading_next() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let mut command = daemon.build_command("zipfctl");
    command.args(["check", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut verdicts = BufReader::new(child.stdout.take().unwrap()).lines();
    for account in ["a", "b"] {
        writeln!(child.stdin.as_ref().unwrap(), "{account}:short").unwrap();
        assert_eq!(verdicts.next().unwrap().unwrap(), "refuse too_short");
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn duplicate_is_counted_once_and_reuses_first_estimate() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let password = generate_strong_password(1);
    assert_eq!(
        daemon.submit_batch(format!("first:{password}\n").repeat(50)),
        "accept\n".repeat(50)
    );
    assert_eq!(count_submissions(&daemon), 1);
    daemon.submit_batch(generate_shared_batch(0..60, &password));
    daemon.write_config("threshold = 0.3");
    daemon.reload_config();
    assert_eq!(daemon.submit_password("first", &password), None);
    assert_eq!(daemon.submit_password("last", &password), Some(Popular));
}

#[test]
fn fingerprint_normalizes_unicode_and_preserves_case() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    daemon.submit_password("u", "caf\u{e9} \u{fb01}ord 93 kettle");
    daemon.submit_password("u", "cafe\u{301} fiord \u{ff19}3 kettle");
    assert_eq!(count_submissions(&daemon), 1);
    daemon.submit_password("u", "Caf\u{e9} fiord 93 kettle");
    assert_eq!(count_submissions(&daemon), 2);
}

#[test]
fn attempt_limit_refuses_voluntary_change_and_skips_popularity_for_forced_change() {
    let daemon = TestDaemon::start_high_limit_daemon("attempts_per_day = 3");
    let initial_accepted_count = daemon.get_status()["accepted"].as_u64().unwrap();
    let lines =
        String::from_iter((0..5).map(|seed| format!("u:{}\n", generate_strong_password(seed))));
    assert_eq!(
        daemon.submit_batch(lines),
        "accept\n".repeat(3) + &"refuse rate_limited\n".repeat(2)
    );
    let submit_forced = |password: &str| {
        daemon
            .submit_check(CheckRequest { kind: ChangeKind::Forced, ..create_check("u", password) })
    };
    let password = generate_strong_password(9);
    assert_eq!((submit_forced(&password), submit_forced("password123")), (None, Some(Guessable)));
    assert_eq!(daemon.submit_password("u", &generate_strong_password(0)), None);
    assert_eq!(daemon.submit_password("other", &password), None);
    assert_eq!(count_submissions(&daemon), 4);
    assert_eq!(daemon.get_status()["accepted"], initial_accepted_count + 2);

    daemon.submit_batch(generate_shared_batch(0..60, &password));
    daemon.write_config("threshold = 0.3\nattempts_per_day = 3");
    daemon.reload_config();
    assert_eq!(daemon.submit_password("last", &password), Some(Popular));
    assert_eq!(submit_forced(&password), None, "popularity was revealed past the limit");
}

#[test]
fn attempts_reset_clears_only_named_account() {
    let daemon = TestDaemon::start_high_limit_daemon("attempts_per_day = 2");
    let submit = |account, seed| daemon.submit_password(account, &generate_strong_password(seed));
    for account in ["ann", "bob"] {
        assert_eq!([1, 2, 3].map(|seed| submit(account, seed)), [None, None, Some(RateLimited)]);
    }
    let reset =
        |account| daemon.run_zipfctl(&["attempts", "reset", account, "--json"], "").parse_json();
    assert_eq!(reset("ann"), json!({ "account": "ann", "cleared_attempts": 2, "changed": true }));
    assert_eq!(reset("ann")["changed"], false);
    assert_eq!([3, 4, 5].map(|seed| submit("ann", seed)), [None, None, Some(RateLimited)]);
    assert_eq!(submit("bob", 3), Some(RateLimited));
    assert!(daemon.read_log().contains("attempts reset: account=\"ann\" count=2"));
}

#[test]
fn generated_passwords_use_second_noise_floor() {
    let daemon = TestDaemon::start_daemon("");
    let generate_lines = |indices: std::ops::Range<u64>| {
        let generate_line = |index| {
            format!(
                "u{index}:{}{}\n",
                generate_strong_password(index),
                generate_strong_password(!index)
            )
        };
        String::from_iter(indices.map(generate_line))
    };
    let output = daemon.run_zipfctl(&["check", "--batch", "--admin"], generate_lines(0..20_000));
    // The mean is 1.2. At the first floor, it would be 78.
    assert!(output.assert_success().matches("popular").count() <= 12);
    let output = daemon.submit_batch(generate_shared_batch(0..12, "x7#Qp!2vLw9$Zk4m-Rt6"));
    assert!(
        output.matches("accept").count() <= 7 && output.ends_with("refuse popular\n"),
        "{output}"
    );
}

#[test]
fn metropolis_mode_limits_popular_password_and_retry_keeps_verdict() {
    let daemon = TestDaemon::start_daemon("capacity = 20000\nmode = 'metropolis'\nmin_guesses = 0");
    daemon.submit_batch(generate_distinct_batch(0..2000));
    let output = daemon.submit_batch(generate_shared_batch(0..500, &generate_strong_password(1)));
    assert!(output.matches("accept").count() < 60, "{output}");
    // Resets are neither counted nor cached, so only the draws could change these verdicts.
    let password = generate_strong_password(2);
    daemon.submit_batch(generate_shared_batch(0..10, &password));
    let submit_resets = || {
        let lines = generate_shared_batch(500..1500, &password);
        daemon.run_zipfctl(&["check", "--batch", "--admin"], lines).assert_success()
    };
    let verdicts = submit_resets();
    assert!(
        verdicts.contains("accept") && verdicts.contains("popular") && verdicts == submit_resets()
    );
}

#[test]
fn audit_mode_counts_and_logs_without_refusing() {
    let daemon = TestDaemon::start_high_limit_daemon("enforce = false\nattempts_per_day = 2");
    assert_eq!(daemon.submit_batch("a:password123\na:short\na:third\n"), "accept\n".repeat(3));
    daemon.run_zipfctl(&["check", "--user", "b", "--admin"], "short").assert_success();
    let status = daemon.get_status();
    assert_eq!([&status["would_refuse"]["too_short"], &status["refused"]["too_short"]], [2, 0]);
    assert_eq!(status["by_kind"]["reset"]["would_refuse"]["too_short"], 1);
    assert_eq!(status["by_kind"]["change"]["would_refuse"]["rate_limited"], 1);
    assert!(daemon.read_log().contains("verdict=accept would_refuse=guessable account=\"a\""));
    assert!(daemon.run_zipfctl(&["status"], "").assert_success().contains("would refuse"));
    let metrics = daemon.run_zipfctl(&["status", "--prometheus"], "").assert_success();
    for expected in [
        "\nzipf_would_refuse_total{kind=\"reset\",reason=\"too_short\"} 1\n",
        "\nzipf_enforcing 0\n",
        "\nzipf_repeats_total 0\n",
        "\n# TYPE zipf_checks_total counter\n",
        "\n# TYPE zipf_choices gauge\n",
    ] {
        assert!(metrics.contains(expected), "{expected}: {metrics}");
    }
}

#[test]
fn account_name_cannot_forge_log_line() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let initial_log = daemon.read_log();
    daemon.submit_password("a\" kind=reset\nzipfd: \u{1b}[2J", "short");
    let expected = r#"zipfd: verdict=refuse reason=too_short account="a\" kind=reset\nzipfd: \x1b[2J" service="test" kind=voluntary"#;
    assert_eq!(daemon.read_log(), format!("{initial_log}{expected}\n"));
}

#[test]
fn reload_applies_valid_config_and_rejects_invalid_config() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    daemon.write_config("min_length = 30");
    daemon.reload_config();
    assert_eq!(daemon.submit_password("u", &generate_strong_password(1)), Some(TooShort));
    daemon.write_config("min_length = 8\nmin_lenght = 9");
    daemon.reload_config();
    assert_eq!(daemon.submit_password("u", &generate_strong_password(2)), Some(TooShort));
    let problems = daemon.create_client().get_status().unwrap().problems;
    assert!(problems[0].message.contains("line 5: unknown key `min_lenght`"), "{problems:?}");
}

#[test]
fn full_sketch_starts_larger_generation_and_keeps_previous_active() {
    let mut daemon = TestDaemon::start_daemon("capacity = 100");
    let password = generate_strong_password(1);
    daemon.submit_batch(generate_shared_batch(0..30, &password) + &generate_distinct_batch(0..71));
    daemon.stop_process(Signal::SIGTERM);
    daemon.start_process();
    let status = daemon.get_status();
    assert_eq!([&status["generation"], &status["capacity"], &status["choices"]], [2, 200, 101]);
    assert_eq!(daemon.submit_password("late", &password), Some(Popular));
}
