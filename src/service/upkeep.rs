//! Background tasks that watch the database and the clock, and delete what is no longer needed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::base::clock::Clock;
use crate::base::time::{HOUR, Millis, SECOND};
use crate::store::{Store, StoreError};

const SWEEP_EVERY: Duration = Duration::from_secs(300);
const SWEEP_BATCH: usize = 5000;
const CHECK_WRITES_EVERY: Duration = Duration::from_millis(500);
const OBSERVE_CLOCK_EVERY: Millis = 10 * SECOND;

/// Deletes the pacing state of idle hosts, and the claims of dead replicas.
pub async fn sweep(store: Store) {
    loop {
        while store.sweep(SWEEP_BATCH).await == Ok(SWEEP_BATCH) {}
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

/// Keeps `is_writable` up to date. The costly check for free space is made only after some transaction has failed.
pub async fn watch_writes(store: Store, is_writable: Arc<AtomicBool>) {
    let mut failures_when_writable = 0;
    loop {
        tokio::time::sleep(CHECK_WRITES_EVERY).await;
        let failures = store.failure_count();
        let check = if failures == failures_when_writable {
            store.check_write_access().await
        } else {
            store.check_free_space().await
        };
        if check.is_ok() {
            failures_when_writable = failures;
        }
        is_writable.store(check.is_ok(), Ordering::Relaxed);
    }
}

/// Keeps the stored trusted time up to date. It runs without retention too, which may be set at any later start.
pub async fn watch_clock(store: Store, clock: Clock) {
    let mut ran = 0;
    let mut was_believed = true;
    loop {
        let now = clock.now();
        if let Ok(trusted) = store.observe_clock(ran, now).await {
            if was_believed && !trusted.believes(now) {
                tracing::warn!(
                    %now,
                    last_seen = %trusted.last,
                    "the clock is wrong or the service was off; any pruning waits an hour for each day of the gap"
                );
            }
            was_believed = trusted.believes(now);
        }
        tokio::time::sleep(Duration::from_millis(OBSERVE_CLOCK_EVERY as u64)).await;
        ran = OBSERVE_CLOCK_EVERY;
    }
}

/// Deletes history that is older than `retention`.
pub async fn prune(store: Store, clock: Clock, retention: Millis) {
    let pause = Duration::from_millis((retention / 20).clamp(SECOND / 4, 6 * HOUR) as u64);
    loop {
        // The store logs a failure, and the next round goes over the same ground.
        let _ = prune_once(&store, &clock, retention).await;
        tokio::time::sleep(pause).await;
    }
}

async fn prune_once(store: &Store, clock: &Clock, retention: Millis) -> Result<(), StoreError> {
    let now = clock.now();
    let certain = store.trusted_time().await?.at_least(now);
    // By a clock that far ahead, all history is due. Everything stays as it is while the operator looks into it.
    if now - certain > retention {
        return Ok(());
    }
    store.prune(certain - retention).await?;
    store.prune_totals(certain - retention).await
}
