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

pub use guard::Guard;
pub use resolve::{DnsLookup, LookupError, localhost, system_lookup};

use crate::formats::url::web_url;
use crate::model::attempt::{Attempt, Evidence, Failure, Reply};
use crate::model::record::{Cause, Details, Redirect};
use resolve::Resolver;

/// How the program names itself unless told otherwise.
pub const USER_AGENT: &str = concat!("robotsd/", env!("CARGO_PKG_VERSION"));

const MAX_REDIRECTS: usize = 10;
const MAX_KEPT_TEXT: usize = 2048;
const KEPT_HEADERS: [&str; 7] =
    ["content-type", "etag", "last-modified", "cache-control", "expires", "retry-after", "cf-mitigated"];

/// How fetches go out.
#[derive(Clone)]
pub struct FetchConfig {
    /// The User-Agent header.
    pub user_agent: String,
    /// The deadline for a whole fetch.
    pub timeout: Duration,
    /// Which addresses may be dialled.
    pub guard: Guard,
    /// Resolves names.
    pub lookup: DnsLookup,
    /// How many look-ups may run at once.
    pub max_lookups: usize,
    /// A proxy for all fetches.
    pub proxy: Option<Url>,
    /// Certificate authorities to trust beside the system's.
    pub extra_roots: Vec<reqwest::Certificate>,
}

/// The HTTP client for sites.
pub struct Fetcher {
    client: reqwest::Client,
    resolver: Arc<Resolver>,
    config: FetchConfig,
}

impl Fetcher {
    /// Fails if the system has no CA certificates or the proxy is unusable.
    pub fn new(config: FetchConfig) -> reqwest::Result<Self> {
        let resolver = Arc::new(Resolver::new(config.guard.clone(), config.lookup.clone(), config.max_lookups));
        let builder = reqwest::Client::builder()
            .user_agent(&config.user_agent)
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
            .tls_certs_merge(config.extra_roots.clone())
            .no_proxy();
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        // With a proxy, the client dials nothing but the proxy, which is exempt from the guard.
        let builder = match &config.proxy {
            Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy.clone())?),
            None => builder.dns_resolver(resolve::Hook(resolver.clone())),
        };
        Ok(Self { client: builder.build()?, resolver, config })
    }

    /// The deadline for a whole fetch.
    pub fn timeout(&self) -> Duration {
        self.config.timeout
    }

    /// Fetches `url`. `held` describes the fetch of the file that we have, and makes the request conditional.
    pub async fn fetch(&self, url: &str, held: Option<&Details>) -> Attempt {
        let started = Instant::now();
        let mut evidence = Evidence::default();
        evidence.details.user_agent.clone_from(&self.config.user_agent);
        let result = tokio::time::timeout(self.config.timeout, self.follow(url, held, &mut evidence)).await;
        let result = result.unwrap_or_else(|_| {
            Err(Failure::new(Cause::Timeout, format!("no complete answer within {:?}", self.config.timeout)))
        });
        evidence.details.error = result.as_ref().err().map(|failure| shorten(&failure.to_string()));
        Attempt { result, evidence, duration: started.elapsed() }
    }

    async fn follow(&self, first: &str, held: Option<&Details>, evidence: &mut Evidence) -> Result<Reply, Failure> {
        let mut url = Url::parse(first).map_err(|error| Failure::new(Cause::Connect, error))?;
        loop {
            // Validators mean something only to the URL that gave them.
            let held = held.filter(|held| held.redirects.last().map_or(first, |hop| &hop.url) == url.as_str());
            let validators = held.map(validators).unwrap_or_default();
            let held = held.filter(|_| !validators.is_empty());
            (evidence.status, evidence.address) = (None, None);
            evidence.details.headers.clear();

            self.resolver.admit(&url, self.config.proxy.is_some()).await?;
            let request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "gzip").headers(validators);
            let response = request.send().await.map_err(|error| Failure::of(error, Cause::Connect))?;

            let status = response.status().as_u16();
            evidence.status = Some(status);
            evidence.address = response.remote_addr().map(|address| address.ip().to_string());
            if let (304, Some(held)) = (status, held) {
                evidence.details.headers.clone_from(&held.headers);
            }
            keep_headers(response.headers(), &mut evidence.details);
            if header_items(response.headers(), "cf-mitigated").iter().any(|value| value == "challenge") {
                return Err(Failure::new(Cause::Challenge, "the site answered with a bot challenge"));
            }
            if !matches!(status, 301 | 302 | 303 | 307 | 308) {
                return conclude(response, held.is_some()).await;
            }
            url = redirect_target(&url, response.headers())?;
            evidence.details.redirects.push(Redirect { status, url: shorten(url.as_str()) });
            if evidence.details.redirects.len() > MAX_REDIRECTS {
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
