//! Opens and migrates a database.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::migrate::MigrateError;
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Database, Executor, Pool, Postgres, Sqlite};

use super::locks::Lock;
use super::transaction::ROWS_AT_ONCE;
use super::{DatabaseUrl, Mode, within};

/// The size of the largest pool.
pub(super) const POSTGRES_WRITERS: u32 = 5;

/// Why a database cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it was written by a newer robotsd (schema version {0}); upgrade this one or restore a backup")]
    Newer(i64),
    #[error(
        "another robotsd is using it; stop that one, give this one a file of its own, or share a Postgres database"
    )]
    InUse,
    #[error("cannot write {0}: {1}")]
    File(PathBuf, std::io::Error),
    #[error("{0}")]
    Migration(MigrateError),
    #[error("{0}")]
    Connection(sqlx::Error),
}

impl From<MigrateError> for OpenError {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::VersionMissing(version) => Self::Newer(version),
            error => Self::Migration(error),
        }
    }
}

impl From<sqlx::Error> for OpenError {
    fn from(error: sqlx::Error) -> Self {
        Self::Connection(error)
    }
}

pub(super) enum Backend {
    Sqlite { pools: Pools<Sqlite>, _lock: File },
    Postgres(Pools<Postgres>),
}

/// Separate pools, so that reading history holds up no live answer, and nothing holds up the poll for changes.
pub(super) struct Pools<DB: Database> {
    poll: Pool<DB>,
    read: Pool<DB>,
    scan: Pool<DB>,
    write: Pool<DB>,
}

impl<DB: Database> Pools<DB> {
    fn new(options: <DB::Connection as Connection>::Options, writers: u32) -> Self {
        let pool = |size| {
            let pool = PoolOptions::new().max_connections(size).acquire_timeout(Mode::Bulk.deadline());
            // The pool's own ping has no deadline, so a connection that died silently would fail its next user.
            let pool = pool.test_before_acquire(false).before_acquire(|connection: &mut DB::Connection, pooled| {
                Box::pin(async move {
                    // It was pinged on its way back into the pool.
                    if pooled.idle_for < Duration::from_millis(50) {
                        return Ok(true);
                    }
                    within(Duration::from_secs(1), connection.ping()).await.map(|()| true)
                })
            });
            pool.acquire_slow_threshold(Mode::Bulk.deadline()).connect_lazy_with(options.clone())
        };
        Self { poll: pool(1), read: pool(3), scan: pool(3), write: pool(writers) }
    }

    pub fn pool(&self, mode: Mode) -> &Pool<DB> {
        match mode {
            Mode::Poll => &self.poll,
            Mode::Read => &self.read,
            Mode::Scan => &self.scan,
            Mode::Write | Mode::Volatile | Mode::Bulk | Mode::Schema => &self.write,
        }
    }

    async fn close(&self) {
        tokio::join!(self.poll.close(), self.read.close(), self.scan.close(), self.write.close());
    }
}

impl Backend {
    pub async fn open(url: &DatabaseUrl) -> Result<Self, OpenError> {
        match url {
            DatabaseUrl::Sqlite(path) => {
                let _lock = lock(path)?;
                Ok(Self::Sqlite { pools: open_sqlite(path).await?, _lock })
            }
            DatabaseUrl::Postgres(options) => open_postgres((**options).clone()).await.map(Self::Postgres),
        }
    }

    pub async fn close(&self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite { pools, .. } => {
                // Only the last connection to close copies the write-ahead log into the file. If several close at
                // once, each may think that it is not the last, so one more is held open until they are gone.
                let mut last = pools.write.connect_options().connect().await?;
                last.execute("SELECT 1 FROM counters").await?;
                pools.close().await;
                last.close().await?;
            }
            Self::Postgres(pools) => pools.close().await,
        }
        Ok(())
    }
}

/// Keeps other services from a SQLite file until this process ends. SQLite's own locks last only a transaction.
fn lock(path: &Path) -> Result<File, OpenError> {
    let open = |path: &Path| {
        let file = File::options().append(true).create(true).open(path);
        file.map_err(|error| OpenError::File(path.into(), error))
    };
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).map_err(|error| OpenError::File(path.into(), error))?;
    }
    // A link to the file must lead to the same lock, and only a file that exists can be resolved.
    drop(open(path)?);
    let real = path.canonicalize().map_err(|error| OpenError::File(path.into(), error))?;
    let file = open(&real.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse),
        Err(TryLockError::Error(error)) => Err(OpenError::File(real, error)),
    }
}

async fn open_sqlite(path: &Path) -> Result<Pools<Sqlite>, OpenError> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .pragma("cache_size", "-8192")
        // Each new file dirties random pages of the indexes. A long log has most of them copied back only once.
        .pragma("wal_autocheckpoint", "65536")
        .pragma("journal_size_limit", "300000000")
        .row_buffer_size(ROWS_AT_ONCE)
        .disable_statement_logging();
    let mut connection = options.connect().await?;
    sqlx::migrate!("migrations/sqlite").run(&mut connection).await?;
    // Statistics from when the tables were small would turn look-ups into scans.
    connection.execute("DROP TABLE IF EXISTS sqlite_stat1; DROP TABLE IF EXISTS sqlite_stat4").await?;
    connection.close().await?;
    Ok(Pools::new(options, 1))
}

async fn open_postgres(options: PgConnectOptions) -> Result<Pools<Postgres>, OpenError> {
    // PgBouncer in transaction mode keeps no named statements or session locks, and refuses extra_float_digits.
    let options = options.statement_cache_capacity(0).extra_float_digits(None).disable_statement_logging();
    let name = options.get_application_name().unwrap_or("robotsd").to_owned();
    let options = options.application_name(&name);
    let mut connection = within(Duration::from_secs(15), options.connect()).await?;
    let mut tx = connection.begin().await?;
    // A server's own limits are meant for queries. Building an index, or waiting for a replica that does, takes longer.
    tx.execute("SET LOCAL client_min_messages = warning; SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0")
        .await?;
    tx.execute(AssertSqlSafe(format!("SELECT pg_advisory_xact_lock({})", Lock::Migration as i64))).await?;
    sqlx::migrate!("migrations/postgres").set_locking(false).run(&mut *tx).await?;
    tx.commit().await?;
    connection.close().await?;
    Ok(Pools::new(options, POSTGRES_WRITERS))
}
