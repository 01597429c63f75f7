//! Locks between replicas, held until the transaction ends. SQLite needs none, since it has one writer at a time.

use super::{Query, Tx};

/// Each number is the key of a Postgres advisory lock.
#[derive(Clone, Copy)]
pub(super) enum Lock {
    Migration = 9309,
    Seal = 9310,
    Pruning = 9311,
    NewOverrides = 9312,
    PermitRecords = 9320,
}

impl Tx {
    pub(super) async fn lock(&mut self, lock: Lock) -> sqlx::Result<()> {
        self.run_on_postgres(format!("SELECT pg_advisory_xact_lock({})", lock as i64)).await
    }

    pub(super) async fn lock_shared(&mut self, lock: Lock) -> sqlx::Result<()> {
        self.run_on_postgres(format!("SELECT pg_advisory_xact_lock_shared({})", lock as i64)).await
    }

    pub(super) async fn run_on_postgres(&mut self, statement: impl Into<String>) -> sqlx::Result<()> {
        if self.is_postgres() { self.run(Query::new(statement)).await } else { Ok(()) }
    }
}
