//! What a client must know to use the forward proxy.

use actix_web::web::Data;
use actix_web::{HttpResponse, get};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ApiError, json};
use crate::server::proxy::ProxyContact;

/// Where the forward proxy is.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ProxyLocation {
    /// The address and port that it listens on. With `0.0.0.0` or `[::]`, use the host that you reach the API by.
    #[schema(example = "127.0.0.1:9310")]
    pub listen: String,
}

fn contact_if_on(contact: &Option<ProxyContact>) -> Result<&ProxyContact, ApiError> {
    let off = "the proxy is off; start the service with ROBOTSD_PROXY_LISTEN=127.0.0.1:9310 to turn it on";
    contact.as_ref().ok_or_else(|| ApiError::NotFound(off.into()))
}

/// Find the forward proxy
#[utoipa::path(tag = "proxy", responses(
    (status = 200, description = "Where it listens.", body = ProxyLocation),
    (status = 404, description = "The proxy is off."),
))]
#[get("/v1/proxy")]
pub(super) async fn get_proxy(contact: Data<Option<ProxyContact>>) -> Result<HttpResponse, ApiError> {
    Ok(json(&ProxyLocation { listen: contact_if_on(&contact)?.address.to_string() }))
}

/// Get the proxy's certificate authority
///
/// A client must trust it to fetch HTTPS pages through the proxy.
#[utoipa::path(tag = "proxy", responses(
    (status = 200, description = "The certificate in PEM, without its key.", body = String, content_type = "text/plain"),
    (status = 404, description = "The proxy is off."),
))]
#[get("/proxy-ca.pem")]
pub(super) async fn get_proxy_certificate(contact: Data<Option<ProxyContact>>) -> Result<HttpResponse, ApiError> {
    let pem = contact_if_on(&contact)?.certificate_pem.clone();
    Ok(HttpResponse::Ok().content_type("text/plain").body(pem))
}
