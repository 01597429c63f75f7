//! One pace per host for a whole fleet: permits, releases and pauses.

mod batch;

use foldhash::HashMap;

use crate::base::time::{Millis, Moment};
use crate::formats::robots::Agent;
use crate::formats::url::Host;
use crate::model::decision::Unavailable;
use crate::model::decision::{Decision, Reason};
use crate::model::overrides::PaceNames;
use crate::model::pace::{Ledger, Released, Report, Request, Ticket};
use crate::model::permit::{Eligibility, PermitAnswer};
use crate::store::{Batcher, Store, StoreError};
use batch::{Action, Done, Step};

/// Grants and ends permits.
pub struct Pacer {
    store: Store,
    batch: Batcher<Vec<Step>, Vec<Done>>,
    default_delay: Millis,
}

impl Pacer {
    /// A pacer that leaves `default_delay` between requests to hosts that state none.
    pub fn new(store: Store, default_delay: Millis) -> Self {
        Self { batch: Batcher::spawn(&store, 5000, Vec::len, batch::carry_out), store, default_delay }
    }

    /// Gives a permit to each host's first allowed URL, if its turn has come, and defers every other allowed URL.
    pub async fn grant(&self, agent: &Agent, judged: Vec<Eligibility>, lease: Millis) -> Vec<PermitAnswer> {
        let mut steps = Vec::new();
        let mut step_of_host = HashMap::<String, usize>::default();
        for eligibility in &judged {
            let Eligibility::Eligible(asked) = eligibility else { continue };
            let PaceNames { current: host, others } = asked.names.clone();
            if *step_of_host.entry(host.clone()).or_insert(steps.len()) == steps.len() {
                let delay = asked.delay().unwrap_or(self.default_delay);
                let request = Request { agent: agent.name().to_owned(), pace: asked.pace.clone(), delay, lease };
                steps.push(Step { host, action: Action::Grant { request, others } });
            }
        }
        let done = self.submit(steps).await;
        let mut is_taken = vec![false; done.len()];
        let answer = |eligibility| {
            let asked = match eligibility {
                Eligibility::Eligible(asked) => asked,
                Eligibility::Refused(decision) => return PermitAnswer::Refused(decision),
            };
            let step = step_of_host[&asked.names.current];
            let is_first = !std::mem::replace(&mut is_taken[step], true);
            let delay = asked.delay().unwrap_or(self.default_delay);
            match done[step] {
                Done::Granted(Ticket { number, seal }, began)
                    if is_first && let Some(left) = lease_left(lease, began.elapsed().as_millis() as Millis) =>
                {
                    let permit = format!("{seal:x}-{number}@{}", asked.names.current);
                    asked.grant(permit, left)
                }
                Done::Granted(..) => asked.refuse(Decision::defer(Reason::Paced, delay)),
                Done::Refused(wait) => asked.refuse(Decision::defer(Reason::Paced, wait)),
                _ => asked.refuse(Unavailable::Store.into()),
            }
        };
        judged.into_iter().map(answer).collect()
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
        Ok((batch::read(&stored, host), now))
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
            count => self.batch.submit(steps).await.unwrap_or_else(|StoreError| vec![Done::Failed; count]),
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
