//! A fleet's policy and lists, and a database that tampers with them.

use nix::sys::signal::Signal;
use serde_json::json;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use zipf_fleet::{MAX_STORED_LIST_BYTES, Manifest, SignedManifest, SigningKey};
use zipf_proto::RefusalReason::{Banned, TooShort};
use zipf_tests::TestDaemon;
use zipf_tests::daemon::wait_until;
use zipf_tests::generators::generate_strong_password;
use zipf_tests::pam::{CallerKind, SUCCESS, TestStack};
use zipf_tests::postgres::{Fleet, run_psql, start_from_bundle, wait_for_policy, wait_for_problem};
use zipf_tests::process::run_command;

fn get_min_length(host: &TestDaemon) -> u32 {
    host.create_client().get_status().unwrap().policy.min_length
}

fn read_manifest(fleet: &Fleet) -> SignedManifest {
    SignedManifest(fleet.database.run_sql("SELECT signed_text FROM zipf.manifest"))
}

fn write_manifest(fleet: &Fleet, signed: &SignedManifest) {
    fleet.database.run_sql(&format!("UPDATE zipf.manifest SET signed_text = $m${}$m$", signed.0));
}

/// Publishes the next version of the manifest, as `modify` changes it, with the administrator's key.
fn publish_modified_manifest(fleet: &Fleet, modify: impl FnOnce(&mut Manifest)) {
    let shown = fleet.run_fleet_command(&["policy", "show", "--json"]).parse_json();
    let name = format!("zipf/signing-{:.16}.key", shown["public_key"].as_str().unwrap());
    let seed = fs::read_to_string(fleet.get_admin_path(&name)).unwrap();
    let key = SigningKey::from_seed(&const_hex::decode_to_array(seed.trim()).unwrap());
    let mut manifest = read_manifest(fleet).verify_signature(&key.get_public_key()).unwrap();
    manifest.version += 1;
    modify(&mut manifest);
    write_manifest(fleet, &key.sign_manifest(&manifest));
}

fn is_banned(host: &TestDaemon, password: &str) -> bool {
    let output = host.run_zipfctl(&["check", "--admin", "--user", "u", "--json"], password);
    output.parse_json()["reason"] == Banned.as_str()
}

#[test]
fn policy_supersedes_weaker_settings_and_applies_without_database_or_daemon() {
    let mut fleet = Fleet::new(1000);
    let mut weaker =
        fleet.join_host("weaker", "min_length = 6\nenforce = false\nattempts_per_day = 9");
    let stricter = fleet.join_host("stricter", "min_length = 30\nsite_words = ['austin']");
    for (text, expected) in [
        ("min_lenght = 9", "line 1: unknown key"),
        ("\nstate_dir = '/tmp'", "line 2: state_dir belongs in each host's own"),
        ("directory_users = ['nobody']", "belongs in each host's own"),
    ] {
        run_command(&mut fleet.build_fleet_command(&["policy", "set", "-"]), text)
            .assert_error_contains(expected);
    }
    let output = fleet
        .set_policy("\u{feff}min_length = 18\r\nenforce = true\r\nsite_words = ['initech']\r\n");
    assert!(output.contains("Published version 1"), "{output}");
    let shown = fleet.run_fleet_command(&["policy", "show"]).assert_success();
    assert!(shown.contains("\nmin_length = 18\n"), "{shown}");

    let assert_setting = |host: &TestDaemon, key: &str, expected_value, expected_source: &str| {
        wait_for_policy(host, 1);
        let setting =
            &host.run_zipfctl(&["config", "show", "--json"], "").parse_json()["settings"][key];
        assert_eq!(setting["value"], expected_value, "{key}");
        assert!(setting["source"].as_str().unwrap().ends_with(expected_source), "{setting}");
        assert_eq!(json!(host.create_client().get_status().unwrap().policy)[key], expected_value);
    };
    assert_setting(&weaker, "min_length", json!(18), "/fleet-policy.toml");
    assert_setting(&weaker, "enforce", json!(true), "/fleet-policy.toml");
    assert_setting(&weaker, "attempts_per_day", json!(9), "/zipfd.toml");
    assert_setting(&stricter, "min_length", json!(30), "/zipfd.toml");
    assert_setting(&stricter, "site_words", json!(["initech", "austin"]), "/fleet-policy.toml");
    assert!(
        weaker.run_zipfctl(&["config", "show"], "").assert_success().contains(", superseding ")
    );

    // The host repairs its copy, and a key that the policy no longer has reverts to the host's value.
    fs::write(weaker.get_path("state/fleet-policy.toml"), "min_length = 1").unwrap();
    assert_setting(&weaker, "min_length", json!(18), "/fleet-policy.toml");
    fleet.set_policy("min_length = 19\nenforce = true");
    wait_for_policy(&stricter, 2);
    assert_eq!(stricter.create_client().get_status().unwrap().policy.site_words, ["austin"]);
    wait_for_policy(&weaker, 2);

    fleet.database.crash_process();
    weaker.reload_config();
    assert_eq!(get_min_length(&weaker), 19);
    weaker.stop_process(Signal::SIGKILL);
    let password = generate_strong_password(1);
    let options = format!("on_error=rules [config={}]", weaker.get_path("zipfd.toml").display());
    let stack = TestStack::with_module(&weaker.get_socket_path(), &options);
    let refused = stack.change_password(CallerKind::User, "u", &[&password[..18]; 2]);
    assert!(
        refused.code != SUCCESS && refused.has_message("at least 19"),
        "{:?}",
        refused.messages
    );
    assert_eq!(stack.change_password(CallerKind::User, "u", &[&password; 2]).code, SUCCESS);
    weaker.start_process();
    assert_eq!(weaker.submit_password("u", &password[..18]), Some(TooShort));
    assert_eq!(weaker.get_status()["fleet"]["policy_version"], 2);
}

