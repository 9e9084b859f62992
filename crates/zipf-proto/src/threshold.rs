//! The maximum fraction of accounts that may share a password.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// A fraction in (0, 1], in lowest terms. It is exact, because `ceil(T × accepted)` in floating
/// point is one too high for products such as 0.07 × 100. It serializes as `"1/16384"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Threshold {
    numerator: u64,
    denominator: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("threshold must be above 0 and at most 1, written like 1/16384, 0.0001 or 1e-6")]
pub struct ThresholdError;

impl Threshold {
    /// Returns `1/denominator`. Panics if `denominator` is 0.
    pub const fn from_denominator(denominator: u64) -> Self {
        assert!(denominator > 0);
        Self { numerator: 1, denominator }
    }

    /// Returns `floor(T × user_count)`: the cap of Wang et al., appendix B.
    pub fn compute_cap(self, user_count: u64) -> u64 {
        (self.scale_numerator(user_count) / u128::from(self.denominator)) as u64
    }

    /// Returns `max(noise_floor, ceil(T × accepted_count))`: the estimate at which zipfd refuses.
    pub fn compute_limit(self, noise_floor: u32, accepted_count: u64) -> u64 {
        let limit = self.scale_numerator(accepted_count).div_ceil(self.denominator.into());
        (limit as u64).max(noise_floor.into())
    }

    pub fn to_f64(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }

    fn scale_numerator(self, factor: u64) -> u128 {
        u128::from(self.numerator) * u128::from(factor)
    }
}

/// Parses a decimal such as `0.25` or `2.5e-1` into a numerator and a denominator.
fn parse_decimal(text: &str) -> Option<(u64, u64)> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let scale = (fraction.len() as i64).checked_sub(exponent.parse().ok()?)?;
    let denominator = 10u64.checked_pow(scale.try_into().ok()?)?;
    Some((format!("{integer}{fraction}").parse().ok()?, denominator))
}

fn compute_gcd(left: u64, right: u64) -> u64 {
    if right == 0 { left } else { compute_gcd(right, left % right) }
}

impl FromStr for Threshold {
    type Err = ThresholdError;

    fn from_str(text: &str) -> Result<Self, ThresholdError> {
        let fraction = match text.split_once('/') {
            Some((left, right)) => left.trim().parse().ok().zip(right.trim().parse().ok()),
            None => parse_decimal(text.trim()),
        };
        let (numerator, denominator) = fraction.ok_or(ThresholdError)?;
        if !(1..=denominator).contains(&numerator) {
            return Err(ThresholdError);
        }
        let divisor = compute_gcd(numerator, denominator);
        Ok(Self { numerator: numerator / divisor, denominator: denominator / divisor })
    }
}

impl TryFrom<String> for Threshold {
    type Error = ThresholdError;

    fn try_from(text: String) -> Result<Self, ThresholdError> {
        text.parse()
    }
}

impl From<Threshold> for String {
    fn from(threshold: Threshold) -> Self {
        format!("{}/{}", threshold.numerator, threshold.denominator)
    }
}

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from(*self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_parses_to_exact_fraction() {
        for text in ["7/100", "0.07", ".070", "7e-2", "0.7E-1", " 14 / 200 "] {
            let threshold: Threshold = text.parse().unwrap();
            assert_eq!([100, 101].map(|count| threshold.compute_limit(4, count)), [7, 8]);
            assert_eq!(threshold.compute_cap(99), 6);
            assert_eq!(threshold.to_string(), "7/100");
        }
    }

    #[test]
    fn value_outside_unit_interval_is_rejected() {
        let overflow = "1e-9223372036854775808";
        for text in ["", "0", "2", "1/0", "0/5", "-0.1", "nan", "1e-99", "1e9", "5%", overflow] {
            assert!(text.parse::<Threshold>().is_err(), "{text}");
        }
    }
}
