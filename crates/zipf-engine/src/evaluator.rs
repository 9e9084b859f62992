//! The stateless rules and the lists, in order of precedence.

use zipf_config::build_rule_set;
use zipf_lists::{ListError, ListSet};
use zipf_proto::{CheckRequest, Enforcement, Policy, RefusalReason};
use zipf_rules::{RuleInput, RuleResult, RuleSet, is_old_password_variant};
use zipf_sketch::UniformDraws;

/// All that the decision needs of a password. It does not implement `Debug`, so that it cannot be
/// logged.
pub struct Evaluation {
    /// The refusal in it includes `banned`.
    pub rule_result: RuleResult,
    /// The password's highest relative frequency in a seed list, or 0.
    pub seed_fraction: f64,
    pub draws: UniformDraws,
    /// Set if a list could not be searched and nothing else refused the password. The caller
    /// decides whether to fail the check or to continue without that list.
    pub list_error: Option<ListError>,
    pub enforcement: Enforcement,
    pub is_refused_by_pwquality: bool,
    pub is_login: bool,
}

impl Evaluation {
    /// Returns an enforced evaluation in which no list has the password.
    pub fn new(rule_result: RuleResult, draws: UniformDraws) -> Self {
        Self {
            rule_result,
            seed_fraction: 0.0,
            draws,
            list_error: None,
            enforcement: Enforcement::Refuse,
            is_refused_by_pwquality: false,
            is_login: false,
        }
    }

    /// Sets the fields that depend on the caller of `check`.
    pub fn with_caller(self, check: &CheckRequest, policy: &Policy) -> Self {
        let (enforcement, is_refused_by_pwquality) =
            (policy.select_enforcement(check), check.is_refused_by_pwquality);
        Self { enforcement, is_refused_by_pwquality, is_login: check.kind.is_login(), ..self }
    }
}

pub struct Evaluator {
    pub policy: Policy,
    pub rules: RuleSet,
    pub lists: ListSet,
}

impl Evaluator {
    pub fn new(policy: Policy, lists: ListSet) -> Self {
        Self { rules: build_rule_set(&policy), policy, lists }
    }

    /// Returns a faster evaluator for callers that consult no sketch, whose noise floor is the only
    /// use of the entropy rating.
    pub fn without_entropy_rating(mut self) -> Self {
        self.rules.disable_entropy_rating();
        self
    }

    /// Returns the evaluation of a password that must be neither hashed nor counted: a variant of
    /// the old password, or, outside audit mode, one that pam_pwquality refuses. Returns `None` for
    /// any other, which needs [`Self::evaluate_password`].
    pub fn screen_check(&self, check: &CheckRequest) -> Option<Evaluation> {
        let refusal = is_old_password_variant(check, self.policy.min_old_distance)
            .then_some(RefusalReason::OldPassword);
        let is_auditing = self.policy.select_enforcement(check) == Enforcement::Audit;
        if refusal.is_none() && (is_auditing || !check.is_refused_by_pwquality) {
            return None;
        }
        // No sketch is consulted, so the draws are unused.
        let draws = UniformDraws { acceptance: 0.5, reference: 0.5 };
        Some(Evaluation::new(RuleResult { refusal, ..RuleResult::default() }, draws))
    }

    /// Evaluates `input.password`.
    ///
    /// `random_bytes` determines the outcome of soft bans and of Metropolis mode. It must be a
    /// pseudorandom function of the account and the password, so that a retry has the same verdict.
    pub fn evaluate_password(&self, input: &RuleInput<'_>, random_bytes: [u8; 32]) -> Evaluation {
        let [acceptance, reference, soft_ban_draw, _] = derive_uniform_draws(random_bytes);
        let draws = UniformDraws { acceptance, reference };
        let mut evaluation = Evaluation::new(self.rules.evaluate_password(input), draws);
        let result = &mut evaluation.rule_result;
        if matches!(result.refusal, Some(RefusalReason::TooShort | RefusalReason::TooLong)) {
            return evaluation;
        }
        let (lookup, list_error) = self.lists.look_up_password(input.password);
        if lookup.is_banned || soft_ban_draw > lookup.accept_probability {
            (result.refusal, result.pattern) = (Some(RefusalReason::Banned), None);
        }
        if result.refusal.is_none() {
            evaluation.list_error = list_error;
        }
        evaluation.seed_fraction = lookup.seed_fraction;
        evaluation
    }
}

/// Returns four draws from the open interval (0, 1), with 52 bits each.
fn derive_uniform_draws(random_bytes: [u8; 32]) -> [f64; 4] {
    std::array::from_fn(|index| {
        let word = u64::from_le_bytes(random_bytes.as_chunks().0[index]);
        ((word >> 12) as f64 + 0.5) / (1u64 << 52) as f64
    })
}
