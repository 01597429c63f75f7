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
use serde::{Deserialize, Serialize};

use super::agent_args::AgentArgs;
use super::answers::{Answer, Answers, RowStatus, why};
use super::client::{Client, Connection};
use super::list::{List, ListArgs, ListField, ListKind, ListRow};
use super::progress::Progress;
use super::table::{Cell, Column};
use super::{Status, terminal, values};
use crate::base::time::Moment;
use crate::formats::robots::Agent;
use crate::formats::url::{Host, Target};
use crate::model::audit::{AuditResult, PacedVisit, Visit, gaps};

const COLUMNS: [Column; 5] =
    [Column::Left("VERDICT"), Column::Left("URL"), Column::Left("TIME"), Column::Right("FETCH"), Column::Left("WHY")];

const NO_TIME: &str = "the visit has no time; add one like 2026-03-03T09:00:00Z after a comma, or pass --at";

#[derive(Args)]
#[command(after_help = "Exit code: 0 all allowed, 1 some denied, too soon or without a required permit, \
    3 some deferred or unknown, 2 an error or a bad line.")]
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

    /// Count a visit without a permit as a breach, and one whose permits are not on record as unknown
    #[arg(long, conflicts_with = "at")]
    require_permits: bool,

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
    #[serde(skip)]
    needs_permit: bool,
}

/// Visits, and the service's result for each.
#[derive(Serialize, Deserialize)]
struct JudgedBatch {
    visits: Vec<Visit>,
    results: Vec<AuditResult>,
}

/// The results wait on disk until all visits are judged, since the one just before any of them may come last.
struct Spool {
    batches: File,
    /// A number for each host or shared pace, which takes less memory than its name.
    pace_numbers: HashMap<String, usize>,
    times: Vec<PacedVisit<usize>>,
}

impl Audit {
    pub fn run(self) -> anyhow::Result<Status> {
        let caller = self.agent.caller()?;
        let client = self.connection.open()?;
        let batches = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        let mut spool = Spool { batches, pace_numbers: HashMap::default(), times: Vec::new() };
        let reading = self.judge(&client, &caller.agent, &mut spool)?;
        Ok(self.print(spool)?.max(reading))
    }

    fn judge(&self, client: &Client, default_agent: &Agent, spool: &mut Spool) -> anyhow::Result<Status> {
        let kind = if self.at.is_some() { ListKind::Urls } else { ListKind::Visits };
        let list = List::of_arguments(kind, &self.list, &self.visits).or_stdin()?;
        let progress = list.progress();
        let judge_batch = |parsed: Vec<ParsedVisit>| {
            let visits: Vec<Visit> = parsed.iter().map(|parsed| parsed.visit.clone()).collect();
            let body = AuditBody { agent: &self.agent, visits: &visits };
            let results = client.batch("/v1/audits", &body, visits.len())?;
            spool.add(&parsed, &JudgedBatch { visits, results })?;
            progress.set_message(format!("{} judged", HumanCount(spool.times.len() as u64)));
            Ok(())
        };
        list.read(&progress, |row| self.parse_visit(row, default_agent), judge_batch)
    }

    fn print(&self, mut spool: Spool) -> anyhow::Result<Status> {
        let count = spool.times.len();
        // The service sees only the gaps within one batch. URLs that share a made-up time did not come too soon.
        let mut gaps = self.at.is_none().then(|| gaps(spool.times, count)).into_iter().flatten();
        let progress = Progress::new(Some(count as u64));
        let mut answers = Answers::new(COLUMNS, self.json);
        let mut off_record = 0;

        spool.batches.rewind()?;
        for batch in serde_json::Deserializer::from_reader(BufReader::new(spool.batches)).into_iter() {
            let JudgedBatch { visits, results } = batch?;
            off_record += results.iter().filter(|result| result.permitted.is_none()).count() as u64;
            progress.inc(visits.len() as u64);
            let line = |(visit, result): (Visit, AuditResult)| AuditedVisit {
                url: visit.url,
                at: visit.at,
                agent: visit.agent,
                result: result.with_gap(gaps.next().flatten()),
                needs_permit: self.require_permits,
            };
            answers.print(visits.into_iter().zip(results).map(line), &progress)?;
        }
        drop(progress);
        if self.require_permits && off_record > 0 {
            let visits = values::count(off_record, "visit");
            terminal::note(format_args!(
                "Permits are not on record for the time of {visits}; see ROBOTSD_PERMIT_RETENTION."
            ));
        }
        Ok(answers.finish())
    }

    fn parse_visit(&self, row: &ListRow, default_agent: &Agent) -> anyhow::Result<ParsedVisit> {
        let url = row.get(ListField::Url).unwrap_or_default().to_owned();
        let host = Host::without_www(Target::parse(&url)?.host()).to_owned();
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
    /// Without `www.`.
    host: String,
    at: Moment,
    visit: Visit,
}

impl Spool {
    fn add(&mut self, parsed: &[ParsedVisit], batch: &JudgedBatch) -> anyhow::Result<()> {
        for (visit, result) in parsed.iter().zip(&batch.results) {
            let name = result.shared_pace.as_ref().unwrap_or(&visit.host);
            let next_number = self.pace_numbers.len();
            let pace = *self.pace_numbers.entry(name.clone()).or_insert(next_number);
            self.times.push(PacedVisit { pace, at: visit.at, place: self.times.len() });
        }
        self.batches.write_all(&serde_json::to_vec(batch)?).context("cannot write a temporary file; check TMPDIR")
    }
}

impl Answer<5> for AuditedVisit {
    fn status(&self) -> RowStatus {
        let AuditResult { decision, too_soon, permitted, .. } = &self.result;
        match RowStatus::from(decision.verdict) {
            RowStatus::Denied => RowStatus::Denied,
            _ if self.needs_permit && *permitted == Some(false) => RowStatus::NoPermit,
            RowStatus::Allowed if *too_soon => RowStatus::TooSoon,
            RowStatus::Allowed if self.needs_permit && permitted.is_none() => RowStatus::Unknown,
            status => status,
        }
    }

    fn cells(&self) -> [Cell; 5] {
        let AuditResult { decision, gap_ms, replaced_fetch_id, permitted, shared_pace, .. } = &self.result;
        let pace = shared_pace.as_ref().map_or(String::new(), |pace| format!(" to {pace}"));
        let permit = match permitted {
            Some(true) => Some("had a permit"),
            Some(false) => Some("had no permit"),
            None => self.needs_permit.then_some("permits are not on record"),
        };
        let reasons = [
            Some(why(decision)),
            self.agent.as_ref().map(|agent| format!("as {agent}")),
            replaced_fetch_id.map(|id| format!("fetch {id} had been replaced")),
            gap_ms.map(|gap| format!("only {} after the last{pace}", values::length(gap))),
            permit.map(str::to_owned),
        ];
        let why = Cell::new(reasons.into_iter().flatten().collect::<Vec<_>>().join("; "));
        [self.status().cell(), Cell::new(&self.url), Cell::new(&self.at), Cell::optional(decision.fetch_id), why]
    }
}
