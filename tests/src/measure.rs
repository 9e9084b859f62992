//! Timing for the benchmarks.

use crate::daemon::TestDaemon;
use crate::generators::generate_strong_password;
use crate::process::run_command;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Instant;

/// Whether the benchmark's command line has the argument `name`.
pub fn has_argument(name: &str) -> bool {
    std::env::args().any(|argument| argument == name)
}

/// Whether the command line names `section`, or none of `sections`.
pub fn is_section_selected(section: &str, sections: &[&str]) -> bool {
    has_argument(section) || !sections.iter().copied().any(has_argument)
}

#[derive(Clone, Copy, Debug)]
pub struct Measurement {
    pub seconds: f64,
    /// The peak resident size of the largest process.
    pub peak_mib: f64,
}

/// Runs a Bash command line, with `args` as `$1`, `$2` and so on. Panics if it fails.
pub fn measure_shell_command(command_line: &str, args: &[&str]) -> Measurement {
    let mut command = Command::new("time");
    command.args(["-f", "%M", "bash", "-o", "pipefail", "-c", command_line, "bash"]).args(args);
    let (seconds, output) = measure_seconds(|| run_command(&mut command, ""));
    assert_eq!(output.exit_code, 0, "{command_line}: {}", output.stderr);
    let kib = output.stderr.lines().last().and_then(|line| line.parse::<f64>().ok());
    Measurement { seconds, peak_mib: kib.expect("time prints the peak last") / 1024.0 }
}

/// Returns the median of each field over `run_count` runs.
pub fn measure_median(run_count: usize, measure: impl Fn() -> Measurement) -> Measurement {
    let runs = Vec::from_iter((0..run_count).map(|_| measure()));
    Measurement {
        seconds: compute_median(runs.iter().map(|run| run.seconds)),
        peak_mib: compute_median(runs.iter().map(|run| run.peak_mib)),
    }
}

/// Returns seconds and MiB as two cells of a Markdown table.
pub fn format_measurement(measurement: Measurement) -> String {
    format!("{:.3} | {:.0}", measurement.seconds, measurement.peak_mib)
}

/// Returns five cells: both measurements, and the speedup over `baseline`.
pub fn format_comparison(measurement: Measurement, baseline: Option<Measurement>) -> String {
    let baseline_cells = baseline.map(|baseline| {
        format!("{} | {:.1}", format_measurement(baseline), baseline.seconds / measurement.seconds)
    });
    format!(
        "{} | {}",
        format_measurement(measurement),
        baseline_cells.as_deref().unwrap_or("not run | |")
    )
}

/// Writes and syncs the file, so that its writeback is not timed as part of what follows.
pub fn write_lines(path: &Path, lines: impl Iterator<Item = String>) {
    let mut file = BufWriter::new(File::create(path).expect("cannot create the file"));
    lines.for_each(|line| writeln!(file, "{line}").expect("cannot write"));
    file.into_inner().expect("cannot write").sync_all().expect("cannot sync");
}

/// Returns the elapsed seconds and the result of `operation`.
pub fn measure_seconds<T>(operation: impl FnOnce() -> T) -> (f64, T) {
    let start_time = Instant::now();
    let result = operation();
    (start_time.elapsed().as_secs_f64(), result)
}

/// Panics if `samples` is empty.
pub fn compute_median(samples: impl IntoIterator<Item = f64>) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Returns the checks per second that `client_count` threads, spread over `daemons`, complete one
/// at a time. Each `round` has its own accounts and passwords.
pub fn measure_check_rate(
    daemons: &[&TestDaemon],
    client_count: usize,
    check_count: u64,
    round: u64,
) -> f64 {
    let next_index = AtomicU64::new(0);
    let run_client = |daemon: &TestDaemon| {
        while let Some(index) =
            Some(next_index.fetch_add(1, SeqCst)).filter(|&index| index < check_count)
        {
            let password = generate_strong_password((round + 1) << 32 | index);
            daemon.submit_password(&format!("load{round}.{index}"), &password);
        }
    };
    let (seconds, ()) = measure_seconds(|| {
        std::thread::scope(|scope| {
            for daemon in daemons.iter().cycle().take(client_count) {
                scope.spawn(|| run_client(daemon));
            }
        })
    });
    check_count as f64 / seconds
}
