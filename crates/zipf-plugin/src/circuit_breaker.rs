//! Keeps a hung daemon from occupying every worker thread of a server.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// While the daemon is hung, one check in each interval waits for it.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

pub struct CircuitBreaker {
    /// When the next request may be sent. `None` unless the last request timed out.
    retry_time: Mutex<Option<Instant>>,
}

impl CircuitBreaker {
    pub const fn new() -> Self {
        Self { retry_time: Mutex::new(None) }
    }

    /// Returns whether the caller may send a request. If so, it must call [`Self::record_result`].
    pub fn try_start_request(&self, now: Instant) -> bool {
        match &mut *self.retry_time.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(retry_time) if now < *retry_time => return false,
            Some(retry_time) => *retry_time = now + RETRY_INTERVAL,
            None => {}
        }
        true
    }

    pub fn record_result(&self, has_timed_out: bool, now: Instant) {
        *self.retry_time.lock().unwrap_or_else(PoisonError::into_inner) =
            has_timed_out.then(|| now + RETRY_INTERVAL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timeout_admits_one_request_per_interval_until_a_response() {
        let (breaker, start) = (CircuitBreaker::new(), Instant::now());
        let count_admitted = |now| (0..3).filter(|_| breaker.try_start_request(now)).count();
        assert_eq!(count_admitted(start), 3);
        breaker.record_result(true, start);
        assert_eq!(count_admitted(start + RETRY_INTERVAL / 2), 0);
        assert_eq!(count_admitted(start + RETRY_INTERVAL), 1);
        breaker.record_result(false, start + RETRY_INTERVAL);
        assert_eq!(count_admitted(start + RETRY_INTERVAL), 3);
    }
}
