//! The database goes back in time, as after a failover or a restore, and gives its numbers out again.

use serde_json::json;

use crate::assert_has;
use crate::support::*;

/// Undoes, in one transaction, everything since the database was empty.
async fn go_back(database: &Database) {
    let tables = ["fetches", "responses", "bodies", "overrides", "changes"];
    let mut script: String = tables.map(|table| format!("DELETE FROM {table};")).concat();
    script += "UPDATE counters SET value = 0 WHERE name IN ('changes', 'fetch_ids', 'override_ids');";
    if database.is_postgres() {
        script += "SELECT setval('fetch_ids', 1, false), setval('override_ids', 1, false);";
    }
    database.execute(&format!("BEGIN; {script} COMMIT")).await;
}

/// Two replicas, of which the second can be cut off.
async fn replicas() -> (Service, Service, Relay) {
    let first = Service::on(Database::postgres().await, &[]).await;
    let relay = Relay::to(first.database.url.port().unwrap()).await;
    let second = Service::on(first.database.clone(), &[("database_url", &first.database.url_via(relay.port))]).await;
    (first, second, relay)
}

async fn cites_its_own_record(service: &Service, site: &Site) -> bool {
    let Some(id) = service.check(&site.origin).await["fetch_id"].as_i64() else { return false };
    let record = service.get(&format!("/v1/fetches/{id}"), &[]).await;
    record.status == 200 && record.json()["origin"] == site.origin
}

#[tokio::test]
async fn a_lost_record_is_noticed_although_no_change_was_lost() {
    let site = Site::new(RULES);
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    go_back(&service.database).await;
    service.check(&Site::new("").origin).await;
    eventually("a record that exists", async || cites_its_own_record(&service, &site).await).await;
    assert_eq!(site.hits(), 2);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_that_was_away_notices_that_its_place_in_the_log_was_given_out_again() {
    let (first, away, relay) = replicas().await;
    let [lost, banned] = [(); 2].map(|()| Site::new(""));
    first.add_override(json!({"host": lost.host, "action": "deny"})).await;
    eventually("the override", async || away.check(&lost.origin).await["reason"] == "override").await;

    relay.set(Flow::Cut);
    go_back(&first.database).await;
    first.add_override(json!({"host": banned.host, "action": "deny"})).await;
    assert_has!(first.check(&banned.origin).await, {"reason": "override"});
    relay.set(Flow::Open);
    eventually("the new override", async || away.check(&banned.origin).await["reason"] == "override").await;
    assert_has!(away.check(&lost.origin).await, {"verdict": "allow"});
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_replica_that_was_away_drops_a_file_whose_id_now_names_another() {
    let (first, away, relay) = replicas().await;
    let site = Site::new("");
    assert_has!(away.check(&site.url("/cart")).await, {"verdict": "allow", "fetch_id": 1});

    relay.set(Flow::Cut);
    go_back(&first.database).await;
    assert_has!(first.check(&Site::new("").origin).await, {"fetch_id": 1});
    let recorded = first.check(&site.serve(RULES).url("/cart")).await;
    relay.set(Flow::Open);
    eventually("the new rules", async || away.check(&site.url("/cart")).await == recorded).await;
}

#[tokio::test]
async fn a_cursor_of_the_feed_from_before_is_refused_and_a_newer_one_is_not() {
    let service = Service::start(&[]).await;
    let cursor_now = async || {
        service.get("/v1/changes", &[("cursor", "now")]).await.json()["next_cursor"].as_str().unwrap().to_owned()
    };
    service.add_override(json!({"host": "lost.localhost", "action": "deny"})).await;
    let before = cursor_now().await;
    sleep(2).await;
    go_back(&service.database).await;
    service.add_override(json!({"host": "first.localhost", "action": "deny"})).await;
    let after = cursor_now().await;
    service.add_override(json!({"host": "second.localhost", "action": "deny"})).await;

    service.get("/v1/changes", &[("cursor", &before)]).await.is_problem(410, "cursor=now");
    let page = service.get("/v1/changes", &[("cursor", &after)]).await.json();
    assert_has!(page, {"items": [{"override": {"host": "second.localhost"}}]});
}

#[tokio::test]
async fn ordinary_work_is_never_taken_for_a_loss() {
    let site = Site::new(RULES);
    let (first, second) = Service::pair(&[]).await;
    let urls: Vec<_> = (0..200).map(|number| site.other_host(number, "/")).collect();
    tokio::join!(first.check_all(&urls[..150]), second.check_all(&urls[50..]));
    second.refresh(&site.serve("").other_host(0, "/")).await;
    for replica in [first, second] {
        // Its answer waits for a poll.
        replica.add_override(json!({"host": site.host, "action": "deny"})).await;
        assert!(!replica.log().contains("no longer holds"));
    }
}
