//! Renders an evaluation as text.

use super::data::{EvaluationData, RuleEvaluations};
use crate::render::{
    Chart, Series, Table, format_count, format_optional_percent, format_percent, format_plural,
    render_chart, wrap_paragraph,
};
use zipf_simulation::{GuessingCurve, RuleEvaluation};
use zipf_stats::OrderedMap;

/// Five columns for each of a curve's 12 powers of ten.
const CHART_COLUMN_COUNT: usize = 61;
const CHART_ROW_COUNT: usize = 9;

struct Attacker<'a> {
    name: &'static str,
    marker: char,
    curve: &'a GuessingCurve,
}

pub fn render_text(data: &EvaluationData) -> String {
    let curves = [
        ("optimal", '*', &data.optimal),
        ("list", 'o', &data.list),
        ("held-out", '+', &data.held_out),
        ("Markov", '.', &data.markov),
    ];
    let attackers = Vec::from_iter(curves.into_iter().filter_map(|(name, marker, curve)| {
        Some(Attacker { name, marker, curve: curve.as_ref()? })
    }));
    let heading = format!(
        "Target {}: {}, {}.",
        data.target.name,
        format_plural(data.user_count, "user"),
        format_plural(data.password_count, "distinct password")
    );
    let table = build_curve_table(&attackers).with_note(&describe_attackers(data));
    let mut sections = vec![wrap_paragraph(&heading), render_curves(&attackers), table.to_string()];
    if let Some(rules) = &data.rules {
        sections.push(render_rule_evaluations(rules, data.training_list_name.as_deref()));
    }
    sections.join("\n")
}

fn render_curves(attackers: &[Attacker]) -> String {
    let series = attackers.iter().map(|&Attacker { name, marker, curve }| {
        let points = curve.0.iter().map(|(guess_count, cracked)| (guess_count, cracked.of_users));
        Series { name, marker, points: points.collect() }
    });
    let chart = Chart::from_guessing_curves(series.collect());
    render_chart(&chart, CHART_COLUMN_COUNT, CHART_ROW_COUNT).join("\n") + "\n"
}

fn build_curve_table(attackers: &[Attacker]) -> Table {
    let mut header = vec!["guesses"];
    header.extend(attackers.iter().map(|attacker| attacker.name));
    let mut table = Table::new("Users cracked (and distinct passwords cracked)", &header);
    for (exponent, guess_count) in GuessingCurve::iter_guess_counts().enumerate() {
        let label = if exponent < 6 { format_count(guess_count) } else { format!("10^{exponent}") };
        let points = attackers.iter().filter_map(|attacker| attacker.curve.0.get(guess_count));
        let cells = points.map(|point| {
            format!("{} ({})", format_percent(point.of_users), format_percent(point.of_passwords))
        });
        table.add_row(&label, Vec::from_iter(cells));
    }
    table
}

fn describe_attackers(data: &EvaluationData) -> String {
    let held_out = match data.held_out {
        Some(_) => "Held-out: a random quarter of the users as the list, against another quarter.",
        None => "There are too few users for a held-out quarter.",
    };
    let trained = match (&data.training_list_name, &data.held_out) {
        (Some(name), _) => format!("List: the order of {name}. Markov: a model trained on it."),
        (None, Some(_)) => "Markov: a model trained on the first quarter.".into(),
        (None, None) => "Specify a training list with --train.".into(),
    };
    format!("Optimal: the target's own frequency order, an upper bound. {held_out} {trained}")
}

fn render_rule_evaluations(rules: &RuleEvaluations, training_list_name: Option<&str>) -> String {
    let RuleEvaluations {
        unrestricted: Some(unrestricted),
        length_only: Some(length_only),
        configured: Some(configured),
    } = rules
    else {
        return wrap_paragraph(
            "There are too few users to evaluate the rules on a held-out quarter.",
        );
    };
    let budgets = RuleEvaluation::GUESS_BUDGETS.map(format_count);
    let mut header = vec!["rules", "refused"];
    header.extend(budgets.iter().map(String::as_str));
    let mut table = Table::new("Users refused, and accepted users cracked by guess count", &header);
    let mut add_row = |label: &str, refused: String, cracked: Option<&OrderedMap<u64, f64>>| {
        let mut cells = vec![refused];
        cells.extend(RuleEvaluation::GUESS_BUDGETS.map(|budget| {
            format_optional_percent(cracked.and_then(|fractions| fractions.get(budget)))
        }));
        table.add_row(label, cells);
    };
    for (label, evaluation) in
        [("none", unrestricted), ("length only", length_only), ("configured", configured)]
    {
        let refused = format_percent(evaluation.refusal_rate);
        add_row(label, refused, evaluation.cracked_fractions.as_ref());
    }

    let mut note = format!(
        "Each value is for the better of two attackers who skip what the rules refuse. One guesses \
         in the order of {}; the other combines its stems, case patterns and suffixes (grammar).",
        training_list_name.unwrap_or("the first quarter")
    );
    for (name, attack) in
        [("list", &configured.list_attack), ("grammar", &configured.grammar_attack)]
    {
        let Some(attack) = attack else { continue };
        add_row(&format!("  {name} attacker"), String::new(), Some(&attack.cracked_fractions));
        if attack.guess_count < RuleEvaluation::MAX_GUESS_COUNT {
            let guess_count = format_count(attack.guess_count);
            note += &format!(" The {name} attacker ran out of guesses after {guess_count}.");
        }
    }
    note += " The popularity check is excluded: see `zipfctl simulate`.";
    table.with_note(&note).to_string()
}
