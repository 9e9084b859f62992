//! The passwords in use, as `status` and `report` show them.

use super::date::format_date;
use super::numbers::{format_count, format_percent, format_plural};
use super::table::Table;
use serde_json::{Value, json};
use std::cmp::Reverse;
use zipf_proto::LoginCensus;

fn compute_rate(census: &LoginCensus, count: u64) -> f64 {
    count as f64 / census.account_count as f64
}

/// Returns `null` if no account has logged in. The keys are a released interface.
pub fn build_census_json(census: &LoginCensus) -> Value {
    if census.account_count == 0 {
        return Value::Null;
    }
    json!({
        "since": census.start_date.map(format_date),
        "accounts": census.account_count,
        "weak_accounts": census.weak.sum_counts(),
        "weak_rate": compute_rate(census, census.weak.sum_counts()),
        "weak_accounts_by_reason": census.weak,
    })
}

/// Returns one sentence, or `None` if no account has logged in.
pub fn describe_census(census: &LoginCensus) -> Option<String> {
    let start_date = format_date(census.start_date?);
    (census.account_count > 0).then(|| {
        format!(
            "Passwords in use: {} weak or breached ({} of {} that logged in {} since \
             {start_date}).",
            format_percent(compute_rate(census, census.weak.sum_counts())),
            format_count(census.weak.sum_counts()),
            format_plural(census.account_count, "account"),
            if census.is_fleet {
                "to the fleet's hosts, once for each host,"
            } else {
                "on this host"
            },
        )
    })
}

/// Returns the reasons by descending count, or `None` if no password is weak.
pub fn build_census_table(census: &LoginCensus) -> Option<Table> {
    let mut counts = Vec::from_iter(&census.weak.0);
    counts.sort_by_key(|&(_, &count)| Reverse(count));
    let mut table = Table::new("", &["reason", "accounts", "fraction"]);
    for (name, &count) in counts {
        table.add_row(name, [format_count(count), format_percent(compute_rate(census, count))]);
    }
    (!table.rows.is_empty()).then_some(table)
}
