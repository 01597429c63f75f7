//! Which headers pass from one side to the other.

use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};

pub const PROXY_STATUS: HeaderName = HeaderName::from_static("proxy-status");

/// A copy, in the same order, without the headers that are meant for one hop (RFC 9110 7.6.1 and 11.7).
/// Proxy-Status is dropped too, so that a client can tell the proxy's answers by it.
pub fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let named_by_connection: Vec<&[u8]> = items(headers, header::CONNECTION).collect();
    let mut passed = HeaderMap::with_capacity(headers.len());
    for (name, value) in headers {
        let is_named = named_by_connection.iter().any(|named| named.eq_ignore_ascii_case(name.as_ref()));
        if !is_named && !is_hop_by_hop(name) {
            passed.append(name, value.clone());
        }
    }
    passed
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    matches!(
        name.as_str(),
        "connection"
            | "keep-alive"
            | "proxy-authenticate"
            | "proxy-authentication-info"
            | "proxy-authorization"
            | "proxy-connection"
            | "proxy-status"
            | "te"
            | "transfer-encoding"
            | "upgrade"
    )
}

/// hyper undoes one `chunked`. Any other transfer coding would reach the other side without its name.
pub fn has_other_transfer_coding(headers: &HeaderMap) -> bool {
    let mut codings = items(headers, header::TRANSFER_ENCODING);
    codings.any(|coding| !coding.eq_ignore_ascii_case(b"chunked") && !coding.eq_ignore_ascii_case(b"identity"))
}

/// No other upgrade is passed on: after one to HTTP/2, for instance, further requests would go unread.
pub fn names_websocket(headers: &HeaderMap) -> bool {
    headers.get(header::UPGRADE).is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub fn add_websocket_upgrade(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

/// The comma-separated items of all lines of a header.
fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
