//! The stateless rules beside libpwquality: what they refuse, what an attacker cracks of the rest,
//! and how fast they run.
//!
//! The arguments `speed`, `samples` and `attack` select sections; the default is all three.
//! `ZIPF_MIN_GUESSES` may list more values of `min_guesses` for `attack`, separated by colons.

mod attack;
mod checker;
#[path = "../../tests/rules/samples.rs"]
mod samples;
mod speed;
#[path = "../../tests/rules/verdicts.rs"]
mod verdicts;

use checker::Checker;
use rand::prelude::*;
use std::path::{Path, PathBuf};
use std::{env, fs};
use zipf_tests::corpus::find_corpus_directory;
use zipf_tests::measure::{has_argument, is_section_selected};

const SECTIONS: [&str; 3] = ["speed", "samples", "attack"];
/// Enough generated passwords to resolve a refusal rate of 0.01%.
const SAMPLE_COUNT: usize = 100_000;
/// libpwquality is too slow for all of them.
const PWQUALITY_SAMPLE_COUNT: usize = 2000;
/// The locales of Faker's `lorem` provider: lists of common words that are not training data.
const PASSPHRASE_LOCALES: [&str; 9] =
    ["en_US", "de_DE", "fr_FR", "es_ES", "it_IT", "nl_BE", "pl_PL", "cs_CZ", "ru_RU"];

fn main() {
    let peers_directory = PathBuf::from(env::var_os("ZIPF_PEERS").expect("make sets ZIPF_PEERS"));
    let dictionary = fs::read_to_string(peers_directory.join("usr/share/dict/american-english"))
        .expect("`make peers` unpacks wamerican");
    let words: Vec<&str> = dictionary
        .lines()
        .filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()))
        .collect();
    let pwquality = Checker::create_pwquality(&peers_directory);
    let screen = Checker::create_screen("pam_zipf", "");
    let is_selected = |section| is_section_selected(section, &SECTIONS);

    if is_selected("speed") {
        println!("\n### Screening a list on one core\n");
        let passwdqc = Checker::create_passwdqc(&peers_directory);
        speed::print_list_times(&[&pwquality, &passwdqc, &screen], &words, has_argument("large"));
        println!("\n### The slowest inputs\n");
        speed::print_slowest_inputs();
        println!("\n### Samba's and Heimdal's checks\n");
        speed::print_front_end_times();
    }
    if is_selected("samples") {
        println!("\n### Generated passwords refused\n");
        print_generated_samples(&pwquality, &screen, &words, &peers_directory);
    }
    let Some(corpus_directory) = find_corpus_directory() else {
        return println!("\nThe sections on real passwords were not run: ZIPF_CORPUS is not set.");
    };
    if is_selected("samples") {
        println!("\n### Common passwords refused\n");
        print_common_passwords(&pwquality, &screen, &corpus_directory);
    }
    if is_selected("attack") {
        let mut checkers = vec![pwquality, screen];
        for value in env::var("ZIPF_MIN_GUESSES").unwrap_or_default().split_terminator(':') {
            let config = format!("min_guesses = {value}");
            checkers.push(Checker::create_screen(&format!("pam_zipf, {config}"), &config));
        }
        println!("\n### Real sites, against attackers trained on RockYou\n");
        attack::print_attacks(&checkers, &peers_directory, &corpus_directory);
    }
}

fn print_generated_samples(
    pwquality: &Checker,
    screen: &Checker,
    words: &[&str],
    peers_directory: &Path,
) {
    println!("| kind | {} | {} |\n|---|--:|--:|", pwquality.name, screen.name);
    let print_row = |kind: &str, passwords: Vec<String>| {
        let peer_percent = pwquality.measure_refusal_percent(&passwords[..PWQUALITY_SAMPLE_COUNT]);
        let percent = screen.measure_refusal_percent(&passwords);
        println!("| {kind} | {peer_percent:.2}% | {percent:.3}% |");
    };
    let rng = &mut StdRng::seed_from_u64(2);
    for (kind, alphabet, length) in samples::RANDOM_FORMATS {
        print_row(kind, samples::generate_random_passwords(rng, SAMPLE_COUNT, alphabet, length));
    }
    print_row("four dictionary words", samples::generate_passphrases(rng, SAMPLE_COUNT, words));
    for locale in PASSPHRASE_LOCALES {
        let path = format!("packages/faker/faker/providers/lorem/{locale}/__init__.py");
        let module = fs::read_to_string(peers_directory.join(path)).expect("make fetches Faker");
        let literals = module.lines().filter_map(|line| line.trim().strip_circumfix('"', "\","));
        let mut words: Vec<&str> = literals.collect();
        words.sort_unstable();
        words.dedup();
        let kind = format!("four of {} common words, {locale}", words.len());
        print_row(&kind, samples::generate_passphrases(rng, SAMPLE_COUNT, &words));
    }
}

fn print_common_passwords(pwquality: &Checker, screen: &Checker, corpus_directory: &Path) {
    println!("| list | passwords | {} | {} |\n|---|--:|--:|--:|", pwquality.name, screen.name);
    for name in ["german", "french", "chinese", "languages", "keyboard"] {
        let passwords = attack::read_lines(&corpus_directory.join(format!("heads/{name}.txt")));
        let [peer_percent, percent] =
            [pwquality, screen].map(|checker| checker.measure_refusal_percent(&passwords));
        println!("| {name} | {} | {peer_percent:.1}% | {percent:.1}% |", passwords.len());
    }
    let (case_count, mismatches) = verdicts::find_mismatches(corpus_directory);
    let match_count = case_count - mismatches.len();
    println!("\nModel-labelled cases with the expected verdict: {match_count} of {case_count}.");
    for password in mismatches {
        println!("- unexpected verdict: `{password}`");
    }
}
