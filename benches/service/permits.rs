//! Permits over distinct hosts, beside pgbench doing one upsert per transaction.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use crate::load::{self, once_each, send_all};
use crate::support::{Database, Service, Site};
use crate::workload::AGENT;

const HOSTS: usize = 20_000;
const CLIENTS: usize = 4;

fn pgbench(database: &Database, url: &str) -> f64 {
    let script = database.folder.path().join("upsert.sql");
    let upsert =
        "INSERT INTO plain VALUES ('host' || :n, 1) ON CONFLICT (host) DO UPDATE SET next_at = plain.next_at + 1;";
    std::fs::write(&script, format!("\\set n random(1, {HOSTS})\n{upsert}\n")).unwrap();
    let mut command = Command::new("pgbench");
    command.args(["-n", "-T", "5", "-c", &CLIENTS.to_string(), "-f"]).arg(script).arg(url);
    let report = String::from_utf8(command.output().expect("pgbench is installed").stdout).unwrap();
    report.split("tps = ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

pub async fn run() {
    let database = Arc::new(Database::new().await);
    let mut routes = vec![("", database.url.to_string())];
    let mut plain = None;
    if database.is_postgres() {
        let bouncer = std::env::var("ROBOTSD_TEST_PGBOUNCER_PORT").unwrap().parse().unwrap();
        routes.push((" through PgBouncer", database.url_via(bouncer)));
        database.execute("CREATE TABLE plain (host TEXT PRIMARY KEY, next_at BIGINT NOT NULL)").await;
    }
    let site = Site::new("");
    let urls: Vec<_> = (0..HOSTS).map(|number| site.other_host(number, "/")).collect();
    for (route, url) in routes {
        let service = Service::on(database.clone(), &[("default_delay", "0s"), ("database_url", &url)]).await;
        send_all(&service.url, &once_each(site.forget(), "/v1/check", 0..HOSTS), 4, "").await;
        if database.is_postgres() {
            plain = Some(pgbench(&database, &url));
        }
        for (size, passes) in [(1, 1), (200, 10)] {
            let ask =
                |urls: &[String]| load::post("/v1/permits", &json!({"agent": AGENT, "urls": urls, "lease_ms": 0}));
            let requests: Vec<_> =
                std::iter::repeat_n(&urls, passes).flat_map(|urls| urls.chunks(size)).map(ask).collect();
            let (taken, granted) = send_all(&service.url, &requests, CLIENTS, "\"permit\"").await;
            let rate = granted as f64 / taken.as_secs_f64();
            let ratio = plain.map(|plain| format!(", {:.2}x pgbench's {plain:.0}", rate / plain)).unwrap_or_default();
            let began = Instant::now();
            service.get("/v1/permits", &[]).await.json();
            let indexed = granted as f64 / (taken + began.elapsed()).as_secs_f64();
            println!(
                "permits in batches of {size}{route}: {rate:.0} granted a second{ratio}; {indexed:.0} with their records indexed"
            );
        }
    }
}
