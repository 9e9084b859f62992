//! The check of passwords in use. `make test-system` covers sshd, login and sudo.

use nix::sys::signal::Signal;
use std::fs;
use zipf_proto::RefusalReason::{Banned, Guessable, Popular};
use zipf_proto::{
    ChangeKind, CheckRequest, LoginRequest, LoginVerdict, RefusalReason, get_current_date,
};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{PRELOADED_COUNT, create_check, create_login, wait_until};
use zipf_tests::generators::generate_strong_password;
use zipf_tests::inspect::contains_bytes;
use zipf_tests::postgres::{Fleet, wait_for_fleet};

const WEAK: &str = "Summer2026!";

/// Returns the reason of the warning, if there is one.
fn log_in(daemon: &TestDaemon, account: &str, password: &str, day: u32) -> Option<RefusalReason> {
    match daemon.submit_login(create_login(account, password, day)) {
        LoginVerdict::Continue => None,
        LoginVerdict::Warn { refusal, remaining_days: None } => Some(refusal.reason),
        verdict => panic!("{verdict:?}"),
    }
}

fn restart_daemon(daemon: &mut TestDaemon) {
    daemon.stop_process(Signal::SIGKILL);
    daemon.start_process();
}

fn count_submissions(daemon: &TestDaemon) -> u64 {
    daemon.create_client().get_status().unwrap().local_sketch.submission_count - PRELOADED_COUNT
}

/// Returns the numbers of accounts and of weak accounts.
fn get_census(daemon: &TestDaemon) -> (u64, u64) {
    let census = daemon.create_client().get_status().unwrap().logins;
    (census.account_count, census.weak.sum_counts())
}

#[test]
fn password_is_counted_once_across_days_and_restarts() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    let password = &generate_strong_password(1);
    for day in [0, 0, 1, 2, 3, 4] {
        assert_eq!(log_in(&daemon, "ann", password, day), None);
        assert_eq!(log_in(&daemon, "ann", password, day), None);
        restart_daemon(&mut daemon);
    }
    assert_eq!((count_submissions(&daemon), get_census(&daemon)), (1, (1, 0)));
    assert_eq!(daemon.get_status()["changes"], PRELOADED_COUNT);
}

#[test]
fn password_is_counted_at_login_only_if_its_change_was_not() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    let [first, second, third] = &[1, 2, 3].map(generate_strong_password);
    let log_in_after_change = |daemon: &TestDaemon, password, change_date| {
        let mut request = create_login("ann", password, 0);
        request.check.kind = ChangeKind::Login { change_date };
        daemon.submit_login(request);
        count_submissions(daemon)
    };
    let today = get_current_date();
    assert_eq!(daemon.submit_password("ann", first), None);
    restart_daemon(&mut daemon);
    assert_eq!(log_in_after_change(&daemon, first, Some(today)), 1);
    assert_eq!(log_in_after_change(&daemon, first, None), 1);

    daemon.submit_check(CheckRequest { kind: ChangeKind::Reset, ..create_check("ann", second) });
    assert_eq!(log_in_after_change(&daemon, second, Some(today)), 2);
    // A later date in the shadow entry reveals a change that bypassed PAM.
    assert_eq!(log_in_after_change(&daemon, third, Some(today + 2)), 3);

    // The second rotation erases the count, so the next login restores it.
    for expected_count in [0, 1] {
        daemon.run_zipfctl(&["rotate", "--yes"], "").assert_success();
        restart_daemon(&mut daemon);
        daemon.submit_login(create_login("ann", third, 0));
        let sketch = daemon.create_client().get_status().unwrap().local_sketch;
        assert_eq!(sketch.generation_submission_count, expected_count);
    }
}

#[test]
fn warning_is_shown_once_each_day_and_never_in_audit_mode() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    let silent_login = LoginRequest { display_deadline: None, ..create_login("ann", WEAK, 0) };
    assert_eq!(daemon.submit_login(silent_login), LoginVerdict::Continue);
    assert_eq!(
        [0, 0, 1].map(|day| log_in(&daemon, "ann", WEAK, day)),
        [Some(Guessable), None, Some(Guessable)]
    );
    restart_daemon(&mut daemon);
    assert_eq!(log_in(&daemon, "ann", WEAK, 1), None);
    for (day, config) in [(2, "login_action = 'audit'"), (3, "enforce = false")] {
        daemon.write_config(config);
        daemon.reload_config();
        assert_eq!(log_in(&daemon, "ann", WEAK, day), None);
    }
    assert_eq!(get_census(&daemon), (1, 1));
}

