//! The cost of a page of 20 KB: in CPU under load, and in time when it comes alone.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use serde_json::json;

use crate::client::PageClient;
use crate::load::{self, cpu};
use crate::squid::Squid;
use crate::support::{HttpSite, Protocol, Proxy, RULES, sleep};

const HOSTS: usize = 200;
const PAGE_BYTES: usize = 20_000;
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(2);
const LONE_REQUESTS: usize = 300;

fn site(protocol: Protocol) -> HttpSite {
    let page = Bytes::from(vec![b'x'; PAGE_BYTES]);
    HttpSite::new(protocol, move |request| {
        let body = if request.uri().path() == "/robots.txt" { RULES.into() } else { page.clone() };
        async { HttpSite::reply(body) }
    })
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// One client for each host asks again as soon as it has its page. Connections are made before the clock starts.
async fn cpu_per_page(address: &str, pid: u32, trusted_pem: &str, site: &HttpSite) -> Duration {
    let connect = async |host| {
        let mut client = PageClient::connect(address, trusted_pem, &site.url_of(host, "/page")).await;
        client.get().await;
        client
    };
    let clients = join_all((0..HOSTS).map(connect)).await;
    let cpu_before = cpu(pid);
    let end = Instant::now() + ROUND;
    let crawl = |mut client: PageClient| async move {
        let mut pages = 0;
        while Instant::now() < end {
            assert_eq!(client.get().await, PAGE_BYTES);
            pages += 1;
        }
        pages
    };
    let crawls: tokio::task::JoinSet<u32> = clients.into_iter().map(crawl).collect();
    let pages: u32 = crawls.join_all().await.into_iter().sum();
    // Work that is put off until after the answer counts too.
    sleep(200).await;
    (cpu(pid) - cpu_before) / pages
}

pub async fn beside_squid() {
    let proxy = Proxy::start(&[]).await;
    let squid = Squid::start(&proxy.service.settings["proxy_ca_file"], HOSTS).await;
    for protocol in [Protocol::Http, Protocol::Https] {
        let site = site(protocol);
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        for _ in 0..ROUNDS {
            ours.push(cpu_per_page(&proxy.address, proxy.service.pid(), &proxy.certificate_pem, &site).await);
            theirs.push(cpu_per_page(&squid.address, squid.pid(), &proxy.certificate_pem, &site).await);
        }
        let ours = median(ours);
        let theirs = median(theirs);
        let ratio = theirs.div_duration_f64(ours);
        println!("{protocol:?}: {ours:.0?} of CPU a page, Squid {theirs:.0?}: {ratio:.2}x its pages per CPU second");
    }
}

/// The pause lets the previous permit's release end, as it has when a request comes alone.
async fn median_time(mut call: impl AsyncFnMut()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..LONE_REQUESTS {
        sleep(10).await;
        let started = Instant::now();
        call().await;
        times.push(started.elapsed());
    }
    median(times)
}

pub async fn alone() {
    let proxy = Proxy::start(&[]).await;
    let site = site(Protocol::Http);
    let url = site.url("/page");
    let mut direct = PageClient::connect(&format!("127.0.0.1:{}", site.port), "", &url).await;
    let direct = median_time(async || assert_eq!(direct.get().await, PAGE_BYTES)).await;
    let mut proxied = PageClient::connect(&proxy.address, "", &url).await;
    let proxied = median_time(async || assert_eq!(proxied.get().await, PAGE_BYTES)).await;
    let mut api = load::Connection::to(&proxy.service.url).await;
    let ask = load::post("/v1/permits", &json!({"agent": "OwlBot", "urls": [url], "lease_ms": 0}));
    let permit = median_time(async || assert_eq!(load::count(api.call(&ask).await, "\"permit\""), 1)).await;
    println!("a lone request: {direct:.2?} direct, {proxied:.2?} through the proxy; a permit by the API {permit:.2?}");
}
