//! Parsed files in memory, over the database, over the site.

mod admission;
mod flight;
mod trip;

use std::sync::atomic::AtomicI64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use moka::policy::EvictionPolicy;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::runtime::Handle;
use tokio::time::Instant;

use crate::base::time::Moment;
use crate::fetch::Fetcher;
use crate::model::decision::Unavailable;
use crate::model::document::{Document, KnownFile};
use crate::model::file_state::Freshness;
use crate::model::lifetime::LifetimePolicy;
use crate::model::record::{FetchRecord, Outcome};
use crate::model::resource::Resource;
use crate::store::Store;
use flight::Flight;
use trip::{Errand, Trips};

/// How many files may be loading, queued or in flight. Two full batches of distinct domains fit.
const MAX_FLIGHTS: usize = 25_000;

/// What moka, the allocator and the key add to each entry.
const ENTRY_OVERHEAD: usize = 640;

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

/// The cache of all files. It makes sure of one fetch per file at a time.
pub struct Cache {
    entries: moka::sync::Cache<Resource, Arc<KnownFile>, RandomState>,
    flights: Mutex<HashMap<Resource, Arc<Flight>>>,
    trips: Trips,
    store: Store,
    /// Flights run here, so that they outlive the callers and HTTP workers that start them.
    runtime: Handle,
    gauges: [Gauge<i64, AtomicI64>; 3],
}

impl Cache {
    /// A cache of at most `bytes`, with at most `max_fetches` in flight.
    pub fn new(
        store: Store,
        fetcher: Fetcher,
        policy: LifetimePolicy,
        bytes: u64,
        max_fetches: usize,
        registry: &mut Registry,
    ) -> Arc<Self> {
        let entries = moka::sync::Cache::builder()
            .max_capacity(bytes)
            .weigher(|_, entry: &Arc<KnownFile>| {
                (ENTRY_OVERHEAD + entry.document.size()).try_into().unwrap_or(u32::MAX)
            })
            // TinyLFU would drop a new origin right after its fetch.
            .eviction_policy(EvictionPolicy::lru())
            .build_with_hasher(RandomState::default());
        let gauges = [
            ("cache_entries", "Files in memory"),
            ("cache_bytes", "Memory that those files take"),
            ("flights", "Files that are loading, queued or being fetched"),
        ];
        let gauges = gauges.map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        let trips = Trips::new(store.clone(), fetcher, policy, max_fetches, registry);
        Arc::new(Self { entries, flights: Mutex::default(), trips, store, runtime: Handle::current(), gauges })
    }

    /// The entry, if it can be used without waiting. One that is near its end is revalidated in the background.
    #[inline]
    pub fn peek(self: &Arc<Self>, name: &str, now: Moment) -> Option<Arc<KnownFile>> {
        let entry = self.entries.get(name)?;
        match entry.state.freshness(now) {
            Freshness::Fresh => Some(entry),
            Freshness::Revalidate => {
                let _ = self.join_or_start(name, Errand::Renew);
                Some(entry)
            }
            Freshness::Expired => None,
        }
    }

    /// Loads or fetches the file if it must, and waits for that until `deadline`.
    pub async fn get(self: &Arc<Self>, name: &str, deadline: Instant) -> Result<Arc<KnownFile>, Unavailable> {
        if let Some(entry) = self.peek(name, Moment::now()) {
            return Ok(entry);
        }
        let result = match self.join_or_start(name, Errand::Renew) {
            Ok((flight, _)) => flight.usable_by(deadline).await,
            Err(unavailable) => Err((unavailable, None)),
        };
        result.or_else(|(unavailable, loaded)| {
            // An expired copy serves only while the database is unreachable; `peek` has served it if the site is.
            // A past failure without a copy still tells the caller more than "pending" does.
            let serves = |entry: &Arc<KnownFile>| match entry.state.usable_answer(Moment::now()) {
                Some(_) => unavailable == Unavailable::Store,
                None => unavailable != Unavailable::Store && entry.state.outcome == Outcome::Unreachable,
            };
            loaded.or_else(|| self.entries.get(name)).filter(serves).ok_or(unavailable)
        })
    }

    /// Fetches the file now, whatever its lifetime or back-off.
    pub async fn refresh(self: &Arc<Self>, resource: &Resource) -> Result<FetchRecord, RefreshError> {
        loop {
            let (flight, is_ours) = self.join_or_start(resource.as_str(), Errand::Refresh)?;
            match flight.landed().await {
                Ok(Some(fetch)) if is_ours => return Ok(Arc::unwrap_or_clone(fetch)),
                Ok(Some(_)) => return Err(RefreshError::TooSoon),
                Ok(None) => {}
                Err(unavailable) => return Err(unavailable),
            }
        }
    }

    /// Drops whatever predates fetch `id` of a file, which some replica has recorded.
    pub fn overtake(self: &Arc<Self>, resource: &Resource, id: i64) {
        let flights = self.flights();
        if let Some(flight) = flights.get(resource) {
            flight.overtake(id);
        }
        if self.entries.get(resource).is_some_and(|entry| entry.state.id < id) {
            self.entries.invalidate(resource);
            drop(flights);
            let _ = self.join_or_start(resource.as_str(), Errand::Renew);
        }
    }

    /// Drops every entry.
    pub fn clear(&self) {
        self.entries.invalidate_all();
    }

    /// Brings the gauges up to date.
    pub fn measure(&self) {
        self.entries.run_pending_tasks();
        let values = [self.entries.entry_count(), self.entries.weighted_size(), self.flights().len() as u64];
        for (gauge, value) in self.gauges.iter().zip(values) {
            gauge.set(value as i64);
        }
    }

    /// Refuses queued fetches and waits until those in flight are recorded.
    pub async fn drain(&self) {
        self.trips.close();
        let flights: Vec<Arc<Flight>> = self.flights().values().cloned().collect();
        for flight in flights {
            let _ = flight.landed().await;
        }
    }

    /// The file's flight, and whether this call started it.
    fn join_or_start(self: &Arc<Self>, name: &str, errand: Errand) -> Result<(Arc<Flight>, bool), Unavailable> {
        if self.store.is_down() {
            return Err(Unavailable::Store);
        }
        let mut flights = self.flights();
        if let Some(flight) = flights.get(name) {
            return Ok((flight.clone(), false));
        }
        if flights.len() >= MAX_FLIGHTS {
            return Err(Unavailable::Overloaded);
        }
        let (resource, flight) = (Resource::named(name), Arc::new(Flight::default()));
        flights.insert(resource.clone(), flight.clone());
        drop(flights);
        self.runtime.spawn(flight::Pilot::new(self.clone(), resource, flight.clone()).fly(errand));
        Ok((flight, true))
    }

    fn flights(&self) -> MutexGuard<'_, HashMap<Resource, Arc<Flight>>> {
        self.flights.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
