//! `zipfctl rotate`, `reset`, `backup` and `restore`.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::fs;
use std::io::Write;
use std::os::unix::net::UnixListener;
use zipf_proto::{MAX_REQUEST_BYTES, RefusalReason, Request, Response, read_frame, write_frame};
use zipf_tests::TestDaemon;
use zipf_tests::generators::{generate_distinct_batch, generate_shared_batch};
use zipf_tests::inspect::contains_bytes;

const POPULAR_PASSWORD: &str = "velvet anchor tundra 58 lamp";

/// Returns a daemon with 300 submissions, whose limit `POPULAR_PASSWORD` exceeds and noise does not.
fn start_populated_daemon() -> TestDaemon {
    let daemon = TestDaemon::start_daemon("capacity = 5000\nthreshold = 0.1");
    daemon.submit_batch(
        generate_distinct_batch(0..240) + &generate_shared_batch(0..60, POPULAR_PASSWORD),
    );
    daemon
}

#[test]
fn second_rotation_discards_first_generation() {
    let daemon = start_populated_daemon();
    daemon.run_zipfctl(&["rotate"], "").assert_success();
    assert_eq!(
        daemon.run_zipfctl(&["check", "--user", "u", "--admin"], POPULAR_PASSWORD).exit_code,
        1
    );
    daemon.submit_batch(generate_distinct_batch(1000..1300));
    assert_eq!(daemon.run_zipfctl(&["rotate", "--json"], "").parse_json()["generation"], 3);
    let status = daemon.get_status();
    assert_eq!([&status["choices"], &status["capacity"]], [300, 5000]);
    assert_eq!(daemon.submit_password("u", POPULAR_PASSWORD), None);
}

#[test]
fn rotation_that_discards_larger_generation_requires_confirmation() {
    let daemon = start_populated_daemon();
    daemon.run_zipfctl(&["rotate"], "").assert_success();
    daemon.submit_batch(generate_distinct_batch(1000..1299));
    daemon
        .run_zipfctl(&["rotate"], "y\n")
        .assert_error_contains("300 submissions, and retains one of 299: add --yes");
    let status = daemon.get_status();
    assert_eq!([&status["generation"], &status["choices"]], [2, 599]);
    daemon.run_zipfctl(&["rotate", "--yes"], "").assert_success();
    assert_eq!(daemon.get_status()["choices"], 299);
}

#[test]
fn reset_requires_stopped_daemon_and_confirmation() {
    let mut daemon = start_populated_daemon();
    let key = fs::read(daemon.get_path("key/site.key")).unwrap();
    daemon.run_zipfctl(&["reset", "--yes"], "").assert_error_contains("stop it first");
    daemon.stop_process(Signal::SIGTERM);
    daemon.run_zipfctl(&["reset"], "y\n").assert_error_contains("--yes");
    assert!(daemon.get_path("state/state.db").exists());
    daemon.run_zipfctl(&["reset", "--yes"], "").assert_success();
    daemon.start_process();
    assert_eq!(daemon.get_status()["choices"], 0);
    assert_ne!(fs::read(daemon.get_path("key/site.key")).unwrap(), key);
}

