//! The database and the process fail: cached origins answer, nothing else is allowed, and recovery needs nobody.

use std::process::Stdio;
use std::sync::Arc;

use futures_util::future::join_all;
use robotsd::base::time::Moment;
use serde_json::json;

use crate::assert_has;
use crate::support::*;

/// Plays an outage that starts with `fail` and ends with `mend`.
async fn survives(service: &Service, fail: impl AsyncFnOnce(), mend: impl AsyncFnOnce()) {
    let site = Site::new(RULES);
    let id = service.check(&site.origin).await["fetch_id"].take();
    fail().await;
    let mut unseen = (1..).map(|number| site.other_host(number, "/"));
    let mut ask_unseen = async || {
        let decision = service.check(&unseen.next().unwrap()).await;
        assert!(decision["verdict"] == "defer" || decision["fetch_id"].is_i64(), "{decision}");
        decision
    };
    eventually("the outage", async || ask_unseen().await["reason"] == "store_unavailable").await;
    assert_has!(json!(service.check_all(&[site.url("/"), site.url("/cart")]).await), [{"verdict": "allow"}, {"verdict": "deny"}]);
    assert_has!(service.permit(&site.origin).await, {"verdict": "defer", "reason": "store_unavailable", "permit": null});
    assert_eq!(service.get("/healthz", &[]).await.status, 200);

    mend().await;
    eventually("recovery", async || has(&ask_unseen().await, &json!({"verdict": "allow", "stale": null}))).await;
    assert_has!(service.permit(&site.other_host(0, "/")).await, {"verdict": "allow"});
    assert_has!(service.get(&format!("/v1/fetches/{id}"), &[]).await.json(), {"origin": site.origin});
}

