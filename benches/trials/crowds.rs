//! What hung sites and impatient or idle callers do to everybody else, under default settings.

use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::load::{self, Connection, memory};
use crate::support::{Database, RULES, Reply, Service, Site, eventually, sleep};
use crate::workload::AGENT;

const BATCH: usize = 10_000;

/// A debug build only shows that the trial runs.
const ORIGINS: usize = if cfg!(debug_assertions) { 2000 } else { BATCH };

/// An answer that comes later than the default fetch timeout.
fn hang() -> Reply {
    Reply::ok("").after(17_000)
}

fn urls(site: &Site, numbers: Range<usize>) -> Vec<String> {
    numbers.map(|number| site.other_host(number, "/cart")).collect()
}

async fn start_fetching(service: &Service, urls: Vec<String>) {
    service.results("/v1/check", json!({"urls": urls, "wait_ms": 0})).await;
}

/// How long it takes to get an answer by the rules of a site.
async fn time_check(service: &Service, site: &Site) -> Duration {
    let started = Instant::now();
    assert_eq!(service.check(&site.url("/cart")).await["reason"], "rule");
    started.elapsed()
}

/// 20 callers each send 10,000 new origins that hang, give up after 2 s and send them again, for 16 s.
pub async fn resending_callers() {
    let site = Site::new(hang());
    let service = Service::start(&[("cache_size", "64MiB")]).await;
    let requests: Vec<_> = (0..20)
        .map(|caller| load::batch("/v1/check", &urls(site.forget(), caller * ORIGINS..(caller + 1) * ORIGINS)))
        .collect();
    let started = Instant::now();
    let caller = async |request: &Vec<u8>| {
        let mut answered = 0;
        while started.elapsed() < Duration::from_secs(16) {
            let next_call = tokio::time::Instant::now() + Duration::from_secs(2);
            let mut connection = Connection::to(&service.url).await;
            if tokio::time::timeout_at(next_call, connection.call(request)).await.is_ok() {
                answered += 1;
            }
            drop(connection);
            tokio::time::sleep_until(next_call).await;
        }
        answered
    };
    let answered: usize = join_all(requests.iter().map(caller)).await.into_iter().sum();
    let hung_up = Instant::now();
    eventually("no call waits", async || service.metric("waiting_bytes").await == 0).await;
    let peak = memory(service.pid(), "VmHWM") >> 10;
    println!(
        "20 callers that resend {ORIGINS} origins: at most {peak} MiB; {answered} calls were answered within their 2 s; the others held nothing {:.0?} after the end",
        hung_up.elapsed()
    );
    // The manual's sizing rule gives a little more than this for these settings.
    assert!(peak < 768);
}

/// 10,000 new origins, first all healthy and then with every fifth hanging.
pub async fn hanging_origins() {
    let all_healthy = healthy_rate(None).await;
    let with_hung = healthy_rate(Some(5)).await;
    let kept = with_hung.per_second / all_healthy.per_second;
    println!(
        "a fifth of {ORIGINS} origins hang: {:.0} healthy ones a second against {:.0} ({kept:.2}x); another caller's new origin waited {:.0?} at worst",
        with_hung.per_second, all_healthy.per_second, with_hung.longest_wait
    );
    assert!(kept >= 0.5 && with_hung.longest_wait < Duration::from_secs(2));
}

struct HealthyRate {
    per_second: f64,
    longest_wait: Duration,
}

/// The rate at which a batch's healthy origins are recorded, while another caller asks about new origins one by one.
async fn healthy_rate(hung_every: Option<usize>) -> HealthyRate {
    let hangs = move |number: usize| hung_every.is_some_and(|every| number.is_multiple_of(every));
    let site = Site::new("");
    site.forget()
        .behave("/robots.txt", move |request| if hangs(Site::host_number(request)) { hang() } else { RULES.into() });
    let healthy = (0..ORIGINS).filter(|&number| !hangs(number)).count() as u64;
    let service = Service::start(&[]).await;

    let started = Instant::now();
    start_fetching(&service, urls(&site, 0..ORIGINS)).await;
    let mut waits = Vec::new();
    while service.metric("fetches_total{outcome=\"fetched\"").await < healthy + waits.len() as u64 {
        assert!(started.elapsed() < Duration::from_secs(120), "the healthy origins were never all fetched");
        waits.push(time_check(&service, &Site::new(RULES)).await);
        sleep(50).await;
    }
    let per_second = healthy as f64 / started.elapsed().as_secs_f64();
    HealthyRate { per_second, longest_wait: waits.into_iter().max().unwrap() }
}

