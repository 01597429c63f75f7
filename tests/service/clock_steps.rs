//! A step of the clock never keeps a file past its life.

use robotsd::base::time::{HOUR, MINUTE, Moment};
use serde_json::json;

use crate::assert_has;
use crate::support::*;

/// Makes all records look as if they had been made `hours` later.
async fn shift_records(service: &Service, hours: i64) {
    let by = hours * HOUR;
    service
        .database
        .execute(&format!("UPDATE fetches SET fetched_at = fetched_at + {by}, expires_at = expires_at + {by}"))
        .await;
}

#[tokio::test]
async fn a_record_from_a_fast_clock_is_replaced_by_one_with_the_right_time() {
    let site = Site::new("");
    let mut service = Service::start(&[]).await;
    let ahead = service.check(&site.origin).await["fetch_id"].take();
    shift_records(&service, 365 * 24).await;
    site.serve(RULES);

    for _ in 0..2 {
        service.restart().await;
        assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny", "stale": null});
        assert_eq!(site.hits(), 2);
    }
    let visits = json!({"visits": [{"url": site.url("/cart"), "at": moment().await}]});
    assert_has!(service.results("/v1/audits", visits).await, [{"verdict": "deny"}]);

    let refreshed = service.refresh(&site.serve("").origin).await;
    assert!(time_of(&refreshed, "fetched_at") < Moment::now() + MINUTE);
    service.restart().await;
    assert_has!(service.check(&site.url("/cart")).await, {"verdict": "allow", "fetch_id": refreshed["id"]});
    assert_has!(service.get(&format!("/v1/fetches/{ahead}"), &[]).await.json(), {"superseded": null});
}

#[tokio::test]
async fn a_record_from_a_fast_clock_can_be_refreshed_and_does_not_stand_in() {
    let site = Site::new("");
    let mut service = Service::start(&[]).await;
    service.check(&site.origin).await;
    shift_records(&service, 1).await;
    service.restart().await;
    site.serve(Reply::new(503, ""));
    assert_has!(service.post("/v1/robots/refresh", json!({"url": site.origin})).await.json(), {"status": 503});
    assert_has!(service.check(&site.origin).await, {"verdict": "defer", "reason": "unreachable"});
}

#[tokio::test]
async fn a_clock_that_was_set_back_between_two_starts_shortens_the_older_files_too() {
    let old = Site::new("");
    let mut service = Service::start(&[]).await;
    service.check(&old.origin).await;
    shift_records(&service, -25).await;
    service.check(&Site::new("").origin).await;
    // The first file is 25 hours old, and now seems 5.
    shift_records(&service, 20).await;
    old.serve(RULES);
    service.restart().await;
    assert_has!(service.check(&old.url("/cart")).await, {"verdict": "deny"});
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_clock_that_is_set_back_while_the_service_runs_lengthens_no_life_even_after_a_restart() {
    let sites = [Site::new(""), Site::new("")];
    let mut service = Service::start(&[]).await;
    service.check_all(&[sites[0].url("/"), sites[1].url("/")]).await;
    shift_records(&service, -25).await;
    service.restart_with_clock("+0").await;

    service.set_clock("-20h");
    eventually("the step is noted", async || service.database.number("SELECT count(*) FROM clock_steps").await == 1)
        .await;
    for site in &sites {
        site.serve(RULES);
        assert_has!(service.check(&site.url("/cart")).await, {"verdict": "deny"});
        service.restart_with_clock("-20h").await;
    }
    service.check(&sites[0].origin).await;
    assert_eq!(sites[0].hits(), 2);
}
