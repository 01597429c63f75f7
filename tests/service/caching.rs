//! Lifetimes, revalidation, outages of sites, and the bounds on fetching.

use futures_util::future::join_all;
use serde_json::json;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_crowd_shares_one_fetch_which_outlives_its_callers() {
    let site = Site::new(Reply::ok(RULES).after(300));
    let service = Service::start(&[]).await;
    let url = site.url("/cart");
    assert_has!(service.check_with(&url, &[("wait_ms", "0")]).await, {"verdict": "defer", "reason": "pending"});
    eventually("the fetch", async || site.hits() == 1).await;
    for decision in join_all((0..40).map(|_| service.check(&url))).await {
        assert_has!(decision, {"verdict": "deny"});
    }
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
async fn a_batch_keeps_its_order_and_leaves_slow_and_bad_urls_behind() {
    let (warm, slow) = (Site::new(RULES), Site::new(Reply::ok("").after(60_000)));
    let service = Service::start(&[]).await;
    service.check(&warm.origin).await;
    let urls =
        [slow.origin, warm.url("/cart"), "mailto:a@b".into(), warm.url(&"/a".repeat(9000)), warm.url("/robots.txt")];
    assert_has!(
        service.results("/v1/check", json!({"urls": urls, "wait_ms": 50})).await,
        [{"reason": "pending"}, {"reason": "rule", "url": null}, {"verdict": "deny", "reason": "invalid_url"},
         {"detail": "the URL is longer than the limit of 16 KiB"}, {"reason": "robots_file"}]
    );
}

#[tokio::test]
async fn a_file_in_use_is_revalidated_with_its_etag_before_it_expires() {
    let site = Site::new("");
    site.behave("/robots.txt", |request| match request.headers.get("if-none-match").map(String::as_str) {
        Some("\"v1\"") => Reply::new(304, ""),
        _ => Reply::ok(RULES).header("ETag", "\"v1\""),
    });
    let mut service = Service::start(&[]).await;
    let first = service.check(&site.origin).await;
    // An hour of its life is then left.
    let time_passes = "UPDATE fetches SET fetched_at = fetched_at * 2 - expires_at + 3600000,
                                          expires_at = fetched_at + 3600000";
    service.database.execute(time_passes).await;
    service.restart().await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny", "stale": null});
    eventually("the revalidation", async || service.check(&site.origin).await["fetch_id"] != first["fetch_id"]).await;
    let records = service.records(&site.origin).await;
    assert_has!(records, [{"outcome": "not_modified", "sha256": records[1]["sha256"]}, {"id": first["fetch_id"]}]);
    assert!(records[0]["fetched_at"].as_str() < records[1]["expires_at"].as_str());
}

#[tokio::test]
async fn an_expired_file_is_not_used_while_the_site_may_be_up() {
    let site = Site::new("");
    let service = Service::start(&[("ttl", "200ms")]).await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "allow"});
    site.serve(Reply::ok(RULES).after(100));
    sleep(250).await;
    assert_has!(service.check_with(&site.url("/cart"), &[("wait_ms", "0")]).await, {"reason": "pending"});
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny"});
}

#[tokio::test]
async fn the_last_rules_outlive_an_outage_a_firewall_and_a_restart() {
    for status in [503, 403] {
        let site = Site::new(RULES);
        let mut service = Service::start(&[("retry", "200ms")]).await;
        let id = service.check(&site.origin).await["fetch_id"].take();
        site.serve(Reply::new(status, ""));
        assert_has!(service.refresh(&site.origin).await, {"status": status, "basis_id": id});
        service.restart().await;
        assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny", "stale": true, "fetch_id": id});
        site.serve("");
        eventually("recovery", async || {
            has(&service.check(&site.url("/cart")).await, &json!({"allowed": true, "stale": null}))
        })
        .await;
    }
}

#[tokio::test]
async fn a_failing_site_is_left_alone_for_as_long_as_it_asks() {
    let site = Site::new(Reply::new(503, "").header("Retry-After", "600"));
    let mut service = Service::start(&[("retry", "1ms")]).await;
    service.check(&site.origin).await;
    service.restart().await;
    assert!(service.check(&site.origin).await["retry_after_ms"].as_i64() > Some(500_000));
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
async fn a_refresh_is_refused_within_a_second_of_the_last_fetch() {
    let site = Site::new(Reply::ok(RULES).after(1000));
    let service = Service::start(&[]).await;
    let answers = join_all([(); 2].map(|()| service.post("/v1/robots/refresh", json!({"url": site.origin})))).await;
    answers.iter().max_by_key(|answer| answer.status).unwrap().is_problem(429, "second");
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
async fn a_small_cache_stays_small_and_falls_back_on_the_database() {
    let site = Site::new(RULES);
    let service = Service::start(&[("cache_size", "64KiB")]).await;
    let urls: Vec<_> = (0..300).map(|number| site.other_host(number, "/cart")).collect();
    assert_eq!(service.check_all(&urls).await, {
        assert!(service.metric("cache_bytes").await <= 64 << 10 && service.metric("cache_entries").await < 100);
        service.check_all(&urls).await
    });
    assert_eq!((site.hits(), service.database.number("SELECT count(*) FROM bodies").await), (300, 1));
}

#[tokio::test]
async fn one_domain_gets_only_a_share_of_the_fetches_and_the_queue() {
    let (stalling, other) = (Site::new(Reply::ok("").after(60_000)), Site::new(RULES));
    let service = Service::start(&[("max_fetches", "64"), ("fetch_timeout", "60s")]).await;
    let urls: Vec<_> = (0..600).map(|number| stalling.origin.replace("://", &format!("://sub{number}."))).collect();
    eventually("the overflow is refused", async || {
        let decisions = service.results("/v1/check", json!({"urls": urls, "wait_ms": 500})).await;
        decisions.as_array().unwrap().iter().filter(|decision| decision["reason"] == "overloaded").count() == 600 - 512
    })
    .await;
    assert_has!(service.check(&other.url("/cart")).await, {"reason": "rule"});
    assert_eq!(stalling.hits(), 2);
}

#[tokio::test]
async fn a_costly_file_is_still_answered_and_its_pattern_is_cut() {
    let rules: String = (0..20_000).map(|number| format!("Disallow: /*a*b{number}\n")).collect();
    let site = Site::new(Reply::ok(format!("User-agent: *\n{rules}Allow: /{}z\n", "*".repeat(5000))));
    let decisions = Service::start(&[]).await.check_all(&[site.url("/a/b77"), site.url("/z")]).await;
    assert_has!(json!(decisions), [{"rule": {"pattern": "/*a*b77"}}, {"rule": {"pattern": format!("/{}…", "*".repeat(1023))}}]);
}

#[tokio::test]
async fn a_failure_long_ago_does_not_excuse_an_expired_file() {
    let site = Site::new("");
    let mut service = Service::start(&[]).await;
    service.check(&site.origin).await;
    service.refresh(&site.serve(Reply::new(503, "")).origin).await;
    let two_days_pass = "UPDATE fetches SET fetched_at = fetched_at - 172800000, expires_at = expires_at - 172800000";
    service.database.execute(two_days_pass).await;
    site.serve(Reply::ok(RULES).after(60_000));
    service.restart().await;
    assert_has!(service.check_with(&site.url("/cart"), &[("wait_ms", "500")]).await, {"reason": "pending"});
}
