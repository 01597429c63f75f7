//! Taking and releasing permits.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, post};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::Body;
use super::checks::{Decisions, decisions};
use super::input::{self, Text, at_most};
use super::{ApiError, MAX_BATCH, access, json, response_budget};
use crate::formats::usage::Purpose;
use crate::model::decision::Decision;
use crate::model::judge::Caller;
use crate::model::pace::{DEFAULT_LEASE, MAX_LEASE, Release, ReleaseOutcome, SiteResponse};
use crate::service::{PermitOptions, Service};

/// URLs that a crawler is ready to fetch now.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"agent": "ExampleBot", "urls": ["https://example.com/page"]}))]
#[schema(as = PermitRequest)]
struct PermitsBody<'a> {
    /// The crawler's name, or its whole User-Agent header.
    agent: String,
    /// Absolute URLs of at most 16 KiB each. Of each host, at most the first allowed one gets a permit.
    #[serde(borrow, deserialize_with = "at_most::<MAX_BATCH, _, _>")]
    #[schema(value_type = Vec<String>, max_items = 10_000)]
    urls: Vec<Text<'a>>,
    /// How long each permit lasts unless it is released; by default 30 s. With 0 it ends at once.
    #[schema(minimum = 0, maximum = 600_000)]
    lease_ms: Option<i64>,
    /// Names to try, in order, before `*`.
    #[serde(default, deserialize_with = "at_most::<8, _, _>")]
    #[schema(max_items = 8)]
    fallback: Vec<String>,
    /// What the pages are wanted for. A URL whose site refuses that is denied.
    purpose: Option<Purpose>,
    /// How long to wait for uncached origins; by default the fetch timeout.
    #[schema(maximum = 300_000)]
    wait_ms: Option<u64>,
    /// How long to wait, after that, for a host's turn; by default not at all. The call returns once any URL has a
    /// permit, or none can have one in time.
    #[schema(maximum = 300_000)]
    turn_wait_ms: Option<u64>,
}

/// Take permits to fetch now
///
/// An `allow` carries a `permit`: fetch at once, stop when the lease ends, and release it. Each host has one permit
/// out at a time across the fleet. Callers that wait with `turn_wait_ms` are served in order of arrival,
/// and ahead of those that do not. A `defer` with the reason `paced` books nothing.
#[utoipa::path(tag = "pacing", request_body = PermitsBody, responses(
    (status = 200, description = "The decisions.", body = Decisions),
    (status = 403, description = "The API key is bound to other crawlers."),
))]
#[post("/v1/permits")]
pub(super) async fn take_permits(
    service: Data<Service>,
    request: HttpRequest,
    body: Body,
) -> Result<HttpResponse, ApiError> {
    let batch: PermitsBody<'_> = body.parse()?;
    let lease @ 0..=MAX_LEASE = batch.lease_ms.unwrap_or(DEFAULT_LEASE) else {
        return Err(ApiError::field("lease_ms", format!("it must be from 0 to {MAX_LEASE}, which is 10 minutes")));
    };
    let caller = Caller { agent: input::agent(&batch.agent, batch.fallback)?, purpose: batch.purpose };
    let key = access::visiting_key(&request, &caller.agent)?;
    let options = PermitOptions {
        lease,
        file_wait: input::wait(batch.wait_ms)?,
        turn_wait: input::duration("turn_wait_ms", batch.turn_wait_ms.unwrap_or(0))?,
        key: key.as_ref().map(|key| key.name.clone()),
        subresource: false,
        with_signatures: key.as_ref().is_none_or(|key| key.is_bound_to(&caller.agent)),
    };
    let reserve = |bytes| response_budget::reserve(&request, bytes);
    let answers = service.take_permits(&caller, &batch.urls, options, reserve).await?;
    Ok(decisions(&caller, answers.into_iter().map(Decision::from).collect()))
}

/// Permits whose fetches have ended.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReleaseRequest {
    /// The permits.
    #[serde(deserialize_with = "at_most::<MAX_BATCH, _, _>")]
    #[schema(max_items = 10_000)]
    permits: Vec<ReleaseItem>,
}

/// One permit, and how the site answered.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = Release)]
struct ReleaseItem {
    /// The permit as it was given.
    #[schema(example = "5c1f0e9a7b3d2c44-7-1772528400000@example.com")]
    permit: String,
    /// The site's HTTP status, if it answered. 429 and 503 pause the host for every crawler, as do three
    /// of 500, 502, 504 or `failed` in a row.
    #[schema(example = 200, maximum = 65_535)]
    status: Option<u16>,
    /// The text of the site's Retry-After header.
    retry_after: Option<String>,
    /// The site gave no answer.
    failed: Option<bool>,
    /// The size of the body that was received, for the record.
    #[schema(minimum = 0)]
    bytes: Option<i64>,
}

impl TryFrom<ReleaseItem> for Release {
    type Error = ApiError;

    fn try_from(item: ReleaseItem) -> Result<Self, ApiError> {
        let bytes = item.bytes.map(u64::try_from).transpose();
        let bytes =
            bytes.map_err(|_| ApiError::field("bytes", "it cannot be negative; leave it out if it is unknown"))?;
        let failed = item.failed.unwrap_or(false);
        let response = SiteResponse { status: item.status, retry_after: item.retry_after, failed, bytes };
        Ok(Self { permit: item.permit, response })
    }
}

/// What the releases did.
#[derive(Serialize, ToSchema)]
struct Releases {
    /// One result per permit, in the order given.
    results: Vec<ReleaseResult>,
}

/// What one release did.
#[derive(Serialize, ToSchema)]
struct ReleaseResult {
    /// What happened.
    outcome: ReleaseOutcome,
}

/// Release permits
///
/// The host's delay starts now. An unknown, repeated or late permit never disturbs a newer one.
#[utoipa::path(tag = "pacing", request_body = ReleaseRequest, responses(
    (status = 200, description = "What each release did.", body = Releases),
    (status = 503, description = "The database is unavailable. It is safe to send the same permits again."),
))]
#[post("/v1/permits/release")]
pub(super) async fn release_permits(
    service: Data<Service>,
    request: HttpRequest,
    mut body: Body,
) -> Result<HttpResponse, ApiError> {
    let ReleaseRequest { permits } = body.take().await?;
    let releases: Vec<Release> = permits.into_iter().map(Release::try_from).collect::<Result<_, _>>()?;
    let outcomes = service.release_permits(&releases, access::key_name(&request).as_deref()).await?;
    Ok(json(&Releases { results: outcomes.into_iter().map(|outcome| ReleaseResult { outcome }).collect() }))
}
