//! Reads the rows of one file of any layout, in bounded memory.

use std::fmt;
use std::io::Read;

use anyhow::{Context, anyhow, ensure};
use memchr::memmem;

use super::kind::{ListField, ListKind, ListRow, trim};
use super::layout::{self, Detected, Layout, Sample};
use super::{ListArgs, plain};
use crate::base::lines::{LineReader, RawLine};
use crate::formats::sitemap::{Location, SitemapReader, declared_encoding};

/// How many lines may stand above the first row.
const MAX_TOP_LINES: usize = 50;
/// The layout is told from this many rows, or from as many as fit in the bytes.
const SAMPLE_ROWS: usize = 100;
const SAMPLE_BYTES: usize = 1 << 20;
/// How long a row may get whose quoted cell has line breaks.
const MAX_OPEN_ROW_BYTES: usize = 64 << 10;

/// Where a row stands. It is shown after the file's name.
#[derive(Clone, Copy, Debug)]
pub enum RowPlace {
    Line(u64),
    /// A sitemap may be one long line, so its entries are counted.
    Entry(u64),
}

pub enum ListEvent {
    Row(RowPlace, anyhow::Result<ListRow>),
    /// A sitemap that an index lists.
    ChildSitemap(RowPlace, String),
    /// The next row may take a while, as when a pipe has nothing more yet.
    Pause,
}

type Listener<'a> = &'a mut dyn FnMut(ListEvent) -> anyhow::Result<()>;

struct TextLine {
    number: u64,
    text: String,
    is_cut: bool,
}

impl From<RawLine<'_>> for TextLine {
    fn from(line: RawLine<'_>) -> Self {
        let text = if line.is_cut { "…".into() } else { String::from_utf8_lossy(line.bytes).into_owned() };
        Self { number: line.number, text, is_cut: line.is_cut }
    }
}

/// Tells `listen` of each row, good or bad. It fails if the file as a whole cannot be read, or could be read two ways.
pub fn read_rows(bytes: impl Read, kind: ListKind, args: &ListArgs, listen: Listener<'_>) -> anyhow::Result<()> {
    let mut lines = LineReader::new(bytes);
    let mut top: Vec<TextLine> = Vec::new();
    let mut rows: Vec<TextLine> = Vec::new();
    while rows.is_empty() && top.len() < MAX_TOP_LINES {
        let Some(line) = lines.next_line()? else { break };
        if starts_xml(line.bytes) {
            let encoding = declared_encoding(line.bytes);
            return read_sitemap(SitemapReader::new(lines.into_rest(), encoding), kind, listen);
        }
        if top.is_empty() {
            ensure_is_text(line.bytes)?;
        }
        let line = TextLine::from(line);
        if layout::is_row(kind, args, &line.text) {
            rows.push(line);
        } else if !layout::is_blank(&line.text) {
            // Of several comments, only the last can be the header.
            top.pop_if(|last| layout::is_comment(&last.text) && layout::is_comment(&line.text));
            top.push(line);
        }
    }
    if !rows.is_empty() {
        extend_sample(&mut lines, kind, args, &top, &mut rows)?;
    }

    let sample = sample(kind, args, &top, &rows);
    let Detected { layout, header } = sample.detect()?;
    let is_preamble = |place: usize, text: &str| match header {
        Some(header) => place <= header,
        None if rows.is_empty() => sample.is_heading(text),
        None => layout::is_title(text),
    };
    let heading = top.last().filter(|line| sample.is_heading(&line.text)).map(|line| trim(&line.text).to_owned());
    let mut parser = RowParser { kind, layout, heading, open_row: None, listen };
    for (place, line) in top.iter().enumerate() {
        if line.is_cut || !is_preamble(place, &line.text) {
            parser.take(line)?;
        }
    }
    rows.iter().try_for_each(|line| parser.take(line))?;
    loop {
        if lines.would_wait() {
            (parser.listen)(ListEvent::Pause)?;
        }
        match lines.next_line()? {
            Some(line) => parser.take(&line.into())?,
            None => return parser.end_open_row(),
        }
    }
}

fn sample<'a>(kind: ListKind, args: &'a ListArgs, top: &'a [TextLine], rows: &'a [TextLine]) -> Sample<'a> {
    let top = top.iter().map(|line| line.text.as_str()).collect();
    let rows = rows.iter().map(|line| line.text.as_str()).filter(|text| layout::is_row(kind, args, text)).collect();
    Sample { kind, args, top, rows }
}

/// Adds the rows that have arrived. It waits for more only while the layout is in doubt, since a program may send one
/// URL and wait for the answer.
fn extend_sample(
    lines: &mut LineReader<impl Read>,
    kind: ListKind,
    args: &ListArgs,
    top: &[TextLine],
    rows: &mut Vec<TextLine>,
) -> anyhow::Result<()> {
    let is_in_doubt = |rows: &[TextLine]| {
        plain::possible_separator(kind, &rows[0].text).is_some() && sample(kind, args, top, rows).detect().is_err()
    };
    while rows.len() < SAMPLE_ROWS && rows.iter().map(|row| row.text.len()).sum::<usize>() < SAMPLE_BYTES {
        if lines.would_wait() && !is_in_doubt(rows) {
            break;
        }
        let Some(line) = lines.next_line()? else { break };
        rows.push(line.into());
    }
    Ok(())
}

