//! The one URL that a request is judged by and sent to.

use hyper::Uri;
use hyper::header::{HOST, HeaderMap};
use hyper::http::uri::Authority;
use url::Url;
use urlencoding::decode_binary;

use super::refusal::Refusal;
use crate::formats::url::{Host, MAX_URL_BYTES, Origin, UrlError, path_as_sent};

/// Where a CONNECT leads.
pub struct TunnelTarget {
    scheme: &'static str,
    host: Host,
    port: u16,
}

impl TunnelTarget {
    pub fn parse(target: &Uri) -> Result<Self, Refusal> {
        let (None, Some(host), Some(port)) = (target.scheme(), target.host(), target.port_u16()) else {
            return Err(Refusal::bad_request("CONNECT needs a host and a port, like example.com:443"));
        };
        Ok(Self { scheme: "http", host: Host::parse(host)?, port })
    }

    /// Notes that the client speaks TLS in the tunnel.
    pub fn set_secure(&mut self) {
        self.scheme = "https";
    }

    pub fn host(&self) -> &str {
        self.host.as_str()
    }

    fn url(&self, path: &str) -> String {
        format!("{}://{}:{}{path}", self.scheme, self.host(), self.port)
    }

    fn is_named_by(&self, host_header: &[u8]) -> bool {
        Authority::try_from(host_header).is_ok_and(|named| {
            Host::parse(named.host()).is_ok_and(|host| host == self.host)
                && named.port_u16().is_none_or(|port| port == self.port)
        })
    }
}

/// A URL with its origin in our one spelling, and a path without dot segments.
pub struct Destination {
    pub origin: Origin,
    pub port: u16,
    pub url: String,
}

impl Destination {
    /// Outside a tunnel the target alone counts, and replaces `Host` (RFC 9112 3.2.2).
    pub fn of(target: &Uri, headers: &HeaderMap, tunnel: Option<&TunnelTarget>) -> Result<Self, Refusal> {
        if headers.get_all(HOST).iter().count() > 1 {
            return Err(Refusal::bad_request("the request has more than one Host header"));
        }
        let path = match target.query() {
            Some(query) => format!("{}?{query}", target.path()),
            None => target.path().to_owned(),
        };
        let destination = match (target.scheme(), target.authority(), tunnel) {
            (Some(scheme), Some(authority), _) => Self::parse(&format!("{scheme}://{authority}{path}"), &path)?,
            (None, None, Some(tunnel)) if path.starts_with('/') => Self::parse(&tunnel.url(&path), &path)?,
            _ => return Err(Refusal::bad_request("this port is a proxy; a request needs an absolute URL or CONNECT")),
        };
        if let Some(tunnel) = tunnel {
            let target_differs = target.scheme().is_some() && Origin::parse(&tunnel.url("/"))? != destination.origin;
            let host_differs = headers.get(HOST).is_some_and(|host| !tunnel.is_named_by(host.as_bytes()));
            if target_differs || host_differs {
                return Err(Refusal::bad_request("the request names another host than its CONNECT did"));
            }
        }
        Ok(destination)
    }

    fn parse(url: &str, raw_path: &str) -> Result<Self, Refusal> {
        if url.len() > MAX_URL_BYTES {
            return Err(UrlError::TooLong.into());
        }
        let url = Url::parse(url).map_err(UrlError::from)?;
        let origin = Origin::of(&url)?;
        if hides_dot_segment(url.path()) {
            return Err(Refusal::bad_request("the path hides a . or .. segment, which sites read in different ways"));
        }
        let path = path_as_sent(&url, raw_path);
        Ok(Self { url: format!("{origin}{path}"), origin, port: url.port_or_known_default().unwrap_or_default() })
    }

    /// The host, and any port other than the default.
    pub fn authority(&self) -> &str {
        self.origin.as_str().split_once("://").map_or("", |(_, authority)| authority)
    }

    /// The path and query.
    pub fn path(&self) -> &str {
        &self.url[self.origin.as_str().len()..]
    }

