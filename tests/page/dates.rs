//! `unavailable_after`.

use serde_json::json;

use crate::{header, ignored, meta};

#[test]
fn dates_are_read_in_the_forms_that_sites_use() {
    for (written, expected) in [
        ("2029-07-14", "2029-07-14T00:00:00Z"),
        ("2029/7/14", "2029-07-14T00:00:00Z"),
        ("2029-07-14T18:05:09Z", "2029-07-14T18:05:09Z"),
        ("2029-07-14t18:05:09.250+05:30", "2029-07-14T12:35:09Z"),
        ("2029-07-14 18:05 -0800", "2029-07-15T02:05:00Z"),
        ("2029-07-14T18:05:09", "2029-07-14T18:05:09Z"),
        ("20290714T180509Z", "2029-07-14T18:05:09Z"),
        ("14 Jul 2029 18:05:09 PST", "2029-07-15T02:05:09Z"),
        ("14-Jul-2029 18:05:09 EST", "2029-07-14T23:05:09Z"),
        ("Sat, 14 Jul 2029 18:05:09 GMT", "2029-07-14T18:05:09Z"),
        ("Mon, 14 jul 2029 18:05:09 CEST", "2029-07-14T16:05:09Z"),
        ("Saturday, 14-Jul-29 18:05:09 UTC", "2029-07-14T18:05:09Z"),
        ("14 Jul 99 18:05 +0100", "1999-07-14T17:05:00Z"),
        ("Sat Jul 14 18:05:09 2029", "2029-07-14T18:05:09Z"),
        ("Sat Jul 14 18:05:09 PDT 2029", "2029-07-15T01:05:09Z"),
        ("Sat Jul 14 2029 18:05:09 GMT+02:00", "2029-07-14T16:05:09Z"),
        ("July 14th, 2029 at 6:05 pm", "2029-07-14T18:05:00Z"),
        ("Sept. 1, 2029 12:30 AM", "2029-09-01T00:30:00Z"),
        ("04.07.2029", "2029-07-04T00:00:00Z"),
        ("14/07/2029", "2029-07-14T00:00:00Z"),
        ("07/14/2029", "2029-07-14T00:00:00Z"),
    ] {
        let list = format!("noarchive, unavailable_after: {written}, nofollow");
        for reply in [meta(&list), header("X-Robots-Tag", &list)] {
            assert_eq!(reply.unavailable_after, Some(expected.parse().unwrap()), "{written}");
            assert_eq!((reply.archive, reply.follow, reply.ignored.len()), (false, false, 0), "{written}");
        }
    }
}

#[test]
fn an_invalid_or_ambiguous_date_is_ignored_and_listed() {
    for written in ["tomorrow", "2021-02-30", "2021-13-01", "1 Mar 2021 25:00:00", "03/04/2021", "1 Mar", "1600000000"]
    {
        let reply = header("X-Robots-Tag", &format!("unavailable_after: {written}, nofollow"));
        assert_eq!((reply.unavailable_after, reply.index, reply.follow), (None, true, false), "{written}");
        assert_eq!(ignored(&reply), [format!("unavailable_after: {written}")]);
    }
}

#[test]
fn an_unknown_zone_is_listed_and_the_time_is_taken_as_utc() {
    let reply = meta("unavailable_after: 14 Jul 2029 18:05:09 XYZ");
    assert_eq!(reply.unavailable_after, "2029-07-14T18:05:09Z".parse().ok());
    assert_eq!(ignored(&reply), ["XYZ"]);
}

#[test]
fn a_page_leaves_the_index_once_its_earliest_date_has_passed() {
    assert!(meta("unavailable_after: 2027-01-01T00:00:01Z").index);
    assert!(meta("unavailable_after: 9999-12-31").index);
    let reply = meta("unavailable_after: 2040-01-01 unavailable_after: 2026-12-31T23:59:59Z");
    assert!(!reply.index && reply.follow);
    assert_eq!(
        json!(reply.restrictions),
        json!([{"directive": "unavailable_after", "value": "2026-12-31T23:59:59.000Z", "source": "meta"}])
    );
}

#[test]
fn an_expired_page_is_not_indexed_even_when_embedded() {
    assert_eq!(meta("noindex, indexifembedded, unavailable_after: 2020-01-01").index_if_embedded, None);
}
