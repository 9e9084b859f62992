//! Applies a fleet's policy over a host's own settings.

use crate::load::LoadedConfig;
use std::path::Path;
use zipf_proto::Policy;

impl LoadedConfig {
    /// Returns the settings of a fleet's policy over the defaults. `path` names it in errors.
    pub fn parse_fleet_policy(text: &str, path: &Path) -> Self {
        let mut loaded = Self { is_fleet_policy: true, ..Self::default() };
        loaded.apply_text(text, path, Path::new(""));
        loaded
    }

    /// Applies the host's copy of the fleet's policy, if it is in a fleet and has one. The policy's
    /// keys supersede the host's, except where the host's files set a stricter value.
    pub fn apply_fleet_policy(&mut self) {
        let path = self.config.paths.get_fleet_policy_file();
        let fleet = &self.config.fleet;
        if fleet.url.is_none()
            || fleet.public_key.is_none()
            || matches!(path.try_exists(), Ok(false))
        {
            return;
        }
        let (host_policy, host_sources) = (self.config.policy.clone(), self.sources.clone());
        self.is_fleet_policy = true;
        self.apply_file(path.clone(), Path::new(""));
        self.is_fleet_policy = false;
        for (key, host_source) in host_sources {
            if self.sources[&key] != path {
                continue;
            }
            let is_retained = retain_stricter_value(&key, &host_policy, &mut self.config.policy);
            if is_retained { &mut self.sources } else { &mut self.superseded_sources }
                .insert(key, host_source);
        }
    }
}

/// Copies the host's value of `key` to `policy` if a host may override it with that value, and
/// returns whether it did. The host's `site_words` are added to the fleet's.
fn retain_stricter_value(key: &str, host: &Policy, policy: &mut Policy) -> bool {
    fn raise_value<T: PartialOrd + Copy>(value: &mut T, host_value: T) -> bool {
        (host_value > *value).then(|| *value = host_value).is_some()
    }
    match key {
        "min_length" => raise_value(&mut policy.min_length, host.min_length),
        "min_guesses" => raise_value(&mut policy.min_guesses, host.min_guesses),
        "min_old_distance" => raise_value(&mut policy.min_old_distance, host.min_old_distance),
        "enforce" => raise_value(&mut policy.enforce, host.enforce),
        "enforce_for_root" => raise_value(&mut policy.enforce_for_root, host.enforce_for_root),
        "site_words" => {
            let added = Vec::from_iter(
                host.site_words.iter().filter(|word| !policy.site_words.contains(word)).cloned(),
            );
            policy.site_words.extend(added);
            false
        }
        _ => false,
    }
}
