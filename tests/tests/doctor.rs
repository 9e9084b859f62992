//! `zipfctl doctor` and `zipfctl generate`, with private PAM directories and a private daemon.

use nix::sys::signal::Signal;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use zipf_proto::{ChangeKind, CheckRequest, Password};
use zipf_tests::daemon::{FAST_HASH_CONFIG, wait_until};
use zipf_tests::process::{create_temp_directory, find_artifact, run_command};
use zipf_tests::{CommandOutput, TestDaemon, run_zipfctl};

const UNIX_LINE: &str = "password required pam_unix.so use_authtok\n";

/// Starts a daemon, installs the module, and writes two services that include one valid stack.
fn start_host(settings: &str) -> TestDaemon {
    let mut daemon = TestDaemon::new(settings);
    set_mode(&daemon.get_path(""), 0o755);
    set_mode(&daemon.get_path("zipfd.toml"), 0o644);
    set_mode(daemon.get_socket_path().parent().unwrap(), 0o755);
    daemon.start_process();
    fs::copy(find_artifact("libpam_zipf.so"), daemon.get_path("pam_zipf.so")).unwrap();
    set_mode(&daemon.get_path("pam_zipf.so"), 0o644);
    fs::create_dir(daemon.get_path("pam.d")).unwrap();
    write_service(&daemon, "passwd", "@include common\n");
    write_service(&daemon, "sshd", "password substack common\n");
    set_module_options(&daemon, "");
    daemon
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn write_service(daemon: &TestDaemon, name: &str, text: &str) {
    let path = daemon.get_path("pam.d").join(name);
    fs::write(&path, text).unwrap();
    set_mode(&path, 0o644);
}

fn set_module_options(daemon: &TestDaemon, options: &str) {
    let text = format!(
        "password requisite {} socket={} config={} {options}\n{UNIX_LINE}",
        daemon.get_path("pam_zipf.so").display(),
        daemon.get_socket_path().display(),
        daemon.get_path("zipfd.toml").display()
    );
    write_service(daemon, "common", &text);
}

fn run_doctor(daemon: &TestDaemon, extra_args: &[&str]) -> CommandOutput {
    let directory = daemon.get_path("pam.d");
    daemon.run_zipfctl(
        &[&["doctor", "--pam-dir", directory.to_str().unwrap()], extra_args].concat(),
        "",
    )
}

/// Asserts doctor's exit status and finding codes, and returns the findings.
#[track_caller]
fn assert_findings(
    daemon: &TestDaemon,
    exit_status: i32,
    expected: &[&str],
) -> Vec<serde_json::Value> {
    let output = run_doctor(daemon, &["--json"]);
    let report = output.parse_json();
    let findings = report["findings"].as_array().unwrap();
    let actual: Vec<_> = findings.iter().map(|finding| finding["code"].as_str().unwrap()).collect();
    assert_eq!((output.exit_code, &actual[..]), (exit_status, expected), "{}", output.stdout);
    assert_eq!(report["status"], ["ok", "warning", "error"][exit_status as usize]);
    findings.clone()
}

#[track_caller]
fn assert_field_contains(finding: &serde_json::Value, key: &str, substring: &str) {
    assert!(
        finding[key].as_str().unwrap().contains(substring),
        "expected {substring:?}: {finding}"
    );
}

#[test]
fn valid_host_has_no_findings() {
    let daemon = start_host("");
    write_service(&daemon, "common.pam-old", UNIX_LINE);
    write_service(&daemon, "cron", "session required pam_unix.so\n");
    let expected = "OK: errors 0, warnings 0, PAM services checked 2\n";
    assert_eq!(run_doctor(&daemon, &[]).assert_success(), expected);
}

#[test]
fn shared_line_is_reported_once_with_services_and_fix() {
    let daemon = start_host("");
    let path = daemon.get_path("pam.d/common");
    write_service(
        &daemon,
        "common",
        &fs::read_to_string(&path).unwrap().replace(" use_authtok", ""),
    );
    let output = run_doctor(&daemon, &[]);
    let expected = format!(
        "ERROR: errors 1, warnings 0, PAM services checked 2\n\nerror: {}, line 2: pam_unix.so can \
         prompt for another password, which pam_zipf does not check\n  services: passwd, sshd\n  \
         fix: add the option `use_authtok` to pam_unix.so\n",
        path.display()
    );
    assert_eq!((output.exit_code, output.stdout), (2, expected));
}

#[test]
fn service_with_separate_stack_is_checked_and_its_name_escaped() {
    let daemon = start_host("");
    write_service(&daemon, "web\x1b[2Jmail", "password required pam_unix.so\n");
    assert_findings(&daemon, 2, &["stack_missing"]);
    assert!(!run_doctor(&daemon, &[]).stdout.contains('\x1b'));
}

#[test]
fn pam_krb5_password_change_during_auth_is_reported() {
    let daemon = start_host("");
    write_service(&daemon, "login", "@include common-auth\n");
    write_service(&daemon, "screensaver", "auth include common-auth\n");
    for options in ["minimum_uid=1000", "force_pwchange"] {
        write_service(&daemon, "common-auth", &format!("auth sufficient pam_krb5.so {options}\n"));
        let findings = assert_findings(&daemon, 1, &["stack_krb5_bypass"]);
        assert_eq!(findings[0]["services"], serde_json::json!(["login", "screensaver"]));
        assert_field_contains(&findings[0], "fix", "defer_pwchange");
    }
    write_service(&daemon, "common-auth", "auth sufficient pam_krb5.so defer_pwchange\n");
    assert_findings(&daemon, 0, &[]);
}

#[test]
fn module_options_are_checked_as_module_parses_them() {
    let daemon = start_host("");
    for (options, exit_status, expected) in [
        ("on_error=deny", 1, &["can_lock_out"][..]),
        ("on_error=deny on_error=rules", 0, &[]),
        ("on_error=deny on_error=alow", 1, &["option_ignored", "can_lock_out"]),
        ("socket=relative.sock", 1, &["option_ignored"]),
        ("socket=/nonexistent.sock", 2, &["socket_mismatch"]),
        ("config=/dev/null", 1, &["config_mismatch"]),
        ("config=/dev/null on_error=allow", 0, &[]),
    ] {
        set_module_options(&daemon, options);
        assert_findings(&daemon, exit_status, expected);
    }
}

#[test]
fn use_first_pass_on_first_line_is_error() {
    let daemon = start_host("");
    set_module_options(&daemon, "use_first_pass");
    let output = run_doctor(&daemon, &[]);
    assert!(output.exit_code == 2 && output.stdout.contains("use_first_pass"), "{output:?}");
}

#[test]
fn check_option_on_precheck_line_is_warning() {
    let daemon = start_host("");
    let stack = fs::read_to_string(daemon.get_path("pam.d/common")).unwrap();
    let module = daemon.get_path("pam_zipf.so");
    let line = format!("password requisite {} precheck retry=3 enforce_for_root", module.display());
    write_service(&daemon, "common", &format!("{line}\n{stack}"));
    let findings = assert_findings(&daemon, 1, &["option_ignored"]);
    assert_field_contains(&findings[0], "problem", "options: enforce_for_root");

    let stack = stack.replacen(" socket=", " enforce_for_root socket=", 1);
    write_service(&daemon, "common", &format!("{line}\n{stack}"));
    assert_findings(&daemon, 0, &[]);
}

#[test]
fn login_lines_are_checked() {
    let daemon = start_host("");
    let module = daemon.get_path("pam_zipf.so");
    let module = format!("{} socket={}", module.display(), daemon.get_socket_path().display());
    let auth = "auth requisite pam_unix.so; auth optional MODULE";
    for (lines, exit_status, expected) in [
        (format!("{auth}; account optional MODULE"), 0, &[][..]),
        (auth.into(), 1, &["login_check_inactive"]),
        ("auth required pam_unix.so; account optional MODULE".into(), 1, &["login_check_inactive"]),
        (
            "auth optional MODULE; auth required pam_unix.so; account optional MODULE".into(),
            1,
            &["login_check_inactive"],
        ),
        (format!("{auth}; account required MODULE"), 1, &["can_lock_out"]),
        (format!("{auth}; account optional MODULE socket=/absent"), 2, &["socket_mismatch"]),
        (
            format!("{auth}; account optional /absent/pam_zipf.so"),
            2,
            &["module_missing", "socket_mismatch"],
        ),
    ] {
        write_service(&daemon, "su", &lines.replace("; ", "\n").replace("MODULE", &module));
        assert_findings(&daemon, exit_status, expected);
    }
}

#[test]
fn policy_that_protects_nothing_is_warning() {
    let daemon = start_host("min_length = 1\nmin_guesses = 0\nthreshold = 1");
    assert_findings(&daemon, 1, &["policy_ineffective"]);
}

#[test]
fn missing_module_is_error_unless_check_is_skipped() {
    let daemon = start_host("");
    fs::remove_file(daemon.get_path("pam_zipf.so")).unwrap();
    assert_findings(&daemon, 2, &["module_missing"]);
    assert_eq!(run_doctor(&daemon, &["--stacks-only"]).exit_code, 0);
    assert_eq!(daemon.run_zipfctl(&["doctor", "--no-pam"], "").exit_code, 0);
}

#[test]
fn relative_module_path_resolves_in_libpam_directory() {
    let daemon = start_host("");
    let text = fs::read_to_string(daemon.get_path("pam.d/common")).unwrap();
    // Each `..` ascends from the module directory, so the path resolves only if that exists.
    let relative_prefix = format!("requisite {}..", "../".repeat(8));
    write_service(&daemon, "common", &text.replace("requisite ", &relative_prefix));
    assert_findings(&daemon, 0, &[]);
    write_service(&daemon, "common", &text.replace("requisite ", "requisite nonexistent"));
    assert_findings(&daemon, 2, &["module_missing"]);
}

#[test]
fn unloadable_module_is_reported_with_loader_error() {
    let daemon = start_host("");
    let path = daemon.get_path("pam_zipf.so");
    let valid_module = fs::read(&path).unwrap();
    let rename_symbol = |name: &str| {
        let mut module = valid_module.clone();
        let offset = memchr::memmem::find(&module, format!("\0{name}\0").as_bytes()).unwrap();
        module[offset + name.len()] = b'X';
        module
    };
    for (content, expected) in [
        (rename_symbol("pam_get_authtok_verify"), "undefined symbol: pam_get_authtok_verifX"),
        (rename_symbol("pam_sm_chauthtok"), "undefined symbol: pam_sm_chauthtok"),
        (vec![b'x'; 4096], "invalid ELF header"),
        (valid_module[..8192].to_vec(), "cannot load"),
    ] {
        fs::write(&path, content).unwrap();
        let findings = assert_findings(&daemon, 2, &["module_unloadable"]);
        assert_field_contains(&findings[0], "problem", expected);
    }
    // A file that another user can modify is not loaded.
    set_mode(&path, 0o664);
    assert_findings(&daemon, 2, &["permissions"]);
}

#[test]
#[ignore = "requires root"]
fn module_of_another_owner_is_not_loaded_requires_root() {
    let daemon = start_host("");
    std::os::unix::fs::chown(daemon.get_path("pam_zipf.so"), Some(65534), None).unwrap();
    assert_field_contains(
        &assert_findings(&daemon, 2, &["permissions"])[0],
        "problem",
        "not loaded",
    );
    let module_file = fs::File::open(daemon.get_path("pam_zipf.so")).unwrap();
    let mut command = Command::new(find_artifact("zipfctl"));
    let output = command.args(["doctor", "--load-module"]).stdin(module_file).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("not loaded"), "{output:?}");
}

