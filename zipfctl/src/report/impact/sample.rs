//! Selects the passwords of a list that are evaluated.

use foldhash::quality::FixedState;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use zipf_stats::{Spectrum, WeightedPassword};

/// Limits the standard error of a refusal rate to 0.29 percentage points.
const SAMPLE_SIZE: u64 = 30_000;

pub struct PasswordSample {
    /// In byte order.
    pub passwords: Vec<Vec<u8>>,
    /// One for each password.
    pub weights: Vec<WeightedPassword>,
    /// An upper bound of the standard error of a fraction of users. 0 if no password is omitted.
    pub standard_error: f64,
}

/// Selects every password of a small list, and otherwise each with a probability proportional to
/// its user count. The result does not depend on the order of the passwords.
pub struct PasswordSampler {
    hasher: FixedState,
    /// Stops increasing at about [`SAMPLE_SIZE`].
    password_count: AtomicU64,
    /// The selected passwords, and the first [`SAMPLE_SIZE`] in case there are no more.
    entries: Mutex<Vec<(Vec<u8>, u64)>>,
}

fn compute_selection_probability(frequency: u64, user_count: u64) -> f64 {
    (frequency as f64 * SAMPLE_SIZE as f64 / user_count as f64).min(1.0)
}

fn is_selected(hasher: &FixedState, password: &[u8], frequency: u64, user_count: u64) -> bool {
    let draw = (hasher.hash_one(password) >> 11) as f64 / (1u64 << 53) as f64;
    draw < compute_selection_probability(frequency, user_count)
}

impl PasswordSampler {
    pub fn new(seed: u64) -> Self {
        Self {
            hasher: FixedState::with_seed(seed),
            password_count: AtomicU64::new(0),
            entries: Mutex::default(),
        }
    }

    /// Must be called once for each distinct password of a list of `user_count` users.
    pub fn add_password(&self, password: &[u8], frequency: u64, user_count: u64) {
        // The load keeps the threads from contending for the counter on a large list.
        let is_among_first = self.password_count.load(Ordering::Relaxed) < SAMPLE_SIZE
            && self.password_count.fetch_add(1, Ordering::Relaxed) < SAMPLE_SIZE;
        if is_among_first || is_selected(&self.hasher, password, frequency, user_count) {
            self.entries.lock().expect("no thread panicked").push((password.into(), frequency));
        }
    }

    /// Weights the sample so that each stratum of frequencies has its exact fraction of the users.
    /// `spectrum` must be that of the added passwords.
    pub fn into_sample(self, spectrum: &Spectrum) -> PasswordSample {
        let (is_complete, user_count) =
            (spectrum.count_passwords() <= SAMPLE_SIZE, spectrum.count_users());
        let compute_probability = |frequency| {
            if is_complete { 1.0 } else { compute_selection_probability(frequency, user_count) }
        };
        let mut entries = self.entries.into_inner().expect("no thread panicked");
        entries.retain(|(password, frequency)| {
            is_complete || is_selected(&self.hasher, password, *frequency, user_count)
        });
        entries.sort_unstable();

        let get_stratum = |frequency: u64| frequency.ilog2() as usize;
        let estimate_users = |frequency| frequency as f64 / compute_probability(frequency);
        let [mut exact_counts, mut estimated_counts] = [[0.0; u64::BITS as usize]; 2];
        for run in spectrum.get_runs() {
            exact_counts[get_stratum(run.frequency)] += (run.frequency * run.password_count) as f64;
        }
        for &(_, frequency) in &entries {
            estimated_counts[get_stratum(frequency)] += estimate_users(frequency);
        }
        // A stratum of a few users can have no selected password.
        let strata = exact_counts.iter().zip(estimated_counts);
        let covered_count: f64 =
            strata.filter(|stratum| stratum.1 > 0.0).map(|stratum| stratum.0).sum();
        let weights = Vec::from_iter(entries.iter().map(|&(_, frequency)| {
            let stratum = get_stratum(frequency);
            let scale = exact_counts[stratum] / estimated_counts[stratum] / covered_count;
            WeightedPassword { frequency, user_fraction: estimate_users(frequency) * scale }
        }));
        let variances = weights.iter().map(|weight| {
            0.25 * weight.user_fraction.powi(2) * (1.0 - compute_probability(weight.frequency))
        });
        PasswordSample {
            passwords: entries.into_iter().map(|(password, _)| password).collect(),
            standard_error: variances.sum::<f64>().sqrt(),
            weights,
        }
    }
}
