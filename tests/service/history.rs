//! Lists of records, diffs and the feed.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

/// Reads the feed to its end.
pub async fn follow(service: &Service, cursor: &mut Option<String>) -> Vec<Value> {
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
            let draft = |row| json!({"host": format!("w{writer}-{row}.localhost"), "action": "deny", "note": "list"});
            let drafts: Vec<_> = (ids.len()..ids.len() + size).map(draft).collect();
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
async fn a_change_for_the_first_word_of_two_names_is_a_change_of_rules() {
    let before = "User-agent: *\nDisallow: /x\n\nUser-agent: owl A\nDisallow: /a\n";
    let (site, service) = (Site::new(before), Service::start(&[]).await);
    service.check(&site.origin).await;
    let changed = service.refresh(&site.serve(&*format!("{before}\nUser-agent: owl B\nDisallow: /x\n")).origin).await;
    let diff = service.get(&format!("/v1/fetches/{}/diff", changed["id"]), &[]).await.json();
    assert_has!(diff, {"agents": [{"summary": "owl lost /x"}]});
}

#[tokio::test]
async fn a_host_stands_for_its_schemes_ports_and_files_with_and_without_www() {
    let (site, other_port, service) = (Site::new(RULES), Site::new(RULES), Service::start(&[]).await);
    let (host, port) = (&site.host, site.port);
    let own = [
        site.origin.clone(),
        format!("https://{host}:{port}"),
        format!("http://www.{host}:{port}"),
        format!("http://{host}:{}", other_port.port),
    ];
    let foreign = ["shop.HOST", "aHOST", "HOST.localhost", "HOST-2.localhost", "HOST2.localhost", "HOSTs.localhost"];
    service.check_all(&foreign.map(|name| format!("http://{}:{port}", name.replace("HOST", host)))).await;
    service.check_all(&own).await;
    service.check_with(&site.origin, &[("purpose", "train_ai")]).await;
    service.refresh(&site.origin).await;

    let list = async |query: &[(&str, &str)]| service.get("/v1/fetches", query).await.json();
    let mut wanted: Vec<Value> = serde_json::from_value(list(&[]).await["items"].take()).unwrap();
    wanted.retain(|record| own.iter().any(|origin| record["origin"] == *origin));
    assert_eq!(wanted.len(), 6);
    assert_eq!(list(&[("host", &format!("WWW.{host}."))]).await["items"], json!(wanted));
    let first = list(&[("host", host), ("limit", "4")]).await;
    let rest = list(&[("host", host), ("cursor", first["next_cursor"].as_str().unwrap())]).await;
    assert_eq!([&first["items"], &rest["items"]], [&json!(wanted[..4]), &json!(wanted[4..])]);
    assert_has!(list(&[("host", host), ("file", "tdmrep")]).await, {"items": [{"file": "tdmrep"}]});
    assert_has!(list(&[("host", host), ("outcome", "unreachable")]).await, {"items": [{"origin": own[1]}]});
    assert_has!(list(&[("host", "none.localhost")]).await, {"items": []});
    assert_eq!(service.get("/v1/export", &[("host", host)]).await.text().lines().count(), 6);
    service.get("/v1/fetches", &[("host", host), ("url", &site.origin)]).await.is_problem(400, "either");
    service.get("/v1/export", &[("host", &site.origin)]).await.is_problem(400, "host");
}

#[tokio::test]
async fn a_record_tells_whether_it_is_definite_and_whether_it_changed_the_file() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    service.check(&site.origin).await;
    let mut refreshed = Vec::new();
    for reply in [Reply::new(503, ""), Reply::ok(RULES), Reply::new(404, ""), Reply::new(410, "")] {
        refreshed.insert(0, service.refresh(&site.serve(reply).origin).await);
    }
    let records = service.records(&site.origin).await;
    assert_has!(records, [
        {"definite": true, "changed": false}, {"definite": true, "changed": true}, {"definite": true, "changed": false},
        {"definite": false, "changed": null}, {"definite": true, "changed": null}
    ]);
    assert_eq!(records.as_array().unwrap()[..4], refreshed);
    let diff = service.get(&format!("/v1/fetches/{}/diff", records[0]["id"]), &[]).await.json();
    assert_has!(diff, {"changed": false, "previous_fetch_id": records[2]["id"]});
}
