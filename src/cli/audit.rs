//! `robotsd audit`: the decisions as they stood at past visits.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, Seek, Write};

use anyhow::{Context, anyhow};
use clap::{Args, ValueHint};
use foldhash::HashMap;
use indicatif::HumanCount;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::agent_args::AgentArgs;
use super::answers::{Answer, Answers, RowStatus, why};
use super::client::Connection;
use super::list::{List, ListArgs, ListField, ListKind, ListRow};
use super::progress::Progress;
use super::table::{Cell, Column};
use super::{Status, values};
use crate::base::time::Moment;
use crate::formats::robots::Agent;
use crate::formats::url::Target;
use crate::model::audit::{AuditResult, Visit, gaps};

const COLUMNS: [Column; 5] =
    [Column::Left("VERDICT"), Column::Left("URL"), Column::Left("TIME"), Column::Right("FETCH"), Column::Left("WHY")];

const NO_TIME: &str = "the visit has no time; add one like 2026-03-03T09:00:00Z after a comma, or pass --at";

#[derive(Args)]
#[command(after_help = "Exit code: 0 all allowed, 1 some denied or too soon, 3 some deferred or unknown, \
    2 an error or a bad line.")]
pub struct Audit {
    /// Visits like https://example.com/a,2026-03-03T09:00:00Z, crawl logs, or tables of url, at and optionally agent
    /// and fetch_id. By default, or as -, standard input
    #[arg(value_name = "VISIT|FILE", value_hint = ValueHint::FilePath)]
    visits: Vec<OsString>,

    #[command(flatten)]
    agent: AgentArgs,

    #[command(flatten)]
    list: ListArgs,

    /// Take plain URLs, and judge each at this time
    #[arg(long, value_parser = values::past::<0>, value_name = "TIME")]
    at: Option<Moment>,

    /// The zone of times that name none, such as UTC or Europe/Berlin
    #[arg(long, value_parser = TimeZone::get, conflicts_with = "at")]
    zone: Option<TimeZone>,

    /// Print one JSON object for each visit
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct AuditBody<'a> {
    #[serde(flatten)]
    agent: &'a AgentArgs,
    visits: &'a [Visit],
}

#[derive(Serialize)]
struct AuditedVisit {
    url: String,
    at: String,
    /// Present if the list gives the visit another agent than `--agent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(flatten)]
    result: AuditResult,
}

/// The visits wait on disk until all are read, since the one just before any of them may come last.
struct Spool {
    batches: File,
    hosts: HashMap<String, usize>,
    /// The number of the host, the time and the place in the input.
    times: Vec<(usize, Moment, usize)>,
}

impl Audit {
    pub fn run(self) -> anyhow::Result<Status> {
        let caller = self.agent.caller()?;
        let client = self.connection.open()?;
        let (Spool { mut batches, times, .. }, reading) = self.read(&caller.agent)?;
        let count = times.len();
        let progress = Progress::new(Some(count as u64));
        // URLs that share a made-up time did not come too soon.
        let mut gaps = self.at.is_none().then(|| gaps(times, count)).into_iter().flatten();
        let mut answers = Answers::new(COLUMNS, self.json);

        batches.rewind()?;
        for visits in serde_json::Deserializer::from_reader(BufReader::new(batches)).into_iter::<Vec<Visit>>() {
            let visits = visits?;
            let results =
                client.batch("/v1/audits", &AuditBody { agent: &self.agent, visits: &visits }, visits.len())?;
            progress.inc(visits.len() as u64);
            let line = |(Visit { url, at, agent, .. }, result): (Visit, AuditResult)| {
                // The service sees only the gaps within one batch.
                AuditedVisit { url, at, agent, result: result.with_gap(gaps.next().flatten()) }
            };
            answers.print(visits.into_iter().zip(results).map(line), &progress)?;
        }
        drop(progress);
        Ok(answers.finish().max(reading))
    }

