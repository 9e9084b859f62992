//! The real setuid `passwd`, `chpasswd` and `su`, with pam_unix storing the result.

mod requires_root {
    use nix::sys::signal::{Signal, kill};
    use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
    use nix::unistd::Pid;
    use std::io::{Read, Write};
    use std::os::unix::net::{UnixListener, UnixStream};
    use std::time::{Duration, UNIX_EPOCH};
    use std::{fs, thread};
    use zipf_tests::daemon::{PRELOADED_COUNT, wait_until};
    use zipf_tests::generators::generate_strong_password;
    use zipf_tests::namespace::{Namespace, OLD_PASSWORD};
    use zipf_tests::pam::format_module_line;
    use zipf_tests::{CommandOutput, TestDaemon};

    const WEAK: &str = "password123";
    /// The exit status of shadow's `passwd` when `pam_chauthtok` fails.
    const PASSWD_PAM_ERROR: i32 = 10;

    fn start_host(control: &str, options: &str) -> (TestDaemon, Namespace) {
        let daemon = TestDaemon::start_high_limit_daemon("");
        let host = Namespace::new(&format_module_line(control, &daemon.get_socket_path(), options));
        (daemon, host)
    }

    /// Runs `command` as `user`, who enters the old password and then `password` at every prompt.
    fn run_passwd(host: &Namespace, user: &str, command: &[&str], password: &str) -> CommandOutput {
        host.run_as_user(user, command, &[OLD_PASSWORD, password, password, password])
    }

    fn expire_password(host: &Namespace, user: &str) {
        host.run_as_root(&["chage", "-d", "0", user], "").assert_success();
    }

    #[test]
    #[ignore = "requires root"]
    fn refusal_leaves_shadow_unchanged_even_under_required() {
        for control in ["requisite", "required"] {
            let (_daemon, host) = start_host(control, "");
            let initial_shadow = host.read_shadow();
            for (password, message) in
                [(WEAK, "easy to guess"), ("x9!", "at least 8"), ("Norbrandt#77", "your name")]
            {
                let output = run_passwd(&host, "user1", &["passwd"], password);
                assert_eq!(output.exit_code, PASSWD_PAM_ERROR, "{output:?}");
                output.assert_error_contains("BAD PASSWORD");
                output.assert_error_contains(message);
                assert_eq!(host.read_shadow(), initial_shadow);
            }
        }
    }

    #[test]
    #[ignore = "requires root"]
    fn accepted_password_is_stored() {
        let (daemon, host) = start_host("requisite", "retry=3");
        let password = &generate_strong_password(1);
        let input_lines = [OLD_PASSWORD, WEAK, password, "mismatch", password, password];
        host.run_as_user("user1", &["passwd"], &input_lines).assert_success();
        assert!(host.verify_login("user1", password) && !host.verify_login("user1", OLD_PASSWORD));
        let expected = r#"verdict=accept account="user1" service="passwd" kind=voluntary"#;
        assert!(daemon.read_log().contains(expected));
    }

    #[test]
    #[ignore = "requires root"]
    fn popular_password_is_refused() {
        let (daemon, host) = start_host("requisite", "");
        daemon.write_config("");
        daemon.reload_config();
        let popular_password = &generate_strong_password(2);
        // This exceeds both noise floors of a new sketch, 4 and 7.
        for index in 0..10 {
            daemon.submit_password(&format!("other{index}"), popular_password);
        }
        let initial_shadow = host.read_shadow();
        run_passwd(&host, "user1", &["passwd"], popular_password)
            .assert_error_contains("too popular");
        assert_eq!(host.read_shadow(), initial_shadow);
    }

    #[test]
    #[ignore = "requires root"]
    fn root_reset_is_warned_and_not_counted() {
        let (daemon, host) = start_host("requisite", "retry=3");
        let output = host.run_as_root(&["chpasswd"], &format!("user1:{WEAK}\n"));
        assert!(output.exit_code == 0 && output.stderr.contains("accepted anyway"), "{output:?}");
        assert!(host.verify_login("user1", WEAK));
        let status = daemon.get_status();
        assert_eq!((&status["choices"], &status["resets"]), (&PRELOADED_COUNT.into(), &1.into()));
        assert_eq!(status["refused"]["guessable"], 0, "{status}");
        let log = daemon.read_log();
        assert!(log.contains("verdict=accept would_refuse=guessable") && !log.contains("=refuse"));
    }

    #[test]
    #[ignore = "requires root"]
    fn enforce_for_root_refuses_chpasswd_and_counts_retries_once() {
        for (option, setting) in [("enforce_for_root", ""), ("", "enforce_for_root = true")] {
            let (daemon, host) = start_host("requisite", &format!("retry=3 {option}"));
            daemon.write_config(setting);
            daemon.reload_config();
            let initial_shadow = host.read_shadow();
            let output = host.run_as_root(&["chpasswd"], &format!("user1:{WEAK}\n"));
            assert!(output.exit_code == 1 && !output.stderr.contains("anyway"), "{output:?}");
            assert_eq!(host.read_shadow(), initial_shadow);
            let status = daemon.get_status();
            assert_eq!(status["choices"], PRELOADED_COUNT + 1);
            assert_eq!(status["refused"]["guessable"], 1);
            assert_eq!(daemon.read_log().matches("verdict=refuse").count(), 1);
        }
    }

