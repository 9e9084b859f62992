//! The stateless rules, through `zipfctl screen` and through the daemon.

mod explain;
mod patterns;
mod samples;
mod verdicts;

use rand::prelude::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use zipf_proto::{Password, RefusalReason};
use zipf_tests::corpus::get_corpus_directory;
use zipf_tests::daemon::create_check;
use zipf_tests::process::{find_artifact, run_command};
use zipf_tests::{TestDaemon, run_zipfctl};

const STRONG_PASSWORD: &str = "tundra-oboe-wax";
const LEAKED_PASSWORD: &str = "marmalade kite 47";
/// Common words, which make the weakest passphrases.
const COMMON_WORDS: &str = "time year people way day man thing woman life child world school state family \
    student group country problem hand part place case week company system program question work \
    night point home water room mother area money story fact month book eye job word side kind \
    head house friend father power hour game line end member law car city name team love summer";

fn measure_refusal_rate(passwords: &[String]) -> f64 {
    let verdicts =
        run_zipfctl(&["screen", "--format", "plain"], passwords.join("\n")).assert_success();
    assert_eq!(verdicts.lines().count(), passwords.len());
    verdicts.lines().filter(|verdict| *verdict != "accept").count() as f64 / passwords.len() as f64
}

#[test]
fn spray_patterns_and_keyboard_walks_are_refused() {
    for passwords in [patterns::generate_spray_patterns(), patterns::generate_keyboard_walks()] {
        let sample: Vec<String> = passwords.into_iter().step_by(7).collect();
        let refusal_rate = measure_refusal_rate(&sample);
        assert!(refusal_rate >= 0.95, "refused {refusal_rate} of those like {}", sample[0]);
    }
}

#[test]
fn random_passwords_and_passphrases_are_accepted() {
    const SAMPLE_COUNT: usize = 10_000;
    let rng = &mut StdRng::seed_from_u64(1);
    let words: Vec<&str> = COMMON_WORDS.split_whitespace().collect();
    let mut samples = vec![samples::generate_passphrases(rng, SAMPLE_COUNT, &words)];
    for (_, alphabet, length) in samples::RANDOM_FORMATS {
        samples.push(samples::generate_random_passwords(rng, SAMPLE_COUNT, alphabet, length));
    }
    for sample in samples {
        let refusal_rate = measure_refusal_rate(&sample);
        assert!(refusal_rate <= 0.0001, "refused {refusal_rate} of those like {}", sample[0]);
    }
}

#[test]
#[ignore = "requires the corpus"]
fn labelled_cases_get_expected_verdicts_requires_corpus() {
    let (case_count, mismatches) = verdicts::find_mismatches(&get_corpus_directory());
    assert!(case_count > 0);
    // No training list has the well-known example passphrase; see "Limits" in docs/model.md.
    let is_passphrase = |password: &String| password.split(' ').count() == 4;
    assert!(mismatches.len() <= 1 && mismatches.iter().all(is_passphrase), "{mismatches:?}");
}

#[test]
fn screen_output_matches_check_batch() {
    let daemon = TestDaemon::start_daemon("site_words = ['Contoso']");
    daemon.run_zipfctl(&["list", "add", "leak", "-"], LEAKED_PASSWORD).assert_success();
    let long_password = "x".repeat(2000);
    let passwords = [
        STRONG_PASSWORD,
        "",
        "short",
        &long_password,
        LEAKED_PASSWORD,
        "C0ntoso2026",
        "Summer2026!",
        " # a:b \t é",
    ];
    let list = passwords.join("\n");
    let batch: String = passwords.iter().map(|password| format!("u7:{password}\n")).collect();

    let verdicts = "accept\nrefuse too_short\nrefuse too_short\nrefuse too_long\nrefuse banned\n\
        refuse site_word\nrefuse guessable\naccept\n";
    assert_eq!(daemon.run_zipfctl(&["screen"], &list).assert_success(), verdicts);
    assert_eq!(daemon.get_status()["choices"], 0);
    assert_eq!(daemon.run_zipfctl(&["check", "--batch"], &batch).assert_success(), verdicts);
    let read_verdicts = |args: &[&str], input: &str| -> Vec<Value> {
        let output = daemon.run_zipfctl(args, input).assert_success();
        let objects = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        objects.map(|object| json!([object["verdict"], object["reason"]])).collect()
    };
    assert_eq!(
        read_verdicts(&["screen", "--json"], &list),
        read_verdicts(&["check", "--batch", "--json"], &batch)
    );
}

#[test]
fn screen_preserves_order_of_long_list() {
    let generate_lines = |accepted, refused| {
        (0..30_000).map(move |index| if index % 7 == 3 { accepted } else { refused })
    };
    let list: String = generate_lines("tundra-oboe-wax\n", "short\n").collect();
    let verdicts: String = generate_lines("accept\n", "refuse too_short\n").collect();
    assert!(run_zipfctl(&["screen"], list).assert_success() == verdicts);
}

#[test]
fn summary_weights_lines_by_count() {
    let list = format!("      6 password\n      3 {STRONG_PASSWORD}\n      1 short\n");
    let output = run_zipfctl(&["screen"], &list);
    assert_eq!(output.stdout, "refuse guessable\naccept\nrefuse too_short\n");
    let summary = "passwords    10\naccepted      3  30.0%\nrefused       7  70.0%\n  \
        too_short   1  10.0%\n  guessable   6  60.0%\n";
    assert_eq!(output.stderr, summary);
    assert_eq!(run_zipfctl(&["screen", "--summary"], &list).assert_success(), summary);
    assert_eq!(
        run_zipfctl(&["screen", "--summary", "--json"], &list).parse_json(),
        json!({"lines": 3, "passwords": 10, "accepted": 3, "refused": {"too_short": 1, "guessable": 6}})
    );
}

