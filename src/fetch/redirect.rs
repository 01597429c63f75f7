//! Where a redirect leads, and the cookies that it wants back.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, HeaderValue, LOCATION, SET_COOKIE};
use url::Url;

use crate::formats::url::web_url;
use crate::model::attempt::Failure;
use crate::model::record::Cause;

/// What a fetch keeps of all its cookies together. Browsers keep 4 KiB for each.
const MAX_COOKIE_BYTES: usize = 32 << 10;

pub(super) fn target(from: &Url, headers: &HeaderMap) -> Result<Url, Failure> {
    let url = headers.get(LOCATION).and_then(|location| web_url(&escape_non_ascii(location.as_bytes()), Some(from)));
    let mut url = url.ok_or_else(|| Failure::new(Cause::Redirects, "a redirect did not lead to an HTTP URL"))?;
    // reqwest would turn these into an Authorization header. Neither call fails on an HTTP URL.
    let _ = url.set_username("");
    let _ = url.set_password(None);
    url.set_fragment(None);
    Ok(url)
}

/// Browsers send back the very bytes of a `Location`, whatever its character encoding.
fn escape_non_ascii(location: &[u8]) -> String {
    let mut escaped = String::with_capacity(location.len());
    for &byte in location {
        if byte.is_ascii() {
            escaped.push(byte.into());
        } else {
            escaped.push_str(&format!("%{byte:02X}"));
        }
    }
    escaped
}

/// The cookies that the redirects of one fetch have set. Each goes back to the host that set it and to no other.
#[derive(Default)]
pub(super) struct CookieJar {
    /// For each host, the `name=value` pairs by their name.
    by_host: BTreeMap<String, BTreeMap<Vec<u8>, Vec<u8>>>,
    bytes: usize,
}

impl CookieJar {
    pub fn store(&mut self, host: &str, headers: &HeaderMap) {
        for line in headers.get_all(SET_COOKIE) {
            let pair = before(line.as_bytes(), b';');
            if !pair.is_empty() && self.bytes + pair.len() <= MAX_COOKIE_BYTES {
                self.bytes += pair.len();
                self.by_host.entry(host.to_owned()).or_default().insert(before(pair, b'=').to_vec(), pair.to_vec());
            }
        }
    }

    /// The value of the `Cookie` header for a request to `host`.
    pub fn header_for(&self, host: &str) -> Option<HeaderValue> {
        let pairs: Vec<&[u8]> = self.by_host.get(host)?.values().map(Vec::as_slice).collect();
        HeaderValue::from_bytes(&pairs.join(b"; ".as_slice())).ok()
    }
}

fn before(text: &[u8], separator: u8) -> &[u8] {
    text[..memchr::memchr(separator, text).unwrap_or(text.len())].trim_ascii()
}
