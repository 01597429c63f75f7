//! Applies the operations of many callers to the rows that one transaction has locked.

use foldhash::HashMap;

use super::event::{PermitDetails, PermitEvent};
use super::pause::FinishedVisit;
use super::queue::{Waiter, WaiterId};
use super::schedule::{Holder, Readiness};
use super::state::PaceState;
use super::terms::Terms;
use super::token::{PaceKeys, Permit};
use super::{MAX_LEASE, ReleaseOutcome, SiteResponse};
use crate::base::time::{Millis, Moment};

/// The shortest wait that is suggested while a permit is out or promised to a waiter.
const MIN_RETRY: Millis = 25;

#[derive(Debug)]
pub enum PaceOp {
    Ask(Box<Ask>),
    Release {
        permit: Permit,
        response: SiteResponse,
        key: Option<String>,
    },
    /// Makes a running lease last this long from now, within [`MAX_LEASE`] of its grant.
    Renew(Permit, Millis),
    /// Takes back a permit that never reached its caller.
    Void(Permit),
    /// Drops a caller that has stopped waiting.
    Leave(PaceKeys, WaiterId),
    Clear(PaceKeys),
}

#[derive(Debug)]
pub struct Ask {
    pub keys: PaceKeys,
    pub terms: Terms,
    pub lease: Millis,
    /// How long the permit may take to reach its caller. The host is booked for that much longer than the lease.
    pub delivery_time: Millis,
    pub details: PermitDetails,
    /// Present if the caller waits for its turn.
    pub ticket: Option<Ticket>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub id: WaiterId,
    /// When it first joined this queue, if it has.
    pub arrived_at: Option<Moment>,
    pub time_left: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PaceOpResult {
    Granted {
        permit: Permit,
        expired_leases: usize,
    },
    Wait(Wait),
    /// `paused_until` is present if this release began or lengthened a pause.
    Released {
        outcome: ReleaseOutcome,
        paused_until: Option<Moment>,
    },
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// The least time until a permit could be granted.
    pub retry_after: Millis,
    pub paused_until: Option<Moment>,
    /// Present if the caller is in the queue.
    pub queued_since: Option<Moment>,
}

impl PaceOp {
    pub fn keys(&self) -> &PaceKeys {
        match self {
            Self::Ask(ask) => &ask.keys,
            Self::Release { permit, .. } | Self::Renew(permit, _) | Self::Void(permit) => &permit.keys,
            Self::Leave(keys, _) | Self::Clear(keys) => keys,
        }
    }
}

pub struct LockedPaces {
    /// A host that has no row yet gets an entry when it is first needed.
    pub states: HashMap<String, PaceState>,
    pub events: Vec<PermitEvent>,
    /// The database's time after the rows were locked.
    pub now: Moment,
    /// A secret that no caller can predict.
    pub random: u128,
}

impl LockedPaces {
    pub fn apply(&mut self, op: &PaceOp) -> PaceOpResult {
        match op {
            PaceOp::Ask(ask) => return self.ask(ask),
            PaceOp::Release { permit, response, key } => return self.release(permit, response, key.as_deref()),
            PaceOp::Renew(permit, lease) => self.renew(permit, *lease),
            PaceOp::Void(permit) => self.void(permit),
            PaceOp::Leave(keys, id) => self.state(keys.widest()).queue.leave(*id),
            PaceOp::Clear(keys) => keys.all().for_each(|key| *self.state(key) = PaceState::default()),
        }
        PaceOpResult::Done
    }

    fn ask(&mut self, ask: &Ask) -> PaceOpResult {
        let now = self.now;
        let own = self.state(ask.keys.own()).readiness(&ask.terms, now);
        let widest = self.state(ask.keys.widest());
        let shared = widest.readiness(&ask.terms, now);
        let readiness = shared.and(own);
        let waiter_id = ask.ticket.map(|ticket| ticket.id);
        if readiness.is_ready(now) && !widest.is_promised_ahead_of(waiter_id, &ask.terms, now) {
            if let Some(id) = waiter_id {
                widest.queue.leave(id);
            }
            return self.grant(ask);
        }
        // The queue's row knows nothing of a permit or a pause from before the host joined a shared pace.
        let not_before = if readiness == shared { Moment::default() } else { own.earliest.max(now + MIN_RETRY) };
        let queued_since = ask.ticket.and_then(|ticket| self.queue_up(ask, ticket, readiness, not_before));
        let delay_left = readiness.earliest - now;
        let is_time_unknown = readiness.awaits_release || delay_left == 0;
        PaceOpResult::Wait(Wait {
            retry_after: if is_time_unknown { delay_left.max(MIN_RETRY) } else { delay_left },
            paused_until: ask.keys.all().filter_map(|key| self.state(key).pause.end_after(now)).max(),
            queued_since,
        })
    }

