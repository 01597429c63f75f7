//! `robotsd history`: the records of fetches.

use clap::{Args, ValueHint};
use console::Color;
use serde::{Serialize, Serializer};

use super::client::Connection;
use super::table::Column::{Left, Right};
use super::table::{Cell, Table};
use super::{Status, terminal, values};
use crate::base::time::{DAY, Moment};
use crate::formats::url::{Host, Origin};
use crate::model::record::Outcome;
use crate::model::resource::FileKind;
use crate::service::history::FetchView;

/// Which records are meant. It serializes as the API's query.
#[derive(Args, Serialize)]
#[command(about = None, long_about = None)]
pub struct Filter {
    /// Any URL of a site. By default, all sites
    #[arg(value_parser = Origin::parse, group = "site", value_hint = ValueHint::Url)]
    #[serde(serialize_with = "origin")]
    url: Option<Origin>,

    /// Every scheme, port and kind of file of this host, with and without www.
    #[arg(long, value_parser = Host::parse, group = "site", value_hint = ValueHint::Hostname)]
    #[serde(serialize_with = "host")]
    host: Option<Host>,

    /// Only the files of this crawler: its own if it is or was listed, and otherwise the shared ones
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,

    /// Only the site's tdmrep.json
    #[arg(long, requires = "site")]
    #[serde(rename = "file", serialize_with = "file_kind")]
    tdmrep: bool,

    /// Only records from this time on: 2026-03-03T09:00:00Z, 2026-03-03, or 7d for a week ago
    #[arg(long, value_parser = values::past::<0>, value_name = "TIME")]
    since: Option<Moment>,

    /// Only records up to this time, or to the end of this date. A time in the future means now
    #[arg(long, value_parser = values::past::<{ DAY - 1 }>, value_name = "TIME")]
    until: Option<Moment>,

    /// Only records that are fetched, not_modified, absent, forbidden, unreachable or blocked
    #[arg(long, value_parser = values::variant::<Outcome>)]
    outcome: Option<Outcome>,
}

fn origin<S: Serializer>(origin: &Option<Origin>, serializer: S) -> Result<S::Ok, S::Error> {
    origin.as_ref().map(Origin::as_str).serialize(serializer)
}

fn host<S: Serializer>(host: &Option<Host>, serializer: S) -> Result<S::Ok, S::Error> {
    host.as_ref().map(Host::as_str).serialize(serializer)
}

fn file_kind<S: Serializer>(tdmrep: &bool, serializer: S) -> Result<S::Ok, S::Error> {
    tdmrep.then_some(FileKind::Tdmrep).serialize(serializer)
}

#[derive(Args)]
pub struct History {
    #[command(flatten)]
    filter: Filter,

    /// How many records to list
    #[arg(short = 'n', long, default_value = "20", value_parser = clap::value_parser!(u32).range(1..), value_name = "COUNT")]
    limit: u32,

    /// List every record
    #[arg(long, conflicts_with = "limit")]
    all: bool,

    /// Print one JSON object for each record
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

impl History {
    pub fn run(self) -> anyhow::Result<Status> {
        let client = self.connection.open()?;
        let mut table =
            Table::new([Right("ID"), Left("TIME (UTC)"), Left("SITE"), Left("OUTCOME"), Right("HTTP"), Left("DETAIL")]);
        let limit = if self.all { usize::MAX } else { self.limit as usize };
        let mut found = 0;
        // One record past the limit tells that there are more.
        for page in client.pages::<FetchView>("/v1/fetches", &self.filter, limit.saturating_add(1)) {
            let page = page?;
            let records = page.iter().take(limit - found);
            let text: String =
                if self.json { records.map(terminal::json_line).collect() } else { table.render(records.map(row)) };
            terminal::print(text)?;
            found += page.len();
        }
        if found == 0 && !self.json {
            terminal::note("No fetch is on record.");
        } else if found > limit {
            terminal::note("There are older records; pass --limit or --all to see them.");
        }
        Ok(Status::Yes)
    }
}

fn row(record: &FetchView) -> [Cell; 6] {
    let color = match record.outcome {
        Outcome::Fetched => Some(Color::Green),
        Outcome::NotModified | Outcome::Absent => None,
        Outcome::Unreachable => Some(Color::Yellow),
        Outcome::Forbidden | Outcome::Blocked => Some(Color::Red),
    };
    let details = [
        record.crawler.as_ref().map(|crawler| format!("for {crawler}")),
        (record.file != FileKind::Robots).then(|| values::name(record.file)),
        (record.changed == Some(true)).then(|| "changed".into()),
        record.sha256.as_ref().map(|sha256| format!("sha256 {sha256:.12}")),
        record.details.error.clone(),
        record.details.redirects.last().map(|last| format!("redirected to {}", crate::base::quote::excerpt(&last.url))),
        record.truncated.then(|| "cut at 2 MiB".into()),
        record.superseded.then(|| "superseded".into()),
    ];
    [
        Cell::new(record.id),
        Cell::new(values::clock(record.fetched_at)),
        Cell::new(&record.origin),
        Cell::new(values::name(record.outcome)).colored(color),
        Cell::optional(record.status),
        Cell::new(details.into_iter().flatten().collect::<Vec<_>>().join("; ")),
    ]
}
