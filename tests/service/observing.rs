//! The access log, and the metrics of the API.

use reqwest::Method;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

const SECRET: &str = "hunter2-hunter2-hunter2";

fn access_lines(service: &Service) -> Vec<Value> {
    let log = service.log();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    lines.filter(|line| line["target"] == "robotsd::access").collect()
}

#[tokio::test]
async fn the_access_log_has_a_line_for_each_request_and_no_secret() {
    let site = Site::new(Reply::ok(RULES).after(50));
    let keys = format!("fleet:crawler:{SECRET}");
    let service = Service::start(&[("access_log", "on"), ("api_keys", &keys)]).await;
    let get = |path| service.request(Method::GET, path).bearer_auth(SECRET);
    let url = site.url("/cart?token=hunter2").replace("://", "://me:hunter2@");
    let check = || get("/v1/check").query(&[("url", url.as_str()), ("agent", "OwlBot")]);

    let uncached = Answer::to(check().header("x-request-id", "not \"plain\"")).await;
    let cached = Answer::to(check().header("x-request-id", "trace-7")).await;
    Answer::to(get("/v1/fetches/999")).await;
    Answer::to(get("/hunter2")).await;
    Answer::to(service.request(Method::POST, "/v1/permits").bearer_auth("hunter2")).await;

    assert_eq!(cached.headers["x-request-id"], "trace-7");
    let made_id = uncached.headers["x-request-id"].to_str().unwrap();
    assert_eq!(made_id.len(), 32);
    let lines = access_lines(&service);
    assert_has!(json!(lines), [
        {"key": "fleet", "route": "GET /v1/check", "status": 200, "request_id": made_id, "client": "127.0.0.1"},
        {"key": "fleet", "route": "GET /v1/check", "status": 200, "request_id": "trace-7"},
        {"route": "GET /v1/fetches/{id}", "status": 404},
        {"route": "other", "status": 404},
        {"key": null, "route": "POST /v1/permits", "status": 401},
    ]);
    assert!(lines[0]["duration_ms"].as_f64().unwrap() >= 50.0);
    assert!(!service.log().contains("hunter2"));
}

#[tokio::test]
async fn requests_are_counted_by_route_across_workers_while_the_log_is_off() {
    let site = Site::new(Reply::ok(RULES).after(50));
    let service = Service::start(&[("workers", "3")]).await;
    for _ in 0..6 {
        let check = service.request(Method::GET, "/v1/check").header("connection", "close");
        Answer::to(check.query(&[("url", site.url("/")), ("agent", "OwlBot".into())])).await.json();
    }
    service.get("/v1/check", &[]).await;
    service.check_all(&[site.url("/")]).await;

    for (metric, wanted) in [
        (r#"http_requests_total{route="GET /v1/check",status="2xx"}"#, 6),
        (r#"http_requests_total{route="GET /v1/check",status="4xx"}"#, 1),
        (r#"http_requests_total{route="POST /v1/check",status="2xx"}"#, 1),
        (r#"http_request_duration_seconds_count{route="GET /v1/check"}"#, 7),
        (r#"http_request_duration_seconds_bucket{le="+Inf",route="GET /v1/check"}"#, 7),
    ] {
        assert_eq!(service.metric(metric).await, wanted, "{metric}");
    }
    assert!(service.metric(r#"http_request_duration_seconds_bucket{le="0.025",route="GET /v1/check"}"#).await < 7);
    assert!(access_lines(&service).is_empty());
}

#[tokio::test]
async fn a_caller_that_hangs_up_is_logged_and_counted_as_499() {
    let site = Site::new(Reply::ok(RULES).after(30_000));
    let service = Service::start(&[("access_log", "true")]).await;
    let url = site.url("/");
    tokio::select! {
        answer = service.check(&url) => panic!("answered {answer}"),
        () = eventually("the fetch", async || site.hits() == 1) => {}
    }
    eventually("the line", async || !access_lines(&service).is_empty()).await;
    assert_has!(access_lines(&service)[0], {"route": "GET /v1/check", "status": 499});
    assert_eq!(service.metric(r#"http_errors_total{status="499"}"#).await, 1);
}
