//! Reads fetch records.

use foldhash::HashMap;

use super::{CompressedBody, Mode, Query, Store, StoreError, Tx, bodies};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::model::file_state::FileState;
use crate::model::record::{Cause, FetchRecord, Outcome, ResponseSnapshot, Version};
use crate::model::resource::Resource;

/// All of a [`FetchRow`] but the last, which tells whose record it is.
const COLUMNS: &str = "f.id, f.fetched_at, f.expires_at, f.outcome, f.cause, f.status, f.address, f.duration_ms, \
    f.failing_since, f.basis_id, f.superseded, f.response_id, r.sha256, r.truncated, r.details";

/// Selects from `l`, the record in force for `w.resource` (whose key is `w.file_key`) at `w.at`.
pub(super) const IN_FORCE: &str = "FROM fetches l
    WHERE l.file_key = w.file_key AND l.fetched_at <= w.at AND l.superseded = 0
      AND (SELECT resource FROM responses WHERE id = l.response_id) = w.resource
    ORDER BY l.fetched_at DESC LIMIT 1";

/// A tuple, because it is read by position; finding sixteen columns by name costs more than the query.
type FetchRow<Key> = (
    i64,
    Moment,
    Moment,
    Outcome,
    Option<Cause>,
    Option<i16>,
    Option<String>,
    i32,
    Option<Moment>,
    Option<i64>,
    i16,
    i64,
    Option<Vec<u8>>,
    i16,
    String,
    Key,
);

/// A record with what a decision needs beside it.
#[derive(Clone, Debug)]
pub struct RecordWithBody {
    /// The record.
    pub fetch: FetchRecord,
    /// For a failure, the last definite answer before it.
    pub earlier: Option<FetchRecord>,
    /// The file of that answer, unless it is large.
    pub body: Option<CompressedBody>,
}

impl RecordWithBody {
    /// What the record means.
    pub fn state(&self) -> FileState {
        FileState::new(&self.fetch, self.earlier.as_ref())
    }

    /// The record of the last definite answer.
    pub fn basis(&self) -> Option<&FetchRecord> {
        self.fetch.answer().map(|_| &self.fetch).or(self.earlier.as_ref())
    }

    /// The file of that answer.
    pub fn version(&self) -> Option<Version> {
        self.basis()?.response.version
    }
}

/// Which records to list.
#[derive(Clone, Debug, Default)]
pub struct FetchFilter {
    /// Only those of this file.
    pub resource: Option<Resource>,
    /// Only those at or after this time.
    pub since: Option<Moment>,
    /// Only those at or before this time.
    pub until: Option<Moment>,
    /// Only those that ended this way.
    pub outcome: Option<Outcome>,
}

/// A place in the history: a record's time and id.
pub type Position = (Moment, i64);

/// The direction of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Back in time.
    NewestFirst,
    /// Forward in time.
    OldestFirst,
}

impl Store {
    /// The record in force for each file at each time. [`Moment::NEVER`] asks for the current one.
    pub async fn records_in_force(
        &self,
        wanted: Vec<(Resource, Moment)>,
    ) -> Result<Vec<Option<RecordWithBody>>, StoreError> {
        let mode = if wanted.iter().all(|(_, at)| *at == Moment::NEVER) { Mode::Read } else { Mode::Scan };
        self.transact(mode, move |tx| {
            Box::pin(async move {
                let text = match tx.is_postgres() {
                    // This reads each row once, where the other form reads it twice.
                    true => format!(
                        "SELECT found.* FROM {{batch}}, LATERAL (
                             SELECT {COLUMNS}, w.place FROM fetches f {{response}}
                             WHERE f.file_key = w.file_key AND f.fetched_at <= w.at AND f.superseded = 0
                               AND r.resource = w.resource
                             ORDER BY f.fetched_at DESC LIMIT 1) AS found"
                    ),
                    false => format!(
                        "SELECT {COLUMNS}, w.place
                         FROM {{batch}} JOIN fetches f ON f.id = (SELECT l.id {IN_FORCE}) {{response}}"
                    ),
                };
                let query = with_files(Query::new(text), &wanted).ints("place", 0..wanted.len() as i64);
                let mut fetches = vec![None; wanted.len()];
                for row in tx.all::<FetchRow<i64>>(query).await? {
                    let place = row.15 as usize;
                    fetches[place] = Some(fetch(wanted[place].0.clone(), row)?);
                }
                complete(tx, fetches).await
            })
        })
        .await
    }

    /// The records with these ids.
    pub async fn by_ids(&self, ids: Vec<i64>) -> Result<Vec<Option<RecordWithBody>>, StoreError> {
        self.transact(Mode::Scan, move |tx| {
            Box::pin(async move {
                let found = by_id(tx, ids.clone()).await?;
                complete(tx, ids.iter().map(|id| found.get(id).cloned()).collect()).await
            })
        })
        .await
    }

    /// Up to `limit` records past `after`.
    pub async fn fetches(
        &self,
        filter: FetchFilter,
        order: Order,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<FetchRecord>, StoreError> {
        let (mut since, mut until) = (filter.since.unwrap_or(Moment(0)), filter.until.unwrap_or(Moment::NEVER));
        let (past, direction, (at, id)) = match order {
            Order::NewestFirst => ("<", "DESC", after.unwrap_or((Moment::NEVER, 0))),
            Order::OldestFirst => (">", "ASC", after.unwrap_or((Moment(0), 0))),
        };
        match order {
            Order::NewestFirst => until = until.min(at),
            Order::OldestFirst => since = since.max(at),
        }
        let scope = if filter.resource.is_some() { "f.file_key = $7 AND r.resource = $8" } else { "f.id > 0" };
        let mut query = Query::new(format!(
            "SELECT {COLUMNS}, r.resource FROM fetches f {{response}}
             WHERE {scope} AND f.fetched_at BETWEEN $1 AND $2 AND (f.fetched_at <> $3 OR f.id {past} $4)
               AND ($5 IS NULL OR f.outcome = $5)
             ORDER BY f.fetched_at {direction}, f.id {direction} LIMIT $6"
        ));
        query = query.int(since.0).int(until.0).int(at.0).int(id);
        query = query.int(filter.outcome.map(|outcome| outcome as i64)).int(limit as i64);
        if let Some(resource) = &filter.resource {
            query = query.int(file_key(resource)).text(resource.as_str());
        }
        self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await
    }

    /// The small files among those of some records.
    pub async fn small_bodies(&self, wanted: Vec<Digest>) -> Result<HashMap<Digest, CompressedBody>, StoreError> {
        self.transact(Mode::Scan, |tx| Box::pin(bodies::small(tx, wanted))).await
    }

    /// The last definite answer before `fetch` that differs from its own.
    pub async fn version_before(&self, fetch: &FetchRecord) -> Result<Option<FetchRecord>, StoreError> {
        let query = Query::new(format!(
            "SELECT {COLUMNS}, r.resource FROM fetches f {{response}}
             WHERE f.file_key = $1 AND r.resource = $2 AND f.fetched_at < $3
               AND f.superseded = 0 AND f.failing_since IS NULL
               AND CASE WHEN r.sha256 IS NULL THEN f.outcome <> $4 ELSE r.sha256 <> $5 END
             ORDER BY f.fetched_at DESC LIMIT 1"
        ));
        let query = query.int(file_key(&fetch.resource)).text(fetch.resource.as_str()).int(fetch.at.0);
        let sha256 = fetch.response.version.as_ref().map_or(&[][..], |version| &version.sha256.0);
        let query = query.int(fetch.outcome as i64).bytes(sha256);
        Ok(self.transact(Mode::Scan, |tx| Box::pin(read(tx, query))).await?.pop())
    }
}

