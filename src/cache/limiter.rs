//! Bounds the fetches that are queued and in flight, so that slow sites cost only themselves.
//!
//! A fetch passes four limits in turn:
//!
//! 1. The queue. It is bounded in all and for each registrable domain, and overflow is refused.
//! 2. Its domain's share of the fetches in flight. This comes first, so that one domain cannot hold the slots below.
//! 3. The fetches in flight, which bounds the sockets.
//! 4. The fetches in their first 250 ms. A healthy site keeps the processor busy and a hung one does not, so this
//!    limit is far lower than the last, and a hung site soon leaves it.
//!
//! On its way, a fetch that is redirected moves to the share of the target's domain, and one whose body turns out
//! large takes a further slot, which bounds the memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;
use futures_util::FutureExt;
use tokio::sync::AcquireError;
use tokio::time::Instant;

use super::slots::{Priority, Slot, Slots};
use crate::fetch::FetchGate;
use crate::formats::url::Host;
use crate::model::decision::Unavailable;

const MAX_STARTING: usize = 768;
const MAX_LARGE_BODIES: usize = 768;
/// A fetch leaves the starting ones after this many pauses, of those that end on time.
const START_PAUSES: u32 = 2;
const START_PAUSE: Duration = Duration::from_millis(125);
const ON_TIME: Duration = Duration::from_millis(50);
const MAX_QUEUED_PER_DOMAIN: usize = 512;

/// How many fetches of one priority may be queued or in flight. Two full batches of distinct domains fit.
fn max_queued(priority: Priority) -> usize {
    match priority {
        Priority::Batch | Priority::Renewal => 25_000,
        Priority::Single => 5_000,
    }
}

pub(super) struct FetchLimiter {
    queue: Mutex<FetchQueue>,
    slots_per_domain: usize,
    in_flight: Slots,
    starting: Slots,
    large_bodies: Slots,
}

#[derive(Default)]
struct FetchQueue {
    lengths: HashMap<Priority, usize>,
    domains: HashMap<Arc<str>, DomainQueue>,
}

struct DomainQueue {
    slots: Arc<Slots>,
    first_fetches: usize,
    renewals: usize,
}

impl DomainQueue {
    fn length(&mut self, priority: Priority) -> &mut usize {
        if priority == Priority::Renewal { &mut self.renewals } else { &mut self.first_fetches }
    }
}

/// A fetch's place in the queue, which it keeps until it ends.
struct QueueSlot<'a> {
    limiter: &'a FetchLimiter,
    priority: Priority,
    domain: Arc<str>,
    domain_slots: Arc<Slots>,
}

/// The right to fetch. Dropping it frees the slots.
pub(super) struct FetchSlot<'a> {
    domain: Option<Slot>,
    in_flight: Option<Slot>,
    large_body: Option<Slot>,
    queued: QueueSlot<'a>,
}

/// A place among the fetches that have just started.
pub(super) struct StartSlot(Slot);

impl From<AcquireError> for Unavailable {
    fn from(_: AcquireError) -> Self {
        Self::Overloaded
    }
}

impl FetchLimiter {
    pub fn new(max_fetches: usize) -> Self {
        let starting = max_fetches.min(MAX_STARTING);
        Self {
            queue: Mutex::default(),
            slots_per_domain: starting.div_ceil(32),
            in_flight: Slots::new(max_fetches),
            starting: Slots::new(starting),
            large_bodies: Slots::new(MAX_LARGE_BODIES),
        }
    }

    /// Waits until a fetch from `host` may start.
    pub async fn acquire(&self, host: &str, priority: Priority) -> Result<(FetchSlot<'_>, StartSlot), Unavailable> {
        let queued = self.enqueue(Host::domain(host), priority);
        if queued.overflows() {
            return Err(Unavailable::Overloaded);
        }
        let domain = queued.domain_slots.acquire(priority).await?;
        let in_flight = self.in_flight.acquire(priority).await?;
        let starting = self.starting.acquire(priority).await?;
        let slot = FetchSlot { domain: Some(domain), in_flight: Some(in_flight), large_body: None, queued };
        Ok((slot, StartSlot(starting)))
    }

    /// Refuses all who wait and all who come later.
    pub fn close(&self) {
        self.starting.close();
    }

    pub fn is_closed(&self) -> bool {
        self.starting.is_closed()
    }

    fn enqueue(&self, domain: &str, priority: Priority) -> QueueSlot<'_> {
        let domain: Arc<str> = domain.into();
        let mut queue = self.queue();
        *queue.lengths.entry(priority).or_default() += 1;
        let own = queue.domains.entry(domain.clone()).or_insert_with(|| DomainQueue {
            slots: Slots::new(self.slots_per_domain).into(),
            first_fetches: 0,
            renewals: 0,
        });
        *own.length(priority) += 1;
        QueueSlot { limiter: self, priority, domain, domain_slots: own.slots.clone() }
    }

    fn queue(&self) -> MutexGuard<'_, FetchQueue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl QueueSlot<'_> {
    fn overflows(&self) -> bool {
        let mut queue = self.limiter.queue();
        let in_domain = queue.domains.get_mut(&self.domain).map_or(0, |own| *own.length(self.priority));
        in_domain > MAX_QUEUED_PER_DOMAIN || queue.lengths[&self.priority] > max_queued(self.priority)
    }
}

