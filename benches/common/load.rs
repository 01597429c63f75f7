//! A light HTTP client, and what Linux tells about a process.
#![allow(dead_code, reason = "each benchmark uses some of it")]

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Reply, Site};
use crate::workload::{AGENT, Sample};

pub fn get(path: &str, query: &[(&str, &str)]) -> Vec<u8> {
    format!("GET {path}?{} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", serde_urlencoded::to_string(query).unwrap()).into()
}

pub fn post(path: &str, body: &Value) -> Vec<u8> {
    let body = body.to_string();
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {}",
        body.len()
    );
    format!("{head}\r\n\r\n{body}").into()
}

pub fn batch(path: &str, urls: &[String]) -> Vec<u8> {
    post(path, &json!({"agent": AGENT, "urls": urls}))
}

pub struct Connection(TcpStream, Vec<u8>);

impl Connection {
    pub async fn to(url: &str) -> Self {
        let stream = TcpStream::connect(&url["http://".len()..]).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(stream, Vec::with_capacity(1 << 18))
    }

    /// Sends a request and returns the body of its answer, which must be a success.
    pub async fn call(&mut self, request: &[u8]) -> &[u8] {
        let Self(stream, answer) = self;
        stream.write_all(request).await.unwrap();
        answer.clear();
        loop {
            assert!(stream.read_buf(answer).await.unwrap() > 0, "the server hung up");
            let Some(head) = memchr::memmem::find(answer, b"\r\n\r\n") else { continue };
            let length =
                str::from_utf8(&answer[..head]).unwrap().lines().find_map(|line| line.strip_prefix("content-length: "));
            if answer.len() >= head + 4 + length.unwrap().parse::<usize>().unwrap() {
                assert!(answer.starts_with(b"HTTP/1.1 20"), "{}", String::from_utf8_lossy(answer));
                return &answer[head + 4..];
            }
        }
    }
}

pub fn count(text: &[u8], part: &str) -> usize {
    memchr::memmem::find_iter(text, part).count()
}

/// Sends each request once over some connections. Returns the time taken and how often `part` came back.
pub async fn send_all(url: &str, requests: &[Vec<u8>], connections: usize, part: &str) -> (Duration, usize) {
    let (started, next) = (Instant::now(), std::cell::RefCell::new(requests.iter()));
    let client = async |_| {
        let (mut connection, mut found) = (Connection::to(url).await, 0);
        while let Some(request) = { next.borrow_mut().next() } {
            found += count(connection.call(request).await, part);
        }
        found
    };
    let found = futures_util::future::join_all((0..connections).map(client)).await.into_iter().sum();
    (started.elapsed(), found)
}

/// The time that each call took, sorted, of calls made one after another, `pause` apart, while `go_on` says so.
pub async fn latencies(url: &str, request: &[u8], pause: u64, mut go_on: impl FnMut(usize) -> bool) -> Vec<Duration> {
    let (mut connection, mut times) = (Connection::to(url).await, Vec::new());
    while go_on(times.len()) {
        let began = Instant::now();
        connection.call(request).await;
        times.push(began.elapsed());
        if pause > 0 {
            crate::support::sleep(pause).await;
        }
    }
    times.sort();
    times
}

/// The CPU time of a process's living threads.
pub fn cpu(pid: u32) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let stats = threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    Duration::from_nanos(stats.map(|stat| stat.split(' ').next().unwrap().parse::<u64>().unwrap()).sum())
}

/// `VmRSS` (now) or `VmHWM` (the peak) in KiB.
pub fn memory(pid: u32, field: &str) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find(|line| line.starts_with(field)).unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// Sites whose host `n` serves sample `n`, round and round, made distinct by one more rule.
pub fn web(samples: &'static [Sample]) -> Site {
    let site = Site::new("");
    site.forget().behave("/robots.txt", |request| {
        let number = Site::host_number(request);
        Reply::ok(
            [&samples[number % samples.len()].robots[..], format!("\nDisallow: /only-{number}\n").as_bytes()].concat(),
        )
    });
    site
}

/// Batches of 1,000 that ask once about each of these hosts.
pub fn once_each(site: &Site, path: &str, hosts: std::ops::Range<usize>) -> Vec<Vec<u8>> {
    hosts
        .map(|number| site.other_host(number, "/"))
        .collect::<Vec<_>>()
        .chunks(1000)
        .map(|urls| batch(path, urls))
        .collect()
}

/// Whether the command line names this part, or none.
pub fn is_wanted(part: &str) -> bool {
    let named: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    named.is_empty() || named.iter().any(|name| name == part)
}
