//! Password lists in memory: matching guesses, and the split into training and test sets.

use foldhash::quality::FixedState;
use hashbrown::HashTable;
use rand_distr::{Binomial, Distribution};
use rayon::prelude::*;
use std::cmp::Reverse;
use std::hash::BuildHasher;
use zipf_stats::{create_rng, map_in_parallel};

/// A hash table of this many entries fits in the L2 cache.
const PARTITION_LENGTH: usize = 1 << 14;

/// A password and its number of users. The passwords of one list are distinct.
pub type Entry<'a> = (&'a [u8], u64);

pub(crate) fn count_users(list: &[Entry]) -> u64 {
    list.iter().map(|&(_, user_count)| user_count).sum()
}

/// Returns the guess number, from 1, and the user count of each entry of `target` in `guesses`.
///
/// One hash table of a large list would miss the CPU cache on every access, so both lists are first
/// partitioned by hash.
pub(crate) fn find_guessed_entries(target: &[Entry], guesses: &[Entry]) -> Vec<(u64, u64)> {
    let partition_count = (target.len() / PARTITION_LENGTH).next_power_of_two();
    let partition_list = |list: &[Entry]| {
        let mut partitions = vec![Vec::new(); partition_count];
        for (index, (password, _)) in list.iter().enumerate() {
            let hash = FixedState::default().hash_one(password);
            // The table uses the lowest and the highest bits.
            partitions[(hash >> 32) as usize & (partition_count - 1)].push((hash, index));
        }
        partitions
    };
    let (target_partitions, guess_partitions) =
        rayon::join(|| partition_list(target), || partition_list(guesses));
    let hits = map_in_parallel(partition_count as u64, &|partition_index| {
        let keys = &target_partitions[partition_index as usize];
        let mut table = HashTable::with_capacity(keys.len());
        for &key in keys {
            table.insert_unique(key.0, key, |key| key.0);
        }
        let find_hit = |&(hash, guess_index): &(u64, usize)| {
            let is_match =
                |key: &(u64, usize)| key.0 == hash && target[key.1].0 == guesses[guess_index].0;
            table.find(hash, is_match).map(|key| (guess_index as u64 + 1, target[key.1].1))
        };
        Vec::from_iter(guess_partitions[partition_index as usize].iter().filter_map(find_hit))
    });
    hits.concat()
}

/// Returns two disjoint random quarters of the users, each sorted by descending user count. The
/// result does not depend on the order of `list`.
pub fn split_train_test<'a>(list: &[Entry<'a>], seed: u64) -> [Vec<Entry<'a>>; 2] {
    let hash_password = |password: &[u8]| FixedState::with_seed(seed).hash_one(password);
    let split_users = |password: &[u8], user_count: u64| {
        let mut rng = create_rng(seed, hash_password(password));
        let mut sample_binomial =
            |n, p| Binomial::new(n, p).map_or(0, |distribution| distribution.sample(&mut rng));
        let train_count = sample_binomial(user_count, 1.0 / 4.0);
        [train_count, sample_binomial(user_count - train_count, 1.0 / 3.0)]
    };
    let splits: Vec<[u64; 2]> =
        list.par_iter().map(|&(password, user_count)| split_users(password, user_count)).collect();
    [0, 1].map(|index| {
        let entries = list.par_iter().zip(&splits).filter(|(_, split)| split[index] > 0);
        let mut quarter: Vec<_> = entries
            .map(|(&(password, _), split)| {
                (Reverse(split[index]), hash_password(password), password)
            })
            .collect();
        quarter.par_sort_unstable();
        quarter
            .into_iter()
            .map(|(Reverse(user_count), _, password)| (password, user_count))
            .collect()
    })
}
