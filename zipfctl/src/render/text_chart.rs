//! Renders a chart in ASCII, for any terminal or email.

use super::chart::Chart;
use super::paragraph::MAX_LINE_WIDTH;
use super::table::Table;

/// The width of a y-axis label, such as `0.25%`.
const LABEL_WIDTH: usize = 5;

/// The columns left of the plot area: a y-axis label, a space and the axis.
const LEFT_MARGIN: usize = LABEL_WIDTH + 2;

/// Returns `chart`, with `row_count` rows of plot area, in the width that `table` leaves on its left.
pub fn render_chart_and_table(chart: &Chart, table: &Table, row_count: usize) -> String {
    let table_text = table.to_string();
    let table_lines = Vec::from_iter(table_text.lines());
    let table_width = table_lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
    // The last tick label can extend 3 columns past the plot area.
    let margin_width = LEFT_MARGIN + 3 + 1 + chart.x_label.len() + 2;
    let column_count = MAX_LINE_WIDTH.saturating_sub(table_width + margin_width).clamp(12, 40);
    let chart_lines = render_chart(chart, column_count, row_count);
    let chart_width = column_count + margin_width;
    let mut text = String::new();
    for index in 0..chart_lines.len().max(table_lines.len()) {
        let left = chart_lines.get(index).map_or("", String::as_str);
        let right = table_lines.get(index).unwrap_or(&"");
        text.extend([format!("{left:<chart_width$}{right}").trim_end(), "\n"]);
    }
    text
}

/// Returns the lines of a legend, a plot area of the given size, and the x axis.
pub fn render_chart(chart: &Chart, column_count: usize, row_count: usize) -> Vec<String> {
    let mut legend = chart.y_label.to_owned();
    for series in &chart.series {
        legend += &format!("  {} {}", series.marker, series.name);
    }
    let mut lines = vec![legend];

    let y_ticks = chart.build_y_ticks(row_count.div_ceil(2));
    for (row, markers) in rasterize_series(chart, column_count, row_count).iter().enumerate().rev()
    {
        let tick = y_ticks.iter().find(|tick| to_cell_index(tick.position, row_count) == row);
        let label = tick.map_or("", |tick| &tick.label);
        lines.push(format!("{label:>LABEL_WIDTH$} |{}", String::from_iter(markers).trim_end()));
    }

    let mut x_axis = format!("{:>LEFT_MARGIN$}", "+");
    for tick in chart.build_x_ticks(column_count / 6) {
        let offset = LEFT_MARGIN + to_cell_index(tick.position, column_count);
        x_axis = format!("{x_axis:-<offset$}{}", tick.label);
    }
    let width = LEFT_MARGIN + column_count;
    lines.push(format!("{x_axis:-<width$} {}", chart.x_label));
    lines
}

/// Returns the plot area's rows from bottom to top, with linear interpolation between points.
fn rasterize_series(chart: &Chart, column_count: usize, row_count: usize) -> Vec<Vec<char>> {
    let mut grid = vec![vec![' '; column_count]; row_count];
    for series in chart.series.iter().rev() {
        let points = chart.project_points(series);
        for (index, &(x, y)) in points.iter().enumerate() {
            let (next_x, next_y) = points.get(index + 1).copied().unwrap_or((x, y));
            let start_column = to_cell_index(x, column_count);
            let step_count = (to_cell_index(next_x, column_count) - start_column).max(1);
            for step in 0..step_count {
                let height = y + (next_y - y) * step as f64 / step_count as f64;
                grid[to_cell_index(height, row_count)][start_column + step] = series.marker;
            }
        }
    }
    grid
}

fn to_cell_index(position: f64, cell_count: usize) -> usize {
    ((position * (cell_count - 1) as f64).round() as usize).min(cell_count - 1)
}