    #[test]
    #[ignore = "requires root"]
    fn old_password_variant_is_refused_with_help_text_and_not_counted() {
        let (mut daemon, host) = start_host("requisite", "retry=3 on_error=rules");
        daemon.write_config("help_text = 'Call 5551 for 100%s help.'");
        daemon.reload_config();
        let variants = ["the old one, 8 times", "THE OLD ONE, 7 TIMES", "7 timesthe old one, "];
        let assert_variants_refused = || {
            let input_lines = [&[OLD_PASSWORD][..], &variants].concat();
            let stderr = host.run_as_user("user1", &["passwd"], &input_lines).stderr;
            assert_eq!(stderr.matches("your current one").count(), 3, "{stderr}");
            stderr
        };
        assert_eq!(assert_variants_refused().matches("Call 5551 for 100%s help.").count(), 3);
        let status = daemon.get_status();
        assert_eq!(status["choices"], PRELOADED_COUNT);
        assert_eq!(status["refused"]["old_password"], 3);
        daemon.stop_process(Signal::SIGTERM);
        assert_variants_refused();
        assert!(!(daemon.read_log() + &host.drain_syslog()).contains("old one"));
    }

    #[test]
    #[ignore = "requires root"]
    fn enforced_reset_must_pass_rules_despite_invalid_key() {
        let (mut daemon, host) = start_host("requisite", "config=/etc/fallback.toml");
        daemon.stop_process(Signal::SIGTERM);
        host.write_etc_file("fallback.toml", "typo = 1\nmin_length = 15\nenforce_for_root = true");
        host.run_as_root(&["chpasswd"], "user1:q7#Vx!2mZp\n").assert_error_contains("at least 15");
        host.run_as_root(&["chpasswd"], "user1:gravel mango 41 lantern\n").assert_success();
    }

    #[test]
    #[ignore = "requires root"]
    fn su_enforces_verdict_for_expired_password() {
        let (daemon, host) = start_host("requisite", "retry=2");
        expire_password(&host, "user1");
        let password = &generate_strong_password(3);
        let input_lines = [OLD_PASSWORD, OLD_PASSWORD, WEAK, password, password];
        let output = host.run_as_user("user2", &["su", "user1", "-c", "true"], &input_lines);
        assert!(output.exit_code == 0 && output.stderr.contains("BAD PASSWORD"), "{output:?}");
        assert!(host.verify_login("user1", password) && daemon.read_log().contains("kind=forced"));
    }

    #[test]
    #[ignore = "requires root"]
    fn outage_blocks_only_voluntary_change() {
        let (mut daemon, host) = start_host("required", "retry=3");
        daemon.stop_process(Signal::SIGTERM);
        let (initial_shadow, password) = (host.read_shadow(), &generate_strong_password(4));
        run_passwd(&host, "user1", &["passwd"], password).assert_error_contains("try again later");
        assert_eq!(host.read_shadow(), initial_shadow);
        assert!(host.drain_syslog().contains("voluntary change refused: cannot connect to zipfd"));

        host.run_as_root(&["chpasswd"], &format!("user1:{password}\n")).assert_success();
        let log = host.drain_syslog();
        assert!(log.contains("reset change: accept, by the stateless rules only"), "{log}");
        assert!(!log.contains(password), "{log}");
        expire_password(&host, "user2");
        let input_lines = [OLD_PASSWORD, OLD_PASSWORD, password, password];
        host.run_as_user("user3", &["su", "user2", "-c", "true"], &input_lines).assert_success();
        assert!(host.verify_login("user1", password) && host.verify_login("user2", password));
    }

    #[test]
    #[ignore = "requires root"]
    fn forced_change_during_outage_must_pass_configured_rules() {
        let (mut daemon, host) = start_host("required", "retry=4 config=/etc/fallback.toml");
        daemon.stop_process(Signal::SIGTERM);
        host.write_etc_file("fallback.toml", "min_length = 11\nmin_lenght = 1\n");
        expire_password(&host, "user1");
        let password = &generate_strong_password(5);
        let input_lines = [OLD_PASSWORD, "q7#Vx!2mZp", WEAK, "Norbrandt#77", password, password];
        let stderr = host.run_as_user("user1", &["passwd"], &input_lines).stderr;
        assert_eq!(stderr.matches("BAD PASSWORD").count(), 3, "{stderr}");
        for message in ["at least 11", "your name", "could not be checked against"] {
            assert!(stderr.contains(message), "{stderr}");
        }
        let log = host.drain_syslog();
        assert!(log.contains("/etc/fallback.toml, line 2: unknown key"), "{log}");
        assert!(
            log.contains("forced change: refuse too_short, by the stateless rules only"),
            "{log}"
        );
        assert!(host.verify_login("user1", password));
    }

