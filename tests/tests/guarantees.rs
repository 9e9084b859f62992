//! Guarantees 1 to 7 of docs/threat-model.md. `passwd.rs` tests the seventh with the real `passwd`.

use nix::sys::signal::Signal;
use std::fs;
use std::ops::Range;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;
use zipf_proto::{CheckRequest, HashParams, Password, RefusalReason};
use zipf_store::{LocalStore, SiteKey, StateDirectory};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{create_check, create_login, wait_until};
use zipf_tests::generators::{
    generate_distinct_batch, generate_shared_batch, generate_strong_password,
};
use zipf_tests::inspect::contains_bytes;
use zipf_tests::namespace::require_root;
use zipf_tests::pam::{self, CallerKind, TestStack};

const CANARY: &str = "Canary-4c1d-yellowhammer";

/// Submits the canary through every interface, and returns all the output.
fn submit_canary(daemon: &TestDaemon) -> String {
    let mut transcript = String::new();
    let stack = TestStack::with_module(&daemon.get_socket_path(), "retry=2 debug");
    let variant = format!("{CANARY}1");
    for index in 0..16 {
        let conversation = stack.change_password(
            CallerKind::User,
            format!("u{index}"),
            &[CANARY, &variant, &variant],
        );
        transcript += &conversation.messages.concat();
    }
    for (args, input) in [
        (&["check", "--user", "one"][..], CANARY.to_owned()),
        (&["check", "--user", "one"], format!("{CANARY}\n{CANARY}\n")),
        (&["check", "--user", "one"], CANARY.repeat(100)),
        (&["check", "--batch"], format!("two:{CANARY}\n{CANARY}\n")),
        (&["status", "--json"], String::new()),
        (&["report", "--json"], String::new()),
    ] {
        let output = daemon.run_zipfctl(args, input);
        transcript += &(output.stdout + &output.stderr);
    }
    let old_password = Some(Password::new(CANARY.as_bytes()));
    daemon.submit_check(CheckRequest {
        old_password,
        ..create_check("three", "gravel mango 41 lantern")
    });
    // The first login is hashed on a worker thread, and the second is not.
    for _ in 0..2 {
        transcript += &format!("{:?}", daemon.submit_login(create_login("four", CANARY, 0)));
    }
    transcript
}

#[track_caller]
fn assert_journal_zeroized(daemon: &TestDaemon) {
    assert!(
        fs::read(daemon.get_path("state/state.db-journal")).unwrap().iter().all(|&byte| byte == 0)
    );
}

#[test]
fn guarantee_1_password_reaches_no_file_log_or_message() {
    let mut daemon = TestDaemon::start_daemon("capacity = 1000");
    let transcript = submit_canary(&daemon);
    assert!(
        transcript.contains("too popular") && !transcript.contains("yellowhammer"),
        "{transcript}"
    );
    daemon
        .run_zipfctl(&["backup", daemon.get_path("backup").to_str().unwrap()], "")
        .assert_success();
    daemon.stop_process(Signal::SIGKILL);
    let files = daemon.read_all_files();
    assert!(files.len() >= 6);
    for (path, bytes) in files {
        assert!(!contains_bytes(&bytes, b"yellowhammer"), "{path:?}");
    }
    // A verdict's line has only these fields, and therefore no fingerprint and no estimate.
    for line in daemon.read_log().lines().filter(|line| line.contains("verdict=")) {
        let allowed = ["zipfd:", "verdict", "reason", "account", "service", "kind"];
        assert!(
            line.split(' ').all(|field| allowed.contains(&field.split('=').next().unwrap())),
            "{line}"
        );
    }
}

#[test]
fn guarantee_1_daemon_disables_core_dumps() {
    let daemon = TestDaemon::start_daemon("capacity = 1000");
    let limits = fs::read_to_string(format!("/proc/{}/limits", daemon.get_pid())).unwrap();
    let line = limits.lines().find(|line| line.starts_with("Max core")).unwrap();
    assert_eq!(Vec::from_iter(line.split_whitespace().skip(4).take(2)), ["0", "0"]);
}

#[test]
#[ignore = "requires root"]
fn guarantee_1_daemon_retains_no_password_in_memory_requires_root() {
    require_root();
    let daemon = TestDaemon::start_daemon("capacity = 1000");
    submit_canary(&daemon);
    let utf32 = Vec::from_iter(
        "yellowham".chars().flat_map(|character| u32::from(character).to_ne_bytes()),
    );
    wait_until("every worker has zeroized its memory", || {
        let memory = daemon.read_memory();
        assert!(contains_bytes(&memory, b"zipfd.sock"), "the search finds nothing");
        !contains_bytes(&memory, b"yellowham") && !contains_bytes(&memory, &utf32)
    });
}