#[test]
fn database_cannot_forge_replay_or_delete_policy() {
    let fleet = Fleet::new(1000);
    let mut host = fleet.join_host("a", "");
    let banned = generate_strong_password(1);
    fleet.set_policy("min_length = 10");
    let old_manifest = read_manifest(&fleet);
    fleet.add_list("leak", &banned);
    fleet.set_policy("min_length = 15");
    wait_for_policy(&host, 3);
    let (current, bundle) = (read_manifest(&fleet), fleet.write_bundle("b", &[]));

    let weak = Manifest { version: 9, policy: "min_length = 1".into(), ..Manifest::default() };
    for (signed, expected) in [
        (SignedManifest(current.0.replace("= 15", "= 11")), "signature is invalid"),
        (old_manifest.clone(), "offers version 1, which does not follow this host's 3"),
        (SigningKey::from_seed(&[7; 32]).sign_manifest(&weak), "signature is invalid"),
    ] {
        write_manifest(&fleet, &signed);
        wait_for_problem(&host, expected);
        assert!(get_min_length(&host) == 15 && is_banned(&host, &banned), "{expected}");
    }
    fleet.database.run_sql("UPDATE zipf.manifest SET signed_text = NULL");
    host.stop_process(Signal::SIGKILL);
    host.start_process();
    wait_for_problem(&host, "the database has none, and this host has version 3");
    assert!(get_min_length(&host) == 15 && is_banned(&host, &banned));

    // Neither a new host nor the administrator starts from a version that the database replays.
    write_manifest(&fleet, &old_manifest);
    assert_eq!(get_min_length(&start_from_bundle(&bundle, "")), 15);
    let output =
        run_command(&mut fleet.build_fleet_command(&["list", "add", "more", "-"]), "abcdefghi");
    assert!(output.stderr.contains("the database lacks version 3"), "{output:?}");
    wait_for_policy(&host, 4);
    assert!(get_min_length(&host) == 15 && is_banned(&host, &banned));

    // A later release's key is not ignored: the host retains the whole previous version.
    publish_modified_manifest(&fleet, |manifest| {
        manifest.policy = "min_length = 9\nnew_key = 1".into()
    });
    wait_for_problem(&host, "invalid for this version of pam_zipf");
    assert_eq!(get_min_length(&host), 15);

    fs::remove_dir_all(fleet.get_admin_path("zipf")).unwrap();
    fs::write(fleet.get_admin_path("policy.toml"), "min_length = 16").unwrap();
    fleet
        .run_fleet_command(&["policy", "set", "policy.toml"])
        .assert_error_contains("the fleet's signing key is not in");
    assert!(fleet.run_change_command(&["policy", "set", "policy.toml", "--new-key"]));
    wait_for_problem(&host, "signature is invalid");
    let key_path = host.get_path("key/site.key");
    let bundle = fleet.write_bundle("a", &["--site-key", key_path.to_str().unwrap()]);
    host.stop_process(Signal::SIGTERM);
    host.run_zipfctl(&["fleet", "join", &bundle], "").assert_success();
    host.start_process();
    wait_for_policy(&host, 6);
    assert!(get_min_length(&host) == 16 && is_banned(&host, &banned));
}

