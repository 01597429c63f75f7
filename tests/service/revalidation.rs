//! When a known file is fetched again, and which answers may replace it.

use robotsd::base::time::{HOUR, Millis, Moment};
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

const PAGE: &str =
    "\n<!doctype html><script>\nconst check = {\nuserAgent: navigator.userAgent,\nallow: false,\n}</script>";
const LONG_AGO: &str = "Thu, 01 Jan 2015 00:00:00 GMT";

/// Serves `body` with a validator that never changes, and answers 304 to every conditional request.
fn serve_with_frozen(site: &Site, validator: &'static str, body: &'static str) {
    site.behave("/robots.txt", move |request| {
        let is_conditional = request.headers.keys().any(|name| name.starts_with("if-"));
        if is_conditional { Reply::new(304, "") } else { Reply::ok(body).header(validator, LONG_AGO) }
    });
}

/// A file has expired by the time of the next check.
async fn service_without_caching() -> Service {
    Service::start(&[("ttl", "1ms")]).await
}

/// The time from the latest fetch to its expiry, in hours, rounded.
async fn hours_to_expiry(service: &Service, reply: Reply) -> Millis {
    let site = Site::new(reply);
    service.check(&site.origin).await;
    let record = service.records(&site.origin).await[0].take();
    let time = |value: &Value| value.as_str().unwrap().parse::<Moment>().unwrap();
    (time(&record["expires_at"]) - time(&record["fetched_at"]) + HOUR / 2) / HOUR
}

#[tokio::test]
async fn only_a_file_a_404_or_a_410_ends_known_rules() {
    let html = |body| Reply::ok(body).header("Content-Type", "text/html");
    let kept = json!({"verdict": "deny", "stale": true});
    let ended = json!({"verdict": "allow"});
    let cases = [
        (Reply::new(400, ""), &kept),
        (Reply::new(403, ""), &kept),
        (Reply::new(451, ""), &kept),
        (Reply::ok(PAGE), &kept),
        (html("Access denied"), &kept),
        (Reply::new(404, PAGE), &ended),
        (Reply::new(410, ""), &ended),
        (html(""), &ended),
        (html("# All are welcome"), &ended),
        (html("<pre>\nUser-agent: *\nDisallow:\n</pre>"), &ended),
    ];
    let service = service_without_caching().await;
    for (at, (reply, wanted)) in cases.into_iter().enumerate() {
        let site = Site::new(RULES);
        service.check(&site.origin).await;
        site.serve(reply);
        sleep(5).await;
        assert_has!(json!([at, service.check(&site.url("/cart")).await]), [at, wanted]);
        assert!(site.hits() >= 2);
    }
}

