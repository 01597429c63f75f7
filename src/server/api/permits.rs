//! Taking and releasing permits.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, post};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::Body;
use super::checks::{Decisions, decisions};
use super::input::{self, Text, at_most};
use super::{ApiError, MAX_BATCH, json, response_budget};
use crate::base::time::{MINUTE, Millis, SECOND};
use crate::formats::usage::Purpose;
use crate::model::decision::Decision;
use crate::model::judge::Caller;
use crate::model::pace::{Released, Report};
use crate::service::{PermitOptions, Service};

const DEFAULT_LEASE: Millis = 30 * SECOND;
const MAX_LEASE: Millis = 10 * MINUTE;

/// URLs that a crawler is ready to fetch now.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"agent": "ExampleBot", "urls": ["https://example.com/page"]}))]
struct PermitRequest<'a> {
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
    /// How long to wait for uncached origins; by default the fetch timeout. Nobody waits for a host's turn.
    #[schema(maximum = 300_000)]
    wait_ms: Option<u64>,
}

/// Take permits to fetch now
///
/// An `allow` carries a `permit`: fetch at once, stop when the lease ends, and release it. Each host has one permit
/// out at a time across the fleet. A `defer` with the reason `paced` books nothing.
#[utoipa::path(tag = "pacing", request_body = PermitRequest, responses((status = 200, description = "The decisions.", body = Decisions)))]
#[post("/v1/permits")]
pub(super) async fn take_permits(
    service: Data<Service>,
    request: HttpRequest,
    body: Body,
) -> Result<HttpResponse, ApiError> {
    let batch: PermitRequest<'_> = body.parse()?;
    let lease @ 0..=MAX_LEASE = batch.lease_ms.unwrap_or(DEFAULT_LEASE) else {
        return Err(ApiError::field("lease_ms", format!("it must be from 0 to {MAX_LEASE}, which is 10 minutes")));
    };
    let caller = Caller { agent: input::agent(&batch.agent, batch.fallback)?, purpose: batch.purpose };
    let options = PermitOptions { lease, file_wait: input::wait(batch.wait_ms)? };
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
    permits: Vec<Release>,
}

/// One permit, and how the site answered.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    /// The permit as it was given.
    #[schema(example = "5c1f0e9a7b3d2c44-7@example.com")]
    permit: String,
    /// The site's HTTP status, if it answered. 429 and 503 pause the host for every crawler.
    #[schema(example = 200, maximum = 65_535)]
    status: Option<u16>,
    /// The text of the site's Retry-After header.
    retry_after: Option<String>,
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
    outcome: Released,
}

/// Release permits
///
/// The host's delay starts now. An unknown, repeated or late permit never disturbs a newer one.
#[utoipa::path(tag = "pacing", request_body = ReleaseRequest, responses(
    (status = 200, description = "What each release did.", body = Releases),
    (status = 503, description = "The database is unavailable. It is safe to send the same permits again."),
))]
#[post("/v1/permits/release")]
pub(super) async fn release_permits(service: Data<Service>, mut body: Body) -> Result<HttpResponse, ApiError> {
    let ReleaseRequest { permits } = body.take().await?;
    let reports =
        permits.iter().map(|one| (&*one.permit, Report { status: one.status, retry_after: one.retry_after.clone() }));
    let outcomes = service.release_permits(reports.collect()).await?;
    Ok(json(&Releases { results: outcomes.into_iter().map(|outcome| ReleaseResult { outcome }).collect() }))
}
