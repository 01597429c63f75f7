//! Overrides, from making them to their effect.

use futures_util::future::join_all;
use robotsd::base::time::{HOUR, Moment};
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_deny_covers_whole_labels_beats_an_allow_and_needs_no_fetch() {
    let site = Site::new("");
    let mut service = Service::start(&[]).await;
    service.add_override(json!({"host": site.host, "action": "allow"})).await;
    let made = service.add_override(json!({"host": format!("{}.", site.host.to_uppercase()), "action": "deny"})).await;
    assert_has!(made, {"host": site.host, "subdomains": true});
    service.restart().await;
    for url in [site.origin.clone(), site.origin.replace("://", "://a.b.")] {
        assert_has!(service.permit(&url).await, {"verdict": "deny", "reason": "override", "override_id": made["id"]});
    }
    assert_eq!(site.hits(), 0);
    assert_has!(service.check(&site.other_host(1, "/")).await, {"verdict": "allow"});
}

#[tokio::test]
async fn an_allow_holds_only_for_its_path_and_agent_and_even_in_an_outage() {
    let (site, down) = (Site::new("User-agent: *\nDisallow: /\nCrawl-delay: 4"), Site::new(Reply::new(500, "")));
    let service = Service::start(&[]).await;
    service
        .add_override(json!({"host": site.host, "action": "allow", "path": "/caf%c3%a9/*.pdf$", "agent": "OwlBot/2"}))
        .await;
    service.add_override(json!({"host": down.host, "action": "allow"})).await;
    let urls = [
        site.url("/café/menu.pdf"),
        site.url("/café/"),
        site.url("/café/a.pdf").replace("://", "://www."),
        down.url("/"),
    ];
    assert_has!(
        json!(service.check_all(&urls).await),
        [{"verdict": "allow", "reason": "override", "crawl_delay_ms": 4000}, {"reason": "rule"}, {"reason": "rule"}, {"verdict": "allow"}]
    );
    assert_has!(service.results("/v1/check", json!({"agent": "Lark", "fallback": ["OwlBot"], "urls": urls[..1]})).await, [{"verdict": "deny"}]);
}

#[tokio::test]
async fn a_delay_replaces_the_default_and_only_lengthens_the_sites() {
    let (bare, slow) = (Site::new(""), Site::new("User-agent: *\nCrawl-delay: 5"));
    let service = Service::start(&[("default_delay", "1h")]).await;
    for host in [&bare.host, &slow.host] {
        service.add_override(json!({"host": host, "action": "delay", "delay_ms": 0})).await;
    }
    for _ in 0..2 {
        assert_has!(service.results("/v1/permits", json!({"urls": [bare.origin], "lease_ms": 0})).await, [{"verdict": "allow"}]);
    }
    assert_has!(service.check(&slow.origin).await, {"crawl_delay_ms": 5000});
    service.add_override(json!({"host": slow.host, "action": "delay", "delay_ms": 9000})).await;
    assert_has!(service.check(&slow.origin).await, {"crawl_delay_ms": 9000});
}

#[tokio::test]
async fn subdomains_under_a_delay_count_as_one_host_and_keep_their_older_permits() {
    let (site, mut service) = (Site::new(""), Service::start(&[]).await);
    let [early, first, second] = ["early", "a", "b"].map(|label| site.origin.replace("://", &format!("://{label}.")));
    assert_has!(service.permit(&early).await, {"verdict": "allow"});
    let joining = json!({"host": site.host, "subdomains": true, "action": "delay", "delay_ms": 60_000});
    let joining = service.add_override(joining).await["id"].take();
    let decisions = [service.permit(&early).await, service.permit(&first).await, service.permit(&second).await];
    assert_has!(json!(decisions), [{"reason": "paced"}, {"verdict": "allow"}, {"reason": "paced"}]);
    assert_has!(service.get("/v1/pace", &[("host", &format!("b.{}", site.host))]).await.json(), {"host": format!("*.{}", site.host), "delay_ms": 60_000});

    service.delete(&format!("/v1/overrides/{joining}")).await;
    assert_has!(service.permit(&first).await, {"reason": "paced"});
    service.restart().await;
    assert_has!(service.permit(&first).await, {"reason": "paced"});
    assert_has!(service.release(json!([{"permit": decisions[1]["permit"]}])).await, [{"outcome": "released"}]);
    eventually("a permit of its own", async || service.permit(&first).await["allowed"] == true).await;
    assert_has!(service.permit(&second).await, {"verdict": "allow"});
}

