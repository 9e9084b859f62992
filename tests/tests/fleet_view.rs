//! What a fleet's hosts have in common besides counts: their status, totals and attempt limit.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use std::process::Command;
use zipf_proto::RefusalReason::RateLimited;
use zipf_proto::{ChangeKind, CheckRequest};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{create_check, create_login, wait_until};
use zipf_tests::generators::{generate_distinct_batch, generate_strong_password};
use zipf_tests::postgres::{Fleet, wait_for_fleet, wait_for_policy, wait_for_problem};
use zipf_tests::process::run_command;

/// Returns the value at `pointer` for each host of `fleet hosts`.
fn list_host_values(fleet: &Fleet, pointer: &str) -> Value {
    let hosts = fleet.run_fleet_command(&["hosts", "--json"]).parse_json();
    hosts.as_array().unwrap().iter().map(|host| host.pointer(pointer).cloned()).collect()
}

#[test]
fn hosts_command_shows_status_and_flags_drift() {
    let fleet = Fleet::new(1000);
    let mut hosts = [("a", ""), ("b", "help_text = 'Hilfe'"), ("c", "mode = 'metropolis'")]
        .map(|(name, config)| fleet.join_host(name, config));
    // It was set up without a public key, and its allowance leaves it with a backlog.
    let url = fleet.run_fleet_command(&["enroll", "d", "--per-hour", "1"]).assert_success();
    let mut manual_host = fleet.create_host(url.trim(), "capacity = 1000");
    std::fs::copy(hosts[0].get_path("key/site.key"), manual_host.get_path("key/site.key")).unwrap();
    manual_host.start_process();
    fleet.enroll_host("e");
    fleet.set_policy("min_length = 12");
    hosts.iter().for_each(|host| wait_for_policy(host, 1));
    wait_for_problem(&manual_host, "fleet_public_key is not set");
    manual_host.submit_batch(generate_distinct_batch(0..4));
    wait_until("the backlog is reported", || {
        manual_host.get_status();
        list_host_values(&fleet, "/status/pending_count") == json!([0, 0, 0, 3, null])
    });
    assert_eq!(list_host_values(&fleet, "/status/policy_version"), json!([1, 1, 1, 0, null]));
    assert_eq!(list_host_values(&fleet, "/status/mode")[2], "metropolis");
    assert_eq!(list_host_values(&fleet, "/status/version")[0], env!("CARGO_PKG_VERSION"));
    assert_eq!(
        list_host_values(&fleet, "/drift"),
        json!([[], [], ["settings"], ["policy"], ["no_report"]])
    );

    hosts[1].stop_process(Signal::SIGTERM);
    fleet.database.run_sql(
        r#"UPDATE zipf.host_report SET report_time = now() - interval '301 seconds',
           status = status || '{"version": "9\u001b[2J"}' WHERE host = 'b'"#,
    );
    assert_eq!(list_host_values(&fleet, "/drift")[1], json!(["no_report", "version"]));
    let text = fleet.run_fleet_command(&["hosts"]).assert_success();
    assert!(text.contains("Hosts with drift: 4 of 5") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn status_metrics_and_report_cover_all_hosts() {
    let fleet = Fleet::new(1000);
    let hosts = ["a", "b"].map(|name| fleet.join_host(name, ""));
    for (host, refusal_count) in hosts.iter().zip([2, 3]) {
        let lines = (0..refusal_count).map(|index| format!("u{refusal_count}.{index}:ab{index}\n"));
        host.submit_batch(String::from_iter(lines));
        host.submit_login(create_login(&format!("weak{refusal_count}"), "Summer2026!", 0));
    }
    let wait_for_totals = |expected: [u64; 4]| {
        wait_until("the totals arrive", || {
            let totals = &hosts[0].get_status()["fleet"]["totals"];
            let pointers =
                ["/hosts", "/changes", "/refused/too_short", "/passwords_in_use/accounts"];
            pointers.map(|pointer| totals.pointer(pointer).and_then(Value::as_u64))
                == expected.map(Some)
        });
    };
    // The second host reports without a status call.
    wait_for_totals([2, 5, 5, 2]);
    assert_eq!(hosts[0].get_status()["changes"], 2);
    let text = hosts[0].run_zipfctl(&["status"], "").stdout;
    assert!(text.contains("5 changes on 2 hosts; 5 refused"), "{text}");
    let metrics = hosts[0].run_zipfctl(&["status", "--prometheus"], "").stdout;
    for sample in [
        "zipf_fleet_hosts 2",
        r#"zipf_fleet_checks{kind="change"} 5"#,
        r#"zipf_fleet_refused{kind="change",reason="too_short"} 5"#,
        r#"zipf_refused_total{kind="change",reason="too_short"} 2"#,
        "zipf_fleet_login_accounts 2",
        r#"zipf_fleet_login_weak_accounts{reason="guessable"} 2"#,
    ] {
        assert!(metrics.lines().any(|line| line == sample), "{sample}\n{metrics}");
    }
    run_command(Command::new("promtool").args(["check", "metrics"]), &metrics).assert_success();
    wait_for_fleet(&hosts[0]);
    let report = hosts[0].run_zipfctl(&["report"], "").assert_success();
    let report = Vec::from_iter(report.split_whitespace()).join(" ");
    for expected in
        ["5 checks on the fleet's hosts", "2 of 2 accounts that logged in to the fleet's hosts"]
    {
        assert!(report.contains(expected), "{report}");
    }

    fleet.run_fleet_command(&["revoke", "b"]).assert_success();
    wait_for_totals([1, 2, 2, 1]);
}

#[test]
fn status_leaves_no_connection_open() {
    let fleet = Fleet::new(1000);
    let host = fleet.join_host("a", "");
    for args in [&["status", "--prometheus"][..], &["report"], &["attempts", "reset", "u"]] {
        host.run_zipfctl(args, "");
        // An idle session has been so since its last call. The extended idle timeout is a minute.
        wait_until("the host disconnects", || {
            let sql = "SELECT count(*) FROM pg_stat_activity WHERE usename LIKE 'zipf%'
                       AND state = 'idle' AND state_change < now() - interval '20 seconds'";
            assert_eq!(fleet.database.run_sql(sql), "0");
            fleet.database.count_host_sessions() == 0
        });
    }
    let log = std::fs::read_to_string(fleet.database.get_path("log")).unwrap();
    assert!(!log.contains("unexpected EOF") && !log.contains("reset by peer"), "{log}");
}

#[test]
fn attempt_limit_holds_across_hosts() {
    let fleet = Fleet::new(1000);
    let hosts = ["a", "b", "c"].map(|name| fleet.join_host(name, "attempts_per_day = 4"));
    let is_limited = |host: &TestDaemon, account: &str, kind, seed| {
        // This opens the connection, so that a slow handshake cannot make the check time out.
        host.run_zipfctl(&["check", "--admin", "--user", "other"], generate_strong_password(0));
        wait_for_fleet(host);
        let check = CheckRequest { kind, ..create_check(account, &generate_strong_password(seed)) };
        host.submit_check(check) == Some(RateLimited)
    };
    let results = [1, 2, 3, 4, 5, 6]
        .map(|seed| is_limited(&hosts[seed as usize % 3], "ann", ChangeKind::Voluntary, seed));
    assert_eq!(results, [false, false, false, false, true, true]);
    assert_eq!(fleet.get_counts().0, 4);
    // A duplicate is not an attempt, and a forced change is neither refused nor counted.
    assert!(!is_limited(&hosts[0], "ann", ChangeKind::Voluntary, 1));
    assert!(!is_limited(&hosts[1], "ann", ChangeKind::Forced, 7));
    assert_eq!(fleet.get_counts().0, 4);
    assert!(!is_limited(&hosts[2], "bob", ChangeKind::Voluntary, 8));

    let output = hosts[1].run_zipfctl(&["attempts", "reset", "ann"], "").assert_success();
    assert!(output.contains("Cleared 4 attempts"), "{output}");
    assert!(!is_limited(&hosts[2], "ann", ChangeKind::Voluntary, 9));

    fleet.database.run_sql("UPDATE zipf.account SET attempt_count = 4");
    assert!(is_limited(&hosts[1], "bob", ChangeKind::Voluntary, 10));
    fleet.database.run_sql("UPDATE zipf.account SET attempt_expiry = now()");
    assert!(!is_limited(&hosts[1], "bob", ChangeKind::Voluntary, 11));
}
