//! The records as callers see them: one by one, as differences, and in bulk.

mod diff;
mod export;
mod warc;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

pub use crate::store::{FetchFilter, Position};
pub use diff::Diff;
pub use export::{Export, Format};

use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::model::record::Version;
use crate::model::record::{Cause, Details, FetchRecord, Outcome};
use crate::model::resource::FileKind;
use crate::store::Order;

/// One attempt to fetch a file. Records are never changed.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = FetchRecord)]
pub struct FetchView {
    /// The id that decisions cite as `fetch_id`.
    #[schema(example = 812)]
    pub id: i64,
    /// Whose file it is.
    #[schema(example = "https://example.com")]
    pub origin: String,
    /// Which file it is.
    pub file: FileKind,
    /// When the attempt ended.
    pub fetched_at: Moment,
    /// When its answer expires or, after a failure, its back-off ends.
    pub expires_at: Moment,
    /// How it ended.
    pub outcome: Outcome,
    /// Why the site was unreachable.
    pub cause: Option<Cause>,
    /// The last HTTP status.
    #[schema(example = 200)]
    pub status: Option<u16>,
    /// The SHA-256 of the stored file, in hex.
    pub sha256: Option<String>,
    /// Whether the file was cut at 2 MiB.
    pub truncated: bool,
    /// The address that gave the last answer. Behind a proxy it is the proxy's.
    #[schema(example = "203.0.113.7")]
    pub address: Option<String>,
    /// How long the attempt took.
    pub duration_ms: i64,
    /// For a failure: when the run of failures began.
    pub failing_since: Option<Moment>,
    /// For a failure: the last definite answer before it.
    pub basis_id: Option<i64>,
    /// The attempt lost its claim to another replica, and no decision rests on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
    /// What was sent and seen.
    #[serde(flatten)]
    pub details: Details,
}

impl From<FetchRecord> for FetchView {
    fn from(fetch: FetchRecord) -> Self {
        Self {
            id: fetch.id,
            origin: fetch.resource.origin().to_owned(),
            file: fetch.resource.kind(),
            fetched_at: fetch.at,
            expires_at: fetch.expires_at,
            outcome: fetch.outcome,
            cause: fetch.cause,
            status: fetch.status,
            sha256: fetch.response.version.map(|version| version.sha256.to_hex()),
            truncated: fetch.response.version.is_some_and(|version| version.truncated),
            address: fetch.address,
            duration_ms: fetch.duration,
            failing_since: fetch.failing_since,
            basis_id: fetch.basis_id,
            superseded: fetch.superseded,
            details: fetch.response.details(),
        }
    }
}

impl Service {
    /// Up to `limit` records past `after`, newest first.
    pub async fn list_fetches(
        &self,
        filter: FetchFilter,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<FetchView>, ServiceError> {
        self.check_period(&filter)?;
        let records = self.store.fetches(filter, Order::NewestFirst, after, limit).await?;
        Ok(records.into_iter().map(FetchView::from).collect())
    }

    pub async fn find_fetch(&self, id: i64) -> Result<FetchView, ServiceError> {
        Ok(self.fetch_record(id).await?.into())
    }

    /// The file that a fetch got or confirmed.
    pub async fn fetched_version(&self, id: i64) -> Result<Version, ServiceError> {
        let version = self.fetch_record(id).await?.response.version;
        version.ok_or_else(|| ServiceError::NotFound(format!("fetch {id} got no file, and error pages are not kept")))
    }

    /// Compares a record's version with the last different one before it.
    pub async fn diff(&self, id: i64) -> Result<Diff, ServiceError> {
        let record = self.fetch_record(id).await?;
        let Some(answer) = record.answer() else {
            return Err(ServiceError::NotFound(format!("fetch {id} failed, so it has no version to compare")));
        };
        Ok(diff::diff(&self.store, &record, answer).await?)
    }

    pub async fn export_fetches(&self, filter: FetchFilter, format: Format) -> Result<Export, ServiceError> {
        self.check_period(&filter)?;
        Ok(Export::start(self.store.clone(), filter, format, self.clock.now()).await?)
    }

    async fn fetch_record(&self, id: i64) -> Result<FetchRecord, ServiceError> {
        match self.store.by_ids(vec![id]).await?.pop().flatten() {
            Some(stored) => Ok(stored.fetch),
            None => Err(ServiceError::NotFound(format!("there is no fetch {id}; GET /v1/fetches lists them"))),
        }
    }

    fn check_period(&self, filter: &FetchFilter) -> Result<(), ServiceError> {
        for (name, time) in [("since", filter.since), ("until", filter.until)] {
            if let Some(time) = time {
                time.not_after(self.clock.now()).map_err(|error| ServiceError::invalid(name, error))?;
            }
        }
        match (filter.since, filter.until) {
            (Some(since), Some(until)) if until < since => {
                Err(ServiceError::invalid("until", "it is before since; swap them"))
            }
            _ => Ok(()),
        }
    }
}
