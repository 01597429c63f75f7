//! The pacing state of one host, or of a domain whose hosts count as one.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::pause::Pause;
use super::queue::{Queue, Waiter, WaiterId};
use super::schedule::{Holder, Readiness, Schedule};
use super::terms::{Terms, TermsSource};
use super::token::Issuer;
use super::{AsNumber, DEFAULT_LEASE, is_default};
use crate::base::time::{HOUR, Millis, Moment, SECOND};

/// How long state is kept after it last held anyone up.
pub(super) const KEEP_IDLE_FOR: Millis = HOUR;

/// The bounds on how soon a waiter asks again whether a permit on another replica has been released.
const MIN_POLL: Millis = 2;
const MAX_POLL: Millis = 100;

/// A row as the store holds it.
#[derive(Clone, Debug)]
pub struct StoredPace {
    pub key: String,
    pub json: String,
    /// A copy of what the JSON says, for lists and for when the JSON is damaged.
    pub paused_until: Moment,
}

/// Its JSON form is stored, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PaceState {
    pub issuer: Issuer,
    pub schedule: Schedule,
    #[serde(skip_serializing_if = "is_default")]
    pub pause: Pause,
    #[serde(skip_serializing_if = "is_default")]
    pub queue: Queue,
    #[serde(with = "AsNumber")]
    pub written_at: Moment,
}

impl PaceState {
    /// Reads a row. If the database's clock has been set back since it was written, no time is taken to have passed.
    pub fn read(stored: &StoredPace, now: Moment) -> Result<Self, serde_json::Error> {
        let mut state: Self = serde_json::from_str(&stored.json)?;
        let step = state.written_at - now;
        if step > SECOND {
            state.schedule.move_back(step);
            state.pause.until = (state.pause.until - step).max(Moment::default());
            state.queue = Queue::default();
            state.written_at = now;
        }
        Ok(state)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("the state is plain data")
    }

    /// What stands in for a row that cannot be read: its pause, and a permit that has just been given.
    pub fn after_damage(stored: &StoredPace, now: Moment) -> Self {
        let source = TermsSource { addressed_as: "*".into(), ..TermsSource::default() };
        let holder = Holder {
            id: 0,
            agent: "unknown".into(),
            key: None,
            granted_at: now,
            ends_at: now + DEFAULT_LEASE,
            is_leased: false,
            // With the longest delay, each caller waits for its own.
            terms: Terms::new(&source, KEEP_IDLE_FOR, false),
        };
        let mut state = Self::default();
        state.pause.until = stored.paused_until;
        state.schedule.book(holder, now);
        state
    }

    /// How soon the permits and the pause let a caller have one, whoever else waits.
    pub fn readiness(&self, terms: &Terms, now: Moment) -> Readiness {
        self.schedule.readiness(terms, now).not_before(self.pause.until)
    }

    fn readiness_of(&self, waiter: &Waiter, now: Moment) -> Readiness {
        self.readiness(&waiter.terms, now).not_before(waiter.not_before)
    }

    /// Whether the next permit belongs to someone who came before the caller `id`.
    pub fn is_promised_ahead_of(&self, id: Option<WaiterId>, terms: &Terms, now: Moment) -> bool {
        let mut promises = Promises::default();
        for waiter in self.queue.ahead_of(id) {
            promises.add(waiter, self.readiness_of(waiter, now), now);
        }
        promises.hold_back(terms)
    }

    /// Of the waiters that `is_here` picks, the one that should ask again first, and when.
    ///
    /// A replica learns of another's releases and grants only by asking. One waiter does that for all on its replica,
    /// since each transaction on the row ends by calling this again. Without `has_replicas`, nobody need poll.
    pub fn next_to_ask(
        &self,
        now: Moment,
        has_replicas: bool,
        is_here: impl Fn(WaiterId) -> bool,
    ) -> Option<(WaiterId, Moment)> {
        let lease_end = self.schedule.out(now).map(|holder| holder.ends_at).min().unwrap_or(Moment::NEVER);
        let after_change = if has_replicas { lease_end.min(now + self.poll_interval(now)) } else { lease_end };
        let mut first: Option<(WaiterId, Moment)> = None;
        let mut promises = Promises::default();
        for waiter in self.queue.waiters() {
            let readiness = self.readiness_of(waiter, now);
            let must_poll = readiness.awaits_release || promises.hold_back(&waiter.terms);
            let ask_at = if must_poll { readiness.earliest.max(after_change) } else { readiness.earliest };
            if is_here(waiter.id) && first.is_none_or(|(_, time)| ask_at < time) {
                first = Some((waiter.id, ask_at));
            }
            promises.add(waiter, readiness, now);
        }
        first
    }

    /// The longer nothing has happened, the less a little more waiting costs.
    fn poll_interval(&self, now: Moment) -> Millis {
        let latest_grant = self.schedule.out(now).map(|holder| holder.granted_at).max();
        ((now - latest_grant.unwrap_or(self.written_at)) / 8).clamp(MIN_POLL, MAX_POLL)
    }

    /// When the row may be swept.
    pub fn idle_at(&self) -> Moment {
        self.schedule.clear_at().max(self.pause.until).max(self.queue.empty_at()) + KEEP_IDLE_FOR
    }
}

/// What the waiters at the front of a queue are owed, and so whom they hold back.
#[derive(Default)]
struct Promises<'a> {
    /// Some waiter's delays have passed. It keeps the next permit while it waits for others to end, because callers
    /// that may overlap would otherwise never leave it a moment alone.
    has_next_permit: bool,
    /// For each pace, the longest delay of a waiter who has been queued for all of it.
    ///
    /// Two origins of one host can state different delays for one pace. Each permit with the shorter delay starts the
    /// longer one anew, so those permits must stop for a while or that waiter would starve.
    overdue_delays: HashMap<&'a str, Millis>,
}

impl<'a> Promises<'a> {
    fn add(&mut self, waiter: &'a Waiter, readiness: Readiness, now: Moment) {
        self.has_next_permit |= readiness.earliest <= now;
        let pace = &waiter.terms.pace;
        let awaits_only_its_pace = readiness.earliest <= now + pace.delay + 1;
        if awaits_only_its_pace && now >= waiter.arrived_at + pace.delay {
            let longest = self.overdue_delays.entry(&pace.name).or_default();
            *longest = pace.delay.max(*longest);
        }
    }

    fn hold_back(&self, terms: &Terms) -> bool {
        self.has_next_permit
            || self.overdue_delays.get(&*terms.pace.name).is_some_and(|&delay| delay > terms.pace.delay)
    }
}
