//! A fleet on a real PostgreSQL server: the shared sketch, and the privileges of a host's role.

use nix::sys::signal::Signal;
use std::fs;
use std::sync::Barrier;
use std::thread;
use zipf_fleet::QUERY_TIMEOUT;
use zipf_proto::{RefusalReason, SketchScope};
use zipf_tests::daemon::wait_until;
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password, generate_zipf_batch,
};
use zipf_tests::measure::measure_seconds;
use zipf_tests::postgres::{Fleet, run_psql, wait_for_fleet};
use zipf_tests::process::{find_artifact, run_command};
use zipf_tests::{TestDaemon, run_zipfctl};

/// Calls `operation` with each host and its index, concurrently.
fn run_on_hosts<T: Send>(
    hosts: &[TestDaemon],
    operation: impl Fn(usize, &TestDaemon) -> T + Sync,
) -> Vec<T> {
    let (barrier, operation) = (&Barrier::new(hosts.len()), &operation);
    thread::scope(|scope| {
        let threads = Vec::from_iter(hosts.iter().enumerate().map(|(index, host)| {
            scope.spawn(move || {
                barrier.wait();
                operation(index, host)
            })
        }));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Returns the first reason for unavailability that is not a timeout.
fn wait_for_rejection(host: &TestDaemon) -> String {
    let mut reason = None;
    wait_until("the database rejects the host", || {
        let fleet = host.create_client().get_status().unwrap().fleet.unwrap();
        reason = fleet.unavailable_reason.filter(|reason| !reason.contains("timed out"));
        reason.is_some()
    });
    reason.unwrap()
}

/// Returns whether the password was accepted, or `None` if the check took so long that the local
/// sketch may have decided it. `host` must be connected, and is so again afterwards.
fn submit_to_fleet(host: &TestDaemon, account: &str, password: &str) -> Option<bool> {
    let (seconds, refusal) = measure_seconds(|| host.submit_password(account, password));
    if seconds < QUERY_TIMEOUT.as_secs_f64() {
        return Some(refusal.is_none());
    }
    wait_for_fleet(host);
    None
}

#[test]
fn twenty_hosts_share_limit_and_deduplication() {
    let fleet = Fleet::new(20_000);
    let start_host = |index| {
        fleet.start_host(
            &fleet.enroll_host(&format!("h{index}")),
            "capacity = 500\nthreshold = '1/20'",
        )
    };
    let hosts = Vec::from_iter((0..20).map(start_host));
    hosts[0].submit_batch(generate_distinct_batch(0..400));
    hosts.iter().for_each(wait_for_fleet);

    let verdicts = run_on_hosts(&hosts, |_, host| {
        submit_to_fleet(host, "roamer", &generate_strong_password(0))
    });
    assert!(verdicts.contains(&Some(true)) && !verdicts.contains(&Some(false)), "{verdicts:?}");
    assert_eq!(fleet.get_counts().0, 401);

    for round in 1..4 {
        let password = generate_strong_password(round);
        let submit_four = |host_index, host: &TestDaemon| {
            [0, 1, 2, 3].map(|index| {
                submit_to_fleet(host, &format!("u{round}.{host_index}.{index}"), &password)
            })
        };
        let verdicts = run_on_hosts(&hosts, submit_four).concat();
        let [accepted_count, refused_count] = [true, false].map(|is_accepted| {
            verdicts.iter().filter(|&&verdict| verdict == Some(is_accepted)).count()
        });
        // It is a 20th of at most 641 acceptances.
        let limit = hosts[0].get_status()["limit"].as_u64().unwrap() as usize;
        wait_for_fleet(&hosts[0]);
        assert!(
            (1..=limit).contains(&accepted_count) && refused_count > 0 && limit <= 33,
            "{accepted_count} accepted and {refused_count} refused, with a limit of {limit}"
        );
    }
    assert_eq!(fleet.get_counts().0, 401 + 3 * 80);
    assert!(!fs::read_to_string(fleet.database.get_path("log")).unwrap().contains("deadlock"));
}

/// Returns a host's call for one stream, with a new password for each of `sequence_numbers`.
fn format_call(sequence_numbers: &str, accepted_count: u64) -> String {
    format!(
        "SELECT cardinality(estimates) FROM zipf.count_submissions(2, NULL, sha256('key'), 8, 1, 7, {accepted_count}, NULL,
            ARRAY{sequence_numbers}::bigint[], array(SELECT sha256(random()::text::bytea) FROM generate_series(1, 9)),
            array_fill(substr(sha256('tag'), 1, 16), ARRAY[9]), array_fill(0, ARRAY[9]),
            array_fill(substr(sha256('account'), 1, 16), ARRAY[9]), NULL, NULL);\n"
    )
}

#[test]
fn host_role_has_only_entry_points_and_rate_limit_survives_rollback() {
    let fleet = Fleet::new(1000);
    let url =
        fleet.run_fleet_command(&["enroll", "web-1.example", "--per-hour", "10"]).assert_success();
    let run_as_host = |sql: &str| run_psql(url.trim(), sql);
    let sql = "SELECT oid::regclass FROM pg_class WHERE relnamespace = 'zipf'::regnamespace AND relkind IN ('r', 'p', 'S')";
    let relations = fleet.database.run_sql(sql);
    assert!(relations.lines().count() >= 10);
    for relation in relations.lines() {
        for statement in ["SELECT * FROM", "DELETE FROM"] {
            run_as_host(&format!("{statement} {relation}"))
                .assert_error_contains("permission denied");
        }
        let sql = format!(
            "SELECT has_table_privilege('{relation}', 'INSERT, UPDATE, TRUNCATE, TRIGGER')"
        );
        assert_eq!(run_as_host(&sql).assert_success(), "f\n");
    }
    let sql = "SELECT proname FROM pg_proc WHERE pronamespace = 'zipf'::regnamespace AND has_function_privilege(oid, 'EXECUTE') ORDER BY 1";
    assert_eq!(
        run_as_host(sql).assert_success(),
        "count_choices\ncount_submissions\npoll_fleet\nread_list_chunk\nreset_attempts\n"
    );
    run_as_host("CREATE TABLE zipf.mine ()").assert_error_contains("permission denied");

    assert_eq!(run_as_host(&format_call("[1, 2, 3]", 1_000_000)).assert_success(), "3\n");
    assert_eq!(fleet.get_counts(), (3, 3));
    // A sequence number that the stream has passed is not counted, whatever its fingerprint.
    assert_eq!(run_as_host(&format_call("[2, 3]", 1_000_000)).assert_success(), "2\n");
    let rolled_back = format!("BEGIN; {} ROLLBACK;\n", format_call("[4, 5, 6]", 0));
    assert_eq!(run_as_host(&rolled_back.repeat(3)).assert_success(), "3\n2\n0\n");
    assert_eq!(run_as_host(&format_call("[4]", 1_000_000)).assert_success(), "0\n");
    assert_eq!(fleet.get_counts(), (3, 3));
}

#[test]
fn mismatched_key_hash_or_schema_is_reported() {
    let fleet = Fleet::new(1000);
    let first = fleet.enroll_and_start_host("first");
    let mut other_key = fleet.create_host(&fleet.enroll_host("other-key"), "capacity = 1000");
    fs::remove_file(other_key.get_path("key/site.key")).unwrap();
    other_key.start_process();
    assert!(wait_for_rejection(&other_key).contains("wrong key"));
    assert_eq!(other_key.submit_password("u", "short"), Some(RefusalReason::TooShort));
    assert!(other_key.read_log().contains("wrong key"));
    assert_eq!(other_key.run_zipfctl(&["status"], "").exit_code, 1);

    let mut other_hash = fleet.create_host("postgresql://unused", "");
    let url = fleet.enroll_host("other-hash");
    other_hash.write_config(&format!("capacity = 1000\nhash_memory_kib = 16\nfleet_url = {url:?}"));
    other_hash.start_process();
    assert!(wait_for_rejection(&other_hash).contains("hash_memory_kib = 8 and hash_passes = 1"));
    assert_eq!(fleet.get_counts().0, 0);

    fleet.database.run_sql("UPDATE zipf.site SET version = 3");
    assert!(wait_for_rejection(&first).contains("schema 3"));
    fleet.run_fleet_command(&["hosts"]).assert_error_contains("schema 3");
}

#[test]
fn owner_enrolls_lists_revokes_rotates_and_resets() {
    let fleet = Fleet::new(1000);
    let is_changed = |args: &[&str]| fleet.run_change_command(args);
    assert!(!is_changed(&["init"]));
    fleet
        .run_fleet_command(&["enroll", "x'; DROP SCHEMA zipf; --"])
        .assert_error_contains("a host name must be");
    let other_database = fleet.database.get_owner_url().replace("/zipf", "/postgres");
    run_zipfctl(&["fleet", "hosts", "--url", &other_database], "")
        .assert_error_contains("fleet init");
    let mut without_password = std::process::Command::new(find_artifact("zipfctl"));
    let url = format!("postgresql://fleet_owner@127.0.0.1:{}/zipf", fleet.database.port);
    without_password.args(["fleet", "hosts", "--url", &url]).env_remove("PGPASSWORD");
    run_command(&mut without_password, "").assert_error_contains("PGPASSWORD");

    let password_file = fleet.database.get_path("password");
    let url = fleet.run_fleet_command(&[
        "enroll",
        "a",
        "--password-file",
        password_file.to_str().unwrap(),
    ]);
    let (url, password) = (url.assert_success(), fs::read_to_string(&password_file).unwrap());
    let host_a = fleet.start_host(
        url.trim(),
        &format!("capacity = 1000\nfleet_password_file = {password_file:?}"),
    );
    assert!(fleet.run_fleet_command(&["enroll", "a"]).assert_success().contains(password.trim()));
    let host_b = fleet.enroll_and_start_host("b");
    host_a.submit_batch(generate_distinct_batch(0..21));
    wait_for_fleet(&host_a);
    let hosts = fleet.run_fleet_command(&["hosts", "--json"]).parse_json();
    assert_eq!([&hosts[0]["choices"], &hosts[0]["per_hour"], &hosts[1]["choices"]], [21, 3600, 0]);

    let enroll_again = ["enroll", "a", "--password-file", password_file.to_str().unwrap()];
    assert_eq!(fleet.run_fleet_command(&enroll_again).assert_success(), url);
    assert!(!is_changed(&enroll_again));
    assert_eq!([is_changed(&["revoke", "a"]), is_changed(&["revoke", "a"])], [true, false]);
    assert!(wait_for_rejection(&host_a).contains("authentication failed"));
    let database_log = fs::read_to_string(fleet.database.get_path("log")).unwrap();
    for text in [host_a.read_log(), host_a.get_status().to_string(), database_log, url] {
        assert!(!text.contains(password.trim()));
    }

    let get_generation_and_count = || {
        wait_for_fleet(&host_b);
        let status = host_b.get_status();
        [status["generation"].clone(), status["choices"].clone()]
    };
    fleet.run_fleet_command(&["rotate"]).assert_success();
    fleet
        .run_fleet_command(&["rotate"])
        .assert_error_contains("21 submissions, and retains one of 0: add --yes");
    assert_eq!(get_generation_and_count(), [2, 21]);
    host_b.submit_batch(generate_distinct_batch(100..105));
    wait_for_fleet(&host_b);
    fleet.run_fleet_command(&["rotate", "--yes"]).assert_success();
    assert_eq!(get_generation_and_count(), [3, 5]);
    fleet.run_fleet_command(&["reset", "--yes"]).assert_success();
    assert_eq!(get_generation_and_count(), [4, 0]);
}

#[test]
fn full_generation_rotates_and_false_positive_rate_holds_in_both_modes() {
    let fleet = Fleet::new(1024);
    let hosts = ["threshold", "metropolis"].map(|mode| {
        fleet.start_host(
            &fleet.enroll_host(mode),
            &format!("capacity = 9000\nmin_guesses = 0\nmode = '{mode}'"),
        )
    });
    let password = generate_strong_password(1);
    hosts[0]
        .submit_batch(generate_shared_batch(0..200, &password) + &generate_distinct_batch(0..2600));
    wait_for_fleet(&hosts[0]);
    for host in &hosts {
        let status = host.get_status();
        assert_eq!(
            [&status["generation"], &status["capacity"], &status["choices"]],
            [2, 2048, 2800]
        );
        let count_popular = |lines: String| {
            host.run_zipfctl(&["check", "--batch", "--admin"], lines)
                .assert_success()
                .matches("popular")
                .count()
        };
        assert!(count_popular(generate_shared_batch(1000..1200, &password)) > 150);
        // 0.5% is 20.
        assert!(count_popular(generate_distinct_batch(10_000..14_000)) <= 55);
    }
    for generation in
        hosts[1].create_client().get_sketch_stats(SketchScope::Site).unwrap().generations
    {
        assert_eq!(
            generation.estimate_histogram.iter().sum::<u32>(),
            generation.submission_count as u32 + 100
        );
    }
}

#[test]
fn population_spread_over_hosts_matches_single_host_report() {
    let fleet = Fleet::new(100_000);
    let mut hosts = ["a", "b", "c"].map(|name| fleet.enroll_and_start_host(name));
    let batch = generate_zipf_batch(30_000, 1);
    run_on_hosts(&hosts, |index, host| {
        host.submit_batch(String::from_iter(batch.split_inclusive('\n').skip(index).step_by(3)));
        wait_for_fleet(host);
    });
    let standalone = TestDaemon::start_daemon("capacity = 100000");
    standalone.submit_batch(&batch);
    let [actual, expected] = [&hosts[0], &standalone]
        .map(|daemon| daemon.run_zipfctl(&["report", "--json"], "").parse_json());
    let compute_relative_error = |key: &str| {
        (actual["zipf"][key].as_f64().unwrap() / expected["zipf"][key].as_f64().unwrap() - 1.0)
            .abs()
    };
    assert!(
        compute_relative_error("n") < 0.4 && compute_relative_error("s") < 0.08,
        "{actual}\n{expected}"
    );

    let accepted_count =
        hosts.iter().map(|host| host.get_status()["host"]["accepted"].as_u64().unwrap()).sum();
    hosts.iter_mut().for_each(|host| assert!(host.stop_process(Signal::SIGTERM).success()));
    wait_until("every acceptance arrives", || fleet.get_counts() == (30_000, accepted_count));
}
