//! Simulated hosts on one PostgreSQL server with default settings. Each has its own role, and uses
//! the daemon's replicator and client. `ZIPF_BENCH_HOSTS` sets their number.

use std::fs;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};
use zipf_fleet::{
    AccountEvent, CountRequest, DatabaseUrl, EnrollmentOptions, FleetAdmin, HostClient, HostStatus,
    POLL_INTERVAL, Replicator, SketchIdentity, Totals, TotalsScope,
};
use zipf_proto::{CheckCounters, HashParams, HostStats, PopularityMode, get_current_date};
use zipf_tests::measure::measure_seconds;
use zipf_tests::pgbouncer::PgBouncer;
use zipf_tests::postgres::Fleet;

/// The hosts start at random times in this period, which is not measured.
const RAMP_UP_SECONDS: f64 = 30.0;
const MEASURED_SECONDS: f64 = 75.0;
/// The monitoring timer's period.
const STATUS_SECONDS: f64 = 60.0;
/// The mean for one host. For 1,000 hosts that is 10 a second, 8 times what ten million users make.
const SECONDS_PER_CHANGE: f64 = 100.0;
/// zipfd reports its totals this long after a change.
const REPORT_DELAY_SECONDS: f64 = 1.0;
const IDENTITY: SketchIdentity =
    SketchIdentity { key_check: [1; 32], hash_params: HashParams { memory_kib: 8, passes: 1 } };

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operation {
    Poll,
    Status,
    Change,
}

struct Sample {
    operation: Operation,
    milliseconds: f64,
    is_success: bool,
}

struct SimulatedHost {
    url: DatabaseUrl,
    counters: CheckCounters,
    stats: HostStats,
    has_new_totals: bool,
}

impl SimulatedHost {
    fn new(url: &str) -> Self {
        let url = DatabaseUrl::parse(url, None).unwrap();
        let stats = HostStats {
            host_name: String::new(),
            period: Default::default(),
            days: vec![(get_current_date(), Default::default())],
            histogram: Default::default(),
            logins: Default::default(),
        };
        Self { url, counters: CheckCounters::default(), stats, has_new_totals: true }
    }

    fn send_report(&mut self, client: &mut HostClient, scope: Option<TotalsScope>) -> bool {
        let status = HostStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            policy_version: 1,
            mode: PopularityMode::Threshold,
            enforce: true,
            settings_checksum: 0,
            missing_list_count: 0,
            pending_count: 0,
            dropped_count: 0,
        };
        let totals = std::mem::take(&mut self.has_new_totals)
            .then(|| Totals::encode_host(&self.counters, &self.stats, 0));
        client.poll_fleet(Some(&status), totals.as_ref(), scope).is_ok()
    }

    /// Connects, reports and disconnects. Returns whether that succeeded.
    fn poll_database(&mut self, scope: Option<TotalsScope>) -> bool {
        HostClient::connect_database(&self.url)
            .is_ok_and(|mut client| self.send_report(&mut client, scope))
    }

    /// Returns whether the database responded before the host would have used its local sketch.
    fn submit_change(&mut self, replicator: &Replicator) -> bool {
        let request = CountRequest {
            fingerprint: rand::random(),
            dedup_key: rand::random(),
            is_increment: true,
            account_key: rand::random(),
            event: AccountEvent::Change,
            attempt_limit: 20,
        };
        let result = replicator.submit_requests(&[Some(request)], Instant::now())[0];
        replicator.add_acceptances(1);
        self.counters.changes.check_count += 1;
        self.stats.period.totals.check_count += 1;
        self.stats.days[0].1.check_count += 1;
        self.has_new_totals = true;
        result.is_some()
    }

    /// Records the operations that start in `measured`. All times are seconds since `start_time`.
    fn run_schedule(
        mut self,
        start_time: Instant,
        measured: Range<f64>,
        samples: &Mutex<Vec<Sample>>,
    ) {
        let sleep_until = |seconds| {
            thread::sleep(Duration::from_secs_f64(seconds).saturating_sub(start_time.elapsed()));
        };
        let sample_change_delay = || -SECONDS_PER_CHANGE * (1.0 - rand::random::<f64>()).ln();
        let mut poll_time = rand::random_range(0.0..measured.start);
        let mut status_time = poll_time + rand::random_range(0.0..STATUS_SECONDS);
        let mut change_time = poll_time + sample_change_delay();
        sleep_until(poll_time);
        let replicator = Replicator::start_sender(self.url.clone(), IDENTITY, 0).unwrap();
        while let time = poll_time.min(status_time).min(change_time)
            && time < measured.end
        {
            sleep_until(time);
            let (seconds, (operation, is_success)) = measure_seconds(|| {
                if time == change_time {
                    change_time += sample_change_delay();
                    poll_time = poll_time.min(time + REPORT_DELAY_SECONDS);
                    return (Operation::Change, self.submit_change(&replicator));
                }
                poll_time = time + rand::random_range(POLL_INTERVAL);
                if time < status_time {
                    return (Operation::Poll, self.poll_database(None));
                }
                status_time += STATUS_SECONDS;
                let is_polled = thread::scope(|scope| {
                    scope.spawn(|| replicator.refresh_state());
                    self.poll_database(Some(TotalsScope::Status))
                });
                (
                    Operation::Status,
                    is_polled && replicator.get_state().unavailable_reason.is_none(),
                )
            });
            if measured.contains(&time) {
                samples.lock().unwrap().push(Sample {
                    operation,
                    milliseconds: 1e3 * seconds,
                    is_success,
                });
            }
        }
    }
}

