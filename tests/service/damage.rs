//! A stored file is damaged: it is fetched again, and until then it is told apart from an outage of the database.

use serde_json::json;

use crate::assert_has;
use crate::support::*;

/// SQL for these bytes.
fn blob(service: &Service, hex: &str) -> String {
    if service.database.is_postgres() { format!("decode('{hex}', 'hex')") } else { format!("x'{hex}'") }
}

#[tokio::test]
async fn a_damaged_file_is_fetched_whole_and_its_stored_copy_is_mended() {
    let mut service = Service::start(&[]).await;
    let still_unpacks = hex::encode(zstd::bulk::compress(RULES.replace("cart", "cars").as_bytes(), 1).unwrap());
    for damage in [
        format!("UPDATE bodies SET packed = {}", blob(&service, "00010203")),
        format!("UPDATE bodies SET packed = {}", blob(&service, &still_unpacks)),
        "UPDATE bodies SET size = 3".into(),
        "DELETE FROM bodies".into(),
    ] {
        let site = Site::new(Reply::ok(RULES).header("ETag", "\"v1\""));
        let first = service.check(&site.origin).await["fetch_id"].take();
        service.database.execute(&damage).await;
        service.restart().await;
        assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny", "stale": null});
        assert!(!site.requests()[1].headers.contains_key("if-none-match"), "{damage}");
        assert_eq!(service.get(&format!("/v1/fetches/{first}/body"), &[]).await.text(), RULES, "{damage}");
    }
}

#[tokio::test]
async fn a_damaged_file_allows_nothing_while_its_site_gives_no_other() {
    for status in [503, 403] {
        let site = Site::new(RULES);
        let mut service = Service::start(&[("retry", "1h")]).await;
        service.check(&site.origin).await;
        service.database.execute("DELETE FROM bodies").await;
        site.serve(Reply::new(status, ""));
        for _ in 0..2 {
            service.restart().await;
            let decision = service.check(&site.origin).await;
            assert!(decision["verdict"] == "defer" && decision["reason"] != "store_unavailable", "{decision}");
        }
        assert_eq!(site.hits(), 2);
        service.refresh(&site.serve(RULES).origin).await;
        assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny"});
    }
}

#[tokio::test]
async fn history_names_the_damage_and_a_refresh_mends_it() {
    let site = Site::new(RULES);
    let other = Site::new(Reply::new(404, ""));
    let service = Service::start(&[]).await;
    let id = service.check_all(&[site.url("/"), other.url("/")]).await[0]["fetch_id"].take();
    let at = moment().await;
    service.database.execute("UPDATE bodies SET size = 3").await;

    let body = format!("/v1/fetches/{id}/body");
    service.get(&body, &[]).await.is_problem(500, "damaged");
    let visits = json!({"visits": [{"url": site.url("/cart"), "at": at}, {"url": other.origin, "at": at}]});
    let results = service.results("/v1/audits", visits.clone()).await;
    assert_has!(results, [{"verdict": "unknown"}, {"verdict": "allow"}]);
    assert!(results[0]["detail"].as_str().unwrap().contains("damaged"));

    service.refresh(&site.origin).await;
    assert_eq!(service.get(&body, &[]).await.text(), RULES);
    assert_has!(service.results("/v1/audits", visits).await, [{"verdict": "deny"}, {"verdict": "allow"}]);
}
