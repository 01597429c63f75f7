//! The record of one fetch, and what a file's latest record means. Pure.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::diagnosis::Diagnosis;
use super::file_state::SiteAnswer;
use super::resource::Resource;
use crate::base::digest::Digest;
use crate::base::time::{Millis, Moment};

const MAX_KEPT_TEXT: usize = 2048;

/// Cuts text from a site to the length that a record keeps.
pub fn shorten(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_KEPT_TEXT)].to_owned()
}

/// How a fetch ended.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, sqlx::Type, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(i16)]
pub enum Outcome {
    /// The site sent a file.
    Fetched = 1,
    /// The site confirmed the file that was held.
    NotModified = 2,
    /// The site has no file.
    Absent = 3,
    /// The site answered 401 or 403, and the service is set to take that as a ban.
    Forbidden = 4,
    /// No definite answer came.
    Unreachable = 5,
    /// The site's address is not public.
    Blocked = 6,
}

/// Why a site was unreachable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, sqlx::Type, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[repr(i16)]
pub enum Cause {
    /// The resolver says that the name has no address.
    NoSuchHost = 1,
    /// DNS gave no answer.
    Dns = 2,
    /// The connection failed, or ended without an answer.
    Connect = 3,
    /// The handshake or the certificate was bad.
    Tls = 4,
    /// The fetch ran past its deadline.
    Timeout = 5,
    /// The status gives no answer, such as 503.
    Status = 6,
    /// A bot challenge or another web page stood in the way.
    Challenge = 7,
    /// Redirects went on too long or led nowhere.
    Redirects = 8,
    /// The answer was malformed, cut short, partial or not decodable.
    Body = 9,
}

/// Names a stored file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version {
    /// The hash of the bytes that were kept.
    pub sha256: Digest,
    /// Whether the site sent more than that.
    pub truncated: bool,
}

/// One redirect that was followed or refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Redirect {
    /// The status that redirected.
    #[schema(example = 301)]
    pub status: u16,
    /// Where it led.
    #[schema(example = "https://www.example.com/robots.txt")]
    pub url: String,
}

/// What a fetch sent and saw. Its JSON form is stored, so fields may only be added.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = FetchDetails)]
pub struct Details {
    /// The User-Agent header that was sent.
    #[schema(example = "robotsd/0.1.0")]
    pub user_agent: String,
    /// The redirects, in order.
    pub redirects: Vec<Redirect>,
    /// The response headers that matter. After a 304, those of the file as the 304 updated them.
    #[schema(example = json!({"content-type": "text/plain", "etag": "\"5f3-1a\""}))]
    pub headers: BTreeMap<String, String>,
    /// What went wrong.
    #[serde(default)]
    pub error: Option<String>,
    /// A name for what went wrong, where `cause` alone is too coarse.
    #[serde(default)]
    pub diagnosis: Option<Diagnosis>,
    /// For a file with an ETag: when the site last sent its bytes, as opposed to a 304.
    #[serde(default)]
    pub downloaded_at: Option<Moment>,
    /// For a fetch that was redirected or went through a proxy: the networks that it was allowed to reach although
    /// they are not public.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub allowed_networks: Vec<String>,
}

/// The part of a record that seldom changes from one fetch to the next, and so is stored once for a run of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResponseSnapshot {
    /// The file, if the site sent or confirmed one.
    pub version: Option<Version>,
    details: String,
}

impl ResponseSnapshot {
    pub fn new(version: Option<Version>, details: &Details) -> Self {
        Self::from_json(version, serde_json::to_string(details).expect("details are plain data"))
    }

    /// Wraps stored details, which are not read until they are needed.
    pub fn from_json(version: Option<Version>, details: String) -> Self {
        Self { version, details }
    }

    /// The details as they are stored.
    pub fn json(&self) -> &str {
        &self.details
    }

    pub fn details(&self) -> Details {
        serde_json::from_str(&self.details).unwrap_or_default()
    }
}

/// One attempt to fetch a file. It holds all that later decisions rest on, whatever the settings are by then.
#[derive(Clone, Debug)]
pub struct FetchRecord {
    /// Given by the store.
    pub id: i64,
    pub resource: Resource,
    /// When the attempt ended.
    pub at: Moment,
    /// When its answer expires or, after a failure, its back-off ends.
    pub expires_at: Moment,
    pub outcome: Outcome,
    /// Why, if it was unreachable.
    pub cause: Option<Cause>,
    /// The last HTTP status.
    pub status: Option<u16>,
    /// The last address that answered.
    pub address: Option<String>,
    pub duration: Millis,
    /// When the run of failures that it belongs to began. Only a definite answer has none.
    pub failing_since: Option<Moment>,
    /// For a failure, the last definite answer before it.
    pub basis_id: Option<i64>,
    /// Whether it lost its claim to another replica, and so never became current.
    pub superseded: bool,
    /// The first fetch that had the same response.
    pub response_id: i64,
    pub response: ResponseSnapshot,
}

impl FetchRecord {
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        if self.outcome == Outcome::Unreachable { self.response.details().diagnosis } else { None }
    }

    /// What the site definitely answered, if it did.
    pub fn answer(&self) -> Option<SiteAnswer> {
        match (self.failing_since, self.outcome) {
            (Some(_), _) | (_, Outcome::Unreachable | Outcome::Blocked) => None,
            (None, Outcome::Fetched | Outcome::NotModified) => self.response.version.map(SiteAnswer::File),
            (None, Outcome::Absent) => Some(SiteAnswer::Absent),
            (None, Outcome::Forbidden) => Some(SiteAnswer::Forbidden),
        }
    }
}
