//! One file's way into the cache, which any number of callers can watch.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use super::trip::{Errand, Turn};
use super::{Cache, KnownFile, RefreshError, Unavailable};
use crate::base::time::{Moment, SECOND};
use crate::model::file_state::Freshness;
use crate::model::record::FetchRecord;
use crate::model::resource::Resource;
use crate::store::{Claim, RecordWithBody, StoreError};

/// The new record, if this flight made one.
type Landing = Result<Option<Arc<FetchRecord>>, RefreshError>;

#[derive(Default)]
struct Progress {
    /// The best entry so far, which may have expired.
    entry: Option<Arc<KnownFile>>,
    /// Entries older than this fetch are known to be outdated.
    floor: i64,
    landing: Option<Landing>,
}

impl Progress {
    fn usable(&self) -> Option<&Arc<KnownFile>> {
        self.entry.as_ref().filter(|entry| entry.state.freshness(Moment::now()) != Freshness::Expired)
    }
}

#[derive(Default)]
pub(super) struct Flight {
    progress: Mutex<Progress>,
    advanced: Notify,
}

impl Flight {
    /// Waits for an entry that can be used. Failing that, it also gives any expired one that was loaded.
    pub async fn usable_by(&self, deadline: Instant) -> Result<Arc<KnownFile>, (Unavailable, Option<Arc<KnownFile>>)> {
        let settled = self.until(|progress| match progress.landing {
            Some(_) => Some(None),
            None => progress.usable().cloned().map(Some),
        });
        if Instant::now() < deadline
            && let Ok(Some(entry)) = tokio::time::timeout_at(deadline, settled).await
        {
            return Ok(entry);
        }
        let progress = self.progress();
        match (&progress.landing, progress.entry.clone()) {
            (Some(Ok(_)), Some(entry)) => Ok(entry),
            (_, Some(entry)) if progress.usable().is_some() => Ok(entry),
            (Some(Err(RefreshError::Unavailable(unavailable))), loaded) => Err((*unavailable, loaded)),
            (_, loaded) => Err((Unavailable::Pending, loaded)),
        }
    }

    pub async fn landed(&self) -> Landing {
        self.until(|progress| progress.landing.clone()).await
    }

    pub fn overtake(&self, id: i64) {
        let mut progress = self.progress();
        progress.floor = progress.floor.max(id);
        progress.entry.take_if(|entry| entry.state.id < id);
    }

    async fn until<T>(&self, find: impl Fn(&Progress) -> Option<T>) -> T {
        loop {
            // Made before looking, so that no advance is missed.
            let advanced = self.advanced.notified();
            if let Some(found) = find(&self.progress()) {
                return found;
            }
            advanced.await;
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Carries out a flight. However it ends, even by a panic, the watchers are told and the file is free again.
pub(super) struct Pilot {
    cache: Arc<Cache>,
    resource: Resource,
    flight: Arc<Flight>,
    landing: Landing,
}

impl From<StoreError> for RefreshError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.into())
    }
}

impl Pilot {
    pub fn new(cache: Arc<Cache>, resource: Resource, flight: Arc<Flight>) -> Self {
        Self { cache, resource, flight, landing: Err(Unavailable::Overloaded.into()) }
    }

    pub async fn fly(mut self, errand: Errand) {
        let mut claim = None;
        self.landing = self.run(errand, &mut claim).await;
        let could_not_store = matches!(self.landing, Err(RefreshError::Unavailable(Unavailable::Store)));
        if could_not_store {
            self.announce();
        }
        self.cache.trips.give_up(claim).await;
        if could_not_store {
            // Staying a moment keeps callers from fetching again and again what cannot be recorded.
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Leaves in `claim` any claim that may still be held.
    async fn run(&self, errand: Errand, claim: &mut Option<Claim>) -> Landing {
        loop {
            let mut stored = self.cache.trips.load(self.resource.clone()).await?;
            let entry = match &mut stored {
                Some(stored) => Some(self.read(stored).await?),
                None => None,
            };
            let is_current = entry.as_ref().is_none_or(|entry| self.install(entry.clone()));
            let (state, now) = (entry.as_ref().map(|entry| entry.state), Moment::now());
            match (errand, state) {
                _ if !is_current => continue,
                (Errand::Refresh, Some(state)) if now - state.at < SECOND => return Err(RefreshError::TooSoon),
                (Errand::Renew, Some(state)) if state.freshness(now) == Freshness::Fresh => return Ok(None),
                _ => {}
            }
            *claim = claim.take().or_else(|| self.cache.store.new_claim(&self.resource));
            let document = entry.map(|entry| entry.document.clone()).unwrap_or_default();
            // Boxed, because most flights only load, and need not carry the room for a fetch.
            match Box::pin(self.cache.trips.visit(&self.resource, claim.as_ref(), stored, document)).await? {
                Turn::Recorded(fetch, entry) if self.install(entry.clone()) => {
                    *claim = None;
                    return Ok(Some(fetch));
                }
                Turn::Recorded(..) | Turn::Overtaken => {}
            }
        }
    }

    /// The entry for a stored record. A file that is in memory already is not parsed again.
    async fn read(&self, stored: &mut RecordWithBody) -> Result<Arc<KnownFile>, StoreError> {
        let (state, version, body) = (stored.state(), stored.version(), stored.body.take());
        let has_same_file =
            |entry: &Arc<KnownFile>| entry.state.basis.and_then(|basis| basis.answer.version()) == version;
        let document = match self.cache.entries.get(&self.resource).filter(has_same_file) {
            Some(entry) => entry.document.clone(),
            None => self.cache.store.load_document(self.resource.kind(), version, body).await?,
        };
        Ok(Arc::new(KnownFile { state, document }))
    }

    /// Puts an entry in force, unless the change log has meanwhile told of a later one.
    fn install(&self, entry: Arc<KnownFile>) -> bool {
        let mut progress = self.flight.progress();
        let is_current = entry.state.id >= progress.floor;
        if is_current {
            self.cache.entries.insert(self.resource.clone(), entry.clone());
            progress.entry = Some(entry);
            drop(progress);
            self.flight.advanced.notify_waiters();
        }
        is_current
    }

    fn announce(&self) {
        self.flight.progress().landing = Some(self.landing.clone());
        self.flight.advanced.notify_waiters();
    }
}

impl Drop for Pilot {
    fn drop(&mut self) {
        self.cache.flights().remove(&self.resource);
        self.announce();
    }
}
