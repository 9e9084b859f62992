//! Renders a report as one HTML page, with no scripts, external resources or passwords.

use super::data::ReportData;
use super::{charts, impact_charts, impact_text, summary_text, tables};
use crate::render::census::{build_census_table, describe_census};
use crate::render::{Chart, Series, Table, Tick};
use askama::Template;
use zipf_stats::ReferenceMetrics;

/// The edges of the plot area, in the template's SVG view box of 480 by 280.
const PLOT_LEFT: f64 = 52.0;
const PLOT_RIGHT: f64 = 464.0;
const PLOT_TOP: f64 = 26.0;
const PLOT_BOTTOM: f64 = 236.0;

/// A series with more points is drawn without a dot at each.
const MAX_DOT_COUNT: usize = 40;

#[derive(Template)]
#[template(path = "report.html")]
struct HtmlReport<'a> {
    subject: String,
    headline: String,
    basis: Option<String>,
    recommendation: &'a str,
    sections: Vec<Section>,
}

#[derive(Default)]
struct Section {
    title: &'static str,
    paragraphs: Vec<String>,
    panels: Vec<Panel>,
    /// Whether it starts a new page in print.
    starts_page: bool,
}

enum Panel {
    Chart(Chart),
    Table(Table),
}

fn format_svg_x(position: &f64) -> String {
    format!("{:.1}", PLOT_LEFT + position * (PLOT_RIGHT - PLOT_LEFT))
}

fn format_svg_y(position: &f64) -> String {
    format!("{:.1}", PLOT_BOTTOM - position * (PLOT_BOTTOM - PLOT_TOP))
}

/// A centred label at the right edge, such as a date, would extend past the view box.
fn select_text_anchor(tick: &Tick) -> &'static str {
    if tick.position > 0.95 && tick.label.len() > 4 { "end" } else { "middle" }
}

fn format_svg_points(chart: &Chart, series: &Series) -> String {
    let points = chart.project_points(series);
    points.iter().map(|(x, y)| format!("{},{} ", format_svg_x(x), format_svg_y(y))).collect()
}

/// Returns the positions at which `series` has a dot.
fn list_dots(chart: &Chart, series: &Series) -> Vec<(f64, f64)> {
    let has_dots = chart.linear_x_axis.is_some() && series.points.len() <= MAX_DOT_COUNT;
    if has_dots { chart.project_points(series) } else { Vec::new() }
}

pub fn render_html(data: &ReportData) -> askama::Result<String> {
    let subject = match data.dataset.get_site() {
        None => format!("File {}", data.dataset.name),
        Some(site) if site.is_fleet => format!("The fleet of host {}", site.host.host_name),
        Some(site) => format!("Host {}", site.host.host_name),
    };
    let sections = [
        Some(build_refusal_section(data)),
        build_trend_section(data),
        build_census_section(data),
        Some(build_distribution_section(data)),
        build_trade_off_section(data),
        build_threshold_section(data),
        build_metrics_section(data),
    ];
    let report = HtmlReport {
        subject,
        headline: impact_text::format_headline(data),
        basis: impact_text::describe_basis(data),
        recommendation: &data.recommendation,
        sections: sections.into_iter().flatten().collect(),
    };
    report.render()
}

fn build_refusal_section(data: &ReportData) -> Section {
    let reason_table = data.impact.refusals.as_ref().and_then(impact_text::build_reason_table);
    let mut panels = Vec::from_iter(reason_table.map(|mut table| {
        table.title = "Refusals by reason".into();
        Panel::Table(table)
    }));
    panels.push(Panel::Table(impact_text::build_policy_table(&data.policy)));
    Section { title: "Policy and refusals", panels, ..Section::default() }
}

fn build_trend_section(data: &ReportData) -> Option<Section> {
    let host = &data.dataset.get_site()?.host;
    let mut panels = Vec::from_iter(impact_charts::build_trend_chart(host).map(Panel::Chart));
    panels.push(Panel::Table(impact_text::build_daily_table(host)));
    (!host.days.is_empty()).then(|| Section { title: "Daily trend", panels, ..Section::default() })
}

fn build_census_section(data: &ReportData) -> Option<Section> {
    let census = &data.dataset.get_site()?.host.logins;
    Some(Section {
        title: "Existing passwords",
        paragraphs: vec![describe_census(census)?],
        panels: build_census_table(census).map(Panel::Table).into_iter().collect(),
        ..Section::default()
    })
}

fn build_distribution_section(data: &ReportData) -> Section {
    let mut paragraphs = vec![summary_text::describe_scope(&data.dataset)];
    let mut panels = Vec::from_iter(charts::build_rank_frequency_chart(data).map(Panel::Chart));
    if data.stats.user_count > 0 {
        paragraphs.push(summary_text::describe_concentration(&data.stats));
        paragraphs.extend(summary_text::explain_missing_fit(data));
        panels.push(Panel::Table(tables::build_summary_table(&data.stats).with_note(
            "N is the number of passwords in the fit, and s is the exponent with which their \
             frequency falls by rank. Both grow with the number of users, so use zipfctl compare \
             to compare two populations.",
        )));
    }
    Section { title: "Password distribution", paragraphs, panels, ..Section::default() }
}

fn build_trade_off_section(data: &ReportData) -> Option<Section> {
    let mut panels = Vec::new();
    for (setting, rows) in data.impact.trade_offs.iter() {
        if let Some(rows) = rows {
            panels.push(Panel::Chart(impact_charts::build_trade_off_chart(setting, rows)));
            panels.push(Panel::Table(impact_text::build_trade_off_table(setting, rows)));
        }
    }
    let paragraphs = impact_text::explain_trade_offs(data);
    (!paragraphs.is_empty()).then(|| Section {
        title: "Trade-offs",
        paragraphs,
        panels,
        ..Section::default()
    })
}

fn build_threshold_section(data: &ReportData) -> Option<Section> {
    let mut panels = Vec::from_iter(charts::build_impact_chart(data).map(Panel::Chart));
    panels.push(Panel::Table(tables::build_impact_table(&data.stats)));
    (data.stats.user_count > 0).then(|| Section {
        title: "Thresholds",
        panels,
        ..Section::default()
    })
}

fn build_metrics_section(data: &ReportData) -> Option<Section> {
    if data.stats.user_count == 0 {
        return None;
    }
    let reference_metrics = ReferenceMetrics::new(data.dataset.get_spectrum());
    let mut panels = Vec::from_iter(charts::build_guessing_chart(data).map(Panel::Chart));
    let metrics_tables = tables::build_metrics_tables(&data.stats, reference_metrics);
    panels.extend(
        metrics_tables.into_iter().chain(tables::build_optional_tables(data)).map(Panel::Table),
    );
    (!panels.is_empty()).then(|| Section {
        title: "Entropies and fit details",
        panels,
        starts_page: true,
        ..Section::default()
    })
}
