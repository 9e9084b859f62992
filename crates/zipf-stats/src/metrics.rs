//! Guesswork and entropy (Malone, section 4; Wang, appendix C).

use crate::exponent::fit_max_likelihood;
use crate::numeric::{PowerSums, find_partition_point};
use crate::spectrum::Spectrum;
use serde::Serialize;
use std::f64::consts::LN_2;

/// The percentage of cracked users at which Malone's attacker stops.
const STOP_PERCENT: u64 = 85;

/// Guesswork is in guesses, and entropy in bits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GuessingMetrics {
    pub guesswork: f64,
    pub guesswork_85: f64,
    #[serde(rename = "shannon")]
    pub shannon_entropy: f64,
    pub min_entropy: f64,
    /// Of order 1/2.
    #[serde(rename = "renyi")]
    pub renyi_entropy: f64,
}

impl GuessingMetrics {
    /// Returns `None` if `spectrum` is empty.
    pub fn new(spectrum: &Spectrum) -> Option<Self> {
        if spectrum.count_users() == 0 {
            return None;
        }
        let sum_over_passwords = |compute_term: fn(f64) -> f64| -> f64 {
            let terms = spectrum.get_runs().iter().map(|run| {
                run.password_count as f64 * compute_term(spectrum.to_user_fraction(run.frequency))
            });
            terms.sum()
        };
        Some(Self {
            guesswork: compute_guesswork(spectrum, spectrum.count_passwords()),
            guesswork_85: compute_guesswork(spectrum, find_guess_count(spectrum, STOP_PERCENT)),
            shannon_entropy: sum_over_passwords(|p| p * p.recip().log2()),
            min_entropy: spectrum.compute_cracked_fraction(1).recip().log2(),
            renyi_entropy: 2.0 * sum_over_passwords(f64::sqrt).log2(),
        })
    }

    /// Returns the metrics of the Zipf distribution with exponent `s` on `password_count` ranks.
    fn from_zipf(password_count: u64, s: f64) -> Self {
        let (sums, rank_weighted_sums) = (PowerSums::new(s), PowerSums::new(s - 1.0));
        let [normalizer, log_sum, _] = sums.compute_sums(password_count);
        let stop_weight = normalizer * STOP_PERCENT as f64 / 100.0;
        let stop_rank = find_partition_point(1, password_count, |rank| {
            sums.compute_harmonic(rank) >= stop_weight
        });
        let root_sum = PowerSums::new(s / 2.0).compute_harmonic(password_count);
        Self {
            guesswork: rank_weighted_sums.compute_harmonic(password_count) / normalizer,
            guesswork_85: rank_weighted_sums.compute_harmonic(stop_rank) / normalizer,
            shannon_entropy: (s * log_sum / normalizer + normalizer.ln()) / LN_2,
            min_entropy: normalizer.log2(),
            renyi_entropy: 2.0 * root_sum.log2() - normalizer.log2(),
        }
    }
}

/// The metrics of Malone's two reference distributions on the same number of passwords.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ReferenceMetrics {
    pub uniform: GuessingMetrics,
    /// With the maximum-likelihood exponent.
    pub zipf: GuessingMetrics,
}

impl ReferenceMetrics {
    /// Returns `None` if `spectrum` has fewer than two passwords.
    pub fn new(spectrum: &Spectrum) -> Option<Self> {
        let (s, _) = fit_max_likelihood(spectrum)?;
        let password_count = spectrum.count_passwords();
        let uniform = GuessingMetrics::new(&Spectrum::from_bounded_rows([(1, password_count)]))?;
        Some(Self { uniform, zipf: GuessingMetrics::from_zipf(password_count, s) })
    }
}

/// Returns Bonneau's α-guesswork in bits. `spectrum` must not be empty.
pub(crate) fn compute_alpha_guesswork_bits(spectrum: &Spectrum, alpha_percent: u64) -> f64 {
    let guess_count = find_guess_count(spectrum, alpha_percent);
    let fraction = spectrum.compute_cracked_fraction(guess_count);
    let guesswork =
        (1.0 - fraction) * guess_count as f64 + compute_guesswork(spectrum, guess_count);
    (2.0 * guesswork / fraction - 1.0).log2() - (2.0 - fraction).log2()
}

/// Returns the minimum number of guesses that cracks `percent` percent of the users.
fn find_guess_count(spectrum: &Spectrum, percent: u64) -> u64 {
    find_partition_point(1, spectrum.count_passwords(), |guess_count| {
        100 * spectrum.count_cracked_users(guess_count) >= percent * spectrum.count_users()
    })
}

/// Returns the sum of `r p(r)` over ranks `1..=guess_count`.
fn compute_guesswork(spectrum: &Spectrum, guess_count: u64) -> f64 {
    let sum_ranks = |last_rank: u64| {
        let last_rank = u128::from(last_rank.min(guess_count));
        last_rank * (last_rank + 1) / 2
    };
    let terms = spectrum.get_runs().iter().map(|run| {
        u128::from(run.frequency) * (sum_ranks(run.get_last_rank()) - sum_ranks(run.rank_offset))
    });
    terms.sum::<u128>() as f64 / spectrum.count_users() as f64
}
