//! The generator.

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use robotsd::formats::robots::{Directive, Pattern};
use robotsd::formats::url::Target;
use robotsd::owner::directory::{self, Category};
use robotsd::owner::generate::{GroupSpec, Spec, SpecError, generate};
use robotsd::owner::lint::lint;
use serde_json::{Value, json};

use crate::{allows, delay};

fn from_json(spec: Value) -> Result<String, SpecError> {
    generate(&serde_json::from_value(spec).unwrap())
}

#[test]
fn an_agent_given_only_a_delay_keeps_the_general_rules_and_preferences() {
    let file = from_json(json!({
        "groups": [{"agents": ["SlowBot"], "crawl_delay_ms": 1500}, {"agents": ["*"], "disallow": ["/my files"]}],
        "usage": {"train_ai": "deny", "ai_use": "deny", "search": "allow"},
        "sitemaps": ["https://example.com/sitemap.xml"],
    }));
    let shared = "Content-Usage: train-ai=n, ai-use=n, search=y\n\
        Content-Signal: ai-train=no, ai-input=no, search=yes\nDisallow: /my%20files\n";
    let sitemap = "Sitemap: https://example.com/sitemap.xml\n";
    assert_eq!(
        file.unwrap(),
        format!("User-agent: SlowBot\nCrawl-delay: 1.5\n{shared}\nUser-agent: *\n{shared}\n{sitemap}")
    );
}

#[test]
fn a_spec_without_groups_allows_everything() {
    assert_eq!(from_json(json!({})).unwrap(), "User-agent: *\nDisallow:\n");
}

#[test]
fn a_preset_blocks_exactly_its_category_less_the_agents_named() {
    let file = from_json(json!({"groups": [{"agents": ["ccbot"]}], "block": ["ai_training"]})).unwrap();
    for crawler in directory::search(None, None) {
        let blocked = crawler.category == Category::AiTraining && crawler.token != "CCBot";
        assert_eq!(allows(&file, &crawler.token, "/"), !blocked, "{crawler:?}");
    }
    let every_category = directory::search(None, None).iter().map(|crawler| crawler.category).collect();
    assert_eq!(lint(generate(&Spec { block: every_category, ..Spec::default() }).unwrap().as_bytes()), []);
}

#[test]
fn a_refusal_names_the_field_and_the_cause() {
    let cases = [
        (json!({"agents": ["B"], "disallow": ["/a\nAllow: /"]}), "disallow[0]", "newline"),
        (json!({"agents": ["B"], "allow": ["/", "/a#b"]}), "allow[1]", "comment"),
        (json!({"agents": ["B"], "disallow": ["private"]}), "disallow[0]", "start with `/`"),
        (json!({"agents": ["B"], "disallow": ["/a\u{0}"]}), "disallow[0]", "control character"),
        (json!({"agents": ["B"], "disallow": ["/a<br>"]}), "disallow[0]", "tags"),
        (json!({"agents": ["B"], "disallow": ["/%%341"]}), "disallow[0]", "%25"),
        (json!({"agents": ["B"], "allow": ["/a"], "disallow": ["/a"]}), "disallow[0]", "never decides"),
        (json!({"agents": ["B"], "crawl_delay_ms": u64::MAX}), "crawl_delay_ms", "a year"),
        (json!({"agents": ["B"], "disallow": ["/a, /b"]}), "disallow[0]", "several"),
        (json!({"agents": ["B"], "disallow": ["/a,/b"]}), "disallow[0]", "several"),
        (json!({"agents": ["B"], "allow": ["/a *.pdf"]}), "allow[0]", "several"),
        (json!({"agents": ["B"], "disallow": ["/admin\\"]}), "disallow[0]", "backslash"),
        (json!({"agents": []}), "agents", "empty"),
        (json!({"agents": [" "]}), "agents[0]", "empty"),
        (json!({"agents": ["B\r"]}), "agents[0]", "newline"),
        (json!({"agents": ["B, C"]}), "agents[0]", "token"),
        (json!({"agents": ["B/1.0"]}), "agents[0]", "token"),
        (json!({"agents": ["B", "onebot"]}), "agents[1]", "groups[0].agents[0]"),
        (json!({"agents": ["OneBot Pro"]}), "agents[0]", "first word"),
    ];
    for (group, field, cause) in cases {
        let error = from_json(json!({"groups": [{"agents": ["OneBot"]}, group]})).unwrap_err();
        assert_eq!(error.field, format!("groups[1].{field}"));
        assert!(error.cause.contains(cause), "{error}");
    }
    for separator in [" ", ",", ", ", ";", ""] {
        let two = ["https://example.com/a.xml", "https://example.com/b.xml"].join(separator);
        assert!(from_json(json!({"sitemaps": [two]})).unwrap_err().cause.contains("several"));
    }
    for sitemap in ["/sitemap.xml", "https://example.com/a\nb", "ftp://example.com/a", "https://a:b@example.com/"] {
        assert_eq!(from_json(json!({"sitemaps": [sitemap]})).unwrap_err().field, "sitemaps[0]");
    }
}

