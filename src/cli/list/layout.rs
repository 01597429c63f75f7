//! Finds the wanted cells in a row: by the header, by JSON's names, or else by their looks.

use std::io;

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use serde_json::{Map, Value};

use super::fields::{Field, joined, split, trim};
use super::kind::{Kind, find_column, is_time};
use super::lines::{Line, Lines};
use crate::model::overrides::Action;

/// How many lines one quoted field may run on.
const MAX_FIELD_LINES: usize = 32;

pub enum Row {
    /// Nothing, only separators, or a comment.
    Blank,
    Header,
    /// The cells in the order of the kind's columns. Those that are missing are empty or left off.
    Cells(anyhow::Result<Vec<String>>),
}

/// What is known so far about the form of one file.
pub struct Layout {
    kind: Kind,
    header: Option<Header>,
    /// Files that were joined repeat it.
    header_text: String,
    /// The separators that end the first URL, as empty columns of a spreadsheet do.
    filler: Option<String>,
}

struct Header {
    separator: char,
    width: usize,
    /// How many columns at the end have no heading.
    blank_columns: usize,
    /// The place of each of the kind's columns.
    places: Vec<Option<usize>>,
    /// Whether no other column holds free text, so that a surplus separator must be part of the URL.
    is_anchored: bool,
}

impl Layout {
    pub fn new(kind: Kind) -> Self {
        Self { kind, header: None, header_text: String::new(), filler: None }
    }

    /// Adds the lines that a quoted field runs on to. If its quote does not close well, they stay rows of their own.
    pub fn whole_row(&self, first: String, lines: &mut Lines) -> io::Result<String> {
        let Some(Header { separator, .. }) = self.header else { return Ok(first) };
        if !first.contains('"') || split(&first, separator).is_some() {
            return Ok(first);
        }
        let (mut row, mut ahead) = (first.clone(), Vec::<Line>::new());
        while ahead.len() < MAX_FIELD_LINES
            && let Some(line) = lines.next()?
        {
            let Some(text) = &ahead.push_mut(line).text else { break };
            row.extend(["\n", text]);
            match split(&row, separator) {
                None => {}
                Some(fields)
                    if fields.iter().any(|field| !field.is_quoted && row[field.span.clone()].contains('\n')) =>
                {
                    break;
                }
                Some(_) => return Ok(row),
            }
        }
        lines.give_back(ahead);
        Ok(first)
    }

    /// Reads a row. `is_top` says that no item has come yet.
    pub fn row(&mut self, text: &str, is_top: bool) -> Row {
        if trim(text)
            .chars()
            .all(|character| character == '"' || character == ' ' || self.kind.separators().contains(&character))
        {
            return Row::Blank;
        }
        let is_comment = ["#", "// ", "```"].iter().any(|mark| trim(text).starts_with(mark));
        let cells = self.cells(text);
        // Under a header, a row may start with a `#1`.
        if cells.as_ref().is_ok_and(|cells| self.kind.is_key(&cells[0])) && (!is_comment || self.header.is_some()) {
            Row::Cells(cells)
        } else if trim(text) == self.header_text || (is_top && self.adopt_header(text)) {
            Row::Header
        } else if is_comment {
            Row::Blank
        } else {
            Row::Cells(cells)
        }
    }

    /// The cells of a row that is not a header. There is at least one.
    pub fn cells(&mut self, text: &str) -> anyhow::Result<Vec<String>> {
        let cells = match &self.header {
            _ if trim(text).starts_with('{') => self.by_names(trim(text))?,
            Some(header) => header.cells(text)?,
            None => self.by_looks(text)?,
        };
        let is_word = self.kind == Kind::Hosts && !cells[0].contains(['.', ':']);
        ensure!(!is_word, "the line names no host; write one like example.com");
        Ok(cells)
    }

    fn adopt_header(&mut self, text: &str) -> bool {
        let headers = self.kind.separators().iter().filter_map(|&separator| Header::read(self.kind, text, separator));
        let Some(header) = headers.max_by_key(|header| (header.places.iter().flatten().count(), header.width)) else {
            return false;
        };
        let lacks_time = self.kind == Kind::Visits && header.places[1].is_none();
        (self.header_text, self.filler) = (trim(text).to_owned(), Some(String::new()));
        self.header = Some(header).filter(|header| header.width > 1 && header.separator != ' ' && !lacks_time);
        true
    }

    fn by_names(&self, text: &str) -> anyhow::Result<Vec<String>> {
        let object: Map<String, Value> =
            serde_json::from_str(text).ok().context("the line is not one whole JSON object")?;
        let (keys, values): (Vec<&str>, Vec<&Value>) = object.iter().map(|(key, value)| (key.as_str(), value)).unzip();
        let cell = |names: &&[&str]| match object
            .get(names[0])
            .or_else(|| find_column(&keys, names).map(|place| values[place]))
        {
            Some(Value::String(text)) => trim(text).to_owned(),
            None | Some(Value::Null) => String::new(),
            Some(other) => other.to_string(),
        };
        let cells: Vec<String> = self.kind.columns().iter().map(cell).collect();
        ensure!(!cells[0].is_empty(), "the object has no \"{}\"", self.kind.columns()[0][0]);
        Ok(cells)
    }

