//! TLS and HTTP/2, against real servers.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::{Full, StreamBody};
use hyper::Response;
use hyper::body::{Body, Frame};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;

use crate::assert_has;
use crate::support::*;

const HOST: &str = "secure.localhost";

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new(name: &str, parent: Option<&Self>) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate().unwrap();
        Self(match parent {
            Some(parent) => CertifiedIssuer::signed_by(params, key, &parent.0).unwrap(),
            None => CertifiedIssuer::self_signed(params, key).unwrap(),
        })
    }

    /// A server that sends only its own certificate, valid until the year `until`.
    fn acceptor(&self, name: &str, until: i32, protocol: &str) -> TlsAcceptor {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = rcgen::date_time_ymd(until, 1, 1);
        let key = KeyPair::generate().unwrap();
        let chain = vec![params.signed_by(&key, &self.0).unwrap().der().clone()];
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let mut config = builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key.into())
            .unwrap();
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config).into()
    }

    async fn trusting_service(&self) -> Service {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, self.0.pem()).unwrap();
        Service::start(&[("ca_file", file.path().to_str().unwrap())]).await
    }
}

/// Hands each connection to `serve`, and returns a URL that `RULES` disallows.
async fn listen<F: Future<Output = ()> + Send + 'static>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{HOST}:{}/cart", listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream));
        }
    });
    url
}

/// Sends `answer` over TLS, then closes the connection without the close_notify alert.
async fn abrupt_server(tls: TlsAcceptor, answer: String) -> String {
    listen(move |stream| {
        let handshake = tls.accept(stream);
        let answer = answer.clone();
        async move {
            let Ok(mut stream) = handshake.await else { return };
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(stream.read_u8().await.unwrap());
            }
            stream.write_all(answer.as_bytes()).await.unwrap();
            stream.flush().await.unwrap();
        }
    })
    .await
}

/// Answers the client's hello with these bytes and no TLS.
async fn handshake_server(answer: &'static [u8]) -> String {
    listen(move |mut stream| async move {
        let mut header = [0; 5];
        stream.read_exact(&mut header).await.unwrap();
        let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
        stream.read_exact(&mut hello).await.unwrap();
        stream.write_all(answer).await.unwrap();
    })
    .await
}

async fn http2_server<B>(authority: &Authority, respond: fn() -> Response<B>) -> String
where
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Send + 'static,
{
    let tls = authority.acceptor(HOST, 4000, "h2");
    listen(move |stream| {
        let handshake = tls.accept(stream);
        async move {
            let stream = TokioIo::new(handshake.await.unwrap());
            let service = service_fn(move |_| async move { Ok::<_, Infallible>(respond()) });
            let _ = http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await;
        }
    })
    .await
}

#[track_caller]
fn assert_tls_fault(decision: &Value, words: &str) {
    assert_has!(*decision, {"verdict": "defer", "cause": "tls"});
    assert!(decision["detail"].as_str().unwrap().contains(words), "{decision}");
}

#[tokio::test]
async fn a_site_that_speaks_only_http2_is_read_even_with_large_headers() {
    let authority = Authority::new("root", None);
    let url = http2_server(&authority, || {
        let policy = "a".repeat(40_000);
        Response::builder().header("content-security-policy", policy).body(Full::<Bytes>::from(RULES)).unwrap()
    });
    let url = url.await;
    assert_has!(authority.trusting_service().await.check(&url).await, {"verdict": "deny", "reason": "rule"});
}

#[tokio::test]
async fn an_http2_stream_that_breaks_off_defers() {
    let authority = Authority::new("root", None);
    let url = http2_server(&authority, || {
        let start = stream::iter([Ok(Frame::data(Bytes::from("User-agent: *\n")))]);
        let failure = stream::once(async {
            sleep(50).await;
            Err(std::io::Error::other("the back end died"))
        });
        Response::new(StreamBody::new(start.chain(failure)))
    });
    let url = url.await;
    assert_has!(authority.trusting_service().await.check(&url).await, {"verdict": "defer", "cause": "body"});
}

#[tokio::test]
async fn tls_may_end_without_notice_unless_the_body_says_that_more_is_due() {
    let authority = Authority::new("root", None);
    let service = authority.trusting_service().await;
    let check = async |header: &str, body: &str| {
        let answer = format!("HTTP/1.1 200 OK\r\n{header}\r\n\r\n{body}");
        service.check(&abrupt_server(authority.acceptor(HOST, 4000, "http/1.1"), answer).await).await
    };
    assert_has!(check("Connection: close", RULES).await, {"reason": "rule"});
    assert_has!(check("Connection: close", &("#\n".repeat(200_000) + RULES)).await, {"reason": "rule"});
    assert_has!(check("Content-Length: 500", RULES).await, {"cause": "body"});
    assert_has!(check("Transfer-Encoding: chunked", "1\r\n#\r\n").await, {"cause": "body"});
}

#[tokio::test]
async fn a_refused_certificate_is_explained_and_a_missing_intermediate_can_be_supplied() {
    let root = Authority::new("root", None);
    let intermediate = Authority::new("intermediate", Some(&root));
    let site = |issuer: &Authority, name, until| {
        abrupt_server(issuer.acceptor(name, until, "http/1.1"), format!("HTTP/1.1 200 OK\r\n\r\n{RULES}"))
    };
    let service = root.trusting_service().await;
    assert_tls_fault(&service.check(&site(&root, "other.localhost", 4000).await).await, "another name");
    assert_tls_fault(&service.check(&site(&root, HOST, 2001).await).await, "expired");
    let incomplete = site(&intermediate, HOST, 4000).await;
    assert_tls_fault(&service.check(&incomplete).await, "intermediate");
    assert_has!(intermediate.trusting_service().await.check(&incomplete).await, {"reason": "rule"});
}

#[tokio::test]
async fn a_failed_handshake_is_explained() {
    const HANDSHAKE_FAILURE_ALERT: &[u8] = &[21, 3, 1, 0, 2, 2, 40];
    let service = Service::start(&[]).await;
    let check = async |answer| service.check(&handshake_server(answer).await).await;
    assert_tls_fault(&check(HANDSHAKE_FAILURE_ALERT).await, "old ciphers");
    assert_tls_fault(&check(b"HTTP/1.1 400 Bad Request\r\n\r\n").await, "may not speak TLS");
    assert_tls_fault(&check(b"").await, "broke off");
}
