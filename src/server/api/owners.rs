//! The site owner's tools.

use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::body::Body;
use super::input::{self, FileEncoding};
use super::paging::{self, Cursors};
use super::{ApiError, json, parameters};
use crate::base::offload;
use crate::owner::directory::{self, Category, Crawler};
use crate::owner::generate::{self, Spec};
use crate::owner::lint::{self, LintReport};

const CURSORS: Cursors = Cursors("agents");

/// The cost of linting one byte, at worst.
const LINT_PER_BYTE: usize = 200;

/// The text of a robots.txt.
#[derive(Serialize, ToSchema)]
struct RobotsText {
    /// The text.
    #[schema(example = "User-agent: *\nDisallow: /cart\n")]
    robots_txt: String,
}

/// The file to lint.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LintRequest {
    /// The text of the file.
    #[schema(example = "User-agent: *\nDisalow: /cart\n")]
    robots_txt: String,
    /// Give `base64` for a file that may not be UTF-8; by default `text`.
    encoding: Option<FileEncoding>,
}

/// Find mistakes in a robots.txt
///
/// It uses the parser that makes the decisions.
#[utoipa::path(tag = "site owners", request_body = LintRequest, responses((status = 200, description = "The findings.", body = LintReport)))]
#[post("/v1/lint")]
pub(super) async fn lint_robots(mut body: Body) -> Result<HttpResponse, ApiError> {
    let request: LintRequest = body.take().await?;
    let file = input::file_bytes(request.robots_txt, request.encoding)?;
    Ok(json(&offload::run(file.len() * LINT_PER_BYTE, move || lint::report(&file)).await))
}

/// Write a robots.txt
///
/// The file lints clean. An agent that is given only a delay keeps the rules of `*`.
#[utoipa::path(tag = "site owners", request_body = Spec, responses((status = 200, description = "The file.", body = RobotsText)))]
#[post("/v1/generate")]
pub(super) async fn generate_robots(mut body: Body) -> Result<HttpResponse, ApiError> {
    let spec: Spec = body.take().await?;
    let robots_txt = offload::run(offload::CHEAP, move || generate::generate(&spec)).await;
    Ok(json(&RobotsText { robots_txt: robots_txt.map_err(|error| ApiError::BadRequest(error.to_string()))? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct AgentQuery {
    /// Only crawlers whose token or operator contains this, in any case.
    q: Option<String>,
    /// Only crawlers of this category.
    category: Option<Category>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// A page of the directory.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct CrawlerList {
    /// Ordered by token. With `q`, the closest matches come first.
    #[schema(value_type = Vec<Crawler>)]
    items: Vec<&'static Crawler>,
    /// Present if there are more.
    next_cursor: Option<String>,
}

/// Search the directory of crawlers
#[utoipa::path(tag = "site owners", params(AgentQuery), responses((status = 200, description = "A page.", body = CrawlerList)))]
#[get("/v1/agents")]
pub(super) async fn list_agents(request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: AgentQuery = parameters::read(&request)?;
    let (limit, [skip, _]) = (paging::limit(query.limit)?, CURSORS.read(query.cursor.as_deref())?.unwrap_or_default());
    let mut items: Vec<_> =
        directory::search(query.q.as_deref(), query.category).into_iter().skip(skip as usize).collect();
    let next_cursor = CURSORS.after(&mut items, limit, |_| [skip + limit as i64, 0]);
    Ok(json(&CrawlerList { items, next_cursor }))
}
