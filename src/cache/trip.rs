//! A flight's trips to the database and the site.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::admission::Admission;
use super::{Document, KnownFile, LifetimePolicy, Unavailable};
use crate::base::digest::Digest;
use crate::base::offload;
use crate::base::time::{Millis, Moment, SECOND};
use crate::fetch::Fetcher;
use crate::model::attempt::Reply;
use crate::model::file_state::FileState;
use crate::model::record::{FetchRecord, Outcome, Version};
use crate::model::resource::Resource;
use crate::store::{Batcher, Claim, ClaimAnswer, CompressedBody, Event, NewFetch, RecordWithBody, Store, StoreError};

/// How often a replica asks whether another one has finished a fetch.
const CLAIM_POLL: Duration = Duration::from_millis(100);

const SMALL_FILE: usize = 16 << 10;

/// Why a flight was started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Errand {
    /// To have a usable entry.
    Renew,
    /// To fetch in any case.
    Refresh,
}

pub(super) enum Turn {
    Recorded(Arc<FetchRecord>, Arc<KnownFile>),
    /// Another replica got there first, and its record must be loaded.
    Overtaken,
}

pub(super) struct Trips {
    fetcher: Fetcher,
    policy: LifetimePolicy,
    admission: Admission,
    loads: Batcher<(Resource, Moment), Option<RecordWithBody>>,
    claims: Batcher<Claim, ClaimAnswer>,
    unclaims: Batcher<Claim, bool>,
    records: Batcher<NewFetch, FetchRecord>,
    probes: Batcher<(), ()>,
    /// Whether a record has failed since the last probe that succeeded.
    in_doubt: AtomicBool,
    fetches: Family<[(&'static str, &'static str); 2], Counter>,
    durations: Histogram,
}

impl Trips {
    pub fn new(
        store: Store,
        fetcher: Fetcher,
        policy: LifetimePolicy,
        max_fetches: usize,
        registry: &mut Registry,
    ) -> Self {
        let (fetches, durations) = (Family::default(), Histogram::new(exponential_buckets(0.01, 2.0, 12)));
        registry.register("fetches", "Recorded fetches", fetches.clone());
        registry.register("fetch_duration_seconds", "How long fetches took", durations.clone());
        let claim_length = fetcher.timeout().as_millis() as Millis + 2 * SECOND;
        let weigh_record = |new: &NewFetch| 4096 + new.body.as_ref().map_or(0, CompressedBody::compressed_size);
        Self {
            fetcher,
            policy,
            admission: Admission::new(max_fetches),
            loads: Batcher::spawn(
                &store,
                500,
                |_| 1,
                |store, files| async move { store.records_in_force(files).await },
            )
            .lanes(2),
            claims: Batcher::spawn(
                &store,
                1000,
                |_| 1,
                move |store, claims| async move { store.claim(claims, claim_length).await },
            ),
            unclaims: Batcher::spawn(&store, 1000, |_| 1, |store, claims| async move { store.unclaim(claims).await }),
            records: Batcher::spawn(&store, 8 << 20, weigh_record, |store, new| async move { store.record(new).await }),
            probes: Batcher::spawn(&store, 1000, |()| 1, |store, all| async move { store.probe().await.map(|()| all) }),
            in_doubt: AtomicBool::new(false),
            fetches,
            durations,
        }
    }

    pub fn close(&self) {
        self.admission.close();
    }

    pub async fn load(&self, resource: Resource) -> Result<Option<RecordWithBody>, StoreError> {
        self.loads.submit((resource, Moment::NEVER)).await
    }

    /// If this fails, the claim expires by itself.
    pub async fn give_up(&self, claim: Option<Claim>) {
        if let Some(claim) = claim {
            let _ = self.unclaims.submit(claim).await;
        }
    }