    #[test]
    #[ignore = "requires root"]
    fn keep_tokens_flag_does_not_bypass_attempt_limit_or_outage() {
        let (mut daemon, host) = start_host("requisite", "");
        daemon.write_config("threshold = 1\nattempts_per_day = 1");
        daemon.reload_config();
        let (initial_shadow, password) = (host.read_shadow(), &generate_strong_password(6));
        run_passwd(&host, "user1", &["passwd", "-k"], WEAK).assert_error_contains("BAD PASSWORD");
        run_passwd(&host, "user1", &["passwd", "-k"], password).assert_error_contains("tomorrow");
        daemon.stop_process(Signal::SIGTERM);
        run_passwd(&host, "user2", &["passwd", "-k"], password)
            .assert_error_contains("again later");
        assert_eq!(host.read_shadow(), initial_shadow);
    }

    #[test]
    #[ignore = "requires root"]
    fn refusal_that_arrives_while_passwd_is_stopped_is_enforced() {
        let daemon = TestDaemon::start_high_limit_daemon("");
        let proxy_path = daemon.get_socket_path().with_file_name("proxy.sock");
        let listener = UnixListener::bind(&proxy_path).unwrap();
        let options = "timeout=2 on_error=allow";
        let host = Namespace::new(&format_module_line("requisite", &proxy_path, options));
        let initial_shadow = host.read_shadow();
        // The proxy stops this test's `passwd` between its request and the response.
        let daemon_path = daemon.get_socket_path();
        let proxy = thread::spawn(move || {
            let (mut client, _) = listener.accept().unwrap();
            let pid = Pid::from_raw(getsockopt(&client, PeerCredentials).unwrap().pid());
            let mut upstream = UnixStream::connect(daemon_path).unwrap();
            let mut buffer = [0; 4096];
            let request_length = client.read(&mut buffer).unwrap();
            kill(pid, Signal::SIGSTOP).unwrap();
            let _resume_guard = std::mem::DropGuard::new(pid, |pid| _ = kill(pid, Signal::SIGCONT));
            wait_until("passwd is stopped", || {
                fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("T (stopped)")
            });
            upstream.write_all(&buffer[..request_length]).unwrap();
            let response_length = upstream.read(&mut buffer).unwrap();
            client.write_all(&buffer[..response_length]).unwrap();
            thread::sleep(Duration::from_millis(2500));
        });
        run_passwd(&host, "user1", &["passwd", "-k"], WEAK).assert_error_contains("BAD PASSWORD");
        assert_eq!(host.read_shadow(), initial_shadow);
        proxy.join().unwrap();
    }

    #[test]
    #[ignore = "requires root"]
    fn descriptor_limit_never_stores_refused_password() {
        let (_daemon, host) = start_host("required", "on_error=allow local_users_only");
        expire_password(&host, "user1");
        let initial_shadow = host.read_shadow();
        // 4 is the lowest limit at which the dynamic loader works.
        for limit in 4..=8 {
            let command = ["prlimit", &format!("--nofile={limit}"), "passwd"];
            let output = run_passwd(&host, "user1", &command, WEAK);
            assert_eq!(host.read_shadow(), initial_shadow, "limit {limit}: {output:?}");
            if limit == 8 {
                output.assert_error_contains("BAD PASSWORD");
            }
            host.drain_syslog();
        }
    }

    #[test]
    #[ignore = "requires root"]
    fn shadow_aging_fields_select_change_kind() {
        let (daemon, host) = start_host("requisite", "");
        let today = (UNIX_EPOCH.elapsed().unwrap().as_secs() / 86_400) as i64;
        // -1 empties the field. No result changes if the date advances during the test.
        for (user, last_change_date, max_age_days, expected_kind) in [
            ("user1", -1, 90, "voluntary"),
            ("user2", today - 90, 90, "forced"),
            ("user3", today - 88, 90, "voluntary"),
            ("user4", today + 2, 0, "voluntary"),
            ("user5", 1, -1, "voluntary"),
            ("user6", 0, -1, "forced"),
        ] {
            let fields =
                [format!("--lastday={last_change_date}"), format!("--maxdays={max_age_days}")];
            host.run_as_root(&["chage", &fields[0], &fields[1], user], "").assert_success();
            run_passwd(&host, user, &["passwd"], WEAK).assert_error_contains("BAD PASSWORD");
            let expected = format!(r#"account="{user}" service="passwd" kind={expected_kind}"#);
            assert!(daemon.read_log().contains(&expected), "{expected}: {}", daemon.read_log());
            host.drain_syslog();
        }
    }

    #[test]
    #[ignore = "requires root"]
    fn unknown_option_is_logged_and_debug_logs_no_password() {
        let (_daemon, host) = start_host("requisite", "minlen=%s%n debug");
        let password = &generate_strong_password(7);
        run_passwd(&host, "user1", &["passwd"], password).assert_success();
        let log = host.drain_syslog();
        assert!(log.contains("minlen=%s%n") && log.contains("voluntary change: accept"), "{log}");
        assert!(!log.contains(password));
    }
}
