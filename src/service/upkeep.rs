//! Background tasks that delete what is no longer needed.

use std::time::Duration;

use crate::base::clock::Clock;
use crate::base::time::{HOUR, Millis, SECOND};
use crate::store::Store;

const SWEEP_EVERY: Duration = Duration::from_secs(300);
const SWEEP_BATCH: usize = 5000;

/// Deletes the pacing state of idle hosts, and the claims of dead replicas.
pub async fn sweep(store: Store) {
    loop {
        while store.sweep(SWEEP_BATCH).await == Ok(SWEEP_BATCH) {}
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

/// Deletes history that is older than `retention`.
pub async fn prune(store: Store, clock: Clock, retention: Millis) {
    let pause = Duration::from_millis((retention / 20).clamp(SECOND / 4, 6 * HOUR) as u64);
    loop {
        // The store logs a failure, and the next round goes over the same ground.
        let _ = store.prune(clock.now() - retention).await;
        tokio::time::sleep(pause).await;
    }
}
