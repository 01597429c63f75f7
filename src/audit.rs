//! What was the decision when a page was visited? Answered from the records, by the code that answers live.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::cache::{Document, Entry};
use crate::decide::{Decision, Files, Question, Reason, Verdict, grind, judge};
use crate::overrides::Overrides;
use crate::record::{Fetch, FileKind, Resource, Version};
use crate::robots::{Host, Target};
use crate::store::{Store, StoreError, Stored};
use crate::time::{Millis, Moment};

/// How many visits share a query.
const CHUNK: usize = 1000;
/// How much memory the parsed files of one audit may hold before they are dropped.
const MAX_HELD_BYTES: usize = 16 << 20;

/// A request that a crawler made.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    /// What it fetched.
    #[schema(example = "https://example.com/private")]
    pub url: String,
    /// When, in RFC 3339 with a zone.
    #[schema(example = "2026-03-03T09:00:00Z")]
    pub at: String,
    /// The `fetch_id` of the answer that the crawler was given. The visit is then judged by that record.
    pub fetch_id: Option<i64>,
}

/// The decision as it stood at a visit.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditResult {
    /// The decision.
    #[serde(flatten)]
    pub decision: Decision,
    /// The visit came sooner after the one before it, to the same host, than `crawl_delay_ms` permits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_soon: bool,
    /// With `too_soon`: the time between the two.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub gap_ms: Option<i64>,
}

impl AuditResult {
    /// The result for a visit that came `gap` milliseconds after the one before it to the same host.
    pub fn new(decision: Decision, gap: Option<i64>) -> Self {
        let gap_ms = gap.filter(|&gap| gap < decision.crawl_delay_ms.unwrap_or(0));
        Self { decision, too_soon: gap_ms.is_some(), gap_ms }
    }
}

/// A visit that can be looked up.
struct Case {
    place: usize,
    target: Target<'static>,
    at: Moment,
    fetch_id: Option<i64>,
}

/// Judges each visit by the records and overrides of its time. Nothing is fetched.
pub async fn audit(
    store: &Store,
    question: Question,
    visits: &[Visit],
    now: Moment,
) -> Result<Vec<AuditResult>, StoreError> {
    let mut decisions =
        vec![Decision::explained(Verdict::Unknown, Reason::Overloaded, "matching took too long"); visits.len()];
    let mut cases = Vec::with_capacity(visits.len());
    for (place, visit) in visits.iter().enumerate() {
        match Case::read(place, visit, now) {
            Ok(case) => cases.push(case),
            Err((reason, detail)) => decisions[place] = Decision::explained(Verdict::Unknown, reason, detail),
        }
    }
    cases.sort_by(|a, b| (a.target.host(), a.at).cmp(&(b.target.host(), b.at)));
    let gaps = gaps(cases.iter().map(|case| (case.target.host(), case.at, case.place)).collect(), visits.len());
    let times: Vec<(usize, Moment)> = cases.iter().map(|case| (case.place, case.at)).collect();

    let hosts: HashSet<&str> = cases.iter().flat_map(|case| Host::with_parents(case.target.host())).collect();
    let overrides = Arc::new(store.overrides_of(hosts).await?.iter().collect());
    let mut auditor =
        Auditor { store, question: question.into(), overrides, since: Instant::now(), held: Held::default() };
    while !cases.is_empty() {
        auditor.judge_all(cases.split_off(cases.len().saturating_sub(CHUNK)), &mut decisions).await?;
    }
    // Read last: pruning moves the horizon before it deletes.
    let horizon = store.horizon().await?;
    for (place, _) in times.into_iter().filter(|&(_, at)| at < horizon) {
        decisions[place] = no_record(format!("history before {horizon} has been pruned"));
    }

    Ok(decisions.into_iter().zip(gaps).map(|(decision, gap)| AuditResult::new(decision, gap)).collect())
}

/// For each of `count` places, the time since the visit before to the same host. A visit is a host, time and place.
pub fn gaps<Host: Ord + Copy>(mut visits: Vec<(Host, Moment, usize)>, count: usize) -> Vec<Option<Millis>> {
    visits.sort_unstable();
    let mut gaps = vec![None; count];
    for &[(host, earlier, _), (next_host, at, place)] in visits.array_windows() {
        gaps[place] = (host == next_host).then(|| at - earlier);
    }
    gaps
}

