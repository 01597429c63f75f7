//! Gets a file from a site: one deadline, our own redirect loop, and the address guard on every hop.

mod body;
mod coding;
mod dialler;
mod download;
mod failure;
mod gate;
mod guard;
mod headers;
mod lookup;
mod redirect;
mod resolver;
mod signing;
mod status;

use std::net::IpAddr;
use std::time::{Duration, Instant};

use reqwest::header::{self, HeaderValue};
use reqwest::{RequestBuilder, Response};
use rustls::pki_types::CertificateDer;
use url::Url;

pub use body::is_whole_range;
pub use coding::decode_start;
pub use dialler::{DialFailure, DialRoute, Dialled, Dialler};
pub use download::DownloadResult;
pub use failure::{is_unexpected_eof, request_failure};
pub use gate::FetchGate;
pub use guard::Guard;
pub use lookup::{DnsLookup, LookupError, localhost, system_lookup};
pub use resolver::GuardedResolver;

use crate::model::attempt::{Attempt, Evidence, Failure, Reply};
use crate::model::crawler::Crawler;
use crate::model::record::{Cause, Details, Redirect, shorten};
use gate::NoGate;
use redirect::CookieJar;
use resolver::LAST_ADDRESS;
use status::SentRequest;

/// How the program names itself unless told otherwise.
pub const USER_AGENT: &str = concat!("robotsd/", env!("CARGO_PKG_VERSION"));

const MAX_REDIRECTS: usize = 10;

/// Both are far above hyper's defaults, which sites with many cookies exceed.
const MAX_HTTP1_HEADERS: usize = 2000;
const MAX_HTTP2_HEADER_BYTES: u32 = 256 << 10;

/// How fetches go out.
#[derive(Clone)]
pub struct FetchConfig {
    pub user_agent: String,
    /// The deadline for a whole fetch, redirects included.
    pub timeout: Duration,
    pub guard: Guard,
    pub lookup: DnsLookup,
    /// How many look-ups may run at once.
    pub max_lookups: usize,
    /// An upstream proxy for all fetches.
    pub proxy: Option<Url>,
    /// Certificate authorities to trust beside the system's.
    pub extra_roots: Vec<CertificateDer<'static>>,
}

/// The HTTP client for sites' files.
pub struct Fetcher {
    client: reqwest::Client,
    resolver: GuardedResolver,
    config: FetchConfig,
}

