//! Converts a request into a form that no longer contains the password.

use super::buffer_pool::Argon2Buffer;
use super::fingerprint::{CacheKey, Fingerprinter};
use anyhow::Result;
use zipf_config::get_current_year;
use zipf_engine::{Evaluation, Evaluator};
use zipf_proto::{ChangeKind, CheckRequest, Enforcement, Refusal};
use zipf_rules::{RuleInput, RuleResult};
use zipf_store::Fingerprint;

/// Exceeds the stack depth of the hash and the rules.
pub(super) const ZEROIZED_STACK_BYTES: usize = 128 << 10;

/// It does not implement `Debug`, so that the fingerprint cannot be logged.
#[derive(Clone, Copy)]
pub struct PasswordHashes {
    pub fingerprint: Fingerprint,
    pub dedup_key: CacheKey,
}

pub struct PreparedCheck {
    /// `None` if the password must not be counted, and so was not hashed.
    pub hashes: Option<PasswordHashes>,
    pub account_key: CacheKey,
    pub kind: ChangeKind,
    pub is_account_verified: bool,
    pub evaluation: Evaluation,
    /// The length and the guess number of a user's own new password, if it was hashed.
    pub strength: Option<(u32, f64)>,
}

/// Returns the refusal of the stateless rules and the usable lists for a password in use. It needs
/// no hash. A soft ban only discourages new choices, so it does not apply.
pub fn evaluate_login(check: &CheckRequest, evaluator: &Evaluator) -> Option<Refusal> {
    /// Never inlined, so that its stack frames lie in the region that is zeroized.
    #[inline(never)]
    fn apply_rules(check: &CheckRequest, evaluator: &Evaluator) -> RuleResult {
        evaluator
            .evaluate_password(&RuleInput::from_check(check, get_current_year()), [0; 32])
            .rule_result
    }
    let result = apply_rules(check, evaluator);
    zeroize::zeroize_stack::<ZEROIZED_STACK_BYTES>();
    Some(evaluator.policy.build_refusal(result.refusal?, result.pattern))
}

/// Evaluates a password, and fingerprints it unless it must not be counted. Fails if the hash
/// fails, or if an unusable list could have changed an enforced verdict.
pub fn prepare_check(
    check: &CheckRequest,
    evaluator: &Evaluator,
    fingerprinter: &Fingerprinter,
    buffer: &mut Argon2Buffer,
) -> Result<PreparedCheck> {
    let input = RuleInput::from_check(check, get_current_year());
    let (hashes, evaluation) = match evaluator.screen_check(check) {
        Some(evaluation) => (None, evaluation),
        // The draws that decide a soft ban need the hash, so a preview reports every soft ban.
        None if check.kind == ChangeKind::Preview => {
            (None, evaluator.evaluate_password(&input, [u8::MAX; 32]))
        }
        None => {
            let fingerprint =
                fingerprinter.compute_fingerprint(check.password.as_bytes(), buffer)?;
            let dedup_key = fingerprinter.derive_dedup_key(&check.account, &fingerprint);
            let evaluation = evaluator.evaluate_password(
                &input,
                fingerprinter.derive_random_bytes(&check.account, &fingerprint),
            );
            (Some(PasswordHashes { fingerprint, dedup_key }), evaluation)
        }
    };
    let evaluation = evaluation.with_caller(check, &evaluator.policy);
    if evaluation.enforcement != Enforcement::Audit
        && let Some(error) = evaluation.list_error
    {
        return Err(error.into());
    }
    let is_sampled = hashes.is_some() && check.kind.is_user_change();
    Ok(PreparedCheck {
        strength: is_sampled
            .then(|| evaluator.rules.measure_strength(&input, evaluation.rule_result.guesses)),
        hashes,
        account_key: fingerprinter.derive_account_key(&check.account),
        kind: evaluator.policy.resolve_kind(check.kind),
        is_account_verified: check.is_account_verified,
        evaluation,
    })
}