#[tokio::test]
async fn an_override_ends_by_expiry_or_deletion_and_its_record_stays() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let lasting = service.add_override(json!({"host": site.host, "action": "deny"})).await["id"].take();
    service.add_override(json!({"host": site.host, "action": "deny", "expires_at": Moment::now() + 2000})).await;
    let ended = service.delete(&format!("/v1/overrides/{lasting}")).await.json();
    assert_eq!(service.delete(&format!("/v1/overrides/{lasting}")).await.json(), ended);
    eventually("the expiry", async || service.check(&site.origin).await["allowed"] == true).await;
    assert_has!(service.get("/v1/overrides", &[]).await.json(), {"items": []});
    assert_has!(service.get("/v1/overrides", &[("ended", "true"), ("host", &site.host)]).await.json(), {"items": [{"ended_at": null, "in_force": false}, ended]});
    assert_has!(ended, {"in_force": false});
    assert_has!(service.get("/v1/changes", &[]).await.json()["items"][1], {"override": {"in_force": false}});
    service.delete("/v1/overrides/999").await.is_problem(404, "999");
}

#[tokio::test]
async fn a_malformed_or_boundless_override_is_refused_with_its_cause() {
    let service = Service::start(&[]).await;
    for (change, naming) in [
        (json!({"host": ""}), "host: name one host"),
        (json!({"host": "*"}), "host: name one host"),
        (json!({"host": "."}), "host: name one host"),
        (json!({"host": "co.uk"}), "public suffix"),
        (json!({"host": "https://a.localhost/"}), "without scheme"),
        (json!({"host": "a.localhost:81"}), "without scheme, port"),
        (json!({"path": "private"}), "path: it must start with /"),
        (json!({"path": "/a, /b"}), "path: it looks like several paths"),
        (json!({"agent": ""}), "agent:"),
        (json!({"action": "delay"}), "delay_ms:"),
        (json!({"delay_ms": 5}), "delay_ms:"),
        (json!({"note": "\u{0}"}), "note:"),
        (json!({"expires_at": "2020-01-01T00:00:00Z"}), "expires_at: it is in the past"),
        (json!({"subdomain": false}), "`subdomain`"),
    ] {
        let mut draft = json!({"host": "a.localhost", "action": "deny", "note": "asked"});
        draft.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        service.post("/v1/overrides", draft).await.is_problem(400, naming);
    }
}

#[tokio::test]
async fn a_bulk_load_is_all_or_nothing_and_lists_page_by_page() {
    let (a, b) = Service::pair(&[]).await;
    let mut drafts: Vec<Value> = (0..10_500)
        .map(|number| json!({"host": format!("h{number}.localhost"), "action": "deny", "note": "'\"\\"}))
        .collect();
    drafts.push(json!({"host": "no good", "action": "deny", "note": "list"}));
    a.post("/v1/overrides/bulk", json!({"overrides": drafts})).await.is_problem(400, "overrides[10500].host");
    assert_has!(a.get("/v1/overrides", &[]).await.json(), {"items": []});

    drafts.pop();
    let ids = a.post("/v1/overrides/bulk", json!({"overrides": drafts})).await.json()["ids"].take();
    let last = [("wait_ms", "0")];
    assert_has!(a.check_with("http://h10499.localhost:0/", &last).await, {"override_id": ids[10_499]});
    eventually("the other replica", async || {
        b.check_with("http://h10499.localhost:0/", &last).await["reason"] == "override"
    })
    .await;
    let cursor = b.get("/v1/overrides", &[("limit", "2")]).await.json()["next_cursor"].take();
    let page = b.get("/v1/overrides", &[("limit", "1"), ("cursor", cursor.as_str().unwrap())]).await.json();
    assert_has!(page, {"items": [{"id": ids[10_497], "note": "'\"\\"}]});
}