#[test]
fn copies_of_the_general_rules_count_towards_the_size_limit() {
    let paths: Vec<String> = (0..10_000).map(|number| format!("/page-{number}")).collect();
    let mut groups = vec![json!({"agents": ["*"], "disallow": paths})];
    groups.extend((0..10_000).map(|number| json!({"agents": [format!("Bot{number}")], "crawl_delay_ms": 1})));
    assert!(from_json(json!({"groups": groups})).unwrap_err().cause.contains("500 KiB"));
}

const AGENTS: [&str; 6] = ["*", "Googlebot", "MJ12bot", "GPTBot", "Offline Explorer", "example.com-bot"];
const PIECES: [&str; 10] = ["a", "b", "/", "*", " x", "é", "%7E", "~", "?q=", ".pdf"];

fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&PIECES[..]), 0..4).prop_map(|pieces| format!("/{}", pieces.concat()))
}

fn spec() -> impl Strategy<Value = Spec> {
    let patterns =
        || prop::collection::vec((path(), select(&["", "", "$"][..])).prop_map(|(path, end)| path + end), 0..3);
    let group = (patterns(), patterns(), prop::option::of(0..100_000_000_u64), 1..3_usize);
    let agents = subsequence(&AGENTS[..], 0..=AGENTS.len()).prop_shuffle();
    (agents, prop::collection::vec(group, 4), subsequence(&[Category::AiTraining][..], 0..=1)).prop_map(
        |(agents, groups, block)| {
            let mut agents = agents.into_iter().map(String::from);
            let groups = groups.into_iter().map(|(allow, disallow, crawl_delay_ms, size)| GroupSpec {
                agents: agents.by_ref().take(size).collect(),
                allow,
                disallow,
                crawl_delay_ms,
            });
            Spec { groups: groups.filter(|group| !group.agents.is_empty()).collect(), block, ..Spec::default() }
        },
    )
}

/// The verdict and the delay, worked out from the spec alone.
fn asked(spec: &Spec, agent: &str, path: &str) -> (bool, Option<i64>) {
    let naming = |name: &str| spec.groups.iter().find(|group| group.agents.iter().any(|other| other == name));
    if agent == "GPTBot" && !spec.block.is_empty() && naming(agent).is_none() {
        return (false, None);
    }
    let Some(own) = naming(agent).or(naming("*")) else { return (true, None) };
    let is_only_delay = own.crawl_delay_ms.is_some() && own.allow.is_empty() && own.disallow.is_empty();
    let rules = naming("*").filter(|_| is_only_delay).unwrap_or(own);
    let url = format!("https://example.com{path}");
    let longest = |paths: &[String], directive| {
        let patterns = paths.iter().map(|path| Pattern::parse(path.as_bytes()).unwrap());
        patterns
            .filter(|one| one.matches(&Target::parse(&url).unwrap()))
            .map(|one| (one.as_str().len(), directive))
            .max()
    };
    let best = longest(&rules.allow, Directive::Allow).max(longest(&rules.disallow, Directive::Disallow));
    (best.is_none_or(|(_, directive)| directive == Directive::Allow), own.crawl_delay_ms.map(|delay| delay as i64))
}

proptest! {
    #![proptest_config(Config {
        cases: 400, rng_seed: RngSeed::Fixed(9309), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn the_output_lints_clean_and_means_what_was_asked(spec in spec(), paths in prop::collection::vec(path(), 6)) {
        let outcome = generate(&spec);
        // Rules that contradict each other are the only refusal that these specs can earn.
        prop_assume!(!outcome.as_ref().is_err_and(|error| error.cause.contains("never decides")));
        let file = outcome.unwrap();
        prop_assert_eq!(lint(file.as_bytes()), []);
        for agent in AGENTS[1..].iter().chain(&["UnlistedBot"]) {
            for path in &paths {
                let given = (allows(&file, agent, path), delay(&file, agent));
                prop_assert_eq!(given, asked(&spec, agent, path), "{} at {} under\n{}", agent, path, file);
            }
        }
    }
}
