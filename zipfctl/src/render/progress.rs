//! Shows progress on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::time::Duration;
use zipf_import::ProgressCallback;

/// A task that finishes sooner shows no progress bar, which would only flicker.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);

/// Returns a callback that draws a progress bar on standard error, if that is a terminal, and
/// clears it when dropped. Without a total, the completed amount is shown as bytes.
pub fn create_progress_bar(label: &'static str) -> ProgressCallback {
    let (bar, initialization) = (ProgressBar::no_length(), Once::new());
    Arc::new(move |completed, total| {
        if bar.elapsed() < PROGRESS_DELAY {
            return;
        }
        initialization.call_once(|| {
            let template = match total {
                Some(_) => format!("{label} {{wide_bar}} {{percent}}%, {{eta}} remaining"),
                None => format!("{label}: {{bytes}}, {{bytes_per_sec}}"),
            };
            bar.set_style(ProgressStyle::with_template(&template).expect("a valid template"));
            if let Some(total) = total {
                bar.set_length(total);
            }
        });
        bar.set_position(completed);
    })
}

/// Returns a callback that adds its argument to a progress bar of `total_count` items. Dropping the
/// callback clears the bar.
pub fn create_progress_counter(label: &'static str, total_count: u64) -> impl Fn(u64) + Sync {
    let (update_bar, completed_count) = (create_progress_bar(label), AtomicU64::new(0));
    move |increment| {
        let previous_count = completed_count.fetch_add(increment, Ordering::Relaxed);
        update_bar(previous_count + increment, Some(total_count));
    }
}

/// Runs `task`, whose amount of work is unknown, and shows a spinner with the elapsed time.
pub fn run_with_spinner<T>(label: &'static str, task: impl FnOnce() -> T) -> T {
    let style =
        ProgressStyle::with_template("{msg} {spinner} {elapsed}").expect("a valid template");
    let (sender, receiver) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let spinner = ProgressBar::no_length().with_style(style);
            while receiver.recv_timeout(PROGRESS_DELAY) == Err(RecvTimeoutError::Timeout) {
                spinner.set_message(label);
                spinner.tick();
            }
        });
        // Dropping the sender ends the thread, also if `task` panics.
        let _sender = sender;
        task()
    })
}
