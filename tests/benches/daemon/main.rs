//! A password change and the daemon's commands, compared with their lower bounds and their peers.

mod baselines;
mod maintenance;

use baselines::{BareCommit, BareHash, compute_yescrypt, create_pwquality_stack};
use nix::sys::signal::Signal;
use std::fs;
use std::thread;
use std::time::Duration;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::FAST_HASH_CONFIG;
use zipf_tests::generators::{generate_strong_password, generate_zipf_batch};
use zipf_tests::measure::{
    Measurement, compute_median, measure_check_rate, measure_seconds, measure_shell_command,
};
use zipf_tests::pam::{CallerKind, TestStack, format_module_line};
use zipf_tests::process::find_artifact;

fn main() {
    // This is first, because the module is never unloaded.
    benchmark_module_load();
    benchmark_change_latency();
    benchmark_logins();
    benchmark_throughput();
    benchmark_batches();
    benchmark_commands();
    maintenance::benchmark_maintenance();
}

fn benchmark_change_latency() {
    let mut daemon = TestDaemon::new("");
    daemon.start_process();
    let zipf_stack = TestStack::with_module(&daemon.get_socket_path(), "");
    let pwquality_stack = create_pwquality_stack(&daemon.get_path("dictionary"));
    let (mut hash, commit) = (BareHash::new(), BareCommit::new(&daemon.get_path("commit.db")));
    let change_password = |stack: &TestStack, round: u64| {
        let password = generate_strong_password(round);
        assert!(
            !stack
                .change_password(CallerKind::User, format!("u{round}"), &[&password; 2])
                .has_message("later")
        );
    };
    println!(
        "\n| one change, default configuration (ms) | after a pause | back to back |\n|---|--:|--:|"
    );
    let columns = [(0..15, 700), (100..160, 0)].map(|(rounds, pause_ms)| {
        let measure_ms = |operation: &mut dyn FnMut()| {
            thread::sleep(Duration::from_millis(pause_ms));
            1e3 * measure_seconds(operation).0
        };
        let samples = Vec::from_iter(rounds.map(|round| {
            [
                measure_ms(&mut || hash.compute_hash()),
                measure_ms(&mut || commit.commit_pages(round)),
                measure_ms(&mut || change_password(&zipf_stack, round)),
                measure_ms(&mut || change_password(&pwquality_stack, round)),
                measure_ms(&mut compute_yescrypt),
            ]
        }));
        let [hash, commit, zipf, pwquality, yescrypt] =
            std::array::from_fn(|index| compute_median(samples.iter().map(|sample| sample[index])));
        [hash, commit, zipf, zipf - hash - commit, pwquality, yescrypt]
    });
    let labels = [
        "one Argon2id",
        "one commit",
        "pam_zipf through libpam",
        "pam_zipf, minus those two",
        "pam_pwquality through libpam",
        "yescrypt",
    ];
    for (index, label) in labels.iter().enumerate() {
        println!("| {label} | {:.2} | {:.2} |", columns[0][index], columns[1][index]);
    }
}

/// libpam loads every module of a stack, and pam_deny then ends it before pam_zipf is called.
fn benchmark_module_load() {
    let deny_line = "password requisite pam_deny.so\n";
    let module_line = format_module_line("requisite", "/unused".as_ref(), "");
    let measure_stack = |line: &str| {
        let stack = TestStack::new(&format!("{deny_line}{line}"));
        1e3 * measure_seconds(|| stack.change_password(CallerKind::User, "user", &[""])).0
    };
    let without_module = compute_median((0..200).map(|_| measure_stack("")));
    // The module is linked with `-z nodelete`, so a process can time only one load.
    println!("Loading pam_zipf.so: {:.2} ms", measure_stack(&module_line) - without_module);
}

/// pam_unix only collects the password, because the accounts do not exist.
fn benchmark_logins() {
    if !nix::unistd::geteuid().is_root() {
        return println!("\nSkipped the login benchmark, which requires root.");
    }
    let mut daemon = TestDaemon::new("");
    daemon.start_process();
    let module_line = format_module_line("optional", &daemon.get_socket_path(), "");
    let module_lines =
        ["auth", "account"].map(|name| module_line.replacen("password", name, 1)).concat();
    let base_lines = "auth optional pam_unix.so nodelay\nauth required pam_permit.so\naccount required pam_permit.so\n";
    let [with_module, without_module] =
        [&*module_lines, ""].map(|lines| TestStack::new(&format!("{base_lines}{lines}")));
    let measure_added_ms = |account_count: u64| {
        compute_median((0..account_count).map(|index| {
            let (account, password) = (format!("absent{index}"), generate_strong_password(index));
            let measure_stack =
                |stack: &TestStack| measure_seconds(|| stack.log_in(&account, &password)).0;
            1e3 * (measure_stack(&with_module) - measure_stack(&without_module))
        }))
    };
    println!("\n| added to one login, through libpam | ms |\n|---|--:|");
    println!("| the account's first of the day | {:.2} |", measure_added_ms(50));
    println!("| a later one | {:.2} |", measure_added_ms(50));
    assert_eq!(daemon.create_client().get_status().unwrap().logins.account_count, 50);
    daemon.send_signal(Signal::SIGSTOP);
    println!("| with the daemon stopped | {:.0} |", measure_added_ms(5));
}

