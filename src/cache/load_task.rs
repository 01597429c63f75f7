//! The task that runs a load: it reads the file's record, and has the file fetched if that is due.

use std::sync::Arc;
use std::time::Duration;

use super::entries::Entries;
use super::file_clock::FileClock;
use super::load::{Load, LoadResult};
use super::refresher::{FetchResult, Refresher};
use super::stored::{StoredFile, StoredFiles};
use super::witnesses::Witnesses;
use super::{Priority, RefreshError};
use crate::base::time::SECOND;
use crate::model::decision::Unavailable;
use crate::model::file_state::{Freshness, is_in_future};
use crate::model::resource::Resource;
use crate::store::Claim;

/// How long a failure of the database stands as a load's result. Without this pause, each caller would fetch again
/// what cannot be recorded.
const PAUSE_AFTER_STORE_FAILURE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LoadMode {
    /// Fetch unless the stored record is fresh.
    IfDue,
    /// Fetch whatever its lifetime or back-off.
    Forced,
}

/// What all loads work with.
pub(super) struct Loader {
    pub entries: Arc<Entries>,
    pub stored: StoredFiles,
    pub refresher: Refresher,
    pub witnesses: Witnesses,
    pub clock: Arc<FileClock>,
}

/// However it ends, even by a panic, the waiters are told and the file is free again.
pub(super) struct LoadTask {
    loader: Arc<Loader>,
    resource: Resource,
    load: Arc<Load>,
    mode: LoadMode,
    priority: Priority,
    /// A claim that may still be held.
    claim: Option<Claim>,
    result: LoadResult,
}

impl LoadTask {
    pub fn new(loader: Arc<Loader>, resource: Resource, load: Arc<Load>, mode: LoadMode, priority: Priority) -> Self {
        Self { loader, resource, load, mode, priority, claim: None, result: Err(Unavailable::Overloaded.into()) }
    }

    pub async fn run(mut self) {
        self.result = self.read_and_fetch().await;
        let store_failed = matches!(self.result, Err(RefreshError::Unavailable(Unavailable::Store)));
        if store_failed {
            self.load.publish_result(self.result.clone());
        }
        if let Some(claim) = self.claim.take() {
            self.loader.refresher.release_claim(claim).await;
        }
        if store_failed {
            tokio::time::sleep(PAUSE_AFTER_STORE_FAILURE).await;
        }
    }

    /// Starts over whenever what it read or recorded turns out not to be the file's current record.
    async fn read_and_fetch(&mut self) -> LoadResult {
        let Loader { entries, stored, refresher, witnesses, .. } = &*self.loader;
        loop {
            let epoch = entries.epoch();
            let before = stored.read(&self.resource, entries).await?;
            if let Some(before) = &before {
                witnesses.note_read(&before.record.fetch);
                if !entries.install(&self.resource, before.entry.clone(), epoch) {
                    continue;
                }
                if !self.is_due(before)? {
                    return Ok(None);
                }
            }

            if self.claim.is_none() {
                self.claim = refresher.new_claim(&self.resource);
            }
            let is_known = before.as_ref().is_some_and(|before| before.entry.state.basis.is_some());
            let priority = if is_known { Priority::Renewal } else { self.priority };
            // Boxed, because most loads only read, and need not carry the memory for a fetch.
            let fetch = refresher.fetch_and_record(&self.resource, self.mode, priority, self.claim.as_ref(), before);
            if let FetchResult::Recorded(record, entry) = Box::pin(fetch).await? {
                self.claim = None;
                witnesses.note_written(&record);
                if entries.install(&self.resource, entry, epoch) {
                    return Ok(Some(record));
                }
            }
        }
    }

    fn is_due(&self, stored: &StoredFile) -> Result<bool, RefreshError> {
        let state = &stored.entry.state;
        let now = self.loader.clock.now();
        match self.mode {
            LoadMode::Forced if now - state.at < SECOND && !is_in_future(state.at, now) => Err(RefreshError::TooSoon),
            LoadMode::Forced => Ok(true),
            LoadMode::IfDue => Ok(self.loader.clock.freshness(state, now) != Freshness::Fresh),
        }
    }
}

impl Drop for LoadTask {
    fn drop(&mut self) {
        self.loader.entries.end_load(&self.resource);
        self.load.publish_result(self.result.clone());
    }
}
