//! What was the decision when a page was visited? Answered from the records, by the code that answers live.

mod case;
mod judging;
mod listing;
mod records;

use std::sync::Arc;

use foldhash::HashSet;

use super::{PermitRetention, Service, ServiceError};
use crate::base::offload;
use crate::base::time::{Millis, SECOND};
use crate::formats::url::Host;
use crate::model::audit::{AuditResult, PacedVisit, Visit, gaps};
use crate::model::decision::{Decision, Reason, Verdict};
use crate::model::judge::Caller;
use crate::model::overrides::Overrides;
use crate::model::pace::PaceKeys;
use crate::store::PermitSearch;
use case::Case;
use judging::Judging;

/// How many visits share a query.
const CHUNK: usize = 1000;
/// How far a crawler's clock and log may be off the time of its permit.
const PERMIT_MARGIN: Millis = 5 * SECOND;
/// The cost of compiling one override, in the units of [`offload::CHEAP`].
const OVERRIDE_COST: usize = 1000;

impl Service {
    /// Judges each visit by the records and overrides of its time. Nothing is fetched.
    pub async fn audit(&self, caller: Caller, visits: &[Visit]) -> Result<Vec<AuditResult>, ServiceError> {
        let caller = Arc::new(caller);
        let now = self.clock.now();
        // This result stays for a visit that matching does not reach before its deadline.
        let mut results = vec![unknown(Reason::Overloaded, "matching took too long"); visits.len()];
        let mut cases = Vec::with_capacity(visits.len());
        for (place, visit) in visits.iter().enumerate() {
            match Case::read(place, visit, &caller, now) {
                Ok(case) => cases.push(case),
                Err(invalid) => results[place] = unknown(invalid.reason, invalid.detail),
            }
        }
        // Visits that need the same file then come together, and it is parsed once.
        cases.sort_by(|a, b| (a.target.host(), a.at).cmp(&(b.target.host(), b.at)));
        listing::note_listed(&self.store, &mut cases).await?;

        let overrides = self.overrides_over_time(&cases).await?;
        let paces_of =
            |case: &Case| self.pacer.keys(case.target.host(), overrides.shared_domain(case.target.host(), case.at));
        let paces: Vec<PaceKeys> = cases.iter().map(paces_of).collect();
        let mut judging = Judging::new(&self.store, overrides);
        for chunk in cases.chunks(CHUNK) {
            for (case, records) in chunk.iter().zip(records::find(&self.store, chunk).await?) {
                match records {
                    Ok(records) => judging.add(case.clone(), records, &mut results).await?,
                    Err(invalid) => results[case.place] = unknown(invalid.reason, invalid.detail),
                }
            }
            judging.flush(&mut results).await;
        }

        // Pruning raises this time before it deletes, so reading it last also covers what was deleted meanwhile.
        let pruned_before = self.store.pruned_before().await?;
        for case in cases.iter().filter(|case| case.at < pruned_before) {
            results[case.place] = unknown(Reason::NoRecord, format!("history before {pruned_before} has been pruned"));
        }

        self.note_permits(&cases, &mut results).await?;
        let mut paced_visits = Vec::with_capacity(cases.len());
        for (case, keys) in cases.iter().zip(&paces) {
            results[case.place].shared_pace = keys.shared().map(str::to_owned);
            paced_visits.push(PacedVisit { pace: keys.widest(), at: case.at, place: case.place });
        }
        let gaps = gaps(paced_visits, visits.len());
        Ok(results.into_iter().zip(gaps).map(|(result, gap)| result.with_gap(gap)).collect())
    }

    /// Sets `permitted` for the visits of the period whose permits are on record.
    async fn note_permits(&self, cases: &[Case], results: &mut [AuditResult]) -> Result<(), ServiceError> {
        // A database that is read-only or full may lack the latest records, but it can still judge the visits.
        if self.recorder.catch_up().await.is_err() {
            return Ok(());
        }
        let recorded_from = self.store.permits_from().await?;
        let is_recording = self.recorder.retention != PermitRetention::Off;
        let cases: Vec<&Case> = cases.iter().filter(|case| is_recording && case.at >= recorded_from).collect();
        for chunk in cases.chunks(CHUNK) {
            let search = |case: &&Case| PermitSearch {
                host: case.target.host().to_owned(),
                url: [case.target.origin(), case.target.path()].concat(),
                agent: case.caller.agent.name().to_owned(),
                at: case.at,
            };
            let found = self.store.had_permits(chunk.iter().map(search).collect(), PERMIT_MARGIN).await?;
            for (case, had_permit) in chunk.iter().zip(found) {
                results[case.place].permitted = Some(had_permit);
            }
        }
        Ok(())
    }

    /// Every override that was ever made for the visited hosts or their parents.
    async fn overrides_over_time(&self, cases: &[Case]) -> Result<Overrides, ServiceError> {
        let hosts: HashSet<&str> = cases.iter().flat_map(|case| Host::with_parents(case.target.host())).collect();
        let all = self.store.overrides_of(hosts).await?;
        Ok(offload::run(all.len() * OVERRIDE_COST, move || Overrides::over_time(&all)).await)
    }
}

fn unknown(reason: Reason, detail: impl ToString) -> AuditResult {
    Decision::explained(Verdict::Unknown, reason, detail).into()
}
