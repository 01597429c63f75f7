//! A year of hourly records of 500 origins, as 0.1.0 stored them: the upgrade, rare records, and pruning.

use std::cell::Cell;
use std::time::{Duration, Instant};

use robotsd::base::digest::Digest;
use robotsd::base::time::{HOUR, Moment};
use serde_json::json;

use crate::load::{self, latencies};
use crate::support::{Database, Service, Site, sleep};

const ORIGINS: i64 = 500;
/// A debug build only shows that the trial runs.
const HOURS: i64 = if cfg!(debug_assertions) { 400 } else { 365 * 24 };
const DUE_HOURS: i64 = 120;
/// Past the ids in the release's dump.
const FIRST_ID: i64 = 1000;

pub async fn run() {
    let database = Database::new().await;
    let dump = format!("{}/tests/releases/0.1.0/{}.sql", env!("CARGO_MANIFEST_DIR"), database.url.scheme());
    database.execute(&std::fs::read_to_string(dump).unwrap()).await;
    fill(&database).await;

    let mut service = Service::stopped(database.into(), &[("default_delay", "0s")]);
    let started = Instant::now();
    service.restart().await;
    println!("history: {} records of 0.1.0 were upgraded in {:.1?}", ORIGINS * HOURS, started.elapsed());
    rare_records(&service).await;
    pruning(&mut service).await;
}

/// Each origin gets a new response every day. The oldest record of all is the only blocked one.
async fn fill(database: &Database) {
    let file = |number: i64| {
        let origin = format!("https://www.site{number}.localhost");
        let key = i64::from_be_bytes(*Digest::of(origin.as_bytes()).0.first_chunk().unwrap());
        format!("({number}, '{origin}', {key})")
    };
    let files = (0..ORIGINS).map(file).collect::<Vec<_>>().join(", ");
    let with = format!(
        "WITH RECURSIVE hours (h) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT h + 1 FROM hours WHERE h + 1 < {HOURS}),
         files (n, resource, file_key) AS (VALUES {files})"
    );
    let start = (Moment::now() - (HOURS - 1) * HOUR).0;
    let last_id = FIRST_ID + ORIGINS * HOURS;
    let next_ids = match database.is_postgres() {
        true => format!("SELECT setval('fetch_ids', {last_id})"),
        false => format!("UPDATE counters SET value = {last_id} WHERE name = 'fetch_ids'"),
    };
    let script = format!(
        "DELETE FROM fetches;
         {with} INSERT INTO responses (id, truncated, resource, details)
         SELECT {FIRST_ID} + h * {ORIGINS} + n, 0, resource, '{{}}' FROM hours CROSS JOIN files WHERE h % 24 = 0;
         {with} INSERT INTO fetches (id, file_key, fetched_at, expires_at, response_id, duration_ms, outcome, superseded)
         SELECT {FIRST_ID} + h * {ORIGINS} + n, file_key, {start} + h * {HOUR} + n, {start} + (h + 1) * {HOUR},
                {FIRST_ID} + (h - h % 24) * {ORIGINS} + n, 50, CASE WHEN h + n = 0 THEN 6 ELSE 3 END, 0
         FROM hours CROSS JOIN files;
         {next_ids}"
    );
    database.execute(&script).await;
}

async fn rare_records(service: &Service) {
    let median = async |query: &[(&str, &str)]| {
        let items = service.get("/v1/fetches", query).await.json()["items"].take();
        assert!(items[0].is_object(), "nothing was found for {query:?}");
        latencies(&service.url, &load::get("/v1/fetches", query), 0, |done| done < 21).await[10]
    };
    let newest = median(&[]).await;
    for query in [("outcome", "blocked"), ("host", "site77.localhost")] {
        let ratio = median(&[query]).await.div_duration_f64(newest);
        println!("history: {}={} takes {ratio:.2}x the {newest:.1?} of the newest page", query.0, query.1);
        assert!(ratio < 5.0);
    }
}

async fn pruning(service: &mut Service) {
    let site = Site::new("");
    service.check(&site.origin).await;
    // Of each origin, one more record is older than this, and stays as the one in force.
    let retention = (HOURS - 1 - DUE_HOURS) * 60 - 30;
    service.settings.insert("retention".into(), format!("{retention}min"));
    let restarted = Instant::now();
    service.restart().await;
    let start_up = restarted.elapsed();

    let started = Instant::now();
    let is_pruning = Cell::new(true);
    let due = format!("SELECT count(*) FROM fetches WHERE id < {}", FIRST_ID + ORIGINS * DUE_HOURS);
    let prune = async {
        while service.database.number(&due).await > 0 && started.elapsed() < Duration::from_secs(40) {
            sleep(200).await;
        }
        is_pruning.set(false);
        started.elapsed()
    };
    let permit = load::post("/v1/permits", &json!({"agent": "OwlBot", "urls": [site.origin], "lease_ms": 0}));
    let (took, waits) = tokio::join!(prune, latencies(&service.url, &permit, 5, |_| is_pruning.get()));
    let slowest = *waits.last().unwrap();
    println!(
        "history: after a start of {start_up:.1?}, {} due records went in {took:.1?}; the slowest of {} permits took {slowest:.0?}",
        ORIGINS * DUE_HOURS,
        waits.len()
    );
    let left = service.database.number("SELECT count(*) FROM fetches").await;
    assert_eq!(left, ORIGINS * (HOURS - DUE_HOURS) + 1);
    assert_eq!(service.metric("store_failures_total").await, 0);
    assert!(took < Duration::from_secs(15) && slowest < Duration::from_millis(250));
}
