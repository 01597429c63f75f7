//! Lines without a header that start with the URL or host. The URL keeps its commas and semicolons.

use anyhow::ensure;

use super::columns::ensure_is_remark;
use super::kind::{ListField, ListKind, ListRow, SEPARATORS, is_time, is_url, trim, unquote};

/// No notation of a time is longer.
const MAX_TIME_BYTES: usize = 48;

/// The URL or host of a line, read in this way.
pub fn key(kind: ListKind, line: &str) -> &str {
    unquote(match kind {
        ListKind::Urls => line,
        ListKind::Visits => split_visit(line).url,
        ListKind::Hosts => line.split(SEPARATORS).next().unwrap_or(line),
    })
}

pub fn row(kind: ListKind, line: &str) -> anyhow::Result<ListRow> {
    let row = ListRow::of(kind.key(), key(kind, line));
    match kind {
        ListKind::Urls => Ok(row),
        ListKind::Visits => {
            let mut cells = split_visit(line).rest.split(SEPARATORS).map(unquote);
            let row = row.with(ListField::At, cells.next().unwrap_or_default());
            match cells.filter(|cell| !cell.is_empty()).collect::<Vec<_>>()[..] {
                [last] if last.parse().is_ok_and(|id: f64| id.fract() == 0.0) => Ok(row.with(ListField::FetchId, last)),
                _ => Ok(row),
            }
        }
        ListKind::Hosts => line.split(SEPARATORS).skip(1).map(unquote).try_for_each(ensure_is_remark).map(|()| row),
    }
}

/// Refuses a URL that more likely has a remark or other columns after it than a blank or a quote in it.
pub fn ensure_url_is_alone(line: &str, row: &ListRow) -> anyhow::Result<()> {
    let url = row.get(ListField::Url).filter(|url| is_url(url)).unwrap_or_default();
    let has_blank = url.contains(char::is_whitespace) && !trim(line).starts_with('"');
    ensure!(
        !has_blank && !url.contains('"'),
        "the URL holds a blank or a quote; remove what follows the URL, or pass --format lines if it is part of it"
    );
    Ok(())
}

/// The first mark in the line's URL that could also start another column.
pub fn possible_separator(kind: ListKind, line: &str) -> Option<char> {
    if kind == ListKind::Hosts || trim(line).starts_with('"') {
        return None;
    }
    key(kind, line).chars().find(|mark| SEPARATORS.contains(mark) || *mark == ' ')
}

struct VisitParts<'a> {
    url: &'a str,
    /// From the time on.
    rest: &'a str,
}

fn split_visit(line: &str) -> VisitParts<'_> {
    if let Some((time, url)) = trim(line).rsplit_once(' ')
        && is_time(time)
    {
        return VisitParts { url, rest: time };
    }
    for (at, _) in line.match_indices(|mark: char| SEPARATORS.contains(&mark) || mark == ' ') {
        let rest = &line[at + 1..];
        let first_cell = rest[..rest.floor_char_boundary(MAX_TIME_BYTES)].split(SEPARATORS).next();
        if first_cell.map(unquote).is_some_and(is_time) {
            return VisitParts { url: &line[..at], rest };
        }
    }
    VisitParts { url: line, rest: "" }
}
