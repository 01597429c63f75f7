//! Reads lists of URLs, visits or hosts as people save them, a batch at a time.
//!
//! `reader` takes a file apart into rows. It leaves XML to the sitemap reader, and otherwise asks `layout` which of
//! `plain`, `csv_table`, `json_lines` and `crawl_log` the first lines are in.

mod columns;
mod crawl_log;
mod csv_table;
mod json_lines;
mod kind;
mod layout;
mod plain;
mod reader;
mod splitter;

use std::ffi::OsString;
use std::fmt::Display;
use std::io::Read;

use anyhow::{Context, anyhow};
use clap::{Args, ValueEnum};
use indicatif::ProgressBar;
use url::Url;

pub use kind::{ListField, ListKind, ListRow};
pub use reader::{ListEvent, RowPlace, read_rows};

use super::input::Input;
use super::progress::Progress;
use super::sitemaps::Sitemaps;
use super::{Status, terminal};
use columns::ColumnChoice;

/// These keep a batch within the service's limits.
const BATCH_ROWS: usize = 4096;
const BATCH_BYTES: usize = 512 << 10;

/// The options that settle how a list is read.
#[derive(Args, Clone, Debug, Default)]
#[command(about = None, long_about = None)]
pub struct ListArgs {
    /// How to read a list without a header, where commas may be part of its URLs or stand between columns
    #[arg(long, display_order = 90)]
    pub format: Option<ListFormat>,

    /// The column to read, by heading or by number from 1, where several could be meant. Give a field's name, as in
    /// at=3, for another than the URL or host
    #[arg(long, value_name = "[FIELD=]COLUMN", conflicts_with = "format", display_order = 90)]
    pub column: Vec<ColumnChoice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum ListFormat {
    /// A URL runs to the end of its line, or to the time of its visit
    Lines,
    /// A URL ends at the next separator
    Table,
}

impl ListArgs {
    /// Spaces part the columns only of what is said to be a table.
    fn separators(&self) -> impl Iterator<Item = char> {
        let is_table = self.format == Some(ListFormat::Table) || !self.column.is_empty();
        kind::SEPARATORS.into_iter().chain(is_table.then_some(' '))
    }
}

enum ListSource {
    Argument(String),
    Input(Input),
}

/// Arguments, files and sitemaps, to be read as one list.
pub(super) struct List<'a> {
    kind: ListKind,
    args: &'a ListArgs,
    sources: Vec<ListSource>,
    /// Without it, nothing is fetched.
    sitemaps: Option<Sitemaps<'a>>,
}

impl<'a> List<'a> {
    /// An argument that names no file is a row.
    pub fn of_arguments(kind: ListKind, args: &'a ListArgs, arguments: &[OsString]) -> Self {
        let source = |argument: &OsString| match Input::from(argument.clone()) {
            Input::File(path) if !path.exists() => ListSource::Argument(argument.to_string_lossy().into()),
            input => ListSource::Input(input),
        };
        Self { kind, args, sources: arguments.iter().map(source).collect(), sitemaps: None }
    }

    pub fn of_file(kind: ListKind, args: &'a ListArgs, input: Input) -> Self {
        Self { kind, args, sources: vec![ListSource::Input(input)], sitemaps: None }
    }

    /// Also reads the sitemaps that are queued in `sitemaps`, and the children of every index.
    pub fn with_sitemaps(self, sitemaps: Sitemaps<'a>) -> Self {
        Self { sitemaps: Some(sitemaps), ..self }
    }

    /// Makes standard input the list, if nothing else is.
    pub fn or_stdin(mut self) -> anyhow::Result<Self> {
        if self.sources.is_empty() && self.sitemaps.as_ref().is_none_or(Sitemaps::is_empty) {
            let input = Input::piped(&format!("{} or a file of them", self.kind.plural()))?;
            self.sources.push(ListSource::Input(input));
        }
        Ok(self)
    }

    /// The bar for [`Self::read`].
    pub fn progress(&self) -> Progress {
        let input =
            |source: &ListSource| if let ListSource::Input(input) = source { Some(input.clone()) } else { None };
        Progress::reading(&self.sources.iter().filter_map(input).collect::<Vec<_>>())
    }

