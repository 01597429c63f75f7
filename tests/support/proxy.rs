//! The built program with its proxy on, and clients of that.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::{Certificate, Client};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::{Answer, Database, HttpSite, Service};

pub struct Proxy {
    pub service: Service,
    pub address: String,
    pub certificate_pem: String,
}

impl Proxy {
    /// Starts on a new database, trusts [`HttpSite`], and has no default delay unless the settings give one.
    pub async fn start(settings: &[(&str, &str)]) -> Self {
        Self::on(Database::new().await, settings).await
    }

    pub async fn on(database: impl Into<Arc<Database>>, settings: &[(&str, &str)]) -> Self {
        let database = database.into();
        let file = |name: &str| database.folder.path().join(name).to_str().unwrap().to_owned();
        let roots = file("roots.pem");
        let authority = file("proxy-ca.pem");
        if !std::fs::exists(&roots).unwrap() {
            std::fs::write(&roots, HttpSite::certificate_pem()).unwrap();
        }
        let defaults = [
            ("proxy_listen", "127.0.0.1:0"),
            ("proxy_ca_file", &authority),
            ("ca_file", &roots),
            ("default_delay", "0s"),
        ];
        let service = Service::on(database, &[&defaults, settings].concat()).await;
        let certificate_pem = service.get("/proxy-ca.pem", &[]).await.text();
        Self { address: Self::address_of(&service), certificate_pem, service }
    }

    pub fn address_of(service: &Service) -> String {
        let log = service.log();
        let line = log.lines().find(|line| line.contains("opened the proxy")).unwrap();
        serde_json::from_str::<serde_json::Value>(line).unwrap()["address"].as_str().unwrap().to_owned()
    }

    /// Chromium calls its maker unasked, and no test may reach beyond loopback.
    pub async fn deny_browser_maker(&self, admin_secret: &str) {
        for host in ["google.com", "googleapis.com", "gstatic.com", "gvt1.com"] {
            let request = self.service.request(reqwest::Method::POST, "/v1/overrides").bearer_auth(admin_secret);
            Answer::to(request.json(&serde_json::json!({"host": host, "action": "deny", "note": "test"}))).await.json();
        }
    }

    /// A client with this `USER:PASSWORD`, which follows no redirect.
    pub fn client(&self, credentials: &str) -> Client {
        let builder = Client::builder()
            .proxy(reqwest::Proxy::all(format!("http://{credentials}@{}", self.address)).unwrap())
            .tls_certs_only([Certificate::from_pem(self.certificate_pem.as_bytes()).unwrap()])
            .redirect(reqwest::redirect::Policy::none());
        builder.build().unwrap()
    }

    pub async fn get(&self, url: &str) -> Answer {
        Answer::to(self.client("OwlBot:x").get(url)).await
    }

    /// A connection on which these very bytes have been sent.
    pub async fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }

    /// A tunnel for OwlBot to the host and port of `url`.
    pub async fn tunnel(&self, url: &str) -> TcpStream {
        let authority = url.split('/').nth(2).unwrap();
        let credentials = format!("Proxy-Authorization: Basic {}", BASE64_STANDARD.encode("OwlBot:x"));
        let mut stream = self.send(&format!("CONNECT {authority} HTTP/1.1\r\n{credentials}\r\n\r\n")).await;
        assert_eq!(read_head(&mut stream).await, "HTTP/1.1 200 OK\r\n\r\n");
        stream
    }

    pub async fn tls_tunnel(&self, url: &str) -> TlsStream<TcpStream> {
        start_tls(self.tunnel(url).await, url, &self.certificate_pem).await
    }
}

pub async fn start_tls(stream: TcpStream, url: &str, trusted_pem: &str) -> TlsStream<TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(trusted_pem.as_bytes()).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let host = url::Url::parse(url).unwrap().host_str().unwrap().to_owned();
    TlsConnector::from(Arc::new(config)).connect(host.try_into().unwrap(), stream).await.unwrap()
}

/// Reads up to the blank line, or to the end of the stream.
pub async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n")
        && let Ok(byte) = stream.read_u8().await
    {
        head.push(byte.into());
    }
    head
}
