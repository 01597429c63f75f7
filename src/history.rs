//! The records as callers see them: one by one, as differences, and in bulk.

mod diff;
mod export;
mod warc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use diff::{Diff, diff};
pub use export::{Export, Format};

use crate::record::{Cause, Details, Fetch, FileKind, Outcome};
use crate::time::Moment;

/// One attempt to fetch a file. Records are never changed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FetchRecord {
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
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cause: Option<Cause>,
    /// The last HTTP status.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = 200)]
    pub status: Option<u16>,
    /// The SHA-256 of the stored file, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub sha256: Option<String>,
    /// Whether the file was cut at 2 MiB.
    pub truncated: bool,
    /// The address that gave the last answer. Behind a proxy it is the proxy's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "203.0.113.7")]
    pub address: Option<String>,
    /// How long the attempt took.
    pub duration_ms: i64,
    /// For a failure: when the run of failures began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub failing_since: Option<Moment>,
    /// For a failure: the last definite answer before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub basis_id: Option<i64>,
    /// The attempt lost its claim to another replica, and no decision rests on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
    /// What was sent and seen.
    #[serde(flatten)]
    pub details: Details,
}

impl From<Fetch> for FetchRecord {
    fn from(fetch: Fetch) -> Self {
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
