//! 3 replicas, 32 crawlers that all want the same 200 hosts, and the gaps that those hosts see.
//! Half of the crawlers use the proxy. Of the others, half poll the API and half wait there for their turns.
//! Each request has a URL of its own, by which its record is found afterwards.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Client;
use serde_json::{Value, json};

use crate::support::{Database, Proxy, Request, Service, Site, sleep};
use crate::workload::AGENT;

const HOSTS: usize = 200;
const DELAY: Duration = Duration::from_secs(1);
const LEASE: Duration = Duration::from_secs(3);
const LENGTH: Duration = Duration::from_secs(40);
/// How many requests a crawler that uses the proxy has open.
const PROXY_CONCURRENCY: usize = 6;

/// How a crawler reaches one replica. Both ports change when it restarts.
#[derive(Clone)]
struct Replica {
    api_url: String,
    via_proxy: Client,
}

impl Replica {
    fn of(service: &Service) -> Self {
        let proxy = reqwest::Proxy::all(format!("http://{}", Proxy::address_of(service))).unwrap();
        let via_proxy = Client::builder().proxy(proxy.basic_auth(AGENT, "x")).tls_certs_only([]).build().unwrap();
        Self { api_url: service.url.clone(), via_proxy }
    }
}

#[derive(Clone)]
struct Crawler {
    client: Client,
    site: Site,
    replicas: Arc<RwLock<Vec<Replica>>>,
    paths_made: Arc<AtomicU64>,
}

impl Crawler {
    fn any_replica(&self) -> Replica {
        fastrand::choice(self.replicas.read().unwrap().iter()).unwrap().clone()
    }

    fn new_path(&self) -> String {
        format!("/page?{}", self.paths_made.fetch_add(1, Ordering::Relaxed))
    }

    async fn call(&self, path: &str, body: Value) -> Option<Value> {
        let url = self.any_replica().api_url;
        self.client.post(url + path).json(&body).send().await.ok()?.error_for_status().ok()?.json().await.ok()
    }

    /// Asks about each host when its last answer said to.
    async fn crawl(self, end: Instant) {
        let mut due = vec![Instant::now(); HOSTS];
        while Instant::now() < end {
            let asked_at = Instant::now();
            let hosts: Vec<usize> = (0..HOSTS).filter(|&host| due[host] <= asked_at).collect();
            let paths: Vec<String> = hosts.iter().map(|_| self.new_path()).collect();
            let urls: Vec<_> = hosts.iter().zip(&paths).map(|(&host, path)| self.site.other_host(host, path)).collect();
            let request = json!({"agent": AGENT, "urls": urls, "lease_ms": LEASE.as_millis() as u64});
            if let Some(answer) = if hosts.is_empty() { None } else { self.call("/v1/permits", request).await } {
                for ((&host, path), decision) in hosts.iter().zip(paths).zip(answer["results"].as_array().unwrap()) {
                    due[host] =
                        Instant::now() + decision["retry_after_ms"].as_u64().map_or(DELAY, Duration::from_millis);
                    if decision["allowed"] == true {
                        tokio::spawn(self.clone().visit(host, path, decision["permit"].clone(), asked_at + LEASE));
                    }
                }
            }
            sleep(fastrand::u64(20..60)).await;
        }
    }

    /// Waits for the turn of one host after another.
    async fn crawl_in_turns(self, end: Instant) {
        while Instant::now() < end {
            let host = fastrand::usize(..HOSTS);
            let path = self.new_path();
            let url = self.site.other_host(host, &path);
            let request =
                json!({"agent": AGENT, "urls": [url], "lease_ms": LEASE.as_millis() as u64, "turn_wait_ms": 5000});
            match self.call("/v1/permits", request).await.map(|mut answer| answer["results"][0].take()) {
                Some(decision) if let Some(lease) = decision["lease_ms"].as_u64() => {
                    let lease_end = Instant::now() + Duration::from_millis(lease);
                    self.clone().visit(host, path, decision["permit"].clone(), lease_end).await;
                }
                _ => sleep(50).await,
            }
        }
    }

    /// Knows nothing of permits.
    async fn crawl_through_proxy(self, end: Instant) {
        while Instant::now() < end {
            let url = self.site.other_host(fastrand::usize(..HOSTS), &self.new_path());
            let request = self.any_replica().via_proxy.get(url).header("x-proxied", "yes");
            if async { request.send().await?.error_for_status()?.bytes().await }.await.is_err() {
                sleep(50).await;
            }
        }
    }

    async fn visit(self, host: usize, path: String, permit: Value, lease_end: Instant) {
        let page = self
            .client
            .get(format!("http://127.0.0.1:{}{path}", self.site.port))
            .header("host", format!("n{host}-site"));
        if let Some(left) = lease_end.checked_duration_since(Instant::now()) {
            let _ = page.timeout(left).send().await;
        }
        self.call("/v1/permits/release", json!({"permits": [{"permit": permit, "status": 200}]})).await;
    }
}