/// A script's warnings may stand before the XML, even on its line.
fn starts_xml(line: &[u8]) -> bool {
    let is_bracketed_url = line.trim_ascii_start().starts_with(b"<http");
    let has_opening =
        ["<?xml", "<urlset", "<sitemapindex"].iter().any(|tag| memmem::find(line, tag.as_bytes()).is_some());
    let is_json = line.starts_with(b"{");
    (line.trim_ascii_start().starts_with(b"<") && !is_bracketed_url) || (has_opening && !is_json)
}

/// Refuses a file whose every line would be bad, such as a workbook.
fn ensure_is_text(first_line: &[u8]) -> anyhow::Result<()> {
    ensure!(!first_line.contains(&0), "it is not a text file; save it as CSV in UTF-8");
    let after_bracket = first_line.trim_ascii().strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
    let is_array = matches!(after_bracket, Some([] | [b'{' | b'"', ..]));
    ensure!(!is_array, "it is a JSON array; give one item a line, as `jq -c '.[]'` does");
    Ok(())
}

fn read_sitemap(mut sitemap: SitemapReader<impl Read>, kind: ListKind, listen: Listener<'_>) -> anyhow::Result<()> {
    ensure!(kind != ListKind::Hosts, "it is XML or HTML; give hosts as lines or as a table");
    while let Some(found) = sitemap.next() {
        let place = RowPlace::Entry(sitemap.entry_number());
        listen(match found {
            Ok(Location::Page(url)) => ListEvent::Row(place, checked(kind, ListRow::of(ListField::Url, &url))),
            Ok(Location::Sitemap(url)) => ListEvent::ChildSitemap(place, url),
            Err(error) => ListEvent::Row(place, Err(error.into())),
        })?;
    }
    Ok(())
}

/// Refuses a row that is faulty in any layout.
fn checked(kind: ListKind, row: ListRow) -> anyhow::Result<ListRow> {
    let is_damaged = row.values().any(|value| value.contains(char::REPLACEMENT_CHARACTER));
    ensure!(!is_damaged, "the text is not UTF-8; save it as UTF-8");
    let key = row.get(kind.key()).with_context(|| format!("the line has no {}", kind.key()))?;
    ensure!(kind != ListKind::Hosts || key.contains(['.', ':']), "the line names no host; write one like example.com");
    Ok(row)
}

/// Turns lines into rows.
struct RowParser<'a> {
    kind: ListKind,
    layout: Layout,
    /// The header of a list with one column, which files that were joined repeat.
    heading: Option<String>,
    /// The lines so far of a table's row that ends inside quotes.
    open_row: Option<TextLine>,
    listen: Listener<'a>,
}

impl RowParser<'_> {
    fn take(&mut self, line: &TextLine) -> anyhow::Result<()> {
        if let Layout::Table(table) = &mut self.layout
            && let Some(row) = &mut self.open_row
            && !line.is_cut
            && row.text.len() + line.text.len() < MAX_OPEN_ROW_BYTES
            && !table.is_whole_row(&line.text)
        {
            row.text.extend(["\n", &line.text]);
            let is_closed = !line.text.matches('"').count().is_multiple_of(2) && !table.is_open(&row.text);
            return if is_closed { self.end_open_row() } else { Ok(()) };
        }
        self.end_open_row()?;
        if line.is_cut {
            let error = anyhow!("the line is longer than the limit of 1 MiB");
            return (self.listen)(ListEvent::Row(RowPlace::Line(line.number), Err(error)));
        }
        if layout::is_blank(&line.text) || self.heading.as_deref() == Some(trim(&line.text)) {
            return Ok(());
        }
        if !self.layout.is_comment(&line.text)
            && let Layout::Table(table) = &mut self.layout
            && table.is_open(&line.text)
        {
            self.open_row = Some(TextLine { number: line.number, text: line.text.clone(), is_cut: false });
            return Ok(());
        }
        self.emit(line)
    }

    fn end_open_row(&mut self) -> anyhow::Result<()> {
        self.open_row.take().map_or(Ok(()), |row| self.emit(&row))
    }

    fn emit(&mut self, line: &TextLine) -> anyhow::Result<()> {
        let Some(row) = self.layout.row(self.kind, &line.text).transpose() else { return Ok(()) };
        (self.listen)(ListEvent::Row(RowPlace::Line(line.number), row.and_then(|row| checked(self.kind, row))))
    }
}

impl fmt::Display for RowPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(number) => write!(f, ":{number}"),
            Self::Entry(0) => Ok(()),
            Self::Entry(number) => write!(f, ", entry {number}"),
        }
    }
}
