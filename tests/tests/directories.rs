//! The OpenLDAP plug-in in a real slapd, and the daemon's support for directories and applications.
//! `tests/system/directories` runs all three servers from their packages.

use nix::sys::signal::Signal;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use zipf_proto::{ChangeKind, CheckRequest, RefusalReason};
use zipf_tests::daemon::{PRELOADED_COUNT, create_check};
use zipf_tests::generators::{generate_shared_batch, generate_strong_password};
use zipf_tests::namespace::require_root;
use zipf_tests::process::{find_artifact, run_command};
use zipf_tests::slapd::{
    HELP_DESK, INITIAL_PASSWORD, SUFFIX, Slapd, SlapdOptions, format_dn, format_user_entry,
};
use zipf_tests::{CommandOutput, TestDaemon};

const STRONG: &str = "tundra-oboe-wax";
const WEAK: &str = "Summer2026!";
const BANNED: &str = "marmalade kite 47";
const POPULAR: &str = "gravel tulip owl";

fn count_new_submissions(daemon: &TestDaemon) -> u64 {
    daemon.get_status()["choices"].as_u64().unwrap() - PRELOADED_COUNT
}

/// Starts a daemon that refuses [`POPULAR`] and [`BANNED`].
fn start_daemon_with_refusals() -> TestDaemon {
    let daemon = TestDaemon::start_high_limit_daemon("");
    daemon.submit_batch(generate_shared_batch(0..2000, POPULAR));
    daemon.run_zipfctl(&["list", "add", "leaks", "-"], BANNED).assert_success();
    daemon
}

fn start_directory(config: &str) -> (TestDaemon, Slapd) {
    let daemon = TestDaemon::start_high_limit_daemon(config);
    let slapd = Slapd::start_server(&daemon, SlapdOptions::default());
    (daemon, slapd)
}

fn change_own_password(slapd: &Slapd, user: &str, password: &str) -> Result<(), String> {
    slapd.change_password((user, INITIAL_PASSWORD), user, password)
}

#[track_caller]
fn assert_refused(result: Result<(), String>, expected_text: &str) {
    assert!(result.as_ref().is_err_and(|message| message.contains(expected_text)), "{result:?}");
}

#[test]
fn ldappasswd_shows_the_reason_and_stores_only_an_accepted_password() {
    let (daemon, slapd) = start_directory("");
    assert_refused(change_own_password(&slapd, "user1", WEAK), "(19): The password is too easy");
    assert_refused(change_own_password(&slapd, "user1", "Norbrandt#4821"), "your name");
    assert_refused(
        change_own_password(&slapd, "user1", &format!("{{CLEARTEXT}}{WEAK}")),
        "too easy",
    );
    assert_eq!(change_own_password(&slapd, "user1", STRONG), Ok(()));
    slapd.run_client("ldapwhoami", ("user1", STRONG), &[], "").assert_success();
    assert!(daemon.read_log().contains("openldap"), "{}", daemon.read_log());
}

#[test]
fn denied_operations_on_other_entries_use_no_attempts_and_adds_are_not_counted() {
    let (daemon, slapd) = start_directory("attempts_per_day = 2");
    let requester = ("user2", INITIAL_PASSWORD);
    for index in 0..3 {
        let entry = format_user_entry(&format!("new{index}"), STRONG);
        slapd
            .run_client("ldapadd", requester, &[], &entry)
            .assert_error_contains("Insufficient access");
        slapd.run_client("ldapadd", (HELP_DESK, INITIAL_PASSWORD), &[], &entry).assert_success();
    }
    let entry = format_user_entry("new3", WEAK);
    slapd
        .run_client("ldapadd", (HELP_DESK, INITIAL_PASSWORD), &[], &entry)
        .assert_error_contains("too easy");
    assert_eq!(count_new_submissions(&daemon), 0);

    for seed in 0..3 {
        assert_refused(
            slapd.change_password(requester, "user1", &generate_strong_password(seed)),
            "Insufficient access",
        );
    }
    assert_eq!(daemon.submit_password("user1", STRONG), None);
    assert_eq!(change_own_password(&slapd, "user1", STRONG), Ok(()));
}