#[test]
fn new_list_applies_at_next_login_and_updates_census() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let password = &generate_strong_password(1);
    assert_eq!(log_in(&daemon, "ann", password, 0), None);
    let path = daemon.get_path("list.txt");
    fs::write(&path, password).unwrap();
    let add_args = ["list", "add", "breach", path.to_str().unwrap()];
    daemon.run_zipfctl(&[&add_args[..], &["--soft-ban", "0.0001"]].concat(), "").assert_success();
    assert_eq!(log_in(&daemon, "ann", password, 0), None);
    daemon.run_zipfctl(&add_args, "").assert_success();
    assert_eq!(log_in(&daemon, "ann", password, 0), Some(Banned));
    assert_eq!(get_census(&daemon), (1, 1));
    assert_eq!(log_in(&daemon, "ann", &generate_strong_password(2), 1), None);
    assert_eq!(get_census(&daemon), (1, 0));
}

#[test]
fn new_list_applies_after_restart_on_same_day() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    let password = &generate_strong_password(1);
    assert_eq!(log_in(&daemon, "ann", password, 0), None);
    restart_daemon(&mut daemon);
    daemon.run_zipfctl(&["list", "add", "breach", "-"], password).assert_success();
    assert_eq!(log_in(&daemon, "ann", password, 0), Some(Banned));
}

#[test]
fn login_is_popular_only_well_above_noise() {
    let daemon = TestDaemon::start_daemon("");
    let password = &generate_strong_password(1);
    // The floor is 10, and noise would have to add 9 or more to the first three counts.
    let reasons =
        Vec::from_iter((0..14).map(|index| log_in(&daemon, &format!("u{index}"), password, 0)));
    assert_eq!((&reasons[..3], reasons[13]), (&[None; 3][..], Some(Popular)));
    assert_eq!(log_in(&daemon, "u0", password, 1), Some(Popular));
}

#[test]
fn expiry_follows_grace_period_and_only_where_change_is_possible() {
    let mut daemon =
        TestDaemon::start_high_limit_daemon("login_action = 'expire'\nlogin_grace_days = 3");
    let describe_login = |daemon: &TestDaemon, password, day, can_change_password| match daemon
        .submit_login(LoginRequest { can_change_password, ..create_login("ann", password, day) })
    {
        LoginVerdict::Continue => "continue".into(),
        LoginVerdict::Warn { remaining_days, .. } => format!("warn {remaining_days:?}"),
        LoginVerdict::Expire(_) => "expire".to_owned(),
    };
    for (day, can_change_password, expected) in [
        (0, false, "warn None"),
        (5, false, "warn None"),
        (5, true, "warn Some(3)"),
        (5, true, "continue"),
        (7, true, "warn Some(1)"),
        (8, false, "warn Some(0)"),
        (8, true, "expire"),
    ] {
        assert_eq!(describe_login(&daemon, WEAK, day, can_change_password), expected, "day {day}");
        restart_daemon(&mut daemon);
    }
    // A change that zipfd accepts can still be abandoned at the second prompt.
    let password = &generate_strong_password(1);
    assert_eq!(daemon.submit_password("ann", password), None);
    assert_eq!(describe_login(&daemon, WEAK, 8, true), "expire");
    assert_eq!(describe_login(&daemon, password, 9, true), "continue");
    assert_eq!(describe_login(&daemon, WEAK, 10, true), "warn Some(3)");
    daemon.write_config("login_action = 'expire'\nlogin_grace_days = 1");
    daemon.reload_config();
    assert_eq!(describe_login(&daemon, WEAK, 10, true), "warn Some(1)");
}

#[test]
fn account_at_attempt_limit_is_not_expired() {
    let config = "login_action = 'expire'\nlogin_grace_days = 0\nattempts_per_day = 1";
    let daemon = TestDaemon::start_high_limit_daemon(config);
    assert!(matches!(daemon.submit_login(create_login("ann", WEAK, 0)), LoginVerdict::Expire(_)));
    assert_eq!(daemon.submit_password("ann", "password123"), Some(Guessable));
    assert_eq!(daemon.submit_login(create_login("ann", WEAK, 0)), LoginVerdict::Continue);
}

#[test]
fn guarantee_9_weak_account_is_named_only_under_setting() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let account = "=vexquil\u{1b}";
    log_in(&daemon, account, WEAK, 0);
    log_in(&daemon, "bob", &generate_strong_password(1), 0);
    for (path, bytes) in daemon.read_all_files() {
        assert!(
            !contains_bytes(&bytes, b"vexquil") && !contains_bytes(&bytes, WEAK.as_bytes()),
            "{path:?}"
        );
    }
    // Apart from its key, the weak account's row is the same as the other's.
    let database = rusqlite::Connection::open(daemon.get_path("state/state.db")).unwrap();
    let sql = "SELECT count(*) FROM (SELECT DISTINCT generation, change_date, login_date, deadline FROM account WHERE login_date)";
    assert_eq!(database.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap(), 1);
    daemon.run_zipfctl(&["weak-accounts"], "").assert_error_contains("list_weak_accounts");

    daemon.write_config("list_weak_accounts = true");
    daemon.reload_config();
    log_in(&daemon, account, WEAK, 1);
    log_in(&daemon, "bob", &generate_strong_password(1), 1);
    let output = daemon.run_zipfctl(&["weak-accounts", "--json"], "").parse_json();
    assert_eq!(output["accounts"].as_array().unwrap().len(), 1);
    assert_eq!(
        (&output["accounts"][0]["account"], &output["accounts"][0]["reason"]),
        (&account.into(), &"guessable".into())
    );
    assert!(daemon.run_zipfctl(&["weak-accounts"], "").assert_success().contains(r"=vexquil\x1b"));
    wait_until("the login is logged", || {
        daemon.read_log().contains(r#"weak login: reason=guessable account="=vexquil\x1b""#)
    });
}

