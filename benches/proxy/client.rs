//! A crawler's connection for one URL, through any proxy or none.

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Request, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{read_head, start_tls};

pub struct PageClient {
    sender: SendRequest<Empty<Bytes>>,
    request: Request<Empty<Bytes>>,
}

impl PageClient {
    /// Plain HTTP goes to `address` as it is, and HTTPS through a tunnel there.
    pub async fn connect(address: &str, trusted_pem: &str, url: &str) -> Self {
        let uri: Uri = url.parse().unwrap();
        let host = uri.authority().unwrap().as_str();
        let request =
            Request::builder().header("host", host).header("user-agent", "OwlBot/1.0").header("accept", "*/*");
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        if url.starts_with("http:") {
            return Self::over(stream, request.uri(url).body(Empty::new()).unwrap()).await;
        }
        stream.write_all(format!("CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n\r\n").as_bytes()).await.unwrap();
        assert!(read_head(&mut stream).await.starts_with("HTTP/1.1 200"));
        Self::over(start_tls(stream, url, trusted_pem).await, request.uri(uri.path()).body(Empty::new()).unwrap()).await
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        request: Request<Empty<Bytes>>,
    ) -> Self {
        let (sender, connection) = handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection);
        Self { sender, request }
    }

    /// The length of the page, which must come with a 200.
    pub async fn get(&mut self) -> usize {
        self.sender.ready().await.unwrap();
        let response = self.sender.send_request(self.request.clone()).await.unwrap();
        let status = response.status();
        let body = response.into_body().collect().await.unwrap().to_bytes();
        assert_eq!(status, 200, "{}", String::from_utf8_lossy(&body));
        body.len()
    }
}
