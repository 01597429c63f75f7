//! TDMRep in its file, headers and meta tags.

use robotsd::formats::usage::{Purpose, StatementSource, TdmRep};
use serde_json::json;

use crate::{VISIT, Visit, header, ignored};

const RESERVED: &str = r#"[{"location": "/", "tdm-reservation": 1, "tdm-policy": "terms.json"}]"#;

fn is_reserved(tdmrep: &str, path: &str) -> bool {
    Visit { tdmrep, path, ..VISIT }.refusal(Purpose::TrainAi).is_some()
}

#[test]
fn a_reservation_refuses_training_and_ai_use_but_not_search() {
    let visit = Visit { tdmrep: RESERVED, ..VISIT };
    assert_eq!(visit.stances(), "nn?");
    for purpose in Purpose::ALL {
        assert_eq!(visit.refusal(purpose), purpose.is_reservable().then_some(StatementSource::Tdmrep));
    }
}

#[test]
fn the_first_match_wins_not_the_longest() {
    let tdmrep = r#"[
        {"location": "/data/*.csv$", "tdm-reservation": 0},
        {"location": "/data/", "tdm-reservation": 1},
        {"location": "/data/open/", "tdm-reservation": 0}
    ]"#;
    let paths = ["/data/a.csv", "/data/a.csv2", "/data/open/a", "/Data/a", "/"];
    assert_eq!(paths.map(|path| is_reserved(tdmrep, path)), [false, true, true, false, false]);
}

#[test]
fn another_value_leaves_it_unset_and_an_incomplete_entry_is_skipped() {
    let tdmrep = r#"[
        null, ["/", 0], {"location": "/a"}, {"tdm-reservation": 0}, {"location": 5, "tdm-reservation": 0},
        {"location": "/b", "tdm-reservation": 2}, {"location": "/", "tdm-reservation": "1", "tdm-policy": 7}
    ]"#;
    let reservation = |path: &str| Visit { tdmrep, path, ..VISIT }.read().tdm_reservation;
    assert_eq!(["/a", "/b", "/c"].map(reservation), [Some(true), None, Some(true)]);
}

#[test]
fn a_location_without_a_slash_can_reserve_but_not_release() {
    let tdmrep = r#"[{"location": "a/open", "tdm-reservation": 0}, {"location": "a/", "tdm-reservation": 1}]"#;
    assert_eq!(["/a/open", "/b"].map(|path| is_reserved(tdmrep, path)), [true, false]);
}

#[test]
fn html_and_broken_json_count_as_absent() {
    for file in ["", "<!doctype html><p>Not found", &RESERVED[..RESERVED.len() - 1], "{}", &"[".repeat(100_000)] {
        assert_eq!(TdmRep::parse(file.as_bytes()), TdmRep::default());
    }
}

#[test]
fn files_are_equal_unless_their_meaning_differs() {
    let clean = TdmRep::parse(RESERVED.as_bytes());
    let marked = format!("\u{feff}{RESERVED}\r\n");
    let utf16: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let lone = r#"{"tdm-policy":"terms.json","tdm-reservation":1.0,"location":"\/*","note":"new"}"#;
    let shadowed = RESERVED.replace(']', r#",{"location":"/a","tdm-reservation":0}]"#);
    for same in [marked.as_bytes(), &utf16, lone.as_bytes(), shadowed.as_bytes()] {
        assert_eq!(TdmRep::parse(same), clean);
    }
    for (old, new) in [("1", "0"), ("/", "/a"), ("terms", "other")] {
        assert_ne!(TdmRep::parse(RESERVED.replace(old, new).as_bytes()), clean);
    }
    assert_eq!(json!(clean.entries()), json!([{"location": "/", "reserved": true, "policy": "terms.json"}]));
}

#[test]
fn size_counts_the_text_and_only_wildcards_make_cost_depend_on_the_path() {
    let file = |location: &str| TdmRep::parse(RESERVED.replace('/', location).as_bytes());
    assert_eq!(file("/1234").size() - file("/").size(), 4);
    assert_eq!(file("/a").cost(10), file("/a").cost(10_000));
    assert!(file("/*a").cost(10_000) > 10_000);
}

#[test]
fn the_header_overrides_the_file_and_the_meta_tag_overrides_both() {
    for (in_header, in_meta, expected) in [
        ("", "", Some(StatementSource::Tdmrep)),
        ("0", "", None),
        ("1", "yes", Some(StatementSource::TdmHeader)),
        ("1", "0", None),
        ("0", " 1 ", Some(StatementSource::Meta)),
    ] {
        let html = &format!("<meta name=TDM-Reservation content='{in_meta}'>");
        let visit = Visit { tdmrep: RESERVED, headers: &[("TDM-Reservation", in_header)], html, ..VISIT };
        let reply = visit.read();
        assert_eq!(reply.restrictions.first().map(|restriction| restriction.source), expected);
        assert_eq!(reply.tdm_reservation, Some(expected.is_some()));
        assert_eq!(visit.stances(), if expected.is_some() { "nn?" } else { "???" });
    }
}

#[test]
fn within_one_source_a_reservation_wins_and_an_unreadable_one_is_listed() {
    assert_eq!(header("tdm-reservation", "0\n1\n0").tdm_reservation, Some(true));
    assert_eq!(ignored(&header("tdm-reservation", "true")), ["tdm-reservation: true"]);
}

#[test]
fn the_latest_policy_is_reported_unless_nothing_is_reserved() {
    let visit = Visit { tdmrep: RESERVED, headers: &[("tdm-reservation", "1")], ..VISIT };
    assert_eq!(visit.read().tdm_policy.unwrap(), "https://example.com/.well-known/terms.json");
    let visit = Visit { headers: &[("tdm-policy", "https://example.org/header")], ..visit };
    assert_eq!(visit.read().tdm_policy.unwrap(), "https://example.org/header");
    let html = "<meta name=tdm-policy content=/meta>";
    assert_eq!(Visit { html, ..visit }.read().tdm_policy.unwrap(), "https://example.com/meta");
    assert_eq!(Visit { html: "<meta name=tdm-reservation content=0>", ..visit }.read().tdm_policy, None);
}
