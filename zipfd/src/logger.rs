//! Writes the log to standard error from a thread of its own, so that a reader that stops cannot
//! stop the verdicts. The journal adds the timestamps.

use parking_lot::{Condvar, Mutex, MutexGuard};
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::time::Duration;

/// About 10,000 lines. While standard error is blocked, further lines are dropped and counted.
const MAX_BUFFER_BYTES: usize = 1 << 20;

/// How long a caller waits for its line to be written, so that the line normally precedes the
/// verdict. After one timeout, no caller waits until a write completes.
const WRITE_TIMEOUT: Duration = Duration::from_millis(500);

static LOGGER: Logger = Logger {
    state: Mutex::new(LoggerState {
        buffer: String::new(),
        queued_count: 0,
        written_count: 0,
        dropped_line_count: 0,
        error_message: None,
    }),
    state_changed: Condvar::new(),
};

struct Logger {
    state: Mutex<LoggerState>,
    state_changed: Condvar,
}

struct LoggerState {
    buffer: String,
    /// Records added to the buffer, and records whose write has returned.
    queued_count: u64,
    written_count: u64,
    dropped_line_count: usize,
    /// Set while standard error is blocked or failing.
    error_message: Option<String>,
}

/// Installs the logger. Fails if its thread cannot be started.
pub fn start_logger() -> anyhow::Result<()> {
    std::thread::Builder::new().name("log".into()).spawn(|| LOGGER.run_writer())?;
    log::set_logger(&LOGGER).map_err(anyhow::Error::msg)?;
    // tokio-postgres logs query parameters, which include fingerprints, at the debug level.
    log::set_max_level(log::LevelFilter::Info);
    Ok(())
}

/// Returns why lines are not being written, or `None` if they are.
pub fn get_log_error() -> Option<String> {
    let state = LOGGER.state.lock();
    let cause = state.error_message.as_ref()?;
    Some(format!(
        "cannot write the log to standard error: {cause} ({} lines dropped)",
        state.dropped_line_count
    ))
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.target().starts_with("zipf")
    }

    fn log(&self, record: &log::Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = record.args().to_string();
        let mut state = self.state.lock();
        if state.buffer.len() >= MAX_BUFFER_BYTES {
            state.dropped_line_count += message.lines().count();
            return;
        }
        for line in message.lines() {
            let _ = writeln!(state.buffer, "zipfd: {line}");
        }
        state.queued_count += 1;
        self.state_changed.notify_all();
        let record_number = state.queued_count;
        let is_waiting = |state: &mut LoggerState| {
            state.written_count < record_number && state.error_message.is_none()
        };
        self.state_changed.wait_while_for(&mut state, is_waiting, WRITE_TIMEOUT);
        if is_waiting(&mut state) {
            state.error_message = Some("its reader is not consuming it".into());
        }
    }

    fn flush(&self) {}
}

impl Logger {
    fn run_writer(&self) -> ! {
        let mut state = self.state.lock();
        loop {
            self.state_changed.wait_while(&mut state, |state| state.buffer.is_empty());
            let (mut text, queued_count) = (std::mem::take(&mut state.buffer), state.queued_count);
            let (line_count, dropped_count) = (text.lines().count(), state.dropped_line_count);
            if dropped_count > 0 {
                let _ = writeln!(text, "zipfd: {dropped_count} log lines were dropped");
            }
            let result =
                MutexGuard::unlocked(&mut state, || io::stderr().write_all(text.as_bytes()));
            match &result {
                Ok(()) => state.dropped_line_count -= dropped_count,
                Err(_) => state.dropped_line_count += line_count,
            }
            state.error_message = result.err().map(|error| error.to_string());
            state.written_count = queued_count;
            self.state_changed.notify_all();
        }
    }
}
