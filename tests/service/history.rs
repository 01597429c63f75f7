//! Lists, diffs, the feed, exports and retention.

use base64::Engine;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

/// Reads the feed to its end.
async fn follow(service: &Service, cursor: &mut Option<String>) -> Vec<Value> {
    let mut changes = Vec::new();
    loop {
        let query: Vec<_> = cursor.iter().map(|cursor| ("cursor", cursor.as_str())).chain([("limit", "7")]).collect();
        let page = service.get("/v1/changes", &query).await.json();
        *cursor = Some(page["next_cursor"].as_str().unwrap().into());
        match page["items"].as_array().unwrap() {
            items if items.is_empty() => return changes,
            items => changes.extend(items.clone()),
        }
    }
}

#[tokio::test]
async fn pages_of_history_neither_skip_nor_repeat_while_records_arrive() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let decisions = service.check_all(&(0..50).map(|number| site.other_host(number, "/")).collect::<Vec<_>>()).await;
    let (mut listed, mut page) = (Vec::new(), service.get("/v1/fetches", &[("limit", "7")]).await.json());
    loop {
        listed.extend(page["items"].as_array().unwrap().clone());
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        service.check(&site.other_host(100 + listed.len(), "/")).await;
        page = service.get("/v1/fetches", &[("limit", "7"), ("cursor", cursor)]).await.json();
    }
    assert!(listed.iter().rev().map(|record| record["fetched_at"].as_str()).is_sorted());
    let ids =
        |all: &[Value], field| all.iter().map(|one| one[field].as_i64()).collect::<std::collections::BTreeSet<_>>();
    assert_eq!((listed.len(), ids(&listed, "id")), (50, ids(&decisions, "fetch_id")));
}

#[tokio::test]
async fn history_is_filtered_by_origin_time_and_outcome() {
    let (site, service) = (Site::new(Reply::new(500, "")), Service::start(&[]).await);
    service.check(&site.origin).await;
    let between = moment().await;
    service.check(&site.serve(RULES).other_host(1, "/")).await;
    let listed = async |query: &[(&str, &str)]| service.get("/v1/fetches", query).await.json()["items"].take();
    for query in [("url", &*site.url("/any")), ("until", &between), ("outcome", "unreachable")] {
        assert_has!(listed(&[query]).await, [{"status": 500, "cause": "status"}]);
    }
    assert_has!(listed(&[("since", &between)]).await, [{"status": 200}]);
}

#[tokio::test]
async fn the_feed_and_the_diff_tell_what_changed_for_whom() {
    let before = "User-agent: OwlBot\nCrawl-delay: 1\nDisallow: /old\n\nUser-agent: *\nDisallow: /a\n";
    let after = "User-agent: OwlBot\nCrawl-delay: 10\nDisallow: /shop\n\nUser-agent: *\nDisallow: /a\n";
    let site = Site::new(before);
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    let mut ids = Vec::new();
    for reply in [
        Reply::new(500, ""),
        Reply::ok(before),
        Reply::ok(format!("# hello\n{before}disallow: /%61")),
        Reply::ok(after),
        Reply::new(404, ""),
    ] {
        site.serve(reply);
        ids.push(service.refresh(&site.origin).await["id"].take());
    }
    assert_has!(json!(follow(&service, &mut None).await), [
        {"kind": "robots", "origin": site.origin, "fetch_id": ids[2], "rules_changed": false},
        {"fetch_id": ids[3], "rules_changed": true},
        {"fetch_id": ids[4], "rules_changed": true}
    ]);
    let diff = service.get(&format!("/v1/fetches/{}/diff", ids[3]), &[]).await.json();
    assert_has!(diff, {"previous_fetch_id": ids[2], "agents": [{
        "summary": "OwlBot lost /shop; gained /old; its delay went from 1 s to 10 s",
        "added": [{"pattern": "/shop"}], "removed": [{"pattern": "/old"}]
    }]});
    assert!(diff["text"].as_str().unwrap().contains("-Disallow: /old\n+Crawl-delay: 10\n"), "{diff}");
    service.get(&format!("/v1/fetches/{}/diff", ids[0]), &[]).await.is_problem(404, "failed");
}

#[tokio::test]
async fn a_reader_sees_each_change_of_concurrent_writers_exactly_once() {
    let (a, b) = Service::pair(&[]).await;
    let write = async |writer: usize| {
        let mut ids = Vec::new();
        for size in [1, 40, 1, 1, 15, 1] {
            let drafts = vec![json!({"host": "a.localhost", "action": "deny", "note": "list"}); size];
            let made = [&a, &b][writer % 2].post("/v1/overrides/bulk", json!({"overrides": drafts})).await.json();
            ids.extend(made["ids"].as_array().unwrap().iter().map(Value::as_i64));
        }
        ids
    };
    let (mut cursor, mut seen) = (None, Vec::new());
    let read = eventually("all changes", async || {
        seen.extend(follow(&a, &mut cursor).await.iter().map(|change| change["override"]["id"].as_i64()));
        seen.len() >= 8 * 59
    });
    let mut written = tokio::join!(join_all((0..8).map(write)), read).0.concat();
    written.sort();
    seen.sort();
    assert_eq!(seen, written);
    assert_eq!(a.get("/v1/changes", &[("cursor", "now")]).await.json(), json!({"items": [], "next_cursor": cursor}));
}

#[tokio::test]
async fn an_export_holds_every_record_and_file_in_both_forms() {
    let large: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(100_000).collect();
    let (site, odd, down) = (Site::new(RULES), Site::new(Reply::ok(&large)), Site::new(Reply::new(500, "")));
    let service = Service::start(&[]).await;
    service
        .check_all(
            &(0..520)
                .map(|number| site.other_host(number, "/"))
                .chain([odd.origin.clone(), down.origin])
                .collect::<Vec<_>>(),
        )
        .await;

    let lines: Vec<Value> =
        service.get("/v1/export", &[]).await.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((lines.len(), lines.iter().filter(|line| line["body_base64"].is_string()).count()), (522, 521));
    let line = lines.iter().find(|line| line["origin"] == odd.origin).unwrap();
    assert_eq!(base64::prelude::BASE64_STANDARD.decode(line["body_base64"].as_str().unwrap()).unwrap(), large);

    let warc = service.get("/v1/export", &[("format", "warc"), ("url", &odd.origin)]).await.bytes;
    let (mut rest, mut records) = (&warc[..], Vec::new());
    while let Some(end) = memchr::memmem::find(rest, b"\r\n\r\n") {
        let head = str::from_utf8(&rest[..end]).unwrap();
        let field = |name| head.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        let (block, after) = rest[end + 4..].split_at(field("Content-Length: ").parse().unwrap());
        records.push((field("WARC-Type: "), block));
        rest = after.strip_prefix(b"\r\n\r\n").unwrap();
    }
    assert!(matches!(records[..], [("warcinfo", _), ("resource", block), ("metadata", _)] if block == large));
}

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
async fn a_change_for_the_first_word_of_two_names_is_a_change_of_rules() {
    let before = "User-agent: *\nDisallow: /x\n\nUser-agent: owl A\nDisallow: /a\n";
    let (site, service) = (Site::new(before), Service::start(&[]).await);
    service.check(&site.origin).await;
    let changed = service.refresh(&site.serve(&*format!("{before}\nUser-agent: owl B\nDisallow: /x\n")).origin).await;
    let diff = service.get(&format!("/v1/fetches/{}/diff", changed["id"]), &[]).await.json();
    assert_has!(diff, {"agents": [{"summary": "owl lost /x"}]});
}
