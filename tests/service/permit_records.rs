//! The record of permits, its export, and the totals.

use std::collections::BTreeSet;

use reqwest::Method;
use robotsd::base::time::{DAY, Moment};
use serde_json::{Value, json};

use crate::assert_has;
use crate::support::*;

const FREE: &str = "User-agent: *\nCrawl-delay: 0\nDisallow: /cart\n";

async fn permits(service: &Service, query: &[(&str, &str)]) -> Value {
    service.get("/v1/permits", query).await.json()["items"].take()
}

async fn report(service: &Service, query: &[(&str, &str)]) -> Value {
    service.get("/v1/report", query).await.json()["items"].take()
}

async fn visit(service: &Service, agent: &str, url: &str, mut release: Value) {
    release["permit"] =
        service.results("/v1/permits", json!({"agent": agent, "urls": [url]})).await[0]["permit"].take();
    assert_has!(service.release(json!([release])).await, [{"outcome": "released"}]);
    moment().await;
}

#[tokio::test]
async fn a_record_survives_a_crash_agrees_with_the_answer_and_holds_no_secret() {
    let site = Site::new(FREE);
    let mut service = Service::start(&[]).await;
    let url = site.url("/a?q='1'#part").replace("//", "//user:hunter2@");
    let told = service.results("/v1/permits", json!({"urls": [url], "purpose": "search", "lease_ms": 600_000})).await
        [0]
    .take();
    service.restart().await;
    let out = permits(&service, &[("host", &site.host)]).await;
    assert_has!(out, [{"agent": "owlbot", "purpose": "search", "fetch_id": told["fetch_id"], "delay_ms": 0, "released": false, "ended_at": null}]);
    assert!(out[0]["url"].as_str().unwrap().starts_with(&site.url("/a?q=")));

    service.release(json!([{"permit": told["permit"], "status": 404, "bytes": 12}])).await;
    service.release(json!([{"permit": told["permit"], "status": 200}])).await;
    let ended = permits(&service, &[]).await;
    assert_has!(ended, [{"status": 404, "bytes": 12, "released": true, "granted_at": out[0]["granted_at"]}]);
    assert!(ended[0]["ended_at"].is_string());
    let tag = told["permit"].as_str().unwrap().split('-').next().unwrap();
    assert!(["hunter2", "part", tag].iter().all(|secret| !ended.to_string().contains(secret)));
    assert_has!(report(&service, &[]).await, [{"host": site.host, "permits": 1, "bytes": 12}]);
    assert_eq!(report(&service, &[]).await[0]["statuses"], json!({"404": 1}));
}

#[tokio::test]
async fn permits_are_found_by_host_agent_and_time_and_paged_without_a_gap() {
    let site = Site::new(FREE);
    let (a, b) = Service::pair(&[]).await;
    visit(&a, "OwlBot", &format!("http://www.{}:{}/1", site.host, site.port), json!({})).await;
    let between = moment().await;
    visit(&b, "LarkBot", &site.url("/2"), json!({"failed": true})).await;
    assert_has!(permits(&a, &[("host", &site.host)]).await, [{"agent": "larkbot", "failed": true}, {"agent": "owlbot"}]);
    assert_has!(permits(&a, &[("agent", "LarkBot/1.0")]).await, [{"agent": "larkbot"}]);
    assert_has!(permits(&a, &[("until", &between)]).await, [{"agent": "owlbot"}]);
    assert_has!(permits(&a, &[("since", &between)]).await, [{"agent": "larkbot"}]);

    let urls: Vec<_> = (0..25).map(|number| site.other_host(number, "/")).collect();
    a.results("/v1/permits", json!({"urls": urls})).await;
    let mut seen = Vec::new();
    let mut page = b.get("/v1/permits", &[("limit", "4")]).await.json();
    loop {
        seen.extend(page["items"].as_array().unwrap().iter().map(|permit| permit["url"].to_string()));
        let Some(cursor) = page["next_cursor"].as_str() else { break };
        page = b.get("/v1/permits", &[("limit", "4"), ("cursor", cursor)]).await.json();
    }
    assert_eq!([seen.len(), BTreeSet::from_iter(&seen).len()], [27, 27]);
}

