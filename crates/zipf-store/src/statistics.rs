//! The totals that the state keeps for reports. The serialized names are part of the format.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use zipf_proto::{
    ChangeTotals, Date, LoginCensus, Policy, PolicyPeriod, ReasonCounters, RefusalReason,
    StrengthHistogram,
};

/// The trend retains this many days that had a change, so that it can be compared with a year ago.
const MAX_DAY_COUNT: usize = 400;
/// Long enough for nearly every active account to log in.
pub const CENSUS_DAYS: u32 = 30;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredStatistics {
    /// The CRC-32 of the settings that `period` was measured under. `None` before the first check.
    policy_checksum: Option<u32>,
    period: StoredTotals,
    /// In millionths.
    expected_noise_micros: u64,
    today: StoredTotals,
    histogram: StoredHistogram,
    census: StoredTotals,
    previous_census: StoredTotals,
}

/// A number of checks or accounts since `date`, and how many of them had each reason.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredTotals {
    date: Option<Date>,
    count: u64,
    reasons: BTreeMap<String, u64>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct StoredHistogram {
    sample_count: u64,
    batch_count: u64,
    /// In the order of `StrengthHistogram::iter_cells_mut`. Empty before the first batch.
    cells: Vec<i64>,
}

/// The weakness of an account's password before and after a login.
#[derive(Clone, Copy)]
pub struct WeaknessChange {
    pub previous: Option<RefusalReason>,
    pub current: Option<RefusalReason>,
}

impl StoredTotals {
    fn add_item(&mut self, date: Date, reason: Option<RefusalReason>) {
        self.date.get_or_insert(date);
        self.count += 1;
        if let Some(reason) = reason {
            *self.reasons.entry(reason.to_string()).or_default() += 1;
        }
    }

    /// Does nothing, and returns false, if no item has `reason`.
    fn remove_item(&mut self, reason: Option<RefusalReason>) -> bool {
        let has_item = match reason {
            None => self.count > self.reasons.values().sum(),
            Some(reason) => self
                .reasons
                .get_mut(reason.as_str())
                .filter(|count| **count > 0)
                .map(|count| *count -= 1)
                .is_some(),
        };
        self.count -= u64::from(has_item);
        has_item
    }

    fn to_change_totals(&self) -> ChangeTotals {
        ChangeTotals { check_count: self.count, refused: ReasonCounters(self.reasons.clone()) }
    }
}