/// 2,000 sites redirect to one host that hangs.
pub async fn redirects_to_a_hung_host() {
    let hung = Site::new(hang());
    let parked = Site::new(Reply::redirect(&hung.url("/robots.txt")));
    let service = Service::start(&[]).await;
    start_fetching(&service, urls(&parked, 0..2000)).await;
    eventually("every redirect", async || parked.hits() == 2000).await;
    let wait = time_check(&service, &Site::new(RULES)).await;
    println!("2,000 sites redirect to a hung host: it held {} fetches; a new origin waited {wait:.0?}", hung.hits());
    assert!(hung.hits() <= 24 && wait < Duration::from_secs(2));
}

/// 40,000 origins that hang overfill the queue of first fetches.
pub async fn full_queue() {
    let hung = Site::new(hang());
    let [stored, expired] = [(); 2].map(|()| Site::new(RULES));
    let mut service = Service::start(&[]).await;
    service.check(&expired.origin).await;
    service.database.execute("UPDATE fetches SET expires_at = fetched_at").await;
    service.check(&stored.origin).await;
    service.restart().await;

    for batch in 0..4 {
        start_fetching(&service, urls(hung.forget(), batch * BATCH..(batch + 1) * BATCH)).await;
    }
    let stored = time_check(&service, &stored).await;
    let expired = time_check(&service, &expired).await;
    let new = time_check(&service, &Site::new(RULES)).await;
    let refused = service.results("/v1/check", json!({"urls": urls(&hung, 50_000..50_100), "wait_ms": 5000})).await;
    assert_eq!(refused[99]["reason"], "overloaded", "the queue was not full");
    println!(
        "the queue is full: a stored origin waited {stored:.0?}, an expired one {expired:.0?}, and a single new one {new:.0?}"
    );
    assert!(stored.max(expired).max(new) < Duration::from_secs(2));
}

/// Under a limit of 1,024 open files: 400 idle connections, 400 silent ones, and an answer of 11 MB left unread.
pub async fn idle_clients() {
    let mut service = Service::stopped(Database::new().await.into(), &[]);
    service.launch(service.command_with_open_files(1024)).await;
    let address = service.url["http://".len()..].parse().unwrap();
    let health_check = async || {
        let started = Instant::now();
        let mut connection = Connection::to(&service.url).await;
        connection.call(&load::get("/healthz", &[])).await;
        (connection, started.elapsed())
    };

    let mut idle = Vec::new();
    for _ in 0..400 {
        idle.push(health_check().await);
    }
    let (_, beside_idle) = health_check().await;
    drop(idle);
    let silent = join_all((0..400).map(|_| TcpStream::connect(address))).await;
    let (_, beside_silent) = health_check().await;
    drop(silent);

    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut unread = socket.connect(address).await.unwrap();
    let robots_txt = format!("User-agent: *\nDisallow: /{}", "*".repeat(1000));
    let body = json!({"agent": AGENT, "robots_txt": robots_txt, "urls": vec!["http://a.localhost/"; 10_000]});
    unread.write_all(&load::post("/v1/evaluate", &body)).await.unwrap();
    unread.read_u8().await.unwrap();
    let started = Instant::now();
    assert!(service.metric("message_bytes").await > 10_000_000);
    while service.metric("message_bytes").await > 0 && started.elapsed() < Duration::from_secs(45) {
        sleep(250).await;
    }
    let held = started.elapsed();
    println!(
        "under 1,024 files, /healthz took {beside_idle:.0?} beside 400 idle connections and {beside_silent:.1?} beside 400 silent ones; an unread answer held its memory for {held:.0?}"
    );
    assert!(beside_idle < Duration::from_secs(1) && beside_silent < Duration::from_secs(7));
    assert!(held < Duration::from_secs(45));
}