#[test]
fn one_change_counts_once_across_front_ends_unless_its_realm_is_separate() {
    for (config, expected_count) in [
        ("", 1),
        ("separate_realms = ['Example.Org']", 2),
        ("separate_realms = ['lab.org', 'example.org']", 3),
    ] {
        let (daemon, slapd) = start_directory(config);
        assert_eq!(daemon.submit_password("user1", STRONG), None);
        let request = format!("principal: user1@EXAMPLE.ORG\nnew-password: {STRONG}\nend\n");
        assert_eq!(daemon.run_zipfctl(&["heimdal-check"], request).assert_success(), "APPROVED\n");
        assert_eq!(slapd.change_password(("user1", INITIAL_PASSWORD), "USER1", STRONG), Ok(()));
        daemon
            .run_zipfctl(&["check", "--user", "user1", "--realm", "LAB.ORG"], STRONG)
            .assert_success();
        assert_eq!(count_new_submissions(&daemon), expected_count, "{config}");
    }
}

#[test]
fn attempts_of_a_separate_realm_are_limited_and_reset_separately() {
    let daemon =
        TestDaemon::start_high_limit_daemon("attempts_per_day = 1\nseparate_realms = ['LAB.ORG']");
    let submit_in_lab = |seed| {
        daemon.submit_check(
            create_check("ann", &generate_strong_password(seed)).with_realm(b"LAB.ORG"),
        )
    };
    assert_eq!([submit_in_lab(0), submit_in_lab(1)], [None, Some(RefusalReason::RateLimited)]);
    assert_eq!(daemon.submit_password("ann", STRONG), None);
    daemon.run_zipfctl(&["attempts", "reset", "ann@LAB.ORG"], "").assert_success();
    assert_eq!(submit_in_lab(1), None);
}

#[test]
fn slapd_applies_the_stateless_rules_until_the_daemon_returns() {
    let mut daemon = start_daemon_with_refusals();
    let slapd = Slapd::start_server(&daemon, SlapdOptions::default());
    daemon.stop_process(Signal::SIGTERM);
    assert_refused(change_own_password(&slapd, "user1", WEAK), "too easy to guess");
    assert_eq!(change_own_password(&slapd, "user1", BANNED), Ok(()));
    daemon.start_process();
    assert_refused(change_own_password(&slapd, "user2", BANNED), "leaked or banned");
}

#[test]
fn preview_applies_rules_and_lists_and_neither_records_nor_reveals_anything() {
    let daemon = start_daemon_with_refusals();
    let (initial_count, initial_log) = (count_new_submissions(&daemon), daemon.read_log());
    let run_preview = |args: &[&str], input: &str| {
        daemon.run_zipfctl(&[&["check", "--no-count"], args].concat(), input)
    };
    let output = run_preview(&["--json"], BANNED);
    assert_eq!((output.exit_code, &output.parse_json()["reason"]), (1, &"banned".into()));
    assert!(
        run_preview(&["--real-name", "Ngozi Okafor"], "Okafor#4821")
            .stdout
            .starts_with("refuse site_word")
    );
    assert_eq!(run_preview(&["--user", "ann"], POPULAR).assert_success(), "accept\n");
    let lines =
        format!(":{WEAK}\nnorbrandt:Norbrandt#4821\n{}", format!("ann:{POPULAR}\n").repeat(30));
    let expected = format!("refuse guessable\nrefuse site_word\n{}", "accept\n".repeat(30));
    assert_eq!(run_preview(&["--batch"], &lines).assert_success(), expected);
    assert_eq!((count_new_submissions(&daemon), daemon.read_log()), (initial_count, initial_log));

    run_preview(&["--admin"], STRONG).assert_error_contains("cannot be used with");
    run_preview(&["--batch", "--user", "ann"], "").assert_error_contains("cannot be used with");
    let preview = CheckRequest { kind: ChangeKind::Preview, ..create_check("ann", STRONG) };
    let error =
        daemon.create_client().check_batch(vec![preview, create_check("ann", STRONG)]).unwrap_err();
    assert!(error.to_string().contains("both previews and changes"), "{error}");
}

#[test]
#[ignore = "requires root"]
fn requires_root_directory_user_may_submit_resets_and_nothing_administrative() {
    require_root();
    let daemon = TestDaemon::start_high_limit_daemon("directory_users = ['60001']");
    // The clients cannot enter the build directory.
    let socket_path = daemon.get_socket_path();
    let (program, config) =
        (socket_path.with_file_name("zipfctl"), socket_path.with_file_name("zipfd.toml"));
    fs::copy(find_artifact("zipfctl"), &program).unwrap();
    fs::copy(daemon.get_path("zipfd.toml"), &config).unwrap();
    std::os::unix::fs::chown(&socket_path, None, Some(60000)).unwrap();
    for path in [socket_path.parent().unwrap(), &socket_path, &program, &config] {
        fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
    }
    let run_as = |(uid, gid), args: &[&str]| {
        run_command(
            Command::new(&program).uid(uid).gid(gid).arg("--config").arg(&config).args(args),
            STRONG,
        )
    };
    let (directory_user, group_member, other_user) =
        ((60001, 60001), (60002, 60000), (60003, 60003));
    let reset_args = ["check", "--admin", "--user", "ann"];
    run_as(directory_user, &reset_args).assert_success();
    run_as(directory_user, &["attempts", "reset", "ann"]).assert_error_contains("root");
    run_as(group_member, &["check", "--no-count"]).assert_success();
    run_as(group_member, &reset_args).assert_error_contains("check a reset");
    run_as(other_user, &["check", "--no-count"]).assert_error_contains("is not allowed");
}

