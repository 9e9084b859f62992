//! The result of an evaluation, in the shape of its JSON.

use crate::dataset::Dataset;
use serde::Serialize;
use zipf_simulation::{GuessingCurve, RuleEvaluation};

/// A curve is `None` if its attacker has no training list, or its test set has no users.
#[derive(Serialize)]
pub struct EvaluationData {
    #[serde(rename = "users")]
    pub user_count: u64,
    #[serde(rename = "distinct")]
    pub password_count: u64,
    pub optimal: Option<GuessingCurve>,
    pub list: Option<GuessingCurve>,
    /// One quarter of the target's users as the guess list, against another quarter.
    #[serde(rename = "quarter")]
    pub held_out: Option<GuessingCurve>,
    pub markov: Option<GuessingCurve>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<RuleEvaluations>,
    pub target: Dataset,
    #[serde(rename = "train")]
    pub training_list_name: Option<String>,
}

/// Each is `None` if the test set has no users.
#[derive(Serialize)]
pub struct RuleEvaluations {
    #[serde(rename = "none")]
    pub unrestricted: Option<RuleEvaluation>,
    #[serde(rename = "length_alone")]
    pub length_only: Option<RuleEvaluation>,
    pub configured: Option<RuleEvaluation>,
}
