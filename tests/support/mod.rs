//! Real parts for tests and benchmarks: loopback sites, the built program and its databases.
#![allow(dead_code, unused_imports, reason = "each binary uses some of it")]

mod crawlers;
mod database;
mod http_site;
mod proxy;
mod relay;
mod service;
mod site;

use std::io::Write;
use std::time::{Duration, Instant};

pub use crawlers::{CRAWLERS, CrawlersFile};
pub use database::Database;
use flate2::Compression;
pub use http_site::{HttpReply, HttpSite, Protocol};
pub use proxy::{Proxy, read_head, start_tls};
pub use relay::{Flow, Relay};
use serde_json::Value;
pub use service::{Answer, Service, program};
pub use site::{Reply, Request, Site};

pub const RULES: &str = "User-agent: *\nDisallow: /cart\n";

pub async fn sleep(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}

/// Waits for something that must happen. The limit only ends a failing test.
pub async fn eventually(what: &str, mut condition: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !condition().await {
        assert!(started.elapsed() < Duration::from_secs(40), "never happened: {what}");
        sleep(20).await;
    }
}

/// A time that lies strictly between what came before the call and what comes after.
pub async fn moment() -> String {
    sleep(3).await;
    let now = robotsd::base::time::Moment::now();
    sleep(3).await;
    now.to_string()
}

/// The time in a field of an answer.
#[track_caller]
pub fn time_of(answer: &Value, field: &str) -> robotsd::base::time::Moment {
    answer[field].as_str().unwrap().parse().unwrap()
}

/// Whether the API has a field of this name.
fn is_known_field(name: &str) -> bool {
    let document = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json")).unwrap();
    document.contains(&format!("\"{name}\": {{"))
}

/// Whether `actual` has all that `wanted` lists. A wanted null stands for a field that is left out.
pub fn has(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, wanted)| {
            assert!(
                !wanted.is_null() || is_known_field(name),
                "no answer has a field {name}, so it is always left out"
            );
            has(&actual[name], wanted)
        }),
        (Value::Array(actual), Value::Array(wanted)) => {
            actual.len() == wanted.len() && actual.iter().zip(wanted).all(|(actual, wanted)| has(actual, wanted))
        }
        _ => actual == wanted,
    }
}

#[macro_export]
#[doc(hidden)]
macro_rules! assert_has {
    ($actual:expr, $($wanted:tt)+) => {{
        let (actual, wanted) = (&$actual, serde_json::json!($($wanted)+));
        assert!($crate::support::has(actual, &wanted), "\nwanted {wanted}\n   got {actual}");
    }};
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    gzip_at(Compression::fast(), bytes.as_ref())
}

pub fn gzip_at(level: Compression, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
