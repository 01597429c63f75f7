//! Each listed crawler has files of its own, in every answer and record.

mod keys;
mod settings_file;
mod signing;

use serde_json::{Value, json};

use crate::assert_has;
use crate::support::{CRAWLERS, CrawlersFile, RULES, Reply, Service, Site, eventually, moment, program};

const BAN: &str = "User-agent: *\nDisallow: /\n";

/// Tells NewsBot `for_newsbot`, and all others [`RULES`].
fn site_that_tells_newsbot(for_newsbot: &'static str) -> Site {
    let site = Site::new(RULES);
    site.behave("/robots.txt", move |request| {
        Reply::ok(if request.headers["user-agent"].starts_with("NewsBot/2.0") { for_newsbot } else { RULES })
    });
    site
}

async fn check_as(service: &Service, agent: &str, url: &str) -> Value {
    service.results("/v1/check", json!({"agent": agent, "urls": [url]})).await[0].take()
}

async fn refresh_as(service: &Service, agent: &str, url: &str) -> Value {
    let mut answer = None;
    eventually("a refresh", async || {
        answer.insert(service.post("/v1/robots/refresh", json!({"url": url, "agent": agent})).await).status != 429
    })
    .await;
    answer.unwrap().json()
}

/// The `crawler` of each record, newest first, with `-` for a shared file.
async fn crawlers_on_record(service: &Service, query: &[(&str, &str)]) -> Vec<String> {
    let list = service.get("/v1/fetches", query).await.json();
    let records = list["items"].as_array().unwrap().iter();
    records.map(|record| record["crawler"].as_str().unwrap_or("-").to_owned()).collect()
}

#[tokio::test]
async fn each_listed_crawler_gets_the_file_that_the_site_gives_it_and_others_share_one() {
    let file = CrawlersFile::new(CRAWLERS);
    let (first, second) = Service::pair(&[file.setting(), ("user_agent", "Fleet/1.0")]).await;
    let site = site_that_tells_newsbot(BAN);
    let url = site.url("/news");
    for service in [&first, &second] {
        for (agent, verdict) in
            [("newsbot", "deny"), ("NewsBot/3", "deny"), ("ImageBot", "allow"), ("OwlBot", "allow"), ("Other", "allow")]
        {
            assert_has!(check_as(service, agent, &url).await, {"verdict": verdict});
            assert_has!(service.get("/v1/check", &[("url", &url), ("agent", agent)]).await.json(), {"verdict": verdict});
        }
    }
    let sent: Vec<String> = site.requests().iter().map(|request| request.headers["user-agent"].clone()).collect();
    assert_eq!(sent, ["NewsBot/2.0 (+https://bot.example/news)", "ImageBot/1.0", "Fleet/1.0"]);
}

#[tokio::test]
async fn a_listed_crawler_has_its_own_tdmrep_json() {
    let file = CrawlersFile::new(CRAWLERS);
    let service = Service::start(&[file.setting()]).await;
    let site = Site::new(RULES);
    site.behave("/.well-known/tdmrep.json", |request| {
        let is_reserved = request.headers["user-agent"].starts_with("NewsBot");
        Reply::ok(json!([{"location": "/", "tdm-reservation": u8::from(is_reserved)}]).to_string())
    });
    for (agent, verdict) in [("NewsBot", "deny"), ("OwlBot", "allow")] {
        let page = service.post("/v1/pages", json!({"agent": agent, "url": site.url("/a")})).await.json();
        assert_has!(page, {"tdm_reservation": verdict == "deny"});
        let check = json!({"agent": agent, "urls": [site.url("/a")], "purpose": "train_ai"});
        assert_has!(service.results("/v1/check", check).await, [{"verdict": verdict}]);
    }
    let query = [("url", site.origin.as_str()), ("file", "tdmrep"), ("agent", "NewsBot")];
    assert_has!(service.get("/v1/fetches", &query).await.json(), {"items": [{"file": "tdmrep", "crawler": "newsbot"}]});
}

#[tokio::test]
async fn all_crawlers_share_the_pace_and_the_overrides() {
    let file = CrawlersFile::new(CRAWLERS);
    let service = Service::start(&[file.setting()]).await;
    let site = Site::new(RULES);
    let as_newsbot = json!({"agent": "NewsBot", "urls": [site.url("/a")], "lease_ms": 600_000});
    assert_has!(service.results("/v1/permits", as_newsbot).await, [{"verdict": "allow"}]);
    assert_has!(service.permit(&site.url("/b")).await, {"reason": "paced"});
    service.add_override(json!({"host": site.host, "action": "deny"})).await;
    assert_has!(check_as(&service, "NewsBot", &site.url("/a")).await, {"reason": "override"});
}

