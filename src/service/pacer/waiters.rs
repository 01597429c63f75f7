//! The calls on this replica that wait for a turn. Their order is in the database; this only wakes them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::base::time::Millis;
use crate::model::pace::{HEARTBEAT, Presence, WaiterId};

/// How many places in queues this replica's calls may hold together. Each costs a write per heartbeat.
const MAX_PLACES: usize = 20_000;

pub struct Waiters {
    replica: u32,
    next_call: AtomicU64,
    places: Arc<Semaphore>,
    /// When each call should ask again.
    alarms: Mutex<HashMap<u64, watch::Sender<Instant>>>,
}

/// A call's entry among the waiters. Dropping it tells later transactions that the call is gone.
pub struct WaitingCall {
    pub id: WaiterId,
    waiters: Arc<Waiters>,
    alarm: watch::Sender<Instant>,
    _places: OwnedSemaphorePermit,
}

impl Waiters {
    pub fn new() -> Self {
        Self {
            replica: fastrand::u32(..),
            next_call: AtomicU64::new(0),
            places: Arc::new(Semaphore::new(MAX_PLACES)),
            alarms: Mutex::default(),
        }
    }

    /// Enters a call that may wait for `hosts` hosts, unless too many wait already or the service is stopping.
    pub fn enter(self: &Arc<Self>, hosts: usize) -> Option<WaitingCall> {
        let places = self.places.clone().try_acquire_many_owned(hosts as u32).ok()?;
        let id = WaiterId { replica: self.replica, call: self.next_call.fetch_add(1, Ordering::Relaxed) };
        let alarm = watch::Sender::new(Instant::now());
        self.alarms().insert(id.call, alarm.clone());
        Some(WaitingCall { id, waiters: self.clone(), alarm, _places: places })
    }

    pub fn presence(&self, id: WaiterId) -> Presence {
        if id.replica != self.replica {
            Presence::Elsewhere
        } else if self.alarms().contains_key(&id.call) {
            Presence::Here
        } else {
            Presence::Gone
        }
    }

    /// Has a call ask again no later than `after` milliseconds past `start`.
    pub fn wake(&self, id: WaiterId, start: Instant, after: Millis) {
        let time = start + Duration::from_millis(after.clamp(0, HEARTBEAT) as u64);
        if let Some(alarm) = self.alarms().get(&id.call) {
            alarm.send_modify(|set| *set = time.min(*set));
        }
    }

    /// Lets no call go on waiting past its next heartbeat.
    pub fn close(&self) {
        self.places.close();
    }

    fn alarms(&self) -> MutexGuard<'_, HashMap<u64, watch::Sender<Instant>>> {
        self.alarms.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl WaitingCall {
    pub fn must_stop(&self) -> bool {
        self.waiters.places.is_closed()
    }

    /// Call this before asking, since the transaction may bring the alarm forward before it answers.
    pub fn set_alarm(&self, deadline: Instant) {
        self.alarm.send_replace(deadline.min(Instant::now() + Duration::from_millis(HEARTBEAT as u64)));
    }

    pub async fn sleep_until_alarm(&self) {
        let mut alarm = self.alarm.subscribe();
        loop {
            let time = *alarm.borrow_and_update();
            // A timer rounds up to its next millisecond, which would slow a host that has no delay.
            if time <= Instant::now() || tokio::time::timeout_at(time.into(), alarm.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Drop for WaitingCall {
    fn drop(&mut self) {
        self.waiters.alarms().remove(&self.id.call);
    }
}