impl Case {
    fn read(place: usize, visit: &Visit, now: Moment) -> Result<Self, (Reason, String)> {
        let target = Target::parse(&visit.url).map_err(|error| (Reason::InvalidUrl, format!("url: {error}")))?;
        let at = visit.at.parse().and_then(|at: Moment| at.not_after(now));
        let at = at.map_err(|error| (Reason::InvalidVisit, format!("at: {error}")))?;
        Ok(Self { place, target: target.into_owned(), at, fetch_id: visit.fetch_id })
    }

    fn could_cite(&self, fetch: &Fetch) -> bool {
        fetch.resource.as_str() == self.target.origin() && !fetch.superseded && fetch.at.not_after(self.at).is_ok()
    }

    fn file(&self, kind: FileKind) -> (Resource, Moment) {
        (Resource::new(self.target.origin(), kind), self.at)
    }
}

struct Auditor<'s> {
    store: &'s Store,
    question: Arc<Question>,
    overrides: Arc<Overrides>,
    since: Instant,
    held: Held,
}

/// The files parsed lately, and the visits that wait to be judged by them.
#[derive(Default)]
struct Held {
    documents: HashMap<(FileKind, Version), Document>,
    bytes: usize,
    cases: Vec<(Case, Files)>,
}

impl Auditor<'_> {
    async fn judge_all(&mut self, cases: Vec<Case>, decisions: &mut [Decision]) -> Result<(), StoreError> {
        let wanted = |kind| cases.iter().map(|case| case.file(kind)).collect();
        let robots = self.store.in_force(wanted(FileKind::Robots)).await?;
        let mut tdmreps = match self.question.purpose {
            Some(purpose) if purpose.is_reservable() => {
                self.store.in_force(wanted(FileKind::Tdmrep)).await?.into_iter()
            }
            _ => Vec::new().into_iter(),
        };
        let ids: Vec<i64> = cases.iter().filter_map(|case| case.fetch_id).collect();
        let mut cited = if ids.is_empty() { Vec::new() } else { self.store.by_ids(ids).await? }.into_iter();

        for (case, in_force) in cases.into_iter().zip(robots) {
            let tdmrep = tdmreps.next().flatten();
            let robots = match case.fetch_id.map(|_| cited.next().flatten()) {
                None => in_force,
                // An answer that stood in during an outage is cited by its own id; the outage's record tells more.
                Some(Some(record)) if case.could_cite(&record.fetch) => in_force
                    .filter(|later| {
                        later.fetch.basis_id == case.fetch_id && later.standing().in_force(case.at).is_some()
                    })
                    .or(Some(record)),
                Some(_) => {
                    let detail = "fetch_id: it names no record of this origin's robots.txt that was current by then";
                    decisions[case.place] = Decision::explained(Verdict::Unknown, Reason::InvalidVisit, detail);
                    continue;
                }
            };
            let mut files = Files::default();
            for stored in [robots, tdmrep].into_iter().flatten() {
                files.set(stored.fetch.resource.kind(), Ok(self.entry(stored).await?));
            }
            self.held.cases.push((case, files));
            if self.held.bytes > MAX_HELD_BYTES {
                self.flush(decisions).await;
            }
            tokio::task::consume_budget().await;
        }
        self.flush(decisions).await;
        Ok(())
    }

    async fn entry(&mut self, stored: Stored) -> Result<Arc<Entry>, StoreError> {
        let (kind, standing, version) = (stored.fetch.resource.kind(), stored.standing(), stored.version());
        let document = match version.and_then(|version| self.held.documents.get(&(kind, version))) {
            Some(document) => document.clone(),
            None => {
                let document = Document::load(self.store, kind, version, stored.body).await?;
                self.held.bytes += document.size();
                self.held.documents.extend(version.map(|version| ((kind, version), document.clone())));
                document
            }
        };
        Ok(Arc::new(Entry { standing, document }))
    }

    async fn flush(&mut self, decisions: &mut [Decision]) {
        let (question, overrides) = (self.question.clone(), self.overrides.clone());
        let work = move |(case, files): (Case, Files)| {
            let decision = judge(&question, &case.target, &overrides, case.at, |kind| files.get(kind));
            let decision = decision
                .unwrap_or_else(|kind| no_record(format!("{} had not been fetched yet", case.file(kind).0.url())));
            match decision.reason {
                Reason::Pending => (case.place, no_record("the last record was over 30 days old")),
                _ => (case.place, decision),
            }
        };
        let cases = std::mem::take(&mut self.held).cases;
        for (place, decision) in grind(cases, self.since, |(case, files)| files.cost(&case.target), work).await {
            decisions[place] = decision;
        }
    }
}

fn no_record(detail: impl ToString) -> Decision {
    Decision::explained(Verdict::Unknown, Reason::NoRecord, detail)
}