#[test]
fn check_cannot_pose_as_login() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    assert!(daemon.create_client().check_password(create_login("ann", WEAK, 0).check).is_err());
    assert_eq!(count_submissions(&daemon), 0);
}

#[test]
fn fleet_counts_password_once_on_all_hosts() {
    let fleet = Fleet::new(20_000);
    let mut hosts = ["a", "b"].map(|name| fleet.enroll_and_start_host(name));
    let [first, second, third] = &[1, 2, 3].map(generate_strong_password);
    let log_in_everywhere = |hosts: &mut [TestDaemon; 2], account, password| {
        for host in hosts {
            // The fleet's deduplication would hide a second count for 24 hours.
            fleet.database.run_sql("DELETE FROM zipf.repeat");
            restart_daemon(host);
            wait_for_fleet(host);
            log_in(host, account, password, 0);
            wait_for_fleet(host);
        }
        fleet.get_counts().0
    };
    hosts[0].submit_password("other", third);
    wait_for_fleet(&hosts[0]);
    for _ in 0..2 {
        assert_eq!(log_in_everywhere(&mut hosts, "ann", first), 2);
    }
    hosts[0].submit_password("bob", second);
    wait_for_fleet(&hosts[0]);
    assert_eq!(log_in_everywhere(&mut hosts, "bob", second), 3);
    hosts[1].submit_check(CheckRequest { kind: ChangeKind::Reset, ..create_check("bob", third) });
    wait_for_fleet(&hosts[1]);
    assert_eq!(log_in_everywhere(&mut hosts, "bob", third), 4);
}

mod requires_root {
    use super::*;
    use zipf_tests::namespace::{Namespace, OLD_PASSWORD};
    use zipf_tests::pam::format_module_line;

    /// Gives `su` the lines that pam-auth-update writes, and `user1` a weak password.
    fn start_host(config: &str) -> (TestDaemon, Namespace) {
        let daemon = TestDaemon::start_high_limit_daemon(config);
        let host = Namespace::new("");
        host.write_etc_file("pam.d/chpasswd", "password required pam_unix.so\n");
        host.run_as_root(&["chpasswd"], &format!("user1:{WEAK}\n")).assert_success();
        let format_line = |control| format_module_line(control, &daemon.get_socket_path(), "");
        let stack = format!(
            "auth [success=1 default=ignore] pam_unix.so nodelay\nauth requisite pam_deny.so\nauth required pam_permit.so\n{}\
             account required pam_unix.so\n{}session required pam_permit.so\n{}password required pam_unix.so use_authtok\n",
            format_line("optional").replacen("password", "auth", 1),
            format_line("[new_authtok_reqd=ok default=ignore]").replacen("password", "account", 1),
            format_line("requisite"),
        );
        host.write_etc_file("pam.d/su", &stack);
        (daemon, host)
    }

    #[test]
    #[ignore = "requires root"]
    fn guarantee_9_su_warns_after_correct_password_and_never_fails_because_of_daemon() {
        let (mut daemon, host) =
            start_host("login_action = 'expire'\nlogin_grace_days = 0\nhelp_text = 'Call 5551.'");
        let run_su =
            |user, password| host.run_as_user("user6", &["su", user, "-c", "true"], &[password]);
        let output = run_su("user1", "password123");
        assert!(output.exit_code != 0 && !output.stderr.contains("weak"), "{output:?}");
        assert_eq!(get_census(&daemon), (0, 0));

        // On a loaded machine a login can time out, and the warning then waits for the next.
        // Standard input is no terminal, so the change is not forced.
        wait_until("su shows the warning", || {
            let output = run_su("user1", WEAK);
            assert_eq!(output.exit_code, 0, "{output:?}");
            output.stderr.contains("current password is weak")
                && output.stderr.contains("Call 5551.")
        });
        assert_eq!(run_su("user2", OLD_PASSWORD).stderr.trim(), "Password:");

        daemon.send_signal(Signal::SIGSTOP);
        run_su("user1", WEAK).assert_success();
        daemon.stop_process(Signal::SIGKILL);
        run_su("user1", WEAK).assert_success();
        assert!(!host.drain_syslog().contains("zipf"));
    }
}
