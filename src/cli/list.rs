//! Reads lists of URLs, visits or hosts as people save them, a batch at a time.

mod fields;
mod kind;
mod layout;
mod lines;

use std::ffi::OsString;
use std::fmt::Display;

use anyhow::{Context, anyhow, ensure};
use indicatif::ProgressBar;

pub use kind::Kind;
use layout::{Layout, Row};
use lines::{Line, Lines};

use super::input::Input;
use super::progress::Progress;
use super::{Status, terminal};

/// With [`lines::BUFFER_BYTES`], this keeps a batch within the service's limits.
const BATCH: usize = 4096;
/// How many lines above a header may be its title.
const MAX_TITLE_LINES: usize = 20;

enum Source {
    Argument(String),
    Input(Input),
}

/// Arguments and files, to be read as one list.
pub struct List {
    kind: Kind,
    sources: Vec<Source>,
}

impl List {
    /// An argument that names no file is a row. Without any, the list is standard input.
    pub fn of_arguments(kind: Kind, arguments: &[OsString]) -> anyhow::Result<Self> {
        if arguments.is_empty() {
            return Ok(Self::of_file(kind, Input::piped(&format!("{} or a file of them", kind.plural()))?));
        }
        let source = |argument: &OsString| match Input::from(argument.clone()) {
            Input::File(path) if !path.exists() => Source::Argument(argument.to_string_lossy().into()),
            input => Source::Input(input),
        };
        Ok(Self { kind, sources: arguments.iter().map(source).collect() })
    }

    pub fn of_file(kind: Kind, input: Input) -> Self {
        Self { kind, sources: vec![Source::Input(input)] }
    }

    /// The bar for [`Self::read`].
    pub fn progress(&self) -> Progress {
        let input = |source: &Source| if let Source::Input(input) = source { Some(input.clone()) } else { None };
        Progress::reading(&self.sources.iter().filter_map(input).collect::<Vec<_>>())
    }

    /// Parses the first `N` of the kind's columns in each row, and hands the items on in batches. A batch also ends
    /// where the input pauses. A bad row is reported and skipped, and makes the status a failure.
    pub fn read<T, const N: usize>(
        &self,
        progress: &Progress,
        parse: impl Fn([String; N]) -> anyhow::Result<T>,
        mut take: impl FnMut(Vec<T>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Status> {
        let mut reader = Reader {
            kind: self.kind,
            progress,
            parse: &parse,
            take: &mut take,
            bytes_read: ProgressBar::hidden(),
            batch: Vec::new(),
            status: None,
        };
        for (index, source) in self.sources.iter().enumerate() {
            match source {
                Source::Argument(text) => reader.argument(index + 1, text)?,
                Source::Input(input) => reader.flush().and_then(|()| reader.file(input))?,
            }
        }
        reader.flush()?;
        reader.status.with_context(|| format!("the input holds no {}", self.kind.plural()))
    }
}

/// Refuses a file whose every line would be bad, such as a workbook.
fn check_format(input: &Input, first_line: &str) -> anyhow::Result<()> {
    ensure!(!first_line.contains('\0'), "{input} is not a text file; save it as CSV in UTF-8");
    let after_bracket = first_line.trim().strip_prefix('[').map(str::trim_start);
    let is_array = after_bracket.is_some_and(|rest| rest.is_empty() || rest.starts_with(['{', '"']));
    ensure!(!is_array, "{input} is a JSON array; give one item a line, as `jq -c '.[]'` does");
    Ok(())
}

struct Reader<'a, T, const N: usize> {
    kind: Kind,
    progress: &'a Progress,
    parse: &'a dyn Fn([String; N]) -> anyhow::Result<T>,
    take: &'a mut dyn FnMut(Vec<T>) -> anyhow::Result<()>,
    /// The bar follows this once a batch is done.
    bytes_read: ProgressBar,
    batch: Vec<T>,
    /// Missing until there has been a row, good or bad.
    status: Option<Status>,
}

impl<T, const N: usize> Reader<'_, T, N> {
    fn argument(&mut self, number: usize, text: &str) -> anyhow::Result<()> {
        let cells = match self.kind {
            _ if !text.contains("://") => {
                Err(anyhow!("`{text}` is neither a file nor a URL that starts with http:// or https://"))
            }
            Kind::Urls => Ok(vec![text.trim().to_owned()]),
            kind => Layout::new(kind).cells(text),
        };
        match cells.and_then(|cells| self.item(cells)) {
            Ok(item) => self.push(item)?,
            Err(error) => self.report(format_args!("argument {number}"), &error),
        }
        Ok(())
    }

    fn file(&mut self, input: &Input) -> anyhow::Result<()> {
        let mut lines = Lines::new(input.open(&self.bytes_read)?);
        let mut layout = Layout::new(self.kind);
        // Bad lines at the top are held back, since a header below them would make them a title.
        let (mut bad_lines, mut is_top) = (Vec::new(), true);
        loop {
            if lines.would_wait() {
                self.flush()?;
            }
            let Some(Line { number, text }) = lines.next().with_context(|| input.unreadable())? else { break };
            let text =
                text.map(|text| layout.whole_row(text, &mut lines)).transpose().with_context(|| input.unreadable())?;
            if let (1, Some(text)) = (number, &text) {
                check_format(input, text)?;
            }
            let row = match text {
                Some(text) => layout.row(&text, is_top),
                None => Row::Cells(Err(anyhow!("the line is longer than the limit of 64 KiB"))),
            };
            match row {
                Row::Blank => {}
                Row::Header => bad_lines.clear(),
                Row::Cells(cells) => match cells.and_then(|cells| self.item(cells)) {
                    Ok(item) => self.push(item).map(|()| is_top = false)?,
                    Err(error) => bad_lines.push((number, error)),
                },
            }
            is_top &= bad_lines.len() <= MAX_TITLE_LINES;
            if !is_top {
                self.report_lines(input, &mut bad_lines);
            }
        }
        self.report_lines(input, &mut bad_lines);
        Ok(())
    }

    fn item(&self, cells: Vec<String>) -> anyhow::Result<T> {
        let is_damaged = cells.iter().any(|cell| cell.contains(char::REPLACEMENT_CHARACTER));
        ensure!(!is_damaged, "the text is not UTF-8; save it as UTF-8");
        let mut cells = cells.into_iter();
        (self.parse)(std::array::from_fn(|_| cells.next().unwrap_or_default()))
    }

    fn push(&mut self, item: T) -> anyhow::Result<()> {
        self.status.get_or_insert(Status::Yes);
        self.batch.push(item);
        if self.batch.len() == BATCH { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        if !self.batch.is_empty() {
            (self.take)(std::mem::take(&mut self.batch))?;
            self.progress.set_position(self.bytes_read.position());
        }
        Ok(())
    }

    fn report_lines(&mut self, input: &Input, bad_lines: &mut Vec<(u64, anyhow::Error)>) {
        for (number, error) in bad_lines.drain(..) {
            self.report(format_args!("{input}:{number}"), &error);
        }
    }

    fn report(&mut self, place: impl Display, error: &anyhow::Error) {
        self.status = Some(Status::Failed);
        self.progress.suspend(|| terminal::error(format_args!("{place}: {error}")));
    }
}
