//! The overhead of a fleet over a standalone host, with the fastest hash, and the load of many
//! hosts on one database. The argument `checks` or `hosts` selects one of the two.

mod many_hosts;

use zipf_tests::TestDaemon;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::measure::{compute_median, has_argument, measure_check_rate, measure_seconds};
use zipf_tests::postgres::{Fleet, wait_for_fleet};
use zipf_tests::proxy::{FaultMode, Proxy};

/// Approximates ten million calls, which would take an hour: every block has that load, the
/// estimate histogram follows Zipf's law, and there are 100,000 deduplication entries.
const PRELOAD_SQL: &str = "
    UPDATE zipf.block SET counts = (SELECT array_agg((random() < 0.3)::integer) FROM generate_series(1, 512))[id % 256 + 1 : id % 256 + 256];
    DELETE FROM zipf.step;
    INSERT INTO zipf.step SELECT 1, 4, (90000 / rank ^ 0.9)::integer, -count(*) FROM generate_series(1, 300000) rank GROUP BY 3;
    INSERT INTO zipf.step VALUES (1, 4, 0, 7000000), (1, 4, 1, -6700000)
        ON CONFLICT (generation, part, level) DO UPDATE SET amount = zipf.step.amount + excluded.amount;
    UPDATE zipf.generation SET choices = 10000000, accepted = 9000000;
    UPDATE zipf.site SET snapshot = snapshot + 1;
    INSERT INTO zipf.repeat SELECT sha256(int4send(n)), 0, now() + interval '9 hours' FROM generate_series(1, 100000) n;
    VACUUM FULL ANALYZE; CHECKPOINT;";

fn measure_check_ms(daemon: &TestDaemon, index: u64) -> f64 {
    let (account, password) = (format!("u{index}"), generate_strong_password(index));
    1e3 * measure_seconds(|| daemon.submit_password(&account, &password)).0
}

/// Returns the label and the cell of each row.
fn measure_fleet(capacity: u64, preload_sql: &str) -> Vec<(&'static str, String)> {
    let (init_seconds, fleet) = measure_seconds(|| Fleet::new(capacity));
    fleet.database.run_sql(preload_sql);
    let standalone = TestDaemon::start_daemon("");
    let hosts = ["a", "b", "c"].map(|name| fleet.start_host(&fleet.enroll_host(name), ""));
    let (standalone_samples, fleet_samples): (Vec<f64>, Vec<f64>) = (0..1000)
        .map(|index| (measure_check_ms(&standalone, index), measure_check_ms(&hosts[0], index)))
        .unzip();
    let (standalone_ms, fleet_ms) =
        (compute_median(standalone_samples), compute_median(fleet_samples));
    let rates = [
        measure_check_rate(&[&standalone], 16, 10_000, 0),
        measure_check_rate(&[&hosts[0]], 16, 10_000, 0),
        measure_check_rate(&[&hosts[0]], 64, 10_000, 1),
        measure_check_rate(&hosts.each_ref(), 48, 10_000, 2),
    ];
    assert!(hosts.iter().all(|host| !host.read_log().contains("local sketch")), "a host fell back");
    let (report_seconds, _) =
        measure_seconds(|| hosts[0].run_zipfctl(&["report"], "").assert_success());

    let proxy = Proxy::new(fleet.database.port);
    let proxied_host = fleet.start_host(&proxy.rewrite_url(&fleet.enroll_host("proxied")), "");
    let initial_request_count = proxy.get_request_count();
    (2000..2500).for_each(|index| _ = measure_check_ms(&proxied_host, index));
    let round_trips = (proxy.get_request_count() - initial_request_count) as f64 / 500.0;
    proxy.set_fault_mode(FaultMode::Stall);
    let stalled_ms = [3000, 3001].map(|index| measure_check_ms(&proxied_host, index));
    proxy.set_fault_mode(FaultMode::Healthy);
    wait_for_fleet(&proxied_host);
    vec![
        ("a check on a standalone host, ms", format!("{standalone_ms:.2}")),
        ("a check in a fleet, ms", format!("{fleet_ms:.2}")),
        ("overhead, ms", format!("{:.2}", fleet_ms - standalone_ms)),
        ("round trips per check", format!("{round_trips:.2}")),
        ("checks per second: a standalone host, 16 clients", format!("{:.0}", rates[0])),
        ("checks per second: one host of a fleet, 16 clients", format!("{:.0}", rates[1])),
        ("checks per second: one host of a fleet, 64 clients", format!("{:.0}", rates[2])),
        ("checks per second: three hosts, 48 clients", format!("{:.0}", rates[3])),
        (
            "database stalled: first and second check, ms",
            format!("{:.0} and {:.1}", stalled_ms[0], stalled_ms[1]),
        ),
        ("`report`, ms", format!("{:.0}", 1e3 * report_seconds)),
        ("initdb and `fleet init`, s", format!("{init_seconds:.1}")),
        ("database, MiB", fleet.database.run_sql("SELECT pg_database_size('zipf') >> 20")),
    ]
}

fn main() {
    if !has_argument("hosts") {
        print_check_table();
    }
    if !has_argument("checks") {
        many_hosts::print_tables();
    }
}

fn print_check_table() {
    let (empty_rows, preloaded_rows) =
        (measure_fleet(500_000, ""), measure_fleet(1 << 24, PRELOAD_SQL));
    println!("\n| fleet, on loopback | empty | 10 million submissions |\n|---|--:|--:|");
    for ((label, empty), (_, preloaded)) in empty_rows.iter().zip(&preloaded_rows) {
        println!("| {label} | {empty} | {preloaded} |");
    }
}
