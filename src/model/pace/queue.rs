//! The callers that wait for a host's turn, on any replica, in order of arrival.

use serde::{Deserialize, Serialize};

use super::terms::Terms;
use super::{AsNumber, is_default};
use crate::base::time::{Millis, Moment};

/// A waiter asks again at least this often, which shows that its replica is alive.
pub const HEARTBEAT: Millis = 600;

/// How long a waiter stays in the queue without a heartbeat.
const WAITER_LIFE: Millis = 3 * HEARTBEAT;

/// The whole queue is rewritten for each change, so it must stay small.
const MAX_WAITERS_PER_HOST: usize = 256;

/// Names a waiting call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WaiterId {
    /// Random for each start of a replica.
    pub replica: u32,
    pub call: u64,
}

/// Where a waiter's call is, as seen from this replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Here,
    /// It was here, and has returned or hung up.
    Gone,
    Elsewhere,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiter {
    pub id: WaiterId,
    pub agent: String,
    /// The name of its API key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(with = "AsNumber")]
    pub arrived_at: Moment,
    #[serde(with = "AsNumber")]
    pub seen_at: Moment,
    /// In the queue of a shared row: until when the waiter's own host is known to hold it up.
    #[serde(default, with = "AsNumber", skip_serializing_if = "is_default")]
    pub not_before: Moment,
    pub terms: Terms,
}

impl Waiter {
    pub fn is_alive(&self, now: Moment) -> bool {
        now < self.seen_at + WAITER_LIFE
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queue(Vec<Waiter>);

impl Queue {
    pub fn waiters(&self) -> &[Waiter] {
        &self.0
    }

    /// Those who came before a caller. One that is not in the queue comes last.
    pub fn ahead_of(&self, id: Option<WaiterId>) -> impl Iterator<Item = &Waiter> {
        self.0.iter().take_while(move |waiter| Some(waiter.id) != id)
    }

    /// Adds a waiter or notes its heartbeat, and says whether it is in the queue, which may be full.
    ///
    /// A waiter that was dropped during a stall gets its place back, since it brings its time of arrival.
    pub fn join(&mut self, mut waiter: Waiter) -> bool {
        if let Some(known) = self.0.iter_mut().find(|known| known.id == waiter.id) {
            // A waiter near the front asks every few milliseconds, and most of those calls should write nothing.
            if waiter.seen_at - known.seen_at < HEARTBEAT / 2 {
                waiter.seen_at = known.seen_at;
            }
            *known = waiter;
        } else if self.0.len() < MAX_WAITERS_PER_HOST {
            let place = self.0.partition_point(|earlier| earlier.arrived_at <= waiter.arrived_at);
            self.0.insert(place, waiter);
        } else {
            return false;
        }
        true
    }

    pub fn leave(&mut self, id: WaiterId) {
        self.0.retain(|waiter| waiter.id != id);
    }

    /// Drops those whose call has ended or that have missed their heartbeats.
    pub fn drop_absent(&mut self, now: Moment, presence: impl Fn(WaiterId) -> Presence) {
        self.0.retain(|waiter| waiter.is_alive(now) && presence(waiter.id) != Presence::Gone);
    }

    /// When it is empty unless a heartbeat comes.
    pub fn empty_at(&self) -> Moment {
        self.0.iter().map(|waiter| waiter.seen_at + WAITER_LIFE).max().unwrap_or_default()
    }
}
