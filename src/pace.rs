//! One pace per host for a whole fleet: permits, releases and pauses.

mod desk;
mod ledger;

use foldhash::HashMap;

pub use ledger::{Ledger, Released, Report, Turn};

use crate::cache::Setback;
use crate::decide::{Decision, Reason};
use crate::overrides::PaceNames;
use crate::robots::{Agent, Host};
use crate::store::{Batcher, Store, StoreError};
use crate::time::{Millis, Moment};
use desk::{Action, Done, Step};
use ledger::{Request, Ticket};

/// Grants and ends permits.
pub struct Pacer {
    store: Store,
    desk: Batcher<Vec<Step>, Vec<Done>>,
    default_delay: Millis,
}

impl Pacer {
    /// A pacer that leaves `default_delay` between requests to hosts that state none.
    pub fn new(store: Store, default_delay: Millis) -> Self {
        Self { desk: Batcher::spawn(&store, 5000, Vec::len, desk::carry_out), store, default_delay }
    }

    /// Gives a permit to each host's first allowed URL, if its turn has come, and defers every other allowed URL.
    pub async fn grant(&self, agent: &Agent, decisions: &mut [Decision], lease: Millis) {
        let (mut steps, mut step_of_host) = (Vec::new(), HashMap::<String, usize>::default());
        let mut asking = Vec::new();
        for decision in decisions.iter_mut() {
            let Some(terms) = decision.terms.take() else { continue };
            if terms.opens_in > 0 {
                *decision = decision.overruled(Decision::defer(Reason::OutsideVisitTime, terms.opens_in));
                continue;
            }
            let delay = decision.crawl_delay_ms.unwrap_or(self.default_delay);
            let PaceNames { current: host, others } = terms.names;
            let step = *step_of_host.entry(host.clone()).or_insert(steps.len());
            let first_of = (step == steps.len()).then(|| host.clone());
            if first_of.is_some() {
                let request = Request { agent: agent.name().to_owned(), pace: terms.pace, delay, lease };
                steps.push(Step { host, action: Action::Grant { request, others } });
            }
            asking.push((decision, step, first_of, delay));
        }
        let done = self.submit(steps).await;
        for (decision, step, first_of, delay) in asking {
            match (done[step], first_of) {
                (Done::Granted(Ticket { number, seal }, began), Some(host))
                    if let Some(left) = lease_left(lease, began.elapsed().as_millis() as Millis) =>
                {
                    (decision.permit, decision.lease_ms) = (Some(format!("{seal:x}-{number}@{host}")), Some(left));
                }
                (Done::Granted(..), _) => *decision = decision.overruled(Decision::defer(Reason::Paced, delay)),
                (Done::Refused(wait), _) => *decision = decision.overruled(Decision::defer(Reason::Paced, wait)),
                _ => *decision = decision.overruled(Setback::StoreUnavailable.into()),
            }
        }
    }

    /// Ends permits, and says what each release did. After a failure it is safe to send them all again.
    pub async fn release(
        &self,
        permits: impl IntoIterator<Item = (&str, Report)>,
    ) -> Result<Vec<Released>, StoreError> {
        let mut steps = Vec::new();
        let readable = permits.into_iter().map(|(permit, report)| {
            let step = read_permit(permit).map(|(host, ticket)| Step { host, action: Action::Release(ticket, report) });
            step.map(|step| steps.push(step)).is_some()
        });
        let readable: Vec<bool> = readable.collect();
        let mut done = self.submit(steps).await.into_iter();
        let outcomes = readable.into_iter().map(|is_readable| match is_readable.then(|| done.next()).flatten() {
            Some(Done::Released(outcome)) => Ok(outcome),
            Some(_) => Err(StoreError),
            None => Ok(Released::Unknown),
        });
        outcomes.collect()
    }

    /// A host's state, and the database's time.
    pub async fn ledger(&self, host: &str) -> Result<(Ledger, Moment), StoreError> {
        let (stored, now) = self.store.paces(vec![host.to_owned()]).await?;
        Ok((desk::read(&stored, host), now))
    }

    /// Forgets a host's permits, delays and pauses.
    pub async fn clear(&self, names: PaceNames) -> Result<(), StoreError> {
        let steps = names.others.into_iter().chain([names.current]).map(|host| Step { host, action: Action::Clear });
        self.submit(steps.collect())
            .await
            .iter()
            .all(|done| matches!(done, Done::Cleared))
            .then_some(())
            .ok_or(StoreError)
    }

    async fn submit(&self, steps: Vec<Step>) -> Vec<Done> {
        match steps.len() {
            0 => Vec::new(),
            count => self.desk.submit(steps).await.unwrap_or_else(|StoreError| vec![Done::Failed; count]),
        }
    }
}

/// What a caller may be promised of a lease whose commit took `lag`. After a long one, the next permit may be out.
fn lease_left(lease: Millis, lag: Millis) -> Option<Millis> {
    match (lease, lag) {
        (_, ..250) | (0, ..1000) => Some(lease),
        _ => Some(lease - lag).filter(|&left| left > 0),
    }
}

fn read_permit(permit: &str) -> Option<(String, Ticket)> {
    let (ticket, host) = permit.split_once('@')?;
    let (seal, number) = ticket.split_once('-')?;
    let ticket = Ticket { number: number.parse().ok()?, seal: u64::from_str_radix(seal, 16).ok()? };
    Host::parse(host.strip_prefix("*.").unwrap_or(host)).ok()?;
    Some((host.to_owned(), ticket))
}
