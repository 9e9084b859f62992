//! Weighted sets of strings.

use std::collections::BTreeMap;
use zipf_strength::format::{Cost, to_cost};

/// Returns the cost of an event with `probability`.
pub fn compute_cost(probability: f64) -> Cost {
    to_cost(-libm::log2(probability))
}

/// Returns the unnormalized weight of the zero-based `rank` under the Zipf-Mandelbrot law.
pub fn compute_zipf_weight(rank: usize, offset: f64, exponent: f64) -> f64 {
    libm::pow(rank as f64 + offset, -exponent)
}

#[derive(Default)]
pub struct Distribution(BTreeMap<String, f64>);

impl Distribution {
    pub fn add_weight(&mut self, text: &str, weight: f64) {
        match self.0.get_mut(text) {
            Some(total) => *total += weight,
            None => _ = self.0.insert(text.to_owned(), weight),
        }
    }

    /// Adds `other`, scaled so that its weights sum to `total_weight`.
    pub fn add_component(&mut self, other: &Self, total_weight: f64) {
        let scale = total_weight / other.compute_total();
        for (text, weight) in other.iter() {
            self.add_weight(text, weight * scale);
        }
    }

    /// Returns the weight of `text`, or 0 if it is absent.
    pub fn get_weight(&self, text: &str) -> f64 {
        self.0.get(text).copied().unwrap_or(0.0)
    }

    pub fn compute_total(&self) -> f64 {
        self.0.values().sum()
    }

    /// Removes the strings whose weight is below 2^-`max_bits`, without renormalizing.
    pub fn prune_entries(&mut self, max_bits: f64) {
        let min_weight = libm::exp2(-max_bits);
        self.0.retain(|_, weight| *weight >= min_weight);
    }

    /// Iterates in byte order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(text, weight)| (text.as_str(), *weight))
    }
}

/// Returns the mixture of `components`, each scaled to sum to its weight.
pub fn mix_distributions(components: &[(&Distribution, f64)]) -> Distribution {
    let mut mixture = Distribution::default();
    for (component, weight) in components {
        mixture.add_component(component, *weight);
    }
    mixture
}
