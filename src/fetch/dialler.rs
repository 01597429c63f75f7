//! Opens connections to sites for requests that are not the service's own, by the same route and guard as fetches.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use hyper::Uri;
use hyper::header::HeaderValue;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::ServerName;
use rustls_platform_verifier::Verifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, timeout_at};
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::failure::innermost;
use super::{FetchConfig, GuardedResolver, request_failure};
use crate::formats::url::Origin;
use crate::model::attempt::Failure;
use crate::model::record::Cause;

type DialError = Box<dyn Error + Send + Sync>;

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for S {}

pub struct Dialled {
    pub stream: Box<dyn ByteStream>,
    pub route: DialRoute,
}

/// How requests must be written on a connection.
#[derive(Clone)]
pub enum DialRoute {
    Http1,
    Http2,
    /// Plain HTTP/1.1 to the upstream proxy, with absolute targets.
    UpstreamProxy {
        authorization: Option<HeaderValue>,
    },
}

pub struct DialFailure {
    pub failure: Failure,
    /// False if the cause may lie with this machine, its resolver or the upstream proxy.
    pub is_site_at_fault: bool,
}

impl DialFailure {
    /// For an error in talking to the site itself.
    pub fn of(error: &(dyn Error + 'static)) -> Self {
        let failure = request_failure(error, false);
        let is_local = matches!(failure, Failure::Blocked(_) | Failure::Unreachable { cause: Cause::Dns, .. })
            || innermost(error).downcast_ref::<io::Error>().is_some_and(is_local_error);
        Self { failure, is_site_at_fault: !is_local }
    }
}

/// Any error of the system that no peer can cause, such as a lack of file descriptors, ports or a network.
fn is_local_error(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, HostUnreachable, TimedOut};
    let from_peer = [BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, HostUnreachable, TimedOut];
    error.raw_os_error().is_some() && !from_peer.contains(&error.kind())
}

pub struct Dialler {
    resolver: GuardedResolver,
    direct: HttpConnector<GuardedResolver>,
    upstream_proxy: Option<UpstreamProxy>,
    http1_only: TlsConnector,
    http2_or_http1: TlsConnector,
    own_listeners: Vec<SocketAddr>,
    timeout: Duration,
}

/// Its own address is exempt from the guard.
struct UpstreamProxy {
    uri: Uri,
    authorization: Option<HeaderValue>,
    connector: HttpsConnector<HttpConnector>,
}

impl Dialler {
    /// `own_listeners` are never dialled, even where the guard permits their network.
    pub fn new(config: &FetchConfig, own_listeners: Vec<SocketAddr>, timeout: Duration) -> anyhow::Result<Self> {
        let tls = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?;
        let verifier = Verifier::new_with_extra_roots(config.extra_roots.clone(), tls.crypto_provider().clone())?;
        let tls = tls.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
        let offering = |protocols: &[&str]| {
            let mut tls = tls.clone();
            tls.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
            TlsConnector::from(Arc::new(tls))
        };
        let resolver = GuardedResolver::new(config.guard.clone(), config.lookup.clone(), config.max_lookups);
        Ok(Self {
            direct: tuned(HttpConnector::new_with_resolver(resolver.clone()), timeout),
            upstream_proxy: config.proxy.as_ref().map(|url| UpstreamProxy::new(url, &tls, timeout)).transpose()?,
            http1_only: offering(&["http/1.1"]),
            http2_or_http1: offering(&["h2", "http/1.1"]),
            resolver,
            own_listeners,
            timeout,
        })
    }

    /// Whether a host and port lead to one of our own listeners. Ask before anything else is done for them, since even their
    /// robots.txt is not worth fetching. A direct dial checks again, in case the name has changed its address.
    pub async fn leads_to_self(&self, host: &str, port: u16) -> bool {
        if self.own_listeners.iter().all(|own| own.port() != port) {
            return false;
        }
        let addresses = self.resolver.check_for_proxy(host, GuardedResolver::PROXY_CHECK_WAIT).await;
        addresses.unwrap_or_default().into_iter().any(|address| self.is_own_listener(SocketAddr::new(address, port)))
    }

    /// A connection `for_upgrade` speaks HTTP/1.1, and to the site itself.
    pub async fn dial(&self, origin: &Origin, for_upgrade: bool) -> Result<Dialled, DialFailure> {
        let deadline = Instant::now() + self.timeout;
        let mut dialled = self.before(deadline, self.connect(origin, for_upgrade)).await;
        if let Err(failure) = &mut dialled
            && self.upstream_proxy.is_some()
        {
            failure.is_site_at_fault = false;
        }
        if !is_secure(origin) {
            return dialled;
        }
        self.before(deadline, self.start_tls(origin, dialled?.stream, for_upgrade)).await
    }