#[tokio::test]
async fn a_report_counts_permits_and_refusals_but_no_checks_or_defers() {
    let site = Site::new(FREE);
    let closed = Site::new("User-agent: *\nContent-Signal: ai-train=no\n");
    let (a, b) = Service::pair(&[]).await;
    visit(&a, "OwlBot", &site.url("/a"), json!({"status": 200, "bytes": 100})).await;
    visit(&b, "LarkBot", &site.url("/b"), json!({"status": 200, "bytes": 11})).await;
    a.results("/v1/permits", json!({"urls": [site.url("/cart"), site.url("/held"), site.url("/paced"), "nonsense"]}))
        .await;
    b.results("/v1/permits", json!({"urls": [closed.origin], "purpose": "train_ai"})).await;
    a.check(&site.url("/cart")).await;

    eventually("the other replica's refusal", async || report(&a, &[("host", &closed.host)]).await != json!([])).await;
    let row = |host| json!({"host": host, "permits": 0, "statuses": {}, "bytes": 0, "refused": {"usage": 1}});
    assert_eq!(report(&a, &[("host", &closed.host)]).await, json!([row(&closed.host)]));
    let whole = json!({"host": site.host, "permits": 3, "statuses": {"200": 2}, "bytes": 111, "refused": {"rule": 1}});
    assert_eq!(report(&a, &[("host", &site.host)]).await, json!([whole]));
    assert_has!(report(&a, &[("by", "agent")]).await, [{"agent": "larkbot", "permits": 1}, {"agent": "owlbot", "permits": 2}]);
    assert_has!(report(&a, &[("by", "key")]).await, [{"key": "", "permits": 3, "refused": {"rule": 1, "usage": 1}}]);
    let days = report(&a, &[("by", "day"), ("agent", "larkbot")]).await;
    let day = days[0]["day"].as_str().unwrap();
    assert_has!(report(&a, &[("since", day), ("until", day), ("agent", "larkbot")]).await, [{"permits": 1}]);
    assert_has!(report(&a, &[("since", &(Moment::now() + 2 * DAY).date())]).await, []);

    let first = a.get("/v1/report", &[("limit", "1")]).await.json();
    let rest = a.get("/v1/report", &[("cursor", first["next_cursor"].as_str().unwrap())]).await.json();
    assert!(first["items"][0]["host"].as_str() < rest["items"][0]["host"].as_str() && rest["next_cursor"].is_null());
}

#[tokio::test]
async fn a_bad_report_names_the_choices() {
    let service = Service::start(&[]).await;
    service.get("/v1/report", &[("by", "site")]).await.is_problem(400, "`host`, `agent`, `key`, `day`");
    service.get("/v1/report", &[("since", "March")]).await.is_problem(400, "2026-03-01");
    service
        .get("/v1/report", &[("since", "2026-03-02"), ("until", "2026-03-01")])
        .await
        .is_problem(400, "before since");
    service.get("/v1/permits", &[("key", "\0")]).await.is_problem(400, "key");
}

#[tokio::test]
async fn a_crawlers_key_reads_only_its_own_permits_and_totals() {
    let site = Site::new(FREE);
    let service = Service::start(&[(
        "api_keys",
        "news:crawler:nnnnnnnnnnnnnnnn,shop:crawler:ssssssssssssssss,boss:admin:bbbbbbbbbbbbbbbb",
    )])
    .await;
    let call = |letter: &str, method, path| service.request(method, path).bearer_auth(letter.repeat(16));
    for letter in ["n", "s"] {
        let request = json!({"agent": "OwlBot", "urls": [site.origin], "lease_ms": 0});
        Answer::to(call(letter, Method::POST, "/v1/permits").json(&request)).await.json();
    }
    assert_has!(Answer::to(call("n", Method::GET, "/v1/permits")).await.json()["items"], [{"key": "news"}]);
    assert_has!(Answer::to(call("n", Method::GET, "/v1/report?by=key")).await.json()["items"], [{"key": "news"}]);
    assert_eq!(Answer::to(call("n", Method::GET, "/v1/permits/export")).await.text().lines().count(), 1);
    Answer::to(call("n", Method::GET, "/v1/permits?key=shop")).await.is_problem(403, "its own");
    assert_has!(Answer::to(call("b", Method::GET, "/v1/report?by=key")).await.json()["items"], [{"key": "news"}, {"key": "shop"}]);
}

