//! The directory of crawlers.

use robotsd::formats::robots::{Agent, Robots};
use robotsd::owner::directory::{Category, find, search};

#[test]
fn every_token_is_read_back_as_itself_and_can_be_found() {
    let crawlers = search(None, None);
    assert!(crawlers.len() >= 300);
    for crawler in crawlers {
        let robots = Robots::parse(format!("User-agent: {}\nDisallow: /\n", crawler.token).as_bytes());
        assert_eq!(robots.groups()[0].agents, [crawler.token.as_str()]);
        assert_eq!(robots.for_agent(&Agent::parse(&crawler.token).unwrap()).name(), crawler.token.to_lowercase());
        assert_eq!(find(&crawler.token.to_uppercase()), Some(crawler));
        assert!(crawler.fallback.iter().all(|fallback| find(fallback).is_some()), "{crawler:?}");
    }
}

#[test]
fn a_search_matches_tokens_and_operators_within_a_category() {
    let found = search(Some(" openAI "), Some(Category::AiTraining));
    assert_eq!(found.iter().map(|crawler| &crawler.token).collect::<Vec<_>>(), ["GPTBot"]);
    assert_eq!(search(Some("googlebot-im"), None)[0].fallback.as_deref(), Some("Googlebot"));
    assert!(search(Some("no such crawler"), None).is_empty());
}

#[test]
fn search_engines_are_in_no_ai_category() {
    for token in ["Googlebot", "bingbot", "Applebot", "DuckDuckBot", "YandexBot", "Baiduspider"] {
        assert_eq!(find(token).unwrap().category, Category::SearchEngine, "{token}");
    }
}