    async fn before(
        &self,
        deadline: Instant,
        step: impl Future<Output = Result<Dialled, DialError>>,
    ) -> Result<Dialled, DialFailure> {
        match timeout_at(deadline, step).await {
            Ok(result) => result.map_err(|error| DialFailure::of(&*error)),
            Err(_) => {
                let failure = Failure::new(Cause::Timeout, format!("no connection within {:?}", self.timeout));
                Err(DialFailure { failure, is_site_at_fault: true })
            }
        }
    }

    async fn connect(&self, origin: &Origin, for_upgrade: bool) -> Result<Dialled, DialError> {
        let uri: Uri = origin.as_str().parse()?;
        let host = Origin::host_of(origin.as_str());
        let stream: Box<dyn ByteStream> = match &self.upstream_proxy {
            None => {
                self.resolver.check_literal(host)?;
                let stream = self.direct.clone().call(uri).await?.into_inner();
                let peer = stream.peer_addr()?;
                if self.is_own_listener(peer) {
                    return Err(Failure::Blocked(peer.ip()).into());
                }
                Box::new(stream)
            }
            Some(proxy) => {
                self.resolver.check_for_proxy(host, GuardedResolver::PROXY_CHECK_WAIT).await?;
                if !is_secure(origin) && !for_upgrade {
                    return proxy.connect().await;
                }
                proxy.tunnel(uri).await?
            }
        };
        Ok(Dialled { stream, route: DialRoute::Http1 })
    }

    async fn start_tls(
        &self,
        origin: &Origin,
        stream: Box<dyn ByteStream>,
        for_upgrade: bool,
    ) -> Result<Dialled, DialError> {
        let host = Origin::host_of(origin.as_str());
        let tls = if for_upgrade { &self.http1_only } else { &self.http2_or_http1 };
        let stream = tls.connect(ServerName::try_from(host.trim_matches(['[', ']']).to_owned())?, stream).await?;
        let route = if stream.get_ref().1.alpn_protocol() == Some(b"h2") { DialRoute::Http2 } else { DialRoute::Http1 };
        Ok(Dialled { stream: Box::new(stream), route })
    }

    fn is_own_listener(&self, target: SocketAddr) -> bool {
        let address = target.ip().to_canonical();
        let reaches = |own: IpAddr| own == address || (own.is_unspecified() && is_of_this_machine(address));
        self.own_listeners.iter().any(|own| own.port() == target.port() && reaches(own.ip()))
    }
}

impl UpstreamProxy {
    fn new(url: &url::Url, tls: &ClientConfig, timeout: Duration) -> anyhow::Result<Self> {
        // This is how reqwest reads the same setting for fetches.
        let matched = Matcher::builder().all(url.to_string()).build_lossy().intercept(&Uri::from_static("http://site"));
        let Some(matched) = matched else { anyhow::bail!("ROBOTSD_PROXY is not the URL of a proxy") };
        Ok(Self {
            uri: matched.uri().clone(),
            authorization: matched.basic_auth().cloned(),
            connector: (tuned(HttpConnector::new(), timeout), tls.clone()).into(),
        })
    }

    async fn connect(&self) -> Result<Dialled, DialError> {
        let stream = self.connector.clone().call(self.uri.clone()).await?;
        let route = DialRoute::UpstreamProxy { authorization: self.authorization.clone() };
        Ok(Dialled { stream: Box::new(TokioIo::new(stream)), route })
    }

    async fn tunnel(&self, site: Uri) -> Result<Box<dyn ByteStream>, DialError> {
        let mut tunnel = Tunnel::new(self.uri.clone(), self.connector.clone());
        if let Some(authorization) = &self.authorization {
            tunnel = tunnel.with_auth(authorization.clone());
        }
        Ok(Box::new(TokioIo::new(tunnel.call(site).await?)))
    }
}

fn is_secure(origin: &Origin) -> bool {
    origin.as_str().starts_with("https:")
}

fn tuned<R>(mut connector: HttpConnector<R>, timeout: Duration) -> HttpConnector<R> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    // The connector divides this time among a name's addresses, so that a dead one cannot take it all.
    connector.set_connect_timeout(Some(timeout));
    connector
}

/// Only an address of this machine can be bound.
fn is_of_this_machine(address: IpAddr) -> bool {
    UdpSocket::bind((address, 0)).is_ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_site_can_cause_is_its_fault() {
        let is_sites = |code| DialFailure::of(&io::Error::from_raw_os_error(code)).is_site_at_fault;
        assert_eq!([libc::ECONNREFUSED, libc::ECONNRESET, libc::ETIMEDOUT].map(is_sites), [true; 3]);
        assert_eq!([libc::EMFILE, libc::ENFILE, libc::EADDRNOTAVAIL, libc::ENETUNREACH].map(is_sites), [false; 4]);
        assert!(DialFailure::of(&Failure::new(Cause::NoSuchHost, "")).is_site_at_fault);
        assert!(!DialFailure::of(&Failure::new(Cause::Dns, "")).is_site_at_fault);
    }
}
