//! The attempt limit of each verified account, and the shared budget of unverified names. Both are
//! in memory only.

use crate::check::CacheKey;
use count_min_sketch::CountMinSketch32;
use std::collections::HashMap;
use std::time::{Duration, Instant};

const DAY: Duration = Duration::from_hours(24);

/// How long `status` reports that a check exceeded the budget.
const EXHAUSTION_REPORT_PERIOD: Duration = Duration::from_hours(1);

/// Counts attempts in fixed memory. Nothing is evicted early, so flooding it with other account
/// names gains no attempts.
pub struct AttemptLimiter {
    counts: CountMinSketch32<CacheKey>,
    /// Each account's count when an administrator last reset it. A count-min sketch cannot delete.
    reset_counts: HashMap<CacheKey, u32>,
    window_start: Instant,
}

impl AttemptLimiter {
    pub fn new(now: Instant) -> Self {
        // 4 rows of 2^18 cells: a million accounts in a day add about 3 to each other's counts.
        let counts = CountMinSketch32::new(1 << 17, 0.95, 1.0).expect("the dimensions are valid");
        Self { counts, reset_counts: HashMap::new(), window_start: now }
    }

    /// Clears all counts if the current window began at least 24 hours ago.
    pub fn advance_window(&mut self, now: Instant) {
        if now - self.window_start >= DAY {
            *self = Self::new(now);
        }
    }

    /// Always false if `attempts_per_day` is 0.
    pub fn is_rate_limited(&self, account_key: &CacheKey, attempts_per_day: u32) -> bool {
        attempts_per_day > 0 && self.get_attempt_count(account_key) >= attempts_per_day
    }

    pub fn record_attempt(&mut self, account_key: &CacheKey) {
        self.counts.increment(account_key);
    }

    /// Clears the account's attempts, and returns how many there were.
    pub fn reset_attempts(&mut self, account_key: CacheKey) -> u32 {
        let attempt_count = self.get_attempt_count(&account_key);
        self.reset_counts.insert(account_key, self.counts.estimate(&account_key));
        attempt_count
    }

    fn get_attempt_count(&self, account_key: &CacheKey) -> u32 {
        self.counts.estimate(account_key) - self.reset_counts.get(account_key).unwrap_or(&0)
    }
}

/// A leaky bucket that drains at `unverified_checks_per_day`.
pub struct UnverifiedBudget {
    /// The bucket's size, as the time that it takes to drain.
    burst_period: Duration,
    level: f64,
    update_time: Instant,
    last_exhaustion_time: Option<Instant>,
}

impl UnverifiedBudget {
    /// A single host allows a burst of one day's budget. A fleet host allows one hour's, so that
    /// unverified checks cannot consume the hourly allowance that verified ones need.
    pub fn new(is_fleet_host: bool, now: Instant) -> Self {
        let burst_period = if is_fleet_host { Duration::from_hours(1) } else { DAY };
        Self { burst_period, level: 0.0, update_time: now, last_exhaustion_time: None }
    }

    /// Charges one check, unless that exceeds the budget. Returns whether it did. A
    /// `checks_per_day` of 0 is unlimited.
    pub fn try_charge_check(&mut self, checks_per_day: u32, now: Instant) -> bool {
        if checks_per_day == 0 {
            return true;
        }
        let scale_budget =
            |period: Duration| f64::from(checks_per_day) * period.div_duration_f64(DAY);
        self.level = (self.level - scale_budget(now - self.update_time)).max(0.0);
        self.update_time = now;
        if self.level + 1.0 > scale_budget(self.burst_period).ceil() {
            self.last_exhaustion_time = Some(now);
            return false;
        }
        self.level += 1.0;
        true
    }

    /// Whether a check exceeded the budget within `EXHAUSTION_REPORT_PERIOD`.
    pub fn is_exhausted(&self, now: Instant) -> bool {
        self.last_exhaustion_time.is_some_and(|time| now - time < EXHAUSTION_REPORT_PERIOD)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_clear_after_day_or_reset() {
        let (start, account, other_account) = (Instant::now(), [7; 16], [8; 16]);
        let mut limiter = AttemptLimiter::new(start);
        (0..3).for_each(|_| limiter.record_attempt(&account));
        limiter.advance_window(start + DAY / 2);
        assert!(limiter.is_rate_limited(&account, 3) && !limiter.is_rate_limited(&account, 0));
        assert_eq!(limiter.get_attempt_count(&other_account), 0);
        assert_eq!(limiter.reset_attempts(account), 3);
        limiter.record_attempt(&account);
        assert_eq!(limiter.get_attempt_count(&account), 1);
        limiter.advance_window(start + DAY);
        assert_eq!(limiter.get_attempt_count(&account), 0);
    }

    #[test]
    fn budget_allows_burst_then_refills_at_daily_rate() {
        let start = Instant::now();
        for (is_fleet_host, expected_burst) in [(false, 48), (true, 2)] {
            let mut budget = UnverifiedBudget::new(is_fleet_host, start);
            let mut count_allowed =
                |now| (0..99).filter(|_| budget.try_charge_check(48, now)).count();
            assert_eq!(count_allowed(start), expected_burst);
            assert_eq!(count_allowed(start + Duration::from_mins(31)), 1);
            assert!(budget.is_exhausted(start + Duration::from_mins(90)));
            assert!(!budget.is_exhausted(start + Duration::from_mins(91)));
        }
    }
}
