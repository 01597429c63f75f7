//! `robotsd complaint`: one archive with all that is on record about a site in a period.

mod archive;
mod files;
mod summary;
mod visits;

use std::cmp::Reverse;
use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::client::{Client, Connection};
use super::coverage::Coverage;
use super::period::{Period, PeriodArgs};
use super::permits::Selection;
use super::report::overview::Overview;
use super::report::{DailyTotals, rows};
use super::whole_file::WholeFile;
use super::{Status, terminal, values};
use crate::formats::url::Host;
use crate::model::overrides::Override;
use crate::model::totals::ReportBy;
use archive::Archive;
use summary::Summary;

#[derive(Args)]
pub struct Complaint {
    /// The site, such as example.com. Every scheme and port counts, with and without www.
    #[arg(value_parser = values::site, value_name = "DOMAIN", value_hint = ValueHint::Hostname)]
    host: String,

    #[command(flatten)]
    period: PeriodArgs,

    /// The zip archive, which appears only once it is whole. By default DOMAIN.zip
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

impl Complaint {
    pub fn run(self) -> anyhow::Result<Status> {
        let asked = self.period.read()?;
        let client = self.connection.open()?;
        let host = &self.host;
        let path = self.output.unwrap_or_else(|| format!("{}.zip", archive::file_name(host)).into());
        let file = WholeFile::create(&path)?;
        let mut archive = Archive::new(file.as_file());

        // The visits come first, so that every fetch that they cite is on record by the time the files are read.
        let visits = visits::add(&mut archive, &client, host, asked)?;
        let period = Period { until: Some(visits.whole_until), ..asked };
        let files = files::add(&mut archive, &client, host, period)?;
        let overrides = covering_overrides(&client, host, period)?;
        archive.add("overrides.jsonl", overrides.iter().map(terminal::json_line).collect::<String>())?;
        let selection = Selection { host: Some(host.clone()), ..Selection::default() };
        let overview = Overview::read(&DailyTotals { client: &client, selection: &selection, period })?;
        archive.add("daily-totals.csv", rows::csv_header(ReportBy::Day)? + &rows::csv(&overview.days)?)?;

        let coverage = Coverage::ask(&client)?;
        let limits = [coverage.permit_limit(period), coverage.history_limit(period), coverage.key_limit()];
        let limits = limits.into_iter().flatten().collect();
        let summary = Summary { host, since: period.since, visits, files, overrides, overview, limits };
        archive.add("summary.html", summary.render().to_string())?;
        archive.finish()?;
        file.finish()?;

        terminal::note(format_args!("Wrote {}: {}. Start with summary.html.", path.display(), summary.counts()));
        summary.limits.iter().for_each(terminal::note);
        Ok(Status::Yes)
    }
}

/// The overrides that covered the host or its `www.` name in the period or since, newest first.
fn covering_overrides(client: &Client, host: &str, period: Period) -> anyhow::Result<Vec<Override>> {
    let mut names = vec![host.to_owned()];
    if !Host::is_address(host) && host.contains('.') {
        names.push(format!("www.{host}"));
    }
    let mut overrides: Vec<Override> = Vec::new();
    for name in &names {
        for page in client.pages("/v1/overrides", &[("covers", name.as_str()), ("ended", "true")], usize::MAX) {
            overrides.extend(page?);
        }
    }
    overrides.retain(|made| made.end().is_none_or(|end| period.starts_before(end)));
    overrides.sort_by_key(|made| Reverse(made.id));
    overrides.dedup_by_key(|made| made.id);
    Ok(overrides)
}