#[test]
fn guarantee_1_no_file_retains_earlier_cell_values() {
    let daemon = TestDaemon::start_daemon("capacity = 4000");
    let mut changed_block_count = 0;
    // Single commits, group commits, and two rotations.
    for (start, count) in [(0, 1), (1, 1), (2, 300), (1000, 4000), (5000, 9000), (20000, 1)] {
        let old_blocks = daemon.read_blocks();
        daemon.submit_batch(generate_distinct_batch(start..start + count));
        let (new_blocks, files) = (daemon.read_blocks(), daemon.read_all_files());
        for (_, old_block) in
            old_blocks.iter().filter(|(id, block)| new_blocks.get(id) != Some(block))
        {
            changed_block_count += 1;
            assert!(files.iter().all(|(_, bytes)| !contains_bytes(bytes, old_block)));
        }
        assert_journal_zeroized(&daemon);
    }
    assert!(changed_block_count > 100);
    assert_eq!(daemon.get_status()["generation"], 3);
}

#[test]
fn guarantee_2_state_reveals_nothing_under_another_key() {
    let mut daemon = TestDaemon::start_daemon("capacity = 20000\nthreshold = 0.5");
    daemon.submit_batch(generate_distinct_batch(0..40) + &generate_shared_batch(0..60, CANARY));
    assert_eq!(daemon.submit_password("late", CANARY), Some(RefusalReason::Popular));
    daemon.stop_process(Signal::SIGTERM);
    let key_file = daemon.get_path("key/site.key");
    let key = fs::read_to_string(&key_file).unwrap();
    let state = fs::read(daemon.get_path("state/state.db")).unwrap();
    assert!(!contains_bytes(&state, key.trim().as_bytes()));
    assert!(!contains_bytes(&state, &const_hex::decode(key.trim()).unwrap()));

    // An attacker can make the daemon load the state with another key, and learns nothing.
    let read_check_value =
        || const_hex::encode(SiteKey::load_file(&key_file).unwrap().compute_check_value());
    let original_check_value = read_check_value();
    fs::write(&key_file, "ab".repeat(32)).unwrap();
    daemon.replace_in_header(&original_check_value, &read_check_value());
    daemon.start_process();
    assert_eq!(daemon.submit_password("attacker", CANARY), None);
}

#[test]
fn guarantee_3_one_submission_has_likelihood_ratio_near_4() {
    let daemon = TestDaemon::new("");
    let directory = StateDirectory::acquire_lock(&daemon.get_path("state")).unwrap();
    let hash_params = HashParams { memory_kib: 8, passes: 1 };
    let (mut store, _) =
        LocalStore::open_state(directory, &daemon.get_path("key"), 500_000, hash_params).unwrap();
    let mut transaction = store.begin_transaction().unwrap();
    let create_fingerprint = |seed: u32| std::array::from_fn(|index| seed.to_le_bytes()[index % 4]);
    for seed in 0..10_000 {
        transaction.increment_estimate(&create_fingerprint(seed)).unwrap();
    }
    // The distribution of the estimate, as an attacker with the state and the key observes it.
    let measure_distribution = |seeds: Range<u32>| {
        let mut fractions = [0.0; 64];
        for seed in seeds.clone() {
            let estimate = transaction.get_estimate(&create_fingerprint(seed)).unwrap();
            fractions[estimate as usize] += 1.0 / seeds.len() as f64;
        }
        fractions
    };
    let (submitted, unseen) =
        (measure_distribution(0..10_000), measure_distribution(10_000..60_000));
    assert_eq!(submitted[0], 0.0);
    for estimate in 1..=2 {
        let ratio = submitted[estimate] / unseen[estimate];
        assert!((3.0..5.0).contains(&ratio), "{ratio} at {estimate}");
    }
}

#[test]
fn guarantee_3_noise_is_independent_of_key() {
    let mut daemon = TestDaemon::start_daemon("capacity = 1000");
    let old_blocks = daemon.read_blocks();
    daemon.stop_process(Signal::SIGTERM);
    daemon.run_zipfctl(&["reset", "--keep-key", "--yes"], "").assert_success();
    daemon.start_process();
    let is_histogram_block = |id: i64| (id >> 24) & 0xff == 4;
    assert!(
        daemon
            .read_blocks()
            .iter()
            .all(|(&id, block)| old_blocks[&id] != *block || is_histogram_block(id))
    );
}

#[test]
fn guarantee_4_false_positive_rate_is_bounded_at_any_load() {
    for mode in ["threshold", "metropolis"] {
        let daemon =
            TestDaemon::start_daemon(&format!("capacity = 2048\nmin_guesses = 0\nmode = '{mode}'"));
        // Empty, one full generation, and two.
        for indices in [0..0, 0..2048, 2048..6144] {
            daemon.submit_batch(generate_distinct_batch(indices));
            let output = daemon.run_zipfctl(
                &["check", "--batch", "--admin"],
                generate_distinct_batch(10_000..30_000),
            );
            // 0.5% is 100, with a standard deviation of 10.
            assert!(output.assert_success().matches("popular").count() <= 165, "{mode}");
        }
    }
}

