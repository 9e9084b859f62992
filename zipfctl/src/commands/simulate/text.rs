//! Renders simulation results as text.

use super::data::{SimulationData, SweepData};
use crate::render::{
    Table, format_count, format_cracked_label, format_decimal, format_optional_percent,
    format_percent, wrap_paragraph,
};
use zipf_simulation::{FitBias, MAX_PROMPTS};

fn format_policy(simulation: &SimulationData) -> String {
    match &simulation.threshold {
        Some(threshold) => format!("{} {threshold}", simulation.mode),
        None => simulation.mode.clone(),
    }
}

fn format_cracked_fraction(simulation: &SimulationData, guess_count: u64) -> String {
    format_optional_percent(simulation.result.cracked_fractions.get(guess_count))
}

pub fn render_simulation(description: &str, simulation: &SimulationData) -> String {
    let result = simulation.result;
    let mut table = Table::default();
    table.add_row("policy", [format_policy(simulation)]);
    table.add_row("max users per password", [format_count(result.max_frequency)]);
    for (guess_count, &fraction) in result.cracked_fractions.iter() {
        table.add_row(&format_cracked_label(guess_count), [format_percent(fraction)]);
    }
    table.add_row("distinct passwords", [format_count(result.password_count)]);
    if let Some(fit) = result.zipf_fit {
        table.add_row("Zipf N and s", [format!("{}, {:.3}", format_count(fit.head_size), fit.s)]);
    }
    table.add_row("users refused at least once", [format_percent(result.refusal_rate)]);
    table.add_row("prompts per user: mean", [format_decimal(result.prompt_count_mean, 3)]);
    table.add_row("prompts per user: variance", [format_decimal(result.prompt_count_variance, 3)]);
    table.add_row("unseen passwords refused", [format_percent(result.false_refusal_rate)]);
    if result.exhausted_fraction > 0.0 {
        table = table.with_note(&format!(
            "{} of users were refused {MAX_PROMPTS} times, and were then given a unique password.",
            format_percent(result.exhausted_fraction)
        ));
    }
    format!("{}\n{table}", wrap_paragraph(description))
}

pub fn render_sweep(description: &str, data: &SweepData) -> String {
    let header = ["policy", "max users", "100 guesses", "1,000 guesses", "refused", "prompts"];
    let mut table = Table::new("", &header).with_note(
        "Max users: per password. Guesses: the users cracked. Refused: the users refused at least \
         once. Prompts: the mean per user.",
    );
    for simulation in &data.simulations {
        let cells = [
            format_count(simulation.result.max_frequency),
            format_cracked_fraction(simulation, 100),
            format_cracked_fraction(simulation, 1_000),
            format_percent(simulation.result.refusal_rate),
            format_decimal(simulation.result.prompt_count_mean, 3),
        ];
        table.add_row(&format_policy(simulation), cells);
    }
    let recommendation = format_recommendation(data);
    format!("{}\n{table}\n{}", wrap_paragraph(description), wrap_paragraph(&recommendation))
}

fn format_recommendation(data: &SweepData) -> String {
    let budget = format_percent(data.max_refusal_rate);
    let Some(recommended) = &data.recommended else {
        return format!("Every policy refuses more than {budget} of users: raise --max-asked.");
    };
    let mut settings = format!("mode = \"{}\"", recommended.mode);
    if let Some(threshold) = &recommended.threshold {
        settings += &format!(" and threshold = \"{threshold}\"");
    }
    format!(
        "To refuse at most {budget} of users, set {settings}: 100 guesses then crack {} of \
         accounts instead of {}.",
        format_cracked_fraction(recommended, 100),
        format_cracked_fraction(&data.simulations[0], 100),
    )
}

pub fn render_fit_bias(password_count: u64, s: f64, user_count: u64, rows: &[FitBias]) -> String {
    let title = format!(
        "Means over {} samples of {} users from Zipf's law with N = {} and s = {s}:",
        format_count(FitBias::SAMPLE_COUNT),
        format_count(user_count),
        format_count(password_count)
    );
    let header = ["min frequency", "passwords", "users in the fit", "fitted N", "fitted s", "R²"];
    let mut table = Table::new(&title, &header);
    for row in rows {
        let cells = [
            format_decimal(row.password_count, 1),
            format_percent(row.head_fraction),
            format_decimal(row.head_size, 1),
            format_decimal(row.s, 3),
            format_decimal(row.r2, 3),
        ];
        table.add_row(&row.min_frequency.to_string(), cells);
    }
    table.to_string()
}
