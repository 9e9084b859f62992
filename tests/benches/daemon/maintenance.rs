//! What a rotation or a backup costs the changes that arrive meanwhile.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;
use zipf_proto::CAPACITY_RANGE;
use zipf_tests::TestDaemon;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::measure::measure_seconds;

const CHANGE_INTERVAL: Duration = Duration::from_millis(20);

pub fn benchmark_maintenance() {
    let daemon = TestDaemon::start_daemon(&format!("capacity = {}", CAPACITY_RANGE.end()));
    let (backup_path, next_index) = (daemon.get_path("backup.tar"), AtomicU64::new(0));
    println!(
        "\n| at the maximum capacity, with the fastest hash | seconds | changes | longest change, ms | MiB added to zipfd |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (label, arguments) in [
        ("no command", None),
        ("`rotate`", Some(["rotate", "--yes"])),
        ("`rotate`, which also erases a generation", Some(["rotate", "--yes"])),
        ("`backup` of two generations", Some(["backup", backup_path.to_str().unwrap()])),
    ] {
        let (is_finished, initial_mib) = (AtomicBool::new(false), daemon.get_memory_mib("VmRSS"));
        let measure_change = || {
            thread::sleep(CHANGE_INTERVAL);
            let index = next_index.fetch_add(1, SeqCst);
            let (account, password) = (format!("u{index}"), generate_strong_password(index));
            (
                measure_seconds(|| daemon.submit_password(&account, &password)).0,
                daemon.get_memory_mib("VmRSS"),
            )
        };
        let (seconds, samples) = thread::scope(|scope| {
            let sampler = scope.spawn(|| {
                Vec::from_iter(std::iter::from_fn(|| {
                    (!is_finished.load(SeqCst)).then(measure_change)
                }))
            });
            let (seconds, ()) = measure_seconds(|| match arguments {
                Some(arguments) => drop(daemon.run_zipfctl(&arguments, "").assert_success()),
                None => thread::sleep(Duration::from_secs(3)),
            });
            is_finished.store(true, SeqCst);
            (seconds, sampler.join().unwrap())
        });
        let max_seconds = samples.iter().map(|sample| sample.0).fold(0.0, f64::max);
        let max_mib = samples.iter().map(|sample| sample.1).fold(0.0, f64::max);
        println!(
            "| {label} | {seconds:.1} | {} | {:.0} | {:.0} |",
            samples.len(),
            1e3 * max_seconds,
            max_mib - initial_mib
        );
    }
}
