//! Renders a report as text for a terminal of 80 columns.

use super::data::ReportData;
use super::{charts, impact_text, summary_text, tables};
use crate::render::census::{build_census_table, describe_census};
use crate::render::{Table, format_count, render_chart_and_table, wrap_paragraph};

/// With its legend and axis, the chart is as tall as the summary table.
const CHART_ROW_COUNT: usize = 7;

pub fn render_text(data: &ReportData, include_metrics: bool) -> String {
    let mut sections = render_policy_sections(data);
    let mut heading = wrap_paragraph(&summary_text::describe_scope(&data.dataset));
    let recommendation = wrap_paragraph(&data.recommendation);
    if data.stats.user_count == 0 {
        sections.extend([heading, recommendation]);
        return sections.join("\n");
    }
    heading.extend(summary_text::explain_missing_fit(data).as_deref().map(wrap_paragraph));

    let summary_table = tables::build_summary_table(&data.stats);
    let overview = match charts::build_rank_frequency_chart(data) {
        Some(chart) => render_chart_and_table(&chart, &summary_table, CHART_ROW_COUNT),
        None => summary_table.to_string(),
    };
    sections.extend([heading + &overview, tables::build_impact_table(&data.stats).to_string()]);
    if include_metrics {
        let tables = tables::build_metrics_tables(&data.stats, data.reference_metrics);
        if tables.is_empty() {
            sections.push(wrap_paragraph("No metrics: they require a Zipf fit."));
        }
        sections.extend(tables.iter().map(Table::to_string));
    }
    sections.extend(tables::build_optional_tables(data).iter().map(Table::to_string));
    if let Some(top_passwords) = &data.details.top_passwords {
        let mut table = Table::new("Most frequent passwords", &["rank", "users", "password"])
            .with_left_aligned(&[2]);
        for (rank, entry) in (1..).zip(top_passwords) {
            let cells = [format_count(entry.user_count), entry.password.clone()];
            table.add_row(&format_count(rank), cells);
        }
        sections.push(table.to_string());
    }
    sections.push(recommendation);
    sections.join("\n")
}

/// Returns the refusals by reason, the passwords in use and the trade-offs.
fn render_policy_sections(data: &ReportData) -> Vec<String> {
    let mut headline = wrap_paragraph(&impact_text::format_headline(data));
    headline.extend(impact_text::describe_basis(data).as_deref().map(wrap_paragraph));
    let mut sections = vec![headline];
    let reason_table = data.impact.refusals.as_ref().and_then(impact_text::build_reason_table);
    sections.extend(reason_table.as_ref().map(Table::to_string));
    if let Some(site) = data.dataset.get_site()
        && let Some(sentence) = describe_census(&site.host.logins)
    {
        let table = build_census_table(&site.host.logins).unwrap_or_default();
        sections.push(format!("{}{table}", wrap_paragraph(&sentence)));
    }
    let tables = data.impact.trade_offs.iter().filter_map(|(setting, rows)| {
        Some(impact_text::build_trade_off_table(setting, rows.as_ref()?))
    });
    let mut trade_offs = String::from_iter(tables.map(|table| format!("{table}\n")));
    trade_offs.pop();
    trade_offs
        .extend(impact_text::explain_trade_offs(data).iter().map(|text| wrap_paragraph(text)));
    sections.extend((!trade_offs.is_empty()).then_some(trade_offs));
    sections
}
