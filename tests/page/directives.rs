//! The robots meta tag, `X-Robots-Tag` and `Robots-Tag`.

use proptest::prelude::*;
use robotsd::formats::page::Directives;
use serde_json::{Value, json};

use crate::{VISIT, Visit, header, html, ignored, meta, seeded};

/// The fields that differ from those of a silent page, without the explanations.
fn effect(directives: &Directives) -> Value {
    let (mut reply, silent) = (json!(directives), json!(html("")));
    let is_effect = |key: &str| !matches!(key, "restrictions" | "ignored");
    reply.as_object_mut().unwrap().retain(|key, value| is_effect(key) && silent[key] != *value);
    reply
}

#[test]
fn a_silent_page_allows_everything_and_states_no_usage() {
    let expected = json!({
        "index": true, "follow": true, "snippet": true, "archive": true, "cache": true, "translate": true,
        "image_index": true, "image_ai": true,
        "usage": {"train_ai": "unknown", "ai_use": "unknown", "search": "unknown"},
    });
    assert_eq!(json!(html("<title>Hello</title>")), expected);
}

#[test]
fn each_directive_has_the_same_effect_in_a_meta_tag_and_a_header_in_any_case() {
    let no_snippet = json!({"snippet": false, "max_snippet": 0, "max_video_preview": 0});
    let reserved = json!({"train_ai": "deny", "ai_use": "deny", "search": "unknown"});
    for (list, expected) in [
        ("all, index, follow, nositelinkssearchbox", json!({})),
        ("noindex", json!({"index": false})),
        ("nofollow", json!({"follow": false})),
        ("none", json!({"index": false, "follow": false})),
        ("noindex, all, index", json!({"index": false})),
        ("nosnippet", no_snippet.clone()),
        ("max-snippet:0", no_snippet.clone()),
        ("max-snippet:50, nosnippet", no_snippet),
        ("max-snippet:90, max-snippet: 40, max-snippet:-1", json!({"max_snippet": 40})),
        ("max-snippet:-1, max-video-preview:-1", json!({})),
        ("max-image-preview:large", json!({"max_image_preview": "large"})),
        ("max-image-preview:standard max-image-preview:large", json!({"max_image_preview": "standard"})),
        ("max-image-preview : none, max-image-preview=standard", json!({"max_image_preview": "none"})),
        ("max-video-preview:0", json!({"max_video_preview": 0})),
        ("max-video-preview:12", json!({"max_video_preview": 12})),
        ("noimageindex", json!({"image_index": false})),
        ("notranslate", json!({"translate": false})),
        ("indexifembedded", json!({})),
        ("indexifembedded noindex", json!({"index": false, "index_if_embedded": true})),
        ("noarchive", json!({"archive": false})),
        ("nocache", json!({"cache": false})),
        ("noimageai", json!({"image_ai": false})),
        ("noai", json!({"image_ai": false, "usage": reserved})),
        (",noarchive;\tnocache\u{a0}nofollow,,", json!({"archive": false, "cache": false, "follow": false})),
    ] {
        for reply in [meta(list), meta(&list.to_uppercase()), header("x-ROBOTS-tag", list)] {
            assert_eq!(effect(&reply), expected, "{list}");
            assert_eq!(reply.ignored, [], "{list}");
        }
    }
}

#[test]
fn an_unreadable_directive_is_listed_and_spoils_no_other() {
    let reply = meta("noodp, max-snippet:many, max-video-preview:-2, max-image-preview:, max-snippet: nofollow, noodp");
    assert_eq!(effect(&reply), json!({"follow": false}));
    assert_eq!(
        ignored(&reply),
        ["noodp", "max-snippet:many", "max-video-preview:-2", "max-image-preview:", "max-snippet:"]
    );
}

#[test]
fn the_reply_stays_small_however_much_the_page_says() {
    let list: String = (1..500).map(|count| format!("max-snippet:{count} {count}{} ", "é".repeat(80))).collect();
    let reply = meta(&list);
    assert_eq!((reply.ignored.len(), reply.restrictions.len()), (20, 1));
    assert!(reply.ignored.iter().all(|ignored| (99..=100).contains(&ignored.text.len())));
}

