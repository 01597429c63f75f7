//! RSL links.

use robotsd::formats::usage;
use serde_json::json;

use crate::{VISIT, Visit, header, html};

#[test]
fn the_licences_of_the_agents_group_replace_the_global_ones() {
    let robots = "License: https://example.com/all\nLicense: https://example.com/all\nLicense: /relative\n
        User-agent: *\nLicense: https://example.com/star\nDisallow: /a\n
        User-agent: AcmeBot\nLicense: https://example.com/one\nLicense: https://example.com/two\nDisallow: /b\n
        User-agent: PlainBot\nLicense: javascript:alert(1)\nDisallow: /c";
    for (agent, expected) in [("AcmeBot", &["one", "two"][..]), ("OtherBot", &["star"]), ("PlainBot", &["all"])] {
        let found = Visit { robots, agent, ..VISIT }
            .with(|agent, _, robots, _| usage::licenses(robots, &robots.for_agent(agent)));
        let names: Vec<&str> = found.iter().map(|url| url.trim_start_matches("https://example.com/")).collect();
        assert_eq!(names, expected);
    }
}

#[test]
fn every_source_is_reported_with_absolute_urls_and_changes_no_usage() {
    let visit = Visit {
        robots: "License: https://example.com/site.xml",
        headers: &[("Link", r#"<page.xml>; rel="license"; type="application/rsl+xml""#)],
        html: "<script type=application/rsl+xml><rsl/></script><base target=_top><base href=/terms/><base href=/late/>
            <link type='Application/RSL+xml; charset=utf-8' href=a.xml rel='alternate LICENSE'>",
        ..VISIT
    };
    assert_eq!(
        json!(visit.read().licenses),
        json!([
            {"url": "https://example.com/site.xml", "source": "robots_txt"},
            {"url": "https://example.com/news/page.xml", "source": "link_header"},
            {"url": "https://example.com/terms/a.xml", "source": "link_element"},
            {"source": "inline"},
        ])
    );
    assert_eq!(visit.stances(), "???");
}

#[test]
fn a_link_header_is_split_only_outside_quotes_and_brackets() {
    let value = r#"</a>; title="\", </b>; rel=license; type=application/rsl+xml, "; rel=next,
        </c,d;e>; title="; rel=next"; REL=license; type="application/rsl+xml", </f>; rel=license"#;
    let licenses = header("link", &value.replace('\n', "")).licenses;
    assert_eq!(json!(licenses), json!([{"url": "https://example.com/c,d;e", "source": "link_header"}]));
}

#[test]
fn other_links_are_not_rsl_licences() {
    let markup = "<link rel=license href=/cc-by><link rel=alternate type=application/rsl+xml href=/a>
        <link rel=license type=application/rsl+xml href='javascript:alert(1)'><link rel=license type=application/rsl+xml>";
    assert_eq!(html(markup).licenses, []);
}

#[test]
fn a_source_gives_at_most_sixteen_distinct_licences() {
    let link = |number: u32| format!("<link rel=license type=application/rsl+xml href=/{}>", number / 2);
    let licenses = html(&(0..100).map(link).collect::<String>()).licenses;
    assert_eq!((licenses.len(), licenses[15].url.as_deref()), (16, Some("https://example.com/15")));
}
