//! The shape of requests and replies, and what bad ones get.

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_bad_query_gets_a_problem_that_names_the_cause() {
    let service = Service::start(&[]).await;
    for (path, status, naming) in [
        ("/v1/check?url=http://a.localhost/", 400, "missing parameter `agent`"),
        ("/v1/check?agent=a&url=a.localhost", 400, "http://"),
        ("/v1/check?agent=a&url=http://a.localhost/?x=1&page=2", 400, "%26"),
        ("/v1/check?agent=a&url=http://a.localhost/%E9", 400, "%25"),
        ("/v1/check?agent=Mozilla/5.0+(X11)&url=http://a.localhost/", 400, "browser"),
        ("/v1/check?agent=a&url=http://a.localhost/&wait_ms=-1", 400, "wait_ms"),
        ("/v1/check?agent=a&url=http://a.localhost/&purpose=ads", 400, "`train_ai`, `ai_use`, `search`"),
        ("/v1/fetches?since=2026-03-03T09:00:00", 400, "since: not an RFC 3339 time with a zone"),
        ("/v1/fetches?since=2999-01-01T00:00:00Z", 400, "since: the time is in the future"),
        ("/v1/export?since=2026-03-03T00:00:00Z&until=2026-03-02T00:00:00Z", 400, "until: it is before since"),
        ("/v1/fetches?limit=1001", 400, "limit"),
        ("/v1/fetches?cursor=AAAAAAAAAAAAAAAAAAAAAAAAAAAA", 400, "cursor"),
        ("/v1/changes?cursor=x", 400, "cursor"),
        ("/v1/pace?host=http://a.localhost", 400, "host"),
        ("/v1/fetches/7", 404, "no fetch 7"),
        ("/v1/fetches/seven/body", 404, "whole number"),
        ("/v1/overrides/seven", 404, "whole number"),
        ("/v1/overrides/bulk", 405, "POST"),
        ("/v2/check", 404, "/docs"),
        ("/v1/permits/release", 405, "POST"),
    ] {
        service.get(path, &[]).await.is_problem(status, naming);
    }
}

#[tokio::test]
async fn a_bad_body_gets_a_problem_that_names_the_cause() {
    let service = Service::start(&[]).await;
    for (path, body, naming) in [
        ("/v1/check", json!({"agent": "a"}), "`urls`"),
        ("/v1/check", json!({"agent": "a", "urls": ["", 5]}), "urls[1]"),
        ("/v1/check", json!({"agent": "a", "urls": [], "wait": 1}), "`wait`"),
        ("/v1/check", json!({"agent": "a", "urls": vec![""; 10_001]}), "limit is 10000"),
        ("/v1/check", json!({"agent": " ", "urls": []}), "agent: the agent is empty"),
        ("/v1/permits", json!({"agent": "a", "urls": [], "lease_ms": 600_001}), "lease_ms"),
    ] {
        service.post(path, body).await.is_problem(400, naming);
    }
    let post = |kind| service.request(Method::POST, "/v1/check").header("content-type", kind);
    Answer::to(post("application/json").body("{\"agent\":")).await.is_problem(400, "not valid JSON");
    Answer::to(post("text/plain").body("{}")).await.is_problem(415, "application/json");
    let with_mark = post("application/json; charset=utf-8").body("\u{feff}{\"agent\": \"A\", \"urls\": []}");
    assert_eq!(Answer::to(with_mark).await.json(), json!({"agent": "a", "results": []}));
}

