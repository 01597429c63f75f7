//! What every request passes, outermost first. Each is a plain function, since a boxed future would cost the cached
//! check more than deciding does.

use std::future::ready;
use std::rc::Rc;
use std::time::Instant;

use actix_web::Error;
use actix_web::dev::{Service as Next, ServiceRequest, ServiceResponse};
use actix_web::http::ConnectionType;
use futures_util::TryFutureExt;
use futures_util::future::Either;

use super::access_log::AccessLine;
use super::request_metrics::WorkerMetrics;
use super::route_table::RouteId;
use super::{Access, ApiError, checks, response_budget};
use crate::server::connections::Connections;
use crate::service::Service;

/// The status that is recorded for a caller that hung up before its answer, as in nginx.
const CLIENT_CLOSED_REQUEST: u16 = 499;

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

/// A request in progress. Dropping it counts and logs it, so one that its caller gave up is not missed.
struct Observation {
    metrics: Rc<WorkerMetrics>,
    route: RouteId,
    started: Instant,
    status: u16,
    line: Option<Box<AccessLine>>,
}

impl Observation {
    fn finish(mut self, mut response: ServiceResponse) -> ServiceResponse {
        self.status = response.status().as_u16();
        if let Some(line) = &self.line {
            line.add_id_to(&mut response);
        }
        response
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        let duration = self.started.elapsed();
        self.metrics.count(self.route, self.status, duration);
        if let Some(line) = &self.line {
            line.write(self.route, self.status, duration);
        }
    }
}

/// Counts a request, and logs it if there is a `line`.
pub(super) fn observe<S: Inner>(
    metrics: Rc<WorkerMetrics>,
    line: Option<Box<AccessLine>>,
    request: ServiceRequest,
    next: &S,
) -> impl Responding + use<S> {
    let route = RouteId::of(request.request());
    let observation = Observation { metrics, route, started: Instant::now(), status: CLIENT_CLOSED_REQUEST, line };
    next.call(request).map_ok(move |response| observation.finish(response))
}

pub(super) fn check_access<S: Inner>(access: &Access, request: ServiceRequest, next: &S) -> impl Responding + use<S> {
    continue_if(access.admit(&request), request, next)
}

fn continue_if<S: Inner>(check: Result<(), ApiError>, request: ServiceRequest, next: &S) -> impl Responding + use<S> {
    match check {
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

/// Runs after [`cached_fast_path`], which has no handler to tell and so saves the allocation.
pub(super) fn attach_key<S: Inner>(access: &Access, request: ServiceRequest, next: &S) -> impl Responding + use<S> {
    continue_if(access.attach_key(&request), request, next)
}

pub(super) fn limit_response<S: Inner>(request: ServiceRequest, next: &S) -> impl Responding + use<S> {
    next.call(request).map_ok(response_budget::limit_response)
}
