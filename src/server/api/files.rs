//! The current robots.txt of an origin.

use std::borrow::Cow;

use actix_web::http::header::{self, EntityTag};
use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::access::Admin;
use super::body::Body;
use super::{ApiError, input, json, json_response, parameters, to_json};
use crate::base::offload;
use crate::base::time::Moment;
use crate::formats::robots::{Group, Key, Record, Rule};
use crate::formats::usage::{self, Statement, TdmEntry};
use crate::model::record::{Cause, Outcome, Version};
use crate::model::resource::FileKind;
use crate::service::history::FetchView;
use crate::service::{Service, SiteFiles};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct RobotsQuery {
    /// Any URL of the origin.
    #[param(example = "https://example.com")]
    url: String,
    /// For a listed crawler, its own file. By default, the one that other agents share.
    agent: Option<String>,
    /// Also fetch and show `/.well-known/tdmrep.json`.
    tdmrep: Option<bool>,
    /// How long to wait for an uncached origin; by default the fetch timeout.
    #[param(maximum = 300_000)]
    wait_ms: Option<u64>,
}

/// What is known of an origin's robots.txt. Without a definite answer from the site, the lists are left out.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct RobotsFile<'a> {
    /// The origin.
    #[schema(example = "https://example.com")]
    origin: &'a str,
    /// The listed crawler whose file it is. Left out for the one that other agents share.
    crawler: Option<&'a str>,
    /// How the latest fetch ended.
    outcome: Outcome,
    /// The record that decisions rest on.
    fetch_id: i64,
    /// When that record was made.
    fetched_at: Moment,
    /// When the answer expires or, after a failure, the back-off ends.
    expires_at: Moment,
    /// The file has expired or could not be confirmed.
    stale: bool,
    /// The file was cut at 2 MiB.
    truncated: bool,
    /// Why the latest fetch failed.
    cause: Option<Cause>,
    /// Since when fetches have failed.
    failing_since: Option<Moment>,
    /// The groups in file order.
    groups: Option<Vec<RobotsGroup<'a>>>,
    /// The sitemaps, as absolute URLs.
    sitemaps: Option<Vec<String>>,
    /// Every line other than User-agent, Allow and Disallow.
    records: Option<Vec<RobotsRecord<'a>>>,
    /// What its Content-Usage and Content-Signal lines say.
    usage: Option<Vec<Statement>>,
    /// The entries of tdmrep.json, if they were asked for and the site gave a definite answer.
    #[schema(value_type = Option<Vec<TdmEntry>>)]
    tdmrep: Option<&'a [TdmEntry]>,
}

/// The agents that share a list of rules.
#[derive(Serialize, ToSchema)]
struct RobotsGroup<'a> {
    /// The names on its User-agent lines.
    agents: Vec<Cow<'a, str>>,
    /// Its rules.
    rules: Vec<Rule<'a>>,
    /// The other records among its lines, such as Crawl-delay.
    records: Vec<RobotsRecord<'a>>,
}

/// A line that is not a rule.
#[derive(Serialize, ToSchema)]
struct RobotsRecord<'a> {
    /// Its line, from 1.
    line: u32,
    /// Its key.
    key: Key,
    /// Its value as written.
    value: Cow<'a, str>,
}

impl<'a> RobotsFile<'a> {
    fn new(origin: &'a str, files: &'a SiteFiles) -> Self {
        let state = &files.robots.state;
        let now = files.now;
        let basis = state.usable_answer(now);
        let robots = basis.map(|_| files.robots.document.robots().into_iter());
        let record = |record: Record<'a>| RobotsRecord { line: record.line, key: record.key, value: record.text() };
        let group = |Group { agents, rules, records }| RobotsGroup {
            agents,
            rules,
            records: records.into_iter().map(record).collect(),
        };
        let tdmrep = files.tdmrep.as_ref().filter(|entry| entry.state.usable_answer(now).is_some());
        Self {
            origin,
            crawler: files.crawler.as_deref(),
            outcome: state.outcome,
            fetch_id: basis.map_or(state.id, |basis| basis.id),
            fetched_at: basis.map_or(state.at, |basis| basis.at),
            expires_at: state.expires_at,
            stale: basis.is_some() && state.is_stale(now),
            truncated: basis.and_then(|basis| basis.answer.version()).is_some_and(|version| version.truncated),
            cause: state.cause,
            failing_since: state.failing_since,
            groups: robots.clone().map(|file| file.flat_map(|file| file.groups()).map(group).collect()),
            sitemaps: robots.clone().map(|file| file.flat_map(|file| file.sitemaps(origin)).collect()),
            records: robots.clone().map(|file| file.flat_map(|file| file.records()).map(record).collect()),
            usage: robots.map(|file| file.flat_map(|file| usage::statements(file.records())).collect()),
            tdmrep: tdmrep.map(|entry| entry.document.tdmrep().map_or(&[][..], |file| file.entries())),
        }
    }
}

