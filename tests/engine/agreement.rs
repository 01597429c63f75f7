//! The indexed matcher against a plain one.

use proptest::prelude::*;
use robotsd::formats::robots::{Agent, Directive, Robots};
use robotsd::formats::url::Target;

use crate::seeded;

fn glob(pattern: &[u8], path: &[u8], in_query: bool) -> bool {
    match pattern {
        [] => true,
        [b'$'] => path.is_empty(),
        [b'*', rest @ ..] => (0..=path.len()).any(|skip| glob(rest, &path[skip..], in_query)),
        [byte, rest @ ..] => {
            let escaped = format!("%{byte:02X}");
            let after = match path.strip_prefix(&[*byte]) {
                None if in_query && b"/:".contains(byte) => path.strip_prefix(escaped.as_bytes()),
                after => after,
            };
            after.is_some_and(|after| glob(rest, after, in_query || *byte == b'?'))
        }
    }
}

type Group = (&'static str, Vec<(bool, String)>);

/// The verdict and the deciding line.
fn plain(groups: &[Group], agent: &str, path: &str) -> (bool, Option<u32>) {
    let name = if groups.iter().any(|(name, _)| *name == agent) { agent } else { "*" };
    let (mut line, mut best) = (0, None);
    for (group, rules) in groups {
        line += 1;
        for (allow, pattern) in rules {
            line += 1;
            if *group == name && glob(pattern.as_bytes(), path.as_bytes(), false) {
                best = best.max(Some((pattern.len(), *allow, std::cmp::Reverse(line))));
            }
        }
    }
    best.map_or((true, None), |(_, allow, line)| (allow, Some(line.0)))
}

fn text(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

const LONG: &str = "0123456789/0123456789/0123456789";

fn pattern() -> impl Strategy<Value = String> {
    let body = text(&["a", "b", "/", "*", "shop", "aaaa", "x.php", LONG], 5);
    let query = prop::option::weighted(0.2, text(&["a", "/", ":", "*", "to="], 4));
    (prop::sample::select(&["/", "/", "/*", "*"][..]), body, query, prop::bool::weighted(0.2)).prop_map(
        |(start, body, query, anchored)| {
            let query = query.map(|query| format!("?{query}")).unwrap_or_default();
            format!("{start}{body}{query}{}", if anchored { "$" } else { "" })
        },
    )
}

fn path() -> impl Strategy<Value = String> {
    let query = prop::option::of(text(&["a", "/", ":", "%2F", "%3A", "to="], 4));
    (text(&["a", "b", "/", "shop", "aaaa", "x.php", LONG], 8), query)
        .prop_map(|(path, query)| format!("/{path}{}", query.map(|query| format!("?{query}")).unwrap_or_default()))
}

fn groups() -> impl Strategy<Value = Vec<Group>> {
    let rules = prop::collection::vec((any::<bool>(), pattern()), 1..60);
    prop::collection::vec((prop::sample::select(&["*", "abot", "bbot"][..]), rules), 1..4)
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn the_fast_matcher_agrees_with_the_plain_one(groups in groups(), paths in prop::collection::vec(path(), 30)) {
        let mut file = String::new();
        for (name, rules) in &groups {
            file += &format!("User-agent: {name}\n");
            for (allow, pattern) in rules {
                file += &format!("{}: {pattern}\n", if *allow { "Allow" } else { "Disallow" });
            }
        }
        let robots = Robots::parse(file.as_bytes());
        let agent = Agent::parse("abot").unwrap();
        for path in paths {
            let url = format!("https://example.com{path}");
            let ruling = robots.for_agent(&agent).check(&Target::parse(&url).unwrap());
            let fast = (ruling.allowed(), ruling.rule().map(|rule| rule.line));
            prop_assert_eq!(fast, plain(&groups, "abot", &path), "{} in\n{}", path, file);
        }
    }

    /// Keys in upper case miss the parser's short cuts for the usual spellings.
    #[test]
    fn the_short_cuts_read_a_line_as_the_general_path_does(
        lines in prop::collection::vec((
            prop::sample::select(&["Disallow:", "Allow:", "User-agent:", "User-Agent:", "Sitemap:"][..]),
            text(&[" /", " /", "/", "a", " ", "*", "$", "?", "%7e", "é", ":", "#", "<br>", "\u{a0}", "\r", LONG], 5),
        ), 0..40),
    ) {
        let read = |spell: fn(&str) -> String| {
            let file: String = lines.iter().map(|(key, value)| format!("{}{value}\n", spell(key))).collect();
            format!("{:?}", Robots::parse(file.as_bytes()).groups())
        };
        prop_assert_eq!(read(str::to_owned), read(str::to_uppercase));
    }

    #[test]
    fn no_bytes_make_parsing_or_matching_fail(
        pieces in prop::collection::vec(prop_oneof![
            prop::sample::select(&[
                "\nUser-agent:", "\nDisallow:", "\rAllow ", "\nRequest-rate:1/", "\nVisit-time:", "\nCrawl-delay:",
                "*", "$", "?", "%2f", "%", "/", "<br>", "</", ">", "#", "http://", "\u{a0}", "é", "09", "-", " ",
            ][..]).prop_map(|piece| piece.as_bytes().to_vec()),
            prop::collection::vec(any::<u8>(), 0..3),
        ], 0..200),
    ) {
        let robots = Robots::parse(&pieces.concat());
        let rules = robots.for_name("*");
        let ruling = rules.check(&Target::parse("http://example.com/?%2F*$").unwrap());
        let deciding = ruling.rule();
        prop_assert_eq!(ruling.allowed(), deciding.as_ref().is_none_or(|rule| rule.directive == Directive::Allow));
        prop_assert!(deciding.is_none_or(|deciding| rules.rules().any(|rule| rule == deciding)));
        prop_assert!(rules.delay(Default::default()).unwrap_or(0) >= 0);
        prop_assert!(rules.visit_opens_in(Default::default()) >= 0);
        prop_assert!(robots.groups().iter().flat_map(|group| &group.rules).all(|rule| rule.pattern.is_ascii()));
    }
}

#[test]
fn a_rule_matches_an_escaped_slash_in_the_query_whether_or_not_its_group_is_indexed() {
    let target = Target::parse("http://a.example/?%2Fab?/").unwrap();
    for other_rules in [0, 20] {
        let file = format!("User-agent: *\nDisallow: /*/ab?/\n{}", "Disallow: /other\n".repeat(other_rules));
        let robots = Robots::parse(file.as_bytes());
        assert!(!robots.for_agent(&Agent::parse("OwlBot").unwrap()).check(&target).allowed(), "{other_rules}");
    }
}
