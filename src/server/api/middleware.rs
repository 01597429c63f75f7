//! What every request passes, outermost first. Each is a plain function, since a boxed future would cost the cached
//! check more than deciding does.

use std::future::ready;
use std::rc::Rc;

use actix_web::Error;
use actix_web::dev::{Service as Next, ServiceRequest, ServiceResponse};
use actix_web::http::ConnectionType;
use futures_util::TryFutureExt;
use futures_util::future::Either;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

use super::{Access, checks, response_budget};
use crate::server::connections::Connections;
use crate::service::Service;

pub(super) type ErrorCounts = Family<[(&'static str, u16); 1], Counter>;

/// The rest of the chain.
pub(super) trait Inner: Next<ServiceRequest, Response = ServiceResponse, Error = Error> {}
impl<S: Next<ServiceRequest, Response = ServiceResponse, Error = Error>> Inner for S {}

pub(super) trait Responding: Future<Output = Result<ServiceResponse, Error>> {}
impl<F: Future<Output = Result<ServiceResponse, Error>>> Responding for F {}

pub(super) fn close_if_crowded<S: Inner>(
    connections: &Connections,
    request: ServiceRequest,
    next: &S,
) -> impl Responding + use<S> {
    let is_crowded = connections.is_crowded();
    next.call(request).map_ok(move |mut response| {
        if is_crowded {
            response.response_mut().head_mut().set_connection_type(ConnectionType::Close);
        }
        response
    })
}

/// Takes an `Rc` per worker: cloning the `Arc` inside on every request would make all workers write one counter.
pub(super) fn count_errors<S: Inner>(
    errors: Rc<ErrorCounts>,
    request: ServiceRequest,
    next: &S,
) -> impl Responding + use<S> {
    next.call(request).inspect_ok(move |response| {
        let status = response.status().as_u16();
        if status >= 400 {
            errors.get_or_create(&[("status", status)]).inc();
        }
    })
}

pub(super) fn check_access<S: Inner>(access: &Access, request: ServiceRequest, next: &S) -> impl Responding + use<S> {
    match access.admit(&request) {
        Ok(()) => Either::Left(next.call(request)),
        Err(refusal) => Either::Right(ready(Ok(request.error_response(refusal)))),
    }
}

/// Answers a single check from memory before the router runs. Middleware further in never sees such a request.
pub(super) fn cached_fast_path<S: Inner>(
    service: &Service,
    request: ServiceRequest,
    next: &S,
) -> impl Responding + use<S> {
    match checks::cached_fast_path(service, request.request()) {
        Some(response) => Either::Left(ready(Ok(request.into_response(response)))),
        None => Either::Right(next.call(request)),
    }
}

pub(super) fn limit_response<S: Inner>(request: ServiceRequest, next: &S) -> impl Responding + use<S> {
    next.call(request).map_ok(response_budget::limit_response)
}
