//! Exports, and the time up to which they are whole.

use base64::Engine;
use robotsd::base::time::{DAY, Moment};
use serde_json::Value;

use crate::support::*;

struct Window {
    ids: Vec<i64>,
    whole_until: Moment,
}

async fn export(service: &Service, query: &[(&str, &str)]) -> Window {
    let answer = service.get("/v1/export", query).await;
    assert_eq!(answer.status, 200, "{}", answer.text());
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].as_i64().unwrap();
    let whole_until = answer.headers["robotsd-whole-until"].to_str().unwrap().parse().unwrap();
    Window { ids: answer.text().lines().map(id).collect(), whole_until }
}

#[tokio::test]
async fn an_export_holds_every_record_and_file_in_both_forms() {
    let large: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(100_000).collect();
    let (site, odd, down) = (Site::new(RULES), Site::new(Reply::ok(&large)), Site::new(Reply::new(500, "")));
    let service = Service::start(&[]).await;
    service
        .check_all(
            &(0..520)
                .map(|number| site.other_host(number, "/"))
                .chain([odd.origin.clone(), down.origin])
                .collect::<Vec<_>>(),
        )
        .await;

    let lines: Vec<Value> =
        service.get("/v1/export", &[]).await.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((lines.len(), lines.iter().filter(|line| line["body_base64"].is_string()).count()), (522, 521));
    let line = lines.iter().find(|line| line["origin"] == odd.origin).unwrap();
    assert_eq!(base64::prelude::BASE64_STANDARD.decode(line["body_base64"].as_str().unwrap()).unwrap(), large);

    let warc = service.get("/v1/export", &[("format", "warc"), ("url", &odd.origin)]).await.bytes;
    let (mut rest, mut records) = (&warc[..], Vec::new());
    while let Some(end) = memchr::memmem::find(rest, b"\r\n\r\n") {
        let head = str::from_utf8(&rest[..end]).unwrap();
        let field = |name| head.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        let (block, after) = rest[end + 4..].split_at(field("Content-Length: ").parse().unwrap());
        records.push((field("WARC-Type: "), block));
        rest = after.strip_prefix(b"\r\n\r\n").unwrap();
    }
    assert!(matches!(records[..], [("warcinfo", _), ("resource", block), ("metadata", _)] if block == large));
}

#[tokio::test]
async fn consecutive_windows_hold_each_record_once_while_records_arrive() {
    let (site, (writer, reader)) = (Site::new(RULES), Service::pair(&[]).await);
    let is_done = std::cell::Cell::new(false);
    let write = async {
        let mut ids = Vec::new();
        for first in (0..600).step_by(100) {
            let urls: Vec<_> = (first..first + 100).map(|number| site.other_host(number, "/")).collect();
            ids.extend(writer.check_all(&urls).await.iter().map(|decision| decision["fetch_id"].as_i64().unwrap()));
        }
        is_done.set(true);
        ids
    };
    let read = async {
        let (mut ids, mut since) = (Vec::new(), Moment(0));
        loop {
            let is_last = is_done.get();
            sleep(2).await;
            let window = export(&reader, &[("since", &since.to_string())]).await;
            ids.extend(window.ids);
            since = window.whole_until + 1;
            if is_last {
                return ids;
            }
        }
    };
    let (mut written, mut exported) = tokio::join!(write, read);
    written.sort();
    exported.sort();
    assert_eq!(exported, written);
}

#[tokio::test]
async fn a_record_from_a_clock_behind_the_last_export_falls_into_the_next() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let sealed = Moment::now() + 4000;
    service.database.execute(&format!("UPDATE counters SET value = {} WHERE name = 'sealed_until'", sealed.0)).await;
    service.check(&site.origin).await;
    assert!(time_of(&service.records(&site.origin).await[0], "fetched_at") > sealed);
}

#[tokio::test]
async fn an_export_under_a_clock_far_ahead_does_not_date_new_records_ahead() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let sealed = Moment::now() + 365 * DAY;
    service.database.execute(&format!("UPDATE counters SET value = {} WHERE name = 'sealed_until'", sealed.0)).await;
    service.check(&site.origin).await;
    assert_eq!(export(&service, &[]).await.ids.len(), 1);
}

#[tokio::test]
async fn an_export_is_whole_up_to_its_end_or_to_now() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let before = moment().await;
    service.check(&site.origin).await;
    let asked = Moment::now();
    let all = export(&service, &[("until", "2999-01-01T00:00:00Z")]).await;
    assert!(all.ids.len() == 1 && (asked..=Moment::now()).contains(&all.whole_until));
    let none = export(&service, &[("until", &before)]).await;
    assert_eq!((none.ids.len(), none.whole_until.to_string()), (0, before));
}

#[tokio::test]
#[cfg(target_os = "linux")]
async fn a_database_that_takes_no_writes_is_exported_and_claims_no_more_than_before() {
    let (site, service) = (Site::new(RULES), Service::start(&[]).await);
    let earlier = export(&service, &[]).await;
    sleep(2).await;
    service.check(&site.origin).await;
    crate::database::refuse_writes(&service, true).await;
    let later = export(&service, &[]).await;
    assert_eq!((later.ids.len(), later.whole_until), (1, earlier.whole_until));
}
