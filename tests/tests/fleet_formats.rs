//! Every released fleet schema, bundle and manifest must stay usable. Never regenerate a fixture.
//!
//! `fixtures/fleet-N/database.sql` is a `pg_dump` of schema N, made with the binaries that introduced
//! it, preceded by its roles. It has two generations, and submissions that are not in the snapshot.
//! `estimates.txt` has the estimate that those binaries then got for each password.

use nix::sys::signal::Signal;
use std::fs;
use zipf_proto::RefusalReason::{Banned, TooShort};
use zipf_tests::TestDaemon;
use zipf_tests::postgres::{
    Fleet, run_psql, start_from_bundle, wait_for_fleet, wait_for_policy, wait_for_problem,
};

/// Selects the columns of schema 1, other than the version.
const CONTENTS_SQL: &str = "
    SELECT key_check, hash_memory_kib, hash_passes, snapshot, recent_cells, recent_accepted FROM zipf.site;
    SELECT name, role, per_hour, meter, choices, last_seen, pg_sequence_last_value(meter::regclass) FROM zipf.host ORDER BY 1;
    TABLE zipf.generation ORDER BY 1; TABLE zipf.step ORDER BY 1, 2, 3; TABLE zipf.block ORDER BY 1, 2;
    TABLE zipf.repeat ORDER BY 1; TABLE zipf.stream ORDER BY 1, 2;";

/// The numbers of submissions and of those by the host `web1`, in each fixture.
const SUBMISSION_COUNTS: (u64, u64) = (133, 83);

fn read_fixture(path: &str) -> String {
    fs::read_to_string(format!("{}/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn restore_fleet(schema_version: u32) -> Fleet {
    let fleet = Fleet::without_schema(&"5a".repeat(32));
    let sql = read_fixture(&format!("fleet-{schema_version}/database.sql"));
    run_psql(&fleet.database.get_owner_url(), &sql).assert_success();
    fleet
}

/// Returns the fixture at `path`, with the port of `fleet` in its URL.
fn read_credentials(fleet: &Fleet, path: &str) -> String {
    read_fixture(path).trim().replace(":5432/", &format!(":{}/", fleet.database.port))
}

/// Submits each password of `estimates.txt` once, and compares the estimate that the fleet returns.
fn assert_estimates(fleet: &Fleet, host: &TestDaemon, schema_version: u32) {
    let text = read_fixture(&format!("fleet-{schema_version}/estimates.txt"));
    for (index, line) in text.lines().enumerate() {
        let (expected, password) = line.split_once(' ').unwrap();
        host.submit_password(&format!("probe{index}"), password);
        wait_for_fleet(host);
        let sql = "SELECT estimate FROM zipf.repeat ORDER BY expires DESC LIMIT 1";
        assert_eq!(fleet.database.run_sql(sql), expected, "{password}");
    }
    assert_eq!(text.lines().count(), 6);
}

#[test]
fn upgrade_of_schema_1_is_atomic_and_retains_every_count() {
    let fleet = restore_fleet(1);
    let original_contents = fleet.database.run_sql(CONTENTS_SQL);
    let url = read_credentials(&fleet, "fleet-1/web1.url");
    let mut host = fleet.create_host(&url, "capacity = 1000");
    host.start_process();
    wait_for_problem(
        &host,
        "the fleet has schema 1 and this program expects 2: run `zipfctl fleet upgrade`",
    );
    assert_eq!(host.submit_password("early", "short"), Some(TooShort));
    for command in ["init", "hosts"] {
        fleet.run_fleet_command(&[command]).assert_error_contains("zipfctl fleet upgrade");
    }

    // The migration creates this table after it has dropped the functions and altered other tables.
    let run_as_owner = |sql| run_psql(&fleet.database.get_owner_url(), sql).assert_success();
    let schema_sql =
        "SELECT version, to_regproc('zipf.meet'), to_regclass('zipf.manifest') FROM zipf.site";
    run_as_owner("CREATE TABLE zipf.total ()");
    fleet.run_fleet_command(&["upgrade"]).assert_error_contains("already exists");
    assert_eq!(fleet.database.run_sql(schema_sql), "1|zipf.meet|");
    run_as_owner("DROP TABLE zipf.total");

    host.send_signal(Signal::SIGSTOP);
    assert_eq!([(); 2].map(|()| fleet.run_change_command(&["upgrade"])), [true, false]);
    assert_eq!(fleet.database.run_sql(schema_sql), "2||zipf.manifest");
    assert_eq!(fleet.database.run_sql(CONTENTS_SQL), original_contents);
    assert_eq!(fleet.get_counts().0, SUBMISSION_COUNTS.0);
    // This is the call of a host that has not been upgraded.
    run_psql(&url, "SELECT * FROM zipf.count_choices(1, '', 8, 1, 1, '{}', '{}', '{}', 0, 0)")
        .assert_error_contains("the fleet has schema 2 and this host expects 1");

    host.send_signal(Signal::SIGCONT);
    wait_for_policy(&host, 0);
    wait_for_fleet(&host);
    let hosts = fleet.run_fleet_command(&["hosts", "--json"]).parse_json();
    assert_eq!(hosts[0]["choices"], SUBMISSION_COUNTS.1 + 1, "the pending increment arrives");
    assert_estimates(&fleet, &host, 1);
    assert!(fleet.run_change_command(&["revoke", "web2"]));
    assert_eq!(fleet.join_host("web3", "").get_status()["choices"], SUBMISSION_COUNTS.0 + 7);
}

#[test]
fn schema_2_with_bundle_1_and_manifest_1_is_usable() {
    let fleet = restore_fleet(2);
    let bundle = fleet.get_admin_path("web1.bundle");
    fs::write(&bundle, read_credentials(&fleet, "fleet-2/web1.bundle")).unwrap();
    let host = start_from_bundle(bundle.to_str().unwrap(), "");
    wait_for_policy(&host, 2);
    assert_eq!(fleet.get_counts().0, SUBMISSION_COUNTS.0);
    assert_estimates(&fleet, &host, 2);
    assert_eq!(host.submit_password("a", "harbour quilt 71 maple"), Some(Banned));
    assert_eq!(host.submit_password("a", "k7#Vq2x!Zp9"), Some(TooShort));

    // The key directory still signs for this fleet, and derives the same password.
    let key_directory = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/fleet-2/keys");
    fs::create_dir(fleet.get_admin_path("zipf")).unwrap();
    for entry in fs::read_dir(key_directory).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), fleet.get_admin_path("zipf").join(entry.file_name())).unwrap();
    }
    fs::remove_file(&bundle).unwrap();
    let text = fs::read_to_string(fleet.write_bundle("web1", &[])).unwrap();
    assert_eq!(text.trim(), read_credentials(&fleet, "fleet-2/web1.bundle"));
    fleet.set_policy("min_length = 13");
    wait_for_policy(&host, 3);
}
