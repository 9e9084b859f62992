//! A fleet's database that is down, stalled, rate-limiting or replaced.

use nix::sys::signal::Signal;
use zipf_proto::{ChangeKind, CheckRequest, FleetStatus, RefusalReason};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{create_check, wait_until};
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password,
};
use zipf_tests::postgres::{Fleet, start_from_bundle, wait_for_fleet, wait_for_policy};
use zipf_tests::proxy::{FaultMode, Proxy};

fn get_fleet_status(host: &TestDaemon) -> FleetStatus {
    host.create_client().get_status().unwrap().fleet.unwrap()
}

#[test]
fn database_outage_falls_back_to_local_sketch_and_delivers_backlog_once() {
    let mut fleet = Fleet::new(20_000);
    let proxy = Proxy::new(fleet.database.port);
    let host = fleet.start_host(&proxy.rewrite_url(&fleet.enroll_host("a")), "capacity = 20000");
    let assert_fallback = |round: u64| {
        let password = generate_strong_password(round);
        let refusals = Vec::from_iter(
            (0..10).map(|index| host.submit_password(&format!("u{round}.{index}"), &password)),
        );
        assert_eq!(refusals[9], Some(RefusalReason::Popular));
        let status = get_fleet_status(&host);
        assert!(status.unavailable_reason.is_some() && status.pending_count == 10, "{status:?}");
    };
    let assert_backlog_delivered = |fleet: &Fleet, submission_count| {
        wait_for_fleet(&host);
        let accepted_count = host.get_status()["host"]["accepted"].as_u64().unwrap();
        assert_eq!(fleet.get_counts(), (submission_count, accepted_count));
    };
    for (round, fault_mode) in [(1, FaultMode::Stall), (2, FaultMode::DropResponses)] {
        proxy.set_fault_mode(fault_mode);
        assert_fallback(round);
        // Without the deduplication entries, only the sequence numbers prevent a second increment.
        fleet.database.run_sql("DELETE FROM zipf.repeat");
        proxy.set_fault_mode(FaultMode::Healthy);
        assert_backlog_delivered(&fleet, 10 * round);
    }
    fleet.database.crash_process();
    assert_fallback(3);
    host.run_zipfctl(&["report"], "").assert_error_contains("is unavailable");
    fleet.database.start_process();
    assert_backlog_delivered(&fleet, 30);
}

#[test]
fn restart_reports_dropped_increments_and_still_enforces_them() {
    let mut fleet = Fleet::new(20_000);
    let mut host =
        fleet.start_host(&fleet.enroll_host("a"), "capacity = 20000\nthreshold = '1/20'");
    // 400 to 430 acceptances set the limit at 20 to 22, which noise does not reach.
    host.submit_batch(generate_distinct_batch(0..400));
    wait_for_fleet(&host);
    fleet.database.crash_process();
    let password = generate_strong_password(1);
    let count_accepted = |host: &TestDaemon, indices| {
        host.submit_batch(generate_shared_batch(indices, &password)).matches("accept").count()
    };
    let accepted_count = count_accepted(&host, 0..30);
    assert!((5..=22).contains(&accepted_count), "{accepted_count}");
    host.stop_process(Signal::SIGKILL);
    fleet.database.start_process();
    for indices in [30..40, 40..45] {
        host.start_process();
        wait_for_fleet(&host);
        assert!(
            host.run_zipfctl(&["status"], "")
                .stdout
                .contains("0 increments pending; 30 were dropped")
        );
        assert_eq!(host.submit_password("other", &generate_strong_password(indices.start)), None);
        assert_eq!(count_accepted(&host, indices), 0);
        wait_for_fleet(&host);
        host.stop_process(Signal::SIGTERM);
    }
}

#[test]
fn host_past_allowance_queues_remaining_increments() {
    let fleet = Fleet::new(1000);
    let url = fleet.run_fleet_command(&["enroll", "a", "--per-hour", "7"]).assert_success();
    let host = fleet.start_host(url.trim(), "capacity = 1000");
    assert_eq!(host.submit_batch(generate_distinct_batch(0..12)).lines().count(), 12);
    wait_until("the host reports its rate limit", || {
        get_fleet_status(&host)
            .unavailable_reason
            .is_some_and(|reason| reason.contains("rate limit"))
    });
    assert_eq!((get_fleet_status(&host).pending_count, fleet.get_counts().0), (5, 7));
}

#[test]
fn one_user_cannot_exhaust_default_allowance() {
    let fleet = Fleet::new(100_000);
    let password = generate_strong_password(1);
    let other_host = fleet.enroll_and_start_host("other");
    other_host.submit_batch(generate_shared_batch(0..50, &password));
    wait_for_fleet(&other_host);
    let url = fleet.run_fleet_command(&["enroll", "a"]).assert_success();
    let host = fleet.start_host(url.trim(), "capacity = 20000\nmin_guesses = 0");

    // Each kind of flood alone exceeds the default allowance of 3,600.
    for seeds in Vec::from_iter(10..4010).chunks(200) {
        let create_checks = |is_account_verified: bool| {
            seeds.iter().map(move |&seed| {
                let account =
                    if is_account_verified { "attacker".into() } else { format!("any{seed}") };
                let check = create_check(&account, &generate_strong_password(seed));
                CheckRequest { kind: ChangeKind::Forced, is_account_verified, ..check }
            })
        };
        for is_account_verified in [true, false] {
            host.create_client().check_batch(create_checks(is_account_verified).collect()).unwrap();
        }
    }
    wait_for_fleet(&host);
    assert_eq!(host.submit_password("late", &password), Some(RefusalReason::Popular));
    assert!(!host.read_log().contains("rate limit"));
}

#[test]
fn acknowledged_increment_survives_crash_and_failover() {
    let mut fleet = Fleet::new(20_000);
    // The daemon must override these server defaults.
    fleet.database.append_config("synchronous_commit = off\nwal_writer_delay = 10s");
    fleet.database.restart_process();
    let standby = fleet.database.start_synchronous_standby();
    let url =
        format!("postgresql://127.0.0.1:{},127.0.0.1:{}/zipf", standby.port, fleet.database.port);
    let host = start_from_bundle(&fleet.write_bundle("a", &["--host-url", &url]), "");
    fleet.set_policy("min_length = 12");
    let submit_and_deliver = |indices| {
        host.submit_batch(generate_distinct_batch(indices));
        wait_for_fleet(&host);
    };
    submit_and_deliver(0..100);
    fleet.database.restart_process();
    assert_eq!(fleet.get_counts().0, 100);
    submit_and_deliver(100..200);
    fleet.database.crash_process();
    standby.run_sql("SELECT pg_promote()");
    fleet.database = standby;
    assert_eq!(fleet.get_counts().0, 200);
    submit_and_deliver(200..300);
    assert_eq!(fleet.get_counts().0, 300);
    fleet.add_list("leak", &generate_strong_password(1));
    wait_for_policy(&host, 2);
    assert_eq!(
        host.submit_password("u", &generate_strong_password(1)),
        Some(RefusalReason::Banned)
    );
}
