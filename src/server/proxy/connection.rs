//! One client's connection: plain HTTP at first, then perhaps a tunnel, then perhaps a WebSocket.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::header::{HeaderValue, PROXY_AUTHORIZATION};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::destination::TunnelTarget;
use super::framing::HeadRecord;
use super::refusal::Refusal;
use super::stall::{SharedSocket, WriteTimeout};
use super::visit::{self, ProxyResponse};
use super::websocket::WebSocket;
use super::{Proxy, Stage, identity};

/// The limit on a request's line and headers together.
pub const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 256;

/// The first byte of a TLS handshake (RFC 8446 5.1).
const TLS_HANDSHAKE: u8 = 0x16;

/// The client as its requests see it.
pub struct ProxyClient {
    pub address: IpAddr,
    pub socket: SharedSocket,
    pub tunnel: Option<Tunnel>,
    /// What the connection is to become once the current answer has been sent.
    next: Mutex<Option<Upgrade>>,
}

pub struct Tunnel {
    pub target: TunnelTarget,
    /// Only the CONNECT has them. Each request is checked against them, so a withdrawn key stops at once.
    pub credentials: Option<HeaderValue>,
}

pub enum Upgrade {
    Tunnel(Tunnel, OnUpgrade),
    WebSocket(WebSocket),
}

impl ProxyClient {
    fn new(address: IpAddr, socket: SharedSocket, tunnel: Option<Tunnel>) -> Self {
        Self { address, socket, tunnel, next: Mutex::default() }
    }

    pub fn upgrade_to(&self, upgrade: Upgrade) {
        *self.next.lock().unwrap() = Some(upgrade);
    }
}

pub async fn serve(proxy: &Arc<Proxy>, stream: TcpStream, address: IpAddr) {
    let _ = stream.set_nodelay(true);
    let stream = WriteTimeout::new(stream, proxy.config.timeout);
    let socket = stream.socket.clone();
    let mut next = serve_http(proxy, stream, ProxyClient::new(address, socket.clone(), None)).await;
    if let Some(Upgrade::Tunnel(tunnel, upgrade)) = next {
        // Boxed, so that plain connections do not carry the state of TLS.
        next = Box::pin(serve_tunnel(proxy, address, socket, tunnel, upgrade)).await;
    }
    if let Some(Upgrade::WebSocket(socket)) = next {
        tokio::select! {
            _ = socket.relay() => {}
            () = proxy.reached(Stage::Draining) => {}
        }
    }
}

/// A tunnel holds TLS or plain HTTP: Node uses CONNECT for `http://` too, and browsers for `ws://`.
async fn serve_tunnel(
    proxy: &Arc<Proxy>,
    address: IpAddr,
    socket: SharedSocket,
    mut tunnel: Tunnel,
    upgrade: OnUpgrade,
) -> Option<Upgrade> {
    // Only the first byte is buffered; longer reads pass the buffer by.
    let mut stream = BufReader::with_capacity(1, TokioIo::new(upgrade.await.ok()?));
    let first_byte = tokio::select! {
        read = timeout(proxy.config.timeout, stream.fill_buf()) => *read.ok()?.ok()?.first()?,
        () = proxy.reached(Stage::Draining) => return None,
    };
    if first_byte != TLS_HANDSHAKE {
        return serve_http(proxy, stream, ProxyClient::new(address, socket, Some(tunnel))).await;
    }
    tunnel.target.set_secure();
    let config = proxy.authority.tls_config(tunnel.target.host());
    let config = config.inspect_err(|error| tracing::warn!(%error, "the proxy cannot make a certificate")).ok()?;
    let Ok(Ok(stream)) = timeout(proxy.config.timeout, TlsAcceptor::from(config).accept(stream)).await else {
        proxy.metrics.failed_handshakes.inc();
        return None;
    };
    serve_http(proxy, stream, ProxyClient::new(address, socket, Some(tunnel))).await
}

/// Answers requests until the connection ends or is upgraded.
async fn serve_http<S>(proxy: &Arc<Proxy>, stream: S, client: ProxyClient) -> Option<Upgrade>
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let record = HeadRecord::default();
    let service = service_fn(|request| answer(proxy, &client, &record, request));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(proxy.config.timeout)
        .max_header_size(MAX_HEAD_BYTES)
        .max_buf_size(2 * MAX_HEAD_BYTES)
        .max_headers(MAX_HEADERS)
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(record.watch(stream)), service);
    let mut connection = pin!(connection.with_upgrades());
    tokio::select! {
        biased;
        ended = connection.as_mut() => ended.ok()?,
        () = proxy.reached(Stage::Draining) => {
            connection.as_mut().graceful_shutdown();
            connection.await.ok()?;
        }
    }
    client.next.lock().unwrap().take()
}

async fn answer(
    proxy: &Arc<Proxy>,
    client: &ProxyClient,
    record: &HeadRecord,
    request: Request<Incoming>,
) -> Result<ProxyResponse, Infallible> {
    let result = match record.check_framing(request.headers()) {
        Err(refusal) => Err(refusal),
        Ok(()) if request.method() == Method::CONNECT => open_tunnel(proxy, client, request),
        Ok(()) => visit::forward(proxy, client, request).await,
    };
    Ok(result.unwrap_or_else(|refusal| {
        proxy.metrics.count(refusal.outcome());
        refusal.into_response().map(Either::Left)
    }))
}

/// Nothing is judged or dialled yet. Clients hide the answer to a refused CONNECT, so refusals come inside the tunnel.
fn open_tunnel(proxy: &Proxy, client: &ProxyClient, request: Request<Incoming>) -> Result<ProxyResponse, Refusal> {
    if client.tunnel.is_some() {
        return Err(Refusal::bad_request("a tunnel cannot hold another; to chain proxies, set ROBOTSD_PROXY"));
    }
    identity::admit_tunnel(&proxy.access, request.headers())?;
    let target = TunnelTarget::parse(request.uri())?;
    let credentials = request.headers().get(PROXY_AUTHORIZATION).cloned();
    client.upgrade_to(Upgrade::Tunnel(Tunnel { target, credentials }, hyper::upgrade::on(request)));
    Ok(Response::new(Either::Left(Full::default())))
}
