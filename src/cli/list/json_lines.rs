//! One JSON object a line.

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use super::ListArgs;
use super::columns::Columns;
use super::crawl_log::archive_time;
use super::kind::{ListField, ListKind, ListRow, trim};

/// Browsertrix starts its `pages.jsonl` with an object that holds this.
const BROWSERTRIX_FORMAT: &str = "json-pages-1.0";

pub struct JsonLines {
    kind: ListKind,
    args: ListArgs,
    /// The name under which the first object has each field. Only that object is searched by its values, since in a
    /// later one that lacks its URL the search would find the referrer.
    first_names: Vec<(ListField, String)>,
    /// The names of the last object, and where they put each field. Objects mostly share their names.
    last_names: Vec<String>,
    last_places: Vec<(ListField, usize)>,
}

struct JsonCells {
    names: Vec<String>,
    cells: Vec<String>,
}

pub fn is_header(line: &str) -> bool {
    line.contains(BROWSERTRIX_FORMAT) && parse(line).is_ok_and(|object| !object.names.iter().any(|name| name == "url"))
}

/// Whether the line is an object that has a URL or host.
pub fn has_key(kind: ListKind, line: &str) -> bool {
    line.starts_with('{') && parse(line).is_ok_and(|object| object.cells.iter().any(|cell| kind.is_key(cell)))
}

fn parse(line: &str) -> anyhow::Result<JsonCells> {
    let object: Map<String, Value> =
        serde_json::from_str(line).ok().context("the line is not one whole JSON object")?;
    // Common Crawl's index gives its times as a CDX file does.
    let is_from_archive = object.contains_key("urlkey");
    let cell = |(name, value): (String, Value)| match value {
        Value::String(text) if is_from_archive && let Some(time) = archive_time(&text) => (name, time),
        Value::String(text) => (name, trim(&text).to_owned()),
        Value::Null => (name, String::new()),
        other => (name, other.to_string()),
    };
    let (names, cells) = object.into_iter().map(cell).unzip();
    Ok(JsonCells { names, cells })
}

impl JsonLines {
    pub fn new(kind: ListKind, args: &ListArgs, first_line: &str) -> anyhow::Result<Self> {
        let mut first_names = Vec::new();
        if let Ok(JsonCells { names, cells }) = parse(first_line) {
            let columns = Columns { kind, args, headings: &names, cells: &cells };
            for &field in kind.fields() {
                first_names.extend(columns.find(field)?.map(|at| (field, names[at].clone())));
            }
        }
        Ok(Self { kind, args: args.clone(), first_names, last_names: Vec::new(), last_places: Vec::new() })
    }

    pub fn row(&mut self, line: &str) -> anyhow::Result<Option<ListRow>> {
        if is_header(line) {
            return Ok(None);
        }
        let JsonCells { names, cells } = parse(line)?;
        if names != self.last_names {
            self.last_places = self.places(&names, &cells)?;
            self.last_names = names;
        }
        let row = self.last_places.iter().fold(ListRow::default(), |row, &(field, at)| row.with(field, &cells[at]));
        ensure!(row.get(self.kind.key()).is_some(), "the object has no \"{}\"", self.kind.key());
        Ok(Some(row))
    }

    fn places(&self, names: &[String], cells: &[String]) -> anyhow::Result<Vec<(ListField, usize)>> {
        let columns = Columns { kind: self.kind, args: &self.args, headings: names, cells };
        let mut places = Vec::new();
        for &field in self.kind.fields() {
            let first_name = self.first_names.iter().find(|(known, _)| *known == field);
            let place = match first_name.and_then(|(_, first)| names.iter().position(|name| name == first)) {
                Some(place) => Some(place),
                None => columns.find_named(field)?,
            };
            places.extend(place.map(|place| (field, place)));
        }
        Ok(places)
    }
}
