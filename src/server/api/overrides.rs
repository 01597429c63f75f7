//! Making, listing and ending overrides.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse, delete, get, post};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::access::Admin;
use super::body::Body;
use super::input::{self, at_most};
use super::paging::{self, Cursors};
use super::{ApiError, json, parameters};
use crate::formats::url::Host;
use crate::model::overrides::{NewOverride, Override};
use crate::service::{HostFilter, Service};

const MAX_BULK: usize = 200_000;
const CURSORS: Cursors = Cursors("overrides");

/// Make an override
///
/// It is in force on this replica when the call returns, and on all others within 2 s. If one in force equals it in
/// every field but `note`, that one is returned and nothing is made. Needs the role `admin`.
#[utoipa::path(tag = "overrides", request_body = NewOverride, responses(
    (status = 201, description = "The override.", body = Override),
    (status = 403, description = "The caller is not an admin."),
    (status = 503, description = "The database is unavailable."),
))]
#[post("/v1/overrides")]
pub(super) async fn create_override(
    service: Data<Service>,
    Admin(by): Admin,
    mut body: Body,
) -> Result<HttpResponse, ApiError> {
    Ok(created(&service.add_override(body.take().await?, by).await?))
}

/// Many overrides at once.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkOverrideRequest {
    /// The overrides.
    #[serde(deserialize_with = "at_most::<MAX_BULK, _, _>")]
    #[schema(max_items = 200_000)]
    overrides: Vec<NewOverride>,
}

/// The overrides that are now in force.
#[derive(Serialize, ToSchema)]
struct OverrideIds {
    /// Their ids, in the order given.
    ids: Vec<i64>,
    /// How many of them are new. The others equalled one in force, or an earlier row, in every field but `note`.
    made: usize,
}

/// Make many overrides
///
/// All are made or none. An error names the first bad row, counting from 0. Needs the role `admin`.
#[utoipa::path(tag = "overrides", request_body = BulkOverrideRequest, responses(
    (status = 201, description = "Their ids.", body = OverrideIds),
    (status = 403, description = "The caller is not an admin."),
    (status = 503, description = "The database is unavailable."),
))]
#[post("/v1/overrides/bulk")]
pub(super) async fn create_overrides(
    service: Data<Service>,
    Admin(by): Admin,
    mut body: Body,
) -> Result<HttpResponse, ApiError> {
    let BulkOverrideRequest { overrides } = body.take().await?;
    let added = service.add_overrides(overrides, by).await?;
    Ok(created(&OverrideIds { ids: added.overrides.iter().map(|one| one.id).collect(), made: added.made }))
}

fn created(value: &impl Serialize) -> HttpResponse {
    let mut response = json(value);
    *response.status_mut() = StatusCode::CREATED;
    response
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct OverrideQuery {
    /// Only those made for exactly this host.
    host: Option<String>,
    /// Only those that cover this host: its own, and those of a domain above it that include subdomains.
    covers: Option<String>,
    /// Also list those that have ended or expired.
    ended: Option<bool>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// A page of overrides.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct OverrideList {
    /// Newest first.
    items: Vec<Override>,
    /// Present if there are more.
    next_cursor: Option<String>,
}

/// List overrides
#[utoipa::path(tag = "overrides", params(OverrideQuery), responses(
    (status = 200, description = "A page.", body = OverrideList),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/overrides")]
pub(super) async fn list_overrides(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: OverrideQuery = parameters::read(&request)?;
    let host = match (query.host.as_deref(), query.covers.as_deref()) {
        (None, None) => None,
        (Some(host), None) => Some(HostFilter::MadeFor(input::host(host)?)),
        (None, Some(host)) => {
            Some(HostFilter::Covering(Host::parse(host).map_err(|error| ApiError::field("covers", error))?))
        }
        (Some(_), Some(_)) => return Err(ApiError::field("covers", "give either host or covers")),
    };
    let limit = paging::limit(query.limit)?;
    let before = CURSORS.read(query.cursor.as_deref())?.map(|[id, _]| id);
    let mut items = service.list_overrides(host, query.ended == Some(true), before, limit + 1).await?;
    let next_cursor = CURSORS.after(&mut items, limit, |last| [last.id, 0]);
    Ok(json(&OverrideList { items, next_cursor }))
}

/// Show an override
#[utoipa::path(tag = "overrides", params(("id" = i64, Path, description = "The override's id.", example = 17)), responses(
    (status = 200, description = "The override, live or not.", body = Override),
    (status = 404, description = "There is no such override."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/overrides/{id:[0-9]+}")]
pub(super) async fn get_override(service: Data<Service>, id: Path<i64>) -> Result<HttpResponse, ApiError> {
    Ok(json(&service.find_override(*id).await?))
}

/// End an override
///
/// Its record is kept for audits. Ending it again changes nothing. Needs the role `admin`.
#[utoipa::path(tag = "overrides", params(("id" = i64, Path, description = "The override's id.", example = 17)), responses(
    (status = 200, description = "The override, now over.", body = Override),
    (status = 403, description = "The caller is not an admin."),
    (status = 404, description = "There is no such override."),
    (status = 503, description = "The database is unavailable."),
))]
#[delete("/v1/overrides/{id:[0-9]+}")]
pub(super) async fn end_override(
    service: Data<Service>,
    Admin(by): Admin,
    id: Path<i64>,
) -> Result<HttpResponse, ApiError> {
    Ok(json(&service.end_override(*id, by).await?))
}
