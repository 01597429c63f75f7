//! A fetch record as callers see it.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::base::time::Moment;
use crate::model::file_state::SiteAnswer;
use crate::model::record::{Cause, Details, FetchRecord, Outcome};
use crate::model::resource::FileKind;
use crate::store::{Store, StoreError};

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
    /// The listed crawler that it was fetched for, in lower case. Left out for the file that other agents share.
    pub crawler: Option<String>,
    /// When the attempt ended.
    pub fetched_at: Moment,
    /// When its answer expires or, after a failure, its back-off ends.
    pub expires_at: Moment,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether it gave the answer that decisions then rested on: a file, or that there is none. False for a failure
    /// and for a superseded attempt.
    pub definite: bool,
    /// Whether that answer differs from the definite one before it. Left out if it is the first on record, or not
    /// definite.
    pub changed: Option<bool>,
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

impl FetchView {
    fn new(fetch: FetchRecord, previous_answer: Option<SiteAnswer>) -> Self {
        let answer = fetch.answer().filter(|_| !fetch.superseded);
        Self {
            id: fetch.id,
            origin: fetch.resource.origin().to_owned(),
            file: fetch.resource.kind(),
            crawler: fetch.resource.crawler().map(str::to_owned),
            fetched_at: fetch.at,
            expires_at: fetch.expires_at,
            outcome: fetch.outcome,
            definite: answer.is_some(),
            changed: answer.zip(previous_answer).map(|(answer, previous)| answer != previous),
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

/// Describes records, in the order given.
pub(super) async fn describe(store: &Store, records: Vec<FetchRecord>) -> Result<Vec<FetchView>, StoreError> {
    let just_before = records.iter().map(|record| (record.resource.clone(), record.at - 1)).collect();
    let previous_answers = store.last_answers(just_before).await?;
    Ok(records.into_iter().zip(previous_answers).map(|(record, previous)| FetchView::new(record, previous)).collect())
}