/// Returns doctor's findings and notes about plug-ins, as `code: text`.
fn list_plugin_results(output: CommandOutput) -> Vec<String> {
    let report = output.parse_json();
    let items = ["findings", "notes"].into_iter().flat_map(|key| report[key].as_array().unwrap());
    let format_item = |item: &serde_json::Value| {
        let text = item["problem"].as_str().or(item["message"].as_str()).unwrap();
        format!("{}: {text}", item["code"].as_str().unwrap())
    };
    items
        .map(format_item)
        .filter(|line| line.starts_with("plugin_") || line.starts_with("server_"))
        .collect()
}

/// Asserts that each result contains the corresponding text.
#[track_caller]
fn assert_results(results: &[String], expected_texts: &[&str]) {
    let is_match = results.iter().zip(expected_texts).all(|(result, text)| result.contains(text));
    assert!(is_match && results.len() == expected_texts.len(), "{results:#?}");
}

#[test]
fn doctor_reports_what_bypasses_openldap() {
    let (daemon, slapd) = start_directory("");
    let search_path = slapd.build_search_path();
    let run_doctor = || {
        let mut command = daemon.build_command("zipfctl");
        list_plugin_results(run_command(
            command.args(["doctor", "--no-pam", "--json"]).env("PATH", &search_path),
            "",
        ))
    };
    let root_dn = format_dn("root");
    assert_results(&run_doctor(), &[&root_dn]);
    for (level, expected_text) in [(1, "accepts pre-hashed values"), (0, "disables quality checks")]
    {
        let change =
            format!("dn: cn=policy,{SUFFIX}\nreplace: pwdCheckQuality\npwdCheckQuality: {level}\n");
        slapd.run_client("ldapmodify", ("root", INITIAL_PASSWORD), &[], &change).assert_success();
        assert_results(&run_doctor(), &[expected_text, &root_dn]);
    }
    fs::remove_file(slapd.get_path("libzipf_openldap.so")).unwrap();
    assert!(run_doctor()[0].contains("libzipf_openldap.so"), "{:?}", run_doctor());
}

#[test]
fn doctor_follows_the_kdc_profile() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    fs::create_dir(daemon.get_path("conf.d")).unwrap();
    for name in ["kerberos", "openldap"] {
        fs::copy(find_artifact(&format!("libzipf_{name}.so")), daemon.get_path(name)).unwrap();
        fs::set_permissions(daemon.get_path(name), Permissions::from_mode(0o644)).unwrap();
    }
    let profile = format!(
        "includedir {}\n[realms]\nA = {{\nmodule = zipf:/x\n}}",
        daemon.get_path("conf.d").display()
    );
    fs::write(daemon.get_path("kdc.conf"), profile).unwrap();
    let format_module = |name| format!("module = zipf:{}", daemon.get_path(name).display());
    for (relations, expected_texts) in [
        (format_module("kerberos"), &["plugin_bypasses"][..]),
        (format!("# {}", format_module("kerberos")), &["plugin_available"]),
        (format_module("absent"), &["accepts every password", "plugin_bypasses"]),
        (format_module("openldap"), &["plugin_unloadable", "plugin_bypasses"]),
        (
            format_module("kerberos") + "\nenable_only = dict",
            &["plugin_disabled", "plugin_bypasses"],
        ),
        (format_module("kerberos") + "\ndisable = zipf", &["plugin_disabled", "plugin_bypasses"]),
    ] {
        fs::write(
            daemon.get_path("conf.d/zipf.conf"),
            format!("[plugins]\npwqual = {{\n{relations}\n}}\n"),
        )
        .unwrap();
        let mut command = daemon.build_command("zipfctl");
        command
            .env("KRB5_KDC_PROFILE", daemon.get_path("kdc.conf"))
            .env("KRB5_CONFIG", "/dev/null");
        let output = run_command(command.args(["doctor", "--no-pam", "--json"]), "");
        assert_results(&list_plugin_results(output), expected_texts);
    }
}
