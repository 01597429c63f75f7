//! Overrides, from making them to their effect.

use robotsd::base::time::Moment;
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
    assert_has!(service.get("/v1/overrides", &[("ended", "true"), ("host", &site.host)]).await.json(), {"items": [{"ended_at": null}, ended]});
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
