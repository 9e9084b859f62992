//! Corrupt states, missing keys and full disks, at startup and under a running daemon.

use nix::sys::signal::Signal;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::process::Command;
use zipf_proto::RefusalReason;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::FAST_HASH_CONFIG;
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password,
};
use zipf_tests::namespace::require_root;
use zipf_tests::process::{find_artifact, run_command};

const PAGE_BYTES: u64 = 4096;

/// Applies XOR `mask` to the state file at `offset`, in place.
fn corrupt_state(daemon: &TestDaemon, offset: u64, mask: &[u8]) {
    let file =
        File::options().read(true).write(true).open(daemon.get_path("state/state.db")).unwrap();
    let mut bytes = vec![0; mask.len()];
    file.read_exact_at(&mut bytes, offset).unwrap();
    bytes.iter_mut().zip(mask).for_each(|(byte, mask)| *byte ^= mask);
    file.write_all_at(&bytes, offset).unwrap();
}

fn find_header_offset(daemon: &TestDaemon) -> u64 {
    let state = fs::read(daemon.get_path("state/state.db")).unwrap();
    memchr::memmem::find(&state, b"\"salt\"").unwrap() as u64 + 9
}

#[track_caller]
fn assert_problem_reported(daemon: &TestDaemon, expected: &str) {
    let status = daemon.run_zipfctl(&["status"], "");
    assert!(status.exit_code == 1 && status.stdout.contains(expected), "{status:?}");
    let doctor = daemon.run_zipfctl(&["doctor", "--no-pam", "--json"], "");
    assert!(doctor.exit_code == 2 && doctor.stdout.contains(expected), "{doctor:?}");
}

#[test]
fn invalid_key_or_state_stops_daemon_and_is_not_modified() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    daemon.stop_process(Signal::SIGTERM);
    let (key_file, state_file) =
        (daemon.get_path("key/site.key"), daemon.get_path("state/state.db"));
    let (key, state) = (fs::read(&key_file).unwrap(), fs::read(&state_file).unwrap());
    let header_offset = find_header_offset(&daemon) as usize;
    let assert_startup_fails = |key: Option<&[u8]>, state: &[u8], expected: &str| {
        key.map_or_else(|| fs::remove_file(&key_file), |key| fs::write(&key_file, key)).unwrap();
        fs::write(&state_file, state).unwrap();
        let output = run_command(&mut daemon.build_command("zipfd"), "");
        assert!(
            output.exit_code == 78 && output.stderr.contains(expected),
            "{expected}: {output:?}"
        );
        assert!(
            fs::read(&state_file).unwrap() == state && fs::read(&key_file).ok().as_deref() == key
        );
    };
    assert_startup_fails(None, &state, "is missing");
    assert_startup_fails(Some(&key[..40]), &state, "is corrupt");
    assert_startup_fails(Some(&[b'0'; 64]), &state, "wrong key");
    let flip_bits = |offset: usize, mask: u8| {
        [&state[..offset], &[state[offset] ^ mask], &state[offset + 1..]].concat()
    };
    assert_startup_fails(Some(&key), &flip_bits(63, 1), "unsupported format version 3");
    for corrupt in [
        &[][..],
        b"not a database",
        &state[..state.len() / 2],
        &flip_bits(header_offset, 1),
        &flip_bits(40 * 4096 + 2000, 1),
    ] {
        assert_startup_fails(Some(&key), corrupt, "zipfctl restore");
    }
    fs::write(&state_file, &state).unwrap();
    daemon.start_process();
}

#[test]
fn unknown_refusal_reason_is_preserved_and_unknown_header_is_not_called_corrupt() {
    let mut daemon = TestDaemon::start_high_limit_daemon("");
    daemon.submit_password("u", "short");
    daemon.stop_process(Signal::SIGTERM);
    daemon.replace_in_header("too_short", "future_reason");
    for _ in 0..2 {
        daemon.start_process();
        daemon.submit_password("u", "short");
        assert_eq!(daemon.get_status()["refused"]["future_reason"], 1);
        assert!(daemon.run_zipfctl(&["status"], "").assert_success().contains("future_reason"));
        daemon.stop_process(Signal::SIGTERM);
    }
    daemon.replace_in_header("\"passes\"", "\"rounds\"");
    let output = run_command(&mut daemon.build_command("zipfd"), "");
    output.assert_error_contains("upgrade pam_zipf");
    assert!(!output.stderr.contains("checksum") && !output.stderr.contains("reset"), "{output:?}");
}

#[test]
fn header_with_generation_out_of_range_is_refused() {
    for (key, value) in [("number", 1), ("capacity", 8), ("choices", 0), ("accepted", 0)] {
        let mut daemon = TestDaemon::start_daemon("capacity = 8");
        daemon.stop_process(Signal::SIGTERM);
        daemon.replace_in_header(&format!("\"{key}\":{value}"), &format!("\"{key}\":{}", u64::MAX));
        run_command(&mut daemon.build_command("zipfd"), "").assert_error_contains("out of range");
    }
}

