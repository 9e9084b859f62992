//! Checks whether the policy is effective, and how it overlaps with pam_pwquality's.

use super::finding::{Finding, Note};
use super::services::PamServices;
use zipf_proto::{Policy, PopularityMode};
use zipf_pwquality::{Pwquality, Setting};

/// Below this, the model or the lists refuse fewer passwords than an attacker can try online before a lockout.
const MIN_EFFECTIVE_GUESSES: u64 = 100;
/// NIST SP 800-63B's lowest minimum length, and the default.
const BASELINE_LENGTH: u32 = 8;
/// No password is known to have a tenth of a site's accounts: RockYou's most common had 0.9%.
const MAX_EFFECTIVE_THRESHOLD: f64 = 0.1;

/// Reports a policy that accepts the most common passwords, with no model and no list against them.
pub fn check_effectiveness(policy: &Policy, list_entry_count: u64) -> Option<Finding> {
    let has_popularity_limit = policy.mode != PopularityMode::Threshold
        || policy.threshold.to_f64() < MAX_EFFECTIVE_THRESHOLD;
    let is_effective = policy.min_guesses >= MIN_EFFECTIVE_GUESSES
        || list_entry_count >= MIN_EFFECTIVE_GUESSES
        || policy.min_length > BASELINE_LENGTH
        || (policy.min_length == BASELINE_LENGTH && has_popularity_limit);
    let message = format!(
        "the policy protects nothing: with min_guesses = {}, min_length = {}, threshold = {} and \
         {list_entry_count} list entries, it accepts the most common passwords",
        policy.min_guesses, policy.min_length, policy.threshold
    );
    let remediation = "remove those settings to restore their defaults, and reload zipfd";
    (!is_effective).then(|| Finding::new_warning("policy_ineffective", message, remediation))
}

/// Notes that the policy refuses nothing.
pub fn check_audit_mode(policy: &Policy) -> Option<Note> {
    let message = "zipfd is in audit mode, and refuses nothing. `zipfctl config show` prints the \
                   file that has enforce = false";
    (!policy.enforce).then(|| Note { code: "audit_mode", message: message.into() })
}

/// Notes that pam_pwquality's dictionary check is enabled although the guess model is enforced.
pub fn check_dictionary_overlap(policy: &Policy, services: &PamServices) -> Option<Note> {
    let has_dictionary_check = |arguments| {
        Pwquality::load_settings(arguments)
            .is_ok_and(|line| line.get_setting(Setting::DictionaryCheck) != 0)
    };
    let message = "pam_pwquality's dictcheck is enabled. The guess model already refuses guessable \
                   dictionary words, so it mostly adds refusals. Set `dictcheck = 0` in \
                   /etc/security/pwquality.conf, unless CIS or STIG compliance requires it";
    let is_overlapping = policy.enforce
        && policy.min_guesses >= zipf_rules::DEFAULT_MIN_GUESSES
        && services.list_pwquality_arguments().into_iter().any(has_dictionary_check);
    is_overlapping.then(|| Note { code: "pwquality_dictcheck", message: message.into() })
}
