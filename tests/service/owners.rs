//! The site owner's tools over HTTP.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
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

#[tokio::test]
async fn a_search_for_an_operator_gives_its_main_crawler_first() {
    let service = Service::start(&[]).await;
    for (text, token) in [("Google", "Googlebot"), ("bing", "bingbot"), ("ccbot", "CCBot")] {
        assert_eq!(service.get("/v1/agents", &[("q", text)]).await.json()["items"][0]["token"], token);
    }
}

#[tokio::test]
async fn a_file_given_as_base64_is_linted_and_evaluated_by_its_bytes() {
    let service = Service::start(&[]).await;
    let windows_1252 = STANDARD.encode(b"User-agent: *\nDisallow: /caf\xe9/\n");
    let mut file = json!({"robots_txt": windows_1252, "encoding": "base64"});
    assert_has!(service.post("/v1/lint", file.clone()).await.json(), {"findings": [{"line": 2, "code": "google_differs"}]});
    file["urls"] = json!(["http://a.localhost/caf%E9/", "http://a.localhost/caf%C3%A9/"]);
    assert_has!(service.results("/v1/evaluate", file).await, [{"verdict": "deny"}, {"verdict": "allow"}]);

    let text = json!({"robots_txt": "User-agent: *", "encoding": "base64"});
    service.post("/v1/lint", text).await.is_problem(400, "robots_txt: it is not base64");
}

#[tokio::test]
async fn the_total_counts_findings_that_are_left_out() {
    let typos: String = (0..70).map(|number| format!("Disalow: /{number}/\n")).collect();
    let file = json!({"robots_txt": format!("User-agent: *\n{typos}")});
    let report = Service::start(&[]).await.post("/v1/lint", file).await.json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 51);
    assert_eq!(report["total"], 70);
}

#[tokio::test]
async fn a_diff_tells_the_loss_of_all_but_the_home_page() {
    let site = Site::new("User-agent: *\nDisallow:\n");
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    let changed = service.refresh(&site.serve("User-agent: *\nDisallow: /\nAllow: /$\n").origin).await;
    let diff = service.get(&format!("/v1/fetches/{}/diff", changed["id"]), &[]).await.json();
    assert_has!(diff, {"agents": [{"summary": "* lost the paths below /; 1 other rule changed"}]});
}
