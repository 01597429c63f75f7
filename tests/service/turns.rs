//! Waiting for a turn, and agreed rates, across two replicas where the database allows.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

const NO_DELAY: &str = "User-agent: *\nCrawl-delay: 0\n";

async fn wait_for_turn(service: &Service, agent: &str, url: &str) -> Value {
    service.results("/v1/permits", json!({"agent": agent, "urls": [url], "turn_wait_ms": 60_000})).await[0].take()
}

async fn release(service: &Service, decision: &Value) {
    assert_has!(service.release(json!([{"permit": decision["permit"], "status": 200}])).await, [{"outcome": "released"}]);
}

async fn until_waiting(service: &Service, host: &str, count: usize) {
    eventually("the waiters", async || {
        service.get("/v1/pace", &[("host", host)]).await.json()["waiters"].as_array().unwrap().len() == count
    })
    .await;
}

/// Starts a call that waits, and returns once it is the `place`th in the queue.
async fn queue_up(service: &Arc<Service>, site: &Site, place: usize) -> tokio::task::JoinHandle<Value> {
    let (asked, url) = (service.clone(), site.origin.clone());
    let call = tokio::spawn(async move { wait_for_turn(&asked, &format!("bot{place}"), &url).await });
    until_waiting(service, &site.host, place).await;
    call
}

#[tokio::test]
async fn waiters_are_served_in_order_of_arrival_and_ahead_of_a_caller_that_only_asks() {
    let site = Site::new(NO_DELAY);
    let (a, b) = Service::pair(&[]).await;
    let mut held = a.permit(&site.origin).await;
    let mut calls = Vec::new();
    for (place, service) in [&b, &a, &a, &b, &a].into_iter().enumerate() {
        calls.push(queue_up(service, &site, place + 1).await);
    }
    assert_has!(a.get("/v1/paces", &[("state", "waiting")]).await.json()["items"][0]["waiters"][4], {"agent": "bot5"});
    for call in calls {
        release(&a, &held).await;
        assert_has!(a.permit(&site.origin).await, {"reason": "paced"});
        held = call.await.unwrap();
        assert_has!(held, {"verdict": "allow"});
    }
}

#[tokio::test]
async fn a_call_returns_once_any_of_its_hosts_has_a_turn_and_leaves_the_other_queues() {
    let site = Site::new(NO_DELAY);
    let (a, b) = Service::pair(&[]).await;
    let urls = [site.url("/a"), site.other_host(1, "/"), site.other_host(1, "/b")];
    let held = a.results("/v1/permits", json!({"urls": urls})).await;
    let free_second = async {
        until_waiting(&a, &site.host, 1).await;
        release(&a, &held[1]).await;
    };
    let (decisions, ()) =
        tokio::join!(b.results("/v1/permits", json!({"urls": urls, "turn_wait_ms": 60_000})), free_second);
    assert_has!(decisions, [{"reason": "paced"}, {"verdict": "allow"}, {"reason": "paced"}]);
    until_waiting(&a, &site.host, 0).await;
}

#[tokio::test]
async fn a_wait_ends_at_its_limit_and_does_not_begin_if_no_turn_can_come() {
    let site = Site::new("User-agent: *\nCrawl-delay: 3600\n\nUser-agent: Quick\nCrawl-delay: 0\nAllow: /");
    let service = Service::start(&[]).await;
    service.permit(&site.origin).await;
    let ask = |agent, wait| {
        service.results("/v1/permits", json!({"agent": agent, "urls": [site.origin], "turn_wait_ms": wait}))
    };
    let hopeless = tokio::time::timeout(Duration::from_secs(60), ask("OwlBot", 300_000)).await.unwrap();
    assert!(hopeless[0]["retry_after_ms"].as_i64() >= Some(3_600_000));

    let site = Site::new(NO_DELAY);
    service.permit(&site.origin).await;
    let began = Instant::now();
    let request = json!({"urls": [site.origin], "turn_wait_ms": 300});
    assert_has!(service.results("/v1/permits", request).await, [{"reason": "paced"}]);
    assert!(began.elapsed() >= Duration::from_millis(290));
    let request = json!({"agent": "a", "urls": [], "turn_wait_ms": 300_001});
    service.post("/v1/permits", request).await.is_problem(400, "turn_wait_ms");
}

#[tokio::test]
async fn a_url_is_judged_again_before_its_grant() {
    let site = Site::new(NO_DELAY);
    let service = Arc::new(Service::start(&[]).await);
    let held = service.permit(&site.origin).await;
    let call = queue_up(&service, &site, 1).await;
    service.add_override(json!({"host": site.host, "action": "deny"})).await;
    release(&service, &held).await;
    assert_has!(call.await.unwrap(), {"verdict": "deny", "reason": "override", "permit": null});
}

#[tokio::test]
async fn a_caller_that_hangs_up_leaves_the_queue_without_a_permit() {
    let site = Site::new(NO_DELAY);
    let (a, b) = Service::pair(&[]).await;
    let held = a.permit(&site.origin).await;
    queue_up(&b, &site, 1).await.abort();
    until_waiting(&a, &site.host, 0).await;
    release(&a, &held).await;
    assert_has!(a.permit(&site.origin).await, {"verdict": "allow"});
}

