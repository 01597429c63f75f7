//! Keeps the record of permits and the daily totals up to date, and prunes them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::base::clock::Clock;
use crate::base::time::{MINUTE, Millis, SECOND};
use crate::model::pace::MAX_LEASE;
use crate::model::totals::{TotalKey, Totals};
use crate::store::{Store, StoreError};

/// Most visits are then granted and released between two moves, and their records are written once.
const WRITE_EVERY: Duration = Duration::from_secs(5);

/// Bounds the memory of refusals that wait to be written, as during an outage.
const MAX_UNWRITTEN_REFUSALS: usize = 200_000;
const REFUSALS_PER_TRANSACTION: usize = 2000;

/// How long a record stays stored once it is off the record. A release needs it to find the totals that it counts in,
/// and so does the audit of a visit that came after the start of the record, under a permit from before.
const STORED_LONGER_BY: Millis = MAX_LEASE + 5 * MINUTE;

/// How long each permit is on record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PermitRetention {
    /// Only the totals are kept.
    Off,
    For(Millis),
    Forever,
}

pub struct Recorder {
    store: Store,
    pub retention: PermitRetention,
    /// A refusal commits nothing, so it is counted here first.
    refusals: Mutex<Totals>,
    /// Lets one write run at a time, so that a report cannot pass refusals that are on their way.
    writing: tokio::sync::Mutex<()>,
}

impl Recorder {
    pub fn new(store: Store, retention: PermitRetention) -> Arc<Self> {
        Arc::new(Self { store, retention, refusals: Mutex::default(), writing: tokio::sync::Mutex::default() })
    }

    pub fn count_refusal(&self, key: TotalKey) {
        let mut refusals = self.refusals();
        if refusals.len() < MAX_UNWRITTEN_REFUSALS {
            refusals.add(key, 1, 0);
        }
    }

    /// Brings the records and totals up to date with every grant and release so far, and this replica's refusals.
    pub async fn catch_up(self: &Arc<Self>) -> Result<(), StoreError> {
        // In a task of its own, so that a caller who hangs up cannot lose refusals that were taken out to be written.
        let recorder = self.clone();
        let task = tokio::spawn(async move {
            let _writing = recorder.writing.lock().await;
            recorder.write_refusals().await?;
            recorder.store.empty_journal().await
        });
        task.await.unwrap_or(Err(StoreError))
    }

    /// The journal can wait for the next start, but refusals are only in memory.
    pub async fn write_before_stopping(&self) {
        // A write that is under way holds refusals too.
        let _writing = self.writing.lock().await;
        if self.write_refusals().await.is_err() {
            tracing::warn!("the latest refusals could not be added to the totals");
        }
    }

    pub async fn write_regularly(self: Arc<Self>) {
        loop {
            tokio::time::sleep(WRITE_EVERY).await;
            // The store logs a failure, and what was not written stays for the next round.
            let _ = self.catch_up().await;
        }
    }

    pub async fn prune_regularly(self: Arc<Self>, clock: Clock) {
        let retention = match self.retention {
            PermitRetention::Off => 0,
            PermitRetention::For(retention) => retention,
            PermitRetention::Forever => return,
        };
        let pause = Duration::from_millis((retention / 20).clamp(SECOND, 10 * MINUTE) as u64);
        loop {
            let _ = self.prune(&clock, retention).await;
            tokio::time::sleep(pause).await;
        }
    }

    async fn prune(&self, clock: &Clock, retention: Millis) -> Result<(), StoreError> {
        // A clock that has jumped ahead must delete nothing.
        let now = self.store.trusted_time().await?.at_least(clock.now());
        self.store.prune_permits(now - retention, now - retention - STORED_LONGER_BY).await
    }

    async fn write_refusals(&self) -> Result<(), StoreError> {
        let refusals = std::mem::take(&mut *self.refusals());
        if refusals.len() >= MAX_UNWRITTEN_REFUSALS {
            tracing::warn!("too many refusals waited to be written, so the totals lack some");
        }
        let mut unwritten: Vec<_> = refusals.into_changes().collect();
        while !unwritten.is_empty() {
            let start = unwritten.len().saturating_sub(REFUSALS_PER_TRANSACTION);
            if let Err(error) = self.store.add_totals(unwritten[start..].to_vec()).await {
                let mut refusals = self.refusals();
                for (key, sums) in unwritten {
                    refusals.add(key, sums.count, 0);
                }
                return Err(error);
            }
            unwritten.truncate(start);
        }
        Ok(())
    }

    fn refusals(&self) -> MutexGuard<'_, Totals> {
        self.refusals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
