//! Purposes and pages, with the files that they need fetched.

use serde_json::json;

use crate::assert_has;
use crate::support::*;

const TDMREP: &str = "/.well-known/tdmrep.json";
const RESERVED: &str = r#"[{"location": "/paid", "tdm-reservation": 1}]"#;

#[tokio::test]
async fn a_refused_purpose_is_denied_in_checks_permits_evaluation_and_audits() {
    let robots_txt = "User-agent: *\nContent-Usage: /news/ train-ai=n\n";
    let (site, service) = (Site::new(robots_txt), Service::start(&[]).await);
    service.add_override(json!({"host": site.host, "action": "allow"})).await;
    let (urls, refused) =
        ([site.url("/news/1")], json!([{"verdict": "deny", "reason": "usage", "usage_source": "content_usage"}]));
    for path in ["/v1/check", "/v1/permits"] {
        assert_has!(service.results(path, json!({"urls": urls, "purpose": "train_ai"})).await, refused);
    }
    assert_has!(
        service.results("/v1/evaluate", json!({"robots_txt": robots_txt, "urls": urls, "purpose": "train_ai"})).await,
        refused
    );
    let visits = json!([{"url": urls[0], "at": moment().await}]);
    assert_has!(service.results("/v1/audits", json!({"visits": visits, "purpose": "train_ai"})).await, refused);
    assert_has!(service.check_with(&urls[0], &[("purpose", "search")]).await, {"verdict": "allow"});
    assert_eq!(site.hits(), 1, "nothing here needed tdmrep.json");
}

#[tokio::test]
async fn tdmrep_is_deferred_on_cached_recorded_and_followed_like_robots_txt() {
    let site = Site::new("");
    site.serve_at(TDMREP, Reply::new(503, ""));
    let service = Service::start(&[("retry", "100ms")]).await;
    let ask = async |purpose| service.check_with(&site.url("/paid"), &[("purpose", purpose)]).await;
    assert_has!(ask("ai_use").await, {"verdict": "defer", "reason": "unreachable", "cause": "status"});
    assert_has!(ask("search").await, {"verdict": "allow"});
    site.serve_at(TDMREP, "<!doctype html><title>Home</title>");
    eventually("an answer", async || ask("ai_use").await["verdict"] == "allow").await;
    let while_free = moment().await;

    site.serve_at(TDMREP, RESERVED);
    let refresh = json!({"url": site.origin, "file": "tdmrep"});
    eventually("a refresh", async || service.post("/v1/robots/refresh", refresh.clone()).await.status == 200).await;
    assert_has!(ask("ai_use").await, {"verdict": "deny", "usage_source": "tdmrep"});
    assert_has!(service.get("/v1/changes", &[]).await.json(), {"items": [{"origin": site.origin, "file": "tdmrep", "rules_changed": true}]});
    assert_has!(service.get("/v1/robots", &[("url", &site.origin), ("tdmrep", "true")]).await.json(), {"tdmrep": [{"location": "/paid"}]});
    assert_has!(service.records(&site.origin).await, [{"file": "robots"}]);
    let visits = [while_free, moment().await].map(|at| json!({"url": site.url("/paid"), "at": at}));
    assert_has!(service.results("/v1/audits", json!({"visits": visits, "purpose": "ai_use"})).await, [{"verdict": "allow"}, {"reason": "usage"}]);
}

#[tokio::test]
async fn a_change_of_usage_is_a_change_of_rules() {
    let (site, service) = (Site::new("User-agent: *\nContent-Signal: ai-train=yes"), Service::start(&[]).await);
    service.check(&site.origin).await;
    service.refresh(&site.serve("User-agent: *\nContent-Signal: ai-train=no").origin).await;
    assert_has!(service.get("/v1/changes", &[]).await.json(), {"items": [{"rules_changed": true}]});
}

#[tokio::test]
async fn a_page_is_read_with_its_sites_files_and_never_cleared_without_them() {
    let (site, flaky) = (
        Site::new("User-agent: *\nContent-Signal: search=yes"),
        Site::new("User-agent: *\nContent-Signal: search=yes"),
    );
    site.serve_at(TDMREP, RESERVED);
    flaky.serve_at(TDMREP, Reply::new(500, ""));
    let service = Service::start(&[]).await;
    let read = async |url: String, site_files: bool| {
        let headers = json!([{"name": "Content-Usage", "value": "train-ai=y"}]);
        let page = json!({"agent": "OwlBot", "url": url, "site_files": site_files, "headers": headers, "html": "<meta name=owlbot content=nofollow>"});
        service.post("/v1/pages", page).await.json()
    };
    assert_has!(read(site.url("/paid"), false).await, {"follow": false, "deferred": ["train_ai", "ai_use", "search"]});
    assert_eq!(site.hits(), 0);
    assert_has!(read(site.url("/paid"), true).await, {"index": true, "follow": false, "usage": {"train_ai": "deny", "search": "allow"}, "deferred": null});
    assert_has!(read(flaky.url("/"), true).await, {"usage": {"train_ai": "unknown", "search": "allow"}, "deferred": ["train_ai", "ai_use"]});
}

#[tokio::test]
async fn the_entries_before_the_cut_of_an_oversized_tdmrep_still_reserve() {
    let (site, service) = (Site::new(""), Service::start(&[]).await);
    let filler = r#", {"location": "/other", "tdm-reservation": 1}"#.repeat(50_000);
    site.serve_at(TDMREP, &*RESERVED.replace(']', &(filler + "]")));
    let decisions = json!({"urls": [site.url("/paid"), site.url("/free")], "purpose": "train_ai"});
    assert_has!(
        service.results("/v1/check", decisions).await,
        [{"reason": "usage", "truncated": true}, {"verdict": "allow", "truncated": true}]
    );
}

#[tokio::test]
async fn a_statement_for_a_wildcard_path_holds_for_that_path_alone() {
    let robots_txt = "User-agent: *\nContent-Signal: /blog ai-train=no\nContent-Signal: *.pdf ai-train=no";
    let urls = ["/a.pdf", "/a.html"].map(|path| format!("http://a.localhost{path}"));
    let trial = json!({"robots_txt": robots_txt, "urls": urls, "purpose": "train_ai"});
    let service = Service::start(&[]).await;
    assert_has!(service.results("/v1/evaluate", trial).await, [{"reason": "usage"}, {"verdict": "allow"}]);
}
