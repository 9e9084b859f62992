//! The sentences at the top of a report.

use super::data::ReportData;
use crate::dataset::{Dataset, Origin};
use crate::render::{format_estimate, format_plural};
use zipf_stats::{MIN_HEAD_SIZE, SummaryStats};

/// With fewer users, 1,000 guesses cover a large part of any list, however uniform it is.
const MIN_USERS_FOR_GUESSING_SUMMARY: u64 = 10_000;

/// Returns a description of the report's input.
pub fn describe_scope(dataset: &Dataset) -> String {
    let (name, user_count) = (&dataset.name, dataset.count_users());
    match &dataset.origin {
        Origin::File(summary) => {
            let size = format_plural(user_count, "user");
            let mut text = format!("{name} ({}): the passwords of {size}.", summary.format);
            if summary.empty_count > 0 {
                text +=
                    &format!(" Skipped {}.", format_plural(summary.empty_count, "empty password"));
            }
            if summary.missing_range_count > 0 {
                let missing = format_plural(summary.missing_range_count as u64, "hash range");
                text += &format!(" Missing: {missing}.");
            }
            text
        }
        Origin::Site(site) => {
            let generation = site.other_generation.map_or(String::new(), |other| {
                format!(" in generation {} ({other} is also active)", site.generation)
            });
            format!(
                "Passwords submitted at {name} since {}, including refused ones and any seen at \
                 login: {}{generation}. Ranges have 95% confidence.",
                site.start_date,
                format_plural(user_count, "submission"),
            )
        }
    }
}

/// Returns the reason that the report has no Zipf fit, or `None` if it has one.
pub fn explain_missing_fit(data: &ReportData) -> Option<String> {
    if data.stats.zipf_fit.is_some() {
        return None;
    }
    let (min_head_size, condition) = match data.dataset.get_site() {
        None => (2, ""),
        Some(_) => (MIN_HEAD_SIZE, ", above the sketch's noise (usually thousands of submissions)"),
    };
    Some(format!(
        "Too little data for a Zipf fit: it requires {min_head_size} passwords with {} or more \
         users each{condition}.",
        data.min_frequency
    ))
}

/// Returns a description of the most frequent passwords. `stats` must have at least one user.
pub fn describe_concentration(stats: &SummaryStats) -> String {
    let mut text = match stats.max_frequency.range {
        [1, 1] => "No two users chose the same password.".into(),
        [1, upper_bound] => format!(
            "No repeated password is distinguishable from the sketch's noise: the most frequent \
             one was chosen between 1 and {upper_bound} times."
        ),
        _ => format!(
            "The most frequent password was chosen {} times.",
            format_estimate(stats.max_frequency)
        ),
    };
    if stats.user_count >= MIN_USERS_FOR_GUESSING_SUMMARY
        && let Some(&Some(by_ten)) = stats.cracked_fractions.get(10)
        && let Some(&Some(by_thousand)) = stats.cracked_fractions.get(1_000)
    {
        text += &format!(
            " An attacker who knew the most frequent passwords would match {} of the users with 10 \
             guesses, and {} with 1,000.",
            format_estimate(by_ten),
            format_estimate(by_thousand)
        );
    }
    text
}
