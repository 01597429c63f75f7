//! Replicas that share only Postgres.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
#[ignore = "needs Postgres"]
async fn replicas_that_start_together_migrate_and_share_fetches_also_through_pgbouncer() {
    let bouncer = std::env::var("ROBOTSD_TEST_PGBOUNCER_PORT").expect("run this under scripts/with-postgres");
    for through_bouncer in [false, true] {
        let (database, site) = (Arc::new(Database::postgres().await), Site::new(Reply::ok(RULES).after(100)));
        let url = if through_bouncer { database.url_via(bouncer.parse().unwrap()) } else { database.url.to_string() };
        let settings = [("database_url", url.as_str())];
        let replicas = join_all([(); 3].map(|()| Service::on(database.clone(), &settings))).await;
        let urls: Vec<_> = (0..60).map(|number| site.other_host(number, "/")).collect();
        let answers = join_all(replicas.iter().map(|replica| replica.check_all(&urls))).await;
        assert!(answers[0] == answers[1] && answers[1] == answers[2] && site.hits() == 60);

        let permits = join_all(replicas.iter().map(|replica| replica.permit(&urls[0]))).await;
        assert_eq!(permits.iter().filter(|decision| decision["allowed"] == true).count(), 1);
        replicas[0].add_override(json!({"host": site.host, "action": "deny"})).await;
        eventually("the override", async || replicas[2].check(&site.origin).await["reason"] == "override").await;
        assert!(replicas.iter().all(|replica| !replica.log().contains("ERROR")));
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_frozen_replica_loses_its_claim_and_its_late_result_never_becomes_current() {
    let site = Site::new(Reply::ok("").after(500));
    let database = Arc::new(Database::postgres().await);
    let settings = [("fetch_timeout", "1500ms")];
    let (frozen, other) =
        tokio::join!(Service::on(database.clone(), &settings), Service::on(database.clone(), &settings));
    frozen.check_with(&site.origin, &[("wait_ms", "0")]).await;
    eventually("the first fetch", async || site.hits() == 1).await;
    frozen.signal("STOP");

    site.serve(RULES);
    let decision = other.check_with(&site.url("/cart"), &[("wait_ms", "30000")]).await;
    assert_has!(decision, {"verdict": "deny"});
    frozen.signal("CONT");
    assert_eq!(frozen.check_with(&site.url("/cart"), &[("wait_ms", "30000")]).await, decision);
    assert_has!(other.records(&site.origin).await, [{"superseded": true}, {"id": decision["fetch_id"]}]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_that_was_cut_off_says_so_and_then_catches_up() {
    let (changing, banned, recovering) = (Site::new(""), Site::new(""), Site::new(Reply::new(500, "")));
    let first = Service::on(Database::postgres().await, &[("retry", "1h")]).await;
    let relay = Relay::to(first.database.url.port().unwrap()).await;
    let second =
        Service::on(first.database.clone(), &[("database_url", &first.database.url_via(relay.port)), ("retry", "1h")])
            .await;
    let urls = [changing.url("/cart"), banned.url("/"), recovering.url("/")];
    second.check_all(&urls).await;

    relay.set(Flow::Cut);
    first.refresh(&changing.serve(RULES).origin).await;
    first.refresh(&recovering.serve("").origin).await;
    first.add_override(json!({"host": banned.host, "action": "deny"})).await;
    eventually("the stale mark", async || second.check(&urls[0]).await["stale"] == true).await;
    relay.set(Flow::Open);
    let current = json!([{"reason": "rule", "stale": null}, {"reason": "override"}, {"verdict": "allow"}]);
    eventually("catching up", async || has(&json!(second.check_all(&urls).await), &current)).await;
    assert_eq!(changing.hits(), 2);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_that_has_not_yet_heard_of_a_shared_pace_respects_its_permit() {
    let site = Site::new("");
    let mut informed = Service::on(Database::postgres().await, &[]).await;
    let other = Service::on(informed.database.clone(), &[]).await;
    let decoy = Site::new("");
    informed.add_override(json!({"host": decoy.host, "subdomains": true, "action": "delay", "delay_ms": 1000})).await;
    eventually("the override", async || other.check(&decoy.origin).await["crawl_delay_ms"] == 1000).await;
    // This makes no entry in the change log, so only a replica that starts afterwards knows of it.
    informed.database.execute(&format!("UPDATE overrides SET host = '{}'", site.host)).await;
    informed.restart().await;

    let url = site.origin.replace("://", "://shop.");
    assert_has!(informed.permit(&url).await, {"verdict": "allow", "crawl_delay_ms": 1000});
    assert_has!(other.permit(&url).await, {"reason": "paced", "crawl_delay_ms": null});
}
