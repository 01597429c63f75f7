//! Keeps this replica's overrides and cached files in step with the change log.
//!
//! Each poll also makes sure that the database still holds what this replica has seen: the last change, and the cache's
//! witnesses. If not, the database has gone back in time or the log was pruned, and the replica starts afresh.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arc_swap::ArcSwap;
use tokio::sync::Mutex;

use crate::base::clock::Clock;
use crate::cache::Cache;
use crate::model::overrides::Overrides;
use crate::store::{ChangePage, Event, LogPosition, Store, StoreError};

const POLL: Duration = Duration::from_millis(200);
/// With the pause between polls, this stays inside the two seconds that a change may take to arrive.
const STALE_AFTER: Duration = Duration::from_millis(1700);
const PAGE: usize = 10_000;

/// This process's view of what all replicas share.
pub struct ChangeFollower {
    store: Store,
    cache: Arc<Cache>,
    clock: Clock,
    overrides: ArcSwap<Overrides>,
    /// The last change applied. Its lock lets one catch-up run at a time.
    cursor: Mutex<LogPosition>,
    behind: AtomicBool,
}

impl ChangeFollower {
    /// Loads the overrides.
    pub async fn load(store: Store, cache: Arc<Cache>, clock: Clock) -> Result<Arc<Self>, StoreError> {
        let (overrides, cursor) = load_overrides(&store, &clock).await?;
        let overrides = ArcSwap::from_pointee(overrides);
        Ok(Arc::new(Self { store, cache, clock, overrides, cursor: cursor.into(), behind: false.into() }))
    }

    /// The overrides in force.
    #[inline]
    pub fn overrides(&self) -> arc_swap::Guard<Arc<Overrides>> {
        self.overrides.load()
    }

    /// Whether changes made elsewhere may be missing here.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.behind.load(Ordering::Relaxed)
    }

    /// Polls for ever. Polling survives lost connections and connection poolers, which LISTEN does not.
    pub async fn follow(self: Arc<Self>) {
        loop {
            let mut poll = std::pin::pin!(self.catch_up());
            let result = match tokio::time::timeout(STALE_AFTER, &mut poll).await {
                Ok(result) => result,
                Err(_) => {
                    self.behind.store(true, Ordering::Relaxed);
                    poll.await
                }
            };
            self.behind.store(result.is_err(), Ordering::Relaxed);
            tokio::time::sleep(POLL).await;
        }
    }

    /// Applies every change that was committed before this call. Overrides made together take effect together.
    pub async fn catch_up(&self) -> Result<(), StoreError> {
        let mut cursor = self.cursor.lock().await;
        let witnesses = self.cache.witnesses().list();
        let mut reached = *cursor;
        let mut edited = None;
        loop {
            let page = self.store.poll_changes(reached, witnesses.stamps.clone(), PAGE).await?;
            if !page.is_continuous {
                *cursor = self.start_afresh().await?;
                return Ok(());
            }
            self.apply(&page, &mut edited);
            reached = page.next;
            if page.changes.len() < PAGE {
                break;
            }
        }
        if let Some(edited) = edited {
            self.overrides.store(Arc::new(edited));
        }
        self.cache.witnesses().confirm(&witnesses);
        *cursor = reached;
        Ok(())
    }

    /// Changes of overrides go into `edited`, a copy that is made for the first of them.
    fn apply(&self, page: &ChangePage, edited: &mut Option<Overrides>) {
        for change in &page.changes {
            if let Some(resource) = &change.resource {
                self.cache.invalidate_before(resource, change.subject);
            } else if let Some(subject) = page.overrides.get(&change.subject) {
                let edited = edited.get_or_insert_with(|| Overrides::clone(&self.overrides.load()));
                match change.event {
                    Event::OverrideCreated => edited.insert(subject),
                    _ => edited.end(subject),
                }
            }
        }
    }

    async fn start_afresh(&self) -> Result<LogPosition, StoreError> {
        tracing::warn!("the database no longer holds what this replica has seen; reloading the overrides and files");
        self.behind.store(true, Ordering::Relaxed);
        let (overrides, position) = load_overrides(&self.store, &self.clock).await?;
        // The cache is cleared after the new position is read, so that it keeps nothing from before that position.
        self.cache.clear();
        self.overrides.store(Arc::new(overrides));
        Ok(position)
    }
}

/// The overrides in force, and the place in the log that they reflect.
async fn load_overrides(store: &Store, clock: &Clock) -> Result<(Overrides, LogPosition), StoreError> {
    let (live, seq) = store.live_overrides(clock.now()).await?;
    Ok((live.iter().collect(), store.log_position(seq).await?))
}