#[tokio::test]
async fn a_request_is_limited_after_decompression_and_refused_before_it_is_read() {
    let service = Service::start(&[]).await;
    let padded = async |blanks| {
        let body = gzip([br#"{"agent": "a", "urls": []}"#, &vec![b' '; blanks][..]].concat());
        let request = service.request(Method::POST, "/v1/check").header("content-type", "application/json");
        Answer::to(request.header("content-encoding", "gzip").body(body)).await
    };
    assert_has!(padded(1 << 20).await.json(), {"results": []});
    padded(16 << 20).await.is_problem(413, "16 MiB");

    let mut stream = tokio::net::TcpStream::connect(&service.url["http://".len()..]).await.unwrap();
    let head = "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99999999\r\n\r\n";
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[tokio::test]
async fn clients_that_stall_or_hang_up_hold_up_nobody() {
    let service = Service::start(&[("workers", "1")]).await;
    let mut stalled = Vec::new();
    for number in 0..100 {
        let mut stream = tokio::net::TcpStream::connect(&service.url["http://".len()..]).await.unwrap();
        let start = "POST /v1/check HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 9000000\r\n\r\n{";
        stream.write_all(&start.as_bytes()[..if number % 2 == 0 { 30 } else { start.len() }]).await.unwrap();
        stalled.extend((number % 3 > 0).then_some(stream));
    }
    assert_has!(json!(service.check_all(&[Site::new(RULES).url("/cart")]).await), [{"reason": "rule"}]);
}

#[tokio::test]
async fn a_caller_whose_large_bodies_stall_leaves_room_for_others() {
    let [greedy, other] = ["g", "o"].map(|letter| letter.repeat(32));
    let service = Service::start(&[("api_keys", &format!("greedy:crawler:{greedy},other:crawler:{other}"))]).await;
    let head = format!(
        "POST /v1/check HTTP/1.1\r\nAuthorization: Bearer {greedy}\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n",
        16 << 20
    );
    let mut stalled = Vec::new();
    for scheme in ["Bearer", "bearer"].repeat(10) {
        let mut stream = tokio::net::TcpStream::connect(&service.url["http://".len()..]).await.unwrap();
        let _ = stream.write_all(&[head.replace("Bearer", scheme).as_bytes(), &[b' '; 200_000]].concat()).await;
        stalled.push(stream);
    }
    let status = async |key: &str| {
        let request = service.request(Method::POST, "/v1/check").header("content-type", "application/json");
        let body = format!("{}{}", json!({"agent": "a", "urls": []}), " ".repeat(140_000));
        Answer::to(request.bearer_auth(key).body(body)).await.status
    };
    let metrics = async || Answer::to(service.request(Method::GET, "/metrics").bearer_auth(&other)).await.text();
    let whole_share = format!("robotsd_message_bytes {}", 192 << 20);
    eventually("its whole share", async || metrics().await.contains(&whole_share)).await;
    assert_eq!(status(&greedy).await, 503);
    assert_eq!(status(&other).await, 200);
    drop(stalled);
    eventually("its memory is free again", async || status(&greedy).await == 200).await;
}

#[tokio::test]
async fn a_large_answer_holds_its_memory_until_it_is_read() {
    let service = Service::start(&[]).await;
    let send = async |length: usize, body: &str| {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.set_recv_buffer_size(4096).unwrap();
        let mut stream = socket.connect(service.url["http://".len()..].parse().unwrap()).await.unwrap();
        let head = "POST /v1/evaluate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length";
        stream.write_all(format!("{head}: {length}\r\n\r\n{body}").as_bytes()).await.unwrap();
        stream
    };
    // These leave the caller 16 MiB, and each answer takes 11.
    let _stalled =
        futures_util::future::join_all([" "; 11].map(async |blank| send(16 << 20, &blank.repeat(200_000)).await)).await;
    eventually("their reservations", async || service.metric("message_bytes").await == 11 * (16 << 20)).await;
    let robots_txt = format!("User-agent: *\nDisallow: /{}", "*".repeat(1000));
    let trial = json!({"agent": "a", "robots_txt": robots_txt, "urls": vec!["http://a.localhost/"; 10_000]});
    let mut unread = send(trial.to_string().len(), &trial.to_string()).await;
    let mut status = [0; 12];
    unread.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    service.post("/v1/evaluate", trial.clone()).await.is_problem(503, "too much to do");
    let site = Site::new(&*robots_txt.replace("Disallow", "Allow"));
    let asking = json!({"agent": "a", "urls": vec![site.url("/"); 10_000]});
    service.post("/v1/permits", asking).await.is_problem(503, "too much to do");
    assert_has!(service.permit(&site.origin).await, {"verdict": "allow"});

    drop(unread);
    eventually("its memory is free again", async || service.metric("message_bytes").await <= 11 * (16 << 20)).await;
    assert_has!(service.results("/v1/evaluate", trial).await[9999], {"verdict": "deny"});
}

#[tokio::test]
async fn a_cached_answer_equals_the_one_that_was_waited_for() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let url = site.url("/cart/../cart?q=a b+\u{fffd}");
    let first = service.check(&url).await;
    assert_has!(first, {"url": site.url("/cart?q=a%20b+%EF%BF%BD"), "verdict": "deny"});
    assert_eq!(service.check(&url).await, first);
    assert_eq!(service.metric("decisions_total").await, 2);
}

#[tokio::test]
async fn the_file_is_shown_parsed_and_as_inert_text() {
    let text = "Sitemap: /map.xml\nUser-agent: A\nUser-agent: B\nCrawl-delay: 3\nAllow: /<script>x\nContent-Signal: search=yes\n";
    let site = Site::new(Reply::ok(text).header("Content-Type", "text/html"));
    let service = Service::start(&[]).await;
    assert_has!(service.get("/v1/robots", &[("url", &site.url("/any"))]).await.json(), {
        "origin": site.origin, "outcome": "fetched", "sitemaps": [site.url("/map.xml")],
        "groups": [{"agents": ["A", "B"], "rules": [{"line": 5, "pattern": "/%3Cscript%3Ex"}], "records": [{"key": "crawl-delay", "value": "3"}, {}]}],
        "usage": [{"line": 6, "usage": {"search": "allow"}}]
    });
    let raw = service.get("/v1/robots/raw", &[("url", &site.origin)]).await;
    assert_eq!((raw.text(), &raw.headers["x-content-type-options"]), (text.into(), &"nosniff".parse().unwrap()));
    assert!(raw.headers["content-type"].as_bytes().starts_with(b"text/plain"));
    let again = service.request(Method::GET, "/v1/robots/raw").query(&[("url", &site.origin)]);
    assert_eq!(Answer::to(again.header("if-none-match", &raw.headers["etag"])).await.status, 304);
}

#[tokio::test]
async fn an_unreachable_site_does_not_look_like_one_without_rules() {
    let (down, bare) = (Site::new(Reply::new(500, "")), Site::new(Reply::new(404, "")));
    let service = Service::start(&[]).await;
    assert_has!(service.get("/v1/robots", &[("url", &down.origin)]).await.json(), {"outcome": "unreachable", "groups": null});
    assert_has!(service.get("/v1/robots", &[("url", &bare.origin)]).await.json(), {"outcome": "absent", "groups": []});
    service.get("/v1/robots/raw", &[("url", &down.origin)]).await.is_problem(503, "unreachable");
    service.get("/v1/robots/raw", &[("url", &bare.origin)]).await.is_problem(404, "no robots.txt");
}

#[tokio::test]
async fn evaluation_uses_the_supplied_file_and_touches_nothing() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let robots_txt = "\u{feff}User-agent: Owl\r\nDisallow: /cart\r\n";
    let trial = json!({"robots_txt": robots_txt, "fallback": ["Owl"], "urls": [site.url("/cart"), site.url("/"), "/"]});
    assert_has!(
        service.results("/v1/evaluate", trial).await,
        [{"verdict": "deny", "rule": {"line": 2}, "fetch_id": null}, {"verdict": "allow"}, {"reason": "invalid_url"}]
    );
    assert_eq!((site.hits(), service.records(&site.origin).await), (0, json!([])));
}

#[tokio::test]
async fn the_committed_openapi_document_is_the_one_served() {
    let service = Service::start(&[]).await;
    let served = service.get("/openapi.json", &[]).await;
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi/openapi.json");
    if std::env::var_os("UPDATE_OPENAPI").is_some() {
        std::fs::write(path, robotsd::server::openapi().to_pretty_json().unwrap() + "\n").unwrap();
    }
    let committed: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(served.json() == committed, "run: UPDATE_OPENAPI=1 cargo test --test service openapi");
    for name in served.text().split("#/components/schemas/").skip(1).filter_map(|rest| rest.split('"').next()) {
        assert!(committed["components"]["schemas"][name].is_object(), "{name} is not defined");
    }
    assert!(service.get("/docs", &[]).await.text().contains("swagger-ui-bundle.js"));
    assert_eq!(service.get("/docs/swagger-ui-bundle.js", &[]).await.status, 200);
}