/// Show the parsed file
#[utoipa::path(tag = "files", params(RobotsQuery), responses(
    (status = 200, description = "The file and the state of its fetch.", body = RobotsFile),
    (status = 404, description = "A `deny` override covers the host, and the file was never fetched."),
    (status = 503, description = "The fetch is pending, the service is overloaded or the database is unavailable."),
))]
#[get("/v1/robots")]
pub(super) async fn get_robots(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: RobotsQuery = parameters::read(&request)?;
    let origin = input::target(&query.url)?.origin().to_owned();
    let agent = input::optional_agent(query.agent.as_deref())?;
    let files =
        service.site_files(&origin, agent.as_ref(), query.tdmrep == Some(true), input::wait(query.wait_ms)?).await?;
    let size = files.robots.document.size() + files.tdmrep.as_ref().map_or(0, |file| file.document.size());
    let write = move || to_json(&RobotsFile::new(&origin, &files), 2 * size);
    Ok(json_response(offload::run(size * offload::PER_BYTE, write).await))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct RawQuery {
    /// Any URL of the origin.
    #[param(example = "https://example.com")]
    url: String,
    /// For a listed crawler, its own file. By default, the one that other agents share.
    agent: Option<String>,
    /// How long to wait for an uncached origin; by default the fetch timeout.
    #[param(maximum = 300_000)]
    wait_ms: Option<u64>,
}

/// Get the file's exact bytes
#[utoipa::path(tag = "files", params(RawQuery), responses(
    (status = 200, description = "The bytes. The ETag is their SHA-256.", body = String, content_type = "text/plain"),
    (status = 304, description = "If-None-Match names these bytes."),
    (status = 404, description = "The site has no file, its address is blocked, or a `deny` override kept it from being fetched."),
    (status = 500, description = "A stored file is damaged."),
    (status = 503, description = "There is no definite answer yet, or the database is unavailable."),
))]
#[get("/v1/robots/raw")]
pub(super) async fn get_raw_robots(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: RawQuery = parameters::read(&request)?;
    let agent = input::optional_agent(query.agent.as_deref())?;
    let target = input::target(&query.url)?;
    let version = service.current_version(target.origin(), agent.as_ref(), input::wait(query.wait_ms)?).await?;
    inert_file(&service, &request, version).await
}

/// A stored file, sent so that no browser runs what a site put in it.
pub(super) async fn inert_file(
    service: &Service,
    request: &HttpRequest,
    version: Version,
) -> Result<HttpResponse, ApiError> {
    let tag = EntityTag::new_strong(version.sha256.to_hex());
    if input::etag_matches(request, &tag) {
        return Ok(HttpResponse::NotModified().insert_header(header::ETag(tag)).finish());
    }
    Ok(HttpResponse::Ok()
        .content_type("text/plain; charset=utf-8")
        .insert_header(header::ETag(tag))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        .insert_header((header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"))
        .body(service.file_bytes(version).await?))
}

/// The file to fetch again.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RefreshRequest {
    /// Any URL of the origin.
    #[schema(example = "https://example.com")]
    url: String,
    /// For a listed crawler, its own file. By default, the one that other agents share.
    agent: Option<String>,
    /// Which of its files; by default robots.txt.
    file: Option<FileKind>,
}

/// Fetch the file again now
///
/// It ignores the lifetime and any back-off. Needs the role `admin`.
#[utoipa::path(tag = "files", request_body = RefreshRequest, responses(
    (status = 200, description = "The new record, whatever its outcome.", body = FetchView),
    (status = 403, description = "The caller is not an admin."),
    (status = 429, description = "The file was fetched less than a second ago."),
    (status = 503, description = "The service is overloaded or the database is unavailable."),
))]
#[post("/v1/robots/refresh")]
pub(super) async fn refresh_robots(service: Data<Service>, _: Admin, mut body: Body) -> Result<HttpResponse, ApiError> {
    let RefreshRequest { url, agent, file } = body.take().await?;
    let agent = input::optional_agent(agent.as_deref())?;
    Ok(json(&service.refresh(input::target(&url)?.origin(), agent.as_ref(), file.unwrap_or_default()).await?))
}
