//! Hosts and origins in their one spelling.

use std::fmt;

/// Why text is not a URL or host that can be judged. No message repeats the text, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("the URL is longer than the limit of 16 KiB")]
    TooLong,
    #[error("the URL must be absolute and start with http:// or https://")]
    NotHttp,
    #[error("the URL is malformed ({0}); write it like https://example.com/page")]
    Malformed(url::ParseError),
    #[error("the host must be an IP address or a DNS name of at most 253 letters, digits, - and _, 63 to a label")]
    Host,
}

impl From<url::ParseError> for UrlError {
    fn from(error: url::ParseError) -> Self {
        match error {
            url::ParseError::RelativeUrlWithoutBase => Self::NotHttp,
            error => Self::Malformed(error),
        }
    }
}

/// A host name in lower case and punycode without a trailing dot, or an IP address (IPv6 in brackets).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host(String);

impl Host {
    /// Reads a host in any spelling that a URL allows.
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        match text.parse::<std::net::Ipv6Addr>() {
            Ok(address) => Self::from_url_host(url::Host::Ipv6(address)),
            Err(_) => Self::from_url_host(url::Host::parse(text).map_err(|_| UrlError::Host)?),
        }
    }

    fn from_url_host(host: url::Host) -> Result<Self, UrlError> {
        match host {
            url::Host::Domain(mut name) => {
                name.truncate(name.strip_suffix('.').unwrap_or(&name).len());
                is_dns_name(name.as_bytes()).then_some(Self(name)).ok_or(UrlError::Host)
            }
            // A mapped address reaches the same machine, so it must meet the same overrides and pace.
            url::Host::Ipv6(address) if let Some(mapped) = address.to_ipv4_mapped() => Ok(Self(mapped.to_string())),
            address => Ok(Self(address.to_string())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether a host in this spelling is an IP address. The URL standard lets no name end in a number.
    pub fn is_address(host: &str) -> bool {
        host.ends_with(']') || host.bytes().rev().take_while(|&byte| byte != b'.').all(|byte| byte.is_ascii_digit())
    }

    /// A host in this spelling, then each domain above it.
    pub fn with_parents(host: &str) -> impl Iterator<Item = &str> {
        let has_parents = !Self::is_address(host);
        std::iter::successors(Some(host), move |host| Some(host.split_once('.').filter(|_| has_parents)?.1))
    }

    /// A host in this spelling without a leading `www.`, unless that would leave a top-level domain.
    pub fn without_www(host: &str) -> &str {
        host.strip_prefix("www.").filter(|bare| bare.contains('.')).unwrap_or(host)
    }

    /// The registrable domain of a host in this spelling. An IP address is its own.
    pub fn domain(host: &str) -> &str {
        if Self::is_address(host) { host } else { psl::domain_str(host).unwrap_or(host) }
    }
}

fn is_name_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_')
}

fn is_dns_name(name: &[u8]) -> bool {
    let is_label = |label: &[u8]| (1..=63).contains(&label.len()) && label.iter().copied().all(is_name_byte);
    name.len() <= 253 && name.split(|&byte| byte == b'.').all(is_label)
}

/// Scheme, host and any port other than the default, such as `https://example.com`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin(String);

impl Origin {
    /// The origin of any HTTP URL.
    pub fn parse(url: &str) -> Result<Self, UrlError> {
        Ok(Self(super::Target::parse(url)?.origin().to_owned()))
    }

    pub(crate) fn of(url: &url::Url) -> Result<Self, UrlError> {
        let (scheme @ ("http" | "https"), Some(host)) = (url.scheme(), url.host()) else {
            return Err(UrlError::NotHttp);
        };
        let Host(host) = Host::from_url_host(host.to_owned())?;
        Ok(Self(match url.port() {
            Some(port) => format!("{scheme}://{host}:{port}"),
            None => format!("{scheme}://{host}"),
        }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The host of an origin in this spelling.
    pub fn host_of(origin: &str) -> &str {
        let authority = origin.strip_prefix("https://").or_else(|| origin.strip_prefix("http://")).unwrap_or(origin);
        let before_digits = authority.trim_end_matches(|character: char| character.is_ascii_digit());
        before_digits.strip_suffix(':').unwrap_or(authority)
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.0
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Resolves a link, and keeps it only if it is an HTTP one, since it may be shown or followed.
pub(crate) fn web_url(link: &str, base: Option<&url::Url>) -> Option<url::Url> {
    url::Url::options().base_url(base).parse(link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
