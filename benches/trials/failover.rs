//! A standby that lags is promoted under two replicas, one of which is away while the lost numbers are given out again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::process::Command;

use crate::support::{Database, Flow, RULES, Relay, Service, Site, eventually, sleep};

/// Runs the script that `scripts/with-postgres` provides, and returns what it prints.
async fn standby(arguments: &[&str]) -> String {
    let script = std::env::var("ROBOTSD_TEST_STANDBY").expect("run this under scripts/with-postgres");
    let output = Command::new(script).args(arguments).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

/// A replica, and the relay through which it reaches whichever server is the primary.
struct Replica {
    service: Service,
    relay: Relay,
}

impl Replica {
    async fn start(database: &Arc<Database>) -> Self {
        let relay = Relay::to(database.url.port().unwrap()).await;
        let service = Service::on(database.clone(), &[("database_url", &database.url_via(relay.port))]).await;
        Self { service, relay }
    }

    fn reconnect(&self, port: u16) {
        self.relay.retarget(port);
        self.relay.set(Flow::Open);
    }
}

struct Sites {
    /// Known before the lag, and closed by a new file after the failover.
    changed: Site,
    /// Known before the lag, and closed by an override after the failover.
    banned: Site,
    /// First fetched during the lag.
    lost: Vec<String>,
}

impl Sites {
    /// Whether every answer is right and rests on a record of its own origin.
    async fn are_answered_rightly(&self, service: &Service) -> bool {
        let closed = service.check_all(&[self.changed.url("/"), self.banned.url("/")]).await;
        if closed.iter().any(|decision| decision["verdict"] != "deny" || decision["stale"] == true) {
            return false;
        }
        for (origin, decision) in self.lost.iter().zip(service.check_all(&self.lost).await) {
            let record = service.get(&format!("/v1/fetches/{}", decision["fetch_id"]), &[]).await;
            if record.status != 200 || record.json()["origin"] != *origin {
                return false;
            }
        }
        true
    }
}

pub async fn run() {
    let database = Arc::new(Database::postgres().await);
    let first = Replica::start(&database).await;
    let away = Replica::start(&database).await;
    let web = Site::new(RULES);
    let origins = |numbers: std::ops::Range<usize>| numbers.map(|n| web.other_host(n, "")).collect::<Vec<_>>();
    let sites = Sites { changed: Site::new(""), banned: Site::new(""), lost: origins(0..50) };
    away.service.check_all(&[sites.changed.url("/"), sites.banned.url("/")]).await;

    let replication = Relay::to(database.url.port().unwrap()).await;
    let standby_port: u16 = standby(&["start", &replication.port.to_string()]).await.parse().unwrap();
    replication.set(Flow::Cut);
    away.service.check_all(&sites.lost).await;
    for host in ["lost1.localhost", "lost2.localhost"] {
        away.service.add_override(json!({"host": host, "action": "deny"})).await;
    }

    first.relay.set(Flow::Cut);
    away.relay.set(Flow::Cut);
    standby(&["promote"]).await;
    first.reconnect(standby_port);
    let is_back = async || first.service.get("/v1/overrides", &[]).await.status == 200;
    eventually("the first replica is back", is_back).await;
    let overrides = first.service.get("/v1/overrides", &[]).await.json();
    assert_eq!(overrides["items"], json!([]), "the standby did not lag");
    first.service.check_all(&origins(100..200)).await;
    first.service.refresh(&sites.changed.serve("User-agent: *\nDisallow: /\n").origin).await;
    first.service.add_override(json!({"host": sites.banned.host, "action": "deny"})).await;
    sleep(3000).await;

    away.reconnect(standby_port);
    let reconnected = Instant::now();
    let mut right_after = Duration::ZERO;
    eventually("right answers", async || {
        right_after = reconnected.elapsed();
        sites.are_answered_rightly(&away.service).await
    })
    .await;
    while reconnected.elapsed() < right_after + Duration::from_secs(3) {
        assert!(sites.are_answered_rightly(&first.service).await && sites.are_answered_rightly(&away.service).await);
    }
    drop((first, away));
    standby(&["stop"]).await;
    println!("a lagging standby is promoted: no answer was wrong from {right_after:.0?} after the replica reconnected");
    assert!(right_after < Duration::from_secs(2));
}
