//! The cost of reading a history as it grows tenfold, and its size.
//!
//! 10,000 origins are fetched daily through the store's own write path. Each day 1% of them change and 2% fail.

use std::time::Duration;

use robotsd::base::digest::Digest;
use robotsd::base::time::{DAY, Moment};
use robotsd::model::record::{Cause, Details, FetchRecord, Outcome, ResponseSnapshot, Version};
use robotsd::model::resource::Resource;
use robotsd::store::{CompressedBody, Event, NewFetch, Store};
use serde_json::json;

use crate::load::{self, latencies};
use crate::support::{Database, Service};
use crate::workload::{AGENT, Sample};

const ORIGINS: usize = 10_000;

fn origin(number: usize) -> String {
    format!("https://www.site{number}.localhost")
}

/// The fetch that follows `last`, the origin's last definite one.
fn next_fetch(
    number: usize,
    sample: &Sample,
    last: Option<&FetchRecord>,
    at: Moment,
    random: &mut fastrand::Rng,
) -> NewFetch {
    let resource = Resource::named(&origin(number));
    let mut details = Details {
        user_agent: "Mozilla/5.0 (compatible; ExampleBot/1.0; +https://example.com/bot)".into(),
        ..Details::default()
    };
    let mut fetch = FetchRecord {
        id: 0,
        resource: resource.clone(),
        at,
        expires_at: at + DAY,
        outcome: Outcome::Fetched,
        cause: None,
        status: Some(200),
        address: Some(format!("203.0.113.{}", number % 250)),
        duration: random.i64(20..900),
        failing_since: None,
        basis_id: None,
        superseded: false,
        response_id: 0,
        response: ResponseSnapshot::new(None, &details),
    };
    let mut body = None;
    let mut event = None;
    match (last, random.u8(..100)) {
        (Some(last), 3..) => {
            fetch.outcome = Outcome::NotModified;
            fetch.status = Some(304);
            fetch.response_id = last.response_id;
            fetch.response = last.response.clone();
        }
        (Some(last), 1..) => {
            fetch.outcome = Outcome::Unreachable;
            fetch.status = Some(503);
            fetch.cause = Some(Cause::Status);
            fetch.failing_since = Some(at);
            fetch.basis_id = Some(last.id);
            event = Some(Event::ReachChanged);
        }
        _ => {
            let file = [&sample.robots[..], format!("\nDisallow: /{}\n", random.u64(..)).as_bytes()].concat();
            let etag = format!("\"{:x}\"", random.u64(..));
            let headers = [
                ("content-type", "text/plain; charset=utf-8"),
                ("etag", &etag),
                ("last-modified", "Tue, 03 Mar 2026 09:00:00 GMT"),
            ];
            details.headers = headers.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
            fetch.response =
                ResponseSnapshot::new(Some(Version { sha256: Digest::of(&file), truncated: false }), &details);
            body = Some(CompressedBody::new(&file));
            event = last.map(|_| Event::RulesChanged);
        }
    }
    NewFetch { claim: None, fetch, body, event, is_backdated: false }
}

/// The bytes of some tables with their indexes.
async fn size(database: &Database, tables: &str) -> f64 {
    let query = match database.is_postgres() {
        true => format!("SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relname IN ({tables})"),
        false => format!("SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name IN ({tables})"),
    };
    database.number(&query).await as f64
}

async fn read_costs(service: &Service, samples: &[Sample], start: Moment, days: i64) -> Vec<(&'static str, Duration)> {
    let mut random = fastrand::Rng::with_seed(2);
    let visit = |_| {
        let number = random.usize(..ORIGINS);
        let path = random.choice(&samples[number % samples.len()].paths).unwrap();
        json!({"url": format!("{}{path}", origin(number)), "at": start + random.i64(DAY..days * DAY)})
    };
    let middle = (start + days * DAY / 2).to_string();
    let requests = [
        ("an origin's last 10 records", load::get("/v1/fetches", &[("url", &origin(77)), ("limit", "10")])),
        ("a host's last 10 records", load::get("/v1/fetches", &[("host", "site77.localhost"), ("limit", "10")])),
        ("a page of 100 records", load::get("/v1/fetches", &[("until", &middle)])),
        (
            "an audit of 1,000 visits",
            load::post("/v1/audits", &json!({"agent": AGENT, "visits": (0..1000).map(visit).collect::<Vec<_>>()})),
        ),
    ];
    let mut costs = Vec::new();
    for (title, request) in requests {
        costs.push((title, latencies(&service.url, &request, 0, |done| done < 41).await[20]));
    }
    costs
}

pub async fn run(samples: &'static [Sample]) {
    let mut service = Service::stopped(Database::new().await.into(), &[]);
    let database = &service.database.clone();
    let url = database.url.as_str().parse().unwrap();
    let start = Moment::now() - 101 * DAY;
    let mut random = fastrand::Rng::with_seed(1);
    let mut last = vec![None; ORIGINS];
    let mut measured = Vec::new();
    let mut first_day = 0.0;
    let sizes = async || (size(database, "'fetches', 'responses', 'changes'").await, size(database, "'bodies'").await);
    for day in 0..100 {
        let store = Store::open(&url, &mut Default::default()).await.unwrap();
        for first in (0..ORIGINS).step_by(1000) {
            let at = |number: usize| start + day * DAY + number as i64 * 8000;
            let new = (first..first + 1000)
                .map(|n| next_fetch(n, &samples[n % samples.len()], last[n].as_ref(), at(n), &mut random));
            let new = new.collect();
            for (number, fetch) in
                (first..).zip(store.record(new).await.unwrap()).filter(|(_, fetch)| fetch.answer().is_some())
            {
                last[number] = Some(fetch);
            }
        }
        // A SQLite file has one user at a time.
        store.close().await;
        drop(store);
        match day + 1 {
            1 => first_day = <[f64; 2]>::from(sizes().await).iter().sum::<f64>() / ORIGINS as f64,
            days @ (10 | 100) => {
                service.restart().await;
                measured.push(read_costs(&service, samples, start, days).await);
                service.kill();
            }
            _ => {}
        }
    }
    for ((title, small), (_, large)) in measured[0].iter().zip(&measured[1]) {
        println!(
            "{title}: {large:.1?} at 1,000,000 records, {:.2}x as long as at 100,000",
            large.div_duration_f64(*small)
        );
    }
    let (records, files) = sizes().await;
    let each_day = ((records + files) / ORIGINS as f64 - first_day) / 99.0;
    println!(
        "storage: {:.0} bytes a record without files; {first_day:.0} for a new origin, then {each_day:.0} a day with its changed files; {:.2} TB a year for 10 million origins",
        records / 1e6,
        (first_day + 364.0 * each_day) * 1e7 / 1e12
    );
}