#[tokio::test]
async fn a_deny_with_a_purpose_binds_only_callers_that_name_it_in_checks_and_audits() {
    let (site, mut service) = (Site::new(""), Service::start(&[]).await);
    let made = service.add_override(json!({"host": site.host, "action": "deny", "purpose": "train_ai"})).await;
    service.restart().await;
    for (purpose, wanted) in [
        (json!("train_ai"), json!({"verdict": "deny", "override_id": made["id"]})),
        (json!("search"), json!({"verdict": "allow"})),
        (json!(null), json!({"verdict": "allow"})),
    ] {
        assert_has!(service.results("/v1/check", json!({"urls": [site.origin], "purpose": purpose})).await, [wanted]);
        let visit = json!({"url": site.origin, "at": moment().await});
        assert_has!(service.results("/v1/audits", json!({"visits": [visit], "purpose": purpose})).await, [wanted]);
    }
    let allow = json!({"host": site.host, "action": "allow", "purpose": "search", "note": "asked"});
    service.post("/v1/overrides", allow).await.is_problem(400, "purpose");
}

#[tokio::test]
async fn only_an_override_that_is_in_force_and_differs_in_nothing_but_its_note_is_not_made_again() {
    let service = Service::start(&[]).await;
    let long = format!("/{}", "é".repeat(1000));
    let variants = [
        json!({}),
        json!({"host": "b.localhost"}),
        json!({"subdomains": false}),
        json!({"path": format!("{long}/a")}),
        json!({"path": format!("{long}/b")}),
        json!({"agent": "OwlBot"}),
        json!({"purpose": "train_ai"}),
        json!({"expires_at": Moment::now() + HOUR}),
        json!({"action": "allow", "subdomains": true}),
        json!({"action": "delay", "delay_ms": 1}),
        json!({"action": "delay", "delay_ms": 2}),
        json!({"action": "rate", "per_second": 0.1, "concurrency": 1}),
        json!({"action": "rate", "per_second": 0.1, "concurrency": 2}),
        json!({"action": "rate", "per_second": 0.3333333, "concurrency": 2}),
    ];
    let drafts = variants.map(|variant| {
        let mut draft = json!({"host": "a.localhost", "action": "deny", "note": "list"});
        draft.as_object_mut().unwrap().extend(variant.as_object().unwrap().clone());
        draft
    });
    let load = async |drafts: &[Value]| service.post("/v1/overrides/bulk", json!({"overrides": drafts})).await.json();
    let first = load(&drafts).await;
    assert_has!(first, {"made": drafts.len()});
    assert_has!(load(&drafts).await, {"ids": first["ids"], "made": 0});

    let respelt = json!({"host": "A.localhost.", "action": "deny", "subdomains": true, "agent": "*"});
    assert_has!(service.add_override(respelt).await, {"id": first["ids"][0], "note": "list", "in_force": true});
    service.delete(&format!("/v1/overrides/{}", first["ids"][0])).await;
    let again = load(&[drafts[0].clone(), drafts[1].clone(), drafts[0].clone()]).await;
    assert_has!(again, {"ids": [again["ids"][2], first["ids"][1], again["ids"][0]], "made": 1});
    assert_ne!(again["ids"][0], first["ids"][0]);
}