#[test]
fn recoverable_corruption_is_repaired_reported_and_kept_out_of_backup() {
    // The default state has 4,200 pages, and the daemon's page cache holds the last 1,000 read.
    let mut daemon = TestDaemon::start_daemon("");
    let password = generate_strong_password(1);
    daemon.submit_batch(generate_shared_batch(0..30, &password));
    let backup_path = daemon.get_path("backup.tar").to_str().unwrap().to_owned();
    for corruption in ["uncached bit", "cached page", "header", "SQLite header"] {
        daemon.stop_process(Signal::SIGTERM);
        daemon.start_process();
        let expected_blocks = daemon.read_blocks();
        match corruption {
            "uncached bit" => corrupt_state(&daemon, 40 * PAGE_BYTES + 2000, &[16]),
            "cached page" => {
                corrupt_state(&daemon, 4000 * PAGE_BYTES, &[0xff; PAGE_BYTES as usize])
            }
            "header" => corrupt_state(&daemon, find_header_offset(&daemon), &[1]),
            _ => corrupt_state(&daemon, 63, &[2]),
        }
        daemon.run_zipfctl(&["backup", &backup_path], "").assert_success();
        assert_problem_reported(&daemon, "rebuilt with every count intact");
        assert!(daemon.read_blocks() == expected_blocks, "{corruption}");
        assert_eq!(daemon.submit_password("late", &password), Some(RefusalReason::Popular));
        daemon.reload_config();
        assert_eq!(daemon.get_status()["healthy"], true);
        daemon.stop_process(Signal::SIGKILL);
        daemon.start_process();
        assert_eq!(daemon.get_status()["choices"], 31, "a commit after the repair was lost");
        daemon.stop_process(Signal::SIGTERM);
        daemon.run_zipfctl(&["restore", &backup_path, "--yes"], "").assert_success();
        daemon.start_process();
        assert!(daemon.read_blocks() == expected_blocks, "{corruption}");
    }
}

#[test]
fn unrecoverable_corruption_is_reported_and_preserves_earlier_backup() {
    let mut daemon = TestDaemon::start_daemon("");
    let backup_path = daemon.get_path("backup.tar").to_str().unwrap().to_owned();
    daemon.run_zipfctl(&["backup", &backup_path], "").assert_success();
    let backup = fs::read(&backup_path).unwrap();
    corrupt_state(&daemon, 40 * PAGE_BYTES + 2000, &[0xff; 64]);
    assert_problem_reported(&daemon, "state.db is corrupt");
    daemon.run_zipfctl(&["backup", &backup_path], "").assert_error_contains("state.db is corrupt");
    assert!(fs::read(&backup_path).unwrap() == backup);
    daemon.stop_process(Signal::SIGTERM);
    daemon.run_zipfctl(&["restore", &backup_path, "--yes"], "").assert_success();
    daemon.start_process();
    assert_eq!(daemon.get_status()["healthy"], true);
}

#[test]
fn deleted_or_replaced_key_is_reported_while_daemon_runs() {
    let daemon = TestDaemon::start_high_limit_daemon("");
    let key_file = daemon.get_path("key/site.key");
    let key = fs::read(&key_file).unwrap();
    for (contents, expected) in [("0".repeat(64), "wrong key"), ("0".into(), "is corrupt")] {
        fs::write(&key_file, contents).unwrap();
        assert_problem_reported(&daemon, expected);
    }
    fs::remove_file(&key_file).unwrap();
    assert_problem_reported(&daemon, "is missing");
    assert_eq!(daemon.submit_password("u", &generate_strong_password(1)), None);
    fs::write(&key_file, key).unwrap();
    assert_eq!(daemon.get_status()["healthy"], true);
}

#[test]
#[ignore = "requires root"]
fn full_disk_returns_no_verdict_and_loses_no_count_requires_root() {
    require_root();
    let mut daemon = TestDaemon::new(&format!("{FAST_HASH_CONFIG}capacity = 20000"));
    let build_tmpfs_command = |daemon: &TestDaemon, size: &str| {
        let mut command = Command::new("unshare");
        let script = r#"mkdir -p state && mount -t tmpfs -o "size=$1" none state && exec "$0" --config zipfd.toml"#;
        command.args(["--mount", "sh", "-c", script]).arg(find_artifact("zipfd")).arg(size);
        command.current_dir(daemon.get_path(""));
        command
    };
    run_command(&mut build_tmpfs_command(&daemon, "200k"), "").assert_error_contains("disk");
    daemon.start_with_command(build_tmpfs_command(&daemon, "4m"));
    let filler_path = format!("/proc/{}/cwd/state/filler", daemon.get_pid());
    daemon.submit_password("early", "short");
    assert!(fs::write(&filler_path, vec![1; 4 << 20]).is_err());

    let output = daemon.run_zipfctl(&["check", "--batch"], generate_distinct_batch(0..16));
    assert!(
        output.exit_code == 2 && output.stdout.is_empty() && output.stderr.contains("disk is full"),
        "{output:?}"
    );
    let status = daemon.get_status();
    assert!(status["choices"] == 1 && status["healthy"] == false, "{status}");
    fs::remove_file(&filler_path).unwrap();
    // The failed submissions must not be treated as duplicates.
    daemon.submit_batch(generate_distinct_batch(0..16));
    let status = daemon.get_status();
    assert!(status["choices"] == 17 && status["healthy"] == true, "{status}");
}