#[tokio::test]
async fn a_service_that_stops_answers_its_waiters() {
    let site = Site::new(NO_DELAY);
    let service = Arc::new(Service::start(&[]).await);
    service.results("/v1/permits", json!({"urls": [site.origin], "lease_ms": 600_000})).await;
    let call = queue_up(&service, &site, 1).await;
    service.signal("TERM");
    assert_has!(call.await.unwrap(), {"reason": "paced"});
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn the_waiters_of_a_dead_replica_hold_nobody_up() {
    let site = Site::new(NO_DELAY);
    let (a, b) = Service::pair(&[]).await;
    let held = a.permit(&site.origin).await;
    let doomed = queue_up(&b, &site, 1).await;
    let call = queue_up(&a, &site, 2).await;
    b.signal("STOP");
    doomed.abort();
    release(&a, &held).await;
    assert_has!(call.await.unwrap(), {"verdict": "allow"});
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_host_whose_row_is_locked_delays_no_other() {
    let site = Site::new(NO_DELAY);
    let service = Arc::new(Service::on(Database::postgres().await, &[]).await);
    release(&service, &service.permit(&site.origin).await).await;
    service.check(&site.other_host(1, "/")).await;
    let lock = service.database.hold("SELECT * FROM paces FOR UPDATE").await;
    let others = async {
        eventually("the wait for the lock", async || service.database.blocked().await == 1).await;
        assert_has!(service.permit(&site.other_host(1, "/")).await, {"verdict": "allow"});
        drop(lock);
    };
    assert_has!(tokio::join!(service.permit(&site.origin), others).0, {"verdict": "allow"});
}

#[tokio::test]
async fn an_agreed_rate_replaces_the_delay_and_keeps_its_own_limits() {
    let site = Site::new("User-agent: *\nCrawl-delay: 3600\nDisallow: /cart\n");
    let (a, b) = Service::pair(&[]).await;
    let rate = a.add_override(json!({"host": site.host, "action": "rate", "per_second": 20, "concurrency": 8})).await;
    eventually("the override", async || b.check(&site.origin).await["crawl_delay_ms"].is_null()).await;
    assert_has!(b.permit(&site.url("/cart")).await, {"verdict": "deny"});
    let began = Instant::now();
    let held = join_all((0..8).map(|number| wait_for_turn([&a, &b][number % 2], "OwlBot", &site.origin))).await;
    assert!(began.elapsed() >= Duration::from_millis(6 * 50));
    assert!(held.iter().all(|decision| decision["override_id"] == rate["id"] && decision["permit"].is_string()));
    sleep(100).await;
    assert_has!(a.permit(&site.origin).await, {"reason": "paced"});
    release(&b, &held[3]).await;
    assert_has!(a.permit(&site.origin).await, {"verdict": "allow"});
}

#[tokio::test]
async fn a_rate_needs_both_numbers_and_nothing_else_takes_them() {
    let service = Service::start(&[]).await;
    for (mut fields, named) in [
        (json!({"action": "rate", "concurrency": 2}), "per_second"),
        (json!({"action": "rate", "per_second": 2}), "concurrency"),
        (json!({"action": "rate", "per_second": 0, "concurrency": 2}), "per_second"),
        (json!({"action": "rate", "per_second": 2, "concurrency": -1}), "concurrency"),
        (json!({"action": "rate", "per_second": 2, "concurrency": 2, "delay_ms": 5}), "delay_ms"),
        (json!({"action": "deny", "per_second": 2}), "per_second"),
        (json!({"action": "allow", "purpose": "search"}), "purpose"),
    ] {
        fields["host"] = "a.localhost".into();
        fields["note"] = "agreed".into();
        service.post("/v1/overrides", fields).await.is_problem(400, named);
    }
    let made = service
        .add_override(json!({"host": "a.localhost", "action": "rate", "per_second": 0.5, "concurrency": 2}))
        .await;
    assert_has!(service.get(&format!("/v1/overrides/{}", made["id"]), &[]).await.json(), {"per_second": 0.5, "concurrency": 2});
}

#[tokio::test]
async fn a_delay_for_one_agent_slows_it_beside_other_traffic_without_starving_it() {
    let site = Site::new("User-agent: *\nCrawl-delay: 0.02\n");
    let service = Service::start(&[]).await;
    service.add_override(json!({"host": site.host, "action": "delay", "delay_ms": 300, "agent": "SlowBot"})).await;
    let visit = async |agent| {
        let decision = wait_for_turn(&service, agent, &site.origin).await;
        let at = Instant::now();
        release(&service, &decision).await;
        at
    };
    let others = async {
        loop {
            visit("OwlBot").await;
        }
    };
    let slow = async { [visit("SlowBot").await, visit("SlowBot").await, visit("SlowBot").await] };
    let visits = tokio::select! { visits = slow => visits, () = others => unreachable!() };
    assert!(visits.array_windows().all(|[earlier, later]| *later - *earlier >= Duration::from_millis(300)));
}
