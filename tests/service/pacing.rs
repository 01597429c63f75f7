//! Permits, releases and pauses, across two replicas where the database allows.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use robotsd::base::time::{DAY, HOUR, Moment};
use serde_json::json;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn many_crawlers_never_come_closer_than_the_delay() {
    let site = Site::new("User-agent: *\nCrawl-delay: 0.1\n");
    let (a, b) = Service::pair(&[]).await;
    let crawl = async |number: usize| {
        let (asked, told) = if number.is_multiple_of(2) { (&a, &b) } else { (&b, &a) };
        let mut decision = json!({});
        eventually("a permit", async || {
            decision = asked.permit(&site.origin).await;
            decision["allowed"] == true
        })
        .await;
        let began = Instant::now();
        sleep(10).await;
        let visit = (began, Instant::now());
        assert_has!(told.release(json!([{"permit": decision["permit"], "status": 200}])).await, [{"outcome": "released"}]);
        visit
    };
    let mut visits = join_all((0..12).map(crawl)).await;
    visits.sort();
    assert!(visits.array_windows().all(|[earlier, later]| later.0 >= earlier.1 + Duration::from_millis(100)));
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
async fn overlapping_batches_grant_each_host_exactly_once() {
    let site = Site::new("");
    let (a, b) = Service::pair(&[]).await;
    let urls: Vec<_> = (0..100).map(|number| site.other_host(number, "/")).collect();
    tokio::join!(a.check_all(&urls), b.check_all(&urls));
    let ask = async |number: u64| {
        let mut urls = urls.clone();
        fastrand::Rng::with_seed(number).shuffle(&mut urls);
        [&a, &b][number as usize % 2].results("/v1/permits", json!({"urls": urls, "lease_ms": 600_000})).await
    };
    let batches = join_all((0..8).map(ask)).await;
    let count = |reason| {
        batches.iter().flat_map(|batch| batch.as_array().unwrap()).filter(|one| one["reason"] == reason).count()
    };
    assert_eq!([count("no_matching_rule"), count("paced")], [100, 700]);
}

#[tokio::test]
async fn a_hosts_first_allowed_url_gets_the_permit_across_ports() {
    let (site, other_port) = (Site::new(RULES), Site::new(""));
    let service = Service::start(&[("default_delay", "0s")]).await;
    let urls =
        [site.url("/cart"), site.url("/a"), site.url("/b"), format!("http://{}:{}/", site.host, other_port.port)];
    let decisions = service.results("/v1/permits", json!({"urls": urls, "lease_ms": 0})).await;
    assert_has!(decisions, [{"verdict": "deny", "permit": null}, {"verdict": "allow", "lease_ms": 0}, {"reason": "paced", "permit": null}, {"reason": "paced"}]);
    assert_has!(service.permit(&site.url("/b")).await, {"verdict": "allow"});
    assert_has!(service.check(&site.url("/b")).await, {"verdict": "allow", "permit": null});
}

#[tokio::test]
async fn the_reply_names_unknown_repeated_and_late_releases_and_the_holder_stays() {
    let site = Site::new("User-agent: *\nCrawl-delay: 0\n");
    let (a, b) = Service::pair(&[]).await;
    let old = a.results("/v1/permits", json!({"urls": [site.origin], "lease_ms": 0})).await[0]["permit"].take();
    assert_has!(b.permit(&site.origin).await, {"verdict": "allow"});
    let forged = format!("1-2@{}", site.host);
    assert_has!(
        a.release(json!([{"permit": old}, {"permit": old, "status": 429}, {"permit": forged}, {"permit": "\0"}])).await,
        [{"outcome": "late"}, {"outcome": "repeated"}, {"outcome": "unknown"}, {"outcome": "unknown"}]
    );
    assert_has!(a.get("/v1/pace", &[("host", &site.host)]).await.json(), {"holder": {"agent": "owlbot"}, "delay_ms": 0, "paused_until": null});
}

#[tokio::test]
async fn a_429_pauses_every_agent_through_a_crash_until_an_admin_clears_it() {
    let site = Site::new("");
    let mut service = Service::start(&[]).await;
    let permit = service.permit(&site.origin).await["permit"].take();
    service.release(json!([{"permit": permit, "status": 429, "retry_after": "900"}])).await;
    service.restart().await;
    let refused = service.results("/v1/permits", json!({"agent": "LarkBot", "urls": [site.origin]})).await;
    assert!(refused[0]["retry_after_ms"].as_i64() > Some(800_000), "{refused}");
    assert!(service.get("/v1/pace", &[("host", &site.host)]).await.json()["paused_until"].is_string());
    assert_eq!(service.delete(&format!("/v1/pace?host={}", site.host.to_uppercase())).await.status, 204);
    assert_has!(service.permit(&site.origin).await, {"verdict": "allow"});
    assert_has!(service.release(json!([{"permit": permit}])).await, [{"outcome": "unknown"}]);
}

#[tokio::test]
async fn outside_the_visit_time_permits_wait_and_checks_do_not() {
    let hour = |ahead: i64| (Moment::now().time_of_day() + ahead * HOUR) % DAY / HOUR;
    let site = Site::new(Reply::ok(format!("User-agent: *\nVisit-time: {:02}00-{:02}00\n", hour(3), hour(4))));
    let service = Service::start(&[]).await;
    let decision = service.permit(&site.origin).await;
    assert_has!(decision, {"verdict": "defer", "reason": "outside_visit_time"});
    assert!((HOUR..=3 * HOUR).contains(&decision["retry_after_ms"].as_i64().unwrap()));
    assert_has!(service.check(&site.origin).await, {"verdict": "allow"});
}

#[tokio::test]
async fn idle_paces_are_swept_and_busy_ones_stay() {
    let site = Site::new("");
    let mut service = Service::start(&[]).await;
    service.results("/v1/permits", json!({"urls": [site.other_host(1, "/"), site.other_host(2, "/")]})).await;
    service.database.execute("UPDATE paces SET idle_at = 1 WHERE host LIKE 'n1-%'").await;
    service.restart().await;
    eventually("the sweep", async || service.database.number("SELECT count(*) FROM paces").await == 1).await;
    assert_has!(service.permit(&site.other_host(2, "/")).await, {"reason": "paced"});
}

#[tokio::test]
async fn a_file_that_changes_while_a_batch_waits_gives_no_permit() {
    let costly = format!("User-agent: *\n{}", "Disallow: /*a*b\n".repeat(20_000));
    let (site, slow) = (Site::new(&*costly), Site::new(Reply::ok("").after(60_000)));
    let service = Service::start(&[]).await;
    service.check(&site.origin).await;
    sleep(1000).await;
    let change = async {
        eventually("the wait", async || slow.hits() == 1).await;
        service.refresh(&site.serve(&*(costly + "Disallow: /")).origin).await
    };
    let batch = service.results("/v1/permits", json!({"urls": [site.origin, slow.origin], "wait_ms": 5000}));
    assert_has!(tokio::join!(batch, change).0, [{"allowed": false}, {"reason": "pending"}]);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_slow_commit_shortens_the_lease_and_one_that_ran_out_is_not_handed_out() {
    let (site, service) =
        (Site::new("User-agent: *\nCrawl-delay: 0"), Service::on(Database::postgres().await, &[]).await);
    let slow =
        "CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.4); RETURN NEW; END';
                CREATE TRIGGER slow BEFORE INSERT ON paces FOR EACH ROW EXECUTE FUNCTION slow()";
    service.database.execute(slow).await;
    assert_has!(service.results("/v1/permits", json!({"urls": [site.origin], "lease_ms": 300})).await, [{"reason": "paced"}]);
    assert!(service.permit(&site.origin).await["lease_ms"].as_i64().unwrap() <= 29_600);
}
