//! Making, listing and ending overrides.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse, delete, get, post};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Admin;
use super::body::Body;
use super::input::{self, at_most};
use super::paging::{self, Cursors};
use super::{ApiError, json, parameters};
use crate::offload;
use crate::overrides::{Draft, Override};
use crate::service::Service;
use crate::store::OverrideFilter;
use crate::time::Moment;

const MAX_BULK: usize = 200_000;
const CURSORS: Cursors = Cursors("overrides");

/// Make an override
///
/// It is in force on this replica when the call returns, and on all others within 2 s. Needs the role `admin`.
#[utoipa::path(tag = "overrides", request_body = Draft, responses(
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
    let new = body.take::<Draft>().await?.validate(by.as_deref(), Moment::now());
    let made = add(&service, vec![new.map_err(|error| ApiError::BadRequest(error.to_string()))?]).await?;
    Ok(created(&made[0]))
}

/// Many overrides at once.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewOverrides {
    /// The overrides.
    #[serde(deserialize_with = "at_most::<MAX_BULK, _, _>")]
    #[schema(max_items = 200_000)]
    overrides: Vec<Draft>,
}

/// The overrides that were made.
#[derive(Serialize, ToSchema)]
struct OverrideIds {
    /// Their ids, in the order given.
    ids: Vec<i64>,
}

/// Make many overrides
///
/// All are made or none. An error names the first bad row, counting from 0. Needs the role `admin`.
#[utoipa::path(tag = "overrides", request_body = NewOverrides, responses(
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
    let NewOverrides { overrides } = body.take().await?;
    let (cost, now) = (overrides.len() * 1000, Moment::now());
    let validate = move |(row, draft): (usize, Draft)| {
        draft.validate(by.as_deref(), now).map_err(|error| ApiError::BadRequest(format!("overrides[{row}].{error}")))
    };
    let new = offload::run(cost, || overrides.into_iter().enumerate().map(validate).collect::<Result<_, _>>()).await?;
    Ok(created(&OverrideIds { ids: add(&service, new).await?.iter().map(|made| made.id).collect() }))
}

async fn add(service: &Service, new: Vec<Override>) -> Result<Vec<Override>, ApiError> {
    let made = service.store.add_overrides(new).await?;
    in_force(service).await.map(|()| made)
}

async fn in_force(service: &Service) -> Result<(), ApiError> {
    let detail = "the change is stored, but the database then failed; it takes effect when the database is back";
    service.replica.catch_up().await.map_err(|_| ApiError::Unavailable(detail.into()))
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
    /// Also list those that have ended or expired.
    ended: Option<bool>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// A page of overrides.
#[derive(Serialize, ToSchema)]
struct OverrideList {
    /// Newest first.
    items: Vec<Override>,
    /// Present if there are more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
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
    let host = query.host.as_deref().map(input::host).transpose()?.map(|host| host.as_str().to_owned());
    let filter = OverrideFilter { host, live_at: (query.ended != Some(true)).then(Moment::now) };
    let (limit, [before, _]) =
        (paging::limit(query.limit)?, CURSORS.read(query.cursor.as_deref())?.unwrap_or([i64::MAX, 0]));
    let mut items = service.store.overrides(filter, before, limit + 1).await?;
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
    Ok(json(&service.store.find_override(*id).await?.ok_or_else(|| no_such(*id))?))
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
    let ended = service.store.end_override(*id, by).await?.ok_or_else(|| no_such(*id))?;
    in_force(&service).await.map(|()| json(&ended))
}

fn no_such(id: i64) -> ApiError {
    ApiError::NotFound(format!("there is no override {id}; GET /v1/overrides lists them"))
}
