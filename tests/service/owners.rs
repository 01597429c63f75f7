//! The site owner's tools over HTTP.

use serde_json::json;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_generated_file_lints_clean_and_is_decided_as_asked() {
    let service = Service::start(&[]).await;
    let groups = json!([{"agents": ["*"], "disallow": ["/cart"]}, {"agents": ["OwlBot"], "crawl_delay_ms": 2500}]);
    let mut file = service.post("/v1/generate", json!({"groups": groups, "usage": {"train_ai": "deny"}})).await.json();
    assert_has!(service.post("/v1/lint", file.clone()).await.json(), {"findings": []});
    (file["urls"], file["purpose"]) = (json!(["http://a.localhost/cart", "http://a.localhost/"]), json!("train_ai"));
    assert_has!(service.results("/v1/evaluate", file).await, [{"reason": "rule", "crawl_delay_ms": 2500}, {"reason": "usage"}]);

    let typo = service.post("/v1/lint", json!({"robots_txt": "User-agent: *\nDisalow: /a"})).await.json();
    assert_has!(typo, {"findings": [{"line": 2}]});
    let smuggled = json!({"groups": [{"agents": ["*"], "disallow": ["/a\nAllow: /"]}]});
    service.post("/v1/generate", smuggled).await.is_problem(400, "groups[0].disallow[0]");
}

#[tokio::test]
async fn the_directory_is_searched_and_paged() {
    let service = Service::start(&[]).await;
    let page =
        async |more: &[(&str, &str)]| service.get("/v1/agents", &[&[("q", "GOOGLEBOT")], more].concat()).await.json();
    let (all, first) = (page(&[]).await, page(&[("limit", "1")]).await);
    let second = page(&[("limit", "1"), ("cursor", first["next_cursor"].as_str().unwrap())]).await;
    assert_eq!([&first["items"][0], &second["items"][0]], [&all["items"][0], &all["items"][1]]);
    assert_has!(all, {"next_cursor": null});
}