    /// A row that fits no separator is one cell, so that the error is about its text.
    fn by_looks(&mut self, text: &str) -> anyhow::Result<Vec<String>> {
        let kind = self.kind;
        let attempt = |&separator: &char| pick(kind, text, &split(text, separator)?, separator);
        let Some(mut cells) = kind.separators().iter().find_map(attempt) else {
            return Ok(vec![trim(text).to_owned()]);
        };
        let may_limit = |cell: &String| cell.contains('/') || Action::from_str(cell, true).is_ok();
        ensure!(
            kind != Kind::Hosts || !cells.drain(1..).any(|cell| may_limit(&cell)),
            "the line also has a path, URL or action; add a header such as host,path,action"
        );
        if kind == Kind::Urls && !text.contains('"') {
            let url = &mut cells[0];
            let filler = self.filler.get_or_insert_with(|| url[url.trim_end_matches([';', ',']).len()..].to_owned());
            url.truncate(url.strip_suffix(filler.as_str()).unwrap_or(url).len());
        }
        Ok(cells)
    }
}

/// Picks the cells by their looks. A URL that is not quoted runs on to a tab, to the time or to the end of the row.
/// A host is followed by all other fields.
fn pick(kind: Kind, row: &str, fields: &[Field<'_>], separator: char) -> Option<Vec<String>> {
    let key = fields.iter().position(|field| kind.is_key(&field.text))?;
    let url_up_to = |end: usize| joined(row, &fields[key..if separator == '\t' { key + 1 } else { end }]);
    match kind {
        Kind::Urls => Some(vec![url_up_to(fields.len())]),
        Kind::Visits => {
            let time = fields.iter().position(|field| is_time(&field.text))?;
            let rest: Vec<&str> =
                fields[time + 1..].iter().map(|field| &*field.text).filter(|text| !text.is_empty()).collect();
            let fetch_id = match rest[..] {
                [last] if key == 0 && last.parse().is_ok_and(|number: f64| number.fract() == 0.0) => last,
                _ => "",
            };
            Some(vec![
                url_up_to(if time > key { time } else { fields.len() }),
                fields[time].text.to_string(),
                fetch_id.into(),
            ])
        }
        Kind::Hosts => {
            let is_alone = !fields[key + 1..].iter().any(|field| kind.is_key(&field.text));
            let host_first = [&fields[key..], &fields[..key]].into_iter().flatten();
            is_alone.then(|| host_first.map(|field| field.text.to_string()).collect())
        }
    }
}

impl Header {
    fn read(kind: Kind, text: &str, separator: char) -> Option<Self> {
        let fields = split(text, separator)?;
        let headings: Vec<&str> = fields.iter().map(|field| &*field.text).collect();
        // A row of data has dots, and may have a cell that says `page`.
        let is_data = |heading: &&str| {
            let is_path = heading.contains('/') && !heading.contains(' ');
            is_time(heading)
                || is_path
                || heading.contains("://")
                || heading.starts_with('{')
                || Kind::Hosts.is_key(heading)
        };
        let places: Vec<_> = kind.columns().iter().map(|names| find_column(&headings, names)).collect();
        let is_prose = separator == ' ' && places.iter().flatten().count() < headings.len();
        let is_known = |place: usize| headings[place].is_empty() || places.contains(&Some(place));
        let is_anchored = kind != Kind::Hosts && (0..headings.len()).all(is_known);
        let is_header = places[0].is_some() && !is_prose && !headings.iter().any(is_data);
        let blank_columns = headings.iter().rev().take_while(|heading| heading.is_empty()).count();
        is_header.then_some(Self { separator, width: headings.len(), blank_columns, places, is_anchored })
    }

    fn cells(&self, row: &str) -> anyhow::Result<Vec<String>> {
        let mut fields = split(row, self.separator).context("a quote is never closed")?;
        let key = self.places[0].expect("a header names the key");
        let empty = fields.iter().rev().take_while(|field| field.text.is_empty()).count();
        fields.truncate(self.width.max(fields.len() - empty + empty.min(self.blank_columns)));
        let surplus = fields.len().saturating_sub(self.width);
        if surplus > 0 && (!self.is_anchored || fields[key].is_quoted) {
            let Self { separator, width, .. } = self;
            bail!(
                "the line has {} fields and the header {width}; put quotes around one that holds {separator:?}",
                fields.len()
            );
        }
        let cell = |place: usize| {
            let moved = |place: usize| if place > key { place + surplus } else { place };
            fields.get(moved(place)..moved(place + 1)).map(|fields| joined(row, fields))
        };
        Ok(self.places.iter().map(|place| place.and_then(cell).unwrap_or_default()).collect())
    }
}