#[test]
fn stopped_daemon_and_invalid_configuration_are_errors() {
    let mut daemon = start_host("");
    daemon.stop_process(Signal::SIGTERM);
    assert_findings(&daemon, 2, &["daemon_down"]);
    daemon.write_config("min_lenght = 8");
    assert_findings(&daemon, 2, &["settings"]);
}

#[test]
fn deleted_key_is_reported_with_its_fix() {
    let daemon = start_host("");
    fs::remove_file(daemon.get_path("key/site.key")).unwrap();
    let findings = assert_findings(&daemon, 2, &["daemon_problem"]);
    assert_field_contains(&findings[0], "fix", "restore key_file");
}

#[test]
fn corrupt_state_is_reported_with_its_fix() {
    let daemon = start_host("capacity = 20000");
    let path = daemon.get_path("state/state.db");
    let mut content = fs::read(&path).unwrap();
    // The middle of the file is in the sketch's cells.
    let offset = content.len() / 2 + 100;
    content[offset] ^= 1;
    fs::write(&path, content).unwrap();
    let findings = assert_findings(&daemon, 2, &["daemon_problem"]);
    assert_field_contains(&findings[0], "fix", "zipfctl restore");
}

#[test]
fn unwritable_log_is_reported_with_its_fix() {
    let mut daemon = start_host("");
    daemon.stop_process(Signal::SIGTERM);
    let (_, pipe_writer) = std::io::pipe().unwrap();
    daemon.start_with_stderr(daemon.build_command("zipfd"), pipe_writer.into());
    daemon.submit_password("anna", "password123");
    wait_until("doctor reports a finding", || run_doctor(&daemon, &[]).exit_code != 0);
    let findings = assert_findings(&daemon, 2, &["daemon_problem"]);
    assert_field_contains(&findings[0], "fix", "standard error");
}

