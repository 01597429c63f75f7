//! One file's way into memory, which any number of callers can wait for.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

use super::RefreshError;
use crate::model::document::KnownFile;
use crate::model::record::FetchRecord;

/// The new record, if the load made one.
pub(super) type LoadResult = Result<Option<Arc<FetchRecord>>, RefreshError>;

#[derive(Clone, Default)]
pub(super) struct LoadProgress {
    /// The best entry so far, which may have expired.
    pub entry: Option<Arc<KnownFile>>,
    pub result: Option<LoadResult>,
    /// Records below this id are known to be outdated.
    pub min_fetch_id: i64,
}

#[derive(Default)]
pub(super) struct Load {
    progress: Mutex<LoadProgress>,
    advanced: Notify,
}

impl Load {
    pub fn progress(&self) -> MutexGuard<'_, LoadProgress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn publish_entry(&self, entry: Arc<KnownFile>) {
        self.progress().entry = Some(entry);
        self.advanced.notify_waiters();
    }

    pub fn publish_result(&self, result: LoadResult) {
        self.progress().result = Some(result);
        self.advanced.notify_waiters();
    }

    pub async fn finished(&self) -> LoadResult {
        self.wait_for(|progress| progress.result.clone()).await
    }

    /// Waits until the load has finished, or has an entry that `is_usable`.
    pub async fn settled(&self, is_usable: impl Fn(&KnownFile) -> bool) {
        let is_settled =
            |progress: &LoadProgress| progress.result.is_some() || progress.entry.as_deref().is_some_and(&is_usable);
        self.wait_for(|progress| is_settled(progress).then_some(())).await;
    }

    async fn wait_for<T>(&self, find: impl Fn(&LoadProgress) -> Option<T>) -> T {
        loop {
            // Made before looking, so that no advance is missed.
            let advanced = self.advanced.notified();
            if let Some(found) = find(&self.progress()) {
                return found;
            }
            advanced.await;
        }
    }
}
