//! Which column holds which field: by the user's choice, by its heading, or by how its value looks.

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;

use super::ListArgs;
use super::kind::{ListField, ListKind, may_be_address};
use crate::cli::values;
use crate::formats::usage::Purpose;
use crate::model::overrides::Action;

/// The value of one `--column`.
#[derive(Clone, Debug)]
pub struct ColumnChoice {
    /// Without one, the list's URL or host is meant.
    field: Option<ListField>,
    heading_or_number: String,
}

impl From<String> for ColumnChoice {
    fn from(text: String) -> Self {
        if let Some((name, column)) = text.split_once('=')
            && let Ok(field) = ListField::from_str(name, true)
        {
            return Self { field: Some(field), heading_or_number: column.to_owned() };
        }
        Self { field: None, heading_or_number: text }
    }
}

/// The headings of a table or the names in a JSON object, with the cells of one row.
pub struct Columns<'a> {
    pub kind: ListKind,
    pub args: &'a ListArgs,
    /// Empty if the table has no header.
    pub headings: &'a [String],
    pub cells: &'a [String],
}

impl Columns<'_> {
    /// The column of a field. It fails if several could be meant.
    pub fn find(&self, field: ListField) -> anyhow::Result<Option<usize>> {
        if let Some(column) = self.find_named(field)? {
            return Ok(Some(column));
        }
        let fitting: Vec<usize> = (0..self.cells.len()).filter(|&at| field.is_recognized(&self.cells[at])).collect();
        if let [first, second, ..] = fitting[..] {
            let [first, second] = [first, second].map(|at| self.label(at));
            bail!("the {field} could be in column {first} or {second}; choose one, as with --column {field}={first}");
        }
        Ok(fitting.first().copied())
    }

    /// The column that the user or a heading gives to a field.
    pub fn find_named(&self, field: ListField) -> anyhow::Result<Option<usize>> {
        let is_for_field = |choice: &&ColumnChoice| choice.field.unwrap_or(self.kind.key()) == field;
        if let Some(choice) = self.args.column.iter().find(is_for_field) {
            return self.chosen(&choice.heading_or_number).map(Some);
        }
        let cell = |at: usize| self.cells.get(at).map_or("", String::as_str);
        if field == self.kind.key() {
            // `Address` may be a street, and `Page` a title.
            return Ok(with_heading(self.headings, field).find(|&at| cell(at).is_empty() || may_be_address(cell(at))));
        }
        // `Crawl Time` may be the time of the visit, but `Response Time` is not.
        let fits = |&at: &usize| field != ListField::At || field.is_recognized(cell(at));
        Ok(with_heading(self.headings, field).next().or_else(|| by_last_word(self.headings, field).filter(fits)))
    }

    fn chosen(&self, name: &str) -> anyhow::Result<usize> {
        let by_heading = self.headings.iter().position(|heading| heading.to_lowercase() == name.to_lowercase());
        let by_number = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < self.cells.len());
        by_heading.or_else(by_number).with_context(|| format!("there is no column `{name}`; check --column"))
    }

    fn label(&self, at: usize) -> String {
        match self.headings.get(at).filter(|heading| !heading.is_empty()) {
            Some(heading) => format!("{heading:?}"),
            None => (at + 1).to_string(),
        }
    }
}

/// The columns whose heading means the field, the best first.
pub fn with_heading(headings: &[String], field: ListField) -> impl Iterator<Item = usize> {
    let is_named = |heading: &str, name: &str| {
        heading
            .chars()
            .filter(|letter| letter.is_alphanumeric())
            .map(|letter| letter.to_ascii_lowercase())
            .eq(name.chars())
    };
    field.headings().iter().filter_map(move |name| headings.iter().position(|heading| is_named(heading, name)))
}

/// The only column whose heading is two words, of which the second means the field.
fn by_last_word(headings: &[String], field: ListField) -> Option<usize> {
    let ends_in_name = |heading: &str| {
        let words: Vec<&str> =
            heading.split(|mark: char| !mark.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        matches!(words[..], [_, last] if field.headings().contains(&last.to_lowercase().as_str()))
    };
    let columns: Vec<usize> = (0..headings.len()).filter(|&at| ends_in_name(&headings[at])).collect();
    if let [only] = columns[..] { Some(only) } else { None }
}

/// Refuses a cell beside a host that may be meant to narrow or change the override, and would be ignored.
pub fn ensure_is_remark(cell: &str) -> anyhow::Result<()> {
    let is_keyword = values::variant::<Action>(cell).is_ok() || values::variant::<Purpose>(cell).is_ok();
    let is_setting = is_keyword || cell.contains('/') || ListKind::Hosts.is_key(cell);
    ensure!(
        !is_setting,
        "the line also has a path, URL, host, action or purpose; add a header such as host,path,action"
    );
    Ok(())
}
