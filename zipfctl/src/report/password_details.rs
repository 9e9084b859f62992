//! The optional parts of a report that need the passwords and not only their spectrum.

use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use zipf_import::PasswordCounts;
use zipf_stats::{CompositionStats, OrderedMap};

#[derive(Default, Serialize)]
pub struct PasswordDetails {
    #[serde(rename = "lengths", skip_serializing_if = "Option::is_none")]
    pub length_fractions: Option<OrderedMap<&'static str, f64>>,
    #[serde(rename = "composition", skip_serializing_if = "Option::is_none")]
    pub pattern_fractions: Option<OrderedMap<&'static str, f64>>,
    #[serde(rename = "top", skip_serializing_if = "Option::is_none")]
    pub top_passwords: Option<Vec<TopPassword>>,
}

#[derive(Serialize)]
pub struct TopPassword {
    /// Contains no control characters.
    pub password: String,
    #[serde(rename = "users")]
    pub user_count: u64,
}

impl PasswordDetails {
    pub fn new(counts: &PasswordCounts, include_composition: bool, top_count: Option<u64>) -> Self {
        let composition = include_composition.then(|| {
            let mut stats = CompositionStats::default();
            counts
                .iter()
                .for_each(|(password, user_count)| stats.add_password(password, user_count));
            stats
        });
        Self {
            length_fractions: composition.as_ref().map(CompositionStats::compute_length_fractions),
            pattern_fractions: composition
                .as_ref()
                .map(CompositionStats::compute_pattern_fractions),
            top_passwords: top_count.map(|top_count| find_top_passwords(counts, top_count)),
        }
    }
}

/// Returns the `top_count` most frequent passwords, by descending count and then in byte order.
fn find_top_passwords(counts: &PasswordCounts, top_count: u64) -> Vec<TopPassword> {
    let mut heap = BinaryHeap::new();
    for (password, user_count) in counts.iter() {
        heap.push((Reverse(user_count), password));
        if heap.len() as u64 > top_count {
            heap.pop();
        }
    }
    let entries = heap.into_sorted_vec().into_iter().map(|(Reverse(user_count), password)| {
        TopPassword { password: encode_password(password), user_count }
    });
    entries.collect()
}

/// Returns `password` as it is if it is printable UTF-8, and otherwise in hashcat's `$HEX[...]`.
fn encode_password(password: &[u8]) -> String {
    match str::from_utf8(password) {
        Ok(text) if !text.contains(char::is_control) && !text.starts_with("$HEX[") => text.into(),
        _ => format!("$HEX[{}]", const_hex::encode(password)),
    }
}
