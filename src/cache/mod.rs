//! Parsed files in memory, over the database, over the site.
//!
//! A file that is not in memory, or is near its end, gets a *load*: one task that all its callers share.
//!
//! | File | Job |
//! |---|---|
//! | `entries`, `load` | The files in memory, one load per file, and the races between loads and invalidations |
//! | `load_task` | The steps of a load |
//! | `stored` | Reads the current record from the database |
//! | `refresher` | Keeps replicas from fetching a file at once, and commits the record |
//! | `limiter`, `slots` | Bound the fetches |
//! | `site_reader` | Turns a site's answer into a record |
//! | `record_check`, `file_clock` | Hold stored records to today's settings, and to a clock that may have been set back |
//! | `witnesses` | Tell when the database has lost records that are in memory |

mod entries;
mod file_clock;
mod limiter;
mod load;
mod load_task;
mod metrics;
mod record_check;
mod refresher;
mod site_reader;
mod slots;
mod stored;
mod witnesses;

use std::sync::Arc;

use prometheus_client::registry::Registry;
use tokio::runtime::Handle;
use tokio::time::Instant;

pub use slots::Priority;

use crate::base::clock::Clock;
use crate::base::time::Moment;
use crate::fetch::Fetcher;
use crate::model::crawler::Crawlers;
use crate::model::decision::Unavailable;
use crate::model::document::KnownFile;
use crate::model::file_state::Freshness;
use crate::model::lifetime::LifetimePolicy;
use crate::model::record::{FetchRecord, Outcome};
use crate::model::resource::{Resource, ResourceRef};
use crate::store::{Store, StoreError};
use entries::{Entries, JoinedLoad};
use file_clock::FileClock;
use load_task::{LoadMode, LoadTask, Loader};
use metrics::CacheMetrics;
use record_check::RecordCheck;
use refresher::Refresher;
use site_reader::SiteReader;
use stored::StoredFiles;
use witnesses::Witnesses;

/// How many loads may be running when one of this priority starts. It is far more than the limiter queues, so a full
/// queue of first fetches leaves room for the loads that only read the database.
fn max_loads(priority: Priority) -> usize {
    match priority {
        Priority::Batch => 50_000,
        Priority::Single | Priority::Renewal => 60_000,
    }
}

/// Why a refresh made no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefreshError {
    /// It came within a second of the last fetch.
    TooSoon,
    Unavailable(Unavailable),
}

impl From<Unavailable> for RefreshError {
    fn from(unavailable: Unavailable) -> Self {
        Self::Unavailable(unavailable)
    }
}

impl From<StoreError> for RefreshError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.into())
    }
}

pub struct CacheConfig {
    pub lifetimes: LifetimePolicy,
    pub crawlers: Arc<Crawlers>,
    pub max_bytes: u64,
    pub max_fetches: usize,
}

pub struct Cache {
    loader: Arc<Loader>,
    store: Store,
    /// Loads run here, so that they outlive the callers and HTTP workers that start them.
    runtime: Handle,
    metrics: CacheMetrics,
}

impl Cache {
    pub async fn build(
        config: CacheConfig,
        store: Store,
        fetcher: Fetcher,
        clock: Clock,
        registry: &mut Registry,
    ) -> Result<Self, StoreError> {
        let metrics = CacheMetrics::new(registry);
        let file_clock = Arc::new(FileClock::load(clock.clone(), store.clone()).await?);
        let check = Arc::new(RecordCheck::new(config.lifetimes, fetcher.config(), file_clock.clone()));
        let entries = Arc::new(Entries::new(config.max_bytes, config.crawlers.clone()));
        let sites = SiteReader {
            fetcher,
            crawlers: config.crawlers,
            entries: entries.clone(),
            policy: config.lifetimes,
            check: check.clone(),
            clock,
        };
        let loader = Loader {
            entries,
            stored: StoredFiles::new(store.clone(), check),
            refresher: Refresher::new(store.clone(), sites, config.max_fetches, registry),
            witnesses: Witnesses::default(),
            clock: file_clock,
        };
        Ok(Self { loader: loader.into(), store, runtime: Handle::current(), metrics })
    }

    /// The background task that notices when the clock is set back.
    pub fn watch_clock(&self) -> impl Future<Output = ()> + use<> {
        self.loader.clock.clone().watch()
    }

    /// The entry, if it can be used without waiting. One that is near its end is revalidated in the background.
    #[inline]
    pub fn peek(&self, file: ResourceRef<'_>, now: Moment) -> Option<Arc<KnownFile>> {
        let entry = self.loader.entries.get(file)?;
        match self.loader.clock.freshness(&entry.state, now) {
            Freshness::Fresh => Some(entry),
            Freshness::Revalidate => {
                self.load_in_background(file.to_resource());
                Some(entry)
            }
            Freshness::Expired => None,
        }
    }

