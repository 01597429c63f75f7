//! Audits against what was answered live.

use robotsd::base::time::Moment;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

/// A live answer that no fetch or expiry overlapped, and so has one certain time.
async fn settled_answer(service: &Service, url: &str) -> (Moment, Value) {
    let mut found = None;
    eventually("a quiet moment", async || {
        let activity = async || (service.metric("flights").await, service.metric("fetches_total").await);
        let before = activity().await;
        let at = Moment::now();
        found = Some((at, service.check_all(&[url.into()]).await.remove(0)));
        let answered = Moment::now();
        // A record that expired during the call gave one answer at its start and another at its end.
        let records = service.records(url).await;
        let expired = |record| (at..=answered).contains(&time_of(record, "expires_at"));
        before.0 == 0 && activity().await == before && !records.as_array().unwrap().iter().any(expired)
    })
    .await;
    found.unwrap()
}

#[tokio::test]
async fn every_audit_equals_the_answer_that_was_given_live() {
    let mut random = fastrand::Rng::with_seed(9309);
    let site = Site::new(RULES);
    let mut service = Service::start(&[("ttl", "700ms"), ("retry", "400ms")]).await;
    let (mut overrides, mut visits, mut answers) = (Vec::new(), Vec::new(), Vec::new());
    for step in 0..90 {
        let path = random.choice(["/a", "/b", "/cart"]).unwrap();
        match random.u8(..12) {
            0..3 => _ = site.serve(Reply::ok(format!("User-agent: *\nCrawl-delay: {step}\nDisallow: {path}"))),
            3..5 => _ = site.serve(Reply::new(random.choice([403, 404, 503]).unwrap(), "")),
            5 => overrides.push(
                service
                    .add_override(json!({"host": site.host, "path": path, "action": random.choice(["deny", "allow"])}))
                    .await,
            ),
            6 => overrides
                .push(service.add_override(json!({"host": site.host, "action": "delay", "delay_ms": 50_000})).await),
            7 | 8 if !overrides.is_empty() => {
                _ = service.delete(&format!("/v1/overrides/{}", overrides.remove(0)["id"])).await
            }
            9 => service.restart().await,
            _ => sleep(400).await,
        }
        let url = site
            .url(random.choice(["/a", "/b", "/cart"]).unwrap())
            .replace("://", random.choice(["://", "://www."]).unwrap());
        let (at, answer) = settled_answer(&service, &url).await;
        sleep(2).await;
        visits.push(json!({"url": url, "at": at}));
        answers.push(answer);
    }
    for (field, value) in [("stale", json!(true)), ("reason", json!("override")), ("reason", json!("rule"))] {
        assert!(answers.iter().any(|answer| answer[field] == value), "the run never met {field} = {value}");
    }

    service.settings.extend([("ttl".into(), "24h".into()), ("forbidden".into(), "deny".into())]);
    service.restart().await;
    let hits = site.hits();
    let results = service.results("/v1/audits", json!({"visits": visits})).await;
    for (mut audited, mut live) in results.as_array().unwrap().iter().cloned().zip(answers) {
        for field in ["permitted", "too_soon", "gap_ms", "retry_after_ms"] {
            (audited[field], live[field]) = (Value::Null, Value::Null);
        }
        assert_eq!(audited, live);
    }
    assert_eq!(site.hits(), hits);
}

#[tokio::test]
async fn a_visit_is_judged_by_the_record_that_it_cites_and_a_bad_one_spoils_only_itself() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let before = moment().await;
    let told = service.check(&site.origin).await["fetch_id"].take();
    let foreign = service.check(&site.other_host(1, "/")).await["fetch_id"].take();
    let replacement = service.refresh(&site.serve(RULES).origin).await;
    let (url, at) = (site.url("/cart"), time_of(&replacement, "fetched_at"));
    let visits = json!([
        {"url": url, "at": at}, {"url": url, "at": at, "fetch_id": told}, {"url": url, "at": before},
        {"url": url, "at": at, "fetch_id": foreign}, {"url": url, "at": "2026-03-03 09:00"},
        {"url": url, "at": "2999-01-01T00:00:00Z"}, {"url": "cart", "at": at},
        {"url": url, "at": "2020-01-01T00:00:00Z", "fetch_id": told},
    ]);
    assert_has!(service.results("/v1/audits", json!({"visits": visits})).await, [
        {"verdict": "deny"}, {"verdict": "allow", "fetch_id": told}, {"verdict": "unknown", "allowed": false, "reason": "no_record"},
        {"reason": "invalid_visit"}, {"reason": "invalid_visit"},
        {"detail": "at: the time is in the future; check its zone"}, {"verdict": "unknown", "reason": "invalid_url"},
        {"reason": "invalid_visit"}
    ]);
}

