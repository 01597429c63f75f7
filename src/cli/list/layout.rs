//! Tells the layout of a list from its first lines, and refuses one that could be read in two ways.

use anyhow::{Context, bail};

use super::columns::with_heading;
use super::crawl_log::CrawlLog;
use super::csv_table::{CsvTable, TableShape};
use super::json_lines::{self, JsonLines};
use super::kind::{ListKind, ListRow, SEPARATORS, may_be_address, trim, unquote};
use super::{ListArgs, ListFormat, plain};

pub enum Layout {
    /// `is_certain` says that the user has named this layout.
    Plain {
        is_certain: bool,
    },
    Table(Box<CsvTable>),
    Json(JsonLines),
    Log(CrawlLog),
}

/// The first lines of a list, without blank ones.
pub struct Sample<'a> {
    pub kind: ListKind,
    pub args: &'a ListArgs,
    /// The lines above the first row: titles, comments, the header, and bad rows.
    pub top: Vec<&'a str>,
    /// The first row and some after it. It is empty if no line looks like a row.
    pub rows: Vec<&'a str>,
}

/// A layout, and the place of its header in [`Sample::top`].
pub struct Detected {
    pub layout: Layout,
    pub header: Option<usize>,
}

pub fn is_blank(line: &str) -> bool {
    trim(line).chars().all(|mark| matches!(mark, '"' | ' ') || SEPARATORS.contains(&mark))
}

pub fn is_comment(line: &str) -> bool {
    ["#", "// ", "```"].iter().any(|mark| trim(line).starts_with(mark))
}

/// A line such as `#1,https://example.com/` may be a row of a table.
fn is_surely_comment(line: &str) -> bool {
    ["# ", "// "].iter().any(|mark| trim(line).starts_with(mark))
}

/// Whether a line above the first row holds nothing that was meant to be read.
pub fn is_title(line: &str) -> bool {
    !line.starts_with('{') && !line.split(SEPARATORS).any(may_be_address)
}

pub fn is_most<T>(items: &[T], test: impl Fn(&T) -> bool) -> bool {
    2 * items.iter().filter(|item| test(item)).count() > items.len()
}

/// Whether a line looks like a row in any layout.
pub fn is_row(kind: ListKind, args: &ListArgs, line: &str) -> bool {
    let has_key = |separator| line.split(separator).any(|cell| kind.is_key(trim(trim(cell).trim_matches('"'))));
    !is_surely_comment(line)
        && (kind.is_key(plain::key(kind, line))
            || args.separators().any(has_key)
            || json_lines::has_key(kind, line)
            || CrawlLog::of(line).is_some())
}

impl Sample<'_> {
    pub fn detect(&self) -> anyhow::Result<Detected> {
        let without_header = |layout| Ok(Detected { layout, header: None });
        let format = if self.args.column.is_empty() { self.args.format } else { Some(ListFormat::Table) };
        let Some(first) = self.rows.first().or(self.top.first()).filter(|_| format != Some(ListFormat::Lines)) else {
            return without_header(Layout::Plain { is_certain: true });
        };
        if trim(first).starts_with('{') {
            return without_header(Layout::Json(JsonLines::new(self.kind, self.args, first)?));
        }
        if let Some(log) = CrawlLog::of(first).filter(|_| format.is_none()) {
            return without_header(Layout::Log(log));
        }
        let shape = TableShape::of(self);
        let has_header = shape.as_ref().is_some_and(|shape| shape.header.is_some());
        if !has_header && self.is_plain(format)? {
            return without_header(Layout::Plain { is_certain: false });
        }
        match shape {
            Some(shape) => {
                Ok(Detected { layout: Layout::Table(CsvTable::new(self, &shape)?.into()), header: shape.header })
            }
            None if self.args.column.is_empty() => without_header(Layout::Plain { is_certain: false }),
            None => bail!("it has only one column; leave out --column"),
        }
    }

    /// Whether a list without a header is plain lines. Commas and semicolons are common both in URLs and between
    /// columns. A few lines that have one are taken for URLs; if most have, only the user can tell.
    fn is_plain(&self, format: Option<ListFormat>) -> anyhow::Result<bool> {
        let Some(first) = self.rows.first() else { return Ok(true) };
        let key = plain::key(self.kind, first);
        if !self.kind.is_key(key) || key.contains('\t') || (trim(first).starts_with('"') && key.contains('"')) {
            return Ok(false);
        }
        let separator = |row: &&str| plain::possible_separator(self.kind, row);
        if format == Some(ListFormat::Table) {
            return Ok(self.args.column.is_empty() && separator(first).is_none());
        }
        let has_heading = self.top.last().is_some_and(|line| self.is_heading(line));
        if has_heading || !is_most(&self.rows, |row| separator(row).is_some()) {
            return Ok(true);
        }
        let mark = self.rows.iter().find_map(separator).context("most rows have a separator")?;
        bail!(
            "it has no header, so {mark:?} may be part of its URLs or stand between columns; \
             pass --format lines for the one, or --format table for the other"
        )
    }

    /// Whether the line is the header of a list with one column.
    pub fn is_heading(&self, line: &str) -> bool {
        !line.contains(SEPARATORS) && with_heading(&[unquote(line).to_owned()], self.kind.key()).next().is_some()
    }
}

impl Layout {
    /// Gives nothing for a line that holds no row, such as a comment.
    pub fn row(&mut self, kind: ListKind, line: &str) -> anyhow::Result<Option<ListRow>> {
        if self.is_comment(line) {
            return Ok(None);
        }
        match self {
            Self::Plain { is_certain } => {
                let row = plain::row(kind, line)?;
                if !*is_certain {
                    plain::ensure_url_is_alone(line, &row)?;
                }
                Ok(Some(row))
            }
            Self::Table(table) => table.row(line),
            Self::Json(objects) => objects.row(trim(line)),
            Self::Log(log) => log.row(kind, line),
        }
    }

    pub fn is_comment(&mut self, line: &str) -> bool {
        match self {
            Self::Table(table) => is_surely_comment(line) || (is_comment(line) && !table.has_key(line)),
            _ => is_comment(line),
        }
    }
}
