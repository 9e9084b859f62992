//! Samples passwords with the probabilities of a spectrum.

use rand::RngExt;
use rand_distr::weighted::WeightedAliasIndex;
use zipf_stats::{SeededRng, Spectrum};

#[derive(Clone, Debug)]
pub struct PasswordSampler {
    spectrum: Spectrum,
    /// Selects a run of the spectrum, in proportion to its users.
    run_distribution: WeightedAliasIndex<f64>,
    is_open_ended: bool,
}

impl PasswordSampler {
    /// If `is_open_ended`, the passwords of frequency 1 represent all unseen passwords, as in
    /// Good-Turing estimation: each draw of one is a new password. Returns `None` if `spectrum` is
    /// empty.
    pub fn new(spectrum: Spectrum, is_open_ended: bool) -> Option<Self> {
        let weights =
            spectrum.get_runs().iter().map(|run| (run.frequency * run.password_count) as f64);
        let run_distribution = WeightedAliasIndex::new(weights.collect()).ok()?;
        Some(Self { spectrum, run_distribution, is_open_ended })
    }

    /// Returns the number of ranks. A larger identifier is that of a new password.
    pub(crate) fn count_ranks(&self) -> u64 {
        self.spectrum.count_passwords()
    }

    /// Returns a password's identifier: its zero-based rank, or a random larger value if it is new.
    pub(crate) fn sample_password(&self, rng: &mut SeededRng) -> u64 {
        let run = &self.spectrum.get_runs()[rng.sample(&self.run_distribution)];
        if self.is_open_ended && run.frequency == 1 {
            return rng.random_range(self.spectrum.count_passwords()..=u64::MAX);
        }
        run.rank_offset + rng.random_range(0..run.password_count)
    }
}
