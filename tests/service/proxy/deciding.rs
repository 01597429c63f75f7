use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::sync::Barrier;

use super::{echo, refusal, visited_paths, visits};
use crate::assert_has;
use crate::support::{Answer, HttpSite, Protocol, Proxy, RULES, Reply, Site, eventually, gzip, has, read_head};

const BROWSER: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/150.0 Safari/537.36";

#[tokio::test]
async fn a_deny_is_a_403_and_a_defer_a_503_each_with_its_decision() {
    let proxy = Proxy::start(&[]).await;
    let (closed, down) = (Site::new(RULES), Site::new(Reply::new(500, "")));
    let denied = refusal(&proxy.get(&closed.url("/cart")).await, 403, "http_request_denied");
    assert_has!(denied, {"url": closed.url("/cart"), "agent": "owlbot", "reason": "rule", "rule": {"line": 2}});
    let deferred = proxy.get(&down.url("/")).await;
    assert_has!(refusal(&deferred, 503, "proxy_internal_response"), {"verdict": "defer", "reason": "unreachable"});
    assert!(deferred.headers.contains_key("retry-after"));
    assert!(visits(&closed).is_empty() && visits(&down).is_empty());
    assert_eq!(proxy.service.metric("proxy_requests_total{outcome=\"de").await, 2);
}

#[tokio::test]
async fn a_defer_is_held_while_that_can_help() {
    let (proxy, site) = (Proxy::start(&[("retry", "300ms")]).await, Site::new(Reply::new(500, "")));
    let request = tokio::spawn(Answer::to(proxy.client("OwlBot:x").get(site.serve_at("/", "page").url("/"))));
    eventually("a fetch fails", async || site.hits() > 0).await;
    site.serve(RULES);
    assert_eq!(request.await.unwrap().text(), "page");
}

#[tokio::test]
async fn a_crowd_keeps_the_sites_delay() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new("User-agent: *\nCrawl-delay: 0.1\n"));
    let url = site.serve_at("/", "page").url("/");
    assert!(join_all([(); 6].map(|()| proxy.get(&url))).await.iter().all(|answer| answer.status == 200));
    assert!(visits(&site).windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_millis(100)));
}

#[tokio::test]
async fn a_visit_is_on_record_with_its_key_status_and_size() {
    let secret = "s".repeat(16);
    let proxy = Proxy::start(&[("api_keys", &format!("fleet:crawler:{secret}"))]).await;
    let url = Site::new("").serve_at("/page", "text").url("/page");
    Answer::to(proxy.client(&format!("OwlBot+search:{secret}")).get(&url)).await;
    let wanted =
        json!([{"url": url, "agent": "owlbot", "purpose": "search", "key": "fleet", "status": 200, "bytes": 4}]);
    eventually("it is on record", async || {
        let records = proxy.service.request(reqwest::Method::GET, "/v1/permits").bearer_auth(&secret);
        has(&Answer::to(records).await.json()["items"], &wanted)
    })
    .await;
}

#[tokio::test]
async fn a_429_pauses_the_host_for_the_proxy_and_the_api() {
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    site.serve_at("/", Reply::new(429, "").header("Retry-After", "600"));
    assert_eq!(proxy.get(&site.url("/")).await.status, 429);
    assert_has!(refusal(&proxy.get(&site.url("/")).await, 503, ""), {"reason": "paced"});
    assert!(proxy.service.permit(&site.url("/")).await["retry_after_ms"].as_u64().unwrap() > 500_000);
    assert_eq!(visits(&site).len(), 1);
}

#[tokio::test]
async fn the_agent_is_the_user_name_or_else_the_user_agent_and_a_browser_is_asked_for_one() {
    let (proxy, site) = (Proxy::start(&[]).await, HttpSite::new(Protocol::Https, echo));
    for (credentials, user_agent, agent) in [("NewsBot:x", BROWSER, "newsbot"), (":x", "Wget/1.21", "wget")] {
        let answer =
            Answer::to(proxy.client(credentials).get(site.url("/cart")).header("user-agent", user_agent)).await;
        assert_has!(refusal(&answer, 403, ""), {"agent": agent});
    }
    for target in ["CONNECT n0.site.localhost:443", "GET http://n0.site.localhost/"] {
        let head =
            read_head(&mut proxy.send(&format!("{target} HTTP/1.1\r\nUser-Agent: {BROWSER}\r\n\r\n")).await).await;
        assert!(head.starts_with("HTTP/1.1 407") && head.contains("proxy-authenticate: Basic"), "{head}");
    }
    Answer::to(proxy.client("OwlBot+training:x").get("http://n0.site.localhost/")).await.is_problem(407, "train_ai");
}

