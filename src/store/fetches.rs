//! Reads fetch records.

use foldhash::HashMap;
use sqlx::{ColumnIndex, Decode, FromRow, Row, Type};

use super::row::row;
use super::{CompressedBody, Mode, Query, Store, StoreError, Tx, bodies};
use crate::base::digest::Digest;
use crate::base::time::Moment;
use crate::model::file_state::{FileState, SiteAnswer};
use crate::model::record::{Cause, FetchRecord, Outcome, ResponseSnapshot, Version};
use crate::model::resource::Resource;

/// The columns of a [`FetchRow`], from a fetch `f` and its response `r`.
pub(super) const COLUMNS: &str = "f.id, f.fetched_at, f.expires_at, f.outcome, f.cause, f.status, f.address, f.duration_ms, \
    f.failing_since, f.basis_id, f.superseded, f.response_id, r.sha256, r.truncated, r.details, r.resource";

/// Selects from `l`, the record in force for `w.resource` (whose key is `w.file_key`) at `w.at`.
pub(super) const IN_FORCE: &str = "FROM fetches l
    WHERE l.file_key = w.file_key AND l.fetched_at <= w.at AND l.superseded = 0
      AND (SELECT resource FROM responses WHERE id = l.response_id) = w.resource
    ORDER BY l.fetched_at DESC LIMIT 1";

row! {
    struct FetchRow {
        id: i64,
        at: Moment,
        expires_at: Moment,
        outcome: Outcome,
        cause: Option<Cause>,
        status: Option<i16>,
        address: Option<String>,
        duration: i32,
        failing_since: Option<Moment>,
        basis_id: Option<i64>,
        superseded: i16,
        response_id: i64,
        sha256: Option<Vec<u8>>,
        truncated: i16,
        details: String,
        resource: String,
    }
}

/// A [`FetchRow`] with one more column: the place in the batch of the question that it answers.
struct PlacedRow {
    fetch: FetchRow,
    place: i64,
}

impl<'r, R: Row> FromRow<'r, R> for PlacedRow
where
    FetchRow: FromRow<'r, R>,
    usize: ColumnIndex<R>,
    i64: Decode<'r, R::Database> + Type<R::Database>,
{
    fn from_row(row: &'r R) -> sqlx::Result<Self> {
        Ok(Self { fetch: FetchRow::from_row(row)?, place: row.try_get(row.len() - 1)? })
    }
}

