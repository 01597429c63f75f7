//! What a fetched page says about indexing and use.

use actix_web::web::Data;
use actix_web::{HttpResponse, post};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::ToSchema;

use super::body::Body;
use super::files::look_up;
use super::input::{self, at_most};
use super::{ApiError, json};
use crate::offload;
use crate::page::{self, Directives, Header, Site};
use crate::record::FileKind;
use crate::service::Service;
use crate::time::Moment;
use crate::usage::{Purpose, Stance};

/// A page that the caller has fetched.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(example = json!({
    "agent": "ExampleBot", "url": "https://example.com/page",
    "headers": [{"name": "X-Robots-Tag", "value": "noai"}], "html": "<meta name=robots content=nofollow>"
}))]
struct PageRequest {
    /// The crawler's name, or its whole User-Agent header.
    agent: String,
    /// The page's URL.
    url: String,
    /// The response's header lines.
    #[serde(default, deserialize_with = "at_most::<1000, _, _>")]
    #[schema(max_items = 1000)]
    headers: Vec<Header>,
    /// The page's HTML.
    html: Option<String>,
    /// Other names that the crawler obeys.
    #[serde(default, deserialize_with = "at_most::<8, _, _>")]
    #[schema(max_items = 8)]
    fallback: Vec<String>,
    /// With false, only the page is read: robots.txt and tdmrep.json are not fetched, and count as missing.
    site_files: Option<bool>,
    /// How long to wait for those files; by default the fetch timeout.
    #[schema(maximum = 300_000)]
    wait_ms: Option<u64>,
}

/// What the page and its site say.
#[derive(Serialize, ToSchema)]
struct PageResult {
    #[serde(flatten)]
    directives: Directives,
    /// The purposes that a missing robots.txt or tdmrep.json could still refuse. Hold the page back and ask again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    deferred: Vec<Purpose>,
}

/// Read a page's directives
///
/// Gathers meta tags, `X-Robots-Tag`, `Robots-Tag` and the usage statements of the page and its site. The page itself
/// is never fetched.
#[utoipa::path(tag = "decisions", request_body = PageRequest, responses((status = 200, description = "The directives.", body = PageResult)))]
#[post("/v1/pages")]
pub(super) async fn read_page(service: Data<Service>, mut body: Body) -> Result<HttpResponse, ApiError> {
    let PageRequest { agent, url, headers, html, fallback, site_files, wait_ms } = body.take().await?;
    let (agent, target) = (input::agent(&agent, fallback)?, input::target(&url)?.into_owned());
    let deadline = Instant::now() + input::wait(&service, wait_ms)?;
    let definite = async |kind| match site_files {
        Some(false) => None,
        _ => look_up(&service, target.origin(), kind, deadline)
            .await
            .ok()
            .filter(|entry| entry.standing.in_force(Moment::now()).is_some()),
    };
    let (robots, tdmrep) = (definite(FileKind::Robots).await, definite(FileKind::Tdmrep).await);
    let is_open = |purpose: &Purpose| robots.is_none() || (tdmrep.is_none() && purpose.is_reservable());
    let mut deferred: Vec<Purpose> = Purpose::ALL.into_iter().filter(is_open).collect();

    let html = html.unwrap_or_default();
    let bytes = html.len() + headers.iter().map(|header| header.name.len() + header.value.len()).sum::<usize>();
    let files = robots.iter().chain(&tdmrep).map(|entry| entry.document.cost(target.path().len()));
    let cost = bytes * offload::PER_BYTE + files.sum::<usize>();
    let read = move || {
        let (robots, tdmrep) = (
            robots.as_ref().and_then(|entry| entry.document.robots()),
            tdmrep.as_ref().and_then(|entry| entry.document.tdmrep()),
        );
        page::read(&agent, &target, &headers, &html, Site { robots, tdmrep }, Moment::now())
    };
    let mut directives = offload::run(cost, read).await;
    deferred.retain(|&purpose| directives.usage.get(purpose) != Stance::Deny);
    for &purpose in &deferred {
        *directives.usage.get_mut(purpose) = Stance::Unknown;
    }
    Ok(json(&PageResult { directives, deferred }))
}
