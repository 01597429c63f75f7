//! How fairly and how quickly turns are given when callers compete. It needs Postgres.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::distance::Distance;
use crate::load;
use crate::support::{Database, Service, Site, sleep};
use crate::workload::AGENT;

const LENGTH: Duration = Duration::from_secs(5);

fn site(delay: &str) -> Site {
    Site::new(&*format!("User-agent: *\nCrawl-delay: {delay}\n"))
}

async fn take_turn(service: &Service, agent: &str, url: &str, turn_wait_ms: u64) -> Value {
    let request = json!({"agent": agent, "urls": [url], "turn_wait_ms": turn_wait_ms});
    let decision = service.results("/v1/permits", request).await[0].take();
    assert_ne!(decision["reason"], "store_unavailable");
    decision
}

/// Visits a URL again and again, each time for `visit_ms`, and returns when each visit began.
async fn crawl(
    service: &Service,
    agent: &str,
    url: &str,
    turn_wait_ms: u64,
    visit_ms: u64,
    end: Instant,
) -> Vec<Instant> {
    let mut visits = Vec::new();
    while Instant::now() < end {
        let decision = take_turn(service, agent, url, turn_wait_ms).await;
        if decision["allowed"] == true {
            visits.extend(Some(Instant::now()).filter(|&now| now < end));
            if visit_ms > 0 {
                sleep(visit_ms).await;
            }
            service.release(json!([{"permit": decision["permit"], "status": 200}])).await;
        } else {
            sleep(decision["retry_after_ms"].as_u64().unwrap()).await;
        }
    }
    visits
}

async fn replica(database: &Arc<Database>, port: u16, round_trip_us: u64) -> (Service, Distance) {
    let distance = Distance::to(port, Duration::from_micros(round_trip_us));
    let url = database.url_via(distance.port) + "?sslmode=disable";
    (Service::on(database.clone(), &[("database_url", &url)]).await, distance)
}

pub async fn run() {
    let database = Arc::new(Database::postgres().await);
    let port = database.url.port().unwrap();
    let (near, _) = replica(&database, port, 250).await;
    let (far, _) = replica(&database, port, 1000).await;
    one_page_of_a_busy_host(&near, &far).await;
    shares(&near, &far).await;
    beside_a_busy_host(&near, &far).await;
    delay_for_one_agent(&near, &far).await;
    agreed_rate(&near, &far).await;
    let bouncer = std::env::var("ROBOTSD_TEST_PGBOUNCER_PORT").unwrap().parse().unwrap();
    for (route, port) in [("direct", port), ("through PgBouncer", bouncer)] {
        let (service, distance) = replica(&database, port, 0).await;
        let site = site("0");
        crawl(&service, AGENT, &site.origin, 1000, 0, Instant::now() + Duration::from_millis(200)).await;
        let before = distance.pacing_trips();
        for _ in 0..200 {
            let decision = take_turn(&service, AGENT, &site.origin, 1000).await;
            service.release(json!([{"permit": decision["permit"]}])).await;
        }
        let trips = (distance.pacing_trips() - before) as f64 / 200.0;
        assert!(trips > 0.0, "the relay did not recognise the pacing connection");
        println!("round trips for a permit and its release, {route}: {trips:.2}");
    }
}

async fn one_page_of_a_busy_host(near: &Service, far: &Service) {
    let site = site("1");
    let end = Instant::now() + LENGTH;
    let pollers = join_all((0..4).map(|_| crawl(near, AGENT, &site.origin, 0, 10, end)));
    let one_page = async {
        sleep(1500).await;
        let began = Instant::now();
        let decision = take_turn(far, AGENT, &site.origin, 30_000).await;
        assert_eq!(decision["allowed"], true);
        let waited = began.elapsed();
        far.release(json!([{"permit": decision["permit"]}])).await;
        waited
    };
    println!("one page of a host that four others poll at 1 s: one call, {:.2?}", tokio::join!(pollers, one_page).1);
}

async fn shares(near: &Service, far: &Service) {
    for delay in ["0.1", "0"] {
        let site = site(delay);
        let end = Instant::now() + LENGTH;
        let urls: Vec<_> = (0..5).map(|number| site.other_host(number, "/")).collect();
        let share = async |service| {
            let visits = join_all(urls.iter().map(|url| crawl(service, AGENT, url, 10_000, 0, end))).await;
            visits.iter().map(Vec::len).sum::<usize>()
        };
        let (near, far) = tokio::join!(share(near), share(far));
        println!("five hosts at {delay} s, replicas 0.25 ms and 1 ms from Postgres: {near} to {far} grants");
    }
}

