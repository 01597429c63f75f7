//! Health and metrics.

use actix_web::web::Data;
use actix_web::{HttpResponse, get, head};
use prometheus_client::registry::Registry;

use super::ApiError;
use crate::service::Service;

fn ok() -> HttpResponse {
    HttpResponse::Ok().content_type("text/plain").body("ok\n")
}

/// Is the process serving?
///
/// The port opens only once the overrides are loaded. This stays 200 while the database is down.
#[utoipa::path(tag = "operations", responses((status = 200, description = "It is.", body = String, content_type = "text/plain")))]
#[get("/healthz")]
pub(super) async fn get_health() -> HttpResponse {
    ok()
}

/// Is the process serving? (status only)
#[utoipa::path(tag = "operations", responses((status = 200, description = "It is.")))]
#[head("/healthz")]
pub(super) async fn head_health() -> HttpResponse {
    ok()
}

/// Can it read and write its database?
#[utoipa::path(tag = "operations", responses(
    (status = 200, description = "It can.", body = String, content_type = "text/plain"),
    (status = 503, description = "The database is unreachable, read-only or full. Cached origins are still answered."),
))]
#[get("/readyz")]
pub(super) async fn get_readiness(service: Data<Service>) -> Result<HttpResponse, ApiError> {
    readiness(&service)
}

/// Can it read and write its database? (status only)
#[utoipa::path(tag = "operations", responses(
    (status = 200, description = "It can."),
    (status = 503, description = "It cannot."),
))]
#[head("/readyz")]
pub(super) async fn head_readiness(service: Data<Service>) -> Result<HttpResponse, ApiError> {
    readiness(&service)
}

fn readiness(service: &Service) -> Result<HttpResponse, ApiError> {
    if service.is_ready() {
        Ok(ok())
    } else {
        Err(ApiError::Unavailable("the database is unreachable, read-only or full; the log has the cause".into()))
    }
}

/// Get metrics for Prometheus
#[utoipa::path(tag = "operations", responses((status = 200, description = "This replica's figures since it started.", body = String, content_type = "application/openmetrics-text")))]
#[get("/metrics")]
pub(super) async fn get_metrics(service: Data<Service>, registry: Data<Registry>) -> HttpResponse {
    service.update_gauges();
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text)
}
