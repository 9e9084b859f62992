//! `make endurance`: changes and logins on a fleet's host, with kills, reloads, policy changes, list
//! replacements, rotations and backups.
//!
//! The kills are in the first third, so that one process then runs long enough to reveal a leak.

use nix::sys::signal::Signal;
use std::fs;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};
use zipf_client::Client;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::{create_check, create_login};
use zipf_tests::generators::{generate_distinct_batch, generate_strong_password};
use zipf_tests::inspect::contains_bytes;
use zipf_tests::pam::{CallerKind, TRY_AGAIN, TestStack};
use zipf_tests::postgres::{Fleet, wait_for_policy};

/// The suffix of every submitted password.
const CANARY: &str = "qxjzvk";

const LOGIN_ACCOUNT_COUNT: u64 = 499;

/// The capacity of zipfd's deduplication cache. Its memory grows until that is full.
const DEDUP_ENTRY_COUNT: u64 = 100_000;

#[derive(Default)]
struct LoadGenerator {
    sent_count: AtomicU64,
    acknowledged_count: AtomicU64,
    login_count: AtomicU64,
}

impl LoadGenerator {
    /// Returns a new account and its password. One in ten is among 50 popular passwords.
    fn generate_submission(&self) -> (String, String) {
        let index = self.sent_count.fetch_add(1, SeqCst);
        let seed = if index.is_multiple_of(10) { index % 500 } else { index };
        (format!("u{index}"), generate_strong_password(seed) + CANARY)
    }

    /// Submits one change through libpam, and a batch of seven and a login through the socket.
    fn submit_changes(&self, stack: &TestStack, client: &Client) {
        let (account, password) = self.generate_submission();
        let has_verdict =
            stack.change_password(CallerKind::User, account, &[&password; 2]).code != TRY_AGAIN;
        let batch = (0..7)
            .map(|_| self.generate_submission())
            .map(|(account, password)| create_check(&account, &password));
        let verdict_count =
            client.check_batch(batch.collect()).map_or(0, |verdicts| verdicts.len());
        self.acknowledged_count.fetch_add(u64::from(has_verdict) + verdict_count as u64, SeqCst);
        // A login is counted only once for each account, so it is sent but never acknowledged.
        let index = self.sent_count.fetch_add(1, SeqCst) % LOGIN_ACCOUNT_COUNT;
        let login =
            create_login(&format!("login{index}"), &(generate_strong_password(index) + CANARY), 0);
        self.login_count.fetch_add(client.check_login(login).is_ok().into(), SeqCst);
    }
}

struct ResourceSample {
    /// The elapsed fraction of the run.
    progress: f64,
    acknowledged_count: u64,
    resident_mib: f64,
    descriptor_count: usize,
}

