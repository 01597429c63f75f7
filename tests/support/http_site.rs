//! A site on a full HTTP server, for what [`super::Site`] cannot do: keep-alive, HTTP/2, uploads and upgrades.
//! One listener plays every host under `site.localhost`.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{CertifiedKey, KeyPair};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use tokio::net::TcpSocket;
use tokio_rustls::TlsAcceptor;

pub type HttpReply = Response<BoxBody<Bytes, Infallible>>;

static CERTIFICATE: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["*.site.localhost".into()]).unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Http,
    Https,
    /// HTTPS that offers HTTP/2 as well.
    Http2,
}

#[derive(Clone)]
pub struct HttpSite {
    pub protocol: Protocol,
    pub port: u16,
    connections: Arc<AtomicUsize>,
}

impl HttpSite {
    pub fn new<F>(protocol: Protocol, answer: impl Fn(Request<Incoming>) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = HttpReply> + Send + 'static,
    {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let listener = socket.listen(4096).unwrap();
        let site = Self { protocol, port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let connections = site.connections.clone();
        let tls = Self::tls(protocol == Protocol::Http2);
        let service = service_fn(move |request| {
            let reply = answer(request);
            async { Ok::<_, Infallible>(reply.await) }
        });
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::Relaxed);
                stream.set_nodelay(true).unwrap();
                let tls = tls.clone();
                let service = service.clone();
                tokio::spawn(async move {
                    let http1 = http1::Builder::new();
                    if protocol == Protocol::Http {
                        return http1.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok();
                    }
                    let stream = tls.accept(stream).await.ok()?;
                    if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                        let http2 = http2::Builder::new(TokioExecutor::new());
                        return http2.serve_connection(TokioIo::new(stream), service).await.ok();
                    }
                    http1.serve_connection(TokioIo::new(stream), service).with_upgrades().await.ok()
                });
            }
        });
        site
    }

    /// Shows the certificate that every such site has.
    pub fn tls(offers_http2: bool) -> TlsAcceptor {
        let key = CERTIFICATE.signing_key.serialize_der().try_into().unwrap();
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let mut config = config.with_single_cert(vec![CERTIFICATE.cert.der().clone()], key).unwrap();
        if offers_http2 {
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        }
        Arc::new(config).into()
    }

    pub fn certificate_pem() -> String {
        CERTIFICATE.cert.pem()
    }

    pub fn reply(body: impl Into<Bytes>) -> HttpReply {
        Response::new(Full::new(body.into()).boxed())
    }

    pub fn url(&self, path: &str) -> String {
        self.url_of(0, path)
    }

    /// A URL of the host with this number.
    pub fn url_of(&self, host: usize, path: &str) -> String {
        let scheme = if self.protocol == Protocol::Http { "http" } else { "https" };
        format!("{scheme}://n{host}.site.localhost:{}{path}", self.port)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }
}
