//! The records of fetches.

use actix_web::web::{Bytes, Data, Path};
use actix_web::{HttpRequest, HttpResponse, get};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::files::inert_file;
use super::paging::{self, Cursors};
use super::{ApiError, input, json, parameters};
use crate::history::{self, Diff, Export, FetchRecord, Format};
use crate::record::{Fetch, FileKind, Outcome, Resource};
use crate::service::Service;
use crate::store::{FetchFilter, Order, StoreError};
use crate::time::Moment;

const CURSORS: Cursors = Cursors("fetches");

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FetchQuery {
    /// Any URL of an origin. Without one, the records of all origins and files.
    url: Option<String>,
    /// With `url`: which file; by default robots.txt.
    file: Option<FileKind>,
    /// Only records at or after this time.
    since: Option<Moment>,
    /// Only records at or before this time.
    until: Option<Moment>,
    /// Only records with this outcome.
    outcome: Option<Outcome>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn filter(
    url: Option<&str>,
    file: Option<FileKind>,
    range: [Option<Moment>; 2],
    outcome: Option<Outcome>,
) -> Result<FetchFilter, ApiError> {
    let resource = match (url, file) {
        (Some(url), file) => Some(Resource::new(input::target(url)?.origin(), file.unwrap_or_default())),
        (None, Some(_)) => return Err(ApiError::field("file", "it needs a url")),
        (None, None) => None,
    };
    let past = |name, time: Option<Moment>| {
        time.map(|time| time.not_after(Moment::now())).transpose().map_err(|error| ApiError::field(name, error))
    };
    match (past("since", range[0])?, past("until", range[1])?) {
        (Some(since), Some(until)) if until < since => Err(ApiError::field("until", "it is before since; swap them")),
        (since, until) => Ok(FetchFilter { resource, since, until, outcome }),
    }
}

/// A page of records.
#[derive(Serialize, ToSchema)]
struct FetchList {
    /// Newest first.
    items: Vec<FetchRecord>,
    /// Present if there are more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    next_cursor: Option<String>,
}

/// List fetch records
///
/// A cursor keeps its place while new records arrive.
#[utoipa::path(tag = "history", params(FetchQuery), responses(
    (status = 200, description = "A page.", body = FetchList),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches")]
pub(super) async fn list_fetches(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: FetchQuery = parameters::read(&request)?;
    let filter = filter(query.url.as_deref(), query.file, [query.since, query.until], query.outcome)?;
    let (limit, after) =
        (paging::limit(query.limit)?, CURSORS.read(query.cursor.as_deref())?.map(|[at, id]| (Moment(at), id)));
    let mut fetches = service.store.fetches(filter, Order::NewestFirst, after, limit + 1).await?;
    let next_cursor = CURSORS.after(&mut fetches, limit, |last| [last.at.0, last.id]);
    Ok(json(&FetchList { items: fetches.into_iter().map(Into::into).collect(), next_cursor }))
}

async fn find(service: &Service, id: i64) -> Result<Fetch, ApiError> {
    let stored = service.store.by_ids(vec![id]).await?.pop().flatten();
    Ok(stored.ok_or_else(|| ApiError::NotFound(format!("there is no fetch {id}; GET /v1/fetches lists them")))?.fetch)
}

/// Show a fetch record
#[utoipa::path(tag = "history", params(("id" = i64, Path, description = "A `fetch_id`.", example = 812)), responses(
    (status = 200, description = "The record.", body = FetchRecord),
    (status = 404, description = "There is no such record."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches/{id}")]
pub(super) async fn get_fetch(service: Data<Service>, id: Path<i64>) -> Result<HttpResponse, ApiError> {
    Ok(json(&FetchRecord::from(find(&service, *id).await?)))
}

/// Get the bytes of a fetch
#[utoipa::path(tag = "history", params(("id" = i64, Path, description = "A `fetch_id`.", example = 812)), responses(
    (status = 200, description = "The file that was sent or confirmed.", body = String, content_type = "text/plain"),
    (status = 304, description = "If-None-Match names these bytes."),
    (status = 404, description = "There is no such record, or it has no file."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches/{id}/body")]
pub(super) async fn get_fetch_body(
    service: Data<Service>,
    id: Path<i64>,
    request: HttpRequest,
) -> Result<HttpResponse, ApiError> {
    let no_file = || ApiError::NotFound(format!("fetch {id} got no file, and error pages are not kept"));
    inert_file(&service, &request, find(&service, *id).await?.response.version.ok_or_else(no_file)?).await
}

/// Show what changed
///
/// Compares a record's version with the last different one before it. A missing file counts as an empty one.
#[utoipa::path(tag = "history", params(("id" = i64, Path, description = "A `fetch_id`.", example = 812)), responses(
    (status = 200, description = "The differences.", body = Diff),
    (status = 404, description = "There is no such record, or it got no definite answer."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches/{id}/diff")]
pub(super) async fn get_fetch_diff(service: Data<Service>, id: Path<i64>) -> Result<HttpResponse, ApiError> {
    let fetch = find(&service, *id).await?;
    let answer = fetch
        .answer()
        .ok_or_else(|| ApiError::NotFound(format!("fetch {id} failed, so it has no version to compare")))?;
    Ok(json(&history::diff(&service.store, &fetch, answer).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// By default JSON Lines.
    format: Option<Format>,
    /// Any URL of an origin. Without one, the records of all origins and files.
    url: Option<String>,
    /// With `url`: which file; by default robots.txt.
    file: Option<FileKind>,
    /// Only records at or after this time.
    since: Option<Moment>,
    /// Only records at or before this time.
    until: Option<Moment>,
    /// Only records with this outcome.
    outcome: Option<Outcome>,
}

/// Export records with their files
///
/// Streams oldest first. If the database fails midway, the connection is cut without ending the body.
#[utoipa::path(tag = "history", params(ExportQuery), responses(
    (status = 200, description = "The export.", content((String = "application/jsonl"), (String = "application/warc"))),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/export")]
pub(super) async fn export_fetches(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: ExportQuery = parameters::read(&request)?;
    let filter = filter(query.url.as_deref(), query.file, [query.since, query.until], query.outcome)?;
    let format = query.format.unwrap_or_default();
    let export = Export::start(service.store.clone(), filter, format, Moment::now()).await?;
    let chunks = stream::try_unfold(export, async |mut export| {
        Ok::<_, StoreError>(export.next_chunk().await?.map(|chunk| (Bytes::from(chunk), export)))
    });
    let content_type = if format == Format::Warc { "application/warc" } else { "application/jsonl" };
    Ok(HttpResponse::Ok().content_type(content_type).streaming(chunks))
}
