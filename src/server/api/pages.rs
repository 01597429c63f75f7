//! What a fetched page says about indexing and use.

use actix_web::web::Data;
use actix_web::{HttpResponse, post};
use serde::Deserialize;
use utoipa::ToSchema;

use super::body::Body;
use super::input::{self, at_most};
use super::{ApiError, json};
use crate::formats::page::Header;
use crate::service::{Page, PageResult, Service};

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

/// Read a page's directives
///
/// Gathers meta tags, `X-Robots-Tag`, `Robots-Tag` and the usage statements of the page and its site. The page itself
/// is never fetched.
#[utoipa::path(tag = "decisions", request_body = PageRequest, responses((status = 200, description = "The directives.", body = PageResult)))]
#[post("/v1/pages")]
pub(super) async fn read_page(service: Data<Service>, mut body: Body) -> Result<HttpResponse, ApiError> {
    let request: PageRequest = body.take().await?;
    let agent = input::agent(&request.agent, request.fallback)?;
    let page = Page {
        target: input::target(&request.url)?.into_owned(),
        headers: request.headers,
        html: request.html.unwrap_or_default(),
    };
    let wait = input::wait(request.wait_ms)?;
    Ok(json(&service.read_page(agent, page, request.site_files.unwrap_or(true), wait).await))
}
