//! Who may call what.

use std::future::{Ready, ready};
use std::net::IpAddr;
use std::sync::Arc;

use actix_web::dev::{Payload, ServiceRequest};
use actix_web::http::Method;
use actix_web::http::header::{self, HeaderMap, HeaderName};
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use arc_swap::ArcSwap;

use super::ApiError;
use super::route_table::routed_path;
use crate::formats::robots::Agent;
use crate::model::signing::DIRECTORY_PATH;
use crate::server::keys::{BOUND_TO_OTHERS, Key, Keys, Role};

const SEC_FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");

/// How callers are told apart from strangers.
pub enum Access {
    /// By being on this machine and not a web page.
    Loopback,
    /// Not at all, except that web pages are refused.
    Open,
    /// By key. A reload replaces the keys, and never leaves none.
    Keys(Arc<ArcSwap<Keys>>),
}

/// The key of a request in progress. None if the service has no keys.
struct AttachedKey(Option<Arc<Key>>);

/// Paths that hold no data. All others need a key, so that a new route is closed until it is listed here.
pub(super) fn is_public(path: &str) -> bool {
    matches!(path, "/" | "/healthz" | "/readyz" | "/openapi.json" | "/docs" | "/proxy-ca.pem" | DIRECTORY_PATH)
        || path.starts_with("/docs/")
        || path.starts_with("/console/")
}

/// The calls that cause no fetch or permit, and change nothing. A new route is closed to readers until it is listed.
fn is_open_to_readers(request: &ServiceRequest) -> bool {
    let path = routed_path(request.request());
    let is_under = |root: &&str| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    let records = ["/v1/fetches", "/v1/export", "/v1/changes", "/v1/overrides", "/v1/permits", "/v1/report"];
    let state = ["/v1/pace", "/v1/paces", "/v1/agents", "/v1/proxy", "/metrics"];
    match *request.method() {
        Method::GET => records.iter().chain(&state).any(is_under),
        Method::POST => matches!(path, "/v1/audits" | "/v1/evaluate" | "/v1/lint" | "/v1/generate"),
        _ => false,
    }
}

fn needs_no_key(request: &ServiceRequest) -> bool {
    is_public(request.path()) && matches!(*request.method(), Method::GET | Method::HEAD)
}

impl Access {
    /// The access that the settings ask for.
    pub fn new(keys: Keys, no_auth: bool) -> Self {
        match (keys.is_empty(), no_auth) {
            (false, _) => Self::Keys(Arc::new(ArcSwap::from_pointee(keys))),
            (true, false) => Self::Loopback,
            (true, true) => Self::Open,
        }
    }

    #[inline]
    pub(super) fn admit(&self, request: &ServiceRequest) -> Result<(), ApiError> {
        let headers = request.headers();
        // A page that points its own name at 127.0.0.1 is same-origin to the browser, but sends that name.
        if matches!(self, Self::Loopback) && !headers.get(header::HOST).is_none_or(|host| is_loopback(host.as_bytes()))
        {
            return Err(ApiError::Forbidden("without API keys the Host must be localhost or a loopback address"));
        }
        let is_foreign = || headers.get(SEC_FETCH_SITE).is_some_and(|site| site != "same-origin" && site != "none");
        match self {
            _ if needs_no_key(request) => Ok(()),
            Self::Keys(keys) => check_role(key(&keys.load(), headers)?, request),
            _ if is_foreign() => {
                Err(ApiError::Forbidden("without API keys, other sites' web pages may not call the service"))
            }
            _ => Ok(()),
        }
    }

    /// The key that a request presents. None if the service has no keys.
    pub(super) fn key_of(&self, headers: &HeaderMap) -> Result<Option<Arc<Key>>, ApiError> {
        let Self::Keys(keys) = self else { return Ok(None) };
        key(&keys.load(), headers).cloned().map(Some)
    }

    /// Leaves the key with the request, so that a handler sees one key throughout, whatever is reloaded meanwhile.
    pub(super) fn attach_key(&self, request: &ServiceRequest) -> Result<(), ApiError> {
        if needs_no_key(request) {
            return Ok(());
        }
        let key = self.key_of(request.headers())?;
        if let Some(key) = &key {
            check_role(key, request)?;
        }
        request.extensions_mut().insert(AttachedKey(key));
        Ok(())
    }
}

fn check_role(key: &Key, request: &ServiceRequest) -> Result<(), ApiError> {
    if key.role == Role::Reader && !is_open_to_readers(request) {
        return Err(ApiError::Forbidden("a key with the role reader may cause no fetch, permit or change"));
    }
    Ok(())
}

fn is_loopback(host: &[u8]) -> bool {
    let port = host.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let name = host[..host.len() - port].strip_suffix(b":").unwrap_or(host);
    let address = || str::from_utf8(name).ok()?.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    name == b"127.0.0.1"
        || name.eq_ignore_ascii_case(b"localhost")
        || address().is_some_and(|address| address.is_loopback())
}

fn key<'k>(keys: &'k Keys, headers: &HeaderMap) -> Result<&'k Arc<Key>, ApiError> {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().split_at_checked(7));
    let (_, secret) = value
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
        .ok_or(ApiError::Unauthorized("this service needs an API key; send Authorization: Bearer SECRET"))?;
    keys.find(secret.trim_ascii())
        .ok_or(ApiError::Unauthorized("the API key is not known; send the secret alone, without name or role"))
}

fn attached_key(request: &HttpRequest) -> Option<Arc<Key>> {
    request.extensions().get::<AttachedKey>().expect("a public route asks for no key").0.clone()
}

/// The name of the key that a request was admitted with, if the service has keys.
pub(super) fn key_name(request: &HttpRequest) -> Option<String> {
    attached_key(request).map(|key| key.name.clone())
}

/// The key with which a request visits as `agent`, if the service has keys.
pub(super) fn visiting_key(request: &HttpRequest, agent: &Agent) -> Result<Option<Arc<Key>>, ApiError> {
    let Some(key) = attached_key(request) else { return Ok(None) };
    if key.may_visit_as(agent) { Ok(Some(key)) } else { Err(ApiError::Forbidden(BOUND_TO_OTHERS)) }
}

/// The key whose permits a request may read, given the one that it `asked` for. None stands for all keys.
pub(super) fn readable_key(request: &HttpRequest, asked: Option<String>) -> Result<Option<String>, ApiError> {
    if asked.as_ref().is_some_and(|name| name.contains(char::is_control)) {
        return Err(ApiError::field("key", "give the name of an API key"));
    }
    let Some(own) = attached_key(request) else { return Ok(asked) };
    if own.role != Role::Crawler {
        return Ok(asked);
    }
    if asked.is_some_and(|name| name != own.name) {
        return Err(ApiError::Forbidden("a key with the role crawler reads only its own permits"));
    }
    Ok(Some(own.name.clone()))
}

/// Proof that the caller may change things, with the name of its key.
pub(super) struct Admin(pub Option<String>);

impl FromRequest for Admin {
    type Error = ApiError;
    type Future = Ready<Result<Self, ApiError>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(match attached_key(request) {
            None => Ok(Self(None)),
            Some(key) if key.role == Role::Admin => Ok(Self(Some(key.name.clone()))),
            Some(_) => Err(ApiError::Forbidden("this call needs a key with the role admin")),
        })
    }
}
