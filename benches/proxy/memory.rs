//! What a large download and a crowd of waiting requests add to the service's memory.

use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, StreamExt};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::load::memory;
use crate::support::{HttpSite, Protocol, Proxy, eventually, read_head, sleep};

const MIB: usize = 1 << 20;
const WAITING: usize = 5000;
const HOSTS: usize = 50;

/// `/large` is 1 GiB, and `/silent` never answers.
fn site() -> HttpSite {
    HttpSite::new(Protocol::Http2, async |request| match request.uri().path() {
        "/large" => {
            let pieces = stream::repeat(Bytes::from(vec![0; MIB])).take(1024).map(|piece| Ok(Frame::data(piece)));
            hyper::Response::new(BodyExt::boxed(StreamBody::new(pieces)))
        }
        "/silent" => {
            tokio::time::sleep(Duration::from_secs(600)).await;
            HttpSite::reply("")
        }
        _ => HttpSite::reply(""),
    })
}

fn mib(proxy: &Proxy, field: &str) -> f64 {
    memory(proxy.service.pid(), field) as f64 / 1024.0
}

/// The reader pauses for 10 ms after each MiB.
pub async fn download() {
    let proxy = Proxy::start(&[]).await;
    let site = site();
    proxy.get(&site.url("/")).await;
    let before = mib(&proxy, "VmRSS");
    let mut stream = proxy.tls_tunnel(&site.url("/")).await;
    stream.write_all(b"GET /large HTTP/1.1\r\n\r\n").await.unwrap();
    assert!(read_head(&mut stream).await.starts_with("HTTP/1.1 200"));
    let mut piece = vec![0; MIB];
    let mut peak = before;
    for _ in 0..1024 {
        stream.read_exact(&mut piece).await.unwrap();
        peak = peak.max(mib(&proxy, "VmRSS"));
        sleep(10).await;
    }
    println!("a download of 1 GiB to a slow reader adds {:.1} MiB", peak - before);
}

/// Each waits in a TLS tunnel of its own, behind a request that its host does not answer.
pub async fn waiting() {
    let proxy = Proxy::start(&[("proxy_wait", "5m"), ("proxy_timeout", "10m")]).await;
    let site = site();
    let mut streams = Vec::new();
    for number in 0..HOSTS + WAITING {
        let mut stream = proxy.tls_tunnel(&site.url_of(number % HOSTS, "/")).await;
        stream.write_all(b"GET /silent HTTP/1.1\r\n\r\n").await.unwrap();
        streams.push(stream);
    }
    eventually("all wait", async || proxy.service.metric("proxy_waiting").await == WAITING as u64).await;
    sleep(2000).await;
    println!("with {WAITING} waiting requests the service takes {:.0} MiB at its peak", mib(&proxy, "VmHWM"));
}
