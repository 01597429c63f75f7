//! What bad sites, costly files and large requests do to everybody else.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::{Args, FromArgMatches};
use futures_util::future::join_all;
use robotsd::fetch::LookupError;
use robotsd::server::settings::Settings;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::load::{self, latencies, memory};
use crate::support::{Database, RULES, Reply, Service, Site, gzip_at, sleep};
use crate::workload::AGENT;

/// Runs `trouble` while a bystander asks about a cached origin every 2 ms, and returns the bystander's waits.
async fn beside(service: &Service, trouble: impl Future<Output = ()>) -> Vec<Duration> {
    let site = Site::new(RULES);
    service.check(&site.origin).await;
    let (url, request) = (service.url.clone(), load::get("/v1/check", &[("url", &site.origin), ("agent", AGENT)]));
    let (stop, stopped) = tokio::sync::watch::channel(());
    let bystander = tokio::spawn(async move { latencies(&url, &request, 2, |_| stopped.has_changed().is_ok()).await });
    sleep(20).await;
    trouble.await;
    drop(stop);
    bystander.await.unwrap()
}

fn open_files(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

pub async fn sites() {
    let gzip = |bytes: &[u8]| gzip_at(flate2::Compression::best(), bytes);
    let file = b"User-agent: *\nDisallow: /\n";
    // A header of ten bytes, then empty blocks, four to five bytes, which take time and give nothing.
    let padded = [&gzip(file)[..10], &[0x02, 0x08, 0x20, 0x80, 0x00].repeat(400_000), &gzip(file)[10..]].concat();
    let closed = "HTTP/1.1 200 OK\r\n\r\nUser-agent: *\nDisallow: /\n";
    let tricks = [
        Reply::endless(closed, "#", 300),
        Reply::endless(closed, [b'#'; 1 << 16], 0),
        Reply::ok(gzip(&[&file[..], &vec![b'#'; 100 << 20]].concat())).header("Content-Encoding", "gzip"),
        Reply::ok(gzip(&padded)).header("Content-Encoding", "gzip, gzip"),
        Reply::endless("HTTP/1.1 200 OK\r\nX: ", [b'a'; 1 << 16], 0),
        Reply::redirect("/robots.txt"),
        Reply::redirect("gopher://a.localhost/"),
        Reply::ok("").after(10_000),
    ];
    let site = Site::new("");
    site.forget().behave("/robots.txt", move |request| tricks[Site::host_number(request) % tricks.len()].clone());

    let service = under_few_files(false).await;
    let urls: Vec<_> = (0..10_000).map(|number| site.other_host(number, "/")).collect();
    settle(&service, "hostile origins", urls).await;
}

/// Names whose look-up takes 10 s, which is how long glibc waits for a server that never answers.
pub async fn hung_names() {
    let urls = (0..10_000).map(|number| format!("http://n{number}.test/")).collect();
    let service = under_few_files(true).await;
    settle(&service, "names that hang", urls).await;
    assert_eq!(service.check(&Site::new(RULES).url("/cart")).await["reason"], "rule");
}

/// Plays the service, with a resolver that holds a thread and a socket as the system's does, but asks nobody.
pub fn serve_with_hung_resolver() {
    let settings = Settings::from_arg_matches(&Settings::augment_args(clap::Command::new("")).get_matches_from([""]));
    let lookup = |_: &str| {
        let _socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        std::thread::sleep(Duration::from_secs(10));
        Err(LookupError::Failed("no answer".into()))
    };
    robotsd::server::serve(&settings.unwrap(), Arc::new(lookup)).unwrap();
}

async fn under_few_files(resolver_hangs: bool) -> Service {
    let mut service = Service::stopped(Database::new().await.into(), &[("fetch_timeout", "2s")]);
    let limited = match resolver_hangs {
        true => service.in_place_of_program(&std::env::current_exe().unwrap(), 1024),
        false => service.command_with_open_files(1024),
    };
    service.launch(limited).await;
    service
}

/// Asks about `urls` at once, none of which may be allowed, and watches files, memory and a bystander.
async fn settle(service: &Service, title: &str, urls: Vec<String>) {
    let most_files = Cell::new(0);
    let watch = async {
        loop {
            most_files.set(most_files.get().max(open_files(service.pid())));
            sleep(50).await;
        }
    };
    let ask = async {
        let decisions = service.results("/v1/check", json!({"urls": urls, "wait_ms": 300_000})).await;
        let is_settled = |decision: &Value| {
            matches!(decision["reason"].as_str(), Some("rule" | "unreachable")) && decision["allowed"] == false
        };
        assert_eq!(decisions.as_array().unwrap().iter().find(|decision| !is_settled(decision)), None);
    };
    let started = Instant::now();
    let waits = beside(service, async {
        tokio::select! { () = ask => {}, () = watch => {} }
    })
    .await;
    let peak = memory(service.pid(), "VmHWM") >> 10;
    println!(
        "10,000 {title} under 1,024 files: settled in {:.0?}, at most {} files and {peak} MiB; cached answers {:.1?} at the 99th percentile, {:.0?} at worst",
        started.elapsed(),
        most_files.get(),
        waits[waits.len() * 99 / 100],
        waits[waits.len() - 1]
    );
    assert!(most_files.get() < 512 && peak < 1024);
}

pub async fn costly_files() {
    let file = |seed: usize| {
        (0..70_000).fold("User-agent: *\n".to_owned(), |file, number| {
            file + &format!("Disallow: /*a*aa*aaa{:x}b\n", number * seed)
        })
    };
    let (site, service) = (Site::new(Reply::ok(file(1))), Service::start(&[("workers", "1")]).await);
    let urls = vec![site.url(&format!("/{}", "a".repeat(8 << 10))); 1500];
    service.check(&site.origin).await;
    let changed = service.refresh(&site.serve(Reply::ok(file(3))).origin).await["id"].take();
    let long_name = Site::new(Reply::ok(format!("User-agent: {AGENT}{}\nDisallow: /", "x".repeat(2_000_000))));
    let html = "<meta name=robots content='noindex, max-snippet:5'><p class=a>".repeat(240_000);
    let headers = json!([{"name": " ".repeat(1 << 20) + "x", "value": "\n".repeat(1 << 20)}]);
    let lint = |robots_txt: String| load::post("/v1/lint", &json!({"robots_txt": robots_txt}));
    for (title, request) in [
        ("check", load::batch("/v1/check", &urls)),
        ("a name of 2 MB", load::batch("/v1/check", &vec![long_name.url("/"); 10_000])),
        ("evaluate", load::post("/v1/evaluate", &json!({"robots_txt": file(1), "agent": AGENT, "urls": urls}))),
        (
            "audit",
            load::post(
                "/v1/audits",
                &json!({"agent": AGENT, "visits": vec![json!({"url": urls[0], "at": robotsd::base::time::Moment::now()}); 1500]}),
            ),
        ),
        ("lint", lint(file(1))),
        ("lint of many names", lint(format!("<a #>User-agent: {}{}", "a".repeat(1 << 20), ",!".repeat(400_000)))),
        (
            "lint of a long rule",
            lint(format!("User-agent: *\nAllow:/{}{}", "*".repeat(1 << 20), "\nAllow:/".repeat(100_000))),
        ),
        ("a long header name", load::post("/v1/pages", &json!({"agent": AGENT, "url": urls[0], "headers": headers}))),
        ("diff", load::get(&format!("/v1/fetches/{changed}/diff"), &[])),
        ("robots", load::get("/v1/robots", &[("url", &site.origin)])),
        ("pages", load::post("/v1/pages", &json!({"agent": AGENT, "url": urls[0], "html": html}))),
    ] {
        let started = Instant::now();
        let waits = beside(&service, async { _ = load::send_all(&service.url, &[request], 1, "").await }).await;
        let worst = waits[waits.len() - 1];
        println!(
            "the costliest file, {title}: took {:.1?} and delayed another site's answer by {worst:.0?} at worst",
            started.elapsed()
        );
        assert!(worst < Duration::from_millis(250));
    }
}

/// 200 clients each send 15 of 16 MiB and stall.
pub async fn large_requests() {
    let service = Service::start(&[]).await;
    let request = load::post("/v1/lint", &json!({"robots_txt": "#".repeat((16 << 20) - 100)}));
    let client = async |_| {
        let mut stream = tokio::net::TcpStream::connect(&service.url["http://".len()..]).await.unwrap();
        let (mut answer, mut sending) = stream.split();
        let send = async {
            let _ = sending.write_all(&request[..15 << 20]).await;
            std::future::pending::<()>().await;
        };
        let mut status = [0; 12];
        tokio::select! { () = send => {}, _ = answer.read_exact(&mut status) => {} }
        String::from_utf8_lossy(&status[9..]).into_owned()
    };
    let mut statuses = Vec::new();
    let waits = beside(&service, async { statuses = join_all((0..200).map(client)).await }).await;
    let (count, peak) =
        (|wanted| statuses.iter().filter(|status| *status == wanted).count(), memory(service.pid(), "VmHWM") >> 10);
    println!(
        "200 stalled requests of 16 MiB: {} refused at once, {} timed out, at most {peak} MiB; cached answers {:.0?} at worst",
        count("503"),
        count("408"),
        waits[waits.len() - 1]
    );
    assert!(count("503") + count("408") == 200 && peak < 512);
}
