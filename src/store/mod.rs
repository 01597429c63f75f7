//! All SQL. Each query is written once and runs on SQLite and on Postgres.

mod batcher;
mod bodies;
mod changes;
mod claims;
mod clock_steps;
mod connect;
mod crawler_lists;
mod current;
mod database_url;
mod fetch_lists;
mod fetches;
mod health;
mod journal;
mod locks;
mod new_overrides;
mod overrides;
mod paces;
mod permits;
mod pipeline;
mod query;
mod recording;
mod retention;
mod row;
mod seal;
mod totals;
mod transaction;
mod trusted_time;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

pub use batcher::Batcher;
pub use bodies::{BodyError, CompressedBody};
pub use changes::{Change, ChangePage, Event, LogPosition};
pub use claims::{Claim, ClaimAnswer};
pub use clock_steps::{ClockStep, FetchStamp};
pub use connect::OpenError;
pub use current::CurrentRecord;
pub use database_url::DatabaseUrl;
pub use fetch_lists::{CrawlerFilter, FetchFilter, FetchScope, Order, Position};
pub use fetches::RecordWithBody;
pub use new_overrides::AddedOverrides;
pub use overrides::{HostFilter, OverrideFilter};
pub use paces::{IfLocked, PaceSnapshot, PaceWrite};
pub use permits::{PermitFilter, PermitSearch};
pub use recording::NewFetch;
pub use totals::ReportFilter;

use crate::model::decision::Unavailable;
use connect::Backend;
use pipeline::IdleConnections;
use query::Query;
use transaction::{Mode, Tx};

const CLOSING: Duration = Duration::from_secs(5);

/// All queries run here. A pooled socket belongs to the runtime that opened it, and on that of the fetches each step
/// of a transaction would queue behind hundreds of them.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4));
    let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name("store").enable_all().build();
    runtime.expect("a thread can be started")
});

/// The database did not do what was asked. The cause is in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the database is unavailable")]
pub struct StoreError;

impl From<StoreError> for Unavailable {
    fn from(_: StoreError) -> Self {
        Self::Store
    }
}

/// A handle to the database.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    backend: Backend,
    idle_connections: IdleConnections,
    /// Whether the last poll of the change log failed. While it is set, other work is refused without waiting.
    down: AtomicBool,
    failures: Counter,
    /// Bounds the large files that are in memory while they wait to be parsed.
    large_reads: Semaphore,
}

impl Store {
    /// Connects and migrates.
    pub async fn open(url: &DatabaseUrl, registry: &mut Registry) -> Result<Self, OpenError> {
        let failures = Counter::default();
        registry.register("store_failures", "Database transactions that failed", failures.clone());
        let backend = Backend::open(url).await?;
        Ok(Self(Arc::new(Shared {
            backend,
            idle_connections: IdleConnections::default(),
            down: AtomicBool::new(false),
            failures,
            large_reads: Semaphore::new(8),
        })))
    }

    /// Whether the database is known to be unreachable.
    pub fn is_down(&self) -> bool {
        self.0.down.load(Ordering::Relaxed)
    }

    /// Whether other replicas may be using the database.
    pub fn is_shared(&self) -> bool {
        matches!(self.0.backend, Backend::Postgres(_))
    }

    /// Closes every connection, which leaves a SQLite database whole in its one file.
    pub async fn close(&self) {
        self.0.idle_connections.clear();
        if let Err(error) = within(CLOSING, self.0.backend.close()).await {
            tracing::warn!(%error, "the database was not closed; keep any -wal file beside it");
        }
    }

    /// Runs `work` in one transaction with a deadline. It goes on even if the caller is dropped.
    async fn transact<T, F>(&self, mode: Mode, work: F) -> Result<T, StoreError>
    where
        T: Send + 'static,
        F: for<'t> FnOnce(&'t mut Tx) -> BoxFuture<'t, sqlx::Result<T>> + Send + 'static,
    {
        let store = self.clone();
        let task = RUNTIME.spawn(async move {
            let whole = async {
                let mut tx = Tx::begin(&store.0.backend, mode).await?;
                let value = work(&mut tx).await?;
                tx.commit().await.map(|()| value)
            };
            store.within_deadline(mode, whole).await
        });
        task.await.unwrap_or(Err(StoreError))
    }

    /// Runs a transaction or a step of one, and logs and counts its failure.
    async fn within_deadline<T>(
        &self,
        mode: Mode,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> Result<T, StoreError> {
        if mode != Mode::Poll && self.is_down() {
            return Err(StoreError);
        }
        let result = within(mode.deadline(), work).await;
        let was_down = mode == Mode::Poll && self.0.down.swap(result.is_err(), Ordering::Relaxed);
        match (&result, was_down) {
            (Err(sqlx::Error::PoolClosed), _) => {}
            (Err(error), false) => tracing::error!(%error, "a database transaction failed"),
            (Ok(_), true) => tracing::info!("the database is back"),
            _ => {}
        }
        result.map_err(|_| {
            // Whatever broke this connection may have killed the idle ones without a word.
            self.0.idle_connections.clear();
            self.0.failures.inc();
            StoreError
        })
    }
}

/// Gives `work` a deadline, whose passing is an I/O error like any other.
async fn within<T>(deadline: Duration, work: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    tokio::time::timeout(deadline, work).await.map_err(std::io::Error::from)?
}
