//! The effect of a policy, in the shape of its JSON. Rates are fractions from 0 to 1.

use serde::Serialize;
use zipf_proto::{GUESS_BOUNDS, LENGTH_BOUNDS, Policy, Threshold};
use zipf_stats::OrderedMap;

/// The benefit of a setting is measured by the accepted passwords below 10 to this power of guesses.
pub const WEAK_GUESS_EXPONENT: u32 = 8;
/// A trade-off with a wider 95% margin is omitted.
pub const MAX_TRADE_OFF_MARGIN: f64 = 0.1;
/// A normal variable is within this many standard deviations with a probability of 95%.
pub const Z_95: f64 = 1.96;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// The daemon's verdicts since the policy last changed.
    Measured,
    /// The daemon's histogram of lengths and guess numbers.
    Histogram,
    /// Every password of a file.
    List,
    /// A sample of a file's users.
    Sample,
}

#[derive(Serialize)]
pub struct Refusals {
    #[serde(skip)]
    pub rate: f64,
    pub basis: Basis,
    /// The number of checks, histogram samples or users that `rate` is a fraction of.
    pub total_count: u64,
    /// The date of the first measured check.
    #[serde(rename = "since")]
    pub start_date: Option<String>,
    /// The 95% margin of `rate` that is due to the histogram or to the sample.
    pub margin: f64,
    /// The non-zero rates, in descending order. Their sum is `rate`.
    #[serde(rename = "by_reason", serialize_with = "serialize_pairs")]
    pub reason_rates: Vec<(String, f64)>,
    /// `None` for the histogram, which does not distinguish `popular` from other reasons.
    pub popular_count: Option<f64>,
    /// The expected `popular_count` if no two users had the same password.
    pub expected_noise_count: Option<f64>,
}

fn serialize_pairs<S: serde::Serializer>(
    pairs: &[(String, f64)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, rate)| (name, rate)))
}

/// Returns the positive `rates` in descending order.
pub fn sort_reason_rates(rates: impl IntoIterator<Item = (String, f64)>) -> Vec<(String, f64)> {
    let mut rates = Vec::from_iter(rates.into_iter().filter(|&(_, rate)| rate > 0.0));
    rates.sort_by(|a, b| b.1.total_cmp(&a.1));
    rates
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Setting {
    MinLength,
    MinGuesses,
}

/// The values of the two settings that have a trade-off table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Minimums {
    pub length: u64,
    pub guesses: u64,
}

impl Minimums {
    pub fn from_policy(policy: &Policy) -> Self {
        Self { length: policy.min_length.into(), guesses: policy.min_guesses }
    }
}

impl Setting {
    pub const ALL: [Self; 2] = [Self::MinLength, Self::MinGuesses];

    /// Returns the bounds of the histogram's buckets, in ascending order.
    pub fn list_bounds(self) -> Vec<u64> {
        match self {
            Self::MinLength => LENGTH_BOUNDS.map(u64::from).into(),
            Self::MinGuesses => GUESS_BOUNDS.into(),
        }
    }

    /// Returns each bound and the active value in ascending order, with `active` changed to it.
    pub fn list_alternatives(self, active: Minimums) -> Vec<(u64, Minimums)> {
        let mut values = self.list_bounds();
        values.push(match self {
            Self::MinLength => active.length,
            Self::MinGuesses => active.guesses,
        });
        values.sort_unstable();
        values.dedup();
        let apply_value = |value| match self {
            Self::MinLength => (value, Minimums { length: value, ..active }),
            Self::MinGuesses => (value, Minimums { guesses: value, ..active }),
        };
        values.into_iter().map(apply_value).collect()
    }
}

/// The effect of one value of a setting, with all other settings unchanged.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TradeOff {
    pub value: u64,
    #[serde(rename = "active")]
    pub is_active: bool,
    pub refusal_rate: f64,
    /// The 95% margin of `refusal_rate`.
    pub margin: f64,
    /// The fraction of accepted passwords below 10^[`WEAK_GUESS_EXPONENT`] estimated guesses. `None`
    /// if too few are accepted.
    pub weak_accepted_rate: Option<f64>,
}

/// What threshold mode adds to the rules at one threshold.
#[derive(Clone, Copy)]
pub struct ThresholdEffect {
    pub threshold: Threshold,
    pub limit: u64,
    /// The fraction of all users who pass the rules and are refused as popular.
    pub added_rate: f64,
}

#[derive(Serialize)]
pub struct PolicyImpact {
    /// `None` if there is no data.
    pub refusals: Option<Refusals>,
    /// A setting's table is `None` if it is too uncertain.
    pub trade_offs: OrderedMap<Setting, Option<Vec<TradeOff>>>,
    /// For a list, the effect of each of the report's thresholds and of the configured one.
    #[serde(skip)]
    pub threshold_effects: Vec<ThresholdEffect>,
    /// For a list, the highest user count of a password that passes the rules.
    #[serde(skip)]
    pub max_passing_frequency: Option<u64>,
}

impl Default for PolicyImpact {
    fn default() -> Self {
        Self {
            refusals: None,
            trade_offs: OrderedMap::from_keys(Setting::ALL, |_| None),
            threshold_effects: Vec::new(),
            max_passing_frequency: None,
        }
    }
}
