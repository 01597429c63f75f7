//! RSL `License` lines in robots.txt.

use crate::formats::robots::{AgentRules, Key, Record, Robots};
use crate::formats::url::web_url;

/// The licence URLs in the agent's groups or, if they have none, those above the first User-agent line.
pub fn licenses(robots: &Robots, rules: &AgentRules<'_, '_>) -> Vec<String> {
    // The records of `*` start with the global ones.
    let preamble_end = robots.preamble().last().map_or(0, |record| record.line);
    let own = urls(rules.records().filter(|record| record.line > preamble_end));
    if own.is_empty() { urls(robots.preamble()) } else { own }
}

fn urls<'a>(records: impl Iterator<Item = Record<'a>>) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    records
        .filter(|record| record.key == Key::License)
        .filter_map(|record| web_url(&record.text(), None).map(String::from))
        .filter(|url| seen.insert(url.clone()))
        .collect()
}