pub async fn run(with_faults: bool) {
    let (database, site) = (Arc::new(Database::postgres().await), Site::new("User-agent: *\nCrawl-delay: 1\n"));
    let settings = [("workers", "1"), ("fetch_timeout", "2s")];
    let proxies = join_all([(); 3].map(|()| Proxy::on(database.clone(), &settings))).await;
    let mut replicas: Vec<Service> = proxies.into_iter().map(|proxy| proxy.service).collect();
    let addresses = Arc::new(RwLock::new(replicas.iter().map(Replica::of).collect::<Vec<_>>()));
    let crawler = Crawler {
        client: replicas[0].client.clone(),
        site: site.serve_at("/page", "hello").clone(),
        replicas: addresses.clone(),
        paths_made: Arc::default(),
    };
    let end = Instant::now() + LENGTH;
    let mut crawlers = tokio::task::JoinSet::new();
    for _ in 0..8 {
        crawlers.spawn(crawler.clone().crawl(end));
        crawlers.spawn(crawler.clone().crawl_in_turns(end));
    }
    for _ in 0..16 * PROXY_CONCURRENCY {
        crawlers.spawn(crawler.clone().crawl_through_proxy(end));
    }

    let (mut kills, mut crashes) = (0, 0);
    while with_faults && Instant::now() + Duration::from_secs(5) < end {
        sleep(fastrand::u64(500..2500)).await;
        if kills > 4 * crashes + 2 {
            let crash = std::env::var("ROBOTSD_TEST_CRASH_POSTGRES").expect("run this under scripts/with-postgres");
            assert!(std::process::Command::new("sh").args(["-c", &crash]).status().unwrap().success());
            crashes += 1;
        } else {
            replicas[kills % 3].restart().await;
            addresses.write().unwrap()[kills % 3] = Replica::of(&replicas[kills % 3]);
            kills += 1;
        }
    }
    crawlers.join_all().await;

    let (pages, files): (Vec<_>, Vec<_>) =
        site.requests().into_iter().partition(|request| request.path.starts_with("/page"));
    let mut last = HashMap::new();
    let gaps =
        pages.iter().filter_map(|page| last.insert(Site::host_number(page), page.at).map(|before| page.at - before));
    let (smallest, share) = (gaps.min().unwrap(), pages.len() as f64 / (HOSTS as f64 * LENGTH.div_duration_f64(DELAY)));
    let proxied = pages.iter().filter(|page| page.headers.contains_key("x-proxied")).count();
    println!(
        "fleet, {kills} replicas killed and {crashes} crashes of Postgres: {} pages, {proxied} of them through the proxy, {:.1}% of the permitted rate, smallest gap {smallest:.4?}, {} fetches of robots.txt",
        pages.len(),
        100.0 * share,
        files.len()
    );
    // The last visits end with their leases, and are then released.
    tokio::time::sleep(2 * LEASE).await;
    check_records(&replicas[0], &site, &pages).await;
    assert!(proxied > 0 && proxied < pages.len());
    assert!(smallest >= DELAY && (with_faults || (share >= 0.9 && files.len() == HOSTS)));
}

/// Every request that a site saw has exactly one record, and each host's totals equal its records.
async fn check_records(service: &Service, site: &Site, pages: &[Request]) {
    let export = service.get("/v1/permits/export", &[]).await.text();
    let mut records_by_url: HashMap<String, usize> = HashMap::new();
    let mut totals: BTreeMap<String, Value> = BTreeMap::new();
    let add = |sum: &mut Value, amount: u64| *sum = json!(sum.as_u64().unwrap_or(0) + amount);
    for line in export.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        let url = record["url"].as_str().unwrap();
        *records_by_url.entry(url.to_owned()).or_default() += 1;
        let host = url::Url::parse(url).unwrap().host_str().unwrap().to_owned();
        let total = totals.entry(host.clone()).or_insert(json!({"host": host, "statuses": {}, "refused": {}}));
        add(&mut total["permits"], 1);
        add(&mut total["bytes"], record["bytes"].as_u64().unwrap_or(0));
        if record["failed"] == true {
            add(&mut total["statuses"]["failed"], 1);
        } else if let Some(status) = record["status"].as_u64() {
            add(&mut total["statuses"][status.to_string()], 1);
        }
    }
    for page in pages {
        // Taking the record out also fails a second request under one permit.
        let url = site.other_host(Site::host_number(page), &page.path);
        assert_eq!(records_by_url.remove(&url), Some(1), "the records of {url}");
    }
    let report = service.get("/v1/report", &[("limit", "1000")]).await.json();
    assert_eq!(report["items"], Value::from_iter(totals.into_values()));
    println!("  each page has one record, {} more permits went unused, and the totals agree", records_by_url.len());
}