#[tokio::test]
async fn a_web_page_is_an_empty_file_at_first_and_does_not_end_a_reservation() {
    const TDMREP: &str = "/.well-known/tdmrep.json";
    let site = Site::new(PAGE);
    site.serve_at(TDMREP, r#"[{"location": "/", "tdm-reservation": 1}]"#);
    let service = service_without_caching().await;
    assert_has!(service.check(&site.origin).await, {"reason": "no_matching_rule"});
    let check = async || service.check_with(&site.origin, &[("purpose", "train_ai")]).await;
    assert_has!(check().await, {"reason": "usage"});
    site.serve_at(TDMREP, PAGE);
    sleep(5).await;
    assert_has!(check().await, {"reason": "usage", "stale": true});
}

#[tokio::test]
async fn a_change_is_seen_although_a_validator_stands_still() {
    let service = Service::start(&[("ttl", "100ms")]).await;
    for validator in ["Last-Modified", "ETag"] {
        let site = Site::new("");
        serve_with_frozen(&site, validator, "");
        service.check(&site.origin).await;
        serve_with_frozen(&site, validator, RULES);
        eventually("the new rules", async || service.check(&site.url("/cart")).await["verdict"] == "deny").await;
        assert!(site.requests().iter().all(|request| !request.headers.contains_key("if-modified-since")));
    }
}

#[tokio::test]
async fn a_refresh_is_never_conditional() {
    let site = Site::new("");
    serve_with_frozen(&site, "ETag", "");
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    serve_with_frozen(&site, "ETag", RULES);
    service.refresh(&site.origin).await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny"});
}

#[tokio::test]
async fn an_etag_is_not_sent_to_a_url_that_did_not_give_it() {
    let site = Site::new(Reply::ok("").header("ETag", "\"1\""));
    let service = Service::start(&[("ttl", "2s")]).await;
    service.check(&site.origin).await;
    site.serve(Reply::redirect("/older")).serve_at("/older", RULES);
    eventually("the new rules", async || service.check(&site.url("/cart")).await["verdict"] == "deny").await;
    let conditional: Vec<_> = site.requests().iter().map(|sent| sent.headers.contains_key("if-none-match")).collect();
    assert_eq!(conditional[..3], [false, true, false]);
}

#[tokio::test]
async fn times_are_counted_on_the_sites_clock_and_from_when_a_cache_got_the_file() {
    let service = Service::start(&[]).await;
    let three_hours_on = "Thu, 01 Jan 2015 03:00:00 GMT";
    let replies = [
        Reply::ok("").header("Cache-Control", "max-age=18000").header("Age", "7200"),
        Reply::ok("").header("Age", "75600"),
        Reply::ok("").header("Date", LONG_AGO).header("Expires", three_hours_on),
        Reply::new(503, "").header("Date", LONG_AGO).header("Retry-After", three_hours_on),
        Reply::new(429, "").header("Retry-After", "60").header("Retry-After", "10800"),
    ];
    for (at, reply) in replies.into_iter().enumerate() {
        assert_eq!(hours_to_expiry(&service, reply).await, 3, "case {at}");
    }
}

#[tokio::test]
async fn a_block_page_that_echoes_the_user_agent_ends_no_rules() {
    let site = Site::new(RULES);
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    site.serve("<!doctype html><h1>Blocked</h1><pre>\nIP: 127.0.0.1\nUser-Agent: robotsd\nsitemap: /a\n</pre>");
    service.refresh(&site.origin).await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny", "stale": true});
    service.refresh(&site.serve("<pre>\nUser-agent: *\nDisallow: /other\n</pre>").origin).await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "allow", "stale": null});
}

#[tokio::test]
async fn a_site_that_a_403_has_closed_is_opened_only_by_a_file_or_a_404() {
    let site = Site::new(Reply::new(403, ""));
    let service = Service::start(&[("forbidden", "deny")]).await;
    service.check(&site.origin).await;
    for reply in [Reply::new(405, ""), Reply::ok("<html>Prove that you are human")] {
        service.refresh(&site.serve(reply).origin).await;
        assert_has!(service.check(&site.origin).await, {"reason": "forbidden", "stale": true});
    }
    service.refresh(&site.serve(Reply::new(404, "")).origin).await;
    assert_has!(service.check(&site.origin).await, {"verdict": "allow"});
}

#[tokio::test]
async fn a_firewalls_answer_that_was_stored_as_no_file_allows_nothing() {
    let site = Site::new(Reply::new(405, ""));
    let mut service = Service::start(&[]).await;
    service.check_all(&[site.url("/"), site.other_host(1, "/")]).await;
    service.refresh(&site.serve(Reply::new(405, "").header("x-amzn-waf-action", "captcha")).origin).await;
    assert_has!(service.check(&site.origin).await, {"verdict": "defer", "cause": "challenge"});

    site.serve(Reply::new(464, ""));
    service.database.execute("UPDATE fetches SET status = 464").await;
    service.restart().await;
    assert_has!(service.check(&site.other_host(1, "/")).await, {"verdict": "defer", "cause": "status"});
}

#[tokio::test]
async fn a_site_whose_only_usable_answer_is_a_doubtful_4xx_is_unreachable_and_not_pending() {
    let site = Site::new(RULES);
    let mut service = Service::start(&[]).await;
    service.check(&site.origin).await;
    site.serve(Reply::new(403, ""));
    service.database.execute("UPDATE bodies SET packed = sha256").await;
    service.restart().await;
    let decision = service.check(&site.origin).await;
    assert!(decision["reason"] == "unreachable" && decision["failing_since"].is_string(), "{decision}");
}
