//! Sends a client's request on to the site.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::header::{CONTENT_LENGTH, HOST, HeaderMap, HeaderName, HeaderValue, PROXY_AUTHORIZATION, TRANSFER_ENCODING};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::destination::Destination;
use super::headers;
use super::pool::{SiteConnection, Upload};
use super::refusal::{Refusal, SiteError, SiteErrorKind};
use crate::fetch::DialRoute;
use crate::model::signing::SignatureHeader;

/// A request as the client sent it, apart from its body.
pub struct SiteRequest {
    pub head: Parts,
    pub destination: Destination,
}

pub enum SendError {
    Site(SiteError),
    /// The request cannot be written, or the client broke off its body.
    Client(Refusal),
}

impl SiteRequest {
    pub fn opens_websocket(&self) -> bool {
        self.head.method == Method::GET && headers::names_websocket(&self.head.headers)
    }

    /// Waits for the head of the answer. The site has `limit` for that, from the last byte that it took.
    pub async fn send(
        &self,
        connection: &mut SiteConnection,
        signature: &[SignatureHeader],
        body: Option<Incoming>,
        limit: Duration,
    ) -> Result<Response<Incoming>, SendError> {
        let uploaded = Arc::new(Notify::new());
        let request = self.build(&connection.route, signature, body, uploaded.clone()).map_err(|error| {
            SendError::Client(Refusal::bad_request(format!("the request cannot be passed on: {error}")))
        })?;
        let mut response = pin!(connection.send(request));
        loop {
            tokio::select! {
                biased;
                response = &mut response => return response.map_err(SendError::from),
                () = uploaded.notified() => {}
                () = sleep(limit) => {
                    let message = format!("nothing moved for {limit:?}");
                    return Err(SendError::Site(SiteError { kind: SiteErrorKind::HttpResponseTimeout, message }));
                }
            }
        }
    }

    fn build(
        &self,
        route: &DialRoute,
        signature: &[SignatureHeader],
        body: Option<Incoming>,
        uploaded: Arc<Notify>,
    ) -> hyper::http::Result<Request<Upload>> {
        let headers = self.finish_headers(route, signature, body.is_some())?;
        let target = if let DialRoute::Http1 = route { self.destination.path() } else { &self.destination.url };
        let body = body.map(|body| body.inspect_frame(move |_| uploaded.notify_one()).boxed_unsync());
        let mut request = Request::builder().method(&self.head.method).uri(target).body(body.unwrap_or_default())?;
        *request.headers_mut() = headers;
        // hyper keeps the case of header names here.
        request.extensions_mut().clone_from(&self.head.extensions);
        Ok(request)
    }

    /// The one place where the headers for the site are decided.
    fn finish_headers(
        &self,
        route: &DialRoute,
        signature: &[SignatureHeader],
        has_body: bool,
    ) -> hyper::http::Result<HeaderMap> {
        let mut headers = headers::end_to_end(&self.head.headers);
        for header in signature {
            headers.insert(header.name.parse::<HeaderName>()?, header.value.parse()?);
        }
        if let DialRoute::Http2 = route {
            headers.remove(HOST);
            return Ok(headers);
        }
        headers.insert(HOST, self.destination.authority().parse()?);
        if has_body && !headers.contains_key(CONTENT_LENGTH) {
            headers.insert(TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
        }
        if self.opens_websocket() {
            headers::add_websocket_upgrade(&mut headers);
        }
        if let DialRoute::UpstreamProxy { authorization: Some(authorization) } = route {
            headers.insert(PROXY_AUTHORIZATION, authorization.clone());
        }
        Ok(headers)
    }
}

impl From<hyper::Error> for SendError {
    fn from(error: hyper::Error) -> Self {
        if error.is_user() {
            return Self::Client(Refusal::bad_request("the request's body is malformed or was cut short"));
        }
        let kind =
            if error.is_parse() { SiteErrorKind::HttpProtocolError } else { SiteErrorKind::ConnectionTerminated };
        Self::Site(SiteError { kind, message: error.to_string() })
    }
}
