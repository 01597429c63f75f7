//! One log line for each request. It names the route and never the path or the query, which may hold credentials.

use std::net::IpAddr;
use std::time::Duration;

use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{HeaderName, HeaderValue};

use super::Access;
use super::route_table::RouteId;

/// The target of the lines.
pub const ACCESS_LOG: &str = "robotsd::access";

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
const MAX_REQUEST_ID_BYTES: usize = 128;

/// What the line says of a request before it is answered.
pub(super) struct AccessLine {
    request_id: String,
    key: Option<String>,
    client: Option<IpAddr>,
}

impl AccessLine {
    pub fn new(access: &Access, request: &ServiceRequest) -> Self {
        Self {
            request_id: given_id(request).map_or_else(|| format!("{:032x}", fastrand::u128(..)), String::from),
            key: access.key_of(request.headers()).ok().flatten().map(|key| key.name.clone()),
            client: request.peer_addr().map(|address| address.ip()),
        }
    }

    pub fn add_id_to(&self, response: &mut ServiceResponse) {
        let id = HeaderValue::from_str(&self.request_id).expect("an id is plain ASCII");
        response.headers_mut().insert(REQUEST_ID, id);
    }

    pub fn write(&self, route: RouteId, status: u16, duration: Duration) {
        tracing::info!(
            target: ACCESS_LOG,
            request_id = self.request_id.as_str(),
            key = self.key.as_deref(),
            client = self.client.map(tracing::field::display),
            route = route.name(),
            status,
            duration_ms = duration.as_micros() as f64 / 1000.0,
            "request"
        );
    }
}

/// The id that the caller or a load balancer gave, if it is safe to repeat.
fn given_id(request: &ServiceRequest) -> Option<&str> {
    let id = request.headers().get(REQUEST_ID)?.to_str().ok()?;
    let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    (is_plain && (1..=MAX_REQUEST_ID_BYTES).contains(&id.len())).then_some(id)
}
