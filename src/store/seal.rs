//! Closes a period of the history to new records, so that an export of it is whole.
//!
//! A record gets its time when its fetch ends, and is committed later, so an export could pass that time and not see
//! it. An export therefore first raises the counter `sealed_until`, under a lock that waits for every transaction that
//! is writing records. Each later transaction reads the counter, and moves its records to just after that time.

use super::locks::Lock;
use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::Moment;
use crate::model::record::FetchRecord;

/// Writers queue behind a seal that waits for its lock, so it waits only briefly and then lets them pass.
const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '1s'";
/// Together these outlast the transaction of a frozen replica, which Postgres ends after five seconds.
const ATTEMPTS: usize = 7;

impl Store {
    /// Seals the history up to `until`, and returns that time.
    ///
    /// A database that takes no writes can still be exported. The result is then the time of the last seal.
    pub async fn seal(&self, until: Moment, now: Moment) -> Result<Moment, StoreError> {
        let sealed = self.transact(Mode::Scan, move |tx| Box::pin(sealed_until(tx, now))).await?;
        if sealed >= until {
            return Ok(until);
        }
        for _ in 0..ATTEMPTS {
            if self.transact(Mode::Write, move |tx| Box::pin(raise(tx, until, now))).await.is_ok() {
                return Ok(until);
            }
        }
        Ok(sealed)
    }
}

/// Moves new records out of the sealed period. No seal is then raised until the transaction ends.
pub(super) async fn move_past_seal(tx: &mut Tx, records: Vec<&mut FetchRecord>, now: Moment) -> sqlx::Result<()> {
    tx.lock_shared(Lock::Seal).await?;
    let first_open = sealed_until(tx, now).await? + 1;
    for record in records.into_iter().filter(|record| record.at < first_open) {
        if record.failing_since == Some(record.at) {
            record.failing_since = Some(first_open);
        }
        record.expires_at = first_open + (record.expires_at - record.at);
        record.at = first_open;
    }
    Ok(())
}

async fn raise(tx: &mut Tx, until: Moment, now: Moment) -> sqlx::Result<()> {
    tx.run_on_postgres(LOCK_TIMEOUT).await?;
    tx.lock(Lock::Seal).await?;
    let raised = sealed_until(tx, now).await?.max(until);
    tx.run(Query::new("UPDATE counters SET value = $1 WHERE name = 'sealed_until'").int(raised.0)).await
}

/// A seal in the future was made by a wrong clock. It counts as none, or it would date every new record ahead.
async fn sealed_until(tx: &mut Tx, now: Moment) -> sqlx::Result<Moment> {
    let stored = Moment(tx.counter("sealed_until").await?);
    Ok(stored.not_after(now).unwrap_or_default())
}
