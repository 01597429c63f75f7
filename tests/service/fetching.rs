//! From what a site answers to the decision and the record.

use serde_json::json;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_decision_cites_its_rule_and_a_record_of_the_exact_bytes() {
    let body = b"# \x00\xff\nUser-agent: *\nCrawl-delay: 2\nDisallow: /cart\n";
    let site = Site::new(Reply::ok(body).header("Content-Type", "image/png").header("Set-Cookie", "a=b"));
    let service = Service::start(&[("user_agent", "Fleet/2")]).await;
    let decision = service.check(&site.url("/a/../cart#top")).await;
    let id = &decision["fetch_id"];
    assert_eq!(
        decision,
        json!({"url": site.url("/cart"), "agent": "owlbot", "verdict": "deny", "allowed": false, "reason": "rule",
               "rule": {"line": 4, "directive": "disallow", "pattern": "/cart"}, "crawl_delay_ms": 2000, "fetch_id": id})
    );
    let record = service.get(&format!("/v1/fetches/{id}"), &[]).await.json();
    assert_has!(record, {"origin": site.origin, "outcome": "fetched", "status": 200, "address": "127.0.0.1", "user_agent": "Fleet/2"});
    assert_eq!(record["headers"], json!({"content-type": "image/png"}));
    assert_eq!(service.get(&format!("/v1/fetches/{id}/body"), &[]).await.bytes, body);
    assert_eq!(site.requests()[0].headers["user-agent"], "Fleet/2");
}

#[tokio::test]
async fn a_definite_lack_of_a_file_allows_and_its_page_is_not_kept() {
    let service = Service::start(&[]).await;
    for status in [400, 401, 403, 404, 451] {
        let decision = service.check(&Site::new(Reply::new(status, RULES)).url("/cart")).await;
        assert_has!(decision, {"verdict": "allow", "reason": "no_robots_file"});
        service.get(&format!("/v1/fetches/{}/body", decision["fetch_id"]), &[]).await.is_problem(404, "no file");
    }
    assert_has!(service.check(&Site::new(Reply::new(204, "")).url("/")).await, {"reason": "no_matching_rule"});
}

#[tokio::test]
async fn an_operator_can_take_a_403_as_a_ban() {
    let service = Service::start(&[("forbidden", "deny")]).await;
    assert_has!(service.check(&Site::new(Reply::new(403, "")).url("/")).await, {"verdict": "deny", "reason": "forbidden"});
    assert_has!(service.check(&Site::new(Reply::new(404, "")).url("/")).await, {"verdict": "allow"});
}

#[tokio::test]
async fn anything_short_of_a_definite_answer_defers_with_its_cause() {
    let statuses = [202, 206, 300, 304, 407, 408, 418, 420, 421, 425, 426, 429, 430, 464, 499, 500, 503];
    let cases = statuses.map(|status| (Reply::new(status, ""), "status")).into_iter().chain([
        (Reply::new(403, "").header("Proxy-Status", "gw; error=http_request_denied"), "status"),
        (Reply::new(403, "").header("Proxy-Status", "gw; error=dns_error; details=\"é\""), "status"),
        (Reply::ok("<p>One moment").header("cf-mitigated", "challenge"), "challenge"),
        (Reply::redirect("/elsewhere").header("cf-mitigated", "challenge"), "challenge"),
        (Reply::new(405, "").header("x-amzn-waf-action", "captcha"), "challenge"),
        (Reply::new(403, "").header("x-vercel-mitigated", "deny"), "challenge"),
        (Reply::redirect("/robots.txt"), "redirects"),
        (Reply::redirect("ftp://files.localhost/robots.txt"), "redirects"),
        (Reply::new(301, ""), "redirects"),
        (Reply::raw(""), "connect"),
        (Reply::raw("220 mail ready\r\n"), "body"),
        (Reply::ok(RULES).header("Content-Length", "1"), "body"),
        (Reply::endless("HTTP/1.1 200 OK\r\nX: ", [b'a'; 60_000], 0), "body"),
    ]);
    let (urls, causes): (Vec<_>, Vec<_>) = cases.map(|(reply, cause)| (Site::new(reply).url("/"), cause)).unzip();
    let decisions = Service::start(&[]).await.check_all(&urls).await;
    for (at, cause) in causes.into_iter().enumerate() {
        assert_has!(json!([at, decisions[at]]), [at, {"verdict": "defer", "allowed": false, "reason": "unreachable", "cause": cause}]);
    }
}

#[tokio::test]
async fn a_site_that_is_silent_or_drips_times_out() {
    let replies = [Reply::endless("HTTP/1.1 200 OK\r\n\r\n", "#", 50), Reply::ok("").after(600_000)];
    let urls = replies.map(|reply| Site::new(reply).url("/"));
    let service = Service::start(&[("fetch_timeout", "500ms")]).await;
    let decisions = service.results("/v1/check", json!({"urls": urls, "wait_ms": 30_000})).await;
    assert_has!(decisions, [{"cause": "timeout"}, {"cause": "timeout"}]);
}

