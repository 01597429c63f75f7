//! The size of a permit's record, and the time of lists and reports at one and at ten million records.

use std::time::Duration;

use robotsd::base::time::{DAY, Moment};
use serde_json::{Value, json};

use crate::load;
use crate::support::{Database, Service, Site};
use crate::workload::AGENT;

const HOSTS: usize = 2000;
const PASSES: usize = 50;
const DAYS: i64 = 28;

pub async fn run() {
    let service = Service::start(&[("default_delay", "0s")]).await;
    let site = Site::new("");
    visit(&service, site.forget()).await;
    let database = &service.database;
    let count = database.number("SELECT count(*) FROM permits").await;
    let urls = database.number("SELECT CAST(sum(length(url)) AS BIGINT) FROM permits").await;
    let totals = database.number("SELECT count(*) FROM daily_totals").await;
    let print_sizes = async |state: &str| {
        let record = (size(database, "permits").await - urls) / count;
        let total = size(database, "daily_totals").await / totals;
        println!("with indexes, {state}: a record takes {record} bytes beyond its URL, a row of totals {total}");
    };
    print_sizes("as written").await;
    if database.is_postgres() {
        database.execute("VACUUM FULL").await;
        print_sizes("without dead rows").await;
    }

    let host = format!("n7-{}", site.host);
    let since = (Moment::now() - DAYS * DAY).date();
    let calls = [
        ("a host's page of permits", load::get("/v1/permits", &[("host", &host)])),
        ("the latest permits", load::get("/v1/permits", &[])),
        ("a month by host, first page", load::get("/v1/report", &[("since", &since)])),
        ("a month by agent", load::get("/v1/report", &[("since", &since), ("by", "agent")])),
        ("a month of one host", load::get("/v1/report", &[("since", &since), ("host", &host), ("by", "day")])),
    ];
    let mut medians: Vec<Vec<Duration>> = Vec::new();
    for millions in [0..1, 1..10] {
        add_history(&service, millions).await;
        let mut round = Vec::new();
        for (_, request) in &calls {
            round.push(load::latencies(&service.url, request, 0, |count| count < 101).await[50]);
        }
        medians.push(round);
    }
    for (index, (name, _)) in calls.iter().enumerate() {
        let [small, large] = [medians[0][index], medians[1][index]];
        println!("{name}: {small:.2?} at 1 million records, {large:.2?} at 10, {:.2}x", large.div_duration_f64(small));
    }
}

/// Takes and releases real permits, and waits until they are on record.
async fn visit(service: &Service, site: &Site) {
    for pass in 0..PASSES {
        let urls: Vec<_> = (0..HOSTS).map(|host| site.other_host(host, &format!("/articles/{pass}"))).collect();
        let decisions = service.results("/v1/permits", json!({"agent": AGENT, "urls": urls})).await;
        let release = |decision: &Value| json!({"permit": decision["permit"], "status": 200, "bytes": 18_342});
        service.release(decisions.as_array().unwrap().iter().map(release).collect()).await;
    }
    service.get("/v1/permits", &[]).await.json();
}

async fn size(database: &Database, table: &str) -> i64 {
    let query = if database.is_postgres() {
        format!(
            "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r' AND relname LIKE '{table}%'"
        )
    } else {
        format!("SELECT sum(pgsize) FROM dbstat WHERE name LIKE '{table}%'")
    };
    database.number(&query).await
}

/// Adds records and totals of the past month by SQL, with a thousand more hosts for each million records.
async fn add_history(service: &Service, millions: std::ops::Range<i64>) {
    let database = &service.database;
    let per_day = (millions.end - millions.start) * 1_000_000 / DAYS;
    let numbers = |first: i64, count: i64| {
        format!(
            "WITH RECURSIVE n(i) AS (SELECT CAST({first} AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {first} + {count} - 1)"
        )
    };
    for days_ago in 1..=DAYS {
        let day = Moment::now().0 / DAY - days_ago;
        let start = day * DAY;
        if database.is_postgres() {
            let range = format!("FROM ({start}) TO ({})", start + DAY);
            database
                .execute(&format!("CREATE TABLE IF NOT EXISTS permits_{day} PARTITION OF permits FOR VALUES {range}"))
                .await;
        }
        let hosts = millions.end * 1000;
        let script = format!(
            "{} INSERT INTO permits (granted_at, fetch_id, delay_ms, host_key, serial, duration_ms, status, ending, agent, url)
             SELECT {start} + i * {DAY} / {per_day}, 1, 1000, i % {hosts} * 2654435761 % 2147483647, i, 200, 200, 1, 'benchbot',
                    'http://m' || (i % {hosts}) || '.localhost/' || i FROM n;
             {} INSERT INTO daily_totals SELECT 'm' || i || '.localhost', '{date}', 'benchbot', '', '200', 35, 0 FROM n;
             INSERT INTO daily_totals VALUES ('', '{date}', 'benchbot', '', '200', {per_day}, 0) ON CONFLICT DO NOTHING",
            numbers(0, per_day),
            numbers(millions.start * 1000, (millions.end - millions.start) * 1000),
            date = Moment(start).date(),
        );
        database.execute(&script).await;
    }
    database.execute("UPDATE counters SET value = 0 WHERE name = 'permits_from'").await;
    if database.is_postgres() {
        // Autovacuum would have gathered these statistics in the course of the month.
        database.execute("ANALYZE daily_totals").await;
    }
}