fn benchmark_throughput() {
    let mut daemon = TestDaemon::new("");
    daemon.start_process();
    let core_count = thread::available_parallelism().unwrap().get();
    let measure_hash_rate = || {
        let mut hash = BareHash::new();
        hash.compute_hash();
        60.0 / measure_seconds(|| (0..60).for_each(|_| hash.compute_hash())).0
    };
    let samples = [0, 1, 2, 3, 4].map(|round| {
        let parallel_rate = thread::scope(|scope| {
            let threads = Vec::from_iter((0..core_count).map(|_| scope.spawn(measure_hash_rate)));
            threads.into_iter().map(|thread| thread.join().unwrap()).sum()
        });
        let check_rate = measure_check_rate(&[&daemon], 8 * core_count, 250, round);
        [check_rate, core_count as f64 * measure_hash_rate(), parallel_rate]
    });
    let [check_rate, scaled_rate, parallel_rate] =
        [0, 1, 2].map(|index| compute_median(samples.map(|sample| sample[index])));
    thread::sleep(Duration::from_secs(2));
    println!("\n| the daemon, default configuration | |\n|---|--:|");
    println!("| checks per second, {} clients | {check_rate:.0} |", 8 * core_count);
    for (label, bound) in [
        ("cores × one core's hash rate", scaled_rate),
        ("bare hashes on every core", parallel_rate),
    ] {
        println!(
            "| {label}, and the fraction reached | {bound:.0}, {:.0}% |",
            100.0 * check_rate / bound
        );
    }
    let [peak_mib, idle_mib] = ["VmHWM", "VmRSS"].map(|field| daemon.get_memory_mib(field));
    println!("| memory at peak, and idle afterwards | {peak_mib:.0} and {idle_mib:.0} MiB |");
    println!(
        "| the module | {} KB |",
        find_artifact("libpam_zipf.so").metadata().unwrap().len() / 1000
    );
}

fn benchmark_batches() {
    println!(
        "\n| `check --batch`, fastest hash | checks per second | zipfctl MiB | zipfd MiB |\n|---|--:|--:|--:|"
    );
    for line_count in [1000, 10_000, 100_000] {
        let daemon = TestDaemon::start_daemon("");
        fs::write(daemon.get_path("lines"), generate_zipf_batch(line_count, rand::random()))
            .unwrap();
        let Measurement { seconds, peak_mib } = measure_zipfctl(&daemon, "check --batch <lines");
        let (rate, daemon_mib) = (line_count as f64 / seconds, daemon.get_memory_mib("VmHWM"));
        println!("| {line_count} lines | {rate:.0} | {peak_mib:.0} | {daemon_mib:.0} |");
    }
}

/// `arguments` is shell text. Exit status 1 is not a failure.
fn measure_zipfctl(daemon: &TestDaemon, arguments: &str) -> Measurement {
    let (directory, zipfctl) = (daemon.get_path(""), find_artifact("zipfctl"));
    let command_line = format!(
        "cd {directory:?} && {zipfctl:?} --config zipfd.toml {arguments} >/dev/null || test $? = 1"
    );
    measure_shell_command(&command_line, &[])
}

/// Returns the milliseconds from starting the daemon to its first verdict, as a table cell.
fn measure_startup(daemon: &mut TestDaemon) -> String {
    let (seconds, _) = measure_seconds(|| {
        daemon.start_with_command(daemon.build_command("zipfd"));
        daemon.submit_password("first", &generate_strong_password(rand::random()))
    });
    format!("{:.0}", 1e3 * seconds)
}

/// Returns the label and the cell of each row.
fn measure_commands(capacity: u64) -> Vec<(&'static str, String)> {
    let mut daemon = TestDaemon::new(&format!("capacity = {capacity}"));
    let mut rows = vec![("first start to first verdict", measure_startup(&mut daemon))];
    daemon.stop_process(Signal::SIGTERM);
    rows.push(("later start to first verdict", measure_startup(&mut daemon)));
    let mut add_row = |daemon: &TestDaemon, label, arguments: &str| {
        let Measurement { seconds, peak_mib } = measure_zipfctl(daemon, arguments);
        rows.push((label, format!("{:.0} ({peak_mib:.0})", 1e3 * seconds)));
    };
    add_row(
        &daemon,
        "`check --user`",
        &format!("check --user u <<<{}", generate_strong_password(1)),
    );

    let mut daemon = TestDaemon::new(&format!("{FAST_HASH_CONFIG}capacity = {capacity}"));
    daemon.start_process();
    daemon.submit_batch(generate_zipf_batch(capacity / 50, 1));
    for (label, arguments) in [
        ("`status`", "status"),
        ("`report`", "report"),
        ("`doctor`", "doctor || test $? = 2"),
        ("`attempts reset`", "attempts reset u"),
        ("`backup`", "backup backup.tar"),
        ("`rotate`", "rotate"),
    ] {
        add_row(&daemon, label, arguments);
    }
    daemon.stop_process(Signal::SIGTERM);
    add_row(&daemon, "`restore`", "restore backup.tar --yes");
    add_row(&daemon, "`reset`", "reset --yes");
    let backup_path = daemon.get_path("backup.tar");
    let copy = measure_shell_command(
        "dd if=\"$1\" of=\"$1.copy\" bs=1M conv=fsync",
        &[backup_path.to_str().unwrap()],
    );
    rows.push(("lower bound: copy and sync the state", format!("{:.0}", 1e3 * copy.seconds)));
    rows
}

fn benchmark_commands() {
    let columns = [50_000, 500_000, 5_000_000].map(measure_commands);
    println!("\n| ms (MiB), by capacity | 50,000 | 500,000 | 5,000,000 |\n|---|--:|--:|--:|");
    for (index, (label, _)) in columns[0].iter().enumerate() {
        println!(
            "| {label} | {} |",
            columns.each_ref().map(|column| column[index].1.as_str()).join(" | ")
        );
    }
}