#[test]
fn backup_omits_key_and_restores_atomically() {
    let mut daemon = start_populated_daemon();
    let path = daemon.get_path("backup.tar").to_str().unwrap().to_owned();
    daemon.run_zipfctl(&["backup", &path], "").assert_success();
    let (backup, key) =
        (fs::read(&path).unwrap(), fs::read(daemon.get_path("key/site.key")).unwrap());
    assert!(!contains_bytes(&backup, key.trim_ascii()));
    daemon.run_zipfctl(&["backup", &path], "").assert_success();
    for name in ["key/site.key", "state/state.db", "zipfd.toml"] {
        let output = daemon.run_zipfctl(&["backup", daemon.get_path(name).to_str().unwrap()], "");
        output.assert_error_contains("overwrite");
    }
    daemon.submit_password("later", "short");
    daemon.run_zipfctl(&["restore", &path, "--yes"], "").assert_error_contains("stop it first");
    daemon.stop_process(Signal::SIGTERM);

    let state = fs::read(daemon.get_path("state/state.db")).unwrap();
    let mut corrupt = backup.clone();
    corrupt[backup.len() - 100_000..][..4096].reverse();
    for (bytes, expected) in [
        (&backup[..backup.len() / 2], "corrupt"),
        (&corrupt, "corrupt"),
        (b"hello", "not a backup"),
    ] {
        fs::write(&path, bytes).unwrap();
        daemon.run_zipfctl(&["restore", &path, "--yes"], "").assert_error_contains(expected);
    }
    fs::write(&path, &backup).unwrap();
    daemon.run_zipfctl(&["restore", &path], "").assert_error_contains("--yes");
    fs::write(daemon.get_path("key/site.key"), "0".repeat(64)).unwrap();
    daemon.run_zipfctl(&["restore", &path, "--yes"], "").assert_error_contains("another key");
    assert_eq!(fs::read(daemon.get_path("state/state.db")).unwrap(), state);

    fs::write(daemon.get_path("key/site.key"), key).unwrap();
    fs::remove_dir_all(daemon.get_path("state")).unwrap();
    daemon.run_zipfctl(&["restore", &path], "").assert_success();
    daemon.start_process();
    assert_eq!(daemon.get_status()["choices"], 300);
    assert_eq!(daemon.submit_password("u", POPULAR_PASSWORD), Some(RefusalReason::Popular));
}

#[test]
fn backup_restores_lists_and_rejects_corrupt_list() {
    const LATER_PASSWORD: &str = "harbour quilt 71 maple";
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    let path = daemon.get_path("backup.tar").to_str().unwrap().to_owned();
    daemon.run_zipfctl(&["list", "add", "leaked", "-"], POPULAR_PASSWORD).assert_success();
    daemon.run_zipfctl(&["backup", &path], "").assert_success();
    let backup = fs::read(&path).unwrap();

    fs::write(daemon.get_path("state/lists/leaked.list"), "").unwrap();
    daemon.run_zipfctl(&["backup", &path], "").assert_error_contains("the list leaked");
    assert_eq!(fs::read(&path).unwrap(), backup);
    daemon.run_zipfctl(&["list", "remove", "leaked"], "").assert_success();
    daemon.run_zipfctl(&["list", "add", "later", "-"], LATER_PASSWORD).assert_success();
    daemon.stop_process(Signal::SIGTERM);

    let mut corrupt = backup.clone();
    corrupt[6000] ^= 1;
    for bytes in [&corrupt, &backup[..6000]] {
        fs::write(&path, bytes).unwrap();
        daemon
            .run_zipfctl(&["restore", &path, "--yes"], "")
            .assert_error_contains("in the list \"leaked\"");
        assert!(!daemon.get_path("state/lists/leaked.list").exists());
    }
    fs::write(&path, &backup).unwrap();
    daemon.run_zipfctl(&["restore", &path, "--yes"], "").assert_success();
    daemon.start_process();
    for password in [POPULAR_PASSWORD, LATER_PASSWORD] {
        assert_eq!(daemon.submit_password("u", password), Some(RefusalReason::Banned));
    }
}

#[test]
fn interrupted_backup_leaves_no_partial_file() {
    let daemon = TestDaemon::new("");
    let (listener, directory) =
        (UnixListener::bind(daemon.get_socket_path()).unwrap(), daemon.get_path("output"));
    fs::create_dir(&directory).unwrap();
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGKILL] {
        let mut command = daemon.build_command("zipfctl");
        let mut child = command.arg("backup").arg(directory.join("backup.tar")).spawn().unwrap();
        // A mock daemon sends half of the state, which exceeds zipfctl's buffer.
        let (mut stream, _) = listener.accept().unwrap();
        read_frame::<Request>(&stream, MAX_REQUEST_BYTES).unwrap();
        write_frame(&stream, &Response::Backup { byte_count: 8 << 20 }).unwrap();
        stream.write_all(&vec![1; 4 << 20]).unwrap();
        kill(Pid::from_raw(child.id() as i32), signal).unwrap();
        drop(stream);
        assert!(!child.wait().unwrap().success());
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 0, "{signal}");
    }
}
