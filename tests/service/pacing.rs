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
    let forged = format!("1-2-3@{}", site.host);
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

/// Makes the next `count` commits of permits stall after the database's clock was read.
async fn stall_commits(service: &Service, count: u32, seconds: f64) {
    let script = format!(
        "CREATE SEQUENCE stalls;
         CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN IF nextval(''stalls'') <= {count} THEN PERFORM pg_sleep({seconds}); END IF; RETURN NEW; END';
         CREATE TRIGGER stall BEFORE INSERT ON permit_journal FOR EACH ROW EXECUTE FUNCTION stall()"
    );
    service.database.execute(&script).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_slow_commit_shortens_the_lease() {
    let site = Site::new("");
    let service = Service::on(Database::postgres().await, &[]).await;
    stall_commits(&service, 1, 0.6).await;
    assert!(service.permit(&site.origin).await["lease_ms"].as_i64().unwrap() <= 29_650);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn a_stalled_commit_never_brings_two_permits_without_a_lease_closer_than_the_delay() {
    let site = Site::new("User-agent: *\nCrawl-delay: 1");
    let service = Service::on(Database::postgres().await, &[]).await;
    stall_commits(&service, 1, 0.9).await;
    let ask = async || {
        let request = json!({"urls": [site.origin], "lease_ms": 0, "turn_wait_ms": 20_000});
        assert_has!(service.results("/v1/permits", request).await, [{"verdict": "allow", "lease_ms": 0}]);
        Instant::now()
    };
    let first = ask().await;
    assert!(ask().await - first >= Duration::from_secs(1));
}

#[tokio::test]
async fn www_and_the_bare_name_share_a_pace_and_so_may_a_whole_domain() {
    let site = Site::new("");
    let url = |prefix: &str| format!("http://{prefix}{}:{}/", site.host, site.port);
    for (pace_by, blog) in [("host", "allow"), ("domain", "defer")] {
        let service = Service::start(&[("pace_by", pace_by)]).await;
        let decisions =
            [service.permit(&url("www.")).await, service.permit(&url("")).await, service.permit(&url("blog.")).await];
        assert_has!(json!(decisions), [{"verdict": "allow"}, {"reason": "paced"}, {"verdict": blog}]);
    }
}

#[tokio::test]
async fn three_failures_pause_a_host_which_is_then_listed_logged_and_counted() {
    let site = Site::new("User-agent: *\nCrawl-delay: 0\n");
    let service = Service::start(&[]).await;
    service.permit(&site.other_host(1, "/")).await;
    for mut release in [json!({"status": 502}), json!({"failed": true}), json!({"status": 504})] {
        release["permit"] = service.permit(&site.origin).await["permit"].take();
        assert_has!(service.release(json!([release])).await, [{"outcome": "released"}]);
    }
    assert!(service.permit(&site.origin).await["paused_until"].is_string());
    let listed = async |state| service.get("/v1/paces", &[("state", state)]).await.json()["items"].take();
    assert_has!(listed("paused").await, [{"host": site.host, "pause_status": 504, "failures": 3}]);
    assert_has!(listed("failing").await, [{"host": site.host}]);
    assert_has!(listed("held").await, [{"host": format!("n1-{}", site.host), "permits_out": 1}]);
    assert_has!(listed("waiting").await, []);
    service.get("/v1/paces", &[("state", "slow")]).await.is_problem(400, "paused");
    assert!(service.log().contains("paused a host"));
    assert_eq!(service.metric("permits_total").await, 4);
    assert_eq!(service.metric("pauses_total").await, 1);
    assert_eq!(service.metric("site_responses_total{key=\"\",status=\"failed\"}").await, 1);
}

#[tokio::test]
async fn a_list_of_paces_goes_on_from_its_cursor() {
    let site = Site::new("");
    let service = Service::start(&[]).await;
    let urls: Vec<_> = (1..=3).map(|number| site.other_host(number, "/")).collect();
    service.results("/v1/permits", json!({"urls": urls, "lease_ms": 600_000})).await;
    let first = service.get("/v1/paces", &[("state", "held"), ("limit", "2")]).await.json();
    let rest =
        service.get("/v1/paces", &[("state", "held"), ("cursor", first["next_cursor"].as_str().unwrap())]).await.json();
    assert_has!(rest, {"items": [{"host": format!("n3-{}", site.host)}], "next_cursor": null});
}

#[tokio::test]
async fn damaged_pacing_state_keeps_its_pause_and_counts_as_a_permit_just_given() {
    let site = Site::new("");
    let service = Service::start(&[("default_delay", "0s")]).await;
    let [paused, idle] = [1, 2].map(|number| site.other_host(number, "/"));
    for (url, status) in [(&paused, 429), (&idle, 200)] {
        let permit = service.permit(url).await["permit"].take();
        service.release(json!([{"permit": permit, "status": status, "retry_after": "3600"}])).await;
    }
    service.database.execute("UPDATE paces SET ledger = 'damaged'").await;
    assert!(service.permit(&paused).await["retry_after_ms"].as_i64() > Some(3_000_000));
    assert_has!(service.permit(&idle).await, {"reason": "paced", "paused_until": null});
    assert!(service.log().contains("pacing state is damaged"));
    assert_eq!(service.database.number("SELECT count(*) FROM paces WHERE ledger = 'damaged'").await, 0);
}

#[tokio::test]
async fn a_pause_that_the_first_release_stored_under_www_holds_for_both_names() {
    let site = Site::new("");
    let database = Database::new().await;
    let dump = format!("{}/tests/releases/0.1.0/{}.sql", env!("CARGO_MANIFEST_DIR"), database.url.scheme());
    database.execute(&std::fs::read_to_string(dump).unwrap()).await;
    let until = Moment::now() + HOUR;
    let row = |host: &str, until: Moment| {
        let state = json!({"secret": 1, "issued": 1, "turns": [], "unreleased": [], "forgotten": 0, "paused_until": until.0, "strikes": 1});
        format!("INSERT INTO paces VALUES ('{host}', 1, 0, {}, '{state}');", (until + HOUR).0)
    };
    database.execute(&(row(&format!("www.{}", site.host), until) + &row(&site.host, Moment::now()))).await;
    database.execute(&format!("UPDATE paces SET idle_at = {} WHERE host = '{}'", (until + DAY).0, site.host)).await;
    let service = Service::on(database, &[]).await;
    assert_has!(service.permit(&site.origin).await, {"reason": "paced", "paused_until": until.to_string()});
    assert_has!(service.get("/v1/paces", &[("state", "paused")]).await.json()["items"], [{"host": site.host}]);
}

#[tokio::test]
async fn no_permit_is_given_that_cannot_be_recorded() {
    let site = Site::new("");
    let service = Service::start(&[]).await;
    service.database.execute("ALTER TABLE permit_journal RENAME TO away").await;
    assert_has!(service.permit(&site.origin).await, {"verdict": "defer", "reason": "store_unavailable"});
    service.database.execute("ALTER TABLE away RENAME TO permit_journal").await;
    assert_has!(service.permit(&site.origin).await, {"verdict": "allow"});
}

#[tokio::test]
async fn quotes_and_backslashes_in_a_url_or_an_agent_stay_text() {
    let site = Site::new("");
    let service = Service::start(&[]).await;
    let agent = r"o'b\'$1 {now} é";
    let request = json!({"agent": agent, "urls": [site.url("/'?\\'$1")]});
    assert_has!(service.results("/v1/permits", request).await, [{"verdict": "allow"}]);
    assert_has!(service.get("/v1/pace", &[("host", &site.host)]).await.json(), {"holder": {"agent": agent}});
}
