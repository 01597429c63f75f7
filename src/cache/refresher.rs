//! Fetches a file once across all replicas, and commits its record.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prometheus_client::registry::Registry;

use super::Priority;
use super::limiter::{FetchLimiter, FetchSlot};
use super::load_task::LoadMode;
use super::metrics::FetchMetrics;
use super::site_reader::{SiteReader, SiteReading};
use super::stored::StoredFile;
use crate::base::time::{Millis, SECOND};
use crate::model::decision::Unavailable;
use crate::model::document::KnownFile;
use crate::model::record::FetchRecord;
use crate::model::resource::Resource;
use crate::store::{Batcher, Claim, ClaimAnswer, CompressedBody, NewFetch, Store};

/// How often a replica asks whether another one has finished a fetch.
const CLAIM_POLL: Duration = Duration::from_millis(100);

const SMALL_FILE: usize = 16 << 10;

pub(super) enum FetchResult {
    Recorded(Arc<FetchRecord>, Arc<KnownFile>),
    /// Another replica got there first, and its record must be read.
    Superseded,
}

pub(super) struct Refresher {
    store: Store,
    sites: SiteReader,
    limiter: FetchLimiter,
    claims: Batcher<Claim, ClaimAnswer>,
    releases: Batcher<Claim, bool>,
    records: Batcher<NewFetch, FetchRecord>,
    probes: Batcher<(), ()>,
    /// Whether a record has failed since the last probe that succeeded.
    last_write_failed: AtomicBool,
    metrics: FetchMetrics,
}

impl Refresher {
    pub fn new(store: Store, sites: SiteReader, max_fetches: usize, registry: &mut Registry) -> Self {
        let claim_length = sites.timeout().as_millis() as Millis + 2 * SECOND;
        let claim = move |store: Store, claims| async move { store.claim(claims, claim_length).await };
        let release = |store: Store, claims| async move { store.release_claims(claims).await };
        let record = |store: Store, new| async move { store.record(new).await };
        let probe = |store: Store, callers| async move { store.probe().await.map(|()| callers) };
        Self {
            sites,
            limiter: FetchLimiter::new(max_fetches),
            claims: Batcher::spawn(&store, 1000, |_| 1, claim),
            releases: Batcher::spawn(&store, 1000, |_| 1, release),
            records: Batcher::spawn(&store, 8 << 20, |new| 4096 + body_bytes(new), record),
            probes: Batcher::spawn(&store, 1000, |()| 1, probe),
            last_write_failed: AtomicBool::new(false),
            metrics: FetchMetrics::new(registry),
            store,
        }
    }

    /// Refuses the fetches that have not started.
    pub fn close(&self) {
        self.limiter.close();
    }

    pub fn new_claim(&self, resource: &Resource) -> Option<Claim> {
        self.store.new_claim(resource)
    }

    /// If this fails, the claim expires by itself.
    pub async fn release_claim(&self, claim: Claim) {
        let _ = self.releases.submit(claim).await;
    }

    /// Claims, fetches and records a file whose current record is `before`.
    pub async fn fetch_and_record(
        &self,
        resource: &Resource,
        mode: LoadMode,
        priority: Priority,
        claim: Option<&Claim>,
        before: Option<StoredFile>,
    ) -> Result<FetchResult, Unavailable> {
        let before = before.as_ref();
        let (mut slot, start) = self.limiter.acquire(resource.host(), priority).await?;
        // Boxed, so that the many loads in the queue carry no memory for a fetch.
        let fetch = Box::pin(self.claim_and_fetch(resource, mode, claim, before, &mut slot));
        let Some(SiteReading { new, document }) = start.hold_during(fetch).await? else {
            return Ok(FetchResult::Superseded);
        };
        // The next fetch need not wait for this commit, unless the slot is what bounds the memory held meanwhile.
        if body_bytes(&new) + document.size() <= SMALL_FILE {
            drop(slot);
        }
        let record = self.commit(NewFetch { claim: claim.cloned(), ..new }).await?;
        if record.superseded {
            return Ok(FetchResult::Superseded);
        }
        let entry = self.sites.entry(&record, document, before);
        Ok(FetchResult::Recorded(record.into(), entry.into()))
    }

    /// Gives nothing if another replica has replaced `before` meanwhile.
    async fn claim_and_fetch(
        &self,
        resource: &Resource,
        mode: LoadMode,
        claim: Option<&Claim>,
        before: Option<&StoredFile>,
        slot: &mut FetchSlot<'_>,
    ) -> Result<Option<SiteReading>, Unavailable> {
        // A database that can be read but not written would otherwise have sites asked again and again.
        if self.last_write_failed.load(Ordering::Relaxed) {
            self.probes.submit(()).await?;
            self.last_write_failed.store(false, Ordering::Relaxed);
        }
        if let Some(claim) = claim
            && !self.take_claim(claim, before.map(|before| before.entry.state.id)).await?
        {
            return Ok(None);
        }
        Ok(Some(self.sites.read(resource, mode, before, slot).await))
    }

    /// Waits until the claim is ours. Returns false as soon as the file's current record is not `expected_id`.
    async fn take_claim(&self, claim: &Claim, expected_id: Option<i64>) -> Result<bool, Unavailable> {
        loop {
            let answer = self.claims.submit(claim.clone()).await?;
            if answer.latest_id != expected_id {
                return Ok(false);
            }
            if answer.held {
                return Ok(true);
            }
            if self.limiter.is_closed() {
                return Err(Unavailable::Overloaded);
            }
            tokio::time::sleep(CLAIM_POLL).await;
        }
    }

    async fn commit(&self, new: NewFetch) -> Result<FetchRecord, Unavailable> {
        let result = self.records.submit(new).await;
        match &result {
            Ok(record) => self.metrics.observe(record),
            Err(_) => self.last_write_failed.store(true, Ordering::Relaxed),
        }
        Ok(result?)
    }
}

fn body_bytes(new: &NewFetch) -> usize {
    new.body.as_ref().map_or(0, CompressedBody::compressed_size)
}
