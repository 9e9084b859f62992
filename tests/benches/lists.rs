//! Benchmarks list imports, in comparison with pwqfilter, and word list lookups.
//!
//! The argument `large` adds 100 million hashes and lines, and a stream of two billion hashes,
//! which needs 21 GB of disk space.

use md4::{Digest, Md4};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use zipf_tests::TestDaemon;
use zipf_tests::generators::{generate_leaked_list, generate_password};
use zipf_tests::measure::{
    Measurement, format_comparison, format_measurement, has_argument, measure_median,
    measure_shell_command, write_lines,
};
use zipf_tests::process::find_artifact;

/// Maximum number of listed passwords that are looked up.
const MAX_LISTED_SAMPLE_SIZE: u64 = 10_000_000;
/// The number of unlisted passwords that are looked up: about 20 false positives are expected.
const UNLISTED_SAMPLE_SIZE: u64 = 2_000_000;
/// About the size of Have I Been Pwned's list.
const STREAM_HASH_COUNT: u64 = 2_000_000_000;
/// In the stream, one hash in this many is that of a known password.
const KNOWN_HASH_INTERVAL: u64 = 2000;
/// The maximum size of a word list.
const WORD_COUNT: u64 = 1_000_000;
const IMPORT_COMMAND: &str = "zipfctl list add bench input >/dev/null";

