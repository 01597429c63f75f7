//! The public keys of the crawlers that sign their requests.

use actix_web::http::header::CACHE_CONTROL;
use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{ApiError, input, parameters};
use crate::service::Service;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DirectoryQuery {
    /// A crawler whose keys it holds. It is needed only if crawlers publish their keys at different addresses.
    agent: Option<String>,
}

/// Get the crawlers' public keys
///
/// Serve this answer at the crawler's `signature_agent`. It is signed for that host, whichever one the request names.
#[utoipa::path(tag = "crawlers", params(DirectoryQuery), responses(
    (status = 200, description = "A JSON Web Key Set, with one signature by each key in the headers.", body = Object,
        content_type = "application/http-message-signatures-directory+json"),
    (status = 404, description = "No crawler has a signing key, or not this one."),
))]
#[get("/.well-known/http-message-signatures-directory")]
pub(super) async fn get_key_directory(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: DirectoryQuery = parameters::read(&request)?;
    let directory = service.key_directory(input::optional_agent(query.agent.as_deref())?.as_ref())?;
    let mut response = HttpResponse::Ok();
    for header in directory.headers {
        response.insert_header((header.name, header.value));
    }
    Ok(response.insert_header((CACHE_CONTROL, "max-age=3600")).body(directory.body))
}
