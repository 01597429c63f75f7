//! Permits over distinct hosts, beside pgbench doing one upsert per transaction.

use std::process::Command;

use serde_json::json;

use crate::load::{self, once_each, send_all};
use crate::support::{Database, Service, Site};
use crate::workload::AGENT;

const HOSTS: usize = 20_000;
const CLIENTS: usize = 4;

async fn pgbench(database: &Database) -> f64 {
    database.execute("CREATE TABLE plain (host TEXT PRIMARY KEY, next_at BIGINT NOT NULL)").await;
    let script = database.folder.path().join("upsert.sql");
    let upsert =
        "INSERT INTO plain VALUES ('host' || :n, 1) ON CONFLICT (host) DO UPDATE SET next_at = plain.next_at + 1;";
    std::fs::write(&script, format!("\\set n random(1, {HOSTS})\n{upsert}\n")).unwrap();
    let mut command = Command::new("pgbench");
    command.args(["-n", "-T", "5", "-c", &CLIENTS.to_string(), "-f"]).arg(script).arg(database.url.as_str());
    let report = String::from_utf8(command.output().expect("pgbench is installed").stdout).unwrap();
    report.split("tps = ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
}

pub async fn run() {
    let (site, service) = (Site::new(""), Service::start(&[("default_delay", "0s")]).await);
    send_all(&service.url, &once_each(site.forget(), "/v1/check", 0..HOSTS), 4, "").await;
    let plain = if service.database.is_postgres() { Some(pgbench(&service.database).await) } else { None };
    let urls: Vec<_> = (0..HOSTS).map(|number| site.other_host(number, "/")).collect();
    for (size, passes) in [(200, 10), (1, 1)] {
        let ask = |urls: &[String]| load::post("/v1/permits", &json!({"agent": AGENT, "urls": urls, "lease_ms": 0}));
        let requests: Vec<_> = std::iter::repeat_n(&urls, passes).flat_map(|urls| urls.chunks(size)).map(ask).collect();
        let (taken, granted) = send_all(&service.url, &requests, CLIENTS, "\"permit\"").await;
        let rate = granted as f64 / taken.as_secs_f64();
        let ratio = plain.map(|plain| format!(", {:.1}x pgbench's {plain:.0}", rate / plain)).unwrap_or_default();
        println!("permits in batches of {size}: {rate:.0} granted a second{ratio}");
    }
}
