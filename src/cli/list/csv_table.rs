//! A table, with or without a header.

use std::cmp::Reverse;

use anyhow::{Context, ensure};

use super::columns::{Columns, ensure_is_remark, with_heading};
use super::kind::{ListField, ListKind, ListRow, is_time, may_be_address, trim, unquote};
use super::layout::{Sample, is_comment, is_most};
use super::splitter::Splitter;

pub struct CsvTable {
    kind: ListKind,
    splitter: Splitter,
    /// Files that were joined repeat it.
    header_text: Option<String>,
    width: usize,
    key_column: usize,
    other_columns: Vec<(ListField, usize)>,
    /// No other column holds free text, so a separator too many can only be part of the URL.
    url_takes_surplus: bool,
    /// The list is one of hosts, and its headings are missing or unknown, so a column may narrow the overrides.
    has_unknown_settings: bool,
}

/// One way to read a sample as a table.
pub struct TableShape {
    separator: char,
    /// The header's place among the lines above the first row.
    pub header: Option<usize>,
    headings: Vec<String>,
    /// The rows of the sample that have a URL or host.
    rows: Vec<Vec<String>>,
}

impl TableShape {
    /// The likeliest shape. One with a header beats one without, and then the one that more rows agree with wins.
    pub fn of(sample: &Sample<'_>) -> Option<Self> {
        let shapes = sample.args.separators().filter_map(|separator| Self::with_separator(sample, separator));
        shapes.min_by_key(|shape| {
            let known_headings = known_headings(sample.kind, &shape.headings);
            let agreeing_rows = shape.rows.iter().filter(|row| row.len() == shape.width()).count();
            // The wrong separator leaves other cells joined to the URL.
            let key_length = shape.rows[0].iter().find(|cell| sample.kind.is_key(cell)).map(String::len);
            let evidence = (shape.header.is_some(), known_headings, shape.separator == '\t', agreeing_rows);
            (shape.separator == ' ', Reverse(evidence), key_length)
        })
    }

    fn with_separator(sample: &Sample<'_>, separator: char) -> Option<Self> {
        let mut splitter = Splitter::new(separator);
        let mut rows: Vec<Vec<String>> = sample.rows.iter().map(|row| splitter.cells(row)).collect();
        rows.retain(|row| row.iter().any(|cell| sample.kind.is_key(cell)));
        if rows.is_empty() {
            return None;
        }
        let mut top: Vec<(usize, Vec<String>)> =
            sample.top.iter().map(|line| splitter.cells(line)).enumerate().collect();
        top.retain(|(_, cells)| cells.len() > 1 && !cells.iter().any(|cell| is_data(cell)));
        // A header in another language is known by its place, and by having as many cells as the rows.
        top.retain(|(place, cells)| {
            let fits_rows = is_most(&rows, |row| row.len() == cells.len()) && !is_comment(sample.top[*place]);
            fits_rows || with_heading(cells, sample.kind.key()).next().is_some()
        });
        match top.into_iter().max_by_key(|(_, cells)| known_headings(sample.kind, cells)) {
            Some((place, headings)) => Some(Self { separator, header: Some(place), headings, rows }),
            None => (rows[0].len() > 1).then_some(Self { separator, header: None, headings: Vec::new(), rows }),
        }
    }

    /// How many cells a row may have. A row with more has a separator inside a cell, which may be the URL.
    fn width(&self) -> usize {
        let narrowest = self.rows.iter().map(Vec::len).min().unwrap_or_default();
        // Some programs end each row in a separator, but not the header.
        let is_padded = |row: &Vec<String>| row.iter().skip(self.headings.len()).all(String::is_empty);
        if self.header.is_none() || (self.rows.len() > 1 && self.rows.iter().all(is_padded)) {
            narrowest.max(self.headings.len())
        } else {
            self.headings.len()
        }
    }
}

fn known_headings(kind: ListKind, cells: &[String]) -> usize {
    kind.fields().iter().filter(|&&field| with_heading(cells, field).next().is_some()).count()
}