#[test]
fn exhausted_budget_is_reported_with_its_fix() {
    let daemon = start_host("unverified_checks_per_day = 1");
    for account in ["anna", "ben"] {
        let password = Password::new(b"password123");
        let request =
            CheckRequest::new(account.as_bytes(), b"test", ChangeKind::Voluntary, password);
        let request = CheckRequest { is_account_verified: false, ..request };
        daemon.create_client().check_password(request).unwrap();
    }
    let findings = assert_findings(&daemon, 2, &["daemon_problem"]);
    assert_field_contains(&findings[0], "fix", "unverified_checks_per_day");
}

#[test]
fn weak_hash_in_state_is_reported_after_setting_is_removed() {
    let daemon = start_host(FAST_HASH_CONFIG);
    daemon.write_config("");
    assert_findings(&daemon, 1, &["weak_hash"]);
}

#[test]
fn changed_setting_without_reload_is_warning() {
    let daemon = start_host("");
    for (name, value) in [
        ("min_length", "30"),
        ("min_guesses", "7"),
        ("attempts_per_day", "3"),
        ("site_words", "['x']"),
        ("threshold", "0.5"),
    ] {
        daemon.write_config(&format!("{name} = {value}"));
        assert_field_contains(&assert_findings(&daemon, 1, &["daemon_stale"])[0], "problem", name);
    }
}