#[tokio::test]
async fn exports_in_consecutive_windows_miss_no_permit() {
    let site = Site::new(FREE);
    let (a, b) = Service::pair(&[]).await;
    let done = std::cell::Cell::new(false);
    let take = async {
        let take_some = async |host| {
            for page in 0..40 {
                let request = json!({"urls": [site.other_host(host, &format!("/{page}"))], "lease_ms": 0});
                assert_has!(b.results("/v1/permits", request).await, [{"verdict": "allow"}]);
            }
        };
        futures_util::future::join_all((0..4).map(take_some)).await;
        moment().await;
        done.set(true);
    };
    let export = async {
        let mut lines = 0;
        let mut since = Moment(0);
        loop {
            let is_last = done.get();
            let answer =
                a.get("/v1/permits/export", &[("since", &since.to_string()), ("until", "2999-01-01T00:00:00Z")]).await;
            lines += answer.text().lines().count();
            since = answer.headers["robotsd-whole-until"].to_str().unwrap().parse::<Moment>().unwrap() + 1;
            if is_last {
                return lines;
            }
        }
    };
    assert_eq!(tokio::join!(take, export).1, 160);
}

#[tokio::test]
async fn with_records_off_only_the_totals_are_kept_and_no_url_is_stored() {
    let site = Site::new(FREE);
    let mut service = Service::start(&[("permit_retention", "off")]).await;
    let permit = service.permit(&site.url("/secret")).await["permit"].take();
    assert_has!(permits(&service, &[]).await, []);
    service.release(json!([{"permit": permit, "status": 200}])).await;
    assert_has!(report(&service, &[]).await, [{"permits": 1, "statuses": {"200": 1}}]);
    assert_eq!(service.database.number("SELECT count(*) FROM permits WHERE url LIKE '%secret%'").await, 0);

    service.settings.remove("permit_retention");
    service.restart().await;
    service.permit(&site.url("/later")).await;
    assert_has!(permits(&service, &[]).await, [{"url": site.url("/later")}]);
}

#[tokio::test]
async fn old_records_are_deleted_and_their_totals_stay() {
    let site = Site::new(FREE);
    let mut service = Service::start(&[]).await;
    service.permit(&site.origin).await;
    let details = json!({"url": site.url("/old"), "agent": "owlbot", "delay": 0});
    let event =
        json!([{"granted": {"id": 1, "granted_at": (Moment::now() - 32 * DAY).0, "lease": 0, "details": details}}]);
    service.database.execute(&format!("INSERT INTO permit_journal (events) VALUES ('damaged'), ('{event}')")).await;
    assert_has!(report(&service, &[]).await, [{"permits": 2}]);
    service.restart().await;
    eventually("the deletion", async || service.database.number("SELECT count(*) FROM permits").await == 1).await;
    assert_has!(report(&service, &[]).await, [{"permits": 2}]);
}

#[tokio::test]
async fn refusals_are_written_when_the_service_stops() {
    let site = Site::new(FREE);
    let mut service = Service::start(&[]).await;
    service.permit(&site.url("/cart")).await;
    service.signal("TERM");
    service.exit().await;
    service.restart().await;
    assert_has!(report(&service, &[]).await, [{"refused": {"rule": 1}}]);
}

#[tokio::test]
async fn an_audit_tells_whether_that_agent_had_a_permit_for_that_url_then() {
    let site = Site::new(FREE);
    let before = moment().await;
    let service = Service::start(&[]).await;
    service
        .database
        .execute(&format!("UPDATE counters SET value = {} WHERE name = 'permits_from'", (Moment::now() - DAY).0))
        .await;
    visit(&service, "OwlBot", &site.url("/a"), json!({"status": 200})).await;
    let now = moment().await;
    let earlier = |millis: i64| (before.parse::<Moment>().unwrap() - millis).to_string();
    let visits = json!([
        {"url": site.url("/a#top"), "at": now},
        {"url": site.url("/b"), "at": now},
        {"url": site.url("/a"), "at": now, "agent": "LarkBot"},
        {"url": site.url("/a"), "at": earlier(5000)},
        {"url": site.url("/a"), "at": earlier(2 * DAY)},
    ]);
    assert_has!(
        service.results("/v1/audits", json!({"visits": visits})).await,
        [{"permitted": true}, {"permitted": false, "verdict": "allow"}, {"permitted": false}, {"permitted": false}, {"permitted": null}]
    );
}

