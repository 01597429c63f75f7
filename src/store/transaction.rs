//! A transaction on either database.

use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::sqlite::SqliteRow;
use sqlx::{AssertSqlSafe, Executor, FromRow, Postgres, Sqlite};

use super::Query;
use super::connect::{Backend, POSTGRES_WRITERS};

/// SQLite's rows are read in chunks: freeing them while its thread makes more has both wait for one lock.
pub(super) const ROWS_AT_ONCE: usize = 1024;

/// With `synchronous_commit = off`, a crash would lose what callers have been told. Stricter values stay as they are.
const DURABLE_COMMIT: &str =
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

/// What a transaction is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    /// Reading the change log, which also tells whether the database is up.
    Poll,
    Read,
    /// A read of history, which may take long.
    Scan,
    Write,
    /// A write that a power cut may undo.
    Volatile,
    /// A write that may take long.
    Bulk,
    /// A change of the schema at start-up, which takes as long as it takes.
    Schema,
}

impl Mode {
    pub fn deadline(self) -> Duration {
        Duration::from_secs(match self {
            Self::Poll => 3,
            Self::Read | Self::Write | Self::Volatile => 5,
            Self::Scan | Self::Bulk => 60,
            Self::Schema => 86_400,
        })
    }

    fn begin_sqlite(self) -> &'static str {
        match self {
            Self::Poll | Self::Read | Self::Scan => "BEGIN",
            Self::Write | Self::Bulk | Self::Schema => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            Self::Volatile => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        }
    }

    /// The server keeps the deadline too, so that a frozen replica cannot hold locks for the others.
    fn begin_postgres(self) -> String {
        let seconds = self.deadline().as_secs();
        let begin = match self {
            Self::Poll | Self::Read | Self::Scan => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY".into(),
            Self::Write | Self::Bulk | Self::Schema => {
                format!("BEGIN ISOLATION LEVEL READ COMMITTED; {DURABLE_COMMIT}")
            }
            Self::Volatile => "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off".into(),
        };
        // Every join is a batch of keys against an index; statistics of a fast-growing table would suggest otherwise.
        format!(
            "{begin}; SET LOCAL statement_timeout = '{seconds}s'; \
             SET LOCAL idle_in_transaction_session_timeout = '{seconds}s'; \
             SET LOCAL jit = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
             SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"
        )
    }
}

/// A row that both drivers can read.
pub(super) trait Row: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, SqliteRow> + for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

/// An open transaction.
pub(super) struct Tx {
    connection: TxConnection,
    committed: bool,
}

enum TxConnection {
    Sqlite(PoolConnection<Sqlite>),
    Postgres(PoolConnection<Postgres>),
}

impl Tx {
    /// A connection that has just died leaves the pool unpinged. Nothing is lost by going on to the next one.
    pub async fn begin(backend: &Backend, mode: Mode) -> sqlx::Result<Self> {
        let mut retries = 0..POSTGRES_WRITERS;
        loop {
            let (connection, begin) = match backend {
                Backend::Sqlite { pools, .. } => {
                    (TxConnection::Sqlite(pools.pool(mode).acquire().await?), mode.begin_sqlite().into())
                }
                Backend::Postgres(pools) => {
                    (TxConnection::Postgres(pools.pool(mode).acquire().await?), mode.begin_postgres())
                }
            };
            let mut tx = Self { connection, committed: false };
            match tx.script(begin).await {
                Err(_) if tx.is_postgres() && retries.next().is_some() => {}
                begun => return begun.map(|()| tx),
            }
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.connection, TxConnection::Postgres(_))
    }

    pub async fn commit(mut self) -> sqlx::Result<()> {
        self.script("COMMIT".into()).await.map(|()| self.committed = true)
    }

    async fn script(&mut self, text: String) -> sqlx::Result<()> {
        match &mut self.connection {
            TxConnection::Sqlite(connection) => connection.execute(AssertSqlSafe(text)).await.map(drop),
            TxConnection::Postgres(connection) => connection.execute(AssertSqlSafe(text)).await.map(drop),
        }
    }

    /// The rows of a query. With an empty batch it is not sent.
    pub async fn all<T: Row>(&mut self, query: Query) -> sqlx::Result<Vec<T>> {
        match &mut self.connection {
            _ if query.has_empty_batch() => Ok(Vec::new()),
            TxConnection::Sqlite(connection) => {
                let (text, arguments) = query.for_sqlite()?;
                let rows = sqlx::query_with(AssertSqlSafe(text), arguments).fetch(&mut **connection);
                let (mut chunks, mut all) = (rows.try_chunks(ROWS_AT_ONCE), Vec::new());
                while let Some(chunk) = chunks.try_next().await.map_err(|error| error.1)? {
                    for row in chunk {
                        all.push(T::from_row(&row)?);
                    }
                }
                Ok(all)
            }
            TxConnection::Postgres(connection) => {
                let (text, arguments) = query.for_postgres()?;
                sqlx::query_as_with(AssertSqlSafe(text), arguments).fetch_all(&mut **connection).await
            }
        }
    }

    pub async fn run(&mut self, query: Query) -> sqlx::Result<()> {
        self.all::<()>(query).await.map(drop)
    }

    /// The one integer that a query returns.
    pub async fn int(&mut self, query: Query) -> sqlx::Result<i64> {
        self.all::<(i64,)>(query).await?.pop().map(|(value,)| value).ok_or(sqlx::Error::RowNotFound)
    }

    /// The value of a row of `counters`.
    pub async fn counter(&mut self, name: &str) -> sqlx::Result<i64> {
        self.int(Query::new("SELECT value FROM counters WHERE name = $1").text(name)).await
    }

    /// The next `count` numbers of a counter, whose row then stays locked until the commit.
    pub async fn count_up(&mut self, name: &str, count: usize) -> sqlx::Result<Vec<i64>> {
        let query = Query::new("UPDATE counters SET value = value + $2 WHERE name = $1 RETURNING value");
        let last = self.int(query.text(name).int(count as i64)).await?;
        Ok((last + 1 - count as i64..=last).collect())
    }

    /// New ids in rising order. Postgres has sequences, which lock nothing.
    pub async fn new_ids(&mut self, name: &str, count: usize) -> sqlx::Result<Vec<i64>> {
        if !self.is_postgres() {
            return self.count_up(name, count).await;
        }
        let query = Query::new("SELECT nextval($1::regclass) FROM generate_series(1, $2)");
        Ok(self.all::<(i64,)>(query.text(name).int(count as i64)).await?.into_iter().map(|(id,)| id).collect())
    }
}

/// Closing rolls back. The pool would instead ping the connection, with no deadline, to reuse it.
impl Drop for Tx {
    fn drop(&mut self) {
        match &mut self.connection {
            _ if self.committed => {}
            TxConnection::Sqlite(connection) => connection.close_on_drop(),
            TxConnection::Postgres(connection) => connection.close_on_drop(),
        }
    }
}