#[test]
fn option_that_contradicts_enforce_setting_is_warning() {
    let auditing = start_host("enforce = false");
    assert_findings(&auditing, 0, &[]);
    set_module_options(&auditing, "on_error=deny");
    assert_findings(&auditing, 1, &["can_lock_out", "audit_mismatch"]);
    set_module_options(&auditing, "audit");
    assert_findings(&auditing, 0, &[]);
    auditing.write_config("");
    assert_findings(&auditing, 1, &["daemon_stale"]);

    let enforcing = start_host("");
    set_module_options(&enforcing, "audit");
    assert_findings(&enforcing, 1, &["audit_mismatch"]);
}

#[test]
fn unsafe_mode_is_reported_and_printed_command_fixes_it() {
    let daemon = start_host("");
    let names = ["key/site.key", "key", "state", "zipfd.toml", "pam.d/common"];
    for path in
        names.map(|name| daemon.get_path(name)).into_iter().chain([daemon.get_socket_path()])
    {
        set_mode(&path, 0o777);
        let findings = assert_findings(&daemon, 2, &["permissions"]);
        let command = findings[0]["fix"].as_str().unwrap().split('`').nth(1).unwrap();
        run_command(Command::new("sh").args(["-c", command]), "").assert_success();
        assert_findings(&daemon, 0, &[]);
    }
}

