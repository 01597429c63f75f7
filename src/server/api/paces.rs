//! Showing, listing and clearing what holds hosts up.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, delete, get};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::access::Admin;
use super::{ApiError, input, json, paging, parameters};
use crate::model::pace::PaceCondition;
use crate::service::{PaceView, Service};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PaceQuery {
    /// A host name or IP address, without scheme or port.
    #[param(example = "example.com")]
    host: String,
}

/// Show a host's pace
#[utoipa::path(tag = "pacing", params(PaceQuery), responses(
    (status = 200, description = "The state; empty for a host that is idle.", body = PaceView),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/pace")]
pub(super) async fn get_pace(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let host = input::host(&parameters::read::<PaceQuery>(&request)?.host)?;
    Ok(json(&service.pace(&host).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PacesQuery {
    /// Which hosts to list.
    #[param(inline)]
    state: PaceCondition,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// A page of hosts.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct PaceList {
    /// In the order of their names.
    items: Vec<PaceView>,
    /// Present if there are more.
    next_cursor: Option<String>,
}

/// List the hosts that are held up
#[utoipa::path(tag = "pacing", params(PacesQuery), responses(
    (status = 200, description = "A page.", body = PaceList),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/paces")]
pub(super) async fn list_paces(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: PacesQuery = parameters::read(&request)?;
    let limit = paging::limit(query.limit)?;
    let after = paging::read_name(query.cursor.as_deref())?.unwrap_or_default();
    let mut items = service.list_paces(query.state, &after, limit + 1).await?;
    let next_cursor = paging::after_name(&mut items, limit, |last| &last.host);
    Ok(json(&PaceList { items, next_cursor }))
}

/// Clear a host's pace
///
/// Forgets its holders, delays, pause and waiters, so that the next permit is granted at once. Needs the role `admin`.
#[utoipa::path(tag = "pacing", params(PaceQuery), responses(
    (status = 204, description = "Cleared."),
    (status = 403, description = "The caller is not an admin."),
    (status = 503, description = "The database is unavailable."),
))]
#[delete("/v1/pace")]
pub(super) async fn clear_pace(
    service: Data<Service>,
    Admin(by): Admin,
    request: HttpRequest,
) -> Result<HttpResponse, ApiError> {
    let host = input::host(&parameters::read::<PaceQuery>(&request)?.host)?;
    service.clear_pace(&host, by.as_deref()).await?;
    Ok(HttpResponse::NoContent().finish())
}
