//! Bundles, `fleet join` and `fleet leave`, without systemd. `make test-system` covers the restart.

use nix::pty::openpty;
use nix::sys::signal::Signal;
use nix::unistd::geteuid;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use zipf_proto::RefusalReason::{Banned, TooShort};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::PRELOADED_COUNT;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::postgres::{
    Fleet, start_from_bundle, wait_for_fleet, wait_for_policy, wait_for_problem,
};

/// Returns the mode and the contents of every entry below `directory`.
fn read_tree(directory: &Path) -> BTreeMap<PathBuf, (u32, Vec<u8>)> {
    let mut tree = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            tree.extend(read_tree(&path));
        }
        let entry = (get_mode(&path), fs::read(&path).unwrap_or_default());
        tree.insert(path, entry);
    }
    tree
}

fn get_mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[test]
fn owner_commands_can_be_repeated_and_secrets_are_private() {
    let fleet = Fleet::new(1000);
    fs::write(fleet.get_admin_path("policy.toml"), "min_length = 12").unwrap();
    fs::write(fleet.get_admin_path("list.txt"), "harbour quilt 71 maple").unwrap();
    // Concurrent first enrollments must agree on the site key and the signing key.
    let bundles = std::thread::scope(|scope| {
        let threads = ["x", "y", "z"].map(|name| scope.spawn(|| fleet.write_bundle(name, &[])));
        threads.map(|thread| fs::read(thread.join().unwrap()).unwrap())
    });
    let keys = bundles.map(|bytes| {
        let bundle: serde_json::Value = serde_json::from_slice(&bytes).unwrap();
        [bundle["site_key"].clone(), bundle["public_key"].clone()]
    });
    assert!(keys[0] == keys[1] && keys[1] == keys[2] && keys[0][0].is_string());

    for command_line in [
        "policy set policy.toml",
        "list add banned list.txt",
        "list remove banned",
        "enroll a --bundle a.bundle",
        "enroll a --bundle a.bundle --per-hour 50",
        "enroll b",
        "enroll c --password-file c.password",
        "enroll pooler --pooler",
        "revoke x",
    ] {
        let args = Vec::from_iter(command_line.split(' '));
        let results = [(); 2].map(|()| fleet.run_change_command(&args));
        assert_eq!(results, [true, false], "{command_line}");
    }
    assert!(!fleet.run_change_command(&["init"]) && !fleet.run_change_command(&["upgrade"]));
    assert_eq!(get_mode(fleet.get_admin_path("zipf")), 0o700);
    let key_files = read_tree(&fleet.get_admin_path("zipf")).into_keys();
    for path in key_files.chain(["a.bundle", "c.password"].map(|name| fleet.get_admin_path(name))) {
        assert_eq!(get_mode(&path), 0o600, "{}", path.display());
    }

    // The shell truncates the file of the documented redirection before each run.
    let url_path = fleet.get_admin_path("d.url");
    let [first_url, second_url] = [(); 2].map(|()| {
        let mut command =
            fleet.build_fleet_command(&["enroll", "d", "--password-file", "d.password"]);
        assert!(command.stdout(File::create(&url_path).unwrap()).status().unwrap().success());
        fs::read_to_string(&url_path).unwrap()
    });
    assert!(first_url.starts_with("postgresql://zipf_d_") && first_url == second_url);

    let (bundle_path, bundle) = (fleet.get_admin_path("a.bundle"), "a.bundle");
    let original_bundle = fs::read(&bundle_path).unwrap();
    fs::remove_file(&bundle_path).unwrap();
    assert_eq!(fs::read(fleet.write_bundle("a", &[])).unwrap(), original_bundle);
    for (path, expected) in [
        (bundle, "is the bundle of a"),
        ("policy.toml", "would overwrite another file"),
        ("zipf", "not a regular file"),
        ("absent/e.bundle", "cannot write"),
    ] {
        fleet.run_fleet_command(&["enroll", "e", "--bundle", path]).assert_error_contains(expected);
    }
    assert_eq!(fleet.database.run_sql("SELECT count(*) FROM zipf.host WHERE name = 'e'"), "0");
    fleet
        .run_fleet_command(&["enroll", "b", "--key-directory", "other"])
        .assert_error_contains("--new-password");

    if geteuid().is_root() {
        let directory = fleet.get_admin_path("home");
        fs::create_dir(&directory).unwrap();
        std::os::unix::fs::chown(&directory, Some(65534), None).unwrap();
        fleet.run_fleet_command(&["enroll", "a", "--bundle", "home/a.bundle"]).assert_success();
        assert_eq!(fs::metadata(directory.join(bundle)).unwrap().uid(), 0);
    }
}