#[tokio::test]
async fn one_list_loaded_by_several_callers_at_once_is_made_once() {
    let (a, b) = Service::pair(&[]).await;
    let draft = |number| json!({"host": format!("h{number}.localhost"), "action": "deny", "note": "list"});
    let list = json!({"overrides": (0..300).map(draft).collect::<Vec<_>>()});
    let answers =
        join_all([&a, &b, &a, &b, &a, &b].map(|service| service.post("/v1/overrides/bulk", list.clone()))).await;
    assert!(answers.iter().all(|answer| answer.json()["ids"] == answers[0].json()["ids"]));
    assert_eq!(a.database.number("SELECT count(*) FROM overrides").await, 300);
    assert_eq!(a.database.number("SELECT count(*) FROM changes").await, 300);
}

#[tokio::test]
async fn the_overrides_that_cover_a_host_include_its_parents_and_on_request_the_ended() {
    let service = Service::start(&[]).await;
    let mut ids = Vec::new();
    for (host, subdomains) in
        [("shop.a.localhost", false), ("a.localhost", true), ("a.localhost", false), ("x.shop.a.localhost", true)]
    {
        ids.push(
            service.add_override(json!({"host": host, "subdomains": subdomains, "action": "deny"})).await["id"].take(),
        );
    }
    service.delete(&format!("/v1/overrides/{}", ids[0])).await;
    let list =
        async |ended| service.get("/v1/overrides", &[("covers", "Shop.a.localhost"), ("ended", ended)]).await.json();
    assert_has!(list("false").await, {"items": [{"id": ids[1]}]});
    assert_has!(list("true").await, {"items": [{"id": ids[1], "in_force": true}, {"id": ids[0], "in_force": false}]});
    service.get("/v1/overrides", &[("covers", "a/b")]).await.is_problem(400, "covers");
}

#[tokio::test]
async fn each_of_many_overrides_for_one_host_holds_until_it_is_ended() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let draft =
        |number| json!({"host": site.host, "path": format!("/item/{number}$"), "action": "deny", "note": "list"});
    let list = json!({"overrides": (0..1000).map(draft).collect::<Vec<_>>()});
    let ids = service.post("/v1/overrides/bulk", list).await.json()["ids"].take();
    service.delete(&format!("/v1/overrides/{}", ids[7])).await;
    let urls = ["/item/0", "/item/999", "/item/7", "/item/70x"].map(|path| site.url(path));
    let wanted =
        json!([{"override_id": ids[0]}, {"override_id": ids[999]}, {"verdict": "allow"}, {"verdict": "allow"}]);
    assert_has!(json!(service.check_all(&urls).await), wanted);
    let at = moment().await;
    let visits = urls.map(|url| json!({"url": url, "at": at}));
    assert_has!(service.results("/v1/audits", json!({"visits": visits})).await, wanted);
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_deny_holds_under_a_clock_that_is_set_back() {
    let (site, mut service) = (Site::new(""), Service::start(&[]).await);
    service.add_override(json!({"host": site.host, "action": "deny"})).await;
    service.restart_with_clock("-1h").await;
    assert_has!(service.permit(&site.origin).await, {"verdict": "deny", "reason": "override"});
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn an_override_outlives_a_clock_that_is_set_past_its_expiry_and_then_corrected() {
    let (site, mut service) = (Site::new(""), Service::start(&[("retention", "1h")]).await);
    let deny = |path| json!({"host": site.host, "path": path, "action": "deny", "expires_at": Moment::now() + HOUR});
    service.add_override(deny("/kept")).await;
    let ended = service.add_override(deny("/ended")).await["id"].take();

    service.restart_with_clock("+365d").await;
    assert!(service.delete(&format!("/v1/overrides/{ended}")).await.json()["ended_at"].is_string());
    service.set_clock("+0");
    for _ in 0..2 {
        let decisions = service.check_all(&[site.url("/kept"), site.url("/ended")]).await;
        assert_has!(json!(decisions), [{"reason": "override"}, {"override_id": null}]);
        service.restart().await;
    }
}
