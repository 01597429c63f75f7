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

#[tokio::test]
async fn a_refusal_names_the_record_of_the_file_that_refuses() {
    let site = Site::new("User-agent: *\nContent-Signal: search=disallow");
    site.serve_at(TDMREP, RESERVED);
    let service = Service::start(&[]).await;
    for (purpose, file) in [("search", "robots"), ("train_ai", "tdmrep")] {
        let decision = service.check_with(&site.url("/paid"), &[("purpose", purpose)]).await;
        assert_has!(service.get(&format!("/v1/fetches/{}", decision["usage_fetch_id"]), &[]).await.json(), {"file": file});
    }
}

#[tokio::test]
async fn every_usual_spelling_of_a_content_signal_refusal_counts_in_the_header() {
    let site = Site::new("");
    let service = Service::start(&[]).await;
    for refusal in ["no", "False", "disallow", "DENY"] {
        let headers = json!([{"name": "Content-Signal", "value": format!("ai-train={refusal}, search=yes")}]);
        let page = service.post("/v1/pages", json!({"agent": "OwlBot", "url": site.origin, "headers": headers})).await;
        assert_has!(page.json(), {
            "usage": {"train_ai": "deny", "ai_use": "unknown", "search": "allow"},
            "restrictions": [{"value": "train_ai", "source": "content_signal_header"}],
        });
    }
}

#[tokio::test]
async fn an_allow_override_does_not_stand_in_for_the_sites_answer_about_a_purpose() {
    let site = Site::new(Reply::new(503, ""));
    let service = Service::start(&[]).await;
    service.add_override(json!({"host": site.host, "action": "allow"})).await;
    assert_has!(service.check(&site.origin).await, {"verdict": "allow", "reason": "override"});
    for purpose in ["train_ai", "search"] {
        let decision = service.check_with(&site.origin, &[("purpose", purpose)]).await;
        assert_has!(decision, {"verdict": "defer", "reason": "unreachable"});
    }
}

#[tokio::test]
async fn a_wholly_denied_host_is_contacted_only_by_a_refresh() {
    let service = Service::start(&[("ttl", "1ms")]).await;
    for path in [None, Some("/"), Some("/*")] {
        let site = Site::new(RULES);
        let denial = service.add_override(json!({"host": site.host, "path": path, "action": "deny"})).await;
        let ask_all_routes = async || {
            let page = service.post("/v1/pages", json!({"agent": "OwlBot", "url": site.origin})).await.json();
            assert_has!(page, {"deferred": ["train_ai", "ai_use", "search"], "override_id": denial["id"]});
            let query = [("url", site.origin.as_str())];
            [service.get("/v1/robots", &query).await, service.get("/v1/robots/raw", &query).await]
        };
        for answer in ask_all_routes().await {
            answer.is_problem(404, "only a refresh");
        }
        assert_eq!(site.hits(), 0);

        service.refresh(&site.origin).await;
        sleep(5).await;
        let [parsed, raw] = ask_all_routes().await;
        assert_has!(parsed.json(), {"stale": true, "groups": [{"agents": ["*"]}]});
        assert_eq!(raw.text(), RULES);
        assert_eq!(site.hits(), 1);
    }
}

#[tokio::test]
async fn a_partly_denied_host_is_still_fetched() {
    let site = Site::new(RULES);
    let service = Service::start(&[]).await;
    service.add_override(json!({"host": site.host, "path": "/a", "action": "deny"})).await;
    service.add_override(json!({"host": site.host, "agent": "OtherBot", "action": "deny"})).await;
    assert_eq!(service.get("/v1/robots/raw", &[("url", &site.url("/a"))]).await.text(), RULES);
}
