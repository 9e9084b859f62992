//! A host's statistics as named integers, which the database sums without interpreting them.
//!
//! The names are stored. A date is encoded in a name whose value is 1, so that the earliest one
//! with a non-zero sum is the fleet's.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use zipf_proto::{
    ChangeTotals, CheckCounters, Date, FleetTotals, HostStats, KindCounters, LoginCensus,
    PolicyPeriod, ReasonCounters, StrengthHistogram, get_current_date,
};

/// Far above any real sum, and small enough that sums of sums cannot overflow.
const MAX_VALUE: i64 = 1 << 48;
/// The daily trend covers this many days.
const TREND_DAYS: u32 = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TotalsScope {
    /// What [`Totals::decode_status`] needs.
    Status,
    /// Everything.
    Report,
}

impl TotalsScope {
    pub(crate) fn get_prefix(self) -> &'static str {
        match self {
            Self::Status => "status/",
            Self::Report => "",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals(BTreeMap<String, i64>);

impl Totals {
    /// `policy_checksum` identifies the settings that `stats.period` was measured under.
    pub fn encode_host(counters: &CheckCounters, stats: &HostStats, policy_checksum: u32) -> Self {
        let mut totals = Self::default();
        totals.add_value("status/hosts", 1);
        totals.add_value("status/duplicates", counters.duplicate_count);
        for (kind, counters) in [("changes", &counters.changes), ("resets", &counters.resets)] {
            totals.add_group(
                &format!("status/{kind}"),
                counters.check_count,
                &counters.refused,
                None,
            );
            totals.add_group(&format!("status/audited_{kind}"), 0, &counters.would_refuse, None);
        }
        let HostStats { period, days, histogram, logins, .. } = stats;
        totals.add_group("status/logins", logins.account_count, &logins.weak, logins.start_date);
        let prefix = format!("period/{policy_checksum}");
        totals.add_group(
            &prefix,
            period.totals.check_count,
            &period.totals.refused,
            period.start_date,
        );
        totals.add_value(
            &format!("{prefix}/noise_millis"),
            (1e3 * period.expected_noise_count).round() as u64,
        );
        for (date, day) in days {
            totals.add_group(&format!("day/{date}"), day.check_count, &day.refused, None);
        }
        totals.add_value("histogram/samples", histogram.sample_count);
        totals.add_value("histogram/batches", histogram.batch_count);
        for (index, cell) in histogram.clone().iter_cells_mut().enumerate() {
            *totals.0.entry(format!("histogram/{index}")).or_default() += *cell;
        }
        totals.0.retain(|_, value| *value != 0);
        totals
    }

    pub fn decode_status(&self) -> FleetTotals {
        let decode_kind = |kind: &str| {
            let ChangeTotals { check_count, refused } = self.get_group(&format!("status/{kind}"));
            KindCounters {
                check_count,
                refused,
                would_refuse: self.get_group(&format!("status/audited_{kind}")).refused,
            }
        };
        let logins = self.get_group("status/logins");
        FleetTotals {
            host_count: self.get_count("status/hosts"),
            counters: CheckCounters {
                changes: decode_kind("changes"),
                resets: decode_kind("resets"),
                duplicate_count: self.get_count("status/duplicates"),
            },
            logins: LoginCensus {
                is_fleet: true,
                start_date: self.get_start_date("status/logins"),
                account_count: logins.check_count,
                weak: logins.refused,
            },
        }
    }

    /// Returns the fleet's statistics. The period covers the hosts that have `policy_checksum`.
    pub fn decode_stats(&self, host_name: String, policy_checksum: u32) -> HostStats {
        let prefix = format!("period/{policy_checksum}");
        let mut histogram = StrengthHistogram {
            sample_count: self.get_count("histogram/samples"),
            batch_count: self.get_count("histogram/batches"),
            ..StrengthHistogram::default()
        };
        for (index, cell) in histogram.iter_cells_mut().enumerate() {
            *cell = self.get_value(&format!("histogram/{index}"));
        }
        let dates = get_current_date().saturating_sub(TREND_DAYS - 1)..=get_current_date();
        let days = dates.map(|date| (date, self.get_group(&format!("day/{date}"))));
        HostStats {
            host_name,
            period: PolicyPeriod {
                start_date: self.get_start_date(&prefix),
                totals: self.get_group(&prefix),
                expected_noise_count: self.get_count(&format!("{prefix}/noise_millis")) as f64
                    / 1e3,
            },
            days: days.filter(|(_, totals)| totals.check_count > 0).collect(),
            histogram,
            logins: self.decode_status().logins,
        }
    }

    fn add_value(&mut self, name: &str, value: u64) {
        *self.0.entry(name.into()).or_default() += value as i64;
    }

    fn add_group(
        &mut self,
        prefix: &str,
        count: u64,
        reasons: &ReasonCounters,
        start_date: Option<Date>,
    ) {
        self.add_value(&format!("{prefix}/count"), count);
        reasons
            .0
            .iter()
            .for_each(|(name, &count)| self.add_value(&format!("{prefix}/reason/{name}"), count));
        start_date.iter().for_each(|date| self.add_value(&format!("{prefix}/start/{date}"), 1));
    }

    fn get_value(&self, name: &str) -> i64 {
        self.0.get(name).map_or(0, |&value| value.clamp(-MAX_VALUE, MAX_VALUE))
    }

    fn get_count(&self, name: &str) -> u64 {
        self.get_value(name).max(0) as u64
    }

    /// Iterates over the rest of each name that starts with `prefix`.
    fn list_suffixes(&self, prefix: String) -> impl Iterator<Item = &str> {
        self.0.range(prefix.clone()..).map_while(move |(name, _)| name.strip_prefix(&prefix))
    }

    /// Other hosts choose the names, so only a few identifiers are accepted as reasons.
    fn get_group(&self, prefix: &str) -> ChangeTotals {
        const MAX_REASON_COUNT: usize = 64;
        let names = self
            .list_suffixes(format!("{prefix}/reason/"))
            .filter(|name| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_'));
        let reasons =
            names.map(|name| (name.into(), self.get_count(&format!("{prefix}/reason/{name}"))));
        ChangeTotals {
            check_count: self.get_count(&format!("{prefix}/count")),
            refused: ReasonCounters(reasons.take(MAX_REASON_COUNT).collect()),
        }
    }

    fn get_start_date(&self, prefix: &str) -> Option<Date> {
        let dates = self
            .list_suffixes(format!("{prefix}/start/"))
            .filter_map(|date| date.parse::<Date>().ok());
        dates.min().map(|date| date.min(get_current_date()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decoding_inverts_encoding_and_ignores_unsafe_names() {
        let (date, reasons) =
            (get_current_date(), ReasonCounters([("too_short".into(), 2)].into()));
        let changes = ChangeTotals { check_count: 5, refused: reasons.clone() };
        let mut stats = HostStats {
            host_name: "a".into(),
            period: PolicyPeriod {
                start_date: Some(date - 9),
                totals: changes.clone(),
                expected_noise_count: 0.25,
            },
            days: vec![(date - 9, changes.clone()), (date, changes)],
            histogram: StrengthHistogram { sample_count: 50, batch_count: 1, ..Default::default() },
            logins: LoginCensus {
                is_fleet: true,
                start_date: Some(date),
                account_count: 3,
                weak: reasons.clone(),
            },
        };
        stats.histogram.cells[2][3] = -4;
        let resets = KindCounters { check_count: 4, would_refuse: reasons, ..Default::default() };
        let counters = CheckCounters { resets, duplicate_count: 1, ..Default::default() };
        let mut totals = Totals::encode_host(&counters, &stats, 77);
        totals.add_value("status/resets/reason/\u{1b}[2J", 1);
        assert_eq!(totals.decode_stats("a".into(), 77), stats);
        assert_eq!(totals.decode_status().counters, counters);
        assert_eq!(totals.decode_stats("a".into(), 7).period, PolicyPeriod::default());
    }
}