/// A record with what a decision needs beside it.
#[derive(Clone, Debug)]
pub struct RecordWithBody {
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

impl Store {
    /// The record in force for each file at each time. [`Moment::NEVER`] asks for the current one.
    pub async fn records_in_force(
        &self,
        wanted: Vec<(Resource, Moment)>,
    ) -> Result<Vec<Option<RecordWithBody>>, StoreError> {
        let mode = if wanted.iter().all(|(_, at)| *at == Moment::NEVER) { Mode::Read } else { Mode::Scan };
        self.transact(mode, move |tx| {
            Box::pin(async move {
                let fetches = in_force(tx, &wanted).await?;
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

    /// The last definite answer on record for each file at each time.
    pub async fn last_answers(&self, wanted: Vec<(Resource, Moment)>) -> Result<Vec<Option<SiteAnswer>>, StoreError> {
        self.transact(Mode::Scan, move |tx| {
            Box::pin(async move {
                let fetches = in_force(tx, &wanted).await?;
                let records = with_earlier(tx, fetches).await?;
                Ok(records.into_iter().map(|record| record?.basis()?.answer()).collect())
            })
        })
        .await
    }

    /// The small files among those of some records.
    pub async fn small_bodies(&self, wanted: Vec<Digest>) -> Result<HashMap<Digest, CompressedBody>, StoreError> {
        self.transact(Mode::Scan, |tx| Box::pin(bodies::small(tx, wanted))).await
    }

    /// The last definite answer before `fetch` that differs from its own.
    pub async fn version_before(&self, fetch: &FetchRecord) -> Result<Option<FetchRecord>, StoreError> {
        let query = Query::new(format!(
            "SELECT {COLUMNS} FROM fetches f {{response}}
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

/// A hash that stands for the resource in `fetches` and its index. Queries also compare the name, in case of collisions.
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

pub(super) async fn in_force(tx: &mut Tx, wanted: &[(Resource, Moment)]) -> sqlx::Result<Vec<Option<FetchRecord>>> {
    let text = if tx.is_postgres() {
        // This reads each row once, where the other form reads it twice.
        format!(
            "SELECT found.* FROM {{batch}}, LATERAL (
                 SELECT {COLUMNS}, w.place FROM fetches f {{response}}
                 WHERE f.file_key = w.file_key AND f.fetched_at <= w.at AND f.superseded = 0
                   AND r.resource = w.resource
                 ORDER BY f.fetched_at DESC LIMIT 1) AS found"
        )
    } else {
        format!(
            "SELECT {COLUMNS}, w.place FROM {{batch}} JOIN fetches f ON f.id = (SELECT l.id {IN_FORCE}) {{response}}"
        )
    };
    let query = with_files(Query::new(text), wanted).ints("place", 0..wanted.len() as i64);
    let mut fetches = vec![None; wanted.len()];
    for row in tx.all::<PlacedRow>(query).await? {
        fetches[row.place as usize] = Some(row.fetch.into_record()?);
    }
    Ok(fetches)
}

pub(super) async fn by_id(tx: &mut Tx, ids: Vec<i64>) -> sqlx::Result<HashMap<i64, FetchRecord>> {
    let query = Query::new(format!("SELECT {COLUMNS} FROM fetches f {{response}} WHERE f.id {{among id}}"));
    Ok(read(tx, query.ints("id", ids)).await?.into_iter().map(|fetch| (fetch.id, fetch)).collect())
}

/// Adds to each failure the last definite answer before it.
async fn with_earlier(tx: &mut Tx, fetches: Vec<Option<FetchRecord>>) -> sqlx::Result<Vec<Option<RecordWithBody>>> {
    let answers = by_id(tx, fetches.iter().flatten().filter_map(|fetch| fetch.basis_id).collect()).await?;
    let add_earlier = |fetch: FetchRecord| {
        let earlier = fetch.basis_id.and_then(|id| answers.get(&id).cloned());
        RecordWithBody { fetch, earlier, body: None }
    };
    Ok(fetches.into_iter().map(|fetch| fetch.map(add_earlier)).collect())
}

/// Adds the earlier answers and the small files.
pub(super) async fn complete(
    tx: &mut Tx,
    fetches: Vec<Option<FetchRecord>>,
) -> sqlx::Result<Vec<Option<RecordWithBody>>> {
    let mut all = with_earlier(tx, fetches).await?;
    let wanted = all.iter().flatten().filter_map(|stored| Some(stored.version()?.sha256)).collect();
    let bodies = bodies::small(tx, wanted).await?;
    for stored in all.iter_mut().flatten() {
        stored.body = stored.version().and_then(|version| bodies.get(&version.sha256).cloned());
    }
    Ok(all)
}

/// Runs a query that selects [`COLUMNS`].
pub(super) async fn read(tx: &mut Tx, query: Query) -> sqlx::Result<Vec<FetchRecord>> {
    tx.all::<FetchRow>(query).await?.into_iter().map(FetchRow::into_record).collect()
}

impl FetchRow {
    fn into_record(self) -> sqlx::Result<FetchRecord> {
        let sha256 = self.sha256.map(bodies::digest).transpose()?;
        let version = sha256.map(|sha256| Version { sha256, truncated: self.truncated != 0 });
        Ok(FetchRecord {
            id: self.id,
            resource: Resource::named(&self.resource),
            at: self.at,
            expires_at: self.expires_at,
            outcome: self.outcome,
            cause: self.cause,
            status: self.status.map(|status| status as u16),
            address: self.address,
            duration: self.duration.into(),
            failing_since: self.failing_since,
            basis_id: self.basis_id,
            superseded: self.superseded != 0,
            response_id: self.response_id,
            response: ResponseSnapshot::from_json(version, self.details),
        })
    }
}
