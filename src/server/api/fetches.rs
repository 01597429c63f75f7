//! The records of fetches.

use actix_web::web::{Bytes, Data, Path};
use actix_web::{HttpRequest, HttpResponse, get};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::files::inert_file;
use super::paging::{self, Cursors};
use super::{ApiError, input, json, parameters};
use crate::base::time::Moment;
use crate::model::record::Outcome;
use crate::model::resource::{FileKind, Resource};
use crate::service::history::{Diff, FetchFilter, FetchScope, FetchView, Format, Position, WHOLE_UNTIL_HEADER};
use crate::service::{Service, ServiceError};

const CURSORS: Cursors = Cursors("fetches");

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FetchQuery {
    /// Any URL of an origin. Without `url` or `host`, the records of all origins and files.
    url: Option<String>,
    /// A host name, for every scheme, port and kind of file, with and without `www.`.
    host: Option<String>,
    /// Which file. By default robots.txt with `url`, and every kind with `host`.
    file: Option<FileKind>,
    /// For a crawler that is or was listed, its own files; for any other agent, the shared ones. By default the shared
    /// file with `url`, and otherwise all.
    agent: Option<String>,
    /// Only records at or after this time.
    since: Option<Moment>,
    /// Only records at or before this time. A time in the future means now.
    until: Option<Moment>,
    /// Only records with this outcome.
    outcome: Option<Outcome>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

fn scope(url: Option<&str>, host: Option<&str>, file: Option<FileKind>) -> Result<FetchScope, ApiError> {
    match (url, host) {
        (Some(_), Some(_)) => Err(ApiError::field("host", "give either url or host")),
        (Some(url), None) => {
            Ok(FetchScope::File(Resource::new(input::target(url)?.origin(), file.unwrap_or_default())))
        }
        (None, Some(host)) => Ok(FetchScope::Host { host: input::host(host)?, kind: file }),
        (None, None) if file.is_some() => Err(ApiError::field("file", "it needs a url or a host")),
        (None, None) => Ok(FetchScope::All),
    }
}

/// A page of records.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct FetchList {
    /// Newest first.
    items: Vec<FetchView>,
    /// Present if there are more.
    next_cursor: Option<String>,
    /// History from before this time has been deleted, apart from the records then in force. Left out if none has.
    pruned_before: Option<Moment>,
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
    let scope = scope(query.url.as_deref(), query.host.as_deref(), query.file)?;
    let crawler = service.crawler_filter(input::optional_agent(query.agent.as_deref())?.as_ref()).await?;
    let filter = FetchFilter { scope, crawler, since: query.since, until: query.until, outcome: query.outcome };
    let limit = paging::limit(query.limit)?;
    let after = CURSORS.read(query.cursor.as_deref())?.map(|[at, id]| Position { at: Moment(at), id });
    let mut items = service.list_fetches(filter, after, limit + 1).await?;
    let next_cursor = CURSORS.after(&mut items, limit, |last| [last.fetched_at.0, last.id]);
    Ok(json(&FetchList { items, next_cursor, pruned_before: service.pruned_before().await? }))
}

/// Show a fetch record
#[utoipa::path(tag = "history", params(("id" = i64, Path, description = "A `fetch_id`.", example = 812)), responses(
    (status = 200, description = "The record.", body = FetchView),
    (status = 404, description = "There is no such record."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches/{id}")]
pub(super) async fn get_fetch(service: Data<Service>, id: Path<i64>) -> Result<HttpResponse, ApiError> {
    Ok(json(&service.find_fetch(*id).await?))
}

/// Get the bytes of a fetch
#[utoipa::path(tag = "history", params(("id" = i64, Path, description = "A `fetch_id`.", example = 812)), responses(
    (status = 200, description = "The file that was sent or confirmed.", body = String, content_type = "text/plain"),
    (status = 304, description = "If-None-Match names these bytes."),
    (status = 404, description = "There is no such record, or it has no file."),
    (status = 500, description = "A stored file is damaged."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches/{id}/body")]
pub(super) async fn get_fetch_body(
    service: Data<Service>,
    id: Path<i64>,
    request: HttpRequest,
) -> Result<HttpResponse, ApiError> {
    inert_file(&service, &request, service.fetched_version(*id).await?).await
}

/// Show what changed
///
/// Compares a record's version with the last different one before it. A missing file counts as an empty one.
/// `changed` tells whether this record brought the change.
#[utoipa::path(tag = "history", params(("id" = i64, Path, description = "A `fetch_id`.", example = 812)), responses(
    (status = 200, description = "The differences.", body = Diff),
    (status = 404, description = "There is no such record, or it got no definite answer."),
    (status = 500, description = "A stored file is damaged."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/fetches/{id}/diff")]
pub(super) async fn get_fetch_diff(service: Data<Service>, id: Path<i64>) -> Result<HttpResponse, ApiError> {
    Ok(json(&service.diff(*id).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// By default JSON Lines.
    format: Option<Format>,
    /// Any URL of an origin. Without `url` or `host`, the records of all origins and files.
    url: Option<String>,
    /// A host name, for every scheme, port and kind of file, with and without `www.`.
    host: Option<String>,
    /// Which file. By default robots.txt with `url`, and every kind with `host`.
    file: Option<FileKind>,
    /// For a crawler that is or was listed, its own files; for any other agent, the shared ones. By default the shared
    /// file with `url`, and otherwise all.
    agent: Option<String>,
    /// Only records at or after this time.
    since: Option<Moment>,
    /// Only records at or before this time. A time in the future means now.
    until: Option<Moment>,
    /// Only records with this outcome.
    outcome: Option<Outcome>,
}

/// Export records with their files
///
/// Streams oldest first. If the database fails midway, the connection is cut without ending the body.
#[utoipa::path(tag = "history", params(ExportQuery), responses(
    (status = 200, description = "The export.", content((String = "application/jsonl"), (String = "application/warc")),
        headers(("Robotsd-Whole-Until" = Moment, description = "The time up to which the export is whole. An export whose `since` is this time misses no record."))),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/export")]
pub(super) async fn export_fetches(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: ExportQuery = parameters::read(&request)?;
    let scope = scope(query.url.as_deref(), query.host.as_deref(), query.file)?;
    let crawler = service.crawler_filter(input::optional_agent(query.agent.as_deref())?.as_ref()).await?;
    let filter = FetchFilter { scope, crawler, since: query.since, until: query.until, outcome: query.outcome };
    let format = query.format.unwrap_or_default();
    let export = service.export_fetches(filter, format).await?;
    let whole_until = (WHOLE_UNTIL_HEADER, export.whole_until.to_string());
    let chunks = stream::try_unfold(export, async |mut export| {
        Ok::<_, ServiceError>(export.next_chunk().await?.map(|chunk| (Bytes::from(chunk), export)))
    });
    let content_type = if format == Format::Warc { "application/warc" } else { "application/jsonl" };
    Ok(HttpResponse::Ok().content_type(content_type).insert_header(whole_until).streaming(chunks))
}