#[tokio::test]
async fn a_visit_is_too_soon_after_one_to_another_host_of_its_pace() {
    let site = Site::new("User-agent: *\nCrawl-delay: 1\n");
    let service = Service::start(&[]).await;
    let url = |prefix: &str| format!("http://{prefix}{}:{}/", site.host, site.port);
    let urls = [url(""), url("www."), url("blog.")];
    service.check_all(&urls).await;
    let audit = async || {
        let at: Moment = moment().await.parse().unwrap();
        let visits: Vec<_> =
            (0_i64..).zip(&urls).map(|(step, url)| json!({"url": url, "at": at + 10 * step})).collect();
        service.results("/v1/audits", json!({"visits": visits})).await
    };
    assert_has!(audit().await, [{"too_soon": null}, {"too_soon": true, "gap_ms": 10}, {"too_soon": null}]);
    service.add_override(json!({"host": site.host, "subdomains": true, "action": "delay", "delay_ms": 1000})).await;
    assert_has!(audit().await, [{"too_soon": null}, {"too_soon": true}, {"too_soon": true, "shared_pace": format!("*.{}", site.host)}]);
}

/// Puts a permit from `age` ago, with a lease of ten minutes, into the journal.
async fn add_old_permit(service: &Service, url: &str, age: i64) {
    let details = json!({"url": url, "agent": "owlbot", "delay": 0});
    let event =
        json!([{"granted": {"id": 1, "granted_at": (Moment::now() - age).0, "lease": 600_000, "details": details}}]);
    service.database.execute(&format!("INSERT INTO permit_journal (events) VALUES ('{event}')")).await;
}

#[tokio::test]
async fn pruning_keeps_the_permit_of_a_visit_that_is_still_on_record() {
    let mut service = Service::on(Database::sqlite(), &[("permit_retention", "1d")]).await;
    let url = "http://a.localhost/";
    add_old_permit(&service, url, DAY + 120_000).await;
    add_old_permit(&service, url, 3 * DAY).await;
    assert_has!(report(&service, &[]).await, [{"permits": 2}]);
    service.database.execute("UPDATE counters SET value = 0 WHERE name = 'permits_from'").await;
    service.restart().await;
    eventually("the deletion", async || service.database.number("SELECT count(*) FROM permits").await < 2).await;
    let visits = json!({"visits": [{"url": url, "at": Moment::now() - DAY + 120_000}]});
    assert_has!(service.results("/v1/audits", visits).await, [{"permitted": true}]);
}

#[tokio::test]
async fn visits_are_still_audited_while_the_records_cannot_be_brought_up_to_date() {
    let (site, service) = (Site::new(FREE), Service::start(&[]).await);
    service.database.execute("ALTER TABLE daily_totals RENAME TO unwritable").await;
    service.permit(&site.origin).await;
    let visits = json!({"visits": [{"url": site.origin, "at": moment().await}]});
    assert_has!(service.results("/v1/audits", visits).await, [{"verdict": "allow", "permitted": null}]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_new_days_partition_does_not_wait_for_a_backup() {
    let (site, service) = (Site::new(FREE), Service::on(Database::postgres().await, &[]).await);
    let _backup = service.database.hold("LOCK TABLE permits IN ACCESS SHARE MODE").await;
    service.permit(&site.origin).await;
    assert_has!(permits(&service, &[]).await, [{"agent": "owlbot"}]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_dump_is_restored_over_partitions_from_before_and_after_it() {
    let (site, mut service) = (Site::new(FREE), Service::on(Database::postgres().await, &[]).await);
    let (database, dump) = (service.database.clone(), service.database.folder.path().join("robotsd.dump"));
    let run = |program: &str, options: &[&str]| {
        let mut command = std::process::Command::new(program);
        let output = command.args(["--dbname", database.url.as_str()]).args(options).arg(&dump).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let partitions = "SELECT count(*) FROM pg_inherits WHERE inhparent = 'permits'::regclass";
    visit(&service, "OwlBot", &site.url("/kept"), json!({"status": 200})).await;
    let at_dump = permits(&service, &[]).await;
    run("pg_dump", &["--format=custom", "--file"]);
    add_old_permit(&service, &site.url("/lost"), 2 * DAY).await;
    assert_has!(report(&service, &[]).await, [{"permits": 2}]);
    assert_eq!(database.number(partitions).await, 2);

    service.kill();
    run("pg_restore", &["--clean", "--if-exists", "--single-transaction"]);
    assert_eq!(database.number(partitions).await, 1);
    service.restart().await;
    assert_eq!(permits(&service, &[]).await, at_dump);
    add_old_permit(&service, &site.url("/again"), 2 * DAY).await;
    assert_has!(report(&service, &[]).await, [{"permits": 2}]);
    assert_eq!(database.number("SELECT count(*) FROM pg_indexes WHERE tablename ~ '^permits_[0-9]'").await, 4);
}
