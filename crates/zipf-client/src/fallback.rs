//! What a client does when the daemon returns no verdict.

use crate::error::{ClientError, is_resource_exhaustion};
use std::path::Path;
use zipf_config::{ConfigError, LoadedConfig, build_rule_set, get_current_year};
use zipf_proto::{ChangeKind, CheckRequest, Decision, OnError, Policy, RefusalReason, Verdict};
use zipf_rules::{RuleInput, is_old_password_variant};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorAction {
    Accept,
    Refuse,
    /// Decide with the stateless rules.
    EvaluateRules,
}

/// Returns the action for a change of `kind` whose check failed with `error`.
///
/// An error that the user can induce refuses the change under every `on_error`. That locks nobody
/// out, because the user only has to stop inducing it.
pub fn select_error_action(
    on_error: OnError,
    kind: ChangeKind,
    error: &ClientError,
) -> ErrorAction {
    if error.is_caller_induced() && !kind.is_reset() {
        return ErrorAction::Refuse;
    }
    match on_error {
        OnError::Allow => ErrorAction::Accept,
        OnError::Deny => ErrorAction::Refuse,
        OnError::DenyVoluntary if kind == ChangeKind::Voluntary => ErrorAction::Refuse,
        OnError::DenyVoluntary | OnError::Rules => ErrorAction::EvaluateRules,
    }
}

/// Returns the policy in the configuration at `config_path` (by default, the system's), and the
/// errors for the caller to log. An invalid or unreadable setting has its default value.
///
/// Fails if a resource limit prevents reading a file, since a user could otherwise replace the
/// site's settings with the defaults.
pub fn load_fallback_policy(
    config_path: Option<&Path>,
) -> Result<(Policy, Vec<ConfigError>), ConfigError> {
    let LoadedConfig { config, mut errors, .. } = LoadedConfig::read_files(config_path);
    let is_caller_induced = |error: &ConfigError| matches!(error, ConfigError::Read { cause, .. } if is_resource_exhaustion(cause));
    match errors.iter().position(is_caller_induced) {
        Some(index) => Err(errors.swap_remove(index)),
        None => Ok((config.policy, errors)),
    }
}

/// Evaluates the stateless rules in this process. Lists are excluded: the daemon's user can write
/// them, so a setuid process must not map them.
pub fn evaluate_stateless_rules(check: &CheckRequest, policy: &Policy) -> Verdict {
    let refusal = if is_old_password_variant(check, policy.min_old_distance) {
        Some(policy.build_refusal(RefusalReason::OldPassword, None))
    } else {
        let input = RuleInput::from_check(check, get_current_year());
        let result = build_rule_set(policy).evaluate_password(&input);
        result.refusal.map(|reason| policy.build_refusal(reason, result.pattern))
    };
    Decision::new(refusal, policy.select_enforcement(check)).verdict
}