/// The times of single permits, each for a host of its own, until `end`.
async fn single_permits(service: &Service, site: &Site, end: Instant) -> Vec<Duration> {
    let mut times = Vec::new();
    while Instant::now() < end {
        let url = site.other_host(times.len() % 200, "/");
        let began = Instant::now();
        let decision = &service.results("/v1/permits", json!({"urls": [url], "lease_ms": 0})).await[0];
        times.push(began.elapsed());
        assert_eq!(decision["allowed"], true, "{decision}");
        sleep(5).await;
    }
    times.sort();
    times
}

async fn quiet_hosts(service: &Service) -> Site {
    let quiet = site("0");
    service.check_all(&(0..200).map(|number| quiet.other_host(number, "/")).collect::<Vec<_>>()).await;
    quiet
}

fn summary(times: &[Duration]) -> String {
    let [median, p99] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    format!("median {median:.1?}, p99 {p99:.1?}, worst {:.1?}", times[times.len() - 1])
}

async fn beside_a_busy_host(near: &Service, far: &Service) {
    let busy = site("0");
    let quiet = quiet_hosts(far).await;
    let idle = single_permits(far, &quiet, Instant::now() + LENGTH / 2).await;
    let end = Instant::now() + LENGTH;
    let crowd = join_all((0..16).map(|number| crawl([near, far][number % 2], AGENT, &busy.origin, 10_000, 0, end)));
    let (visits, loaded) = tokio::join!(crowd, single_permits(far, &quiet, end));
    let rate = visits.iter().map(Vec::len).sum::<usize>() as f64 / LENGTH.as_secs_f64();
    println!(
        "a permit when idle: {}; beside a host with {rate:.0} permits a second: {}",
        summary(&idle),
        summary(&loaded)
    );
}

async fn delay_for_one_agent(near: &Service, far: &Service) {
    let site = site("0.1");
    near.add_override(json!({"host": site.host, "action": "delay", "delay_ms": 2000, "agent": "SlowBot"})).await;
    let end = Instant::now() + 2 * LENGTH;
    let (slow, other) = tokio::join!(
        crawl(near, "SlowBot", &site.origin, 10_000, 0, end),
        crawl(far, AGENT, &site.origin, 10_000, 0, end)
    );
    println!(
        "10 s of a host at 0.1 s: {} permits for an agent with a 2 s override, {} for another",
        slow.len(),
        other.len()
    );
}

async fn agreed_rate(near: &Service, far: &Service) {
    let site = site("5");
    near.add_override(json!({"host": site.host, "action": "rate", "per_second": 50, "concurrency": 16})).await;
    sleep(1000).await;
    let end = Instant::now() + LENGTH;
    let callers = (0..24).map(|number| crawl([near, far][number % 2], AGENT, &site.origin, 10_000, 200, end));
    let count: usize = join_all(callers).await.iter().map(Vec::len).sum();
    println!(
        "an agreed 50 a second at 200 ms each, on two replicas: {:.1} a second",
        count as f64 / LENGTH.as_secs_f64()
    );
}

/// Single permits while eight callers each send 10,000 hosts again and again. It runs on either database.
pub async fn beside_large_batches() {
    let service = Service::start(&[]).await;
    let large = site("0");
    let quiet = quiet_hosts(&service).await;
    load::send_all(&service.url, &load::once_each(large.forget(), "/v1/check", 0..10_000), 4, "").await;
    let urls: Vec<_> = (0..10_000).map(|number| large.other_host(number, "/")).collect();
    let request = load::post("/v1/permits", &json!({"agent": AGENT, "urls": urls, "lease_ms": 0}));
    let idle = single_permits(&service, &quiet, Instant::now() + LENGTH / 2).await;

    let end = Instant::now() + LENGTH;
    let granted = Cell::new(0);
    let caller = async |_| {
        let mut connection = load::Connection::to(&service.url).await;
        while Instant::now() < end {
            let answer = connection.call(&request).await;
            granted.update(|count| count + load::count(answer, "\"permit\""));
            assert_eq!(load::count(answer, "store_unavailable"), 0);
        }
    };
    let (_, loaded) = tokio::join!(join_all((0..8).map(caller)), single_permits(&service, &quiet, end));
    println!(
        "a permit when idle: {}; beside eight callers of 10,000 hosts ({} permits): {}",
        summary(&idle),
        granted.get(),
        summary(&loaded)
    );
}
