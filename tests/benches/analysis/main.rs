//! Benchmarks every analysis command, with numpy and `sort | uniq -c | sort -rn` as baselines.
//!
//! The argument `large` adds a list of 100 million lines, and 10 million users to simulate and
//! evaluate. The arguments `reports`, `simulations`, `evaluations` and `screening` select sections.

use serde_json::Value;
use std::fs;
use std::process::Command;
use zipf_tests::TestDaemon;
use zipf_tests::corpus::find_corpus_directory;
use zipf_tests::generators::{generate_leaked_list, generate_password, generate_zipf_batch};
use zipf_tests::measure::{
    Measurement, compute_median, format_comparison, format_measurement, has_argument,
    is_section_selected, measure_median, measure_seconds, measure_shell_command, write_lines,
};
use zipf_tests::process::{find_artifact, run_command};

const SECTIONS: [&str; 4] = ["reports", "simulations", "evaluations", "screening"];

const NUMPY_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/analysis/numpy_report.py");

/// The maximum ratio of the times for the two largest sizes, which differ by a factor of 10.
const MAX_GROWTH: f64 = 12.0;

/// A command, and its limits in seconds and MiB for 10 million users on two cores.
const LIMITS: [(&str, f64, f64); 3] = [
    ("simulate spectrum --users {} --sweep", 20.0, 563.0),
    ("evaluate list --train other", 17.5, f64::INFINITY),
    ("evaluate list --rules", 24.75, f64::INFINITY),
];
const LIMIT_USER_COUNT: u64 = 10_000_000;

fn main() {
    let size_count = if has_argument("large") { 4 } else { 3 };
    let line_counts = &[10_000, 1_000_000, 10_000_000, 100_000_000][..size_count];
    let user_counts = &[10_000, 100_000, 1_000_000, 10_000_000][..size_count];
    let daemon = TestDaemon::start_daemon("");
    let is_selected = |section| is_section_selected(section, &SECTIONS);
    if is_selected("simulations") {
        benchmark_simulations(&daemon, user_counts);
    }
    if is_selected("evaluations") {
        benchmark_evaluations(&daemon, user_counts);
    }
    if is_selected("screening") {
        benchmark_screening(&daemon, &user_counts[..3]);
    }
    if is_selected("reports") {
        benchmark_spectra(&daemon);
        benchmark_lists(&daemon, line_counts);
        benchmark_site_reports(&daemon, &[4_000, 40_000]);
    }
}

