//! Gets a file from a site: one deadline, our own redirect loop, and the address guard on every hop.

mod body;
mod coding;
mod failure;
mod guard;
mod resolve;

use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::header::{self, HeaderMap};
use url::Url;

pub use failure::Failure;
pub use guard::Guard;
pub use resolve::{Lookup, LookupError, localhost, system_lookup};

use crate::record::{Cause, Details, Redirect};
use crate::robots::web_url;
use resolve::Resolver;

/// How the program names itself unless told otherwise.
pub const USER_AGENT: &str = concat!("robotsd/", env!("CARGO_PKG_VERSION"));

const MAX_REDIRECTS: usize = 10;
const MAX_KEPT_TEXT: usize = 2048;
const KEPT_HEADERS: [&str; 7] =
    ["content-type", "etag", "last-modified", "cache-control", "expires", "retry-after", "cf-mitigated"];

/// How fetches go out.
#[derive(Clone)]
pub struct Egress {
    /// The User-Agent header.
    pub user_agent: String,
    /// The deadline for a whole fetch.
    pub timeout: Duration,
    /// Which addresses may be dialled.
    pub guard: Guard,
    /// Resolves names.
    pub lookup: Lookup,
    /// How many look-ups may run at once.
    pub max_lookups: usize,
    /// A proxy for all fetches.
    pub proxy: Option<Url>,
    /// Certificate authorities to trust beside the system's.
    pub extra_roots: Vec<reqwest::Certificate>,
}

/// What the last hop of a fetch gave.
#[derive(Debug)]
pub enum Reply {
    /// A file.
    File {
        /// Its first [`crate::robots::MAX_FILE_BYTES`].
        body: Vec<u8>,
        /// Whether there was more.
        truncated: bool,
    },
    /// The file that the request named is still current.
    NotModified,
    /// There is no file (RFC 9309 2.3.1.3).
    Absent,
    /// 401 or 403.
    Refused,
}

/// All that one fetch saw.
#[derive(Debug)]
pub struct Attempt {
    /// How it ended.
    pub result: Result<Reply, Failure>,
    /// What it met on the way.
    pub trail: Trail,
    /// How long it took.
    pub duration: Duration,
}

/// The evidence that a fetch gathers as it goes, kept even if it then fails.
#[derive(Debug, Default)]
pub struct Trail {
    /// The status of the last hop.
    pub status: Option<u16>,
    /// The address of the last hop.
    pub address: Option<String>,
    /// Redirects and headers.
    pub details: Details,
}

/// The HTTP client for sites.
pub struct Fetcher {
    client: reqwest::Client,
    resolver: Arc<Resolver>,
    egress: Egress,
}

