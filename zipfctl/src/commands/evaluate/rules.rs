//! Evaluates the configured rules and two baselines.

use super::data::RuleEvaluations;
use crate::offline::{AccountInfo, OfflineEvaluator};
use crate::render::{create_progress_counter, run_with_spinner};
use anyhow::Result;
use zipf_config::{Config, build_rule_set};
use zipf_lists::ListError;
use zipf_rules::RuleSet;
use zipf_simulation::{Entry, GrammarModel, PasswordFilter, RuleEvaluation};

pub struct RuleSets {
    /// Only its length limits are applied.
    length_rules: RuleSet,
    configured: OfflineEvaluator,
}

impl RuleSets {
    /// Fails if a configured list is corrupt or missing.
    pub fn new(config: &Config) -> Result<Self> {
        let configured = OfflineEvaluator::from_config(config)?;
        Ok(Self { length_rules: build_rule_set(&config.policy), configured })
    }

    /// Fails if a configured list cannot be searched.
    pub fn evaluate_attacks(
        &self,
        test_set: &[Entry],
        train_set: &[Entry],
    ) -> Result<RuleEvaluations, ListError> {
        let grammar = run_with_spinner("Training", || GrammarModel::from_list(train_set));
        let evaluate_filter = |filter: PasswordFilter<ListError>| {
            let item_count = test_set.len() as u64 + 2 * RuleEvaluation::MAX_GUESS_COUNT;
            let on_progress = create_progress_counter("Evaluating rules", item_count);
            RuleEvaluation::new(test_set, train_set, &grammar, filter, &on_progress)
        };
        Ok(RuleEvaluations {
            unrestricted: evaluate_filter(&|_| Ok(true))?,
            length_only: evaluate_filter(&|password| {
                Ok(self.length_rules.check_length(password).is_none())
            })?,
            configured: evaluate_filter(&|password| {
                let verdict =
                    self.configured.evaluate_password(password, AccountInfo::default())?;
                Ok(verdict.get_reason().is_none())
            })?,
        })
    }
}
