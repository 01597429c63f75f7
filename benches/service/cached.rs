//! Answers from memory, per second of the server's CPU.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::load::{self, cpu, latencies, send_all};
use crate::peers::Peers;
use crate::support::{Reply, Service, Site, eventually};
use crate::workload::{AGENT, Sample};

/// A server's URL and process.
type Server<'a> = (&'a str, u32);

/// The CPU microseconds per request of each server: the median of seven rounds, taken in turns.
async fn costs<const N: usize>(servers: [(Server<'_>, &[Vec<u8>]); N], connections: usize) -> [f64; N] {
    let mut rounds = [(); N].map(|()| Vec::new());
    for _ in 0..7 {
        for (((url, pid), requests), rounds) in servers.iter().zip(&mut rounds) {
            let before = cpu(*pid);
            let (_, deferred) = send_all(url, requests, connections, "\"defer\"").await;
            assert_eq!(deferred, 0);
            rounds.push(cpu(*pid).saturating_sub(before).as_secs_f64() * 1e6 / requests.len() as f64);
        }
    }
    rounds.map(|mut rounds| *rounds.select_nth_unstable_by(3, f64::total_cmp).1)
}

pub async fn run(samples: &'static [Sample]) {
    let site = load::web(samples);
    let (service, peers) =
        (Service::start(&[("workers", "1"), ("fetch_timeout", "60s")]).await, Peers::start(&site.other_host(0, "")));
    send_all(&service.url, &load::once_each(&site, "/v1/check", 0..samples.len()), 1, "").await;
    let (ours, theirs) = ((&*service.url, service.pid()), (&*peers.url, peers.process.id()));
    let mut urls: Vec<_> = samples
        .iter()
        .enumerate()
        .flat_map(|(number, one)| one.paths.iter().map(move |path| (number, path)))
        .map(|(number, path)| site.other_host(number, path))
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut urls);

    let batches =
        |size: usize| urls.chunks_exact(size).take(5000).map(|urls| load::batch("/v1/check", urls)).collect::<Vec<_>>();
    for size in [1000, 10] {
        let requests = batches(size);
        let [own, plain] = costs([(ours, &requests), (theirs, &requests)], 4).await;
        println!(
            "batches of {size}: {:.0} URLs per CPU second, {:.1}x the plain build",
            size as f64 * 1e6 / own,
            plain / own
        );
    }
    let single = |path| urls.iter().map(|url| load::get(path, &[("url", url), ("agent", AGENT)])).collect::<Vec<_>>();
    let (singles, constants) = (single("/v1/check"), single("/constant"));
    for connections in [32, 1] {
        let some = ..singles.len().min(connections * 10_000);
        let servers = [(ours, &singles[some]), (theirs, &singles[some]), (theirs, &constants[some])];
        let [own, empty, constant] = costs(servers, connections).await;
        println!(
            "single check over {connections} connections: {own:.2} µs of CPU, {:.2}x an empty handler, {:.2}x one with a constant body",
            own / empty,
            own / constant
        );
    }

    let files = || samples.iter().enumerate().map(|(number, one)| (number, one, String::from_utf8_lossy(&one.robots)));
    let evaluations = files().map(|(number, one, text)| {
        let urls: Vec<_> = one.paths.iter().map(|path| site.other_host(number, path)).collect();
        load::post("/v1/evaluate", &json!({"robots_txt": text, "agent": AGENT, "urls": urls}))
    });
    let parsed = files().map(|(number, ..)| load::get("/v1/robots", &[("url", &site.other_host(number, ""))]));
    let lints = files().map(|(.., text)| load::post("/v1/lint", &json!({"robots_txt": text})));
    let others: [(_, Vec<_>); 3] = [
        ("evaluate, a file with its URLs", evaluations.collect()),
        ("robots", parsed.collect()),
        ("lint", lints.collect()),
    ];
    for (title, requests) in others {
        println!("{title}: {:.0} µs of CPU", costs([(ours, &requests)], 4).await[0]);
    }

    while_sites_stall(&service, &singles[0]).await;
    let mut with_overrides = Vec::new();
    for hosts in [0..1, 1..100_000] {
        let drafts: Vec<_> = hosts
            .map(|number| json!({"host": format!("banned{number}.localhost"), "action": "deny", "note": "list"}))
            .collect();
        let began = Instant::now();
        service.post("/v1/overrides/bulk", json!({"overrides": drafts})).await.json();
        with_overrides.push((began.elapsed(), costs([(ours, &batches(1000))], 4).await[0]));
    }
    let [(_, one), (loading, many)] = with_overrides[..] else { unreachable!() };
    println!("100,000 overrides: loaded in {loading:.1?}; a check costs {:.2}x as much as with one", many / one);
}

async fn while_sites_stall(service: &Service, request: &[u8]) {
    let tail = async || -> Duration { latencies(&service.url, request, 0, |done| done < 20_000).await[19_800] };
    let idle = tail().await;
    let slow = Site::new(Reply::endless("HTTP/1.1 200 OK\r\n\r\n", "#", 250));
    let urls: Vec<_> = (0..500).map(|number| slow.other_host(number, "/")).collect();
    service.results("/v1/check", json!({"urls": urls, "wait_ms": 0})).await;
    eventually("500 fetches", async || slow.hits() == 500).await;
    let busy = tail().await;
    println!(
        "99th percentile with 500 slow fetches in flight: {busy:.0?}, {:.2}x the idle one",
        busy.div_duration_f64(idle)
    );
}
