//! The time that the rules take: beside their peers, on their slowest inputs, and in a front end.

use crate::checker::Checker;
use crate::samples::{ALPHANUMERIC, PRINTABLE, generate_passphrases, generate_random_passwords};
use rand::prelude::*;
use std::hint::black_box;
use zipf_proto::MAX_PASSWORD_BYTES;
use zipf_rules::{DEFAULT_MIN_GUESSES, RuleConfig, RuleInput, RuleSet};
use zipf_tests::TestDaemon;
use zipf_tests::measure::{compute_median, measure_seconds};
use zipf_tests::process::run_command;

/// The alphabets whose characters have the most readings, or the most costly normalization.
const SLOW_ALPHABETS: [(&str, &str); 9] = [
    ("substitutions", "4@8({[<3691!|70$5+%2"),
    ("ambiguous substitutions and letters", "1!|7ilaIL"),
    ("digits", "0123456789"),
    ("two digits", "12"),
    ("one letter", "a"),
    ("common letters", "eatsEA"),
    ("Cyrillic homoglyphs", "аеосрх"),
    ("ligatures that expand", "ﷺﷻ㌀"),
    ("the longest ligature", "ﷺ"),
];

/// Returns words with common suffixes, with 10% random passwords and 2% passphrases.
fn generate_typical_passwords(rng: &mut impl Rng, count: usize, words: &[&str]) -> Vec<String> {
    let mut passwords = generate_random_passwords(rng, count / 10, ALPHANUMERIC, 12);
    passwords.extend(generate_passphrases(rng, count / 50, words));
    while passwords.len() < count {
        let number = rng.random_range(1..100);
        let suffixes = ["", "1", "!", &format!("{number}"), &format!("19{number:02}")];
        let parts = [words.choose(rng), suffixes.choose(rng)];
        let password = parts.map(|part| *part.expect("the slices are not empty")).concat();
        if password.len() >= 8 {
            passwords.push(password);
        }
    }
    passwords.shuffle(rng);
    passwords
}

/// Prints each checker's time, including start-up, and its rate relative to the first checker's.
pub fn print_list_times(checkers: &[&Checker], words: &[&str], includes_largest: bool) {
    println!("| passwords | checker | seconds | µs each | relative rate | peak MiB |");
    println!("|--:|---|--:|--:|--:|--:|");
    let counts = [1000, 10_000, 100_000, 1_000_000];
    for count in counts.into_iter().take(if includes_largest { 4 } else { 3 }) {
        let passwords = generate_typical_passwords(&mut StdRng::seed_from_u64(3), count, words);
        let mut first_seconds = None;
        for checker in checkers {
            let (_, measurement) = checker.check_passwords(&passwords);
            let seconds = measurement.seconds;
            println!(
                "| {count} | {} | {seconds:.3} | {:.1} | {:.1} | {:.0} |",
                checker.name,
                1e6 * seconds / count as f64,
                *first_seconds.get_or_insert(seconds) / seconds,
                measurement.peak_mib
            );
        }
    }
}

/// Prints the slowest of several passwords of each alphabet and length. The account, the real name
/// and the last refused password are drawn from the same alphabet.
pub fn print_slowest_inputs() {
    let rules = RuleSet::new(RuleConfig {
        min_length: 8,
        min_guesses: DEFAULT_MIN_GUESSES,
        site_words: Vec::new(),
        host_name: "host.example.org".into(),
    });
    let rng = &mut StdRng::seed_from_u64(4);
    println!("| alphabet | slowest length | ms |\n|---|--:|--:|");
    for (name, alphabet) in SLOW_ALPHABETS {
        let max_length = MAX_PASSWORD_BYTES / alphabet.ceil_char_boundary(1);
        let lengths = [16, 32, 64, 128, max_length].repeat(10);
        let times = lengths.into_iter().map(|length| {
            let texts = generate_random_passwords(rng, 3, alphabet, length);
            let variant = format!("{}x", texts[0]);
            let input = RuleInput {
                password: texts[0].as_bytes(),
                account: texts[1].as_bytes(),
                real_name: texts[2].as_bytes(),
                last_refused_password: Some(variant.as_bytes()),
                year: 2027,
            };
            let measure_once = |_| measure_seconds(|| black_box(rules.evaluate_password(&input))).0;
            (compute_median((0..5).map(measure_once)), length)
        });
        let slowest = times.max_by(|first, second| first.0.total_cmp(&second.0));
        let (seconds, length) = slowest.expect("there is at least one length");
        println!("| {name} | {length} | {:.2} |", 1e3 * seconds);
    }
}

/// The baseline is the same check made directly through the socket: one hash and one commit.
pub fn print_front_end_times() {
    let mut daemon = TestDaemon::new("attempts_per_day = 0");
    daemon.start_process();
    let print_row = |name: &str, check_password: &dyn Fn(&str)| {
        let passwords = generate_random_passwords(&mut rand::rng(), 50, PRINTABLE, 12);
        let times = passwords.iter().map(|password| measure_seconds(|| check_password(password)).0);
        println!("| {name} | {:.1} |", 1e3 * compute_median(times));
    };
    println!("| one check | median ms |\n|---|--:|");
    print_row("directly through the socket", &|password| {
        _ = daemon.submit_password("u7", password)
    });
    print_row("`zipfctl samba-check`", &|password| {
        let mut command = daemon.build_command("zipfctl");
        command.arg("samba-check").env("SAMBA_CPS_ACCOUNT_NAME", "u7");
        assert_eq!(run_command(&mut command, password).stderr, "");
    });
    print_row("`zipfctl heimdal-check`", &|password| {
        let request = format!("principal: u7\nnew-password: {password}\nend\n");
        assert_eq!(daemon.run_zipfctl(&["heimdal-check"], request).stderr, "");
    });
}
