//! Files from every released version must open intact. Never regenerate a fixture: add one for each
//! new format version.

use nix::sys::signal::Signal;
use std::fs;
use zipf_proto::RefusalReason::{Banned, Popular};
use zipf_proto::SketchScope;
use zipf_tests::TestDaemon;
use zipf_tests::daemon::create_login;

/// Two generations, each with 20 submissions of `POPULAR_PASSWORD`, and one list in each role.
const FORMAT_1_BACKUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1.tar");
/// Format 1's contents, a word list, 50 guessable changes, and the login of `resident`.
const FORMAT_2_BACKUP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-2.tar");
const POPULAR_PASSWORD: &str = "velvet anchor caf\u{e9} 58 lamp";

fn start_from_backup(path: &str) -> TestDaemon {
    let mut daemon = TestDaemon::new("threshold = 0.5");
    fs::create_dir(daemon.get_path("key")).unwrap();
    fs::write(daemon.get_path("key/site.key"), "5a".repeat(32)).unwrap();
    daemon.run_zipfctl(&["restore", path], "").assert_success();
    daemon.start_process();
    daemon
}

#[test]
fn format_1_migration_retains_totals_and_starts_trend() {
    let mut daemon = start_from_backup(FORMAT_1_BACKUP);
    let get_host_stats = |daemon: &TestDaemon| {
        daemon.create_client().get_sketch_stats(SketchScope::Host).unwrap().host
    };
    let stats = get_host_stats(&daemon);
    let change_count = daemon.get_status()["changes"].as_u64().unwrap();
    assert_eq!((stats.period.totals.check_count, stats.days.len()), (change_count, 0));

    daemon.submit_password("a", "password123");
    daemon.submit_login(create_login("b", "password123", 0));
    daemon.stop_process(Signal::SIGKILL);
    daemon.start_process();
    let stats = get_host_stats(&daemon);
    assert_eq!(
        (stats.period.totals.check_count, stats.logins.account_count),
        (change_count + 1, 1)
    );
    assert_eq!(stats.days[0].1.refused.get_count("guessable"), 1);
    assert_eq!(daemon.get_status()["healthy"], true);
}

#[test]
fn format_2_retains_statistics_accounts_and_word_lists() {
    let daemon = start_from_backup(FORMAT_2_BACKUP);
    let stats = daemon.create_client().get_sketch_stats(SketchScope::Host).unwrap();
    assert_eq!((stats.sketch.submission_count, stats.host.histogram.sample_count), (111, 50));
    assert_eq!(stats.host.days[0].1.refused.get_count("guessable"), 50);
    assert_eq!(stats.host.logins.weak.get_count("guessable"), 1);
    // The account's password has been counted, so another login does not count it.
    daemon.submit_login(create_login("resident", "password123", 0));
    assert_eq!(daemon.get_status()["choices"], 111);
    assert_eq!(daemon.submit_password("a", "Initechia#7391"), Some(Banned));
    assert_eq!(daemon.submit_password("b", POPULAR_PASSWORD), Some(Popular));
}

#[test]
fn format_1_retains_counts_fingerprints_and_lists() {
    let daemon = start_from_backup(FORMAT_1_BACKUP);
    let status = daemon.get_status();
    assert_eq!(
        ["choices", "accepted", "generation", "hash_memory_kib"].map(|key| &status[key]),
        [60, 60, 2, 8]
    );
    assert_eq!(status["healthy"], true);
    // The limit is 30, which only the sum of the two generations reaches.
    for (account, password, expected) in [
        ("a", POPULAR_PASSWORD, Some(Popular)),
        ("b", &POPULAR_PASSWORD.replace('\u{e9}', "e\u{301}"), Some(Popular)),
        ("c", "harbour quilt 71 maple", Some(Banned)),
        ("d", "copper violin 19 meadow", Some(Banned)),
        ("e", "walnut ferry 83 compass", Some(Popular)),
        ("f", "gravel mango 41 lantern", None),
    ] {
        assert_eq!(daemon.submit_password(account, password), expected, "{password}");
    }
}