fn main() {
    if has_argument("stream") {
        return write_hash_stream();
    }
    let mut sizes = vec![10_000, 1_000_000, 10_000_000];
    sizes.extend(has_argument("large").then_some(100_000_000));
    let daemon = TestDaemon::new("min_guesses = 0");

    println!("### Importing NTLM hashes: `zipfctl list add`\n");
    println!(
        "| hashes | seconds | MiB | pwqfilter seconds | MiB | speedup | bytes per entry | false \
         negatives | false positives |\n|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    sizes.iter().for_each(|&hash_count| measure_hash_import(&daemon, hash_count));
    if has_argument("large") {
        measure_stream_import(&daemon);
    }

    println!("\n### Managing the last list\n\n| command | seconds | MiB |\n|---|--:|--:|");
    for (command, run_count) in
        [("list show", 5), ("list show --verify", 3), ("list remove bench", 1)]
    {
        let command_line = format!("zipfctl {command} >/dev/null");
        let measurement = measure_median(run_count, || measure_command(&daemon, &command_line));
        println!("| `zipfctl {command}` | {} |", format_measurement(measurement));
    }

    println!("\n### Importing a plain list\n\n| lines | seconds | MiB |\n|--:|--:|--:|");
    for &line_count in &sizes {
        write_lines(&daemon.get_path("input"), generate_leaked_list(line_count, line_count));
        let measurement = measure_import(&daemon, line_count, IMPORT_COMMAND);
        println!("| {line_count} | {} |", format_measurement(measurement));
    }

    measure_word_list(&daemon);
}

/// Runs a shell command line in the daemon's directory, where `zipfctl` uses its configuration.
fn measure_command(daemon: &TestDaemon, command_line: &str) -> Measurement {
    let prelude = r#"cd "$1"; program=$2; zipfctl() { "$program" --config zipfd.toml "$@"; }"#;
    measure_shell_command(
        &format!("{prelude}; {command_line}"),
        &[&daemon.get_path("").to_string_lossy(), &find_artifact("zipfctl").to_string_lossy()],
    )
}

/// Returns the median of three runs, or a single run above ten million lines.
fn measure_import(daemon: &TestDaemon, line_count: u64, command_line: &str) -> Measurement {
    let run_count = if line_count > 10_000_000 { 1 } else { 3 };
    measure_median(run_count, || measure_command(daemon, command_line))
}

/// Runs `zipfctl screen` on `passwords`, and also returns the number that are banned.
fn measure_screen(
    daemon: &TestDaemon,
    passwords: impl Iterator<Item = String>,
) -> (Measurement, u64) {
    write_lines(&daemon.get_path("input"), passwords);
    let command_line = "zipfctl screen --format plain input >verdicts";
    let measurement = measure_command(daemon, command_line);
    let verdicts = fs::read_to_string(daemon.get_path("verdicts")).expect("screen wrote no file");
    (measurement, verdicts.matches("refuse banned").count() as u64)
}

/// Returns the NTLM hash of the generated password at `index`.
fn compute_ntlm(index: u64) -> u128 {
    let utf16: Vec<u8> =
        generate_password(index).encode_utf16().flat_map(u16::to_le_bytes).collect();
    u128::from_be_bytes(Md4::digest(utf16).into())
}

fn find_pwqfilter() -> Option<PathBuf> {
    let root = std::env::var_os("ZIPF_PEERS").map_or("/".into(), PathBuf::from);
    Some(root.join("usr/bin/pwqfilter")).filter(|path| path.is_file())
}

fn measure_hash_import(daemon: &TestDaemon, hash_count: u64) {
    let mut hashes: Vec<u128> = (0..hash_count).map(compute_ntlm).collect();
    hashes.sort_unstable();
    let lines = hashes.into_iter().map(|hash| format!("{hash:032X}:{}\r", 1 + hash % 20));
    write_lines(&daemon.get_path("input"), lines);
    let measurement = measure_import(daemon, hash_count, IMPORT_COMMAND);
    let baseline = find_pwqfilter().map(|program| {
        let capacity = hash_count + hash_count / 32;
        let command_line = format!("{program:?} --create={capacity} --pre-hashed -o filter <input");
        measure_import(daemon, hash_count, &command_line)
    });
    let accuracy = measure_accuracy(daemon, hash_count, hash_count);
    println!("| {hash_count} | {} | {accuracy} |", format_comparison(measurement, baseline));
}

/// Returns three cells, bytes per entry, false negatives and false positives, for a list of
/// `entry_count` entries that include the first `listed_count` generated passwords.
fn measure_accuracy(daemon: &TestDaemon, entry_count: u64, listed_count: u64) -> String {
    let sample_size = listed_count.min(MAX_LISTED_SAMPLE_SIZE);
    let listed = (0..sample_size).map(|index| index * (listed_count / sample_size));
    let unlisted = listed_count..listed_count + UNLISTED_SAMPLE_SIZE;
    let (_, true_positive_count) = measure_screen(daemon, listed.map(generate_password));
    let (_, false_positive_count) = measure_screen(daemon, unlisted.map(generate_password));
    let metadata = fs::metadata(daemon.get_path("state/lists/bench.list")).expect("no list file");
    format!(
        "{:.3} | {} of {sample_size} | {false_positive_count} of {UNLISTED_SAMPLE_SIZE}",
        metadata.len() as f64 / entry_count as f64,
        sample_size - true_positive_count,
    )
}

fn measure_stream_import(daemon: &TestDaemon) {
    let program = std::env::current_exe().expect("cannot find the benchmark's executable");
    let command_line = format!("{program:?} stream | zipfctl list add bench - >/dev/null");
    let cells = format_comparison(measure_command(daemon, &command_line), None);
    let known_count = STREAM_HASH_COUNT / KNOWN_HASH_INTERVAL;
    let accuracy = measure_accuracy(daemon, STREAM_HASH_COUNT, known_count);
    println!("| {STREAM_HASH_COUNT}, unsorted, piped | {cells} | {accuracy} |");
}

/// Writes [`STREAM_HASH_COUNT`] unsorted `HASH:COUNT` lines to standard output.
fn write_hash_stream() {
    let (mut rng, mut output) = (SmallRng::seed_from_u64(1), io::stdout().lock());
    let mut lines = [*b"00000000000000000000000000000000:1\r\n"; KNOWN_HASH_INTERVAL as usize];
    for password_index in 0..STREAM_HASH_COUNT / KNOWN_HASH_INTERVAL {
        for (line_index, line) in lines.iter_mut().enumerate() {
            let hash = if line_index == 0 { compute_ntlm(password_index) } else { rng.random() };
            const_hex::encode_to_slice_upper(hash.to_be_bytes(), &mut line[..32])
                .expect("16 bytes have 32 digits");
        }
        output.write_all(lines.as_flattened()).expect("zipfctl closed the pipe");
    }
}

/// Replaces the list `bench` with a word list of the maximum size, and screens passwords with it.
fn measure_word_list(daemon: &TestDaemon) {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut generate_strings = |length, characters: std::ops::RangeInclusive<char>| {
        let mut generate_string =
            || String::from_iter((0..length).map(|_| rng.random_range(characters.clone())));
        Vec::from_iter((0..WORD_COUNT).map(|_| generate_string()))
    };
    let (words, random_passwords) =
        (generate_strings(9, 'a'..='z'), generate_strings(12, '!'..='~'));
    println!("\n### A word list of {WORD_COUNT} words\n");
    println!("| operation | seconds | MiB | banned |\n|---|--:|--:|--:|");
    write_lines(&daemon.get_path("input"), words.iter().cloned());
    let measurement = measure_import(daemon, WORD_COUNT, &format!("{IMPORT_COMMAND} --words"));
    println!("| `zipfctl list add --words` | {} | |", format_measurement(measurement));

    let variants = words.iter().map(|word| word.replace('o', "0").to_uppercase() + "2027!");
    for (label, passwords) in
        [("variants of the words", variants.collect()), ("random passwords", random_passwords)]
    {
        let (measurement, banned_count) = measure_screen(daemon, passwords.into_iter());
        let cells = format_measurement(measurement);
        println!("| `zipfctl screen`, {WORD_COUNT} {label} | {cells} | {banned_count} |");
    }
}
