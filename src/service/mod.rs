//! The use cases. Each is one method of [`Service`], in the file named for its subject.

mod audits;
mod changes;
mod checks;
mod crawlers;
mod decider;
mod decision_metrics;
mod error;
mod files;
mod follower;
pub mod history;
mod overrides;
mod pacer;
mod paces;
mod pages;
pub mod permit_history;
mod permits;
mod recorder;
mod slices;
mod upkeep;
mod waiting_memory;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prometheus_client::registry::Registry;
use tokio::task::JoinSet;

pub use crate::store::HostFilter;
pub use changes::{ChangeView, FeedStart, LogPosition};
pub use error::ServiceError;
pub use files::SiteFiles;
pub use pacer::{PaceBy, PaceConfig};
pub use paces::PaceView;
pub use pages::{Page, PageResult};
pub use permits::PermitOptions;
pub use recorder::PermitRetention;

use crate::base::clock::Clock;
use crate::base::time::Millis;
use crate::cache::{Cache, CacheConfig};
use crate::fetch::Fetcher;
use crate::model::crawler::Crawlers;
use crate::model::lifetime::LifetimePolicy;
use crate::store::{Store, StoreError};
use crawlers::ListRecorder;
use decider::Decider;
use decision_metrics::DecisionMetrics;
use follower::ChangeFollower;
use pacer::Pacer;
use recorder::Recorder;
use waiting_memory::WaitingMemory;

/// The operator's choices, and the budgets that the service keeps within.
pub struct ServiceConfig {
    pub crawlers: Arc<Crawlers>,
    pub lifetimes: LifetimePolicy,
    pub pacing: PaceConfig,
    /// How long history is kept, unless that is for ever.
    pub retention: Option<Millis>,
    pub permit_retention: PermitRetention,
    pub cache_bytes: u64,
    pub max_fetches: usize,
    /// Memory for large calls that wait for files.
    pub waiting_bytes: usize,
}

pub struct Service {
    store: Store,
    cache: Arc<Cache>,
    follower: Arc<ChangeFollower>,
    crawlers: Arc<Crawlers>,
    list_recorder: ListRecorder,
    decider: Decider,
    pacer: Pacer,
    recorder: Arc<Recorder>,
    decisions: DecisionMetrics,
    clock: Clock,
    is_writable: Arc<AtomicBool>,
    retention: Option<Millis>,
    /// How long a call waits for a fetch unless it says otherwise.
    default_wait: Duration,
}

impl Service {
    /// Puts the parts together and loads the overrides.
    pub async fn build(
        config: ServiceConfig,
        store: Store,
        fetcher: Fetcher,
        clock: Clock,
        registry: &mut Registry,
    ) -> Result<Self, StoreError> {
        if config.retention.is_some() {
            store.prepare_pruning().await?;
        }
        // The margin lets a fetch that times out be recorded, so that its caller learns the cause.
        let default_wait = fetcher.timeout() + Duration::from_millis(250);
        let cache_config = CacheConfig {
            lifetimes: config.lifetimes,
            crawlers: config.crawlers.clone(),
            max_bytes: config.cache_bytes,
            max_fetches: config.max_fetches,
        };
        let cache = Arc::new(Cache::build(cache_config, store.clone(), fetcher, clock.clone(), registry).await?);
        let follower = ChangeFollower::load(store.clone(), cache.clone(), clock.clone()).await?;
        let waiting_memory = WaitingMemory::new(config.waiting_bytes, registry);
        Ok(Self {
            list_recorder: ListRecorder::start(store.clone(), &config.crawlers, clock.clone()).await?,
            decider: Decider::new(
                cache.clone(),
                config.crawlers.clone(),
                follower.clone(),
                clock.clone(),
                waiting_memory,
            ),
            pacer: Pacer::new(&store, config.pacing, config.permit_retention != PermitRetention::Off, registry),
            recorder: Recorder::new(store.clone(), config.permit_retention),
            decisions: DecisionMetrics::new(registry),
            crawlers: config.crawlers,
            store,
            cache,
            follower,
            clock,
            is_writable: Arc::new(AtomicBool::new(true)),
            retention: config.retention,
            default_wait,
        })
    }

    /// Starts following changes, and the tasks of upkeep. They stop when the set is dropped.
    pub fn start_background_tasks(&self) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        tasks.spawn(self.follower.clone().follow());
        tasks.spawn(self.cache.watch_clock());
        tasks.spawn(self.list_recorder.clone().extend_regularly());
        tasks.spawn(upkeep::sweep(self.store.clone()));
        tasks.spawn(upkeep::watch_writes(self.store.clone(), self.is_writable.clone()));
        tasks.spawn(upkeep::watch_clock(self.store.clone(), self.clock.clone()));
        tasks.spawn(self.recorder.clone().write_regularly());
        tasks.spawn(self.recorder.clone().prune_regularly(self.clock.clone()));
        if let Some(retention) = self.retention {
            tasks.spawn(upkeep::prune(self.store.clone(), self.clock.clone(), retention));
        }
        tasks
    }

    /// Waits until the fetches in flight are recorded, then stops the tasks and closes the database.
    pub async fn shut_down(&self, background_tasks: JoinSet<()>) {
        self.cache.drain().await;
        self.recorder.write_before_stopping().await;
        drop(background_tasks);
        self.store.close().await;
    }

    /// Whether this replica can read and write its database.
    pub fn is_ready(&self) -> bool {
        !self.follower.is_behind() && self.is_writable.load(Ordering::Relaxed)
    }

    pub fn update_gauges(&self) {
        self.cache.update_gauges();
    }

    fn wait_or_default(&self, wait: Option<Duration>) -> Duration {
        wait.unwrap_or(self.default_wait)
    }
}