impl Fetcher {
    /// Fails if the system has no CA certificates or the proxy is unusable.
    pub fn new(egress: Egress) -> reqwest::Result<Self> {
        let resolver = Arc::new(Resolver::new(egress.guard.clone(), egress.lookup.clone(), egress.max_lookups));
        let builder = reqwest::Client::builder()
            .user_agent(&egress.user_agent)
            .redirect(reqwest::redirect::Policy::none())
            .http1_title_case_headers()
            // Browsers read these (RFC 9112 5.1 and 5.2), so sites that send them would otherwise be deferred for good.
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            // An origin is visited about once a day, and idle sockets have no overall cap.
            .pool_max_idle_per_host(0)
            // The fetch's own deadline comes sooner, and each option costs a system call.
            .tcp_keepalive(None)
            .tcp_keepalive_interval(None)
            .tcp_keepalive_retries(None)
            .tls_certs_merge(egress.extra_roots.clone())
            .no_proxy();
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        // With a proxy, the client dials nothing but the proxy, which is exempt from the guard.
        let builder = match &egress.proxy {
            Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy.clone())?),
            None => builder.dns_resolver(resolve::Hook(resolver.clone())),
        };
        Ok(Self { client: builder.build()?, resolver, egress })
    }

    /// The deadline for a whole fetch.
    pub fn timeout(&self) -> Duration {
        self.egress.timeout
    }

    /// Fetches `url`. `held` describes the fetch of the file that we have, and makes the request conditional.
    pub async fn fetch(&self, url: &str, held: Option<&Details>) -> Attempt {
        let started = Instant::now();
        let mut trail = Trail::default();
        trail.details.user_agent.clone_from(&self.egress.user_agent);
        let result = tokio::time::timeout(self.egress.timeout, self.follow(url, held, &mut trail)).await;
        let result = result.unwrap_or_else(|_| {
            Err(Failure::new(Cause::Timeout, format!("no complete answer within {:?}", self.egress.timeout)))
        });
        trail.details.error = result.as_ref().err().map(|failure| shorten(&failure.to_string()));
        Attempt { result, trail, duration: started.elapsed() }
    }

    async fn follow(&self, first: &str, held: Option<&Details>, trail: &mut Trail) -> Result<Reply, Failure> {
        let mut url = Url::parse(first).map_err(|error| Failure::new(Cause::Connect, error))?;
        loop {
            // Validators mean something only to the URL that gave them.
            let held = held.filter(|held| held.redirects.last().map_or(first, |hop| &hop.url) == url.as_str());
            let validators = held.map(validators).unwrap_or_default();
            let held = held.filter(|_| !validators.is_empty());
            (trail.status, trail.address) = (None, None);
            trail.details.headers.clear();

            self.resolver.admit(&url, self.egress.proxy.is_some()).await?;
            let request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "gzip").headers(validators);
            let response = request.send().await.map_err(|error| Failure::of(error, Cause::Connect))?;

            let status = response.status().as_u16();
            trail.status = Some(status);
            trail.address = response.remote_addr().map(|address| address.ip().to_string());
            if let (304, Some(held)) = (status, held) {
                trail.details.headers.clone_from(&held.headers);
            }
            keep_headers(response.headers(), &mut trail.details);
            if header_items(response.headers(), "cf-mitigated").iter().any(|value| value == "challenge") {
                return Err(Failure::new(Cause::Challenge, "the site answered with a bot challenge"));
            }
            if !matches!(status, 301 | 302 | 303 | 307 | 308) {
                return conclude(response, held.is_some()).await;
            }
            url = redirect_target(&url, response.headers())?;
            trail.details.redirects.push(Redirect { status, url: shorten(url.as_str()) });
            if trail.details.redirects.len() > MAX_REDIRECTS {
                return Err(Failure::new(Cause::Redirects, format!("more than {MAX_REDIRECTS} redirects")));
            }
        }
    }
}

async fn conclude(response: reqwest::Response, conditional: bool) -> Result<Reply, Failure> {
    let headers = response.headers();
    // A proxy's own refusal says nothing about the site (RFC 9209).
    let from_proxy = headers.contains_key("x-squid-error")
        || header_items(headers, "proxy-status").iter().any(|proxy| proxy.contains("error="));
    match response.status().as_u16() {
        200 | 203 => body::read(response).await,
        204 => Ok(Reply::File { body: Vec::new(), truncated: false }),
        304 if conditional => Ok(Reply::NotModified),
        401 | 403 if !from_proxy => Ok(Reply::Refused),
        status @ 400..500 if !from_proxy && !matches!(status, 407 | 408 | 425 | 429) => Ok(Reply::Absent),
        status => Err(Failure::new(Cause::Status, format!("the answer had status {status}"))),
    }
}

fn redirect_target(from: &Url, headers: &HeaderMap) -> Result<Url, Failure> {
    let location = headers.get(header::LOCATION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let mut url = location
        .and_then(|location| web_url(&location, Some(from)))
        .ok_or_else(|| Failure::new(Cause::Redirects, "a redirect did not lead to an HTTP URL"))?;
    // reqwest would turn these into an Authorization header. Neither call fails on an HTTP URL.
    let _ = (url.set_username(""), url.set_password(None));
    url.set_fragment(None);
    Ok(url)
}

fn validators(held: &Details) -> HeaderMap {
    [("etag", header::IF_NONE_MATCH), ("last-modified", header::IF_MODIFIED_SINCE)]
        .into_iter()
        .filter_map(|(validator, condition)| Some((condition, held.headers.get(validator)?.parse().ok()?)))
        .collect()
}

/// The comma-separated items of all lines of a header, in lower case.
fn header_items(headers: &HeaderMap, name: impl header::AsHeaderName) -> Vec<String> {
    let items = headers.get_all(name).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    items.map(|item| String::from_utf8_lossy(item.trim_ascii()).to_ascii_lowercase()).collect()
}

fn keep_headers(headers: &HeaderMap, details: &mut Details) {
    for name in headers.keys().filter(|name| KEPT_HEADERS.contains(&name.as_str())) {
        let values: Vec<_> =
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        details.headers.insert(name.as_str().to_owned(), shorten(&values.join(", ")));
    }
    // Beside max-age, Expires has no effect (RFC 9111 5.3), and it differs on every fetch.
    if details.headers.get("cache-control").is_some_and(|value| value.contains("max-age=")) {
        details.headers.remove("expires");
    }
}

fn shorten(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_KEPT_TEXT)].to_owned()
}