/// Returns the CPU time of the process `pid` and of all its children, running or exited.
fn read_cpu_seconds(pid: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let read_ticks = |entry: fs::DirEntry| {
        let text = fs::read_to_string(entry.path().join("stat")).ok()?;
        let (head, tail) = text.rsplit_once(") ")?;
        let fields = Vec::from_iter(tail.split(' ').map(|field| field.parse::<u64>().unwrap_or(0)));
        // After the state come the parent's pid and, from index 11, utime, stime, cutime and cstime.
        (head.starts_with(&format!("{pid} ")) || fields[1] == u64::from(pid))
            .then(|| fields[11..15].iter().sum::<u64>())
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(read_ticks).sum::<u64>() as f64
        / TICKS_PER_SECOND
}

/// Returns the most sessions that the server's log shows at once.
fn find_peak_session_count(log: &str) -> i64 {
    let lines = log.lines().filter(|line| line.contains("user=zipf_"));
    let deltas = lines.map(|line| {
        i64::from(line.contains("connection authorized"))
            - i64::from(line.contains("disconnection"))
    });
    deltas.fold((0, 0), |(count, peak), delta| (count + delta, i64::max(peak, count + delta))).1
}

/// Returns the credentials, as `ROLE:PASSWORD`.
fn enroll_host(admin: &mut FleetAdmin, name: &str, is_pooler: bool) -> String {
    let options = EnrollmentOptions {
        hourly_allowance: None,
        is_pooler,
        needs_new_password: false,
        password_secret: [2; 32],
        saved_password: None,
    };
    admin
        .enroll_host(name, &options, |host| Ok(format!("{}:{}", host.role, host.password)))
        .unwrap()
}

/// Prints the CPU time of one poll, by the way in which it reaches the database.
fn print_unit_costs(fleet: &Fleet, admin: &mut FleetAdmin) {
    let [credentials, pooler_credentials] = [("unit", false), ("pooler", true)]
        .map(|(name, is_pooler)| enroll_host(admin, name, is_pooler));
    let options = format!("user={}", pooler_credentials.replace(':', " password="));
    let settings = "auth_type = any\nlog_connections = 0\nlog_disconnections = 0";
    let pooler = PgBouncer::start_pooler(&fleet.database, &options, settings, "");
    let print_row = |label: &str, call_count: u32, poll: &mut dyn FnMut() -> bool| {
        let pids = [fleet.database.get_pid(), pooler.get_pid()];
        let initial_seconds = pids.map(read_cpu_seconds);
        assert!((0..call_count).all(|_| poll()), "a poll failed");
        let [database_ms, pooler_ms] = [0, 1].map(|index| {
            1e3 * (read_cpu_seconds(pids[index]) - initial_seconds[index]) / f64::from(call_count)
        });
        println!("| {label} | {database_ms:.2} | {pooler_ms:.2} |");
    };
    println!("\n| CPU ms for one poll, without TLS | PostgreSQL | PgBouncer |\n|---|--:|--:|");
    let mut host = SimulatedHost::new(&fleet.database.format_url(&credentials, "zipf"));
    print_row("on a new connection", 300, &mut || host.poll_database(None));
    let mut client = HostClient::connect_database(&host.url).unwrap();
    print_row("on an open connection", 2000, &mut || host.send_report(&mut client, None));
    let mut host =
        SimulatedHost::new(&format!("postgresql://{credentials}@127.0.0.1:{}/zipf", pooler.port));
    print_row("on a new connection to PgBouncer", 2000, &mut || host.poll_database(None));
}

pub fn print_tables() {
    let host_count: usize =
        std::env::var("ZIPF_BENCH_HOSTS").map_or(1000, |text| text.parse().unwrap());
    let mut fleet = Fleet::new(500_000);
    fleet.set_policy("min_length = 12");
    fleet.database.append_config("log_connections = on\nlog_disconnections = on");
    fleet.database.restart_process();
    let owner_url = DatabaseUrl::parse(&fleet.database.get_owner_url(), None).unwrap();
    let mut admin = FleetAdmin::connect_database(&owner_url).unwrap();
    let hosts = Vec::from_iter((0..host_count).map(|index| {
        let credentials = enroll_host(&mut admin, &format!("h{index}"), false);
        SimulatedHost::new(&fleet.database.format_url(&credentials, "zipf"))
    }));

    let (samples, start_time) = (Mutex::default(), Instant::now());
    let cpu_seconds = thread::scope(|scope| {
        for host in hosts {
            let measured = RAMP_UP_SECONDS..RAMP_UP_SECONDS + MEASURED_SECONDS;
            scope.spawn(|| host.run_schedule(start_time, measured, &samples));
        }
        let [initial, last] = [RAMP_UP_SECONDS, MEASURED_SECONDS].map(|seconds| {
            thread::sleep(Duration::from_secs_f64(seconds));
            read_cpu_seconds(fleet.database.get_pid())
        });
        last - initial
    });
    let samples = samples.into_inner().unwrap();
    println!(
        "\n| {host_count} hosts, {MEASURED_SECONDS} s | calls | failed | median ms | 99th percentile | maximum |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for operation in [Operation::Poll, Operation::Status, Operation::Change] {
        let selected = || samples.iter().filter(|sample| sample.operation == operation);
        let mut latencies = Vec::from_iter(selected().map(|sample| sample.milliseconds));
        latencies.sort_by(f64::total_cmp);
        let [median, tail, maximum] = [50, 99, 100].map(|percent| {
            latencies.get(latencies.len().saturating_sub(1) * percent / 100).unwrap_or(&f64::NAN)
        });
        let failure_count = selected().filter(|sample| !sample.is_success).count();
        println!(
            "| {operation:?} | {} | {failure_count} | {median:.1} | {tail:.1} | {maximum:.1} |",
            latencies.len()
        );
    }
    println!(
        "\nPeak connections: {} of {}. PostgreSQL used {:.0}% of one core. `fleet hosts` took {:.0} ms.",
        find_peak_session_count(&fs::read_to_string(fleet.database.get_path("log")).unwrap()),
        fleet.database.run_sql("SHOW max_connections"),
        100.0 * cpu_seconds / MEASURED_SECONDS,
        1e3 * measure_seconds(|| fleet.run_fleet_command(&["hosts"]).assert_success()).0,
    );
    print_unit_costs(&fleet, &mut admin);
}
