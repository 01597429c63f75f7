//! What was the decision when a page was visited? Answered from the records, by the code that answers live.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::slices::map_in_slices;
use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::formats::url::{Host, Target};
use crate::model::audit::{AuditResult, Visit, gaps};
use crate::model::decision::{Decision, Reason, Verdict};
use crate::model::document::{Document, KnownFile};
use crate::model::judge::{Caller, FileLookup, Judge, MissingFile, OriginFiles};
use crate::model::overrides::Overrides;
use crate::model::record::{FetchRecord, Version};
use crate::model::resource::{FileKind, Resource};
use crate::store::{RecordWithBody, Store, StoreError};

/// How many visits share a query.
const CHUNK: usize = 1000;
/// How much memory the parsed files of one audit may hold before they are dropped.
const MAX_HELD_BYTES: usize = 16 << 20;

/// A visit that can be looked up.
struct Case {
    place: usize,
    target: Target<'static>,
    at: Moment,
    fetch_id: Option<i64>,
}

impl Service {
    /// Judges each visit by the records and overrides of its time. Nothing is fetched.
    pub async fn audit(&self, caller: Caller, visits: &[Visit]) -> Result<Vec<AuditResult>, ServiceError> {
        Ok(audit(&self.store, caller, visits, self.clock.now()).await?)
    }
}

async fn audit(store: &Store, caller: Caller, visits: &[Visit], now: Moment) -> Result<Vec<AuditResult>, StoreError> {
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
    let mut auditor = Auditor { store, caller: caller.into(), overrides, since: Instant::now(), held: Held::default() };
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

impl Case {
    fn read(place: usize, visit: &Visit, now: Moment) -> Result<Self, (Reason, String)> {
        let target = Target::parse(&visit.url).map_err(|error| (Reason::InvalidUrl, format!("url: {error}")))?;
        let at = visit.at.parse().and_then(|at: Moment| at.not_after(now));
        let at = at.map_err(|error| (Reason::InvalidVisit, format!("at: {error}")))?;
        Ok(Self { place, target: target.into_owned(), at, fetch_id: visit.fetch_id })
    }

    fn could_cite(&self, fetch: &FetchRecord) -> bool {
        fetch.resource.as_str() == self.target.origin() && !fetch.superseded && fetch.at.not_after(self.at).is_ok()
    }

    fn file(&self, kind: FileKind) -> (Resource, Moment) {
        (Resource::new(self.target.origin(), kind), self.at)
    }
}

struct Auditor<'s> {
    store: &'s Store,
    caller: Arc<Caller>,
    overrides: Arc<Overrides>,
    since: Instant,
    held: Held,
}

/// The files parsed lately, and the visits that wait to be judged by them.
#[derive(Default)]
struct Held {
    documents: HashMap<(FileKind, Version), Document>,
    bytes: usize,
    cases: Vec<(Case, OriginFiles)>,
}

impl Auditor<'_> {
    async fn judge_all(&mut self, cases: Vec<Case>, decisions: &mut [Decision]) -> Result<(), StoreError> {
        let wanted = |kind| cases.iter().map(|case| case.file(kind)).collect();
        let robots = self.store.records_in_force(wanted(FileKind::Robots)).await?;
        let mut tdmreps = match self.caller.purpose {
            Some(purpose) if purpose.is_reservable() => {
                self.store.records_in_force(wanted(FileKind::Tdmrep)).await?.into_iter()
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
                        later.fetch.basis_id == case.fetch_id && later.state().usable_answer(case.at).is_some()
                    })
                    .or(Some(record)),
                Some(_) => {
                    let detail = "fetch_id: it names no record of this origin's robots.txt that was current by then";
                    decisions[case.place] = Decision::explained(Verdict::Unknown, Reason::InvalidVisit, detail);
                    continue;
                }
            };
            let mut files = OriginFiles::default();
            for stored in [robots, tdmrep].into_iter().flatten() {
                let kind = stored.fetch.resource.kind();
                *files.get_mut(kind) = FileLookup::Known(self.entry(stored).await?);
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

    async fn entry(&mut self, stored: RecordWithBody) -> Result<Arc<KnownFile>, StoreError> {
        let (kind, state, version) = (stored.fetch.resource.kind(), stored.state(), stored.version());
        let document = match version.and_then(|version| self.held.documents.get(&(kind, version))) {
            Some(document) => document.clone(),
            None => {
                let document = self.store.load_document(kind, version, stored.body).await?;
                self.held.bytes += document.size();
                self.held.documents.extend(version.map(|version| ((kind, version), document.clone())));
                document
            }
        };
        Ok(Arc::new(KnownFile { state, document }))
    }

    async fn flush(&mut self, decisions: &mut [Decision]) {
        let (caller, overrides) = (self.caller.clone(), self.overrides.clone());
        let work = move |(case, files): (Case, OriginFiles)| {
            let judge = Judge { caller: &caller, overrides: &overrides, now: case.at, is_behind: false };
            let decision = judge.decide(&case.target, &mut |kind| files.get(kind));
            let decision = decision.unwrap_or_else(|MissingFile(kind)| {
                no_record(format!("{} had not been fetched yet", case.file(kind).0.url()))
            });
            match decision.reason {
                Reason::Pending => (case.place, no_record("the last record was over 30 days old")),
                _ => (case.place, decision),
            }
        };
        let cases = std::mem::take(&mut self.held).cases;
        for (place, decision) in map_in_slices(cases, self.since, |(case, files)| files.cost(&case.target), work).await
        {
            decisions[place] = decision;
        }
    }
}

fn no_record(detail: impl ToString) -> Decision {
    Decision::explained(Verdict::Unknown, Reason::NoRecord, detail)
}
