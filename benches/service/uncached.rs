//! Origins that must be fetched and recorded, or loaded after a restart, and the memory that they then take.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use crate::load::{self, memory, once_each, send_all};
use crate::support::{Service, Site, sleep};
use crate::workload::Sample;

const ROUND: usize = 20_000;

struct Loopback;

impl Resolve for Loopback {
    fn resolve(&self, _: Name) -> Resolving {
        Box::pin(async { Ok(Box::new([SocketAddr::from(([127, 0, 0, 1], 0))].into_iter()) as Addrs) })
    }
}

async fn bare_reqwest(site: &Site) -> Duration {
    let client =
        reqwest::Client::builder().no_proxy().dns_resolver(Loopback).pool_max_idle_per_host(0).build().unwrap();
    let (started, mut tasks) = (Instant::now(), tokio::task::JoinSet::new());
    for first in 0..250 {
        let (client, site) = (client.clone(), site.clone());
        tasks.spawn(async move {
            for number in (first..ROUND).step_by(250) {
                client.get(site.other_host(number, "/robots.txt")).send().await.unwrap().bytes().await.unwrap();
            }
        });
    }
    tasks.join_all().await;
    started.elapsed()
}

async fn ask(service: &Service, site: &Site, round: usize) -> Duration {
    let requests = once_each(site, "/v1/check", round * ROUND..(round + 1) * ROUND);
    let (taken, answered) = send_all(&service.url, &requests, 4, "\"fetch_id\"").await;
    assert_eq!(answered, ROUND);
    taken
}

pub async fn run(samples: &'static [Sample]) {
    let (site, mut service) = (load::web(samples), Service::start(&[]).await);
    let [mut bare, mut fetching, mut loading] = [Duration::ZERO; 3];
    for round in 0..4 {
        bare += bare_reqwest(&site).await;
        fetching += ask(&service, &site, round).await;
    }
    assert_eq!(service.metric("fetches_total{outcome=\"fetched\"").await, 4 * ROUND as u64);
    let rate = |taken: Duration| (4 * ROUND) as f64 / taken.as_secs_f64();
    println!("uncached: {:.0} origins a second, {:.2}x bare reqwest", rate(fetching), rate(fetching) / rate(bare));

    service.restart().await;
    let mut resident = Vec::new();
    for round in 0..4 {
        loading += ask(&service, &site, round).await;
        sleep(500).await;
        resident.push(memory(service.pid(), "VmRSS"));
    }
    assert_eq!(service.metric("fetches_total").await, 0);
    println!(
        "after a restart: {:.0} origins a second, {:.1}x the uncached rate",
        rate(loading),
        rate(loading) / rate(fetching)
    );
    // The first round also fills buffers and the database's cache, which do not grow with the origins.
    let each = (resident[3] - resident[0]) as f64 / (3 * ROUND) as f64;
    let weighed = service.metric("cache_bytes").await as f64 / 1024.0 / (4 * ROUND) as f64;
    println!("resident memory per cached origin: {each:.1} KiB (the cache counts {weighed:.1})");
}
