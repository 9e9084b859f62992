//! A small map that serializes its entries in insertion order.

use serde::{Serialize, Serializer};
use std::fmt::Display;

/// Serializes as a JSON object whose keys are the `Display` form of `K`. Lookup is linear.
#[derive(Clone, Debug, PartialEq)]
pub struct OrderedMap<K, V>(Vec<(K, V)>);

impl<K: Copy + PartialEq, V> OrderedMap<K, V> {
    pub fn from_keys(
        keys: impl IntoIterator<Item = K>,
        mut compute_value: impl FnMut(K) -> V,
    ) -> Self {
        keys.into_iter().map(|key| (key, compute_value(key))).collect()
    }

    pub fn get(&self, key: K) -> Option<&V> {
        self.iter().find(|entry| entry.0 == key).map(|(_, value)| value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> + Clone {
        self.0.iter().map(|(key, value)| (*key, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn map_values<W>(&self, convert: impl Fn(&V) -> W) -> OrderedMap<K, W> {
        self.iter().map(|(key, value)| (key, convert(value))).collect()
    }
}

impl<K, V> FromIterator<(K, V)> for OrderedMap<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl<K: Display, V: Serialize> Serialize for OrderedMap<K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key.to_string(), value)))
    }
}
