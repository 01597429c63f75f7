//! Applies the steps of all callers to the ledgers, many to a transaction.

use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use crate::base::time::{Millis, Moment};
use crate::model::pace::{Ledger, Released, Report, Request, Ticket};
use crate::store::{PaceRow, Store, StoreError};

/// Each round loses only to a replica that got its own work done, so this is reached only in a fault.
const MAX_ROUNDS: usize = 64;

/// One thing to do to the ledger of `host`.
#[derive(Debug)]
pub(super) struct Step {
    pub host: String,
    pub action: Action,
}

#[derive(Debug)]
pub(super) enum Action {
    /// The ledgers of `others` are only read: their permits and pauses hold the grant up too.
    Grant {
        request: Request,
        others: Vec<String>,
    },
    Release(Ticket, Report),
    Clear,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Done {
    /// With the time at which its lease began.
    Granted(Ticket, Instant),
    Refused(Millis),
    Released(Released),
    Cleared,
    /// The database failed.
    Failed,
}

/// Carries out the steps of several callers. Steps that lose a race with another replica are tried again.
pub(super) async fn carry_out(store: Store, callers: Vec<Vec<Step>>) -> Result<Vec<Vec<Done>>, StoreError> {
    let counts: Vec<usize> = callers.iter().map(Vec::len).collect();
    let steps: Arc<[Step]> = callers.into_iter().flatten().collect();
    let mut done = vec![Done::Failed; steps.len()];
    let mut open: Vec<usize> = (0..steps.len()).collect();
    for _ in 0..MAX_ROUNDS {
        let hosts: HashSet<&String> = open.iter().flat_map(|&at| steps[at].hosts()).collect();
        let (all, these) = (steps.clone(), open.clone());
        let change = move |(stored, now)| apply(these.iter().map(|&at| &all[at]), &stored, now);
        let Ok((results, lost)) = store.change_paces(hosts.into_iter().cloned().collect(), change).await else { break };
        for (&at, result) in open.iter().zip(results).filter(|(at, _)| !lost.contains(&steps[**at].host)) {
            done[at] = result;
        }
        open.retain(|&at| lost.contains(&steps[at].host));
        if open.is_empty() {
            break;
        }
    }
    let mut done = done.into_iter();
    Ok(counts.into_iter().map(|count| done.by_ref().take(count).collect()).collect())
}

impl Step {
    fn hosts(&self) -> impl Iterator<Item = &String> {
        let others = if let Action::Grant { others, .. } = &self.action { &others[..] } else { &[] };
        std::iter::once(&self.host).chain(others)
    }
}

/// The rows to write, and the result of each step.
fn apply<'s>(
    steps: impl Iterator<Item = &'s Step>,
    stored: &HashMap<String, String>,
    now: Moment,
) -> (Vec<PaceRow>, Vec<Done>) {
    let mut ledgers = HashMap::<&str, (Ledger, bool)>::default();
    let (mut results, began) = (Vec::new(), Instant::now());
    for step in steps {
        let held_up = |request, other: &String| match ledgers.get(other.as_str()) {
            Some((ledger, _)) => ledger.wait(request, now),
            None => read(stored, other).wait(request, now),
        };
        let held_up = match &step.action {
            Action::Grant { request, others } => others.iter().filter_map(|other| held_up(request, other)).max(),
            _ => None,
        };
        let (ledger, changed) = ledgers.entry(&step.host).or_insert_with(|| (read(stored, &step.host), false));
        let done = match &step.action {
            Action::Grant { request, .. } => held_up
                .map_or_else(|| ledger.grant(request, now, fastrand::u64(..)), Err)
                .map_or_else(Done::Refused, |ticket| Done::Granted(ticket, began)),
            Action::Release(ticket, report) => Done::Released(ledger.release(*ticket, report, now)),
            Action::Clear => {
                *ledger = Ledger::default();
                Done::Cleared
            }
        };
        *changed |= !matches!(done, Done::Refused(_) | Done::Released(Released::Unknown | Released::Repeated));
        results.push(done);
    }
    let rows = ledgers.into_iter().filter(|(_, (_, changed))| *changed).map(|(host, (ledger, _))| PaceRow {
        host: host.to_owned(),
        idle_at: ledger.idle_at(),
        ledger: serde_json::to_string(&ledger).expect("a ledger is plain data"),
    });
    (rows.collect(), results)
}

pub(super) fn read(stored: &HashMap<String, String>, host: &str) -> Ledger {
    stored.get(host).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}
