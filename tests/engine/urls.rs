use proptest::prelude::*;
use robotsd::formats::url::{Host, Target, UrlError};

use crate::seeded;

fn judged(url: &str) -> String {
    Target::parse(url).unwrap().to_string()
}

#[test]
fn a_url_is_judged_as_a_client_would_send_it() {
    assert_eq!(judged("HTTPS://user:pw@Example.COM.:443/a/../b//c?#top"), "https://example.com/b//c?");
    assert_eq!(judged("http://a.example/100%/%%32%65/%4%31"), "http://a.example/100%/%252e/%2541");
    assert_eq!(judged("http://[::ffff:c000:201]/"), "http://192.0.2.1/");
    assert_eq!(judged("http://bücher.example:8080"), "http://xn--bcher-kva.example:8080/");
    assert_eq!(judged("http://0x7f.1/%2e%2E/%7euser/%c3%a9 é|*"), "http://127.0.0.1/~user/%C3%A9%20%C3%A9%7C%2A");
}

#[test]
fn what_cannot_be_fetched_is_refused_with_its_cause() {
    let error = |url: &str| Target::parse(url).unwrap_err();
    assert_eq!(error("example.com/a"), UrlError::NotHttp);
    assert_eq!(error("ftp://example.com/"), UrlError::NotHttp);
    assert_eq!(error(&format!("http://{}.com/", "a".repeat(64))), UrlError::Host);
    assert_eq!(error(&format!("http://{}com/", "abcdefghi.".repeat(26))), UrlError::Host);
    assert_eq!(error("http://a..b/"), UrlError::Host);
    assert_eq!(error(&format!("http://a.com/{}", "x".repeat(16 << 10))), UrlError::TooLong);
}

#[test]
fn hosts_have_parents_and_addresses_do_not() {
    let parents = |url| Host::with_parents(Target::parse(url).unwrap().host()).collect::<Vec<_>>().join(" ");
    assert_eq!(parents("http://a.b1.example2:81/"), "a.b1.example2 b1.example2 example2");
    assert_eq!(parents("http://192.0.2.1/"), "192.0.2.1");
    assert_eq!(parents("http://[2001:db8::1]:81/"), "[2001:db8::1]");
    assert_eq!(Host::domain("shop.example.co.uk"), "example.co.uk");
}

fn pieces(of: &'static [&'static str], count: std::ops::Range<usize>) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(of), count).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn the_short_cut_agrees_with_the_url_crate(
        scheme in pieces(&["http://", "https://", "http://", "https://", "HTTP://", "http:/", " http://"], 1..2),
        host in prop_oneof![
            Just("example.com".to_owned()),
            pieces(&["a", "com", ".", ".", "-", "_", "xn--", "0", "1", "0x", "A", "é", "@", "%41", "ab--"], 1..6),
            pieces(&["1.", "0.", "255.", "256.", "01.", "10."], 2..5).prop_map(|start| start + "7"),
        ],
        port in pieces(&["", "", "", "", ":80", ":443", ":8080", ":0", ":080", ":65536", ":", ":1x"], 1..2),
        path in pieces(&[
            "/", "/", "/", "/a", "b", ".", "..", "%2e", "%2E", "?", "#", "%2f", "%", "%41", "%zz", " ", "\t", "\\", "é",
            "*", "$", "'", "|", "^", "`", "{", "\"", "<", "[", "\u{7f}", "\0", "@", ":", ";", "c:",
        ], 0..7),
    ) {
        let url = format!("{scheme}{host}{port}{path}");
        prop_assert_eq!(Target::parse(&url), Target::parse_in_full(&url), "{:?}", url);
    }
}
