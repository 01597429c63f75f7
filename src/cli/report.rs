//! `robotsd report`: totals of permits and refusals.

mod chart;
pub mod overview;
mod page;
pub mod rows;

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::client::{Client, Connection};
use super::coverage::Coverage;
use super::period::{Period, PeriodArgs};
use super::permits::Selection;
use super::whole_file::{self, WholeFile, has_extension};
use super::{Status, terminal};
use crate::base::time::Moment;
use crate::model::totals::{ReportBy, ReportRow};

#[derive(Args)]
pub struct Report {
    /// What to give one row for
    #[arg(long, default_value = "host")]
    by: ReportBy,

    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    period: PeriodArgs,

    /// By default as the output's name ends, and otherwise a table
    #[arg(long)]
    format: Option<ReportFormat>,

    /// Short for --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// Write to this file, which appears only once it is whole. By default, standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum ReportFormat {
    Table,
    Csv,
    /// One object a line
    Json,
    /// One page with charts, which needs no other file
    Html,
}

/// The daily totals of a selection and a period, of which whole days count.
pub struct DailyTotals<'a> {
    pub client: &'a Client,
    pub selection: &'a Selection,
    pub period: Period,
}

#[derive(Serialize)]
struct TotalsQuery<'a> {
    by: ReportBy,
    #[serde(flatten)]
    selection: &'a Selection,
    since: Option<String>,
    until: Option<String>,
}

impl DailyTotals<'_> {
    /// Passes on the rows, a page at a time.
    fn read(&self, by: ReportBy, mut take: impl FnMut(Vec<ReportRow>) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let since = self.period.since.map(Moment::date);
        let until = self.period.until.map(Moment::date);
        let query = TotalsQuery { by, selection: self.selection, since, until };
        self.client.pages("/v1/report", &query, usize::MAX).try_for_each(|page| take(page?))
    }
}

impl Report {
    pub fn run(self) -> anyhow::Result<Status> {
        let period = self.period.read()?;
        let client = self.connection.open()?;
        let totals = DailyTotals { client: &client, selection: &self.selection, period };
        match whole_file::named(self.output.as_deref()) {
            Some(path) => {
                console::set_colors_enabled(false);
                let mut file = WholeFile::create(path)?;
                self.write(&totals, |text| file.write(text.as_bytes()))?;
                file.finish()?;
            }
            None => self.write(&totals, |text| terminal::print(text))?,
        }
        Ok(Status::Yes)
    }

    fn format(&self) -> ReportFormat {
        let ends_in = |extension: &str| has_extension(self.output.as_deref(), extension);
        match self.format {
            Some(format) => format,
            None if self.json || ends_in("json") || ends_in("jsonl") => ReportFormat::Json,
            None if ends_in("csv") => ReportFormat::Csv,
            None if ends_in("html") || ends_in("htm") => ReportFormat::Html,
            None => ReportFormat::Table,
        }
    }

    fn write(&self, totals: &DailyTotals, mut write: impl FnMut(&str) -> anyhow::Result<()>) -> anyhow::Result<()> {
        match self.format() {
            ReportFormat::Html => write(&page::render(totals, self.by)?.to_string())?,
            ReportFormat::Json => {
                totals.read(self.by, |page| write(&page.iter().map(terminal::json_line).collect::<String>()))?;
            }
            ReportFormat::Csv => {
                write(&rows::csv_header(self.by)?)?;
                totals.read(self.by, |page| write(&rows::csv(&page)?))?;
            }
            ReportFormat::Table => {
                let mut table = rows::table(self.by);
                let mut sum = ReportRow::new(self.by, "TOTAL".into());
                // The last page waits for the sum, which may widen its columns.
                let mut last_page = Vec::new();
                totals.read(self.by, |page| {
                    page.iter().for_each(|row| rows::add_to(&mut sum, row));
                    write(&table.render(last_page.iter().map(rows::cells)))?;
                    last_page = page;
                    Ok(())
                })?;
                write(&table.render(last_page.iter().chain([&sum]).map(rows::cells)))?;
            }
        }
        let coverage = Coverage::ask(totals.client)?;
        coverage.history_limit(totals.period).into_iter().chain(coverage.key_limit()).for_each(terminal::note);
        Ok(())
    }
}