    /// Reads or fetches the file if it must, and waits for that until `deadline`.
    pub async fn get(
        &self,
        file: ResourceRef<'_>,
        priority: Priority,
        deadline: Instant,
    ) -> Result<Arc<KnownFile>, Unavailable> {
        if let Some(entry) = self.peek(file, self.loader.clock.now()) {
            return Ok(entry);
        }
        let load = match self.join_or_start(file.to_resource(), LoadMode::IfDue, priority) {
            Ok(joined) => joined.load,
            Err(unavailable) => return self.expired_or(file, None, unavailable),
        };
        let clock = &self.loader.clock;
        let is_usable = |entry: &KnownFile| clock.freshness(&entry.state, clock.now()) != Freshness::Expired;
        if Instant::now() < deadline {
            let _ = tokio::time::timeout_at(deadline, load.settled(is_usable)).await;
        }
        let progress = load.progress().clone();
        match (progress.result, progress.entry) {
            (Some(Ok(_)), Some(entry)) => Ok(entry),
            (_, Some(entry)) if is_usable(&entry) => Ok(entry),
            (Some(Err(RefreshError::Unavailable(unavailable))), entry) => self.expired_or(file, entry, unavailable),
            (_, entry) => self.expired_or(file, entry, Unavailable::Pending),
        }
    }

    /// Fetches the file now, whatever its lifetime or back-off.
    pub async fn refresh(&self, resource: &Resource) -> Result<FetchRecord, RefreshError> {
        loop {
            let joined = self.join_or_start(resource.clone(), LoadMode::Forced, Priority::Renewal)?;
            match joined.load.finished().await? {
                Some(fetch) if joined.is_new => return Ok(Arc::unwrap_or_clone(fetch)),
                Some(_) => return Err(RefreshError::TooSoon),
                // Another caller's load found the stored record fresh, and fetched nothing.
                None => {}
            }
        }
    }

    /// Drops whatever predates fetch `id` of a file, which some replica has recorded.
    pub fn invalidate_before(&self, resource: &Resource, id: i64) {
        if self.loader.entries.invalidate_before(resource, id) {
            self.load_in_background(resource.clone());
        }
    }

    pub fn witnesses(&self) -> &Witnesses {
        &self.loader.witnesses
    }

    pub fn clear(&self) {
        // In this order, every entry that is installed afterwards has its witness.
        self.loader.witnesses.clear();
        self.loader.entries.clear();
    }

    pub fn update_gauges(&self) {
        self.metrics.set(&self.loader.entries.sizes());
    }

    /// Refuses queued fetches and waits until those in flight are recorded.
    pub async fn drain(&self) {
        self.loader.refresher.close();
        for load in self.loader.entries.running_loads() {
            let _ = load.finished().await;
        }
    }

    /// The expired entry of a file that could not be loaded, where that is a better answer than `unavailable`.
    fn expired_or(
        &self,
        file: ResourceRef<'_>,
        loaded: Option<Arc<KnownFile>>,
        unavailable: Unavailable,
    ) -> Result<Arc<KnownFile>, Unavailable> {
        let entry = loaded.or_else(|| self.loader.entries.get(file)).ok_or(unavailable)?;
        let store_is_down = unavailable == Unavailable::Store;
        let serves = match entry.state.usable_answer(self.loader.clock.now()) {
            // While the site is unreachable, the entry is not expired, and `peek` has served it.
            Some(answer) => store_is_down && self.loader.clock.may_stand_in(answer),
            // A past failure tells the caller more than "pending" does.
            None => !store_is_down && entry.state.outcome == Outcome::Unreachable,
        };
        if serves { Ok(entry) } else { Err(unavailable) }
    }

    /// If the load cannot start now, the file's next caller starts it.
    fn load_in_background(&self, resource: Resource) {
        let _ = self.join_or_start(resource, LoadMode::IfDue, Priority::Renewal);
    }

    fn join_or_start(&self, resource: Resource, mode: LoadMode, priority: Priority) -> Result<JoinedLoad, Unavailable> {
        if self.store.is_down() {
            return Err(Unavailable::Store);
        }
        let joined = self.loader.entries.join_load(&resource, max_loads(priority)).ok_or(Unavailable::Overloaded)?;
        if joined.is_new {
            self.runtime.spawn(LoadTask::new(self.loader.clone(), resource, joined.load.clone(), mode, priority).run());
        }
        Ok(joined)
    }
}
