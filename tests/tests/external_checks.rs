//! `zipfctl samba-check` and `heimdal-check`, through the protocols of those front ends.
//! `tests/system` runs the real servers.

use nix::sys::signal::Signal;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use zipf_proto::{ChangeKind, CheckRequest, RefusalReason};
use zipf_tests::daemon::{PRELOADED_COUNT, create_check};
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password,
};
use zipf_tests::namespace::require_root;
use zipf_tests::process::{find_artifact, run_command};
use zipf_tests::{CommandOutput, TestDaemon};

const STRONG: &str = "tundra-oboe-wax";
const WEAK: &str = "Summer2026!";
const BANNED: &str = "marmalade kite 47";

fn run_samba_check(
    daemon: &TestDaemon,
    options: &[&str],
    account: &str,
    password: &str,
) -> CommandOutput {
    let mut command = daemon.build_command("zipfctl");
    command.env("SAMBA_CPS_ACCOUNT_NAME", account).env("SAMBA_CPS_FULL_NAME", "Okafor, Ngozi");
    run_command(command.arg("samba-check").args(options), password)
}

fn run_heimdal_check(
    daemon: &TestDaemon,
    options: &[&str],
    principal: &str,
    password: &str,
) -> CommandOutput {
    let request = format!("principal: {principal}\nnew-password: {password}\nend\n");
    daemon.run_zipfctl(&[&["heimdal-check"], options].concat(), request)
}

/// Whether both front ends accept the password. Panics if they disagree or print it.
#[track_caller]
fn is_accepted(daemon: &TestDaemon, options: &[&str], account: &str, password: &str) -> bool {
    let samba = run_samba_check(daemon, options, account, password);
    let heimdal = run_heimdal_check(daemon, options, &format!("{account}@EXAMPLE.ORG"), password);
    assert!(!format!("{samba:?}{heimdal:?}").contains(password));
    assert_eq!(samba.exit_code == 0, heimdal.assert_success() == "APPROVED\n", "{samba:?}");
    samba.exit_code == 0
}

#[test]
fn refusal_states_reason() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let samba = run_samba_check(&daemon, &[], "u7", WEAK);
    assert!(samba.exit_code == 1 && samba.stdout.contains("too easy to guess"), "{samba:?}");
    assert_eq!(
        run_heimdal_check(&daemon, &[], "u7@EXAMPLE.ORG", WEAK).assert_success(),
        samba.stdout
    );
}

#[test]
fn one_change_counts_once_across_front_ends() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    assert!(is_accepted(&daemon, &[], "u7", STRONG));
    assert_eq!(daemon.submit_password("u7", STRONG), None);
    assert_eq!(daemon.get_status()["choices"], PRELOADED_COUNT + 1);
}

#[test]
fn password_is_accepted_until_it_is_popular() {
    // 400 acceptances set the limit at 20 or 21, which noise does not reach.
    let daemon = TestDaemon::start_daemon("capacity = 20000\nthreshold = '1/20'");
    daemon.submit_batch(generate_distinct_batch(0..400));
    let verdicts = Vec::from_iter(
        (0..24).map(|index| is_accepted(&daemon, &[], &format!("u{index}"), STRONG)),
    );
    assert!(verdicts[..5] == [true; 5] && verdicts[22..] == [false; 2], "{verdicts:?}");
}

#[test]
fn account_and_full_name_are_context_words() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    assert!(!is_accepted(&daemon, &[], "jdvorak", "jdvorak#4821"));
    assert!(run_samba_check(&daemon, &[], "u7", "Ngozi#48211").stdout.contains("your name"));
}

#[test]
fn every_byte_of_password_is_evaluated() {
    let daemon = TestDaemon::start_high_limit_daemon("min_length = 16");
    assert!(!is_accepted(&daemon, &[], "u7", STRONG));
    assert!(is_accepted(&daemon, &[], "u7", &format!("{STRONG}\r")));
    assert!(is_accepted(&daemon, &[], "u7", &format!(" {STRONG}")));
    run_samba_check(&daemon, &[], "u7", &format!("{STRONG}\n")).assert_success();

    let overlong = STRONG.repeat(70_000);
    assert!(run_samba_check(&daemon, &[], "u7", &overlong).stdout.contains("too long"));
    assert!(run_heimdal_check(&daemon, &[], "u7", &overlong).assert_success().contains("too long"));
}

#[test]
fn samba_neither_causes_nor_returns_rate_limit() {
    let daemon = TestDaemon::start_high_limit_daemon("attempts_per_day = 3");
    for seed in 0..8 {
        run_samba_check(&daemon, &[], "victim", &generate_strong_password(seed)).assert_success();
    }
    let submit = |seed| daemon.submit_password("victim", &generate_strong_password(seed));
    assert_eq!([10, 11, 12, 13].map(submit), [None, None, None, Some(RefusalReason::RateLimited)]);
    run_samba_check(&daemon, &[], "victim", &generate_strong_password(13)).assert_success();
    assert_eq!(daemon.get_status()["choices"], PRELOADED_COUNT + 12);
}

