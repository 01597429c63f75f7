//! The clock by which files expire. Setting the system's clock back never lengthens a file's life.
//!
//! A record that is dated in the future has an unknown age, and counts as expired. That leaves the records that are
//! older than the step. So the system's clock is compared with the monotonic one several times a second, and at the
//! start with the last record. When it has gone back, that time is added to the age of all records made so far.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use crate::base::clock::Clock;
use crate::base::time::{Millis, Moment};
use crate::model::file_state::{FileState, Freshness, LastAnswer, MAX_AGE, is_in_future};
use crate::store::{ClockStep, Store, StoreError};

const COMPARE_EVERY: Duration = Duration::from_millis(100);
const SMALLEST_STEP: Millis = 250;

pub(super) struct FileClock {
    clock: Clock,
    store: Store,
    /// The latest first.
    steps: ArcSwap<Vec<ClockStep>>,
    /// Where watching starts, so that a step before its task first runs is not missed.
    at_load: Reading,
}

impl FileClock {
    pub async fn load(clock: Clock, store: Store) -> Result<Self, StoreError> {
        let mut steps = store.clock_steps().await?;
        if let Some(last) = store.last_fetch().await?
            && is_in_future(last.at, clock.now())
            && steps.first().is_none_or(|known| known.last_fetch_id < last.id)
        {
            let step = ClockStep { last_fetch_id: last.id, length: last.at - clock.now() };
            tracing::warn!(ms = step.length, "the last record is dated in the future; files expire that much sooner");
            // A database that takes no writes takes no records either, so the next start finds the same step.
            steps.insert(0, store.add_clock_step(step.length).await.unwrap_or(step));
        }
        Ok(Self { at_load: Reading::of(&clock), clock, store, steps: ArcSwap::from_pointee(steps) })
    }

    pub fn now(&self) -> Moment {
        self.clock.now()
    }

    #[inline]
    pub fn freshness(&self, state: &FileState, now: Moment) -> Freshness {
        if is_in_future(state.at, now) { Freshness::Expired } else { state.freshness(now + self.lost_since(state.id)) }
    }

    /// Whether an answer is certainly young enough to stand in during an outage.
    pub fn may_stand_in(&self, answer: &LastAnswer) -> bool {
        let now = self.now();
        !is_in_future(answer.at, now) && now + self.lost_since(answer.id) < answer.at + MAX_AGE
    }

    /// Looks for steps for ever.
    pub async fn watch(self: Arc<Self>) {
        let mut last = self.at_load;
        loop {
            tokio::time::sleep(COMPARE_EVERY).await;
            let reading = Reading::of(&self.clock);
            let length = reading.lost_since(&last);
            last = reading;
            if length >= SMALLEST_STEP {
                tracing::warn!(ms = length, "the clock was set back; files expire that much sooner");
                self.add_step(length).await;
            }
        }
    }

    /// Until the database has told which record was the last, the step counts for all of them.
    async fn add_step(&self, length: Millis) {
        let earlier = self.steps.load_full();
        let put_first = |step| self.steps.store(Arc::new([&[step], earlier.as_slice()].concat()));
        put_first(ClockStep { last_fetch_id: i64::MAX, length });
        loop {
            match self.store.add_clock_step(length).await {
                Ok(step) => return put_first(step),
                Err(_) => tokio::time::sleep(Duration::from_secs(1)).await,
            }
        }
    }

    /// How far the clock has been set back since a record was made.
    #[inline]
    fn lost_since(&self, fetch_id: i64) -> Millis {
        self.steps.load().iter().take_while(|step| fetch_id <= step.last_fetch_id).map(|step| step.length).sum()
    }
}

/// The system's time, between two readings of the monotonic clock, so that a paused thread is not taken for a step.
#[derive(Clone, Copy)]
struct Reading {
    before: Instant,
    time: Moment,
    after: Instant,
}

impl Reading {
    fn of(clock: &Clock) -> Self {
        Self { before: Instant::now(), time: clock.now(), after: Instant::now() }
    }

    fn lost_since(&self, earlier: &Self) -> Millis {
        let passed = self.before.duration_since(earlier.after).as_millis() as Millis;
        earlier.time + passed - self.time
    }
}
