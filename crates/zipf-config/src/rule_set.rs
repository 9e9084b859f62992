//! Supplies the stateless rules, which do no I/O, with this host's name and clock.

use std::time::UNIX_EPOCH;
use zipf_proto::Policy;
use zipf_rules::{RuleConfig, RuleSet};

/// The mean length of a Gregorian year.
const SECONDS_PER_YEAR: u64 = 31_556_952;

/// Returns the stateless rules that `policy` defines on this host.
pub fn build_rule_set(policy: &Policy) -> RuleSet {
    let host_name = nix::unistd::gethostname().expect("the buffer holds HOST_NAME_MAX bytes");
    RuleSet::new(RuleConfig {
        min_length: policy.min_length,
        min_guesses: policy.min_guesses,
        site_words: policy.site_words.clone(),
        host_name: host_name.to_string_lossy().into_owned(),
    })
}

/// Returns the current year. It changes within two days of 1 January, which is precise enough to
/// rank years by their distance from the present.
pub fn get_current_year() -> i32 {
    let elapsed = UNIX_EPOCH.elapsed().expect("Linux rejects a system time before 1970");
    1970 + (elapsed.as_secs() / SECONDS_PER_YEAR) as i32
}