#[tokio::test]
async fn a_deferral_tells_when_the_first_and_the_latest_fetch_failed() {
    let site = Site::new(Reply::new(503, ""));
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    service.refresh(&site.origin).await;
    let records = service.records(&site.origin).await;
    assert_has!(service.check(&site.origin).await, {
        "failing_since": records[1]["fetched_at"], "last_failed_at": records[0]["fetched_at"], "detail": null,
    });
}

#[tokio::test]
async fn untidy_headers_are_read_as_a_browser_reads_them() {
    let head = |line: &str| Reply::raw(format!("HTTP/1.1 200 OK\r\n{line}\r\n\r\n{RULES}"));
    let replies = [
        head("X-Folded: one\r\n two"),
        head("X-Spaced : one"),
        head("PHP Warning: Module 'gd' already loaded in Unknown on line 0"),
        head("Set-Cookie: a=b\x01c"),
        head(&["Set-Cookie: a=b"; 500].join("\r\n")),
    ];
    let urls = replies.map(|reply| Site::new(reply).url("/cart"));
    assert_has!(json!(Service::start(&[]).await.check_all(&urls).await), vec![json!({"reason": "rule"}); 5]);
}

#[tokio::test]
async fn the_bytes_of_a_location_are_sent_back_whatever_their_encoding() {
    let service = Service::start(&[]).await;
    for (location, path) in [(&b"/r\xE8gles?\xE9"[..], "/r%E8gles?%E9"), ("/règles".as_bytes(), "/r%C3%A8gles")] {
        let site = Site::new(Reply::raw([b"HTTP/1.1 302 Found\r\nLocation: ", location, b"\r\n\r\n"].concat()));
        site.serve_at(path, RULES);
        assert_has!(service.check(&site.url("/cart")).await, {"reason": "rule"});
    }
}

#[tokio::test]
async fn a_cookie_goes_back_to_its_host_within_one_fetch_and_is_never_kept() {
    let site = Site::new("");
    let other = Site::new(Reply::redirect(&site.url("/robots.txt")));
    let detour = Reply::redirect(&other.url("/robots.txt"))
        .header("Set-Cookie", "seen=old")
        .header("Set-Cookie", "seen=hunter2; Path=/; HttpOnly")
        .header("Set-Cookie", "visit=1");
    site.behave("/robots.txt", move |request| match request.headers.get("cookie").map(String::as_str) {
        Some("seen=hunter2; visit=1") => RULES.into(),
        _ => detour.clone(),
    });
    let service = Service::start(&[]).await;
    assert_has!(service.check(&site.url("/cart")).await, {"reason": "rule"});
    service.refresh(&site.origin).await;
    let cookies_sent = |site: &Site| -> Vec<bool> {
        site.requests().iter().map(|request| request.headers.contains_key("cookie")).collect()
    };
    assert_eq!(cookies_sent(&site), [false, true, false, true]);
    assert_eq!(cookies_sent(&other), [false, false]);
    assert!(!service.records(&site.origin).await.to_string().contains("hunter2"));
}

#[tokio::test]
async fn redirects_are_recorded_and_count_only_for_the_origin_asked() {
    let other = Site::new("");
    other.serve_at("/shared", RULES);
    let site = Site::new(Reply::redirect(&other.url("/shared").replace("://", "://user:hunter2@")));
    let service = Service::start(&[]).await;
    assert_has!(service.check(&site.url("/cart").replace("://", "://me:hunter2@")).await, {"url": site.url("/cart"), "verdict": "deny"});
    assert_has!(service.check(&other.url("/cart")).await, {"verdict": "allow"});
    assert_has!(service.records(&site.origin).await, [{"redirects": [{"status": 302, "url": other.url("/shared")}]}]);
    let sent = [site.requests(), other.requests()].concat();
    assert!(
        sent.iter()
            .all(|request| !request.headers.contains_key("authorization") && !request.headers.contains_key("referer"))
    );
}

#[tokio::test]
async fn ten_redirects_are_followed_and_eleven_are_not() {
    let site = Site::new("");
    site.serve_at("/0", RULES)
        .behave("/robots.txt", |request| Reply::redirect(&format!("/{}", Site::host_number(request) - 1)));
    for hop in 1..11 {
        site.serve_at(&format!("/{hop}"), Reply::redirect(&format!("/{}", hop - 1)));
    }
    let decisions =
        Service::start(&[]).await.check_all(&[site.other_host(10, "/cart"), site.other_host(11, "/cart")]).await;
    assert_has!(json!(decisions), [{"reason": "rule"}, {"cause": "redirects"}]);
}
