//! A transaction of two round trips, for permits: one begins and reads, the other writes and commits.
//!
//! sqlx takes two round trips for each statement that it may not cache, which PgBouncer forbids, and its pool takes
//! another to ping a connection that comes back. So on Postgres the statements go out together as one text, with their
//! values written in, over connections that are kept here.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use sqlx::{AssertSqlSafe, ConnectOptions, Executor, FromRow, PgConnection};

use super::connect::Backend;
use super::transaction::Row;
use super::{Mode, Query, Tx};

/// A firewall may drop an idle connection without a word, which would cost its next user the whole deadline.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// There are never more than the transactions that the pacer runs at once.
#[derive(Default)]
pub(super) struct IdleConnections(Mutex<Vec<(PgConnection, Instant)>>);

impl IdleConnections {
    pub fn clear(&self) {
        self.lock().clear();
    }

    fn take(&self) -> Option<PgConnection> {
        let mut idle = self.lock();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<(PgConnection, Instant)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Dropping it closes the connection, which rolls back.
pub(super) enum Pipeline {
    Sqlite(Tx),
    Postgres(Box<PgConnection>),
}

impl Pipeline {
    /// Begins a transaction and gives the rows of `read`.
    pub async fn begin<T: Row>(backend: &Backend, idle: &IdleConnections, read: Query) -> sqlx::Result<(Self, Vec<T>)> {
        let Backend::Postgres(pools) = backend else {
            let mut tx = Tx::begin(backend, Mode::Write).await?;
            let rows = tx.all(read).await?;
            return Ok((Self::Sqlite(tx), rows));
        };
        let text = format!("BEGIN ISOLATION LEVEL READ COMMITTED; {}", read.for_postgres_as_text());
        if let Some(connection) = idle.take() {
            // The server may have closed it meanwhile, and then the other idle ones too. Nothing has been written.
            match Self::begin_on(connection, &text).await {
                Ok(begun) => return Ok(begun),
                Err(_) => idle.clear(),
            }
        }
        Self::begin_on(pools.pool(Mode::Write).connect_options().connect().await?, &text).await
    }

    async fn begin_on<T: Row>(mut connection: PgConnection, text: &str) -> sqlx::Result<(Self, Vec<T>)> {
        let rows = connection.fetch_all(AssertSqlSafe(text)).await?;
        let rows = rows.iter().map(FromRow::from_row).collect::<sqlx::Result<_>>()?;
        Ok((Self::Postgres(connection.into()), rows))
    }

    /// Runs `writes` and commits. Returns false, with nothing written, if one of them met a duplicate key.
    pub async fn commit(self, idle: &IdleConnections, writes: Vec<Query>) -> sqlx::Result<bool> {
        let mut connection = match self {
            Self::Postgres(connection) => *connection,
            Self::Sqlite(mut tx) => {
                for write in writes {
                    tx.run(write).await?;
                }
                return tx.commit().await.map(|()| true);
            }
        };
        // Committing row locks alone would still wait for the disk.
        let mut text = String::from("ROLLBACK");
        if !writes.is_empty() {
            let statements: Vec<String> = writes.iter().map(Query::for_postgres_as_text).collect();
            text = format!("{}; COMMIT", statements.join("; "));
        }
        let is_committed = match connection.execute(AssertSqlSafe(text)).await {
            Ok(_) => true,
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                connection.execute("ROLLBACK").await?;
                false
            }
            Err(error) => return Err(error),
        };
        idle.lock().push((connection, Instant::now()));
        Ok(is_committed)
    }
}
