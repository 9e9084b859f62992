//! A verdict as text and as JSON. Both forms are released interfaces, and both show a warning for
//! root as a refusal.

use serde_json::{Value, json};
use zipf_client::format_refusal;
use zipf_proto::Verdict;

/// Returns `accept` or `refuse REASON`.
pub fn format_verdict(verdict: &Verdict) -> String {
    verdict.get_reason().map_or("accept".into(), |reason| format!("refuse {reason}"))
}

/// Returns an object with the keys `verdict` and `reason`.
pub fn build_verdict_json(verdict: &Verdict) -> Value {
    let name = if *verdict == Verdict::Accept { "accept" } else { "refuse" };
    json!({ "verdict": name, "reason": verdict.get_reason() })
}

/// Returns the English message for the user, or `None` if the password is accepted.
pub fn format_message(verdict: &Verdict) -> Option<String> {
    verdict.get_refusal().map(format_refusal)
}

/// Returns [`build_verdict_json`] with the additional key `message`.
pub fn build_check_json(verdict: &Verdict) -> Value {
    let mut object = build_verdict_json(verdict);
    object["message"] = format_message(verdict).into();
    object
}
