//! Decisions that touch no pacing.

use std::borrow::Cow;
use std::time::Duration;

use actix_web::http::Method;
use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body::Body;
use super::input::{self, FileEncoding, Text, at_most};
use super::{ApiError, json, json_response, parameters, to_json};
use crate::formats::url::Target;
use crate::formats::usage::Purpose;
use crate::model::decision::Decision;
use crate::model::judge::Caller;
use crate::service::Service;

/// How many URLs, visits or permits one request may hold.
pub const MAX_BATCH: usize = 10_000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct CheckQuery<'a> {
    /// The absolute URL to ask about, at most 16 KiB, percent-encoded as a whole.
    #[serde(borrow)]
    #[param(example = "https://example.com/cart")]
    url: Cow<'a, str>,
    /// The crawler's name, or its whole User-Agent header.
    #[serde(borrow)]
    #[param(example = "ExampleBot")]
    agent: Cow<'a, str>,
    /// Comma-separated names to try, in order, before `*`.
    fallback: Option<String>,
    /// What the page is wanted for. A URL whose site refuses that is denied.
    purpose: Option<Purpose>,
    /// How long to wait for an uncached origin; by default the fetch timeout.
    #[param(maximum = 300_000)]
    wait_ms: Option<u64>,
}

/// The answer about one URL, with the question as it was judged.
#[derive(Serialize, ToSchema)]
#[schema(example = json!({
    "url": "https://example.com/cart", "agent": "examplebot", "verdict": "deny", "allowed": false, "reason": "rule",
    "rule": {"line": 4, "directive": "disallow", "pattern": "/cart"}, "crawl_delay_ms": 10000, "fetch_id": 812
}))]
struct CheckResult<'a> {
    /// The URL as a client would send it.
    url: String,
    /// The crawler's name in lower case.
    agent: &'a str,
    #[serde(flatten)]
    decision: Decision,
}

/// A valid question about one URL.
struct Check<'a> {
    caller: Caller,
    target: Target<'a>,
    wait: Option<Duration>,
}

impl<'a> Check<'a> {
    #[inline]
    fn read(query: &'a CheckQuery<'_>) -> Result<Self, ApiError> {
        let fallbacks = query.fallback.iter().flat_map(|names| names.split_terminator(','));
        let caller = Caller { agent: input::agent(&query.agent, fallbacks)?, purpose: query.purpose };
        Ok(Self { caller, target: input::target(&query.url)?, wait: input::wait(query.wait_ms)? })
    }

    #[inline]
    fn answer(&self, decision: Decision) -> HttpResponse {
        let url = [self.target.origin(), self.target.path()].concat();
        json(&CheckResult { url, agent: self.caller.agent.name(), decision })
    }
}

/// The answer of [`check_url`], if that is the route and nothing is wrong or must be waited for.
/// Routing and extracting would cost more than deciding does.
#[inline]
pub(super) fn cached_fast_path(service: &Service, request: &HttpRequest) -> Option<HttpResponse> {
    if request.method() != Method::GET || request.path() != "/v1/check" {
        return None;
    }
    let query = parameters::read(request).ok()?;
    let check = Check::read(&query).ok()?;
    Some(check.answer(service.try_check(&check.caller, &check.target)?))
}

/// Ask about one URL
///
/// An origin that is not cached is fetched first. If that takes longer than `wait_ms`, the answer is `defer`.
#[utoipa::path(tag = "decisions", params(CheckQuery), responses((status = 200, description = "The decision.", body = CheckResult)))]
#[get("/v1/check")]
pub(super) async fn check_url(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query = parameters::read(&request)?;
    let check = Check::read(&query)?;
    Ok(check.answer(service.check(&check.caller, &check.target, check.wait).await))
}

/// A batch of URLs.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({"agent": "ExampleBot", "urls": ["https://example.com/", "https://example.com/cart"]}))]
struct CheckRequest<'a> {
    /// The crawler's name, or its whole User-Agent header.
    agent: String,
    /// Absolute URLs of at most 16 KiB each.
    #[serde(borrow, deserialize_with = "at_most::<MAX_BATCH, _, _>")]
    #[schema(value_type = Vec<String>, max_items = 10_000)]
    urls: Vec<Text<'a>>,
    /// Names to try, in order, before `*`.
    #[serde(default, deserialize_with = "at_most::<8, _, _>")]
    #[schema(max_items = 8)]
    fallback: Vec<String>,
    /// What the pages are wanted for. A URL whose site refuses that is denied.
    purpose: Option<Purpose>,
    /// How long to wait for uncached origins; by default the fetch timeout.
    #[schema(maximum = 300_000)]
    wait_ms: Option<u64>,
}

/// The answers to a batch.
#[derive(Serialize, ToSchema)]
pub(super) struct Decisions<'a> {
    /// The crawler's name in lower case.
    #[schema(example = "examplebot")]
    agent: &'a str,
    /// One decision per URL, in the order asked.
    results: Vec<Decision>,
}

pub(super) fn decisions(caller: &Caller, results: Vec<Decision>) -> HttpResponse {
    let expected_bytes = 64 + 128 * results.len();
    json_response(to_json(&Decisions { agent: caller.agent.name(), results }, expected_bytes))
}

/// Ask about many URLs
///
/// A bad URL is one `deny` with the reason `invalid_url`; the others are answered.
#[utoipa::path(tag = "decisions", request_body = CheckRequest, responses((status = 200, description = "The decisions.", body = Decisions)))]
#[post("/v1/check")]
pub(super) async fn check_urls(service: Data<Service>, body: Body) -> Result<HttpResponse, ApiError> {
    let batch: CheckRequest<'_> = body.parse()?;
    let caller = Caller { agent: input::agent(&batch.agent, batch.fallback)?, purpose: batch.purpose };
    let results = service.check_all(&caller, &batch.urls, input::wait(batch.wait_ms)?).await;
    Ok(decisions(&caller, results))
}

/// A file and URLs to try against it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "robots_txt": "User-agent: *\nDisallow: /cart\n", "agent": "ExampleBot", "urls": ["https://example.com/cart"]
}))]
struct EvaluateRequest {
    /// The text of the file. Its first 2 MiB are read.
    robots_txt: String,
    /// Give `base64` for a file that may not be UTF-8; by default `text`.
    encoding: Option<FileEncoding>,
    /// The crawler's name, or its whole User-Agent header.
    agent: String,
    /// Absolute URLs of at most 16 KiB each.
    #[serde(deserialize_with = "at_most::<MAX_BATCH, _, _>")]
    #[schema(max_items = 10_000)]
    urls: Vec<String>,
    /// Names to try, in order, before `*`.
    #[serde(default, deserialize_with = "at_most::<8, _, _>")]
    #[schema(max_items = 8)]
    fallback: Vec<String>,
    /// What the pages are wanted for. A URL for which the file refuses that is denied.
    purpose: Option<Purpose>,
}

/// Try URLs against a supplied file
///
/// Nothing is fetched or stored, and overrides do not apply.
#[utoipa::path(tag = "decisions", request_body = EvaluateRequest, responses((status = 200, description = "The decisions.", body = Decisions)))]
#[post("/v1/evaluate")]
pub(super) async fn evaluate_urls(service: Data<Service>, mut body: Body) -> Result<HttpResponse, ApiError> {
    let trial: EvaluateRequest = body.take().await?;
    let caller = Caller { agent: input::agent(&trial.agent, trial.fallback)?, purpose: trial.purpose };
    let file = input::file_bytes(trial.robots_txt, trial.encoding)?;
    let results = service.evaluate(caller.clone(), file, trial.urls).await;
    Ok(decisions(&caller, results))
}
