//! `robotsd permits`: the record of permits.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use console::Color;
use reqwest::Method;
use serde::Serialize;

use super::client::{Client, Connection};
use super::coverage::Coverage;
use super::period::{Period, PeriodArgs};
use super::table::Column::{Left, Right};
use super::table::{Cell, Table};
use super::{Status, export, terminal, values, whole_file};
use crate::service::history::Format;
use crate::service::permit_history::PermitRecordView;

/// Whose permits are meant. It serializes as the API's query.
#[derive(Args, Clone, Default, Serialize)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// Only this host, with and without www.
    #[arg(long, value_parser = values::site, value_hint = ValueHint::Hostname)]
    pub host: Option<String>,

    /// Only this crawler
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,

    /// Only the API key of this name
    #[arg(long, value_name = "NAME")]
    pub key: Option<String>,
}

#[derive(Serialize)]
struct PermitsQuery<'a> {
    #[serde(flatten)]
    selection: &'a Selection,
    #[serde(flatten)]
    period: Period,
}

#[derive(Args)]
pub struct Permits {
    #[command(flatten)]
    selection: Selection,

    #[command(flatten)]
    period: PeriodArgs,

    /// How many permits to list
    #[arg(short = 'n', long, default_value = "20", value_parser = clap::value_parser!(u32).range(1..), value_name = "COUNT")]
    limit: u32,

    /// List every permit
    #[arg(long, conflicts_with = "limit")]
    all: bool,

    /// Print one JSON object for each permit
    #[arg(long)]
    json: bool,

    /// Write every permit as JSON Lines, oldest first, and say up to when that is whole
    #[arg(long, conflicts_with = "limit")]
    export: bool,

    /// Export to this file, which appears only once it is whole
    #[arg(short, long, conflicts_with = "limit", value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    connection: Connection,
}

impl Permits {
    pub fn run(self) -> anyhow::Result<Status> {
        let query = PermitsQuery { selection: &self.selection, period: self.period.read()? };
        let client = self.connection.open()?;
        let mut has_reached_start = true;
        if self.export || self.output.is_some() {
            let request = client.request(Method::GET, "/v1/permits/export").query(&query);
            export::save(&client, request, Format::Jsonl, whole_file::named(self.output.as_deref()))?;
        } else {
            has_reached_start = self.list(&client, &query)?;
        }
        let coverage = Coverage::ask(&client)?;
        let permit_limit = coverage.permit_limit(query.period).filter(|_| has_reached_start);
        permit_limit.into_iter().chain(coverage.key_limit()).for_each(terminal::note);
        Ok(Status::Yes)
    }

    /// Says whether it listed them all.
    fn list(&self, client: &Client, query: &PermitsQuery) -> anyhow::Result<bool> {
        let mut table = Table::new([
            Left("GRANTED (UTC)"),
            Left("AGENT"),
            Left("KEY"),
            Left("OUTCOME"),
            Right("BYTES"),
            Right("FETCH"),
            Left("URL"),
        ]);
        let limit = if self.all { usize::MAX } else { self.limit as usize };
        let mut found = 0;
        // One permit past the limit tells that there are more.
        for page in client.pages::<PermitRecordView>("/v1/permits", query, limit.saturating_add(1)) {
            let page = page?;
            let permits = page.iter().take(limit - found);
            let text: String =
                if self.json { permits.map(terminal::json_line).collect() } else { table.render(permits.map(row)) };
            terminal::print(text)?;
            found += page.len();
        }
        if found == 0 && !self.json {
            terminal::note("No such permit is on record.");
        } else if found > limit {
            terminal::note("There are older permits; pass --limit or --all to see them.");
        }
        Ok(found <= limit)
    }
}

/// The site's status, or why there is none.
pub fn outcome(permit: &PermitRecordView) -> String {
    match permit.status {
        _ if permit.failed => "failed".into(),
        Some(status) => status.to_string(),
        None if permit.released => "released".into(),
        None if permit.ended_at.is_some() => "expired".into(),
        None => "out".into(),
    }
}

fn row(permit: &PermitRecordView) -> [Cell; 7] {
    let has_gone_wrong = permit.failed || permit.status.is_some_and(|status| status >= 400);
    [
        Cell::new(values::clock(permit.granted_at)),
        Cell::new(&permit.agent),
        Cell::optional(permit.key.as_ref()),
        Cell::new(outcome(permit)).colored(has_gone_wrong.then_some(Color::Yellow)),
        Cell::optional(permit.bytes),
        Cell::optional(permit.fetch_id),
        Cell::new(&permit.url),
    ]
}