    fn read(&self, default_agent: &Agent) -> anyhow::Result<(Spool, Status)> {
        let kind = if self.at.is_some() { ListKind::Urls } else { ListKind::Visits };
        let list = List::of_arguments(kind, &self.list, &self.visits).or_stdin()?;
        let batches = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        let mut spool = Spool { batches, hosts: HashMap::default(), times: Vec::new() };
        let progress = list.progress();
        let reading = list.read(
            &progress,
            |row| self.parse_visit(row, default_agent),
            |parsed| spool.add(parsed).map(|count| progress.set_message(format!("{} read", HumanCount(count)))),
        )?;
        Ok((spool, reading))
    }

    fn parse_visit(&self, row: &ListRow, default_agent: &Agent) -> anyhow::Result<ParsedVisit> {
        let url = row.get(ListField::Url).unwrap_or_default().to_owned();
        let host = Target::parse(&url)?.host().to_owned();
        let at = match self.at {
            Some(at) => at,
            None => self.time(row.get(ListField::At).context(NO_TIME)?)?,
        };
        let at = at.not_after(Moment::now())?;
        let fetch_id = match row.get(ListField::FetchId) {
            Some("-") => None,
            _ => values::whole_number(row, ListField::FetchId)?,
        };
        // A visit that names an agent loses `--fallback`, so one by the agent of `--agent` names none.
        let agent = row.get(ListField::Agent).filter(|name| *name != "-").map(Agent::parse).transpose()?;
        let agent = agent.filter(|agent| agent.name() != default_agent.name()).map(|agent| agent.name().to_owned());
        Ok(ParsedVisit { host, at, visit: Visit { url, at: at.to_string(), agent, fetch_id } })
    }

    fn time(&self, text: &str) -> anyhow::Result<Moment> {
        let text = text.strip_suffix(" UTC").map_or(text.to_owned(), |local| format!("{local}Z"));
        if let Ok(moment) = text.parse() {
            return Ok(moment);
        }
        let shown = crate::base::quote::excerpt(&text);
        // A date alone would be read as its midnight.
        let local = text.parse::<DateTime>().ok().filter(|_| text.contains(':'));
        let local =
            local.with_context(|| format!("the time `{shown}` is unreadable; write it like 2026-03-03T09:00:00Z"))?;
        let zone =
            self.zone.as_ref().with_context(|| format!("the time `{shown}` has no zone; pass --zone, such as UTC"))?;
        let time = zone.to_ambiguous_timestamp(local).unambiguous();
        let time = time.map_err(|_| anyhow!("the clocks changed at `{shown}`; write it with its offset"))?;
        Ok(Moment(time.as_millisecond()))
    }
}

/// A visit that can be judged.
struct ParsedVisit {
    host: String,
    at: Moment,
    visit: Visit,
}

impl Spool {
    /// Adds a batch, and gives the count of all visits.
    fn add(&mut self, parsed: Vec<ParsedVisit>) -> anyhow::Result<u64> {
        let mut visits = Vec::with_capacity(parsed.len());
        for ParsedVisit { host, at, visit } in parsed {
            let known = self.hosts.len();
            let host_number = *self.hosts.entry(host).or_insert(known);
            self.times.push((host_number, at, self.times.len()));
            visits.push(visit);
        }
        self.batches.write_all(&serde_json::to_vec(&visits)?).context("cannot write a temporary file; check TMPDIR")?;
        Ok(self.times.len() as u64)
    }
}

impl Answer<5> for AuditedVisit {
    fn status(&self) -> RowStatus {
        let AuditResult { decision, too_soon, .. } = &self.result;
        if decision.allowed && *too_soon { RowStatus::TooSoon } else { decision.verdict.into() }
    }

    fn cells(&self) -> [Cell; 5] {
        let AuditResult { decision, gap_ms, replaced_fetch_id, .. } = &self.result;
        let reasons = [
            Some(why(decision)),
            self.agent.as_ref().map(|agent| format!("as {agent}")),
            replaced_fetch_id.map(|id| format!("fetch {id} had been replaced")),
            gap_ms.map(|gap| format!("only {} after the last", values::length(gap))),
        ];
        let why = Cell::new(reasons.into_iter().flatten().collect::<Vec<_>>().join("; "));
        [self.status().cell(), Cell::new(&self.url), Cell::new(&self.at), Cell::optional(decision.fetch_id), why]
    }
}
