//! Showing and clearing a host's pace.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, delete, get};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::access::Admin;
use super::{ApiError, input, json, parameters};
use crate::base::time::Moment;
use crate::service::Service;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PaceQuery {
    /// A host name or IP address, without scheme or port.
    #[param(example = "example.com")]
    host: String,
}

/// A host's pacing state.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct Pace<'a> {
    /// The host or, where an override paces a domain as one, `*.` and that domain.
    #[schema(example = "example.com")]
    host: &'a str,
    /// The permit that is out.
    holder: Option<LastPermit<'a>>,
    /// The delay of the latest permit.
    delay_ms: Option<i64>,
    /// The end of the pause after a 429 or 503.
    paused_until: Option<Moment>,
    /// The last permit of each pace, oldest first.
    paces: Vec<LastPermit<'a>>,
}

/// The last permit of one pace.
#[derive(Clone, Serialize, ToSchema)]
struct LastPermit<'a> {
    /// The name under which the site addresses the agent.
    #[schema(example = "*")]
    pace: &'a str,
    /// Who took it.
    #[schema(example = "examplebot")]
    agent: &'a str,
    /// When it ended, or when its lease will.
    ends_at: Moment,
    /// The pace's delay.
    delay_ms: i64,
}

/// Show a host's pace
#[utoipa::path(tag = "pacing", params(PaceQuery), responses(
    (status = 200, description = "The state; empty for a host that is idle.", body = Pace),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/pace")]
pub(super) async fn get_pace(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let asked = input::host(&parameters::read::<PaceQuery>(&request)?.host)?;
    let (host, ledger, now) = service.pace(&asked).await?;
    let paces = ledger.turns().iter().map(|turn| LastPermit {
        pace: &turn.pace,
        agent: &turn.agent,
        ends_at: turn.end,
        delay_ms: turn.delay,
    });
    let paces: Vec<_> = paces.collect();
    let (holder, delay_ms) =
        (paces.last().filter(|last| now < last.ends_at).cloned(), paces.last().map(|last| last.delay_ms));
    Ok(json(&Pace { host: &host, holder, delay_ms, paused_until: ledger.paused_until(now), paces }))
}

/// Clear a host's pace
///
/// Forgets its holder, delays and pause, so that the next permit is granted at once. Needs the role `admin`.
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
