//! Finds out whether the database takes writes.

use super::{Mode, Query, Store, StoreError};

/// More than the free space that is left inside a table's pages, so the database must find new room for it.
const TRIAL_BYTES: usize = 256 << 10;

impl Store {
    /// How many transactions have failed since the start.
    pub fn failure_count(&self) -> u64 {
        self.0.failures.get()
    }

    /// Fails on a read-only database. It writes nothing.
    pub async fn check_write_access(&self) -> Result<(), StoreError> {
        let no_rows = Query::new("UPDATE counters SET value = value WHERE name = ''");
        self.transact(Mode::Bulk, |tx| Box::pin(tx.run(no_rows))).await
    }

    /// Fails on a full database too. It fills a new table and drops it.
    pub async fn check_free_space(&self) -> Result<(), StoreError> {
        let table = format!("space_check_{:x}", fastrand::u64(..));
        // Random, so that Postgres cannot compress them.
        let mut bytes = vec![0; TRIAL_BYTES];
        fastrand::fill(&mut bytes);
        self.transact(Mode::Bulk, |tx| {
            Box::pin(async move {
                tx.run(Query::new(format!("CREATE TABLE {table} (bytes BYTEA)"))).await?;
                tx.run(Query::new(format!("INSERT INTO {table} VALUES ($1)")).bytes(&bytes)).await?;
                tx.run(Query::new(format!("DROP TABLE {table}"))).await
            })
        })
        .await
    }
}
