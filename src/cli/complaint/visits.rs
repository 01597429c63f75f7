//! The permits for a site, as the archive's list of visits.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Context;
use reqwest::Method;
use serde::Serialize;

use super::archive::Archive;
use crate::base::time::Moment;
use crate::cli::client::Client;
use crate::cli::export::Download;
use crate::cli::period::Period;
use crate::cli::{permits, spreadsheet};
use crate::formats::usage::Purpose;
use crate::service::history::Format;
use crate::service::permit_history::PermitRecordView;

const NO_SPOOL: &str = "cannot write a temporary file; check TMPDIR";

pub struct Visits {
    /// The end of the period, or the time of the export if that is earlier.
    pub whole_until: Moment,
    pub by_agent: BTreeMap<String, AgentVisits>,
}

pub struct AgentVisits {
    pub count: u64,
    pub first: Moment,
    pub last: Moment,
}

/// A line of `visits.csv`.
#[derive(Serialize)]
struct VisitLine {
    /// It comes first, where its quotes hold even in a spreadsheet that splits lines at semicolons.
    url: String,
    at: Moment,
    agent: String,
    purpose: Option<Purpose>,
    outcome: String,
    bytes: Option<i64>,
    fetch_id: Option<i64>,
    override_id: Option<i64>,
    delay_ms: i64,
}

const CSV_HEADER: &str = "url,at,agent,purpose,outcome,bytes,fetch_id,override_id,delay_ms\n";

/// Adds `visits.jsonl` and `visits.csv`. Both wait on disk, since there can be millions.
pub fn add(archive: &mut Archive, client: &Client, host: &str, period: Period) -> anyhow::Result<Visits> {
    let request = client.request(Method::GET, "/v1/permits/export").query(&[("host", host)]).query(&period);
    let download = Download::start(client, request, Format::Jsonl)?;
    let whole_until = download.whole_until.ok_or_else(|| client.not_robotsd("an export without an end"))?;
    let mut visits = Visits { whole_until, by_agent: BTreeMap::new() };

    let mut json_file = tempfile::tempfile().context(NO_SPOOL)?;
    let mut csv_file = tempfile::tempfile().context(NO_SPOOL)?;
    csv_file.write_all(CSV_HEADER.as_bytes()).context(NO_SPOOL)?;
    let mut csv = spreadsheet::writer(&csv_file);
    download.read(|lines| {
        for permit in serde_json::Deserializer::from_slice(lines).into_iter::<PermitRecordView>() {
            let permit = permit.map_err(|_| client.not_robotsd("an unknown reply"))?;
            visits.count(&permit);
            csv.serialize(VisitLine::new(&permit)).context(NO_SPOOL)?;
        }
        json_file.write_all(lines).context(NO_SPOOL)
    })?;
    csv.flush().context(NO_SPOOL)?;
    archive.add_file("visits.csv", &csv_file)?;
    archive.add_file("visits.jsonl", &json_file)?;
    Ok(visits)
}

impl Visits {
    fn count(&mut self, permit: &PermitRecordView) {
        let at = permit.granted_at;
        let visits = self.by_agent.entry(permit.agent.clone()).or_insert(AgentVisits { count: 0, first: at, last: at });
        visits.count += 1;
        visits.last = at;
    }

    pub fn total(&self) -> u64 {
        self.by_agent.values().map(|visits| visits.count).sum()
    }
}

impl VisitLine {
    fn new(permit: &PermitRecordView) -> Self {
        Self {
            url: spreadsheet::text(&permit.url),
            at: permit.granted_at,
            agent: spreadsheet::text(&permit.agent),
            purpose: permit.purpose,
            outcome: permits::outcome(permit),
            bytes: permit.bytes,
            fetch_id: permit.fetch_id,
            override_id: permit.override_id,
            delay_ms: permit.delay_ms,
        }
    }
}
