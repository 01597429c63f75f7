//! What the status and headers of the last hop say about the file.

use reqwest::Response;
use reqwest::header::{HeaderMap, SERVER};

use super::{FetchGate, body, headers};
use crate::model::attempt::{Failure, Reply, may_mean_no_file};
use crate::model::diagnosis::Diagnosis;
use crate::model::record::Cause;

/// How the request of a hop was sent.
#[derive(Clone, Copy)]
pub(super) struct SentRequest {
    pub is_conditional: bool,
    /// Plain HTTP through the upstream proxy, which can then answer in the site's place.
    pub is_open_to_proxy: bool,
}

/// Fails if a firewall marks the answer as its own, whatever the status.
pub(super) fn check_for_challenge(headers: &HeaderMap) -> Result<(), Failure> {
    match headers::CHALLENGE_HEADERS.into_iter().find(|&name| headers.contains_key(name)) {
        Some(name) => Err(Failure::new(Cause::Challenge, format!("the site answered with a bot challenge ({name})"))),
        None => Ok(()),
    }
}

pub(super) async fn read_reply(
    response: Response,
    request: SentRequest,
    gate: &mut impl FetchGate,
) -> Result<Reply, Failure> {
    let status = response.status().as_u16();
    let observed = || format!("the answer had status {status}");
    match status {
        200 | 203 => body::read(response, gate).await,
        204 => Ok(Reply::File { body: Vec::new(), truncated: false }),
        304 if request.is_conditional => Ok(Reply::NotModified),
        401 | 403 if request.is_open_to_proxy => Err(Failure::diagnosed(Diagnosis::RefusalBehindProxy, observed())),
        400.. if status == 407 || is_proxy_error(response.headers()) => {
            Err(Failure::diagnosed(Diagnosis::ProxyError, observed()))
        }
        401 | 403 => Ok(Reply::Refused),
        404 | 410 => Ok(Reply::NotFound),
        _ if may_mean_no_file(status) => Ok(Reply::ClientError),
        _ => Err(Failure::new(Cause::Status, observed())),
    }
}

/// Whether a proxy marks the answer as its own: by RFC 9209, or as Squid and Tinyproxy do.
fn is_proxy_error(headers: &HeaderMap) -> bool {
    headers::items(headers, "proxy-status").iter().any(|proxy| proxy.contains("error="))
        || headers.contains_key("x-squid-error")
        || headers::first(headers, SERVER).is_some_and(|server| server.starts_with("tinyproxy"))
}