#[test]
fn host_that_locks_totals_cannot_withhold_policy() {
    let fleet = Fleet::new(1000);
    let (host, other_url) = (fleet.join_host("a", ""), fleet.enroll_host("other"));
    let sql = "SET idle_in_transaction_session_timeout = 0; BEGIN;
        SELECT FROM zipf.poll_fleet(2, NULL, '{}', '{\"status/changes/count\": 1}', NULL);
        SELECT pg_sleep(60)";
    let thread = std::thread::spawn(move || run_psql(&other_url, sql));
    let sleeping_session = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    wait_until("the other host holds the lock", || {
        fleet.database.run_sql(&format!("SELECT count(*) {sleeping_session}")) == "1"
    });
    host.submit_password("u", &generate_strong_password(1));
    fleet.set_policy("min_length = 15");
    wait_for_policy(&host, 1);
    assert!(!thread.is_finished());
    fleet.database.run_sql(&format!("SELECT pg_terminate_backend(pid) {sleeping_session}"));
    thread.join().unwrap();
}

#[test]
fn list_is_shared_replaced_repaired_and_removed() {
    let fleet = Fleet::new(1000);
    let [first, second, own] = &[1, 2, 3].map(generate_strong_password);
    let mut hosts = ["a", "b"].map(|name| fleet.join_host(name, ""));
    hosts[0].run_zipfctl(&["list", "add", "leak", "-"], own).assert_success();
    let assert_banned = |hosts: &[TestDaemon], version, expected: [bool; 2]| {
        for host in hosts {
            wait_for_policy(host, version);
            assert_eq!([first, second].map(|password| is_banned(host, password)), expected);
        }
        assert!(is_banned(&hosts[0], own), "the host's own list has the same name");
    };
    fleet.add_list("leak", first);
    assert_banned(&hosts, 1, [true, false]);
    let shown = fleet.run_fleet_command(&["list", "show", "--json"]).parse_json();
    assert_eq!(
        (&shown["lists"][0]["name"], &shown["lists"][0]["entries"]),
        (&json!("leak"), &json!(1))
    );
    fleet.add_list("leak", second);
    assert_banned(&hosts, 2, [false, true]);
    assert_eq!(fleet.database.run_sql("SELECT count(*) FROM zipf.list_chunk"), "1");

    hosts[1]
        .run_zipfctl(&["list", "remove", "leak@fleet"], "")
        .assert_error_contains("fleet list remove leak");
    let copy_path = hosts[1].get_path("state/lists/leak@fleet.list");
    let original_bytes = fs::read(&copy_path).unwrap();
    fs::remove_file(&copy_path).unwrap();
    assert_banned(&hosts, 2, [false, true]);
    assert_eq!(fs::read(&copy_path).unwrap(), original_bytes);
    for is_running in [true, false] {
        if !is_running {
            hosts[1].stop_process(Signal::SIGKILL);
        }
        File::options()
            .write(true)
            .open(&copy_path)
            .unwrap()
            .write_all_at(b"corrupt", 5000)
            .unwrap();
        if is_running {
            hosts[1].run_zipfctl(&["check", "--admin", "--user", "u"], second);
        } else {
            hosts[1].start_process();
        }
        assert_banned(&hosts, 2, [false, true]);
        assert_eq!(fs::read(&copy_path).unwrap(), original_bytes);
    }

    fleet.run_fleet_command(&["list", "remove", "leak"]).assert_success();
    assert_banned(&hosts, 3, [false, false]);
    assert!(!copy_path.exists());
    assert_eq!(fleet.database.run_sql("SELECT count(*) FROM zipf.list_chunk"), "0");
}

