//! Pruning of old history.

use robotsd::base::time::{DAY, Moment};
use serde_json::json;

use crate::assert_has;
use crate::history::follow;
use crate::support::*;

#[tokio::test]
async fn pruning_keeps_what_an_audit_inside_the_period_needs() {
    let site = Site::new("User-agent: *\nDisallow: /first\n");
    let mut service = Service::start(&[]).await;
    let mut start = None;
    follow(&service, &mut start).await;
    let first = service.check(&site.origin).await["fetch_id"].take();
    let early = moment().await;
    let ended = service.add_override(json!({"host": "a.localhost", "action": "deny"})).await["id"].take();
    service.delete(&format!("/v1/overrides/{ended}")).await;
    let live = service.add_override(json!({"host": site.host, "path": "/ban", "action": "deny"})).await;
    let basis = service.refresh(&site.serve(RULES).origin).await["id"].take();
    site.serve(Reply::new(503, ""));
    service.refresh(&site.origin).await;
    let outage = service.refresh(&site.origin).await["id"].take();

    service.settings.insert("retention".into(), "1s".into());
    service.restart().await;
    eventually("pruning", async || has(&service.records(&site.origin).await, &json!([{"id": outage}, {"id": basis}])))
        .await;
    eventually("pruning", async || {
        service.get("/v1/overrides", &[("ended", "true")]).await.json()["items"] == json!([live])
    })
    .await;
    let now = moment().await;
    let visits =
        [("/cart", &early), ("/cart", &now), ("/ban", &now)].map(|(path, at)| json!({"url": site.url(path), "at": at}));
    assert_has!(
        service.results("/v1/audits", json!({"visits": visits})).await,
        [{"verdict": "unknown"}, {"verdict": "deny", "fetch_id": basis, "stale": true}, {"reason": "override"}]
    );
    service.get(&format!("/v1/fetches/{first}"), &[]).await.is_problem(404, "no fetch");
    service.get("/v1/changes", &[("cursor", &start.unwrap())]).await.is_problem(410, "cursor");
    let count = async |table| service.database.number(&format!("SELECT count(*) FROM {table}")).await;
    assert_eq!([count("bodies").await, count("responses").await], [1, 2]);
    let index = if service.database.is_postgres() { "pg_class WHERE relname" } else { "sqlite_schema WHERE name" };
    assert_eq!(service.database.number(&format!("SELECT count(*) FROM {index} = 'responses_by_body'")).await, 1);
}

#[tokio::test]
async fn an_origin_with_a_very_long_history_does_not_stop_pruning() {
    let (site, mut service) = (Site::new(RULES), Service::start(&[]).await);
    service.check(&site.origin).await;
    // The oldest 500 copies have a response of their own, and all but the oldest 600 are recent.
    let copies = "
        INSERT INTO responses SELECT -1, truncated, resource, sha256, details FROM responses;
        WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 150000)
        INSERT INTO fetches (id, file_key, fetched_at, expires_at, response_id, duration_ms, outcome, superseded)
        SELECT 100 + n, file_key, CASE WHEN n <= 600 THEN n ELSE fetched_at - n END, expires_at,
               CASE WHEN n <= 500 THEN -1 ELSE response_id END, 0, outcome, 0
        FROM copies, (SELECT * FROM fetches LIMIT 1) AS first";
    service.database.execute(copies).await;
    service.settings.insert("retention".into(), "24h".into());
    service.restart().await;
    let count = async |table| service.database.number(&format!("SELECT count(*) FROM {table}")).await;
    eventually("pruning", async || count("fetches WHERE fetched_at <= 600").await == 1).await;
    assert_eq!(count("responses").await, 1);
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_start_under_a_clock_a_year_fast_deletes_nothing() {
    let (site, mut service) = (Site::new(""), Service::start(&[("retention", "30d")]).await);
    let first = service.check(&site.origin).await["fetch_id"].take();
    let visit = json!({"url": site.url("/cart"), "at": moment().await});
    service.refresh(&site.serve(RULES).origin).await;
    let pruned_before = "SELECT value FROM counters WHERE name = 'horizon'";
    eventually("pruning", async || service.database.number(pruned_before).await > 0).await;
    let before = service.database.number(pruned_before).await;

    // The second start finds the records that the first one dated a year ahead.
    for _ in 0..2 {
        service.restart_with_clock("+365d").await;
        eventually("the warning", async || service.log().contains("the clock is wrong")).await;
        service.check(&site.origin).await;
        assert_eq!(service.database.number(pruned_before).await, before);
    }
    service.restart().await;
    assert_has!(service.results("/v1/audits", json!({"visits": [visit]})).await, [{"verdict": "allow", "fetch_id": first}]);
}

#[tokio::test]
async fn after_a_time_switched_off_only_what_was_due_before_it_is_pruned_at_first() {
    let mut service = Service::start(&[]).await;
    service.kill();
    let stopped = Moment::now() - 7 * DAY;
    service.database.execute(&format!("UPDATE counters SET value = {} WHERE name = 'trusted_time'", stopped.0)).await;
    service.settings.insert("retention".into(), "30d".into());
    service.restart().await;
    let pruned_before =
        async || Moment(service.database.number("SELECT value FROM counters WHERE name = 'horizon'").await);
    eventually("pruning", async || pruned_before().await > Moment(0)).await;
    assert_eq!(pruned_before().await, stopped - 30 * DAY);
}

#[tokio::test]
async fn audits_work_again_after_the_future_was_marked_as_pruned() {
    let (site, mut service) = (Site::new(RULES), Service::start(&[]).await);
    service.check(&site.origin).await;
    let next_year = Moment::now() + 365 * DAY;
    service.database.execute(&format!("UPDATE counters SET value = {} WHERE name = 'horizon'", next_year.0)).await;
    service.restart().await;
    eventually("an audit", async || {
        let visit = json!({"url": site.url("/cart"), "at": moment().await});
        service.results("/v1/audits", json!({"visits": [visit]})).await[0]["verdict"] == "deny"
    })
    .await;
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_current_record_that_a_slow_clock_dated_long_ago_is_not_pruned() {
    let (site, mut service) = (Site::new(""), Service::start(&[]).await);
    let mut ids = Vec::new();
    for (offset, rules) in [("-50d", ""), ("-40d", ""), ("+0", ""), ("-400d", RULES)] {
        service.restart_with_clock(offset).await;
        ids.push(service.refresh(&site.serve(rules).origin).await["id"].take());
    }
    service.settings.insert("retention".into(), "30d".into());
    service.restart().await;
    eventually("pruning", async || service.get(&format!("/v1/fetches/{}", ids[0]), &[]).await.status == 404).await;
    assert_has!(service.records(&site.origin).await, [{"id": ids[2]}, {"id": ids[1]}, {"id": ids[3]}]);
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny"});
}