    /// Parses each row, and hands the items on in batches. A batch also ends where the input pauses. A bad row is
    /// reported and skipped, and makes the status a failure.
    pub fn read<T>(
        self,
        progress: &Progress,
        parse: impl Fn(&ListRow) -> anyhow::Result<T>,
        mut take: impl FnMut(Vec<T>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Status> {
        let bytes_read = ProgressBar::hidden();
        let mut batches = ListBatches {
            kind: self.kind,
            sitemaps: self.sitemaps,
            progress,
            bytes_read: &bytes_read,
            parse: &parse,
            take: &mut take,
            batch: Vec::new(),
            batch_bytes: 0,
            status: None,
        };
        for (index, source) in self.sources.iter().enumerate() {
            match source {
                ListSource::Argument(text) => {
                    batches.add(format_args!("argument {}", index + 1), argument(self.kind, text))?
                }
                ListSource::Input(input) => {
                    batches.flush()?;
                    batches.read_file(input, input.open(&bytes_read)?, self.args, None)?;
                }
            }
        }
        batches.read_sitemaps()?;
        batches.status.with_context(|| format!("the input holds no {}", self.kind.plural()))
    }
}

fn argument(kind: ListKind, text: &str) -> anyhow::Result<ListRow> {
    anyhow::ensure!(text.contains("://"), "`{text}` is neither a file nor a URL that starts with http:// or https://");
    plain::row(kind, text)
}

/// Gathers parsed rows into batches, and reports the bad ones.
struct ListBatches<'a, 's, T> {
    kind: ListKind,
    sitemaps: Option<Sitemaps<'s>>,
    progress: &'a Progress,
    /// The bar follows this once a batch is done.
    bytes_read: &'a ProgressBar,
    parse: &'a dyn Fn(&ListRow) -> anyhow::Result<T>,
    take: &'a mut dyn FnMut(Vec<T>) -> anyhow::Result<()>,
    batch: Vec<T>,
    batch_bytes: usize,
    /// Missing until there has been a row, good or bad.
    status: Option<Status>,
}

impl<T> ListBatches<'_, '_, T> {
    /// A file that cannot be read is reported like a bad row. `base` is the URL that a sitemap came from.
    fn read_file(
        &mut self,
        name: &dyn Display,
        bytes: impl Read,
        args: &ListArgs,
        base: Option<&Url>,
    ) -> anyhow::Result<()> {
        // An error in handing a batch on is not the file's fault, and ends the command.
        let mut is_fatal = false;
        let result = read_rows(bytes, self.kind, args, &mut |event| {
            self.listen(name, base, event).inspect_err(|_| is_fatal = true)
        });
        match result {
            Err(error) if !is_fatal => self.add(format_args!("cannot read {name}"), Err(error)),
            result => result,
        }
    }

    fn listen(&mut self, name: &dyn Display, base: Option<&Url>, event: ListEvent) -> anyhow::Result<()> {
        match event {
            ListEvent::Row(place, row) => {
                self.add(format_args!("{name}{place}"), row.map(|row| resolve_row(row, base)))
            }
            ListEvent::ChildSitemap(place, url) => {
                let queued = match &mut self.sitemaps {
                    Some(sitemaps) => sitemaps.queue(&resolve(&url, base).unwrap_or(url)),
                    None => Err(anyhow!("it is an index, whose sitemaps only `check` fetches; name them as files")),
                };
                queued.or_else(|error| self.add(format_args!("{name}{place}"), Err(error)))
            }
            ListEvent::Pause => self.flush(),
        }
    }

    fn read_sitemaps(&mut self) -> anyhow::Result<()> {
        let args = ListArgs { format: Some(ListFormat::Lines), column: Vec::new() };
        loop {
            self.flush()?;
            let Some(sitemaps) = &mut self.sitemaps else { return Ok(()) };
            let Some(url) = sitemaps.next_url() else { return Ok(()) };
            match sitemaps.fetch(&url) {
                Ok(Some(sitemap)) => self.read_file(&url, sitemap.bytes, &args, Some(&sitemap.url))?,
                Ok(None) => {}
                Err(error) => self.add(format_args!("cannot fetch {url}"), Err(error))?,
            }
        }
    }

    fn add(&mut self, place: impl Display, row: anyhow::Result<ListRow>) -> anyhow::Result<()> {
        self.batch_bytes += row.iter().flat_map(ListRow::values).map(str::len).sum::<usize>();
        match row.and_then(|row| (self.parse)(&row)) {
            Ok(item) => {
                self.status.get_or_insert(Status::Yes);
                self.batch.push(item);
            }
            Err(error) => {
                self.status = Some(Status::Failed);
                self.progress.suspend(|| terminal::error(format_args!("{place}: {error:#}")));
            }
        }
        if self.batch.len() == BATCH_ROWS || self.batch_bytes >= BATCH_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        self.batch_bytes = 0;
        if !self.batch.is_empty() {
            (self.take)(std::mem::take(&mut self.batch))?;
            self.progress.set_position(self.bytes_read.position());
        }
        Ok(())
    }
}

/// Only a link that starts with `/` is resolved. `example.com/a` more likely lacks its scheme than is relative.
fn resolve(link: &str, base: Option<&Url>) -> Option<String> {
    base.filter(|_| link.starts_with('/'))?.join(link).ok().map(String::from)
}

fn resolve_row(row: ListRow, base: Option<&Url>) -> ListRow {
    let resolved = row.get(ListField::Url).and_then(|link| resolve(link, base));
    resolved.map_or(row, |url| ListRow::of(ListField::Url, &url))
}