#[tokio::test]
async fn visits_closer_than_the_delay_are_pointed_out_in_any_order() {
    let (site, service) = (Site::new("User-agent: *\nCrawl-delay: 0.5"), Service::start(&[]).await);
    service.check_all(&[site.url("/"), site.other_host(1, "/")]).await;
    let now = Moment::now();
    let visits = [(site.url("/c"), 700), (site.url("/a"), 0), (site.other_host(1, "/"), 10), (site.url("/b"), 500)];
    let visits = visits.map(|(url, later)| json!({"url": url, "at": now + later}));
    assert_has!(
        service.results("/v1/audits", json!({"visits": visits})).await,
        [{"too_soon": true, "gap_ms": 200}, {"too_soon": null}, {"too_soon": null}, {"too_soon": null}]
    );
}

#[tokio::test]
async fn a_cited_record_counts_until_two_seconds_after_it_was_replaced() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let told = service.check(&site.origin).await["fetch_id"].take();
    let replacement = service.refresh(&site.serve(RULES).origin).await;
    let replaced_at = time_of(&replacement, "fetched_at");
    let visit = |later, id| json!({"url": site.url("/cart"), "at": replaced_at + later, "fetch_id": id});
    let visits =
        [visit(2000, &told), visit(2001, &told), visit(2001, &replacement["id"]), visit(-1, &replacement["id"])];
    assert_has!(service.results("/v1/audits", json!({"visits": visits})).await, [
        {"verdict": "allow", "fetch_id": told, "replaced_fetch_id": null},
        {"verdict": "deny", "fetch_id": replacement["id"], "replaced_fetch_id": told},
        {"verdict": "deny", "replaced_fetch_id": null},
        {"verdict": "deny", "replaced_fetch_id": null}
    ]);
}

#[tokio::test]
async fn a_failure_does_not_replace_the_answer_that_it_falls_back_on() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let told = service.check(&site.origin).await["fetch_id"].take();
    let failure = service.refresh(&site.serve(Reply::new(503, "")).origin).await;
    let visit = json!({"url": site.url("/cart"), "at": time_of(&failure, "fetched_at") + 3000, "fetch_id": told});
    assert_has!(
        service.results("/v1/audits", json!({"visits": [visit]})).await,
        [{"verdict": "deny", "fetch_id": told, "stale": true, "replaced_fetch_id": null}]
    );
}

#[tokio::test]
async fn a_visit_is_judged_for_its_own_agent_without_the_fallbacks_of_another() {
    let site = Site::new("User-agent: Lark\nDisallow: /lark\n\nUser-agent: Birds\nDisallow: /birds\n");
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    service.add_override(json!({"host": site.host, "path": "/ban", "agent": "Lark", "action": "deny"})).await;
    let at = moment().await;
    let visits = [
        ("/lark", None),
        ("/lark", Some("Lark/2.0")),
        ("/ban", Some("Lark")),
        ("/birds", Some("owlbot")),
        ("/birds", Some("Wren")),
        ("/", Some("")),
    ];
    let visits = visits.map(|(path, agent)| json!({"url": site.url(path), "at": at, "agent": agent}));
    assert_has!(service.results("/v1/audits", json!({"fallback": ["Birds"], "visits": visits})).await, [
        {"verdict": "allow"}, {"reason": "rule"}, {"reason": "override"}, {"reason": "rule"}, {"verdict": "allow"},
        {"verdict": "unknown", "reason": "invalid_visit"}
    ]);
}