    /// Claims, fetches and records a file whose current record is `before`, with the parsed file `held`.
    pub async fn visit(
        &self,
        resource: &Resource,
        claim: Option<&Claim>,
        before: Option<RecordWithBody>,
        held: Document,
    ) -> Result<Turn, Unavailable> {
        let slot = self.admission.enter(resource.host()).await?;
        // A database that can be read but not written would otherwise have sites asked again and again.
        if self.in_doubt.load(Ordering::Relaxed) {
            self.probes.submit(()).await?;
            self.in_doubt.store(false, Ordering::Relaxed);
        }
        while let Some(claim) = claim {
            let answer = self.claims.submit(claim.clone()).await?;
            if answer.latest_id != before.as_ref().map(|before| before.fetch.id) {
                return Ok(Turn::Overtaken);
            } else if answer.held {
                break;
            } else if self.admission.is_closed() {
                return Err(Unavailable::Overloaded);
            }
            tokio::time::sleep(CLAIM_POLL).await;
        }

        // Boxed, so that the many flights in the queue carry no room for a fetch.
        let (new, document) = Box::pin(self.fetch(resource, claim, before.as_ref(), held)).await;
        // The next fetch need not wait for this commit, unless the slot is what bounds the memory held meanwhile.
        let _slot = (new.body.as_ref().map_or(0, CompressedBody::compressed_size) + document.size() > SMALL_FILE)
            .then_some(slot);
        let fetch = self.records.submit(new).await.inspect_err(|_| self.in_doubt.store(true, Ordering::Relaxed))?;
        self.observe(&fetch);
        if fetch.superseded {
            return Ok(Turn::Overtaken);
        }
        let state = FileState::new(&fetch, before.as_ref().and_then(RecordWithBody::basis));
        Ok(Turn::Recorded(fetch.into(), Arc::new(KnownFile { state, document })))
    }

    /// The record to make, and the document that will then be in force.
    async fn fetch(
        &self,
        resource: &Resource,
        claim: Option<&Claim>,
        before: Option<&RecordWithBody>,
        held: Document,
    ) -> (NewFetch, Document) {
        let (basis, held_version) = (before.and_then(RecordWithBody::basis), before.and_then(RecordWithBody::version));
        let validators = basis.filter(|_| held_version.is_some()).map(|basis| basis.response.details());
        let mut attempt = self.fetcher.fetch(&resource.url(), validators.as_ref()).await;
        let (version, new_file) = match &mut attempt.result {
            Ok(Reply::File { body, truncated }) => {
                let (size, body, truncated, kind) = (body.len(), std::mem::take(body), *truncated, resource.kind());
                let digest = move || {
                    let version = Version { sha256: Digest::of(&body), truncated };
                    let is_new = Some(version) != held_version;
                    (
                        Some(version),
                        is_new.then(|| (CompressedBody::new(&body), Document::parse(kind, &body, truncated))),
                    )
                };
                offload::run(size * offload::PER_BYTE, digest).await
            }
            Ok(Reply::NotModified) => (held_version, None),
            _ => (None, None),
        };
        let state = before.map(RecordWithBody::state);
        let mut fetch =
            self.policy.record(resource.clone(), attempt, version, state.as_ref(), Moment::now(), fastrand::f64());
        let mut known = before.map(|before| &before.fetch).into_iter().chain(basis);
        fetch.response_id = known.find(|known| known.response == fetch.response).map_or(0, |known| known.response_id);

        let (body, parsed) = new_file.unzip();
        let keeps_file = version.is_some() || fetch.answer().is_none();
        let document = parsed.unwrap_or_else(|| if keeps_file { held.clone() } else { Document::None });
        let event = match (basis.and_then(FetchRecord::answer), fetch.answer()) {
            (Some(old), Some(new)) if old != new => {
                let after = document.clone();
                let differs = offload::run(offload::CHEAP, move || !held.compare(old, &after, new).is_empty()).await;
                Some(if differs { Event::RulesChanged } else { Event::TextChanged })
            }
            _ => before.filter(|before| failure(&before.fetch) != failure(&fetch)).map(|_| Event::ReachChanged),
        };
        (NewFetch { claim: claim.cloned(), fetch, body, event }, document)
    }

    fn observe(&self, fetch: &FetchRecord) {
        let (outcome, cause): (&str, &str) = (fetch.outcome.into(), fetch.cause.map_or("", Into::into));
        self.fetches.get_or_create(&[("outcome", outcome), ("cause", cause)]).inc();
        self.durations.observe(fetch.duration as f64 / 1000.0);
        tracing::debug!(
            id = fetch.id,
            file = fetch.resource.as_str(),
            outcome,
            cause,
            status = fetch.status,
            "fetched"
        );
    }
}

fn failure(fetch: &FetchRecord) -> Option<Outcome> {
    fetch.failing_since.map(|_| fetch.outcome)
}
