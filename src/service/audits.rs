//! What was the decision when a page was visited? Answered from the records, by the code that answers live.

mod case;
mod judging;
mod records;

use std::sync::Arc;

use foldhash::HashSet;

use super::{Service, ServiceError};
use crate::base::offload;
use crate::formats::url::Host;
use crate::model::audit::{AuditResult, Visit, gaps};
use crate::model::decision::{Decision, Reason, Verdict};
use crate::model::judge::Caller;
use crate::model::overrides::Overrides;
use case::Case;
use judging::Judging;

/// How many visits share a query.
const CHUNK: usize = 1000;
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

        let mut judging = Judging::new(&self.store, self.overrides_over_time(&cases).await?);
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

        let gaps = gaps(cases.iter().map(|case| (case.target.host(), case.at, case.place)).collect(), visits.len());
        Ok(results.into_iter().zip(gaps).map(|(result, gap)| result.with_gap(gap)).collect())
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
