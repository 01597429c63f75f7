//! Stores the last time that was believed.

use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::{Millis, Moment};
use crate::model::trusted_time::TrustedTime;

impl Store {
    pub async fn trusted_time(&self) -> Result<TrustedTime, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(read(tx))).await
    }

    /// Notes that the clock shows `now` after the service has run for a further `ran`.
    pub async fn observe_clock(&self, ran: Millis, now: Moment) -> Result<TrustedTime, StoreError> {
        self.transact(Mode::Write, move |tx| {
            Box::pin(async move {
                // Locks the row, so that replicas take turns.
                tx.count_up("doubted_for", 0).await?;
                let trusted = read(tx).await?.after(ran, now);
                let set = "UPDATE counters SET value = CASE name WHEN 'trusted_time' THEN $1 ELSE $2 END
                           WHERE name IN ('trusted_time', 'doubted_for')";
                tx.run(Query::new(set).int(trusted.last.0).int(trusted.doubted_for)).await?;
                // Pruning under a fast clock may have marked the future as pruned, which would spoil all new audits.
                let repair = "UPDATE counters SET value = $1 WHERE name = 'horizon' AND value > $1";
                if trusted.believes(now) && Moment(tx.counter("horizon").await?).not_after(now).is_err() {
                    tx.run(Query::new(repair).int(now.0)).await?;
                }
                Ok(trusted)
            })
        })
        .await
    }
}

pub(super) async fn read(tx: &mut Tx) -> sqlx::Result<TrustedTime> {
    Ok(TrustedTime { last: Moment(tx.counter("trusted_time").await?), doubted_for: tx.counter("doubted_for").await? })
}
