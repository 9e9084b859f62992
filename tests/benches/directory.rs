//! The time that a plug-in adds to a check, and slapd's binds during concurrent password changes.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::FAST_HASH_CONFIG;
use zipf_tests::generators::{generate_distinct_batch, generate_strong_password};
use zipf_tests::measure::{compute_median, measure_seconds};
use zipf_tests::plugin::{SlapdVersion, call_kerberos, call_openldap, load_plugin, select_daemon};
use zipf_tests::slapd::{HELP_DESK, INITIAL_PASSWORD, Slapd, SlapdOptions, format_dn};

const SAMPLE_COUNT: usize = 1000;
const CHANGER_COUNT: usize = 50;
const LOAD_DURATION: Duration = Duration::from_secs(5);
const BIND_INTERVAL: Duration = Duration::from_millis(5);
/// No check is refused or skipped.
const UNLIMITED_CONFIG: &str =
    "threshold = 1\nattempts_per_day = 0\nunverified_checks_per_day = 0\n";

/// One LDAP connection. A client program's start-up would take longer than the operations.
struct Connection(UnixStream);

/// Returns a BER element, with a four-byte length.
fn encode_element(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&[tag, 0x84][..], &(content.len() as u32).to_be_bytes(), content].concat()
}

impl Connection {
    fn open_as(slapd: &Slapd, user: &str) -> Self {
        let mut connection = Self(UnixStream::connect(slapd.get_socket_path()).unwrap());
        connection.bind_as(user);
        connection
    }

    /// Panics unless the result is success, whose response has a fixed length.
    fn run_operation(&mut self, tag: u8, fields: &[Vec<u8>]) {
        let message = [encode_element(0x02, [1]), encode_element(tag, fields.concat())].concat();
        self.0.write_all(&encode_element(0x30, message)).unwrap();
        let mut response = [0; 14];
        self.0.read_exact(&mut response).unwrap();
        assert_eq!(response[7..10], [0x0a, 1, 0], "the operation failed: {response:?}");
    }

    fn bind_as(&mut self, user: &str) {
        let (version, name) = (encode_element(0x02, [3]), encode_element(0x04, format_dn(user)));
        self.run_operation(0x60, &[version, name, encode_element(0x80, INITIAL_PASSWORD)]);
    }

    fn change_password(&mut self, password: &str) {
        let request = encode_element(0x30, encode_element(0x82, password));
        self.run_operation(
            0x77,
            &[encode_element(0x80, "1.3.6.1.4.1.4203.1.11.1"), encode_element(0x81, request)],
        );
    }
}

fn generate_new_password() -> String {
    static NEXT_SEED: AtomicU64 = AtomicU64::new(0);
    generate_strong_password(NEXT_SEED.fetch_add(1, SeqCst))
}

fn start_daemon(hash_config: &str) -> TestDaemon {
    let mut daemon = TestDaemon::new(&format!("{hash_config}{UNLIMITED_CONFIG}"));
    daemon.start_process();
    daemon.submit_batch(generate_distinct_batch(0..30));
    daemon
}

#[allow(unsafe_code)]
fn measure_added_time() {
    let daemon = start_daemon(FAST_HASH_CONFIG);
    // SAFETY: this process has one thread.
    unsafe { select_daemon(&daemon) };
    let (kerberos, openldap) = (load_plugin("kerberos"), load_plugin("openldap"));
    let servers = [false, true].map(|has_plugin| {
        Slapd::start_server(&daemon, SlapdOptions { has_plugin, ..Default::default() })
    });
    let [mut plain, mut checked] =
        servers.each_ref().map(|slapd| Connection::open_as(slapd, "user1"));
    let operations: [&mut dyn FnMut(&str); 5] = [
        &mut |password| assert_eq!(daemon.submit_password("user1", password), None),
        &mut |password| assert_eq!(call_kerberos(&kerberos, "user1", password), 0),
        &mut |password| call_openldap(&openldap, SlapdVersion::V2_6, "user1", password).unwrap(),
        &mut |password| plain.change_password(password),
        &mut |password| checked.change_password(password),
    ];
    // The order is random, so that neither the machine's load nor the previous operation's
    // writeback favours one path.
    let (mut rng, mut order) = (StdRng::seed_from_u64(0), [0, 1, 2, 3, 4]);
    let mut samples = vec![[0.0; 5]; SAMPLE_COUNT];
    for sample in &mut samples {
        order.shuffle(&mut rng);
        for index in order {
            let password = generate_new_password();
            sample[index] = 1e3 * measure_seconds(|| operations[index](&password)).0;
        }
    }
    let [direct, kerberos, openldap, plain, checked] =
        std::array::from_fn(|index| compute_median(samples.iter().map(|sample| sample[index])));
    println!("\nMedians of {SAMPLE_COUNT} checks, with a negligible hash\n");
    println!("| path | ms | added to a direct check, ms |\n|---|--:|--:|");
    println!("| a direct socket check | {direct:.3} | |");
    println!(
        "| the Kerberos plug-in, without its database lookup | {kerberos:.3} | {:.3} |",
        kerberos - direct
    );
    println!("| the OpenLDAP plug-in | {openldap:.3} | {:.3} |", openldap - direct);
    println!("| a change in slapd, without the plug-in | {plain:.3} | |");
    println!(
        "| a change in slapd, with the plug-in | {checked:.3} | {:.3} |",
        checked - plain - direct
    );
}

/// Prints one row: the latency of binds while `changer_count` clients change passwords continuously.
fn measure_binds(daemon: &TestDaemon, has_plugin: bool, thread_count: usize, changer_count: usize) {
    let slapd = Slapd::start_server(
        daemon,
        SlapdOptions { user_count: CHANGER_COUNT, thread_count, has_plugin },
    );
    let mut binder = Connection::open_as(&slapd, HELP_DESK);
    let changers = Vec::from_iter(
        (1..=changer_count).map(|index| Connection::open_as(&slapd, &format!("user{index}"))),
    );
    let (is_finished, change_count) = (&AtomicBool::new(false), &AtomicU64::new(0));
    let (mut latencies, start_time) = (Vec::new(), Instant::now());
    thread::scope(|scope| {
        for mut changer in changers {
            scope.spawn(move || {
                while !is_finished.load(SeqCst) {
                    changer.change_password(&generate_new_password());
                    change_count.fetch_add(1, SeqCst);
                }
            });
        }
        while start_time.elapsed() < LOAD_DURATION {
            thread::sleep(BIND_INTERVAL);
            latencies.push(1e3 * measure_seconds(|| binder.bind_as(HELP_DESK)).0);
        }
        is_finished.store(true, SeqCst);
    });
    latencies.sort_by(f64::total_cmp);
    println!(
        "| {} | {thread_count} | {changer_count} | {:.0} | {:.2} | {:.2} |",
        if has_plugin { "yes" } else { "no" },
        change_count.load(SeqCst) as f64 / start_time.elapsed().as_secs_f64(),
        latencies[latencies.len() / 2],
        latencies[latencies.len() * 99 / 100]
    );
}

fn main() {
    measure_added_time();
    println!("\nBinds to slapd, with the default hash\n");
    println!(
        "| plug-in | slapd threads | concurrent changes | changes/s | bind median, ms | bind p99, ms |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let daemon = start_daemon("");
    measure_binds(&daemon, true, 64, 0);
    for (has_plugin, thread_count) in [(false, 64), (true, 64), (false, 16), (true, 16)] {
        measure_binds(&daemon, has_plugin, thread_count, CHANGER_COUNT);
    }
}
