//! Puts the parts together and runs their chores.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use prometheus_client::registry::Registry;
use tokio::task::JoinSet;

use crate::cache::Cache;
use crate::decide::{Decider, Tally};
use crate::fetch::{Fetcher, Lookup};
use crate::pace::Pacer;
use crate::replica::Replica;
use crate::settings::{FOREVER, Settings};
use crate::store::Store;
use crate::time::{HOUR, Millis, Moment, SECOND};

const SWEEP_EVERY: Duration = Duration::from_secs(300);
const SWEEP_BATCH: usize = 5000;

/// Everything that handlers use.
pub struct Service {
    /// The database.
    pub store: Store,
    /// The parsed files.
    pub cache: Arc<Cache>,
    /// The overrides, and whether they are current.
    pub replica: Arc<Replica>,
    /// Answers checks.
    pub decider: Decider,
    /// Grants permits.
    pub pacer: Pacer,
    /// Counts answers.
    pub tally: Tally,
    /// How long a request waits for a fetch unless it says otherwise.
    pub default_wait: Duration,
}

impl Service {
    /// Opens the database and loads the overrides. Background work runs on the current runtime.
    pub async fn open(
        settings: &Settings,
        lookup: Lookup,
        max_fetches: usize,
        registry: &mut Registry,
    ) -> anyhow::Result<Self> {
        let fetcher = Fetcher::new(settings.egress(lookup, max_fetches)?).context("cannot set up the HTTP client")?;
        let database = settings.database()?;
        let unusable = || format!("cannot use the database {database} (ROBOTSD_DATABASE_URL)");
        let store = Store::open(&database, registry).await.with_context(unusable)?;
        if settings.retention != FOREVER {
            store.prepare_pruning().await.with_context(unusable)?;
        }
        tracing::info!(%database, "opened the database");
        // The margin lets a fetch that times out be recorded, so that its caller learns the cause.
        let default_wait = fetcher.timeout() + Duration::from_millis(250);
        let cache = Cache::new(store.clone(), fetcher, settings.policy(), settings.cache_size, max_fetches, registry);
        let replica = Replica::load(store.clone(), cache.clone()).await.with_context(unusable)?;
        Ok(Self {
            decider: Decider::new(cache.clone(), replica.clone()),
            pacer: Pacer::new(store.clone(), settings.default_delay),
            tally: Tally::new(registry),
            store,
            cache,
            replica,
            default_wait,
        })
    }

    /// Starts following changes, sweeping and pruning. They stop when the set is dropped.
    pub fn start_chores(&self, retention: Millis) -> JoinSet<()> {
        let mut chores = JoinSet::new();
        chores.spawn(self.replica.clone().follow());
        chores.spawn(sweep(self.store.clone()));
        if retention != FOREVER {
            chores.spawn(prune(self.store.clone(), retention));
        }
        chores
    }
}

async fn sweep(store: Store) {
    loop {
        while store.sweep(SWEEP_BATCH).await == Ok(SWEEP_BATCH) {}
        tokio::time::sleep(SWEEP_EVERY).await;
    }
}

async fn prune(store: Store, retention: Millis) {
    loop {
        // The store logs a failure, and the next round goes over the same ground.
        let _ = store.prune(Moment::now() - retention).await;
        tokio::time::sleep(Duration::from_millis((retention / 20).clamp(SECOND / 4, 6 * HOUR) as u64)).await;
    }
}