#[test]
fn join_confirms_before_discarding_counts_and_changes_nothing_on_failure() {
    let mut fleet = Fleet::new(1000);
    let mut host = TestDaemon::start_high_limit_daemon("");
    let bundle = fleet.write_bundle("a", &[]);
    host.run_zipfctl(&["fleet", "join", &bundle, "--yes"], "")
        .assert_error_contains("nothing was changed");
    host.stop_process(Signal::SIGTERM);
    let text = fs::read_to_string(&bundle).unwrap();
    let assert_join_fails = |text: &str, options: &[&str], expected: &str| {
        fs::write(&bundle, text).unwrap();
        let original_tree = read_tree(&host.get_path(""));
        let output = host.run_zipfctl(&[&["fleet", "join", &bundle], options].concat(), "");
        output.assert_error_contains(expected);
        assert!(read_tree(&host.get_path("")) == original_tree, "{expected}: a file changed");
    };
    let replace_value = |key: &str, value: serde_json::Value| {
        let mut json: serde_json::Value = serde_json::from_str(&text).unwrap();
        json[key] = value;
        json.to_string()
    };
    assert_join_fails(&text, &[], &format!("discards the {PRELOADED_COUNT} submissions"));
    for (text, expected) in [
        (text[..text.len() / 2].into(), "is truncated"),
        (replace_value("zipf_bundle", 2.into()), "unsupported format version 2"),
        (replace_value("password", "wrong".into()), "authentication failed"),
        (replace_value("site_key", "00".repeat(32).into()), "wrong key"),
        (replace_value("manifest", "00 1 {}".into()), "does not match this bundle"),
    ] {
        assert_join_fails(&text, &["--yes"], expected);
    }
    // This failure is detected after every file has been replaced.
    let later_drop_in = host.get_path("zipfd.toml.d/90-later.toml");
    fs::create_dir(host.get_path("zipfd.toml.d")).unwrap();
    fs::write(&later_drop_in, "hash_passes = 3").unwrap();
    assert_join_fails(&text, &["--yes"], "90-later.toml overrides the fleet's hash_passes");
    fs::remove_file(later_drop_in).unwrap();
    fleet.database.crash_process();
    assert_join_fails(&text, &["--yes"], "cannot connect");
    fleet.database.start_process();

    // A Windows editor adds a byte order mark and CRLF line endings.
    fs::write(&bundle, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    for (response, expected_exit_code) in [("n\n", 2), ("y\n", 0)] {
        let pty = openpty(None, None).unwrap();
        let mut master = File::from(pty.master);
        master.write_all(response.as_bytes()).unwrap();
        let mut command = host.build_command("zipfctl");
        let output = command.args(["fleet", "join", &bundle]).stdin(pty.slave).output().unwrap();
        assert_eq!(output.status.code(), Some(expected_exit_code), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("Continue? [y/N]"));
        assert_eq!(host.get_path("state/state.db").exists(), expected_exit_code != 0);
    }
    assert!(!read_tree(&host.get_path("")).keys().any(|path| path.ends_with(".site.key.previous")));
    for (name, expected_mode) in [
        ("key/site.key", 0o600),
        ("key/fleet.password", 0o600),
        ("zipfd.toml.d/50-fleet.toml", 0o644),
    ] {
        assert_eq!(get_mode(host.get_path(name)), expected_mode, "{name}");
    }
    host.start_process();
    host.submit_password("u", &generate_strong_password(1));
    wait_for_fleet(&host);
    let output = host.run_zipfctl(&["fleet", "join", &bundle, "--json"], "").parse_json();
    assert_eq!((&output["changed"], &output["discarded"]), (&false.into(), &0.into()));
    assert_eq!((&host.get_status()["host"]["choices"], fleet.get_counts().0), (&1.into(), 1));
}

#[test]
fn host_retains_counts_through_join_with_own_key_new_password_and_leave() {
    let fleet = Fleet::new(1000);
    let mut host = TestDaemon::start_high_limit_daemon("");
    let (key_path, banned) = (host.get_path("key/site.key"), generate_strong_password(1));
    let key_option = ["--site-key", key_path.to_str().unwrap()];
    let bundle = fleet.write_bundle("a", &key_option);
    fleet.set_policy("min_length = 18");
    fleet.add_list("leak", &banned);
    let run_while_stopped = |host: &mut TestDaemon, args: &[&str]| {
        host.stop_process(Signal::SIGTERM);
        let output = host.run_zipfctl(&[&["fleet", "--json"], args].concat(), "");
        host.start_process();
        output.parse_json()["changed"].clone()
    };
    let list_refusals = |host: &TestDaemon| {
        [&banned[..17], &banned].map(|password| host.submit_password("u", password))
    };
    assert_eq!(run_while_stopped(&mut host, &["join", &bundle]), true);
    wait_for_policy(&host, 2);
    assert_eq!(host.get_status()["host"]["choices"], PRELOADED_COUNT);
    assert_eq!(list_refusals(&host), [Some(TooShort), Some(Banned)]);
    fleet
        .run_fleet_command(&["enroll", "b", "--bundle", "b.bundle"])
        .assert_error_contains("specify --site-key");

    fleet.write_bundle("a", &[key_option[0], key_option[1], "--new-password"]);
    wait_for_problem(&host, "authentication failed");
    assert_eq!(run_while_stopped(&mut host, &["join", &bundle]), true);
    wait_for_policy(&host, 2);

    host.run_zipfctl(&["fleet", "leave"], "").assert_error_contains("add --yes");
    for expected in [true, false] {
        assert_eq!(run_while_stopped(&mut host, &["leave", "--yes"]), expected);
    }
    let status = host.get_status();
    assert!(status["fleet"].is_null() && status["healthy"] == true, "{status}");
    assert_eq!(status["choices"], PRELOADED_COUNT + 2);
    assert_eq!(list_refusals(&host), [None, None]);
    let mut paths = read_tree(&host.get_path("")).into_keys();
    assert_eq!(
        paths.find(|path| path.file_name().unwrap().to_string_lossy().contains("fleet")),
        None
    );
    assert_eq!(get_mode(host.get_path("state")), 0o700);

    fleet
        .create_host("postgresql://u@127.0.0.1:1/zipf", "")
        .run_zipfctl(&["fleet", "leave", "--yes"], "")
        .assert_error_contains("zipfd.toml sets fleet_url");

    // After a reset, the next bundle has a new key, and the old one is rejected.
    fleet.run_fleet_command(&["reset", "--yes"]).assert_success();
    let _host = start_from_bundle(&fleet.write_bundle("b", &[]), "");
    host.run_zipfctl(&["fleet", "join", &bundle], "").assert_error_contains("wrong key");
}