/// Stands for the resource in `fetches` and its index, at a quarter of the size.
pub(super) fn file_key(resource: &Resource) -> i64 {
    i64::from_be_bytes(*Digest::of(resource.as_str().as_bytes()).0.first_chunk().expect("a SHA-256 has 32 bytes"))
}

/// Adds the columns that [`IN_FORCE`] needs.
pub(super) fn with_files(query: Query, files: &[(Resource, Moment)]) -> Query {
    query
        .texts("resource", files.iter().map(|(resource, _)| resource.as_str()))
        .ints("file_key", files.iter().map(|(resource, _)| file_key(resource)))
        .ints("at", files.iter().map(|(_, at)| at.0))
}

async fn by_id(tx: &mut Tx, ids: Vec<i64>) -> sqlx::Result<HashMap<i64, FetchRecord>> {
    let query = Query::new(format!("SELECT {COLUMNS}, r.resource FROM fetches f {{response}} WHERE f.id {{among id}}"));
    Ok(read(tx, query.ints("id", ids)).await?.into_iter().map(|fetch| (fetch.id, fetch)).collect())
}

async fn complete(tx: &mut Tx, fetches: Vec<Option<FetchRecord>>) -> sqlx::Result<Vec<Option<RecordWithBody>>> {
    let earlier = by_id(tx, fetches.iter().flatten().filter_map(|fetch| fetch.basis_id).collect()).await?;
    let with_earlier = |fetch: FetchRecord| RecordWithBody {
        earlier: fetch.basis_id.and_then(|id| earlier.get(&id).cloned()),
        fetch,
        body: None,
    };
    let mut all: Vec<_> = fetches.into_iter().map(|fetch| fetch.map(with_earlier)).collect();
    let wanted = all.iter().flatten().filter_map(|stored| Some(stored.version()?.sha256)).collect();
    let bodies = bodies::small(tx, wanted).await?;
    for stored in all.iter_mut().flatten() {
        stored.body = stored.version().and_then(|version| bodies.get(&version.sha256).cloned());
    }
    Ok(all)
}

/// Reads [`COLUMNS`] and then `r.resource`.
async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<Vec<FetchRecord>> {
    tx.all::<FetchRow<String>>(query).await?.into_iter().map(|row| fetch(Resource::named(&row.15), row)).collect()
}

fn fetch<Key>(resource: Resource, row: FetchRow<Key>) -> sqlx::Result<FetchRecord> {
    let (id, at, expires_at, outcome, cause, status, address, duration, failing_since, ..) = row;
    let (.., basis_id, superseded, response_id, sha256, truncated, details, _) = row;
    let version = sha256.map(bodies::digest).transpose()?.map(|sha256| Version { sha256, truncated: truncated != 0 });
    Ok(FetchRecord {
        id,
        resource,
        at,
        expires_at,
        outcome,
        cause,
        status: status.map(|status| status as u16),
        address,
        duration: duration.into(),
        failing_since,
        basis_id,
        superseded: superseded != 0,
        response_id,
        response: ResponseSnapshot::from_json(version, details),
    })
}