impl StoredStatistics {
    /// Returns the statistics of a format 1 state, which has only totals since `start_date`.
    pub fn from_totals<'a>(
        start_date: Date,
        check_count: u64,
        refusals: impl Iterator<Item = (&'a String, &'a u64)>,
    ) -> Self {
        let date = (check_count > 0).then_some(start_date);
        let mut period = StoredTotals { date, count: check_count, reasons: BTreeMap::new() };
        refusals
            .for_each(|(name, count)| *period.reasons.entry(name.clone()).or_default() += count);
        Self { period, ..Self::default() }
    }

    /// Returns the totals of the last day that had a change, and starts new ones, unless that day is `date`.
    pub fn take_finished_day(&mut self, date: Date) -> Option<StoredTotals> {
        self.today.date.is_some_and(|today| today != date).then(|| std::mem::take(&mut self.today))
    }

    /// `noise_probability` is that with which noise would have made an unused password popular.
    pub fn record_change(
        &mut self,
        date: Date,
        policy: &Policy,
        reason: Option<RefusalReason>,
        noise_probability: f64,
    ) {
        let checksum = compute_policy_checksum(policy);
        if self.policy_checksum.replace(checksum).is_some_and(|previous| previous != checksum) {
            (self.period, self.expected_noise_micros) = Default::default();
        }
        self.period.add_item(date, reason);
        self.today.add_item(date, reason);
        self.expected_noise_micros += (1e6 * noise_probability).round() as u64;
    }

    /// Adds `batch`, which must already have its noise.
    pub fn add_histogram(&mut self, mut batch: StrengthHistogram) {
        let stored = &mut self.histogram;
        stored.sample_count += batch.sample_count;
        stored.batch_count += batch.batch_count;
        stored.cells.resize(batch.iter_cells_mut().count(), 0);
        stored.cells.iter_mut().zip(batch.iter_cells_mut()).for_each(|(sum, cell)| *sum += *cell);
    }

    /// Adds an account to the census at its first login of the period, and updates it at a later one.
    pub fn record_login(
        &mut self,
        date: Date,
        last_login_date: Option<Date>,
        weakness: WeaknessChange,
    ) {
        // A date long before the start means that the clock was wrong.
        if self.census.date.is_some_and(|start_date| date.abs_diff(start_date) >= CENSUS_DAYS) {
            self.previous_census = std::mem::take(&mut self.census);
        }
        let is_in_census = self.census.date.is_some() && last_login_date >= self.census.date;
        if !is_in_census || self.census.remove_item(weakness.previous) {
            self.census.add_item(date, weakness.current);
        }
    }

    /// Returns an empty period if the checks were made under another policy.
    pub fn get_period(&self, policy: &Policy) -> PolicyPeriod {
        if self.policy_checksum.is_some_and(|checksum| checksum != compute_policy_checksum(policy))
        {
            return PolicyPeriod::default();
        }
        PolicyPeriod {
            start_date: self.period.date,
            totals: self.period.to_change_totals(),
            expected_noise_count: self.expected_noise_micros as f64 / 1e6,
        }
    }

    pub fn list_days(&self, history: &[StoredTotals]) -> Vec<(Date, ChangeTotals)> {
        let days = history.iter().chain([&self.today]);
        let mut days =
            Vec::from_iter(days.filter_map(|day| Some((day.date?, day.to_change_totals()))));
        // The clock can move backwards.
        days.sort_by_key(|&(date, _)| date);
        days
    }

    pub fn get_histogram(&self) -> StrengthHistogram {
        let StoredHistogram { sample_count, batch_count, ref cells } = self.histogram;
        let mut histogram = StrengthHistogram { sample_count, batch_count, ..Default::default() };
        histogram.iter_cells_mut().zip(cells).for_each(|(cell, stored)| *cell = *stored);
        histogram
    }

    /// Returns the current census once it has nine tenths as many accounts as the previous one.
    pub fn get_census(&self) -> LoginCensus {
        let is_representative = 10 * self.census.count >= 9 * self.previous_census.count;
        let census = if is_representative { &self.census } else { &self.previous_census };
        let mut weak = census.reasons.clone();
        weak.retain(|_, count| *count > 0);
        LoginCensus {
            is_fleet: false,
            start_date: census.date,
            account_count: census.count,
            weak: ReasonCounters(weak),
        }
    }
}

/// Appends `day` to `history`, and discards the oldest day if there are too many.
pub fn append_day(history: &mut Vec<StoredTotals>, day: StoredTotals) {
    history.push(day);
    history.drain(..history.len().saturating_sub(MAX_DAY_COUNT - 1));
}

/// Returns a checksum of the settings that affect which passwords are refused.
pub fn compute_policy_checksum(policy: &Policy) -> u32 {
    let Policy { mode, threshold, min_length, min_guesses, site_words, min_old_distance, .. } =
        policy;
    let settings = (mode, threshold, min_length, min_guesses, site_words, min_old_distance);
    crc32fast::hash(&serde_json::to_vec(&settings).expect("the settings have no map"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use RefusalReason::{Banned, Guessable};

    #[test]
    fn trend_retains_most_recent_days() {
        let (mut statistics, mut history) = (StoredStatistics::default(), Vec::new());
        for date in (0..1000).flat_map(|date| [date; 2]) {
            statistics
                .take_finished_day(date)
                .into_iter()
                .for_each(|day| append_day(&mut history, day));
            statistics.today.add_item(date, Some(Banned));
        }
        let days = statistics.list_days(&history);
        assert!(days.iter().map(|day| day.0).eq(600..1000));
        assert!(days.iter().all(|(_, totals)| totals.refused.get_count("banned") == 2));
    }

    #[test]
    fn census_counts_each_account_once_for_each_period() {
        let mut statistics = StoredStatistics::default();
        let mut record_login = |date, last_login_date, previous, current| {
            statistics.record_login(date, last_login_date, WeaknessChange { previous, current });
            let census = statistics.get_census();
            (census.account_count, census.weak.sum_counts())
        };
        assert_eq!(record_login(100, None, None, Some(Guessable)), (1, 1));
        assert_eq!(record_login(100, None, None, None), (2, 1));
        assert_eq!(record_login(101, Some(100), None, Some(Banned)), (2, 2));
        assert_eq!(record_login(102, Some(100), Some(Guessable), None), (2, 1));
        assert_eq!(record_login(130, Some(102), None, None), (2, 1));
        assert_eq!(record_login(131, Some(101), Some(Banned), None), (2, 0));
    }
}
