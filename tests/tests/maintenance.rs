//! Backups and rotations that run while changes continue.

use nix::sys::signal::Signal;
use std::collections::BTreeSet;
use std::io::Read;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, thread};
use zipf_proto::RefusalReason;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::wait_until;
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password,
};

/// Returns the generations that have blocks in the state file.
fn list_stored_generations(daemon: &TestDaemon) -> Vec<i64> {
    BTreeSet::from_iter(daemon.read_blocks().into_keys().map(|id| id >> 32)).into_iter().collect()
}

#[test]
fn backup_is_state_at_its_start_whatever_commits_follow() {
    let daemon = TestDaemon::start_daemon("");
    daemon.submit_batch(generate_distinct_batch(0..50));
    let expected = fs::read(daemon.get_path("state/state.db")).unwrap();
    // The daemon blocks on the socket's buffer, long before the end of the file.
    let (mut backup, mut actual) = (daemon.create_client().open_backup().unwrap(), Vec::new());
    for round in 1..4 {
        daemon.submit_password(&format!("single{round}"), &generate_strong_password(round));
        daemon.submit_batch(generate_distinct_batch(1000 * round..1000 * round + 600));
        backup.by_ref().take(expected.len() as u64 / 4).read_to_end(&mut actual).unwrap();
    }
    backup.read_to_end(&mut actual).unwrap();
    assert!(actual == expected);
    assert_eq!(daemon.get_status()["choices"], 50 + 3 * 601);
}

#[test]
fn changes_commit_during_rotation_and_none_is_lost() {
    let daemon = TestDaemon::start_daemon("capacity = 2000000");
    let is_finished = AtomicBool::new(false);
    let submission_count = thread::scope(|scope| {
        scope.spawn(|| {
            daemon.run_zipfctl(&["rotate"], "").assert_success();
            is_finished.store(true, SeqCst);
        });
        let submit =
            |index| daemon.submit_password(&format!("u{index}"), &generate_strong_password(index));
        (0..).take_while(|_| !is_finished.load(SeqCst)).map(submit).count()
    });
    let status = daemon.get_status();
    assert_eq!([&status["generation"], &status["choices"]], [2, submission_count]);
    // The rotation has 67 steps, and yields its lock after each.
    assert!(
        submission_count - status["generation_choices"].as_u64().unwrap() as usize > 5,
        "{status}"
    );
}

#[test]
fn large_full_generation_is_replaced_in_background() {
    let daemon = TestDaemon::start_daemon("capacity = 16385");
    let password = generate_strong_password(1);
    daemon.submit_batch(
        generate_shared_batch(0..30, &password) + &generate_distinct_batch(0..16_500),
    );
    wait_until("the next generation starts", || daemon.get_status()["generation"] == 2);
    let status = daemon.get_status();
    assert_eq!([&status["choices"], &status["capacity"]], [16_530, 32_770]);
    assert_eq!(daemon.submit_password("late", &password), Some(RefusalReason::Popular));
}

#[test]
fn crash_during_rotation_retains_newest_generation_and_erases_unused_blocks() {
    let mut daemon = TestDaemon::start_daemon("capacity = 2000000");
    daemon.submit_batch(generate_distinct_batch(0..20));
    let get_file_size =
        |daemon: &TestDaemon| daemon.get_path("state/state.db").metadata().unwrap().len();
    let initial_size = get_file_size(&daemon);
    let mut rotation = daemon
        .build_command("zipfctl")
        .arg("rotate")
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the rotation has written blocks", || {
        get_file_size(&daemon) > initial_size + (4 << 20)
    });
    daemon.stop_process(Signal::SIGKILL);
    rotation.wait().unwrap();

    daemon.start_process();
    let status = daemon.get_status();
    assert!(status["choices"] == 20 && status["healthy"] == true, "{status}");
    // The kill can come after the last step.
    let generation = status["generation"].as_i64().unwrap();
    daemon
        .run_zipfctl(&["backup", daemon.get_path("backup.tar").to_str().unwrap()], "")
        .assert_success();
    assert_eq!(list_stored_generations(&daemon), Vec::from_iter(1..=generation));
    daemon.run_zipfctl(&["rotate", "--yes"], "").assert_success();
    assert_eq!(list_stored_generations(&daemon), [generation, generation + 1]);
}
