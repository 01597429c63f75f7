//! Remembers when a clock was set back, so that a restart does not lengthen the life of any file.

use super::{Mode, Query, Store, StoreError, Tx};
use crate::base::time::{Millis, Moment};

/// The records up to `last_fetch_id` may be older than they seem by `length`.
#[derive(Clone, Copy, Debug)]
pub struct ClockStep {
    pub last_fetch_id: i64,
    pub length: Millis,
}

/// Tells one record from any other that was given the same id, before or after the database went back in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FetchStamp {
    pub id: i64,
    pub at: Moment,
}

impl Store {
    /// The latest first.
    pub async fn clock_steps(&self) -> Result<Vec<ClockStep>, StoreError> {
        let query = Query::new("SELECT last_fetch_id, length_ms FROM clock_steps ORDER BY last_fetch_id DESC");
        let rows: Vec<(i64, Millis)> = self.transact(Mode::Read, |tx| Box::pin(tx.all(query))).await?;
        Ok(rows.into_iter().map(|(last_fetch_id, length)| ClockStep { last_fetch_id, length }).collect())
    }

    /// Notes that the clock was set back by `length` after all the records so far.
    pub async fn add_clock_step(&self, length: Millis) -> Result<ClockStep, StoreError> {
        self.transact(Mode::Write, move |tx| {
            Box::pin(async move {
                let last_fetch_id = last_fetch(tx).await?.map_or(0, |last| last.id);
                let insert = Query::new("INSERT INTO clock_steps (last_fetch_id, length_ms) VALUES ($1, $2)");
                tx.run(insert.int(last_fetch_id).int(length)).await?;
                Ok(ClockStep { last_fetch_id, length })
            })
        })
        .await
    }

    /// The record that was made last.
    pub async fn last_fetch(&self) -> Result<Option<FetchStamp>, StoreError> {
        self.transact(Mode::Read, |tx| Box::pin(last_fetch(tx))).await
    }
}

async fn last_fetch(tx: &mut Tx) -> sqlx::Result<Option<FetchStamp>> {
    let query = Query::new("SELECT id, fetched_at FROM fetches ORDER BY id DESC LIMIT 1");
    Ok(tx.all(query).await?.pop().map(|(id, at)| FetchStamp { id, at }))
}
