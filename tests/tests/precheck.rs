//! The packaged layout, with the real `passwd`, pam_pwquality and pam_pwhistory: a precheck line
//! above those modules, and the enforcing line below them.

mod requires_root {
    use nix::sys::signal::Signal;
    use std::env::consts::ARCH;
    use std::path::PathBuf;
    use zipf_tests::daemon::PRELOADED_COUNT;
    use zipf_tests::generators::generate_strong_password;
    use zipf_tests::namespace::{Namespace, OLD_PASSWORD};
    use zipf_tests::process::find_artifact;
    use zipf_tests::{CommandOutput, TestDaemon};

    /// pam_zipf refuses it, and pam_pwquality accepts it.
    const GUESSABLE: &str = "Summer2026!";
    /// pam_pwquality refuses it, and pam_zipf accepts it.
    const PALINDROME: &str = "qzvkxjwmrbbrmwjxkvzq";

    struct Host {
        daemon: TestDaemon,
        namespace: Namespace,
    }

    impl Host {
        /// `middle_lines` go between the two pam_zipf lines. `PWQUALITY` is that module's path.
        fn new(config: &str, middle_lines: &[&str]) -> Self {
            let daemon = TestDaemon::start_high_limit_daemon(config);
            let peers = PathBuf::from(std::env::var_os("ZIPF_PEERS").expect("run `make test`"));
            let find_file = |name: &str| {
                let paths = ["usr/lib", "lib"].map(|lib| format!("{lib}/{ARCH}-linux-gnu/{name}"));
                let path = paths.iter().map(|path| peers.join(path)).find(|path| path.exists());
                path.expect("run `make pwquality`").display().to_string()
            };
            // The module recognizes its own lines by this file name.
            let module = daemon.get_path("pam_zipf.so");
            std::os::unix::fs::symlink(find_artifact("libpam_zipf.so"), &module).unwrap();
            let lines = [
                format!("requisite {} precheck retry=3", module.display()),
                middle_lines
                    .join("\npassword ")
                    .replace("PWQUALITY", &find_file("security/pam_pwquality.so")),
                format!(
                    "requisite {} use_authtok socket={} config={}",
                    module.display(),
                    daemon.get_socket_path().display(),
                    daemon.get_path("zipfd.toml").display()
                ),
            ];
            let stack = String::from_iter(lines.map(|line| format!("password {line}\n")));
            let namespace = Namespace::new(&stack);
            // A setuid program ignores LD_LIBRARY_PATH.
            let libraries = ["libcrack.so.2", "libpwquality.so.1"].map(find_file);
            namespace.write_etc_file("ld.so.preload", &libraries.join("\n"));
            namespace.write_etc_file("security/pwquality.conf", "dictcheck = 0\n");
            namespace.write_etc_file("security/opasswd", "");
            Self { daemon, namespace }
        }

        fn with_pwquality(config: &str) -> Self {
            Self::new(config, &["requisite PWQUALITY retry=3"])
        }

        fn run_passwd(&self, responses: &[&str]) -> CommandOutput {
            self.namespace.run_as_user("user1", &["passwd"], &[&[OLD_PASSWORD], responses].concat())
        }

        fn count_submissions(&self) -> u64 {
            self.daemon.get_status()["choices"].as_u64().unwrap() - PRELOADED_COUNT
        }
    }

    fn count_refusals(output: &CommandOutput) -> usize {
        output.stderr.matches("BAD PASSWORD").count()
    }

    #[test]
    #[ignore = "requires root"]
    fn three_attempts_are_shared_between_both_modules() {
        let host = Host::with_pwquality("");
        let password = &generate_strong_password(1);
        let output = host.run_passwd(&[GUESSABLE, PALINDROME, GUESSABLE, password, password]);
        assert_eq!((output.exit_code, count_refusals(&output)), (10, 3), "{output:?}");
        assert!(host.namespace.verify_login("user1", OLD_PASSWORD));

        let output = host.run_passwd(&[PALINDROME, GUESSABLE, password, password]);
        assert_eq!((output.exit_code, count_refusals(&output)), (0, 2), "{output:?}");
        assert!(output.stderr.contains("palindrome") && output.stderr.contains("easy to guess"));
        assert!(host.namespace.verify_login("user1", password));
        assert_eq!(host.daemon.read_log().matches(r#"verdict=accept account="user1""#).count(), 1);
        assert_eq!(host.count_submissions(), 2);
    }

    #[test]
    #[ignore = "requires root"]
    fn pwquality_settings_apply_and_class_rules_follow_advice() {
        let host = Host::new("", &["requisite PWQUALITY dcredit=-1"]);
        host.namespace.write_etc_file("security/pwquality.conf", "dictcheck = 0\nminlen = 11\n");
        let password = "gravel mango 41 lantern";
        let output = host.run_passwd(&["q7#Vx!2mZp", GUESSABLE, password, password]);
        assert_eq!(output.exit_code, 0, "{output:?}");
        for message in ["shorter than 11", "include each of these: digits"] {
            assert!(output.stderr.contains(message), "{output:?}");
        }
    }

    #[test]
    #[ignore = "requires root"]
    fn password_from_second_prompt_is_checked_by_lower_line() {
        // Without use_authtok, pam_pwhistory prompts for another password after it refuses one.
        let host = Host::new("", &["requisite pam_pwhistory.so remember=5 retry=2"]);
        let password = &generate_strong_password(2);
        host.run_passwd(&[password, password]).assert_success();
        let input_lines = [password, OLD_PASSWORD, OLD_PASSWORD, GUESSABLE, GUESSABLE];
        let output = host.namespace.run_as_user("user1", &["passwd"], &input_lines);
        output.assert_error_contains("already used");
        output.assert_error_contains("easy to guess");
        assert!(host.namespace.verify_login("user1", password));
    }

    #[test]
    #[ignore = "requires root"]
    fn audit_setting_records_both_modules_and_never_blocks() {
        let mut host = Host::with_pwquality("enforce = false");
        let output = host.run_passwd(&[PALINDROME, GUESSABLE, GUESSABLE]);
        assert_eq!((output.exit_code, count_refusals(&output)), (0, 1), "{output:?}");
        let log = host.daemon.read_log();
        assert!(
            log.contains("reason=pwquality") && log.contains("would_refuse=guessable"),
            "{log}"
        );
        assert_eq!(host.count_submissions(), 2);

        host.daemon.stop_process(Signal::SIGTERM);
        let input_lines = [OLD_PASSWORD, GUESSABLE, GUESSABLE];
        let output = host.namespace.run_as_user("user2", &["passwd"], &input_lines);
        assert!(output.exit_code == 0 && !output.stderr.contains("Warning"), "{output:?}");
    }

    #[test]
    #[ignore = "requires root"]
    fn root_override_is_announced_only_if_every_quality_module_passes() {
        let host = Host::new("", &["requisite PWQUALITY enforce_for_root minlen=12"]);
        let run_chpasswd =
            |password| host.namespace.run_as_root(&["chpasswd"], &format!("user1:{password}\n"));
        let output = run_chpasswd(GUESSABLE);
        assert!(output.exit_code == 1 && !output.stderr.contains("anyway"), "{output:?}");
        assert_eq!(host.daemon.read_log().matches(r#"account="user1""#).count(), 1);

        let output = run_chpasswd("password123456");
        assert_eq!((output.exit_code, output.stderr.matches("anyway").count()), (0, 1));
        assert!(host.namespace.verify_login("user1", "password123456"));
    }
}
