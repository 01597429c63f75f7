//! Every answer that is the proxy's own: a problem document (RFC 9457), marked by Proxy-Status (RFC 9209).

use std::fmt::Display;

use bytes::Bytes;
use http_body_util::Full;
use hyper::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE, PROXY_AUTHENTICATE, RETRY_AFTER};
use hyper::{Response, StatusCode};
use serde_json::json;

use super::headers::PROXY_STATUS;
use super::metrics::RequestOutcome;
use crate::formats::url::UrlError;
use crate::model::attempt::Failure;
use crate::model::decision::{Decision, Reason, Verdict};
use crate::model::judge::Caller;
use crate::model::record::Cause;

pub enum Refusal {
    BadRequest(String),
    Unauthenticated(String),
    /// A `deny` or a `defer`.
    Decided(Box<RefusedUrl>),
    /// The page was fetched, but refuses the purpose or cannot be read.
    Withheld(Box<RefusedUrl>),
    Site(SiteError),
    Stopping,
}

pub struct RefusedUrl {
    url: String,
    agent: String,
    decision: Decision,
}

/// Why a site gave no answer that can be passed on.
pub struct SiteError {
    pub kind: SiteErrorKind,
    pub message: String,
}

/// The names are those of RFC 9209 2.3.
#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum SiteErrorKind {
    DnsError,
    ConnectionRefused,
    ConnectionTimeout,
    ConnectionTerminated,
    TlsProtocolError,
    HttpProtocolError,
    HttpResponseIncomplete,
    HttpResponseTimeout,
}

impl SiteError {
    pub fn of_dial(failure: &Failure) -> Self {
        let kind = match failure {
            Failure::Unreachable { cause: Cause::NoSuchHost | Cause::Dns, .. } => SiteErrorKind::DnsError,
            Failure::Unreachable { cause: Cause::Tls, .. } => SiteErrorKind::TlsProtocolError,
            Failure::Unreachable { cause: Cause::Timeout, .. } => SiteErrorKind::ConnectionTimeout,
            _ => SiteErrorKind::ConnectionRefused,
        };
        Self { kind, message: failure.to_string() }
    }
}

impl Refusal {
    pub fn bad_request(detail: impl Display) -> Self {
        Self::BadRequest(detail.to_string())
    }

    pub fn unauthenticated(detail: impl Display) -> Self {
        Self::Unauthenticated(detail.to_string())
    }

    pub fn decided(caller: &Caller, url: &str, decision: Decision) -> Self {
        Self::Decided(RefusedUrl::new(caller, url, decision))
    }

    pub fn withheld(caller: &Caller, url: &str, detail: impl Display) -> Self {
        Self::Withheld(RefusedUrl::new(caller, url, Decision::explained(Verdict::Deny, Reason::Usage, detail)))
    }

    pub fn site(kind: SiteErrorKind, message: impl Display) -> Self {
        Self::Site(SiteError { kind, message: message.to_string() })
    }

    pub fn outcome(&self) -> RequestOutcome {
        match self {
            Self::BadRequest(_) => RequestOutcome::BadRequest,
            Self::Unauthenticated(_) => RequestOutcome::Unauthenticated,
            Self::Decided(refused) if refused.decision.verdict == Verdict::Deny => RequestOutcome::Denied,
            Self::Decided(_) | Self::Stopping => RequestOutcome::Deferred,
            Self::Withheld(_) => RequestOutcome::Withheld,
            Self::Site(_) => RequestOutcome::SiteFailed,
        }
    }

    fn status(&self) -> StatusCode {
        use SiteErrorKind::{ConnectionTimeout, HttpResponseTimeout};
        if let Self::Site(SiteError { kind: ConnectionTimeout | HttpResponseTimeout, .. }) = self {
            return StatusCode::GATEWAY_TIMEOUT;
        }
        match self.outcome() {
            RequestOutcome::BadRequest => StatusCode::BAD_REQUEST,
            RequestOutcome::Unauthenticated => StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            RequestOutcome::Denied | RequestOutcome::Withheld => StatusCode::FORBIDDEN,
            RequestOutcome::Deferred => StatusCode::SERVICE_UNAVAILABLE,
            RequestOutcome::SiteFailed | RequestOutcome::Forwarded => StatusCode::BAD_GATEWAY,
        }
    }

    fn proxy_status(&self) -> String {
        match self {
            Self::BadRequest(_) | Self::Unauthenticated(_) => "robotsd; error=http_request_error".to_owned(),
            Self::Decided(refused) | Self::Withheld(refused) => {
                let is_denied = refused.decision.verdict == Verdict::Deny;
                let error = if is_denied { "http_request_denied" } else { "proxy_internal_response" };
                format!("robotsd; error={error}; details=\"{}\"", <&str>::from(refused.decision.reason))
            }
            Self::Site(error) => format!("robotsd; error={}", <&str>::from(error.kind)),
            Self::Stopping => "robotsd; error=proxy_internal_response; details=\"stopping\"".to_owned(),
        }
    }

    fn detail(&self) -> String {
        match self {
            Self::BadRequest(detail) | Self::Unauthenticated(detail) => detail.clone(),
            Self::Decided(refused) | Self::Withheld(refused) => refused.detail(),
            Self::Site(error) => format!("the site gave no usable answer: {}", error.message),
            Self::Stopping => "the proxy is stopping; try again shortly".to_owned(),
        }
    }

    pub fn into_response(self) -> Response<Full<Bytes>> {
        let status = self.status();
        let mut response = Response::builder()
            .status(status)
            .header(CONTENT_TYPE, "application/problem+json")
            .header(CACHE_CONTROL, "no-store")
            .header(PROXY_STATUS, self.proxy_status());
        let mut problem = json!({});
        match &self {
            // After a malformed request, the next one may not start where we think.
            Self::BadRequest(_) => response = response.header(CONNECTION, "close"),
            Self::Unauthenticated(_) => response = response.header(PROXY_AUTHENTICATE, "Basic realm=\"robotsd\""),
            Self::Stopping => response = response.header(RETRY_AFTER, 1),
            Self::Site(_) => {}
            Self::Decided(refused) | Self::Withheld(refused) => {
                if let Some(pause) = refused.decision.retry_after_ms {
                    response = response.header(RETRY_AFTER, (pause as u64).div_ceil(1000));
                }
                problem = json!(refused.decision);
                problem["url"] = json!(refused.url);
                problem["agent"] = json!(refused.agent);
            }
        }
        problem["title"] = json!(status.canonical_reason());
        problem["status"] = json!(status.as_u16());
        problem["detail"] = json!(self.detail());
        response.body(Full::from(format!("{problem}\n"))).expect("the headers are plain ASCII")
    }
}

impl RefusedUrl {
    fn new(caller: &Caller, url: &str, decision: Decision) -> Box<Self> {
        Box::new(Self { url: url.to_owned(), agent: caller.agent.name().to_owned(), decision })
    }

    fn detail(&self) -> String {
        let reason: &str = self.decision.reason.into();
        let cause = self.decision.detail.as_deref().unwrap_or(reason);
        match self.decision.verdict {
            Verdict::Deny => format!("{} may not have this URL: {cause}", self.agent),
            _ => format!("not now: {cause}; keep the URL and try again after Retry-After"),
        }
    }
}

impl From<UrlError> for Refusal {
    fn from(error: UrlError) -> Self {
        Self::bad_request(error)
    }
}