impl Drop for QueueSlot<'_> {
    fn drop(&mut self) {
        let mut queue = self.limiter.queue();
        *queue.lengths.entry(self.priority).or_default() -= 1;
        let Some(own) = queue.domains.get_mut(&self.domain) else { return };
        *own.length(self.priority) -= 1;
        if own.first_fetches + own.renewals == 0 {
            queue.domains.remove(&self.domain);
        }
    }
}

/// These waits count against the fetch's deadline, which is what ends them. Only `starting` is ever closed.
impl FetchGate for FetchSlot<'_> {
    async fn before_redirect(&mut self, host: &str) {
        let QueueSlot { limiter, priority, .. } = self.queued;
        let domain = Host::domain(host);
        if domain == &*self.queued.domain {
            return;
        }
        self.domain = None;
        self.queued = limiter.enqueue(domain, priority);
        if let Some(free) = self.queued.domain_slots.acquire(priority).now_or_never() {
            self.domain = free.ok();
            return;
        }
        // It has no socket open while it waits, and it does not go to the back of a batch's queue afterwards.
        self.in_flight = None;
        self.domain = self.queued.domain_slots.acquire(priority).await.ok();
        self.in_flight = limiter.in_flight.acquire(priority.max(Priority::Single)).await.ok();
    }

    async fn before_large_body(&mut self) {
        self.large_body = self.queued.limiter.large_bodies.acquire(self.queued.priority).await.ok();
    }
}

impl StartSlot {
    /// Runs a fetch, and frees this slot when it ends or has lasted 250 ms.
    ///
    /// Time during which timers fire late does not count. A fetch is then slow because the processor is overloaded, and
    /// starting still more would make healthy sites time out.
    pub async fn hold_during<T>(self, mut fetch: impl Future<Output = T> + Unpin) -> T {
        let mut pauses = 0;
        while pauses < START_PAUSES {
            let due = Instant::now() + START_PAUSE;
            if let Ok(result) = tokio::time::timeout_at(due, &mut fetch).await {
                return result;
            }
            if due.elapsed() < ON_TIME {
                pauses += 1;
            }
        }
        drop(self.0);
        fetch.await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Polls once, so that it tells whether the future has to wait.
    fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
        tokio::task::unconstrained(future).now_or_never()
    }

    /// Starts fetches from distinct domains for as long as none has to wait.
    fn fill<'a>(limiter: &'a FetchLimiter, name: &str, priority: Priority) -> Vec<(FetchSlot<'a>, StartSlot)> {
        (0..).map_while(|n| at_once(limiter.acquire(&format!("{name}{n}.example"), priority))?.ok()).collect()
    }

    #[test]
    fn a_batch_leaves_slots_for_single_calls_and_both_leave_some_for_renewals() {
        let limiter = FetchLimiter::new(64);
        let batch = fill(&limiter, "batch", Priority::Batch);
        let single = fill(&limiter, "single", Priority::Single);
        let renewal = fill(&limiter, "renewal", Priority::Renewal);
        assert_eq!([batch.len(), single.len(), renewal.len()], [56, 4, 4]);
        drop((batch, single, renewal));
        assert!(limiter.queue().domains.is_empty());
    }

    #[test]
    fn a_full_queue_refuses_only_its_own_priority() {
        let limiter = FetchLimiter::new(64);
        let _queued: Vec<_> = (0..25_000).map(|n| limiter.enqueue(&format!("{n}.example"), Priority::Batch)).collect();
        let outcome = |priority| at_once(limiter.acquire("new.example", priority)).map(|result| result.is_ok());
        let outcomes = [Priority::Batch, Priority::Single, Priority::Renewal].map(outcome);
        assert_eq!(outcomes, [Some(false), Some(true), Some(true)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_hung_fetch_lets_the_next_one_start_after_a_quarter_of_a_second() {
        let limiter = FetchLimiter::new(4096);
        let mut started = fill(&limiter, "hung", Priority::Renewal);
        assert_eq!(started.len(), MAX_STARTING);
        let (_slot, start) = started.pop().unwrap();
        let began = Instant::now();
        tokio::select! {
            () = start.hold_during(std::future::pending()) => unreachable!(),
            next = limiter.acquire("next.example", Priority::Renewal) => assert!(next.is_ok()),
        }
        assert_eq!(began.elapsed(), Duration::from_millis(250));
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_that_is_slow_on_an_overloaded_processor_lets_no_other_start() {
        let limiter = FetchLimiter::new(4096);
        let mut started = fill(&limiter, "slow", Priority::Renewal);
        let (_slot, start) = started.pop().unwrap();
        let mut fetch = Box::pin(start.hold_during(std::future::pending::<()>()));
        for _ in 0..20 {
            assert!(at_once(&mut fetch).is_none());
            tokio::time::advance(2 * START_PAUSE).await;
        }
        assert!(at_once(limiter.acquire("next.example", Priority::Renewal)).is_none());
    }

    #[test]
    fn redirects_to_one_domain_hold_only_its_share_of_the_slots() {
        let limiter = FetchLimiter::new(64);
        let mut slots: Vec<_> = fill(&limiter, "parked", Priority::Renewal).into_iter().map(|(slot, _)| slot).collect();
        let mut redirects: Vec<_> =
            slots.iter_mut().map(|slot| Box::pin(slot.before_redirect("hung.example"))).collect();
        let followed = redirects.iter_mut().filter_map(at_once).count();
        assert_eq!(followed, 2);
        assert_eq!(fill(&limiter, "other", Priority::Renewal).len(), 62);
    }
}