    /// Keeps a caller in the queue if its turn can come in time, and gives the time of its arrival.
    fn queue_up(&mut self, ask: &Ask, ticket: Ticket, readiness: Readiness, not_before: Moment) -> Option<Moment> {
        let now = self.now;
        let queue = &mut self.state(ask.keys.widest()).queue;
        if readiness.earliest >= now + ticket.time_left {
            queue.leave(ticket.id);
            return None;
        }
        let arrived_at = ticket.arrived_at.unwrap_or(now);
        let waiter = Waiter {
            id: ticket.id,
            agent: ask.details.agent.clone(),
            key: ask.details.key.clone(),
            arrived_at,
            seen_at: now,
            not_before,
            terms: ask.terms.clone(),
        };
        queue.join(waiter).then_some(arrived_at)
    }

    fn grant(&mut self, ask: &Ask) -> PaceOpResult {
        let now = self.now;
        let random = self.random;
        let permit = self.state(ask.keys.own()).issuer.issue(ask.keys.clone(), now, random);
        let id = permit.id();
        let holder = Holder {
            id,
            agent: ask.details.agent.clone(),
            key: ask.details.key.clone(),
            granted_at: now,
            ends_at: now + ask.delivery_time + ask.lease,
            is_leased: ask.lease > 0,
            terms: ask.terms.clone(),
        };
        if ask.keys.widest() != ask.keys.own() {
            self.state(ask.keys.widest()).schedule.book(holder.clone(), now);
        }
        let own = self.state(ask.keys.own());
        own.written_at = now;
        let expired_leases = own.schedule.book(holder, now);
        self.events.push(PermitEvent::Granted { id, granted_at: now, lease: ask.lease, details: ask.details.clone() });
        PaceOpResult::Granted { permit, expired_leases }
    }

    fn release(&mut self, permit: &Permit, response: &SiteResponse, key: Option<&str>) -> PaceOpResult {
        let id = permit.id();
        let own = self.state(permit.keys.own());
        if let Err(outcome) = own.issuer.take_back(permit, own.schedule.is_unreleased(id)) {
            return PaceOpResult::Released { outcome, paused_until: None };
        }
        let now = self.now;
        let mut outcome = ReleaseOutcome::Late;
        let mut paused_until = None;
        for row in permit.keys.all() {
            let state = self.state(row);
            if state.schedule.end(id, now) {
                outcome = ReleaseOutcome::Released;
            }
            let delay = state.schedule.latest_delay();
            if state.pause.note(&FinishedVisit { granted_at: permit.granted_at, response, key, delay }, now) {
                paused_until = paused_until.max(Some(state.pause.until));
            }
        }
        self.events.push(PermitEvent::Released {
            id,
            host: permit.keys.host().to_owned(),
            granted_at: permit.granted_at,
            released_at: now,
            status: response.status,
            failed: response.failed,
            bytes: response.bytes,
        });
        PaceOpResult::Released { outcome, paused_until }
    }

    fn renew(&mut self, permit: &Permit, lease: Millis) {
        let now = self.now;
        let id = permit.id();
        let end = (now + lease).min(permit.granted_at + MAX_LEASE);
        let mut is_renewed = false;
        for key in permit.keys.all() {
            is_renewed |= self.state(key).schedule.extend(id, end, now);
        }
        if is_renewed {
            let host = permit.keys.host().to_owned();
            self.events.push(PermitEvent::Renewed {
                id,
                host,
                granted_at: permit.granted_at,
                lease: end - permit.granted_at,
            });
        }
    }

    fn void(&mut self, permit: &Permit) {
        let id = permit.id();
        // A host that has been cleared since no longer knows the permit, but its record must still go.
        let _ = self.state(permit.keys.own()).issuer.take_back(permit, true);
        for key in permit.keys.all() {
            self.state(key).schedule.remove(id);
        }
        self.events.push(PermitEvent::Voided {
            id,
            host: permit.keys.host().to_owned(),
            granted_at: permit.granted_at,
        });
    }

    fn state(&mut self, key: &str) -> &mut PaceState {
        if !self.states.contains_key(key) {
            self.states.insert(key.to_owned(), PaceState::default());
        }
        self.states.get_mut(key).expect("it was just inserted")
    }
}
