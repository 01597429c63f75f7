//! What a signature adds to a permit, and a list of crawlers to a cached check, in the service's processor time.

use std::time::Duration;

use serde_json::json;

use crate::load::{self, send_all};
use crate::support::{CRAWLERS, CrawlersFile, HttpSite, Protocol, Proxy, Service};

const HOSTS: usize = 200;
const ROUNDS: usize = 7;

/// The processor time for each answer that holds `part`.
async fn cost(service: &Service, requests: &[Vec<u8>], part: &str) -> Duration {
    let before = load::cpu(service.pid());
    let (_, count) = send_all(&service.url, requests, 1, part).await;
    (load::cpu(service.pid()) - before) / count as u32
}

/// Takes turns between the cases, and gives the median of each in microseconds.
async fn medians<const N: usize>(cases: [(&Service, Vec<Vec<u8>>, &str); N]) -> [f64; N] {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..ROUNDS {
        for ((service, requests, part), costs) in cases.iter().zip(&mut costs) {
            costs.push(cost(service, requests, part).await);
        }
    }
    costs.map(|mut costs| {
        costs.sort();
        costs[ROUNDS / 2].as_secs_f64() * 1e6
    })
}

pub async fn run() {
    let file = CrawlersFile::new(CRAWLERS);
    let listing = Proxy::start(&[file.setting()]).await.service;
    let plain = Proxy::start(&[]).await.service;
    let site = HttpSite::new(Protocol::Https, async |_| HttpSite::reply(""));
    let urls: Vec<String> = (0..HOSTS).map(|host| site.url_of(host, "/articles/2026/a-page?from=list")).collect();
    for (service, agent) in [(&listing, "NewsBot"), (&listing, "ImageBot"), (&plain, "NewsBot")] {
        service.results("/v1/check", json!({"agent": agent, "urls": urls})).await;
    }

    for (size, passes) in [(1, 5), (HOSTS, 20)] {
        let permits = |agent: &str| -> Vec<Vec<u8>> {
            let ask = |urls| load::post("/v1/permits", &json!({"agent": agent, "urls": urls, "lease_ms": 0}));
            std::iter::repeat_n(&urls, passes).flat_map(|urls| urls.chunks(size)).map(ask).collect()
        };
        let cases = [(&listing, permits("ImageBot"), "\"permit\""), (&listing, permits("NewsBot"), "\"headers\"")];
        let [unsigned, signed] = medians(cases).await;
        let extra = signed - unsigned;
        println!("a permit in batches of {size}: {unsigned:.1} µs plain, {signed:.1} µs signed, {extra:+.1} µs");
    }

    let checks = vec![load::post("/v1/check", &json!({"agent": "NewsBot", "urls": urls})); 200];
    let [without, with] = medians([(&plain, checks.clone(), "\"allow\""), (&listing, checks, "\"allow\"")]).await;
    println!("a cached check in batches of {HOSTS}: {without:.3} µs without a list, {with:.3} µs for a listed crawler");
}
