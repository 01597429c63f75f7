//! Reads response headers, and picks those that a record keeps.

use reqwest::header::{self, AsHeaderName, HeaderMap};

use crate::base::time::{Millis, Moment, SECOND};
use crate::model::attempt::Evidence;
use crate::model::record::shorten;

/// The headers with which Cloudflare, AWS WAF and Vercel mark an answer of their own.
pub(super) const CHALLENGE_HEADERS: [&str; 3] = ["cf-mitigated", "x-amzn-waf-action", "x-vercel-mitigated"];

const KEPT_HEADERS: [&str; 7] =
    ["content-type", "content-range", "etag", "last-modified", "cache-control", "expires", "retry-after"];

/// The comma-separated items of all lines of a header, in lower case.
pub(super) fn items(headers: &HeaderMap, name: impl AsHeaderName) -> Vec<String> {
    let items = headers.get_all(name).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    items.map(|item| String::from_utf8_lossy(item.trim_ascii()).to_ascii_lowercase()).collect()
}

/// The first line of a header, if it is ASCII.
pub(super) fn first(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Adds the headers that matter to `evidence`.
pub(super) fn keep(headers: &HeaderMap, evidence: &mut Evidence) {
    evidence.date = first(headers, header::DATE).and_then(Moment::from_http);
    let age = items(headers, header::AGE).first().and_then(|seconds| seconds.parse::<Millis>().ok());
    evidence.age = age.unwrap_or(0).max(0).saturating_mul(SECOND);

    let kept = &mut evidence.details.headers;
    for name in headers.keys().map(header::HeaderName::as_str) {
        if KEPT_HEADERS.contains(&name) || CHALLENGE_HEADERS.contains(&name) {
            let lines: Vec<_> =
                headers.get_all(name).iter().map(|line| String::from_utf8_lossy(line.as_bytes())).collect();
            kept.insert(name.to_owned(), shorten(&lines.join(", ")));
        }
    }
    // Beside max-age, Expires has no effect (RFC 9111 5.3), and it differs on every fetch.
    if kept.get("cache-control").is_some_and(|value| value.contains("max-age=")) {
        kept.remove("expires");
    }
}