/// Measures `zipfctl ARGUMENTS` in the daemon's directory, and leaves its output in `output`. A
/// command under two seconds is timed again, repeatedly, without the shell that measures memory.
fn measure_zipfctl(daemon: &TestDaemon, arguments: &str) -> Measurement {
    let script = format!(r#"cd "$1"; exec "$2" --config zipfd.toml {arguments} >output"#);
    let paths =
        [daemon.get_path(""), find_artifact("zipfctl")].map(|path| path.display().to_string());
    let first_run = measure_shell_command(&script, &[&paths[0], &paths[1]]);
    if first_run.seconds >= 2.0 {
        return first_run;
    }
    let run_count = ((1.0 / first_run.seconds) as usize).min(11) | 1;
    let mut command = daemon.build_command("zipfctl");
    command.args(arguments.split(' ')).current_dir(daemon.get_path(""));
    let samples = (0..run_count)
        .map(|_| measure_seconds(|| run_command(&mut command, "").assert_success()).0);
    Measurement { seconds: compute_median(samples), ..first_run }
}

/// Prints a row for each command: two columns for each size, then the growth of the time between
/// the last two sizes, and any limits. `prepare_input` is called once for each size, which also
/// replaces `{}` in the commands.
fn print_table(
    daemon: &TestDaemon,
    title: &str,
    commands: &[&str],
    sizes: &[u64],
    prepare_input: impl Fn(u64),
) {
    let mut rows = vec![Vec::new(); commands.len()];
    for &size in sizes {
        prepare_input(size);
        for (row, command) in rows.iter_mut().zip(commands) {
            row.push(measure_zipfctl(daemon, &command.replace("{}", &size.to_string())));
        }
    }
    let header = String::from_iter(sizes.iter().map(|size| format!(" {size}: seconds | MiB |")));
    let separator = "--:|--:|".repeat(sizes.len());
    println!("### {title}\n\n| `zipfctl` |{header} growth | limits |\n|---|{separator}--:|---|");
    for (row, command) in rows.iter().zip(commands) {
        let cells =
            String::from_iter(row.iter().map(|&cell| format!(" {} |", format_measurement(cell))));
        let &[previous, last] = row.last_chunk().expect("there are two sizes");
        let growth = last.seconds / previous.seconds;
        let has_limits = sizes.last() == Some(&LIMIT_USER_COUNT);
        let limits = if has_limits { format_limits(command, last, growth) } else { String::new() };
        println!("| `{}` |{cells} {growth:.1} | {limits} |", command.replace("{}", "N"));
    }
    println!();
}

/// Returns each limit of `command` at [`LIMIT_USER_COUNT`], and whether it is met.
fn format_limits(command: &str, measurement: Measurement, growth: f64) -> String {
    let mut limits = vec![(growth, MAX_GROWTH, "times")];
    if let Some(&(_, seconds, mib)) = LIMITS.iter().find(|limit| limit.0 == command) {
        limits.extend([(measurement.seconds, seconds, "s"), (measurement.peak_mib, mib, "MiB")]);
    }
    let cells = limits.iter().filter(|limit| limit.1.is_finite()).map(|(actual, limit, unit)| {
        format!("{limit} {unit}: {}", if actual <= limit { "met" } else { "MISSED" })
    });
    Vec::from_iter(cells).join("; ")
}

/// Writes a spectrum in which rank `r` has `floor((password_count / r)^0.7)` users: 2.9 on average.
fn write_spectrum(daemon: &TestDaemon, file_name: &str, password_count: u64) {
    let count_passwords = |min_frequency: u64| {
        (password_count as f64 / (min_frequency as f64).powf(1.0 / 0.7)) as u64
    };
    let rows = (1..)
        .take_while(|&frequency| count_passwords(frequency) > 0)
        .map(|frequency| (frequency, count_passwords(frequency) - count_passwords(frequency + 1)))
        .filter(|&(_, count)| count > 0)
        .map(|(frequency, count)| format!("{frequency}\t{count}"));
    write_lines(
        &daemon.get_path(file_name),
        ["frequency\tpasswords".into()].into_iter().chain(rows),
    );
}

fn benchmark_spectra(daemon: &TestDaemon) {
    let password_counts = [14_000, 1_400_000, 14_000_000];
    println!("### Report of a spectrum, against numpy on the expanded ranks\n");
    println!("| distinct passwords | seconds | MiB | numpy seconds | MiB | times faster |");
    println!("|--:|--:|--:|--:|--:|--:|");
    for password_count in password_counts {
        write_spectrum(daemon, "spectrum", password_count);
        println!("| {password_count} | {} |", compare_with_numpy(daemon));
    }
    if let Some(corpus) = find_corpus_directory() {
        let spectrum = fs::read(corpus.join("spectra/rockyou.tsv")).expect("read rockyou.tsv");
        fs::write(daemon.get_path("spectrum"), spectrum).expect("write the spectrum");
        println!("| RockYou | {} |", compare_with_numpy(daemon));
    } else {
        println!("| RockYou | not run: ZIPF_CORPUS is not set | | | | |");
    }
    println!();
    let commands = [
        "report spectrum --metrics --html page.html",
        "report spectrum --goodness",
        "compare spectrum smaller",
    ];
    print_table(daemon, "Spectra, by distinct passwords", &commands, &password_counts, |size| {
        write_spectrum(daemon, "spectrum", size);
        write_spectrum(daemon, "smaller", size / 3);
    });
}

/// Returns table cells for both programs. Panics if their statistics differ.
fn compare_with_numpy(daemon: &TestDaemon) -> String {
    let measurement = measure_zipfctl(daemon, "report spectrum --json");
    let import_result = Command::new("python3").args(["-c", "import numpy"]).output();
    let baseline = import_result.is_ok_and(|output| output.status.success()).then(|| {
        let script = r#"cd "$1"; python3 "$2" spectrum >numpy"#;
        let directory = daemon.get_path("").display().to_string();
        let baseline =
            measure_median(3, || measure_shell_command(script, &[&directory, NUMPY_SCRIPT]));
        let [actual, expected] = ["output", "numpy"].map(|name| {
            let bytes = fs::read(daemon.get_path(name)).expect("read the output");
            serde_json::from_slice(&bytes).expect("the output is JSON")
        });
        assert_json_close(&actual, &expected);
        baseline
    });
    format_comparison(measurement, baseline)
}

fn assert_json_close(actual: &Value, expected: &Value) {
    if let Some(fields) = expected.as_object() {
        fields.iter().for_each(|(key, expected)| assert_json_close(&actual[key], expected));
    } else if let Some((actual, expected)) = actual.as_f64().zip(expected.as_f64()) {
        let is_close = (actual - expected).abs() <= 1e-6 * expected.abs();
        assert!(is_close, "zipfctl: {actual}, numpy: {expected}");
    } else {
        assert_eq!(actual, expected);
    }
}

fn benchmark_lists(daemon: &TestDaemon, line_counts: &[u64]) {
    println!("### Report of a plain list, against `sort | uniq -c | sort -rn` with `LC_ALL=C`\n");
    println!(
        "| lines | seconds | MiB | sort seconds | MiB | times faster \
         | `--composition --top 10` seconds | MiB | `export` seconds | MiB |"
    );
    println!("|{}", "--:|".repeat(10));
    let path = daemon.get_path("list");
    for &line_count in line_counts {
        write_lines(&path, generate_leaked_list(line_count, 1));
        let script = r#"export LC_ALL=C; sort "$1" | uniq -c | sort -rn >/dev/null"#;
        let run_count = if line_count > 1_000_000 { 1 } else { 3 };
        let baseline =
            measure_median(run_count, || measure_shell_command(script, &[&path.to_string_lossy()]));
        let report = format_comparison(measure_zipfctl(daemon, "report list"), Some(baseline));
        let [composition, export] = ["report list --composition --top 10", "export list"]
            .map(|arguments| format_measurement(measure_zipfctl(daemon, arguments)));
        println!("| {line_count} | {report} | {composition} | {export} |");
    }
    println!();
}

fn benchmark_simulations(daemon: &TestDaemon, user_counts: &[u64]) {
    write_spectrum(daemon, "spectrum", 14_000_000);
    let commands = [
        "simulate spectrum --users {} --mode free",
        "simulate spectrum --users {} --mode threshold",
        "simulate spectrum --users {} --mode metropolis",
        "simulate spectrum --users {} --mode metropolis-exact",
        "simulate spectrum --users {} --sweep",
        "simulate --zipf 1000,0.9 --users {} --refit",
    ];
    print_table(daemon, "Simulations, by users", &commands, user_counts, |_| ());
}

fn benchmark_evaluations(daemon: &TestDaemon, line_counts: &[u64]) {
    let commands = ["evaluate list", "evaluate list --train other", "evaluate list --rules"];
    print_table(daemon, "Evaluations, by lines in each list", &commands, line_counts, |size| {
        write_lines(&daemon.get_path("list"), generate_leaked_list(size, 1));
        write_lines(&daemon.get_path("other"), generate_leaked_list(size, 2));
    });
}

fn benchmark_screening(daemon: &TestDaemon, line_counts: &[u64]) {
    let commands = ["screen --summary list", "list add words list --words --force"];
    print_table(daemon, "Screening and word lists, by lines", &commands, line_counts, |size| {
        daemon.run_zipfctl(&["list", "remove", "words"], "").assert_success();
        write_lines(&daemon.get_path("list"), (0..size).map(generate_password));
    });
    daemon.run_zipfctl(&["list", "remove", "words"], "").assert_success();
}

fn benchmark_site_reports(daemon: &TestDaemon, submission_counts: &[u64]) {
    let commands = ["report", "report --html page.html"];
    print_table(daemon, "Site reports, by submissions", &commands, submission_counts, |size| {
        let current_count = daemon.get_status()["choices"].as_u64().expect("choices is an integer");
        daemon.run_zipfctl(&["check", "--batch"], generate_zipf_batch(size - current_count, size));
    });
}