/// A heading may have a slash or a dot too, as `Clicks/day` does.
fn is_data(cell: &str) -> bool {
    is_time(cell) || cell.contains("://") || cell.starts_with(['/', '{']) || is_address_of_site(cell)
}

fn is_address_of_site(cell: &str) -> bool {
    let host = cell.split('/').next().unwrap_or(cell).trim_start_matches("*.");
    may_be_address(cell) && ListKind::Hosts.is_key(host) && host == host.to_lowercase()
}

impl CsvTable {
    pub fn new(sample: &Sample<'_>, shape: &TableShape) -> anyhow::Result<Self> {
        let kind = sample.kind;
        let width = shape.width();
        let cells = shape.rows.iter().find(|row| row.len() == width).unwrap_or(&shape.rows[0]);
        let columns = Columns { kind, args: sample.args, headings: &shape.headings, cells };
        let key_column = columns.find(kind.key())?.with_context(|| format!("no column holds the {}", kind.key()))?;
        let mut other_columns = Vec::new();
        for &field in &kind.fields()[1..] {
            other_columns.extend(columns.find(field)?.map(|column| (field, column)));
        }
        let is_free_text = |column: usize| {
            let is_known = other_columns.iter().any(|&(field, at)| at == column && field != ListField::Agent);
            column != key_column && !is_known && !shape.headings[column].is_empty()
        };
        Ok(Self {
            kind,
            splitter: Splitter::new(shape.separator),
            header_text: shape.header.map(|place| trim(sample.top[place]).to_owned()),
            width,
            key_column,
            url_takes_surplus: kind != ListKind::Hosts
                && shape.header.is_some()
                && !(0..shape.headings.len()).any(is_free_text),
            has_unknown_settings: kind == ListKind::Hosts && columns.find_named(kind.key())?.is_none(),
            other_columns,
        })
    }

    /// Whether the text ends inside quotes, so that the row goes on in the next line.
    pub fn is_open(&mut self, text: &str) -> bool {
        text.contains('"') && self.splitter.raw_cells(text).is_none()
    }

    /// Whether a line is a row of its own, and so shows that a quote above it was never meant to stay open.
    pub fn is_whole_row(&mut self, line: &str) -> bool {
        line.matches('"').count().is_multiple_of(2) && self.has_key(line)
    }

    pub fn has_key(&mut self, line: &str) -> bool {
        self.splitter.cells(line).get(self.key_column).is_some_and(|cell| self.kind.is_key(cell))
    }

    pub fn row(&mut self, text: &str) -> anyhow::Result<Option<ListRow>> {
        if self.header_text.as_deref() == Some(trim(text)) {
            return Ok(None);
        }
        let separator = self.splitter.separator();
        let mut cells = self.splitter.raw_cells(text).context("a quote is never closed")?;
        // No URL holds a tab, and without a header no column is known that one could have moved.
        let may_be_ragged = separator == '\t' && self.header_text.is_none();
        let surplus = if may_be_ragged { 0 } else { cells.len().saturating_sub(self.width) };
        ensure!(
            surplus == 0 || self.url_takes_surplus,
            "the line has {} fields and the table {}; put quotes around one that holds {separator:?}",
            cells.len(),
            self.width
        );
        let key_cells = self.key_column..=self.key_column + surplus;
        let key = cells.get(key_cells.clone()).unwrap_or_default().join(separator.encode_utf8(&mut [0]));
        if surplus > 0 {
            cells.splice(key_cells, [""]);
        }
        if self.has_unknown_settings {
            let is_read =
                |at: usize| at == self.key_column || self.other_columns.iter().any(|(_, column)| *column == at);
            (0..cells.len()).filter(|&at| !is_read(at)).try_for_each(|at| ensure_is_remark(unquote(cells[at])))?;
        }
        let mut row = ListRow::of(self.kind.key(), unquote(&key));
        for &(field, column) in &self.other_columns {
            row = row.with(field, cells.get(column).map_or("", |cell| unquote(cell)));
        }
        Ok(Some(row))
    }
}
