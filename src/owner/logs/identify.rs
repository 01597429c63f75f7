//! The crawler behind a User-Agent header.

use crate::formats::robots::{Agent, AgentError, Robots};
use crate::owner::directory;

/// The crawler that a header names, with its documented fallback.
pub(super) fn identify(header: &str, robots: &Robots) -> Option<Agent> {
    let agent = match Agent::from_header(header) {
        // Servers log a missing header as a hyphen.
        Ok(agent) if agent.name() == "-" => return None,
        Ok(agent) if directory::find(agent.name()).is_some() || robots.for_agent(&agent).name() != "*" => agent,
        // `Yahoo! Slurp` obeys `Slurp`, and `trovitBot 1.0` obeys `trovitBot`.
        Ok(agent) => match agent.name().split(' ').find_map(directory::find) {
            Some(crawler) => Agent::parse(&crawler.token).ok()?,
            None => agent,
        },
        Err(AgentError::Browser) => Agent::parse(header.split([' ', ';', ',', '(', ')']).find(is_crawler)?).ok()?,
        Err(_) => return None,
    };
    let fallback = directory::find(agent.name()).and_then(|crawler| crawler.fallback.as_ref());
    agent.with_fallbacks(fallback).ok()
}

/// Whether a word of a browser's header is a crawler's signature. Without a version it must be a known one, because
/// phones have names like `CUBOT`.
fn is_crawler(word: &&str) -> bool {
    let (name, version) = word.split_once('/').unwrap_or((word, ""));
    let ends_in =
        |end: &str| name.get(name.len().saturating_sub(end.len())..).is_some_and(|at| at.eq_ignore_ascii_case(end));
    ["bot", "spider", "crawler"].into_iter().any(ends_in) && (!version.is_empty() || directory::find(name).is_some())
}
