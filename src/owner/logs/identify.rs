//! The crawler behind a User-Agent header.

use crate::formats::robots::{Agent, AgentError, Robots};
use crate::owner::directory;

/// Real headers are far shorter.
const MAX_SEARCHED_BYTES: usize = 1024;

/// Crawlers of the directory whose operators also ship a browser or an app that adds the same name to its header.
const ALSO_APPS: &str = "Asana Bluesky Cursor Daum Fluid Goodreads Grammarly Hatena Instapaper Mastodon Notion Silk \
    Sogou Sonic Trae Tumblr upday Viber WhatsApp Yandex";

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
        Err(AgentError::Browser) => Agent::parse(signature_in_browser_header(header)?).ok()?,
        Err(_) => return None,
    };
    let fallback = directory::find(agent.name()).and_then(|crawler| crawler.fallback.as_ref());
    agent.with_fallbacks(fallback).ok()
}

/// The name of a crawler that signs within a browser's header, such as `… Firefox/120.0 (FlipboardProxy/1.2)`.
fn signature_in_browser_header(header: &str) -> Option<&str> {
    let header = &header[..header.floor_char_boundary(MAX_SEARCHED_BYTES)];
    // The first parentheses name the device, and a phone may be called anything, even `CUBOT`.
    let (device, products) = header.split_once(')').unwrap_or(("", header));
    let has_link = ["http://", "https://", "www.", "@"].iter().any(|mark| header.contains(mark));
    let is_known = |product: &&str| {
        let name = name_of(product);
        let is_app = header.contains(" Electron/") || ALSO_APPS.split(' ').any(|app| app.eq_ignore_ascii_case(name));
        directory::find(name).is_some() && (has_link || !is_app)
    };
    let is_named_like_crawler = |product: &&str| {
        let name = name_of(product).to_ascii_lowercase();
        ["bot", "spider", "crawler"].iter().any(|end| name.ends_with(end))
            && (product.contains('/') || is_known(product))
    };
    let signature = candidates(header).find(is_named_like_crawler).or_else(|| candidates(products).find(is_known));
    signature.or_else(|| candidates(device).filter(|_| has_link).find(is_known)).map(name_of)
}

/// The runs of up to four words between punctuation, the longest first, since a name may be `Yahoo Link Preview`.
fn candidates(text: &str) -> impl Iterator<Item = &str> {
    text.split([';', ',', '(', ')', '[', ']']).flat_map(|part| {
        let word_starts = std::iter::once(0).chain(part.match_indices(' ').map(|(blank, _)| blank + 1));
        word_starts.flat_map(move |start| {
            let rest = &part[start..];
            let word_ends = rest.match_indices(' ').map(|(blank, _)| blank).chain([rest.len()]);
            let runs: Vec<&str> = word_ends.take(4).map(|end| &rest[..end]).collect();
            runs.into_iter().rev().filter(|run| !run.contains(' ') || directory::find(name_of(run)).is_some())
        })
    })
}

fn name_of(product: &str) -> &str {
    product.split('/').next().unwrap_or(product)
}