    /// The other URLs that a site may take this one for. Servers differ in which of these steps they take, and in
    /// whether they drop parameters before or after decoding, so every combination counts.
    pub fn folded_urls(&self) -> Vec<String> {
        let (path, query) = self.path().split_at(self.path().find('?').unwrap_or(self.path().len()));
        if !path.contains(['%', ';']) && !path.contains("//") {
            return Vec::new();
        }
        let mut paths = vec![path.to_owned()];
        for step in [drop_parameters, decode_slashes, decode_backslashes, drop_parameters, merge_slashes] {
            for index in 0..paths.len() {
                let folded = step(&paths[index]);
                if !paths.contains(&folded) {
                    paths.push(folded);
                }
            }
        }
        paths[1..].iter().map(|path| format!("{}{path}{query}", self.origin)).collect()
    }
}

fn drop_parameters(path: &str) -> String {
    let names = path.split('/').map(|segment| segment.split_once(';').map_or(segment, |(name, _)| name));
    names.collect::<Vec<&str>>().join("/")
}

fn decode_slashes(path: &str) -> String {
    path.replace("%2F", "/").replace("%2f", "/")
}

fn decode_backslashes(path: &str) -> String {
    path.replace("%5C", "/").replace("%5c", "/")
}

fn merge_slashes(path: &str) -> String {
    let mut characters: Vec<char> = path.chars().collect();
    characters.dedup_by(|next, previous| *next == '/' && *previous == '/');
    characters.into_iter().collect()
}

/// Finds `.` and `..` beside `%2F`, `%5C` or `;`. A URL keeps them, but nginx, IIS and Tomcat resolve them, to a path
/// not judged.
fn hides_dot_segment(path: &str) -> bool {
    let decoded = decode_binary(path.as_bytes());
    let mut segments = decoded.split(|byte| matches!(byte, b'/' | b'\\'));
    segments.any(|segment| matches!(segment, b"." | b".." | [b'.', b';', ..] | [b'.', b'.', b';', ..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::formats::url::Target;

    fn sent(target: &str) -> Option<String> {
        Destination::of(&target.parse().ok()?, &HeaderMap::new(), None).ok().map(|destination| destination.url)
    }

    #[test]
    fn the_origin_gets_one_spelling_and_the_path_keeps_the_clients() {
        for (target, url) in [
            ("HTTP://user:secret@Example.COM.:80/a%7e?x='*'", "http://example.com/a%7e?x='*'"),
            ("http://0x7f.1:81", "http://127.0.0.1:81/"),
            ("https://example.com?q=/../", "https://example.com/?q=/../"),
            ("http://example.com//{a}/b%2Fc?", "http://example.com//{a}/b%2Fc?"),
            ("http://example.com/a/%2E./b\\..\\c", "http://example.com/c"),
        ] {
            assert_eq!(sent(target).as_deref(), Some(url));
        }
        for target in ["/a", "*", "example.com:80", "ftp://example.com/", "http://a/b/..%2fc", "http://a/b/..;/c"] {
            assert_eq!(sent(target), None, "{target}");
        }
    }

    #[test]
    fn only_the_path_is_folded_and_in_every_combination() {
        let folded = |url| Destination::parse(url, "").ok().unwrap().folded_urls();
        assert!(folded("http://a/b%20c/?d=//;%2F").is_empty());
        assert_eq!(folded("http://a//b;c?d=//"), ["http://a//b?d=//", "http://a/b;c?d=//", "http://a/b?d=//"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn what_is_sent_is_what_was_asked_for_and_has_no_dot_segment(path in r"(/|\\|\.|%2e|%2F|%5c|%|;|\?|'|a){0,10}") {
            let asked = format!("http://example.com/{path}");
            let Some(url) = sent(&asked) else { return Ok(()) };
            prop_assert_eq!(Target::parse(&url).unwrap(), Target::parse(&asked).unwrap());
            let path = url.split('?').next().unwrap().replace("%2e", ".");
            prop_assert!(!path.contains('\\') && path.split('/').all(|segment| segment != "." && segment != ".."));
        }
    }
}
