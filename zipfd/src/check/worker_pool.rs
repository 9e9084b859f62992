//! One thread for each core, for the CPU-bound part of a check.

use super::buffer_pool::{Argon2Buffer, BufferPool};
use super::fingerprint::Fingerprinter;
use super::prepare::{PreparedCheck, ZEROIZED_STACK_BYTES, prepare_check};
use crate::fair_queue::{FairQueue, Flow};
use crate::runtime_config::ActiveConfig;
use anyhow::{Context, Result, anyhow};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;
use std::time::Duration;
use zipf_proto::{CheckRequest, ServerErrorKind};

/// Bounds the working memory at 1.2 GiB with the default hash parameters.
const MAX_WORKER_COUNT: usize = 64;

/// At 40 ms each, one core completes this many checks within the module's default timeout. It
/// also stops one user from occupying every connection.
const MAX_QUEUED_PER_ACCOUNT: usize = 128;

/// After a worker has been idle for this long, surplus buffers are unmapped.
const IDLE_TIMEOUT: Duration = Duration::from_millis(500);

struct Job {
    check: CheckRequest,
    config: Arc<ActiveConfig>,
    result_sender: SyncSender<Result<PreparedCheck>>,
}

pub struct WorkerPool {
    pub fingerprinter: Fingerprinter,
    queue: FairQueue<Job>,
    buffer_pool: BufferPool,
    pub worker_count: usize,
}

impl WorkerPool {
    /// Starts the workers, which run until the process exits.
    pub fn start_workers(fingerprinter: Fingerprinter) -> Result<Arc<Self>> {
        let pool = Arc::new(Self {
            queue: FairQueue::new(),
            buffer_pool: BufferPool::new(fingerprinter.get_block_count()),
            worker_count: thread::available_parallelism()?.get().min(MAX_WORKER_COUNT),
            fingerprinter,
        });
        for _ in 0..pool.worker_count {
            let pool = pool.clone();
            thread::Builder::new().name("hash".into()).spawn(move || pool.run_worker())?;
        }
        Ok(pool)
    }

    /// Prepares `checks` in parallel, and returns them in order. Fails if any of them fails, or if
    /// `flow` is an account that has too many checks queued.
    pub fn prepare_checks(
        &self,
        flow: &Flow,
        checks: Vec<CheckRequest>,
        config: &Arc<ActiveConfig>,
    ) -> Result<Vec<PreparedCheck>> {
        if matches!(flow, Flow::Account(_))
            && self.queue.count_items(flow) >= MAX_QUEUED_PER_ACCOUNT
        {
            let message =
                format!("{MAX_QUEUED_PER_ACCOUNT} checks of this account are already queued");
            return Err(ServerErrorKind::AccountBusy.with_message(message).into());
        }
        let mut prepared = Vec::with_capacity(checks.len());
        let mut in_flight: VecDeque<Receiver<Result<PreparedCheck>>> = VecDeque::new();
        for check in checks {
            // A sliding window, so that a single check of the same flow waits for no whole batch.
            if in_flight.len() == 4 * self.worker_count {
                for receiver in in_flight.drain(..2 * self.worker_count) {
                    prepared.push(receiver.recv()??);
                }
            }
            let (result_sender, receiver) = sync_channel(1);
            self.queue.push_items(flow, [Job { check, config: config.clone(), result_sender }]);
            in_flight.push_back(receiver);
        }
        for receiver in in_flight {
            prepared.push(receiver.recv()??);
        }
        Ok(prepared)
    }

    fn run_worker(&self) -> ! {
        let (mut buffer, mut timeout) = (None, Duration::MAX);
        loop {
            if let Some(Job { check, config, result_sender }) = self.queue.pop_item(timeout) {
                let result = self.run_job(&check, &config, &mut buffer);
                zeroize::zeroize_stack::<ZEROIZED_STACK_BYTES>();
                drop(check);
                let _ = result_sender.send(result);
                // The next hash overwrites the buffer, so it is zeroized only if none is queued.
                timeout = Duration::ZERO;
            } else if let Some(buffer) = buffer.take() {
                self.buffer_pool.release_buffer(buffer);
                timeout = IDLE_TIMEOUT;
            } else {
                self.buffer_pool.shrink_pool();
                timeout = Duration::MAX;
            }
        }
    }

    /// Never inlined, so that its stack frames lie in the region that the caller zeroizes.
    #[inline(never)]
    fn run_job(
        &self,
        check: &CheckRequest,
        config: &ActiveConfig,
        buffer: &mut Option<Argon2Buffer>,
    ) -> Result<PreparedCheck> {
        let buffer = match buffer {
            Some(buffer) => buffer,
            None => {
                buffer.insert(self.buffer_pool.acquire_buffer().context("no memory for the hash")?)
            }
        };
        let prepare = || prepare_check(check, &config.evaluator, &self.fingerprinter, buffer);
        catch_unwind(AssertUnwindSafe(prepare))
            .unwrap_or_else(|_| Err(anyhow!("internal error while evaluating the password")))
    }
}