fn main() {
    let minutes: f64 = std::env::args()
        .nth(1)
        .and_then(|text| text.parse().ok())
        .expect("usage: endurance MINUTES");
    let (start_time, duration) = (Instant::now(), Duration::from_secs_f64(60.0 * minutes));
    let get_progress = || start_time.elapsed().div_duration_f64(duration);
    let fleet = Fleet::new(100_000);
    let bundle = fleet.write_bundle("host", &["--per-hour", "100000000"]);
    let mut daemon = TestDaemon::new("");
    daemon.run_zipfctl(&["fleet", "join", &bundle], "").assert_success();
    daemon.start_process();
    let mut policy_version = 0;
    let (load, client) = (LoadGenerator::default(), daemon.create_client());
    let stack = TestStack::with_module(&daemon.get_socket_path(), "timeout=60");
    let get_sketch = || client.get_status().unwrap().local_sketch;
    let (mut rotated_count, mut kill_count, mut round, mut samples) = (0, 0, 0, Vec::new());

    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while get_progress() < 1.0 {
                    load.submit_changes(&stack, &client);
                    thread::sleep(Duration::from_millis(60));
                }
            });
        }
        while get_progress() < 1.0 {
            round += 1;
            thread::sleep(Duration::from_secs(3));
            if get_progress() < 1.0 / 3.0 {
                daemon.stop_process(Signal::SIGKILL);
                daemon.start_process();
                kill_count += 1;
            }
            daemon.write_config(&format!(
                "mode = '{}'",
                ["threshold", "metropolis"][round as usize % 2]
            ));
            daemon.reload_config();
            let list = generate_distinct_batch(round..round + 5000);
            daemon
                .run_zipfctl(&["list", "add", "replaced", "-", "--format", "plain"], list)
                .assert_success();
            fleet.set_policy(&format!(
                "min_length = {}\nhelp_text = 'round {round}'",
                8 + round % 3
            ));
            fleet.add_list(
                "shared",
                &generate_distinct_batch(round..round + 5000).replace(':', "-"),
            );
            policy_version += 2;
            wait_for_policy(&daemon, policy_version);
            if round.is_multiple_of(5) {
                daemon
                    .run_zipfctl(&["backup", daemon.get_path("backup.tar").to_str().unwrap()], "")
                    .assert_success();
                daemon.run_zipfctl(&["rotate", "--yes"], "").assert_success();
                let sketch = get_sketch();
                rotated_count += sketch.submission_count - sketch.generation_submission_count;
            }
            let acknowledged_count = load.acknowledged_count.load(SeqCst);
            let counted = rotated_count + get_sketch().generation_submission_count;
            assert!(counted >= acknowledged_count, "an acknowledged count was lost");
            samples.push(ResourceSample {
                progress: get_progress(),
                acknowledged_count,
                resident_mib: daemon.get_memory_mib("VmRSS"),
                descriptor_count: fs::read_dir(format!("/proc/{}/fd", daemon.get_pid()))
                    .expect("run as root")
                    .count(),
            });
        }
    });

    let (sent_count, acknowledged_count) =
        (load.sent_count.into_inner(), load.acknowledged_count.into_inner());
    let counted = rotated_count + get_sketch().generation_submission_count;
    println!(
        "{minutes} minutes: {kill_count} kills, {round} reloads, policy changes and list replacements, {} rotations and backups",
        round / 5
    );
    println!(
        "{sent_count} sent, {acknowledged_count} acknowledged, {counted} counted; {} logins",
        load.login_count.into_inner()
    );
    assert!((acknowledged_count..=sent_count).contains(&counted));
    thread::sleep(Duration::from_secs(1));
    let memory = daemon.read_memory();
    assert!(!contains_bytes(&memory, CANARY.as_bytes()), "a password is in the daemon's memory");
    println!("no password in {} MiB of the daemon's writable memory", memory.len() >> 20);
    assert_no_leak(&samples);
}

/// Compares the minima of the last four sixths of the run. A minimum excludes checks in progress.
fn assert_no_leak(samples: &[ResourceSample]) {
    let minima = [2, 3, 4, 5].map(|sixth| {
        let interval = samples.iter().filter(|sample| (6.0 * sample.progress) as u32 == sixth);
        let mib = interval.clone().map(|sample| sample.resident_mib).fold(f64::MAX, f64::min);
        let descriptor_count =
            interval.map(|sample| sample.descriptor_count).min().expect("the run is too short");
        println!("sixth {}: {mib:.1} MiB, {descriptor_count} descriptors", sixth + 1);
        (mib, descriptor_count)
    });
    let warm_up =
        Vec::from_iter(samples.iter().filter(|sample| (3.0 * sample.progress) as u32 == 1));
    let entry_count = warm_up[warm_up.len() - 1].acknowledged_count - warm_up[0].acknowledged_count;
    assert!(
        entry_count >= DEDUP_ENTRY_COUNT,
        "the run is too short to test for a memory leak: its second third had {entry_count} changes, \
         and {DEDUP_ENTRY_COUNT} are required"
    );
    assert!(minima[3].0 <= minima[2].0 + 2.0, "memory leaks");
    assert!(minima[3].1 <= minima[0].1 + 2, "descriptors leak");
}