#[test]
fn exhausted_samba_budget_skips_popularity_and_is_reported() {
    let daemon = TestDaemon::start_daemon("capacity = 20000\nunverified_checks_per_day = 2");
    daemon.run_zipfctl(&["list", "add", "leak", "-"], BANNED).assert_success();
    daemon.submit_batch(generate_shared_batch(0..20, STRONG));
    for account in ["a", "b"] {
        assert!(run_samba_check(&daemon, &[], account, STRONG).stdout.contains("too popular"));
    }
    assert_eq!(daemon.get_status()["healthy"], true);
    run_samba_check(&daemon, &[], "c", STRONG).assert_success();
    assert!(run_samba_check(&daemon, &[], "c", WEAK).stdout.contains("too easy to guess"));
    assert!(run_samba_check(&daemon, &[], "c", BANNED).stdout.contains("leaked or banned"));
    let status = daemon.get_status();
    assert!(
        status["choices"] == 22
            && status["problems"].to_string().contains("unverified_checks_per_day")
    );
    let forced = CheckRequest { kind: ChangeKind::Forced, ..create_check("c", STRONG) };
    assert_eq!(daemon.submit_check(forced), Some(RefusalReason::Popular));
}

#[test]
fn rules_and_lists_apply_without_daemon() {
    let daemon = TestDaemon::new("");
    daemon.run_zipfctl(&["list", "add", "leak", "-"], BANNED).assert_success();
    assert_eq!(
        [STRONG, WEAK, BANNED].map(|password| is_accepted(&daemon, &[], "u7", password)),
        [true, false, false]
    );
    let warning = run_samba_check(&daemon, &[], "u7\nforged", STRONG).stderr;
    assert!(
        warning.contains("cannot connect to zipfd") && warning.lines().count() == 1,
        "{warning}"
    );
}

#[test]
fn corrupt_list_is_reported_and_other_rules_still_decide() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    for (name, password) in [("corrupt", "harbour quilt 71 maple"), ("valid", BANNED)] {
        daemon.run_zipfctl(&["list", "add", name, "-"], password).assert_success();
    }
    fs::write(daemon.get_path("state/lists/corrupt.list"), "").unwrap();
    for is_running in [true, false] {
        if !is_running {
            daemon.stop_process(Signal::SIGTERM);
        }
        assert_eq!(
            [STRONG, WEAK, BANNED].map(|password| is_accepted(&daemon, &[], "u7", password)),
            [true, false, false]
        );
        let warning = run_samba_check(&daemon, &[], "u7", STRONG).stderr;
        assert!(
            warning.contains("without a list") && warning.contains("the list corrupt"),
            "{warning}"
        );
    }
}

#[test]
#[ignore = "requires root"]
fn fallback_refuses_when_lists_are_not_readable_requires_root() {
    require_root();
    let directory = tempfile::tempdir().unwrap();
    fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
    let get_path = |name| directory.path().join(name);
    fs::write(get_path("zipfd.toml"), "socket = 'absent'\nstate_dir = 'state'").unwrap();
    // The build directory may be closed to other users.
    run_command(Command::new("install").arg(find_artifact("zipfctl")).arg(get_path("zipfctl")), "")
        .assert_success();
    let run_as = |uid: &str, args: &[&str]| {
        let mut command = Command::new("setpriv");
        command
            .args(["--reuid", uid])
            .arg(get_path("zipfctl"))
            .arg("--config")
            .arg(get_path("zipfd.toml"));
        run_command(command.args(args).env("SAMBA_CPS_ACCOUNT_NAME", "u7"), BANNED)
    };
    run_as("0", &["list", "add", "leak", "-"]).assert_success();
    run_as("65534", &["samba-check"]).assert_error_contains("Permission denied");
}

#[test]
fn audit_mode_refuses_nothing_without_daemon() {
    assert!(is_accepted(&TestDaemon::new("enforce = false"), &[], "u7", WEAK));
}

#[test]
fn on_error_overrides_fallback() {
    let daemon = TestDaemon::new("");
    assert!(is_accepted(&daemon, &["--on-error", "allow"], "u7", WEAK));
    assert!(!is_accepted(&daemon, &["--on-error", "deny"], "u7", STRONG));
}

#[test]
fn hung_daemon_triggers_fallback() {
    let daemon = TestDaemon::start_daemon("capacity = 1000");
    daemon.send_signal(Signal::SIGSTOP);
    let output = run_samba_check(&daemon, &[], "u7", STRONG);
    assert!(
        output.exit_code == 0 && output.stderr.contains("no response from zipfd"),
        "{output:?}"
    );
}

#[test]
fn invalid_key_is_logged_and_valid_settings_apply() {
    let daemon = TestDaemon::new("min_lenght = 9\nmin_length = 15");
    assert!(
        is_accepted(&daemon, &[], "u7", STRONG) && !is_accepted(&daemon, &[], "u7", "q7#Vx!2mZp")
    );
    assert!(run_samba_check(&daemon, &[], "u7", STRONG).stderr.contains("min_lenght"));

    std::fs::remove_file(daemon.get_path("zipfd.toml")).unwrap();
    assert!(!is_accepted(&daemon, &[], "u7", STRONG));
}

#[test]
fn malformed_request_is_never_approved() {
    let daemon = TestDaemon::new("");
    let allow = ["--on-error", "allow"];
    for request in [
        String::new(),
        format!("{STRONG}\n"),
        format!("principal: u7\nnew-password: {STRONG}"),
        format!("principal: u7\nnew-password: {STRONG}\nmore\nend\n"),
        format!("principal: \nnew-password: {STRONG}\nend\n"),
    ] {
        let output = daemon.run_zipfctl(&["heimdal-check", allow[0], allow[1]], request);
        assert!(!output.stderr.is_empty() && !output.stderr.contains(STRONG), "{output:?}");
        assert!(output.assert_success().contains("could not be checked"));
    }
    daemon.run_zipfctl(&["samba-check"], STRONG).assert_error_contains("SAMBA_CPS_ACCOUNT_NAME");
    run_samba_check(&daemon, &allow, "", STRONG).assert_error_contains("account name is empty");
}
