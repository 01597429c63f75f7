//! Decisions as they stood in the past.

use actix_web::web::Data;
use actix_web::{HttpResponse, post};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::body::Body;
use super::input::{self, at_most};
use super::{ApiError, MAX_BATCH, json};
use crate::formats::usage::Purpose;
use crate::model::audit::{AuditResult, Visit};
use crate::model::judge::Caller;
use crate::service::Service;

/// Visits to judge.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"agent": "ExampleBot", "visits": [{"url": "https://example.com/private", "at": "2026-03-03T09:00:00Z"}]}))]
struct AuditRequest {
    /// The crawler's name, or its whole User-Agent header. A visit may name another.
    agent: String,
    /// The visits, in any order.
    #[serde(deserialize_with = "at_most::<MAX_BATCH, _, _>")]
    #[schema(max_items = 10_000)]
    visits: Vec<Visit>,
    /// Names to try, in order, before `*`.
    #[serde(default, deserialize_with = "at_most::<8, _, _>")]
    #[schema(max_items = 8)]
    fallback: Vec<String>,
    /// What the pages were wanted for.
    purpose: Option<Purpose>,
}

/// The findings of an audit.
#[derive(Serialize, ToSchema)]
struct AuditResults<'a> {
    /// The crawler's name in lower case.
    agent: &'a str,
    /// One result per visit, in the order given.
    results: Vec<AuditResult>,
}

/// Audit past visits
///
/// Gives the decision as it stood at each time, from the records and overrides of that time. It never fetches. A visit
/// that no record covers, or whose URL, time, agent or `fetch_id` is unusable, is `unknown` with a `detail`.
#[utoipa::path(tag = "history", request_body = AuditRequest, responses(
    (status = 200, description = "The findings.", body = AuditResults),
    (status = 503, description = "The database is unavailable."),
))]
#[post("/v1/audits")]
pub(super) async fn audit_visits(service: Data<Service>, mut body: Body) -> Result<HttpResponse, ApiError> {
    let request: AuditRequest = body.take().await?;
    let caller = Caller { agent: input::agent(&request.agent, request.fallback)?, purpose: request.purpose };
    let results = service.audit(caller.clone(), &request.visits).await?;
    Ok(json(&AuditResults { agent: caller.agent.name(), results }))
}