#[tokio::test]
async fn with_keys_the_password_must_be_a_secret_which_is_never_logged() {
    let secret = "s".repeat(16);
    let proxy = Proxy::start(&[("api_keys", &format!("fleet:crawler:{secret}")), ("log", "debug")]).await;
    let (plain, secure) = (HttpSite::new(Protocol::Http, echo), HttpSite::new(Protocol::Https, echo));
    proxy.get(&plain.url("/")).await.is_problem(407, "secret of an API key");
    assert!(proxy.client("OwlBot:wrong").get(secure.url("/")).send().await.is_err());
    assert_eq!(plain.connections() + secure.connections(), 0);

    assert_eq!(Answer::to(proxy.client(&format!("OwlBot:{secret}")).get(secure.url("/"))).await.status, 200);
    assert!(!proxy.service.log().contains(&secret));
}

#[tokio::test]
async fn a_page_that_refuses_the_purpose_or_cannot_be_read_is_withheld() {
    const TAG: &str = "<meta name=robots content=noai>";
    let (proxy, site) = (Proxy::start(&[]).await, Site::new(""));
    let page = |status: u16, body: &[u8]| Reply::new(status, body).header("Content-Type", "text/html");
    let utf16: Vec<u8> = TAG.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let long = "<p>text".repeat(500_000);
    let cases = [
        (page(200, long.as_bytes()), [200, 200]),
        (page(200, &gzip(&long)).header("Content-Encoding", "gzip"), [200, 200]),
        (Reply::ok(TAG).header("Content-Type", "text/plain"), [200, 200]),
        (page(206, b"<p>").header("Content-Range", "bytes 0-2/3"), [206, 206]),
        (Reply::ok("").header("Content-Type", "image/png").header("X-Robots-Tag", "owlbot: noai"), [403, 200]),
        (page(200, format!("{}{TAG}", "<p>text".repeat(290_000)).as_bytes()), [403, 200]),
        (page(200, &gzip(TAG)).header("Content-Encoding", "gzip"), [403, 200]),
        (Reply::ok(TAG), [403, 200]),
        (Reply::ok(utf16).header("Content-Type", "text/html; charset=UTF-16LE"), [403, 200]),
        (page(200, b"text").header("Content-Encoding", "gzip"), [403, 403]),
        (page(200, &gzip(TAG)), [403, 403]),
        (page(206, b"<p>").header("Content-Range", "bytes 40-42/43"), [403, 403]),
    ];
    for (number, (reply, statuses)) in cases.into_iter().enumerate() {
        let url = site.serve_at("/", reply).url("/");
        let without_purpose = proxy.get(&url).await;
        for (purpose, status) in ["train_ai", "search"].into_iter().zip(statuses) {
            let answer = Answer::to(proxy.client(&format!("OwlBot+{purpose}:x")).get(&url)).await;
            assert_eq!(answer.status, status, "case {number} for {purpose}");
            assert_eq!(answer.bytes == without_purpose.bytes, status != 403, "case {number} for {purpose}");
        }
    }
}

#[tokio::test]
async fn a_pages_subresources_load_six_at_a_time_without_the_default_delay() {
    let six = Arc::new(Barrier::new(6));
    let site = HttpSite::new(Protocol::Https, move |request| {
        let six = six.clone();
        async move {
            if request.uri().path() == "/image" {
                six.wait().await;
            }
            echo(request).await
        }
    });
    let proxy = Proxy::start(&[("default_delay", "1h")]).await;
    let load = async |agent: &str, path: &str, kind: &str| {
        Answer::to(proxy.client(agent).get(site.url(path)).header("sec-fetch-dest", kind)).await.status
    };
    assert_eq!(load("OwlBot:x", "/", "document").await, 200);
    assert_eq!(join_all([(); 12].map(|()| load("OwlBot:x", "/image", "image"))).await, [200; 12]);
    assert_eq!(load("OwlBot:x", "/cart", "script").await, 403);
    assert_eq!(load("OwlBot:x", "/next", "document").await, 503);
    assert_eq!(load("NoPageYet:x", "/style", "style").await, 503);
}

#[tokio::test]
async fn subresources_keep_a_stated_delay_and_the_default_one_if_the_setting_is_off() {
    for (setting, robots, has_override) in
        [("on", "User-agent: *\nCrawl-delay: 3600\n", false), ("on", "", true), ("off", "", false)]
    {
        let proxy = Proxy::start(&[("default_delay", "1h"), ("proxy_subresources", setting)]).await;
        let site = Site::new(robots);
        if has_override {
            proxy.service.add_override(json!({"host": site.host, "action": "delay", "delay_ms": 3_600_000})).await;
        }
        proxy.get(&site.url("/")).await;
        let image = proxy.client("OwlBot:x").get(site.url("/image")).header("sec-fetch-dest", "image");
        assert_eq!(Answer::to(image).await.status, 503);
        assert_eq!(visited_paths(&site), ["/"]);
    }
}
