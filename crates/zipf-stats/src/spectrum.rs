//! A frequency spectrum: for each frequency, the number of passwords with that many users.

use std::collections::BTreeMap;

/// The maximum number of users in a spectrum. It is below 2^53, so every count is an exact `f64`.
pub const MAX_USER_COUNT: u64 = 1_000_000_000_000_000;

/// The guess counts at which reports give the cracked fraction: the range of online attacks.
pub const GUESS_BUDGETS: [u64; 4] = [10, 100, 1_000, 10_000];

#[derive(Debug, thiserror::Error)]
#[error("user count overflow: the counts sum to more than 10^15")]
pub struct UserCountOverflow;

/// The passwords of one frequency. They have consecutive ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The number of users of each password.
    pub frequency: u64,
    pub password_count: u64,
    /// The number of passwords with a higher frequency.
    pub rank_offset: u64,
    /// The number of users of those passwords.
    pub user_offset: u64,
}

impl Run {
    pub fn get_last_rank(&self) -> u64 {
        self.rank_offset + self.password_count
    }

    /// Returns the number of users of ranks `1..=rank`, for `rank` in `rank_offset..=last_rank`.
    pub(crate) fn count_cumulative_users(&self, rank: u64) -> u64 {
        self.user_offset + self.frequency * (rank - self.rank_offset)
    }
}

/// Ranks start at 1, the most frequent password.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spectrum {
    runs: Vec<Run>,
}

impl Spectrum {
    /// Takes `(frequency, password_count)` rows in any order, and merges rows of equal frequency.
    /// Fails if they hold more than [`MAX_USER_COUNT`] users.
    pub fn new(rows: impl IntoIterator<Item = (u64, u64)>) -> Result<Self, UserCountOverflow> {
        Self::from_rows(&mut rows.into_iter())
    }

    /// Not generic, so that it is compiled once.
    fn from_rows(rows: &mut dyn Iterator<Item = (u64, u64)>) -> Result<Self, UserCountOverflow> {
        let mut merged_rows = BTreeMap::new();
        let mut user_count = 0u128;
        for (frequency, password_count) in rows {
            if frequency == 0 || password_count == 0 {
                continue;
            }
            user_count += u128::from(frequency) * u128::from(password_count);
            if user_count > MAX_USER_COUNT.into() {
                return Err(UserCountOverflow);
            }
            *merged_rows.entry(frequency).or_insert(0) += password_count;
        }
        let (mut rank_offset, mut user_offset) = (0, 0);
        let runs = merged_rows.into_iter().rev().map(|(frequency, password_count)| {
            let run = Run { frequency, password_count, rank_offset, user_offset };
            rank_offset += password_count;
            user_offset += frequency * password_count;
            run
        });
        Ok(Self { runs: runs.collect() })
    }

    /// Like [`Self::new`], but panics on overflow.
    pub(crate) fn from_bounded_rows(rows: impl IntoIterator<Item = (u64, u64)>) -> Self {
        Self::new(rows).expect("the rows hold at most MAX_USER_COUNT users")
    }

    /// Returns the runs by descending frequency.
    pub fn get_runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn count_users(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.count_cumulative_users(run.get_last_rank()))
    }

    /// Returns the number of distinct passwords.
    pub fn count_passwords(&self) -> u64 {
        self.runs.last().map_or(0, Run::get_last_rank)
    }

    /// Returns the frequency of rank 1, or 0 if the spectrum is empty.
    pub fn get_max_frequency(&self) -> u64 {
        self.get_frequency(1)
    }

    /// Returns the frequency of `rank`, or 0 past the last rank.
    pub fn get_frequency(&self, rank: u64) -> u64 {
        self.find_run(rank).map_or(0, |run| run.frequency)
    }

    /// Returns the number of users whose password has a rank of at most `guess_count`.
    pub fn count_cracked_users(&self, guess_count: u64) -> u64 {
        let run = self.find_run(guess_count);
        run.map_or(self.count_users(), |run| run.count_cumulative_users(guess_count))
    }

    /// Returns [`Self::count_cracked_users`] as a fraction of all users (λ in Wang, equation 3).
    pub fn compute_cracked_fraction(&self, guess_count: u64) -> f64 {
        self.to_user_fraction(self.count_cracked_users(guess_count))
    }

    /// Returns the number of passwords with more than `cap` users.
    pub fn count_passwords_above_cap(&self, cap: u64) -> u64 {
        self.get_runs_above_cap(cap).last().map_or(0, Run::get_last_rank)
    }

    /// Returns the fraction of users who are refused if a password may have at most `cap` users.
    pub fn compute_excess_fraction(&self, cap: u64) -> f64 {
        let password_count = self.count_passwords_above_cap(cap);
        self.to_user_fraction(self.count_cracked_users(password_count) - password_count * cap)
    }

    pub(crate) fn get_runs_above_cap(&self, cap: u64) -> &[Run] {
        &self.runs[..self.runs.partition_point(|run| run.frequency > cap)]
    }

    pub(crate) fn to_user_fraction(&self, user_count: u64) -> f64 {
        user_count as f64 / self.count_users().max(1) as f64
    }

    fn find_run(&self, rank: u64) -> Option<&Run> {
        self.runs.get(self.runs.partition_point(|run| run.get_last_rank() < rank))
    }
}