async fn behind_a_relay(settings: &[(&str, &str)]) -> (Service, Relay) {
    let database = Database::postgres().await;
    let relay = Relay::to(database.url.port().unwrap()).await;
    let url = database.url_via(relay.port);
    (Service::on(database, &[settings, &[("database_url", &url)]].concat()).await, relay)
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn postgres_goes_away() {
    let (service, relay) = behind_a_relay(&[]).await;
    survives(&service, async || relay.set(Flow::Cut), async || relay.set(Flow::Open)).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn postgres_hangs_and_the_old_connections_never_come_back() {
    let (service, relay) = behind_a_relay(&[]).await;
    survives(&service, async || relay.set(Flow::Frozen), async || relay.set(Flow::Open)).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn connections_that_died_a_moment_ago_fail_no_request() {
    let (service, relay) = behind_a_relay(&[]).await;
    service.get("/v1/fetches", &[]).await.json();
    let recoveries = || service.log().matches("the database is back").count();
    let mut answered = 0;
    while answered < 10 {
        let recoveries_before = recoveries();
        sleep(10).await;
        relay.set(Flow::Cut);
        sleep(5).await;
        relay.set(Flow::Open);
        match service.get("/v1/fetches", &[]).await.status {
            200 => answered += 1,
            // A poll that met the cut has the database marked as down until the next one, which is the only excuse.
            _ => eventually("the end of an outage", async || recoveries() > recoveries_before).await,
        }
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn postgres_runs_out_of_connections() {
    let database = Arc::new(Database::postgres().await);
    let (role, mut url) = (database.url.path()[1..].to_owned(), database.url.clone());
    database.execute(&format!("CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA public TO {role}")).await;
    url.set_username(&role).unwrap();
    let service = Service::on(database.clone(), &[("database_url", url.as_str())]).await;
    let limit = async |count: i32| {
        database.execute(&format!("ALTER ROLE {role} CONNECTION LIMIT {count}")).await;
        database
            .execute(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{role}'"))
            .await;
    };
    survives(&service, async || limit(0).await, async || limit(-1).await).await;
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_expired_file_serves_as_stale_while_the_database_is_down() {
    let (site, (service, relay)) = (Site::new(RULES), behind_a_relay(&[("ttl", "300ms")]).await);
    service.check(&site.origin).await;
    relay.set(Flow::Cut);
    sleep(350).await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny", "stale": true});
    eventually("not ready", async || service.get("/readyz", &[]).await.status == 503).await;
    service.get("/v1/fetches", &[]).await.is_problem(503, "database");
    assert_eq!(site.hits(), 1);
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn reads_of_history_that_hang_hold_up_no_new_origin() {
    let service = Service::on(Database::postgres().await, &[]).await;
    let lock = service.database.hold("LOCK TABLE overrides").await;
    let reads = join_all([(); 12].map(|()| service.get("/v1/overrides", &[])));
    let check = async {
        eventually("the reads hang", async || service.database.blocked().await >= 3).await;
        assert_has!(service.check(&Site::new(RULES).url("/cart")).await, {"reason": "rule", "stale": null});
        drop(lock);
    };
    assert!(tokio::join!(reads, check).0.iter().all(|answer| answer.status == 200));
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn an_override_that_waits_for_the_database_dates_from_after_the_wait() {
    let service = Service::on(Database::postgres().await, &[]).await;
    let lock = service.database.hold("ALTER SEQUENCE override_ids INCREMENT 1").await;
    let release = async {
        eventually("the override waits", async || service.database.blocked().await == 1).await;
        let released = Moment::now();
        drop(lock);
        released
    };
    let (made, released) =
        tokio::join!(service.add_override(json!({"host": "a.localhost", "action": "deny"})), release);
    assert!(made["created_at"].as_str().unwrap().parse::<Moment>().unwrap() >= released);
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn the_sqlite_file_cannot_grow() {
    let service = Service::on(Database::sqlite(), &[]).await;
    let limit = |bytes| {
        rlimit::prlimit(service.pid() as i32, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap()
    };
    survives(&service, async || limit(4096), async || limit(rlimit::INFINITY)).await;
}

#[tokio::test]
async fn a_site_is_not_asked_again_while_its_answer_could_not_be_recorded() {
    let (site, service) = (Site::new(RULES), Service::on(Database::sqlite(), &[]).await);
    let refuse = "CREATE TRIGGER refuse BEFORE UPDATE ON counters BEGIN SELECT RAISE(FAIL, 'full'); END";
    service.database.execute(refuse).await;
    eventually("three failures", async || {
        assert_has!(service.check(&site.origin).await, {"reason": "store_unavailable"});
        service.metric("store_failures_total").await >= 3
    })
    .await;
    assert_eq!(site.hits(), 1);
    service.database.execute("DROP TRIGGER refuse").await;
    eventually("an answer", async || service.check(&site.origin).await["allowed"] == true).await;
}

#[tokio::test]
async fn a_kill_during_writes_loses_no_record_that_was_cited_and_refetches_nothing_fresh() {
    let (site, mut service) = (Site::new(RULES), Service::start(&[]).await);
    let (mut answered, mut next) = (Vec::new(), 0..);
    for _ in 0..4 {
        let mut batch =
            |size| next.by_ref().take(size).map(|number| site.other_host(number, "/cart")).collect::<Vec<_>>();
        let (awaited, unattended) = (batch(20), batch(100));
        service.results("/v1/check", json!({"urls": unattended[..50], "wait_ms": 0})).await;
        answered.extend(awaited.clone().into_iter().zip(service.check_all(&awaited).await));
        service.results("/v1/check", json!({"urls": unattended[50..], "wait_ms": 20})).await;
        service.restart().await;
    }
    for (url, decision) in answered {
        assert_eq!(service.check_all(std::slice::from_ref(&url)).await[0], decision);
        assert_has!(service.records(&url).await, [{"id": decision["fetch_id"], "outcome": "fetched"}]);
    }
}

#[tokio::test]
async fn a_kill_during_the_first_migration_leaves_a_database_that_opens() {
    for pause in [0, 1, 2, 4, 8, 16] {
        let mut service = Service::stopped(Database::new().await.into(), &[]);
        let mut process = service.command().stderr(Stdio::null()).spawn().unwrap();
        let database = service.database.clone();
        let connected =
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'robotsd'";
        while !(if database.is_postgres() {
            database.number(connected).await > 0
        } else {
            database.folder.path().join("robotsd.db").exists()
        }) {
            assert!(process.try_wait().unwrap().is_none());
        }
        sleep(pause).await;
        process.kill().and_then(|()| process.wait()).unwrap();
        service.restart().await;
        assert_has!(service.check(&Site::new(RULES).url("/cart")).await, {"reason": "rule"});
    }
}

#[tokio::test]
#[ignore = "needs Postgres"]
async fn permits_go_on_when_the_statistics_date_from_an_idle_night() {
    let (site, service) = (Site::new(""), Service::on(Database::postgres().await, &[]).await);
    let busy_day = "INSERT INTO paces SELECT n || '.localhost', 9e12, '{}' FROM generate_series(1, 200000) n";
    let last_row = "INSERT INTO paces VALUES ('last.localhost', 9e12, '{}')";
    let (sweep, unattended) =
        ("DELETE FROM paces WHERE host <> 'last.localhost'", "ALTER TABLE paces SET (autovacuum_enabled = off)");
    for statement in [unattended, busy_day, last_row, sweep, "VACUUM ANALYZE paces", busy_day] {
        service.database.execute(statement).await;
    }
    let urls: Vec<_> = (0..2000).map(|number| site.other_host(number, "/")).collect();
    let decisions = service.results("/v1/permits", json!({"urls": urls})).await;
    let refused = decisions.as_array().unwrap().iter().find(|decision| decision["permit"].is_null());
    assert_eq!(refused, None);
}