#[test]
fn audit_mode_is_noted_without_finding() {
    for (settings, is_expected) in [("enforce = false", true), ("", false)] {
        let daemon = start_host(settings);
        let output = run_doctor(&daemon, &[]);
        assert_eq!(output.assert_success().contains("in audit mode"), is_expected);
    }
}

#[test]
fn database_password_in_readable_configuration_is_reported_but_not_printed() {
    let mut daemon = start_host("");
    daemon.stop_process(Signal::SIGTERM);
    for url in ["host1:hunter2@db.invalid/zipf", "host1@db.invalid/zipf?password=hunter2"] {
        daemon.write_config(&format!("fleet_url = 'postgresql://{url}'"));
        assert_findings(&daemon, 2, &["daemon_down", "permissions"]);
        assert!(!run_doctor(&daemon, &[]).stdout.contains("hunter2"));
    }
    daemon.write_config("fleet_url = 'postgresql://host1@db.invalid:5432/zipf'");
    assert_findings(&daemon, 2, &["daemon_down"]);
}

#[test]
fn corrupt_or_missing_list_is_reported_once() {
    let daemon = start_host("");
    let input_path = daemon.get_path("leaks.txt");
    fs::write(&input_path, "one leaked password\n").unwrap();
    daemon
        .run_zipfctl(&["list", "add", "leaks", input_path.to_str().unwrap()], "")
        .assert_success();
    assert_findings(&daemon, 0, &[]);
    let list_path = fs::read_dir(daemon.get_path("state/lists"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.to_string_lossy().contains("/leaks"))
        .max_by_key(|path| path.metadata().unwrap().len())
        .unwrap();
    fs::remove_file(&list_path).unwrap();
    assert_findings(&daemon, 2, &["list"]);
    fs::write(&list_path, "not a list").unwrap();
    assert_findings(&daemon, 2, &["list"]);
    // After a reload, the daemon reports the same error.
    daemon.reload_config();
    assert_findings(&daemon, 2, &["list"]);
}

#[test]
fn empty_or_absent_pam_directory_is_error() {
    let directory = create_temp_directory();
    let check_directory = |path: &Path| {
        run_zipfctl(&["doctor", "--stacks-only", "--pam-dir", path.to_str().unwrap()], "")
    };
    assert!(check_directory(directory.path()).stdout.starts_with("ERROR"));
    check_directory(&directory.path().join("absent")).assert_error_contains("cannot read");
}

#[test]
fn manual_pages_and_completions_cover_visible_commands() {
    let directory = create_temp_directory();
    run_zipfctl(&["generate", "man", directory.path().to_str().unwrap()], "").assert_success();
    let page = fs::read_to_string(directory.path().join("zipfctl-doctor.1")).unwrap();
    assert!(page.contains(r"\-\-pam\-dir") && page.contains(r"\-\-json"), "{page}");
    assert!(!directory.path().join("zipfctl-generate.1").exists());
    for shell in ["bash", "zsh", "fish"] {
        let script = run_zipfctl(&["generate", "completions", shell], "").assert_success();
        assert!(script.contains("pam-dir"));
    }
}
