//! Puts a listed crawler's User-Agent and signature on the requests of a fetch.

use reqwest::RequestBuilder;
use reqwest::header::USER_AGENT;
use url::Url;

use super::host_of;
use crate::base::time::Moment;
use crate::model::crawler::Crawler;
use crate::model::signing::{MIN_LIFETIME, RequestToSign, SignatureHeader};

/// `request` is for `hop`, in a fetch that began at `first`.
pub(super) fn identify(request: RequestBuilder, crawler: &Crawler, first: &Url, hop: &Url) -> RequestBuilder {
    let to_sign = RequestToSign { method: Some("GET"), url: hop.as_str(), now: Moment::now(), lifetime: MIN_LIFETIME };
    let signer = crawler.signer.as_ref().filter(|_| may_sign(first, hop));
    let headers = signer.and_then(|signer| signer.sign(&to_sign)).unwrap_or_default();
    with_headers(request.header(USER_AGENT, &crawler.user_agent), &headers)
}

pub(super) fn with_headers(request: RequestBuilder, headers: &[SignatureHeader]) -> RequestBuilder {
    headers.iter().fold(request, |request, header| request.header(&header.name, &header.value))
}

/// Without this, a site could redirect to any page of another, and so have it fetched with the crawler's signature.
fn may_sign(first: &Url, hop: &Url) -> bool {
    host_of(hop) == host_of(first) || file_name(hop) == file_name(first)
}

fn file_name(url: &Url) -> Option<&str> {
    url.path_segments()?.next_back()
}
