//! A table of text. `Display` renders it for a terminal; the HTML template reads its fields.

use super::escape::escape_control_chars;
use super::paragraph::wrap_paragraph;
use std::fmt;
use textwrap::core::display_width;

/// The first column holds row labels and is left-aligned. The others are right-aligned by default.
/// An empty title, header or note is omitted.
#[derive(Default)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// A paragraph below the table.
    pub note: String,
    left_aligned_columns: &'static [usize],
}

impl Table {
    pub fn new(title: &str, header: &[&str]) -> Self {
        let header = header.iter().map(|cell| escape_control_chars(cell)).collect();
        Self { title: title.into(), header, ..Self::default() }
    }

    /// Appends a row, and escapes its control characters.
    pub fn add_row(&mut self, label: &str, cells: impl AsRef<[String]>) {
        self.rows.push(build_row(label, cells.as_ref()));
    }

    pub fn with_note(self, note: &str) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Left-aligns the columns at these indices, in addition to column 0.
    pub fn with_left_aligned(self, column_indices: &'static [usize]) -> Self {
        Self { left_aligned_columns: column_indices, ..self }
    }
}

fn build_row(label: &str, cells: &[String]) -> Vec<String> {
    [label].into_iter().chain(cells.iter().map(String::as_str)).map(escape_control_chars).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = [&self.header].into_iter().chain(&self.rows).filter(|row| !row.is_empty());
        let mut widths = Vec::new();
        for row in rows.clone() {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = display_width(cell).max(*width);
            }
        }
        if !self.title.is_empty() {
            formatter.write_str(&wrap_paragraph(&self.title))?;
        }
        for row in rows {
            let mut line = String::new();
            for (index, cell) in row.iter().enumerate() {
                let padding = " ".repeat(widths[index] - display_width(cell));
                if index == 0 || self.left_aligned_columns.contains(&index) {
                    line.extend([cell, &padding, "  "]);
                } else {
                    line.extend([&padding, cell, "  "]);
                }
            }
            writeln!(formatter, "{}", line.trim_end())?;
        }
        if !self.note.is_empty() {
            formatter.write_str(&wrap_paragraph(&self.note))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn table_aligns_columns_and_escapes_control_characters() {
        let mut table = Table::new("title\x07", &["name", "role", "count"]).with_left_aligned(&[1]);
        table.add_row("a\x1b", ["ban".into(), "7".into()]);
        table.add_row("密码", ["seed\n".into()]);
        let expected = "title\\u{7}\nname     role    count\na\\u{1b}  ban         7\n密码     seed\\n\nnote\n";
        assert_eq!(table.with_note("note").to_string(), expected);
    }
}
