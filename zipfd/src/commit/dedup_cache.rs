//! The last 24 hours of submissions and acceptances. It is bounded, and never on disk.

use crate::check::CacheKey;
use hashlink::LinkedHashMap;
use std::time::{Duration, Instant};

const ENTRY_TTL: Duration = Duration::from_hours(24);

/// About 10 MiB for each map. Beyond this the oldest entry is evicted, and a duplicate of it is
/// counted again.
const MAX_ENTRY_COUNT: usize = 100_000;

/// The estimates that a submission had when it was counted.
#[derive(Clone, Copy)]
pub struct CachedEstimate {
    pub local: u32,
    /// `None` outside a fleet, or if the database was unavailable.
    pub fleet: Option<u32>,
}

#[derive(Default)]
pub struct DedupCache {
    /// By `dedup_key`.
    pub submissions: TtlMap<CachedEstimate>,
    /// By `account_key`. An account adds to `accepted_count` at most once a day.
    pub acceptances: TtlMap<()>,
}

impl DedupCache {
    pub fn evict_expired_entries(&mut self, now: Instant) {
        self.submissions.evict_expired_entries(now);
        self.acceptances.evict_expired_entries(now);
    }
}

/// A map in order of insertion time, whose entries expire after `ENTRY_TTL`.
pub struct TtlMap<V>(LinkedHashMap<CacheKey, (Instant, V)>);

impl<V> Default for TtlMap<V> {
    fn default() -> Self {
        Self(LinkedHashMap::new())
    }
}

impl<V: Copy> TtlMap<V> {
    pub fn get_value(&self, key: &CacheKey) -> Option<V> {
        self.0.get(key).map(|&(_, value)| value)
    }

    pub fn insert_value(&mut self, key: CacheKey, value: V, now: Instant) {
        if self.0.len() == MAX_ENTRY_COUNT {
            self.0.pop_front();
        }
        self.0.insert(key, (now, value));
    }

    fn evict_expired_entries(&mut self, now: Instant) {
        while self
            .0
            .front()
            .is_some_and(|(_, &(insertion_time, _))| now - insertion_time >= ENTRY_TTL)
        {
            self.0.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entry_is_evicted_after_ttl_or_at_capacity() {
        let (start, mut map) = (Instant::now(), TtlMap::default());
        for index in 0..=MAX_ENTRY_COUNT as u128 {
            map.insert_value(index.to_le_bytes(), (), start + Duration::from_millis(index as u64));
        }
        let find_first_entries = |map: &TtlMap<()>| {
            [0u128, 1, 2].map(|index| map.get_value(&index.to_le_bytes()).is_some())
        };
        assert_eq!(find_first_entries(&map), [false, true, true]);
        map.evict_expired_entries(start + ENTRY_TTL + Duration::from_millis(1));
        assert_eq!(find_first_entries(&map), [false, false, true]);
    }
}