#[tokio::test]
async fn a_refresh_changes_one_crawlers_file_on_every_replica_and_the_feed_says_whose() {
    let file = CrawlersFile::new(CRAWLERS);
    let (first, second) = Service::pair(&[file.setting()]).await;
    let site = Site::new(RULES);
    let url = site.url("/news");
    for agent in ["NewsBot", "OwlBot"] {
        assert_has!(check_as(&second, agent, &url).await, {"verdict": "allow"});
    }
    site.serve(BAN);
    let record = refresh_as(&first, "NewsBot", &url).await;
    assert_has!(record, {"crawler": "newsbot", "changed": true, "user_agent": "NewsBot/2.0 (+https://bot.example/news)"});
    eventually("the other replica knows", async || check_as(&second, "NewsBot", &url).await["verdict"] == "deny").await;
    assert_has!(check_as(&second, "OwlBot", &url).await, {"verdict": "allow"});

    assert_has!(refresh_as(&first, "OwlBot", &url).await, {"crawler": null, "changed": true});
    let changes = json!([{"origin": site.origin, "crawler": "newsbot"}, {"origin": site.origin, "crawler": null}]);
    assert_has!(second.get("/v1/changes", &[]).await.json(), {"items": changes});
}

#[tokio::test]
async fn files_records_exports_and_commands_take_an_agent() {
    let file = CrawlersFile::new(CRAWLERS);
    let service = Service::start(&[file.setting()]).await;
    let site = site_that_tells_newsbot(BAN);
    let url = ("url", site.origin.as_str());
    let host = ("host", site.host.as_str());
    let newsbot = ("agent", "NewsBot");
    let unlisted = ("agent", "OwlBot");
    assert_eq!(service.get("/v1/robots/raw", &[url, newsbot]).await.text(), BAN);
    moment().await;
    assert_eq!(service.get("/v1/robots/raw", &[url]).await.text(), RULES);
    moment().await;
    assert_has!(service.get("/v1/robots", &[url, ("agent", "ImageBot")]).await.json(), {"crawler": "imagebot"});
    assert_has!(service.get("/v1/robots", &[url, unlisted]).await.json(), {"crawler": null});
    service.get("/v1/robots", &[url, ("agent", "")]).await.is_problem(400, "agent");

    assert_eq!(crawlers_on_record(&service, &[url]).await, ["-"]);
    assert_eq!(crawlers_on_record(&service, &[host]).await, ["imagebot", "-", "newsbot"]);
    assert_eq!(crawlers_on_record(&service, &[]).await, ["imagebot", "-", "newsbot"]);
    for scope in [url, host, ("outcome", "fetched")] {
        assert_eq!(crawlers_on_record(&service, &[scope, newsbot]).await, ["newsbot"]);
        assert_eq!(crawlers_on_record(&service, &[scope, unlisted]).await, ["-"]);
    }
    assert_has!(service.get("/v1/export", &[newsbot]).await.json(), {"crawler": "newsbot", "origin": site.origin});

    let run = |arguments: &[&str]| {
        String::from_utf8(program().args(arguments).env("ROBOTSD_URL", &service.url).output().unwrap().stdout).unwrap()
    };
    let history = run(&["history", "--agent", "NewsBot"]);
    assert!(history.contains("for newsbot") && !history.contains("imagebot"), "{history}");
    assert!(run(&["diff", &site.origin, "--agent", "NewsBot"]).contains("+Disallow: /\n"));
    assert!(run(&["diff", &site.origin]).contains("+Disallow: /cart\n"));
}

#[tokio::test]
async fn an_audit_goes_by_the_list_of_its_time() {
    let file = CrawlersFile::new(CRAWLERS);
    let mut service = Service::start(&[]).await;
    let site = site_that_tells_newsbot(BAN);
    let url = site.url("/news");
    let mut visits = Vec::new();
    let mut answers = Vec::new();
    for is_listed in [false, true, false, true] {
        service.settings.remove("crawlers_file");
        service.settings.extend(is_listed.then(|| ("crawlers_file".to_owned(), file.path.clone())));
        service.restart().await;
        let live = check_as(&service, "NewsBot", &url).await;
        assert_has!(live, {"allowed": !is_listed});
        visits.push(json!({"url": url, "at": moment().await}));
        answers.push(json!({"verdict": live["verdict"], "fetch_id": live["fetch_id"]}));
        assert_has!(service.results("/v1/audits", json!({"agent": "NewsBot", "visits": visits})).await, answers);
    }
    service.settings.remove("crawlers_file");
    service.restart().await;
    assert_eq!(crawlers_on_record(&service, &[("agent", "NewsBot")]).await, ["newsbot"]);
}

#[tokio::test]
async fn a_visit_may_cite_the_shared_file_only_while_some_replica_gave_it_to_that_crawler() {
    let file = CrawlersFile::new(CRAWLERS);
    let mut service = Service::start(&[file.setting()]).await;
    let site = site_that_tells_newsbot(BAN);
    let url = site.url("/news");
    let own = check_as(&service, "NewsBot", &url).await["fetch_id"].take();
    let shared = check_as(&service, "OwlBot", &url).await["fetch_id"].take();
    let audit = async |service: &Service| {
        let at = moment().await;
        let visits = [&own, &shared].map(|id| json!({"url": url, "at": at, "fetch_id": id}));
        service.results("/v1/audits", json!({"agent": "NewsBot", "visits": visits})).await
    };
    assert_has!(audit(&service).await, [{"verdict": "deny"}, {"reason": "invalid_visit"}]);

    // As far as the database can tell, the replica with the old list goes on running.
    service.settings.remove("crawlers_file");
    service.restart().await;
    service.database.execute("UPDATE crawler_lists SET used_until = used_until + 3600000").await;
    assert_has!(audit(&service).await, [{"verdict": "deny"}, {"verdict": "allow"}]);
}
