//! Writes fetch records.

use super::changes::{self, Change, Event};
use super::fetches::file_key;
use super::{Claim, CompressedBody, Mode, Query, Store, StoreError, Tx, bodies, claims, current, seal};
use crate::base::time::Moment;
use crate::model::record::FetchRecord;

/// A fetch to record.
#[derive(Debug)]
pub struct NewFetch {
    /// The claim that it was made under, if it needed one.
    pub claim: Option<Claim>,
    /// The record. Its `id` is ignored; a `response_id` of 0 says that the response is new.
    pub fetch: FetchRecord,
    /// Its file, unless the answer before had the same.
    pub body: Option<CompressedBody>,
    /// What it changed.
    pub event: Option<Event>,
    /// Whether the file has a record with the same or a later time, from before a step of the clock.
    pub is_backdated: bool,
}

impl Store {
    /// Finds out whether records could be written, at the cost of one id.
    pub async fn probe(&self) -> Result<(), StoreError> {
        self.transact(Mode::Write, |tx| Box::pin(tx.new_ids("fetch_ids", 1))).await.map(drop)
    }

    /// Commits fetches together and returns them with their ids. One that lost its claim comes back `superseded`.
    pub async fn record(&self, new: Vec<NewFetch>) -> Result<Vec<FetchRecord>, StoreError> {
        // Without claims, nothing would notice a commit that lands after it was given up, so it is waited for.
        let mode = if self.is_shared() { Mode::Write } else { Mode::Bulk };
        self.transact(mode, |tx| Box::pin(record(tx, new))).await
    }
}

async fn record(tx: &mut Tx, mut batch: Vec<NewFetch>) -> sqlx::Result<Vec<FetchRecord>> {
    seal::move_past_seal(tx, batch.iter_mut().map(|new| &mut new.fetch).collect(), Moment::now()).await?;
    let held = claims::end(tx, batch.iter().map(|new| new.claim.as_ref()).collect()).await?;
    let ids = tx.new_ids("fetch_ids", batch.len()).await?;
    for ((new, id), held) in batch.iter_mut().zip(ids).zip(held) {
        new.fetch.id = id;
        new.fetch.superseded = !held;
        if new.fetch.response_id == 0 || !held {
            new.fetch.response_id = id;
        }
    }
    let files = batch.iter().filter_map(|new| Some((new.fetch.response.version?.sha256, new.body.as_ref()?)));
    bodies::insert(tx, files.collect()).await?;

    let mut changes = Vec::new();
    let mut backdated = Vec::new();
    for NewFetch { fetch, event, is_backdated, .. } in batch.iter().filter(|new| !new.fetch.superseded) {
        if let Some(event) = *event {
            changes.push(Change::new(fetch.at, event, fetch.id, Some(fetch.resource.clone())));
        }
        if *is_backdated {
            backdated.push(fetch);
        }
    }
    current::mark_backdated(tx, backdated).await?;

    let fetches: Vec<_> = batch.into_iter().map(|new| new.fetch).collect();
    insert_responses(tx, fetches.iter().filter(|fetch| fetch.response_id == fetch.id).collect()).await?;
    insert_fetches(tx, &fetches).await?;
    changes::append(tx, &changes).await?;
    Ok(fetches)
}

async fn insert_responses(tx: &mut Tx, fetches: Vec<&FetchRecord>) -> sqlx::Result<()> {
    let versions = || fetches.iter().map(|fetch| fetch.response.version);
    let query = Query::new("INSERT INTO responses (id, resource, details, sha256, truncated) SELECT * FROM {batch}")
        .ints("id", fetches.iter().map(|fetch| fetch.id))
        .texts("resource", fetches.iter().map(|fetch| fetch.resource.as_str()))
        .texts("details", fetches.iter().map(|fetch| fetch.response.json()))
        .blobs("sha256", versions().map(|version| Some(version?.sha256.0.to_vec())))
        .ints("truncated", versions().map(|version| i64::from(version.is_some_and(|version| version.truncated))));
    tx.run(query).await
}

async fn insert_fetches(tx: &mut Tx, fetches: &[FetchRecord]) -> sqlx::Result<()> {
    let query = Query::new(
        "INSERT INTO fetches (id, file_key, fetched_at, expires_at, response_id, basis_id, failing_since, duration_ms,
                              outcome, superseded, status, cause, address)
         SELECT * FROM {batch}",
    )
    .ints("id", fetches.iter().map(|fetch| fetch.id))
    .ints("file_key", fetches.iter().map(|fetch| file_key(&fetch.resource)))
    .ints("fetched_at", fetches.iter().map(|fetch| fetch.at.0))
    .ints("expires_at", fetches.iter().map(|fetch| fetch.expires_at.0))
    .ints("response_id", fetches.iter().map(|fetch| fetch.response_id))
    .ints("basis_id", fetches.iter().map(|fetch| fetch.basis_id))
    .ints("failing_since", fetches.iter().map(|fetch| Some(fetch.failing_since?.0)))
    .ints("duration_ms", fetches.iter().map(|fetch| fetch.duration.min(i32::MAX.into())))
    .ints("outcome", fetches.iter().map(|fetch| fetch.outcome as i64))
    .ints("superseded", fetches.iter().map(|fetch| i64::from(fetch.superseded)))
    .ints("status", fetches.iter().map(|fetch| fetch.status.map(i64::from)))
    .ints("cause", fetches.iter().map(|fetch| Some(fetch.cause? as i64)))
    .texts("address", fetches.iter().map(|fetch| fetch.address.as_deref()));
    tx.run(query).await
}
