//! Evaluates passwords under this host's rules and lists, without the daemon.

use crate::render::print_warning;
use anyhow::Result;
use std::hash::{DefaultHasher, Hash, Hasher};
use zipf_config::{Config, get_current_year};
use zipf_engine::{Evaluator, SketchLookup, decide_check};
use zipf_lists::{ListError, ListSet};
use zipf_proto::{Policy, Verdict};
use zipf_rules::RuleInput;

/// The owner of a password.
#[derive(Clone, Copy, Default, Hash)]
pub struct AccountInfo<'a> {
    pub account: &'a [u8],
    pub real_name: &'a [u8],
    /// Distinguishes unnamed owners, so that each has an independent draw for soft bans.
    pub index: u64,
}

/// Returns the verdicts of an enforcing daemon that has counted nothing.
pub struct OfflineEvaluator {
    evaluator: Evaluator,
    year: i32,
}

impl OfflineEvaluator {
    pub fn new(policy: &Policy, lists: ListSet) -> Self {
        Self {
            evaluator: Evaluator::new(policy.clone(), lists).without_entropy_rating(),
            year: get_current_year(),
        }
    }

    /// For analyses, which any user may run: if it is denied access to the lists, it warns and
    /// omits them. Fails if a list is corrupt or missing.
    pub fn from_config(config: &Config) -> Result<Self> {
        let mut lists = ListSet::open(&config.paths.get_list_directory());
        match lists.get_errors().into_iter().next() {
            Some(error) if error.is_permission_denied() => {
                print_warning(&format!("the lists are omitted: {error}"));
                lists = ListSet::default();
            }
            Some(error) => return Err(error.into()),
            None => {}
        }
        Ok(Self::new(&config.policy, lists))
    }

    /// Fails if an unusable list could have changed the verdict.
    pub fn evaluate_password(
        &self,
        password: &[u8],
        owner: AccountInfo,
    ) -> Result<Verdict, ListError> {
        let (verdict, list_error) = self.evaluate_with_usable_lists(password, owner);
        list_error.map_or(Ok(verdict), Err)
    }

    /// Returns the verdict, and the error of an unusable list that could have changed it.
    pub fn evaluate_with_usable_lists(
        &self,
        password: &[u8],
        owner: AccountInfo,
    ) -> (Verdict, Option<ListError>) {
        let AccountInfo { account, real_name, .. } = owner;
        let input = RuleInput {
            password,
            account,
            real_name,
            last_refused_password: None,
            year: self.year,
        };
        let evaluation =
            self.evaluator.evaluate_password(&input, derive_random_bytes(password, owner));
        let decision = decide_check(&evaluation, SketchLookup::Skipped, &self.evaluator.policy);
        (decision.verdict, evaluation.list_error)
    }
}

/// The daemon's draws need the site key. These are also uniform, and constant across retries. Only
/// the draw for soft bans is used, so one hash is repeated.
fn derive_random_bytes(password: &[u8], owner: AccountInfo) -> [u8; 32] {
    let mut hasher = DefaultHasher::new();
    (password, owner).hash(&mut hasher);
    let hash = hasher.finish().to_le_bytes();
    std::array::from_fn(|index| hash[index % 8])
}