#[test]
fn screen_reads_bom_crlf_and_utf16() {
    let text = format!("\u{feff}1234567\r\n{STRONG_PASSWORD}\r\npassword\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in [text.into_bytes(), utf16] {
        assert_eq!(
            run_zipfctl(&["screen"], list).assert_success(),
            "refuse too_short\naccept\nrefuse guessable\n"
        );
    }
}

#[test]
fn screen_reports_empty_missing_and_hashed_lists() {
    assert_eq!(
        run_zipfctl(&["screen", "--summary"], "").assert_success(),
        "The list has no passwords.\n"
    );
    run_zipfctl(&["screen", "/no/such/list"], "").assert_error_contains("/no/such/list");
    run_zipfctl(&["screen"], "5BAA61E4C9B93F3F0682250B6CF8331B7EE68FD8:3\n")
        .assert_error_contains("hashes");
}

#[test]
fn screen_uses_account_and_real_name() {
    let args = ["screen", "--user", "jokafor", "--real-name", "Ngozi Eze"];
    let list = "jokafor!9317\nNgozi#48211\n";
    assert_eq!(run_zipfctl(&args, list).assert_success(), "refuse site_word\n".repeat(2));
    assert_eq!(run_zipfctl(&["screen"], list).assert_success(), "accept\n".repeat(2));
}

#[test]
fn daemon_refuses_variant_of_banned_password() {
    let daemon = TestDaemon::start_daemon("");
    daemon.run_zipfctl(&["list", "add", "leak", "-"], LEAKED_PASSWORD).assert_success();
    let submit_password = |password| {
        let mut check = create_check("u7", password);
        check.last_refused_password = Some(Password::new(LEAKED_PASSWORD.as_bytes()));
        daemon.create_client().check_password(check).unwrap().get_reason()
    };
    assert_eq!(submit_password(LEAKED_PASSWORD), Some(RefusalReason::Banned));
    assert_eq!(submit_password("Marmalade kite 48!"), Some(RefusalReason::Similar));
    assert_eq!(submit_password(STRONG_PASSWORD), None);
}

#[test]
fn soft_ban_accepts_configured_fraction() {
    let daemon = TestDaemon::new("min_guesses = 0");
    daemon
        .run_zipfctl(&["list", "add", "leak", "-", "--soft-ban", "0.25"], LEAKED_PASSWORD)
        .assert_success();
    let summary = daemon
        .run_zipfctl(
            &["screen", "--summary", "--json"],
            format!("{LEAKED_PASSWORD}\n").repeat(4000),
        )
        .parse_json();
    let banned_count = summary["refused"]["banned"].as_u64().unwrap();
    assert!((2800..3200).contains(&banned_count), "{summary}");
}

#[test]
fn seed_list_head_is_popular_in_threshold_mode() {
    let daemon = TestDaemon::new("threshold = '1/100'");
    daemon
        .run_zipfctl(
            &["list", "add", "leak", "-", "--seed"],
            format!("    999 {LEAKED_PASSWORD}\n      1 {STRONG_PASSWORD}\n"),
        )
        .assert_success();
    assert_eq!(
        daemon
            .run_zipfctl(&["screen"], format!("{LEAKED_PASSWORD}\n{STRONG_PASSWORD}\n"))
            .assert_success(),
        "refuse popular\naccept\n"
    );
}

#[test]
fn corrupt_list_fails_screen() {
    let daemon = TestDaemon::new("");
    daemon.run_zipfctl(&["list", "add", "leak", "-"], LEAKED_PASSWORD).assert_success();
    let files =
        fs::read_dir(daemon.get_path("state/lists")).unwrap().map(|entry| entry.unwrap().path());
    let list = files.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    fs::write(list, "not a list").unwrap();
    let output = daemon.run_zipfctl(&["screen"], STRONG_PASSWORD);
    output.assert_error_contains("the list leak");
    assert_eq!(output.stdout, "");
}

#[test]
fn screen_omits_lists_when_state_directory_is_unreadable() {
    const NOBODY_ID: u32 = 65534;
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name| directory.path().join(name);
    let set_mode =
        |name, mode| fs::set_permissions(get_path(name), fs::Permissions::from_mode(mode));
    fs::create_dir(get_path("state")).unwrap();
    fs::write(get_path("zipfd.toml"), "state_dir = 'state'").unwrap();
    // A copy by another process leaves no descriptor open for writing in this one's children.
    run_command(Command::new("install").arg(find_artifact("zipfctl")).arg(get_path("zipfctl")), "")
        .assert_success();
    for (name, mode) in [(".", 0o755), ("zipfd.toml", 0o644), ("state", 0)] {
        set_mode(name, mode).unwrap();
    }
    let mut command = Command::new(get_path("zipfctl"));
    if nix::unistd::geteuid().is_root() {
        command.uid(NOBODY_ID).gid(NOBODY_ID);
    }
    let output =
        run_command(command.arg("--config").arg(get_path("zipfd.toml")).arg("screen"), "password");
    set_mode("state", 0o700).unwrap();
    assert!(output.stderr.contains("are omitted"), "{output:?}");
    assert_eq!(output.assert_success(), "refuse guessable\n");
}
