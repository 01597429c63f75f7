use super::*;
use crate::base::digest::Digest;
use crate::base::time::MINUTE;
use crate::model::record::Cause;
use crate::model::resource::FileKind;

const POLICY: LifetimePolicy = LifetimePolicy { ttl: DAY, min_ttl: HOUR, retry: 30 * SECOND, forbidden_denies: false };

fn evidence(headers: &[(&str, &str)]) -> Evidence {
    let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    Evidence { details: Details { headers, ..Details::default() }, ..Evidence::default() }
}

fn attempt(result: Result<Reply, Failure>, evidence: Evidence) -> Attempt {
    Attempt { result, evidence, duration: Default::default() }
}

fn file(body: &str) -> Result<Reply, Failure> {
    Ok(Reply::File { body: body.into(), truncated: false })
}

fn record(attempt: Attempt, before: Option<&FileState>, now: Moment) -> FetchRecord {
    let has_file = matches!(attempt.result, Ok(Reply::File { .. } | Reply::NotModified));
    let version = has_file.then(|| Version { sha256: Digest::of(b""), truncated: false });
    POLICY.record(Resource::new("http://a.example", FileKind::Robots), attempt, version, before, now, 0.0)
}

fn served_at_zero() -> FileState {
    FileState::new(&record(attempt(file(""), evidence(&[])), None, Moment(0)), None)
}

#[test]
fn a_site_can_shorten_the_lifetime_down_to_the_floor() {
    let lifetime = |name, value| POLICY.lifetime(&evidence(&[(name, value)]), Moment(0), 0.0) / HOUR;
    let controls = ["public, Max-Age=7200", "max-age=9999999", "no-store", "max-age=x"];
    assert_eq!(controls.map(|value| lifetime("cache-control", value)), [2, 24, 1, 24]);
    assert_eq!(["Thu, 01 Jan 1970 03:00:00 GMT", "0"].map(|value| lifetime("expires", value)), [3, 1]);
    assert_eq!(POLICY.lifetime(&evidence(&[]), Moment(0), 1.0), DAY - 72 * MINUTE);
    assert_eq!(LifetimePolicy { ttl: SECOND, ..POLICY }.lifetime(&evidence(&[]), Moment(0), 1.0), SECOND);
}

#[test]
fn back_off_doubles_to_an_hour_and_after_a_day_to_a_day() {
    let mut state: Option<FileState> = None;
    let mut waits = Vec::new();
    while waits.len() < 40 {
        let now = state.map_or(Moment(0), |state| state.expires_at);
        let fetch = record(attempt(Err(Failure::new(Cause::Dns, "")), evidence(&[])), state.as_ref(), now);
        assert_eq!(fetch.failing_since, Some(Moment(0)));
        waits.push((fetch.expires_at - fetch.at) / SECOND);
        state = Some(FileState::new(&fetch, None));
    }
    waits.dedup();
    assert_eq!(waits, [30, 60, 120, 240, 480, 960, 1920, 3600, 7200, 14_400, 28_800, 57_600, 86_400]);
}

#[test]
fn a_4xx_other_than_not_found_ends_a_file_only_after_thirty_days() {
    let answer = |reply, now| record(attempt(Ok(reply), evidence(&[])), Some(&served_at_zero()), Moment(now)).answer();
    assert_eq!([answer(Reply::Refused, MAX_AGE - 1), answer(Reply::ClientError, MAX_AGE - 1)], [None; 2]);
    assert_eq!(
        [answer(Reply::Refused, MAX_AGE), answer(Reply::ClientError, MAX_AGE), answer(Reply::NotFound, 1)],
        [Some(SiteAnswer::Absent); 3]
    );
}

#[test]
fn a_web_page_ends_rules_only_after_thirty_days_and_at_once_follows_a_file_without_any() {
    let is_believed = |held: &str, now| {
        let mut attempt = attempt(file("<html>One moment"), evidence(&[]));
        let held = Document::parse(FileKind::Robots, held.as_bytes(), false);
        reject_web_page(&mut attempt, &held, Some(&served_at_zero()), Moment(now));
        let fetch = record(attempt, Some(&served_at_zero()), Moment(now));
        assert!(fetch.answer().is_some() || fetch.expires_at <= Moment(MAX_AGE));
        fetch.answer().is_some()
    };
    assert!(!is_believed("User-agent: *\nDisallow: /", MAX_AGE - 1));
    assert!(!is_believed("Content-Signal: ai-train=no", 1));
    assert!(is_believed("User-agent: *\nDisallow: /", MAX_AGE));
    assert!(is_believed("<html><script>\nhost: 'a.example'", 1));
}

#[test]
fn an_etag_is_used_for_seven_lifetimes_after_the_bytes_were_sent() {
    let downloaded = record(attempt(file(""), evidence(&[("etag", "1")])), None, Moment(0));
    let details = POLICY.conditional_on(&downloaded, Moment(DAY)).unwrap();
    let confirmed = attempt(Ok(Reply::NotModified), Evidence { details, ..Evidence::default() });
    let confirmed = record(confirmed, None, Moment(6 * DAY));
    assert!(POLICY.conditional_on(&confirmed, Moment(7 * DAY - 1)).is_some());
    assert!(POLICY.conditional_on(&confirmed, Moment(7 * DAY)).is_none());

    let dated = record(attempt(file(""), evidence(&[("last-modified", "1")])), None, Moment(0));
    assert!(POLICY.conditional_on(&dated, Moment(DAY)).is_none());
}