impl Fetcher {
    /// Fails if the system has no CA certificates or the proxy is unusable.
    pub fn new(config: FetchConfig) -> reqwest::Result<Self> {
        let resolver = GuardedResolver::new(config.guard.clone(), config.lookup.clone(), config.max_lookups);
        let extra_roots = config.extra_roots.iter().map(|root| reqwest::Certificate::from_der(root));
        let builder = reqwest::Client::builder()
            .user_agent(&config.user_agent)
            .redirect(reqwest::redirect::Policy::none())
            .http1_title_case_headers()
            // Browsers read all of these, so sites that send them would otherwise be deferred for good.
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_ignore_invalid_headers_in_responses(true)
            .http1_max_headers(MAX_HTTP1_HEADERS)
            .http2_max_header_list_size(MAX_HTTP2_HEADER_BYTES)
            // The client divides this time among a name's addresses, so that a dead one cannot take it all.
            .connect_timeout(config.timeout)
            // An origin is visited about once a day, and idle sockets have no overall cap.
            .pool_max_idle_per_host(0)
            // The fetch's own deadline comes sooner, and each option costs a system call.
            .tcp_keepalive(None)
            .tcp_keepalive_interval(None)
            .tcp_keepalive_retries(None)
            .tls_certs_merge(extra_roots.collect::<reqwest::Result<Vec<_>>>()?)
            .no_proxy();
        #[cfg(target_os = "linux")]
        let builder = builder.tcp_user_timeout(None);
        // With a proxy, the client dials nothing but the proxy, which is exempt from the guard.
        let builder = match &config.proxy {
            Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy.clone())?),
            None => builder.dns_resolver(resolver.clone()),
        };
        Ok(Self { client: builder.build()?, resolver, config })
    }

    pub fn config(&self) -> &FetchConfig {
        &self.config
    }

    /// The deadline for a whole fetch.
    pub fn timeout(&self) -> Duration {
        self.config.timeout
    }

    /// Fetches `url`. `held` describes the fetch of the file that we have; its ETag makes the request conditional.
    pub async fn fetch(&self, url: &str, held: Option<&Details>) -> Attempt {
        self.fetch_as(None, url, held, &mut NoGate).await
    }

    /// Like [`Self::fetch`], under a listed crawler's name if one is given, and lets `gate` make it wait.
    pub async fn fetch_as(
        &self,
        crawler: Option<&Crawler>,
        url: &str,
        held: Option<&Details>,
        gate: &mut impl FetchGate,
    ) -> Attempt {
        let started = Instant::now();
        let mut evidence = Evidence::default();
        evidence.details.user_agent.clone_from(crawler.map_or(&self.config.user_agent, |crawler| &crawler.user_agent));
        let hops = self.follow_redirects(crawler, url, held, gate, &mut evidence);
        let result = tokio::time::timeout(self.config.timeout, hops).await.unwrap_or_else(|_| Err(self.timed_out()));
        Attempt { result, evidence, duration: started.elapsed() }
    }

    async fn follow_redirects(
        &self,
        crawler: Option<&Crawler>,
        first_url: &str,
        held: Option<&Details>,
        gate: &mut impl FetchGate,
        evidence: &mut Evidence,
    ) -> Result<Reply, Failure> {
        let started = Instant::now();
        let first = Url::parse(first_url).map_err(|error| Failure::new(Cause::Connect, error))?;
        let mut url = first.clone();
        let mut cookies = CookieJar::default();
        let mut last_address = None;
        loop {
            self.check_address(&url, started).await?;
            let mut request = self.client.get(url.clone()).header(header::ACCEPT_ENCODING, "gzip");
            if let Some(crawler) = crawler {
                request = signing::identify(request, crawler, &first, &url);
            }
            if let Some(cookie) = cookies.header_for(host_of(&url)) {
                request = request.header(header::COOKIE, cookie);
            }
            let etag = held.and_then(|held| etag_for(&url, first_url, held));
            if let Some(etag) = &etag {
                request = request.header(header::IF_NONE_MATCH, etag);
            }
            let response = self.send(request, last_address).await?;

            let status = response.status().as_u16();
            last_address = response.remote_addr().map(|address| address.ip());
            evidence.status = Some(status);
            evidence.address = last_address.map(|address| address.to_string());
            if let Some(held) = held.filter(|_| status == 304 && etag.is_some()) {
                evidence.details.headers.clone_from(&held.headers);
                evidence.details.downloaded_at = held.downloaded_at;
            }
            headers::keep(response.headers(), evidence);
            status::check_for_challenge(response.headers())?;
            if !matches!(status, 301 | 302 | 303 | 307 | 308) {
                let is_open_to_proxy = self.config.proxy.is_some() && url.scheme() == "http";
                let request = SentRequest { is_conditional: etag.is_some(), is_open_to_proxy };
                return status::read_reply(response, request, gate).await;
            }

            cookies.store(host_of(&url), response.headers());
            url = redirect::target(&url, response.headers())?;
            drop(response);
            evidence.details.redirects.push(Redirect { status, url: shorten(url.as_str()) });
            if evidence.details.redirects.len() > MAX_REDIRECTS {
                return Err(Failure::new(Cause::Redirects, format!("more than {MAX_REDIRECTS} redirects")));
            }
            evidence.forget_hop();
            gate.before_redirect(host_of(&url)).await;
        }
    }

    /// Applies the address guard to the hosts that the client does not resolve.
    async fn check_address(&self, url: &Url, started: Instant) -> Result<(), Failure> {
        if self.config.proxy.is_none() {
            return self.resolver.check_literal(host_of(url));
        }
        // A resolver that drops queries must leave time for the request, however many redirects follow.
        let time_left = self.config.timeout.saturating_sub(started.elapsed());
        self.resolver
            .check_for_proxy(host_of(url), GuardedResolver::PROXY_CHECK_WAIT.min(time_left / 4))
            .await
            .map(drop)
    }

    async fn send(&self, request: RequestBuilder, last_address: Option<IpAddr>) -> Result<Response, Failure> {
        match LAST_ADDRESS.scope(last_address, async { request.send().await }).await {
            Ok(response) => Ok(response),
            Err(error) if error.is_timeout() => Err(self.timed_out()),
            Err(error) => Err(request_failure(&error.without_url(), self.config.proxy.is_some())),
        }
    }

    fn timed_out(&self) -> Failure {
        Failure::new(Cause::Timeout, format!("no complete answer within {:?}", self.config.timeout))
    }
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

/// The ETag of the held file, if `url` is where that file came from: it means nothing anywhere else.
///
/// `Last-Modified` is never used. Reproducible builds keep one date for ever, and would answer 304 for a changed file.
fn etag_for(url: &Url, first_url: &str, held: &Details) -> Option<HeaderValue> {
    let source = held.redirects.last().map_or(first_url, |redirect| &redirect.url);
    if source != url.as_str() {
        return None;
    }
    held.headers.get("etag")?.parse().ok()
}
