//! Aligned columns, printed a batch of rows at a time.

use console::{Color, Style, measure_text_width};

use super::terminal::{escape_controls, wrap};

/// One long cell may not push the columns after it off the screen in every row.
const MAX_PADDED_WIDTH: usize = 56;

/// A column's heading and alignment.
#[derive(Clone, Copy)]
pub enum Column {
    Left(&'static str),
    Right(&'static str),
}

/// Text that is safe to show.
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn new(text: impl ToString) -> Self {
        let text = text.to_string();
        Self { text: escape_controls(&text).into_owned(), style: Style::new() }
    }

    /// A dash stands for a missing value.
    pub fn optional(text: Option<impl ToString>) -> Self {
        text.map_or_else(|| Self::new("-"), Self::new)
    }

    pub fn colored(self, color: impl Into<Option<Color>>) -> Self {
        Self { style: color.into().map_or(Style::new(), |color| Style::new().fg(color)), ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

/// A table whose columns widen as rows arrive. The headings come with the first row.
pub struct Table<const N: usize> {
    columns: [Column; N],
    widths: [usize; N],
    has_headings: bool,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [Column; N]) -> Self {
        Self { columns, widths: [0; N], has_headings: false }
    }

    /// The next rows as text.
    pub fn render(&mut self, rows: impl IntoIterator<Item = [Cell; N]>) -> String {
        let mut rows: Vec<[Cell; N]> = rows.into_iter().collect();
        if !rows.is_empty() && !self.has_headings {
            self.has_headings = true;
            let heading =
                |(Column::Left(text) | Column::Right(text))| Cell { style: Style::new().bold(), ..Cell::new(text) };
            rows.insert(0, self.columns.map(heading));
        }
        for (index, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
            let needed = measure_text_width(&cell.text);
            if needed <= MAX_PADDED_WIDTH {
                self.widths[index] = self.widths[index].max(needed);
            }
        }
        rows.iter().map(|row| self.line(row)).collect()
    }

    /// The last cell holds prose, and wraps.
    fn line(&self, row: &[Cell; N]) -> String {
        let (last, others) = row.split_last().expect("a table has columns");
        let mut line = String::new();
        for ((cell, column), width) in others.iter().zip(self.columns).zip(self.widths) {
            let text = cell.style.apply_to(&cell.text);
            let padding = width.saturating_sub(measure_text_width(&cell.text));
            line += &match column {
                Column::Left(_) => format!("{text}{:padding$}  ", ""),
                Column::Right(_) => format!("{:padding$}{text}  ", ""),
            };
        }
        let column = measure_text_width(&line);
        line += &last.style.apply_to(wrap(&last.text, column, column)).to_string();
        line.trim_end().to_owned() + "\n"
    }
}