#[test]
fn guarantee_5_concurrent_clients_get_at_most_limit_acceptances() {
    let daemon = TestDaemon::start_daemon("threshold = '1/100'");
    daemon.submit_batch(generate_distinct_batch(0..1500));
    for round in 0..5 {
        let (barrier, accepted_count) = (Barrier::new(64), AtomicU64::new(0));
        thread::scope(|scope| {
            for index in 0..64 {
                let (daemon, barrier, accepted_count) = (&daemon, &barrier, &accepted_count);
                scope.spawn(move || {
                    barrier.wait();
                    let refusal = daemon.submit_password(
                        &format!("u{round}.{index}"),
                        &generate_strong_password(round),
                    );
                    accepted_count.fetch_add(refusal.is_none().into(), SeqCst);
                });
            }
        });
        let limit = daemon.get_status()["limit"].as_u64().unwrap();
        assert!((1..=limit).contains(&accepted_count.into_inner()) && limit <= 16);
    }
}

#[test]
fn guarantee_5_limit_holds_across_two_generations() {
    // The preload raises the limit above 20, which noise does not reach.
    let daemon = TestDaemon::start_daemon("capacity = 700\nthreshold = '1/20'");
    daemon.submit_batch(generate_distinct_batch(10_000..10_400));
    let mut accepted_counts = [0, 0];
    for index in 0..110 {
        let is_accepted = daemon.submit_password(&format!("u{index}"), CANARY).is_none();
        // The second generation starts after 30 rounds of 10 submissions.
        accepted_counts[usize::from(index >= 30)] += u64::from(is_accepted);
        daemon.submit_batch(generate_distinct_batch(9 * index..9 * index + 9));
    }
    let status = daemon.get_status();
    assert_eq!(status["generation"], 2);
    assert!(accepted_counts[0] >= 10, "{accepted_counts:?}");
    assert!(
        accepted_counts.iter().sum::<u64>() <= status["limit"].as_u64().unwrap(),
        "{accepted_counts:?}"
    );
}

#[test]
fn guarantee_6_sigkill_under_load_loses_no_acknowledged_count() {
    let mut daemon = TestDaemon::start_daemon("capacity = 100000");
    let [sent_count, acknowledged_count, accepted_count] = [0; 3].map(AtomicU64::new);
    for round in 0..12 {
        let (client, target_count) = (daemon.create_client(), acknowledged_count.load(SeqCst) + 20);
        let run_client = || {
            loop {
                let index = sent_count.fetch_add(1, SeqCst);
                let check = create_check(&format!("u{index}"), &generate_strong_password(index));
                let Ok(verdict) = client.check_password(check) else { return };
                acknowledged_count.fetch_add(1, SeqCst);
                accepted_count.fetch_add(verdict.get_reason().is_none().into(), SeqCst);
            }
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(run_client);
            }
            wait_until("20 more checks are acknowledged", || {
                acknowledged_count.load(SeqCst) >= target_count
            });
            thread::sleep(Duration::from_micros(700 * round));
            daemon.stop_process(Signal::SIGKILL);
        });
        daemon.start_process();
        let sketch = daemon.create_client().get_status().unwrap().local_sketch;
        assert!(
            (acknowledged_count.load(SeqCst)..=sent_count.load(SeqCst))
                .contains(&sketch.submission_count)
        );
        assert!(sketch.accepted_count >= accepted_count.load(SeqCst));
        assert_journal_zeroized(&daemon);
    }
}

#[test]
#[ignore = "requires root"]
fn guarantee_7_outage_blocks_voluntary_change_and_applies_rules_to_others_requires_root() {
    require_root();
    let mut daemon = TestDaemon::start_daemon("");
    let stack = TestStack::with_module(&daemon.get_socket_path(), "timeout=0.3 retry=3");
    let assert_guarantee = || {
        let voluntary = stack.change_password(CallerKind::User, "user", &[CANARY; 6]);
        assert_eq!((voluntary.code, voluntary.prompts.len()), (pam::TRY_AGAIN, 1));
        assert!(voluntary.has_message("try again later"));
        for caller in [CallerKind::Expired, CallerKind::Root] {
            let required = stack.change_password(caller, "user", &[CANARY; 2]);
            assert_eq!((required.code, required.prompts.len()), (pam::SUCCESS, 2));
            assert!(required.has_message("could not be checked"));
        }
        let weak = stack.change_password(CallerKind::Expired, "user", &["password123"; 3]);
        assert!(weak.code == pam::MAXTRIES && weak.has_message("too easy to guess"));
    };
    daemon.send_signal(Signal::SIGSTOP);
    assert_guarantee();
    daemon.send_signal(Signal::SIGCONT);
    fs::remove_file(daemon.get_path("state/state.db")).unwrap();
    assert_guarantee();
    let error = daemon.create_client().check_password(create_check("user", CANARY)).unwrap_err();
    assert!(error.to_string().contains("deleted"));
    daemon.stop_process(Signal::SIGKILL);
    assert_guarantee();
    fs::remove_file(daemon.get_socket_path()).unwrap();
    assert_guarantee();
}
