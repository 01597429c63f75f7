//! Opens and migrates a database.

use std::fmt;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use sqlx::migrate::MigrateError;
use sqlx::pool::PoolOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode};
use sqlx::{ConnectOptions, Connection, Database, Executor, Pool, Postgres, Sqlite};

use super::transaction::ROWS_AT_ONCE;
use super::{Mode, within};

/// The size of the largest pool.
pub(super) const POSTGRES_WRITERS: u32 = 5;

/// Where the data lives.
#[derive(Clone)]
pub enum DatabaseUrl {
    /// A SQLite file.
    Sqlite(PathBuf),
    /// A Postgres database.
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        match url.split_once(':') {
            Some(("sqlite", rest)) if rest.contains(":memory:") || rest.contains("mode=memory") => {
                Err("an in-memory database would lose every record; give a file, like sqlite://robotsd.db".into())
            }
            Some(("sqlite", _)) => match SqliteConnectOptions::from_str(url) {
                Ok(options) if options.get_filename() != "" => Ok(Self::Sqlite(options.get_filename().into())),
                _ => Err("it is not of the form sqlite://PATH".into()),
            },
            Some(("postgres" | "postgresql", _)) => match url.parse() {
                Ok(options) => Ok(Self::Postgres(Box::new(options))),
                Err(_) => Err("it is not of the form postgres://USER:PASSWORD@HOST:PORT/DATABASE".into()),
            },
            _ => Err("it must start with sqlite:// or postgres://".into()),
        }
    }
}

/// Shows the place without any credentials.
impl fmt::Display for DatabaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "sqlite://{}", path.display()),
            Self::Postgres(at) => {
                write!(f, "postgres://{}:{}/{}", at.get_host(), at.get_port(), at.get_database().unwrap_or_default())
            }
        }
    }
}

/// Why a database cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// It has a migration that this version lacks.
    #[error("it was written by a newer robotsd (schema version {0}); upgrade this one or restore a backup")]
    Newer(i64),
    /// Another process has the SQLite file.
    #[error(
        "another robotsd is using it; stop that one, give this one a file of its own, or share a Postgres database"
    )]
    InUse,
    /// The SQLite file or its lock cannot be opened for writing.
    #[error("cannot write {0}: {1}")]
    File(PathBuf, std::io::Error),
    /// A migration failed.
    #[error("{0}")]
    Migration(MigrateError),
    /// It cannot be reached.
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

pub(super) enum Pools {
    Sqlite { lanes: Lanes<Sqlite>, _lock: File },
    Postgres(Lanes<Postgres>),
}

/// Separate pools, so that reading history holds up no live answer, and nothing holds up the poll for changes.
pub(super) struct Lanes<DB: Database> {
    poll: Pool<DB>,
    read: Pool<DB>,
    scan: Pool<DB>,
    write: Pool<DB>,
}

impl<DB: Database> Lanes<DB> {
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

impl Pools {
    pub async fn open(url: &DatabaseUrl) -> Result<Self, OpenError> {
        match url {
            DatabaseUrl::Sqlite(path) => {
                let _lock = lock(path)?;
                Ok(Self::Sqlite { lanes: open_sqlite(path).await?, _lock })
            }
            DatabaseUrl::Postgres(options) => open_postgres((**options).clone()).await.map(Self::Postgres),
        }
    }

    pub async fn close(&self) -> sqlx::Result<()> {
        match self {
            Self::Sqlite { lanes, .. } => {
                // The last connection to close copies the log into the file. Of several that close at once, none may.
                let mut last = lanes.write.connect_options().connect().await?;
                last.execute("SELECT 1 FROM counters").await?;
                lanes.close().await;
                last.close().await?;
            }
            Self::Postgres(lanes) => lanes.close().await,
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
    // Opening tells of a failure here. The file must exist for a link to it to be resolved.
    let _ = path.parent().map(std::fs::create_dir_all);
    drop(open(path)?);
    let real = path.canonicalize().map_err(|error| OpenError::File(path.into(), error))?;
    let file = open(&real.with_added_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(OpenError::InUse),
        Err(TryLockError::Error(error)) => Err(OpenError::File(real, error)),
    }
}

async fn open_sqlite(path: &Path) -> Result<Lanes<Sqlite>, OpenError> {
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
    Ok(Lanes::new(options, 1))
}

async fn open_postgres(options: PgConnectOptions) -> Result<Lanes<Postgres>, OpenError> {
    // PgBouncer in transaction mode keeps no named statements or session locks, and refuses extra_float_digits.
    let options = options.statement_cache_capacity(0).extra_float_digits(None).disable_statement_logging();
    let name = options.get_application_name().unwrap_or("robotsd").to_owned();
    let options = options.application_name(&name);
    let mut connection = within(Duration::from_secs(15), options.connect()).await?;
    let mut tx = connection.begin().await?;
    tx.execute("SET LOCAL client_min_messages = warning; SELECT pg_advisory_xact_lock(9309)").await?;
    sqlx::migrate!("migrations/postgres").set_locking(false).run(&mut *tx).await?;
    tx.commit().await?;
    connection.close().await?;
    Ok(Lanes::new(options, POSTGRES_WRITERS))
}
