//! Drop-ins, `zipfctl config`, and the idempotence that configuration management relies on.

use serde_json::json;
use std::fs;
use zipf_proto::RefusalReason;
use zipf_tests::TestDaemon;

fn write_drop_in(daemon: &TestDaemon, name: &str, text: &str) {
    let directory = daemon.get_path("zipfd.toml.d");
    fs::create_dir_all(&directory).unwrap();
    fs::write(directory.join(name), text).unwrap();
}

#[test]
fn drop_ins_apply_in_name_order_and_show_their_source() {
    let daemon = TestDaemon::start_high_limit_daemon("min_length = 9\nattempts_per_day = 7");
    write_drop_in(&daemon, "20-team.toml", "\u{feff}min_length = 15\r\n");
    write_drop_in(&daemon, "10-site.toml", "min_length = 12\nsite_words = ['initech']");
    for ignored_name in ["30-old.toml.bak", ".40-partial.toml"] {
        write_drop_in(&daemon, ignored_name, "not TOML");
    }
    daemon.run_zipfctl(&["config", "check"], "").assert_success();
    let settings = &daemon.run_zipfctl(&["config", "show", "--json"], "").parse_json()["settings"];
    for (key, value, source) in [
        ("min_length", json!(15), Some("zipfd.toml.d/20-team.toml")),
        ("site_words", json!(["initech"]), Some("zipfd.toml.d/10-site.toml")),
        ("attempts_per_day", json!(7), Some("zipfd.toml")),
        ("min_old_distance", json!(5), None),
    ] {
        let source = source.map(|name| daemon.get_path(name));
        assert_eq!(settings[key], json!({ "value": value, "source": source, "supersedes": null }));
    }
    daemon.reload_config();
    assert_eq!(daemon.submit_password("ann", "q7#Vx!2mZp-4kR"), Some(RefusalReason::TooShort));
}

#[test]
fn shown_configuration_is_valid_and_has_no_database_password() {
    let daemon =
        TestDaemon::new("fleet_url = 'postgres://host1:s3cret@db/zipf'\nhelp_text = 'a \"b\"'");
    let text = daemon.run_zipfctl(&["config", "show"], "").assert_success();
    assert!(text.contains("host1@db") && !text.contains("s3cret"), "{text}");
    let read_values = || {
        let output = daemon.run_zipfctl(&["config", "show", "--json"], "").parse_json();
        Vec::from_iter(
            output["settings"]
                .as_object()
                .unwrap()
                .values()
                .map(|setting| setting["value"].clone()),
        )
    };
    let expected_values = read_values();
    fs::write(daemon.get_path("zipfd.toml"), text).unwrap();
    assert_eq!(read_values(), expected_values);
}

#[test]
fn check_reports_every_error_with_file_and_line() {
    let daemon = TestDaemon::new("min_lenght = 15");
    write_drop_in(&daemon, "site.toml", "enforce = true\nmin_length = 'x'\nhelp_text = \"a\\nb\"");
    for action in ["check", "show"] {
        let output = daemon.run_zipfctl(&["config", action], "");
        assert_eq!((output.exit_code, &*output.stdout), (2, ""));
        for location in ["zipfd.toml, line 4", "site.toml, line 2", "site.toml, line 3"] {
            output.assert_error_contains(location);
        }
    }
    let output = daemon.run_zipfctl(&["config", "check", "--json"], "").parse_json();
    assert_eq!((&output["valid"], output["errors"].as_array().unwrap().len()), (&json!(false), 3));
}

#[test]
fn invalid_configuration_is_problem_and_does_not_block_helpdesk() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let mut bytes = fs::read(daemon.get_path("zipfd.toml")).unwrap();
    bytes.splice(0..0, *b"\n# B\xfcro\n");
    fs::write(daemon.get_path("zipfd.toml"), bytes).unwrap();
    let output = daemon.run_zipfctl(&["status", "--json"], "");
    assert_eq!(output.exit_code, 1, "{output:?}");
    assert!(output.parse_json()["problems"][0].as_str().unwrap().contains("line 2: invalid UTF-8"));
    daemon.run_zipfctl(&["attempts", "reset", "ann"], "").assert_success();
}

#[test]
fn repeated_command_succeeds_and_reports_no_change() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let path = daemon.get_path("banned.txt");
    let add_args = ["list", "add", "banned", path.to_str().unwrap()];
    let assert_changes_once = |args: &[&str]| {
        for expected in [true, false] {
            let output = daemon.run_zipfctl(&[args, &["--json"]].concat(), "");
            assert_eq!((output.exit_code, &output.parse_json()["changed"]), (0, &json!(expected)));
        }
    };
    for text in ["first banned password\n", "other banned password\n"] {
        fs::write(&path, text).unwrap();
        assert_changes_once(&add_args);
        assert_eq!(daemon.submit_password("ann", text.trim()), Some(RefusalReason::Banned));
    }
    assert_changes_once(&[&add_args[..], &["--soft-ban", "0.5"]].concat());
    assert_changes_once(&["list", "remove", "banned"]);
    assert_changes_once(&["attempts", "reset", "ann"]);
}