#[test]
fn restrictions_for_everyone_the_agent_and_its_fallbacks_add_up_and_name_their_source() {
    let html = "<meta name=robots content='index, max-snippet:80, max-image-preview:large'>
        <meta name=' ACMEBOT ' content=noindex><meta name=acmebot-news content='noarchive, nonsense'>";
    let headers = &[("X-Robots-Tag", "Acme: max-snippet:20"), ("Robots-Tag", "*;nofollow")];
    let reply = Visit { html, headers, ..VISIT }.read();
    assert_eq!(
        json!(reply.restrictions),
        json!([
            {"directive": "max-snippet", "value": "20", "source": "x_robots_tag", "agent": "acme"},
            {"directive": "nofollow", "source": "robots_tag"},
            {"directive": "max-snippet", "value": "80", "source": "meta"},
            {"directive": "noindex", "source": "meta", "agent": "acmebot"},
        ])
    );
    assert_eq!((reply.max_snippet, reply.archive, reply.ignored.len()), (Some(20), true, 0));
}

#[test]
fn a_name_in_a_header_scopes_what_follows_up_to_the_next_name() {
    for (line, index, follow) in [
        ("acmebot: noindex, nofollow", false, false),
        ("otherbot: noindex, nofollow", true, true),
        ("nofollow, otherbot: noindex", true, false),
        ("otherbot: noindex, AcmeBot:nofollow", true, false),
        ("acmebot : noindex otherbot: nofollow", false, true),
        ("otherbot: noindex, *: nofollow", true, false),
        ("acmebot/2.1: noindex", false, true),
        ("acmebot2: noindex", true, true),
        ("max-snippet: 5, noindex", false, true),
        ("otherbot: max-snippet: 5, noindex", true, true),
        ("otherbot: unavailable_after: 2020-01-01 10:00, acmebot: nofollow", true, false),
        ("unavailable_after: 2030-01-01, 360spider: noindex", true, true),
        ("unavailable_after: some day at 12:30, nofollow", true, false),
    ] {
        let reply = header("X-Robots-Tag", line);
        assert_eq!((reply.index, reply.follow), (index, follow), "{line}");
    }
}

#[test]
fn a_scope_ends_with_its_header_line() {
    let headers = &[("X-Robots-Tag", "otherbot: nofollow"), ("X-Robots-Tag", "noindex")];
    assert_eq!(effect(&Visit { headers, ..VISIT }.read()), json!({"index": false}));
    assert_eq!(effect(&header("X-Robots-Tag", "otherbot: nofollow\nnoindex")), json!({"index": false}));
}

#[test]
fn an_agent_whose_name_has_a_blank_can_be_addressed() {
    let visit = Visit { headers: &[("X-Robots-Tag", "Deep Reader: noindex")], ..VISIT };
    assert!(!Visit { agent: "Deep Reader", ..visit }.read().index);
    assert!(visit.read().index);
}

#[test]
fn robots_tag_gives_the_union_of_the_members_for_everyone_and_the_agent() {
    let reply = header("Robots-Tag", "*;nosnippet, AcmeBot;noindex;nofollow=?0;later, OtherBot;noarchive");
    assert_eq!((reply.snippet, reply.index, reply.follow, reply.archive), (false, false, true, true));
    assert_eq!(ignored(&reply), ["later"]);
}

#[test]
fn robots_tag_in_its_superseded_syntax_is_listed_as_ignored() {
    for line in ["*=nosnippet; AcmeBot=noindex;", "noindex"] {
        let reply = header("Robots-Tag", line);
        assert_eq!((effect(&reply), ignored(&reply)), (json!({}), vec![line]));
    }
}

#[test]
fn robots_tag_over_the_limit_keeps_its_complete_members() {
    let filler = |members: usize| "OtherBot;noindex, ".repeat(members);
    let reply = header("Robots-Tag", &format!("{}*;noindex, {}*;nofollow", filler(500), filler(4000)));
    assert_eq!((effect(&reply), reply.ignored.len()), (json!({"index": false}), 1));
}

#[test]
fn revisit_after_is_given_in_days() {
    let revisit = |content: &str| html(&format!("<meta name=Revisit-After content='{content}'>"));
    for (content, days) in [("10 days", 10), ("1 Day", 1), ("3", 3), ("2weeks", 14), ("1 month", 30), ("1 YEAR", 365)] {
        assert_eq!(revisit(content).revisit_after_days, Some(days), "{content}");
    }
    for content in ["often", "-1 days", "5 s", "4000000000 years"] {
        let reply = revisit(content);
        assert_eq!(reply.revisit_after_days, None);
        assert_eq!(ignored(&reply), [format!("revisit-after: {content}")]);
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_litter_hides_a_later_directive_in_a_meta_tag(
        litter in "(unavailable_after|max-snippet|max-image-preview|Mar|GMT|T|[0-9]{1,4}|[-+:=,;./ é\u{a0}]){0,12}"
    ) {
        let list = format!("{litter}, noindex");
        prop_assert!(meta(&list).restrictions.iter().any(|restriction| restriction.directive == "noindex"));
    }
}