#[test]
fn list_of_several_chunks_is_activated_only_with_signed_digest() {
    let fleet = Fleet::new(1000);
    let [first, second] = &[1, 2].map(generate_strong_password);
    let mut host = fleet.join_host("a", "");
    fleet.add_list("leak", first);
    wait_for_policy(&host, 1);
    host.stop_process(Signal::SIGTERM);
    fleet.database.run_sql("CREATE TABLE public.old_chunk AS TABLE zipf.list_chunk");
    // A ban list takes 2.3 bytes for each entry, and a chunk is 1 MiB.
    let entries = String::from_iter((0..460_000).map(|index| format!("banned-{index}\n"))) + second;
    fleet.add_list("leak", &entries);
    assert_eq!(fleet.database.run_sql("SELECT count(*) FROM zipf.list_chunk"), "2");

    // A valid page of another list has a valid checksum, so only the digest detects it.
    fleet.database.run_sql(
        "UPDATE zipf.list_chunk SET contents = overlay(contents PLACING
             (SELECT substr(contents, 4097) FROM public.old_chunk) FROM 4097) WHERE chunk_index = 0",
    );
    host.start_process();
    wait_for_problem(
        &host,
        "lacks the fleet's list leak: its digest is not the one that was signed",
    );
    assert!(is_banned(&host, first), "the previous copy stays active");
    fleet.database.run_sql("DELETE FROM zipf.list_chunk WHERE chunk_index = 1");
    wait_for_problem(&host, "repeat `zipfctl fleet list add`");

    fleet.database.run_sql("UPDATE zipf.download SET host = 'other', expiry = 'infinity'");
    fleet.add_list("leak", &entries);
    wait_for_problem(&host, "too many hosts are downloading");
    fleet.database.run_sql("UPDATE zipf.download SET expiry = '-infinity'");
    wait_for_policy(&host, 2);
    assert_eq!(
        [first, "banned-0", "banned-459999", second].map(|password| is_banned(&host, password)),
        [false, true, true, true]
    );
    assert_eq!(
        fleet.database.run_sql("SELECT count(*) FROM zipf.download WHERE expiry > now()"),
        "0"
    );
}

#[test]
fn host_reports_list_that_is_in_transfer() {
    let (fleet, password) = (Fleet::new(1000), generate_strong_password(1));
    let mut host = fleet.join_host("a", "");
    host.stop_process(Signal::SIGTERM);
    fleet.add_list("leak", &password);
    let owner_url = fleet.database.get_owner_url();
    let thread = std::thread::spawn(move || {
        run_psql(&owner_url, "BEGIN; LOCK zipf.list_chunk; SELECT pg_sleep(60)")
    });
    let sleeping_session = "FROM pg_stat_activity WHERE wait_event = 'PgSleep'";
    wait_until("the chunks are locked", || {
        fleet.database.run_sql(&format!("SELECT count(*) {sleeping_session}")) == "1"
    });
    host.start_process();
    wait_for_problem(&host, "list leak: it is being downloaded");
    fleet.database.run_sql(&format!("SELECT pg_terminate_backend(pid) {sleeping_session}"));
    thread.join().unwrap();
    wait_for_policy(&host, 1);
    assert!(is_banned(&host, &password));
}

#[test]
fn list_declared_by_digest_is_reported_until_host_imports_it() {
    let fleet = Fleet::new(1000);
    let (host, banned) = (fleet.join_host("a", ""), generate_strong_password(1));
    fleet.add_list("large", &banned);
    wait_for_policy(&host, 1);
    // Hosts use only the declared size to select the delivery, so a small file can stand for a large one.
    publish_modified_manifest(&fleet, |manifest| {
        manifest.lists.get_mut("large").unwrap().byte_count = MAX_STORED_LIST_BYTES + 1;
    });
    wait_for_problem(&host, "run `zipfctl list add large FILE` here");
    assert!(is_banned(&host, &banned), "the previous copy stays active");
    host.run_zipfctl(&["list", "add", "large", "-"], "another password").assert_success();
    wait_for_problem(&host, "run `zipfctl list add large FILE` here");
    assert_eq!(
        fleet.run_fleet_command(&["hosts", "--json"]).parse_json()[0]["drift"],
        json!(["lists"])
    );

    host.run_zipfctl(&["list", "add", "large", "-"], &banned).assert_success();
    wait_for_policy(&host, 2);
    assert!(is_banned(&host, &banned) && !host.get_path("state/lists/large@fleet.list").exists());
    assert_eq!(fleet.run_fleet_command(&["hosts", "--json"]).parse_json()[0]["drift"], json!([]));
}
