//! 50,000 overrides for paths of one host, beside a robots.txt with the same patterns.

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::load::{self, latencies};
use crate::support::{Reply, Service, Site};

/// A debug build only shows that the trial runs.
const COUNT: usize = if cfg!(debug_assertions) { 5000 } else { 50_000 };

pub async fn run() {
    let service = Service::start(&[("workers", "1")]).await;
    let rules: String = (0..COUNT).map(|number| format!("Disallow: /item/{number}$\n")).collect();
    let by_rules = Site::new(Reply::ok(format!("User-agent: *\n{rules}")));
    let [by_overrides, alike, other] = [(); 3].map(|()| Site::new(""));
    service.check_all(&[&by_rules, &by_overrides, &alike, &other].map(|site| site.url("/"))).await;

    let first_add = median_add(&service, &by_overrides, "/first").await;
    deny_items(&service, &by_overrides, "").await;
    let last_add = median_add(&service, &by_overrides, "/last").await;
    println!(
        "overrides: adding one to {COUNT} takes {last_add:.1?}, {:.2}x as long as adding one to a few",
        last_add.div_duration_f64(first_add)
    );

    let with_rules = median_batch(&service, &by_rules).await;
    let with_overrides = median_batch(&service, &by_overrides).await;
    let ratio = with_overrides.div_duration_f64(with_rules);
    println!(
        "overrides: a batch of 10,000 URLs takes {with_overrides:.1?}, {ratio:.2}x as long as under as many rules"
    );

    // The index looks at the first 64 bytes, so it cannot tell these paths apart.
    let long_start = "/section".repeat(9);
    deny_items(&service, &alike, &long_start).await;
    for (title, batch) in [("distinct", batch(&by_overrides, "", 10_000)), ("alike", batch(&alike, &long_start, 1000))]
    {
        let is_busy = Cell::new(true);
        let crowd = async {
            latencies(&service.url, &batch, 0, |done| done < 3).await;
            is_busy.set(false);
        };
        let check = load::get("/v1/check", &[("url", &other.origin), ("agent", "OwlBot")]);
        let ((), waits) = tokio::join!(crowd, latencies(&service.url, &check, 1, |_| is_busy.get()));
        let slowest = *waits.last().unwrap();
        println!("overrides: beside batches under {title} paths, another host's check took {slowest:.1?} at worst");
        assert!(slowest < Duration::from_millis(250));
    }
}

async fn deny_items(service: &Service, site: &Site, start: &str) {
    let deny =
        |number| json!({"host": site.host, "path": format!("{start}/item/{number}$"), "action": "deny", "note": "x"});
    let overrides: Vec<Value> = (0..COUNT).map(deny).collect();
    service.post("/v1/overrides/bulk", json!({"overrides": overrides})).await.json();
    assert_eq!(service.check(&site.url(&format!("{start}/item/7"))).await["reason"], "override");
}

async fn median_add(service: &Service, site: &Site, start: &str) -> Duration {
    let mut times = Vec::new();
    for number in 0..21 {
        let started = Instant::now();
        service.add_override(json!({"host": site.host, "path": format!("{start}/{number}"), "action": "deny"})).await;
        times.push(started.elapsed());
    }
    times.sort();
    times[10]
}

/// Every other URL is denied.
fn batch(site: &Site, start: &str, size: usize) -> Vec<u8> {
    let url = |number: usize| site.url(&format!("{start}/item/{}{}", number % COUNT, "x".repeat(number % 2)));
    load::batch("/v1/check", &(0..size).map(url).collect::<Vec<_>>())
}

async fn median_batch(service: &Service, site: &Site) -> Duration {
    latencies(&service.url, &batch(site, "", 10_000), 0, |done| done < 5).await[2]
}
