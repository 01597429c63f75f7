//! How two versions of a robots.txt differ in what they say to each agent. Pure.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::base::time::{DAY, HOUR, Millis, Moment};
use crate::formats::robots::timing::{Rate, Window};
use crate::formats::robots::{AgentRules, Key, Robots, Rule, first_word};
use crate::formats::url::Target;
use crate::formats::usage;

/// Many agents that share many rules make the comparison quadratic, so it stops after this much work.
const BUDGET: usize = 1 << 30;
const COST_PER_LISTED_BYTE: usize = 256;
/// How many rules a summary names.
const SUMMARY_RULES: usize = 5;

/// The differences in meaning between two files. Comments, order and spelling do not count.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    /// The agents that are told something else. `*` stands for all that neither file names.
    pub agents: Vec<AgentChange>,
    /// For a tdmrep.json: its reservations differ.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reservations_changed: bool,
    /// The files are too large to compare for every agent. They count as changed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
}

impl Comparison {
    /// Whether the files are known to say the same.
    pub fn is_empty(&self) -> bool {
        self.agents.is_empty() && !self.reservations_changed && !self.incomplete
    }
}

/// What changed for one agent.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AgentChange {
    /// The name as a file spells it.
    #[schema(example = "ExampleBot")]
    pub agent: String,
    /// The change in words.
    #[schema(example = "ExampleBot lost /shop; its delay went from 1 s to 10 s")]
    pub summary: String,
    /// Rules that only the later file gives it.
    pub added: Vec<Rule<'static>>,
    /// Rules that only the earlier file gave it.
    pub removed: Vec<Rule<'static>>,
    /// Its delay before, at noon UTC.
    pub delay_before_ms: Option<i64>,
    /// Its delay after, at noon UTC.
    pub delay_after_ms: Option<i64>,
}

/// Compares what two files say to each agent that either names.
pub fn robots(before: &Robots, after: &Robots) -> Comparison {
    let mut comparison = Comparison::default();
    let mut spent = 0;
    for name in agent_names(before, after) {
        if spent > BUDGET {
            comparison.incomplete = true;
            break;
        }
        let old = before.for_name(&name);
        let new = after.for_name(&name);
        spent += COST_PER_LISTED_BYTE * (listed_bytes(&old) + listed_bytes(&new));
        spent += 8 * (before.selection_cost() + after.selection_cost());
        comparison.agents.extend(agent_change(&name, &old, &new));
    }
    comparison
}

/// One spelling of each name in either file, and `*`, in alphabetical order.
fn agent_names(before: &Robots, after: &Robots) -> Vec<String> {
    let names = before.names().chain(after.names()).chain(["*".into()]);
    let mut by_lower_case: BTreeMap<String, String> =
        names.map(|name| (name.to_ascii_lowercase(), name.into_owned())).collect();
    // The agent `bot` obeys both `bot A` and `bot B`, and so fares unlike either.
    let mut names_by_first_word: BTreeMap<String, usize> = BTreeMap::new();
    for name in by_lower_case.keys() {
        *names_by_first_word.entry(first_word(name).to_owned()).or_default() += 1;
    }
    for (word, count) in names_by_first_word {
        if count > 1 {
            by_lower_case.entry(word.clone()).or_insert(word);
        }
    }
    by_lower_case.into_values().collect()
}

fn listed_bytes(rules: &AgentRules<'_, '_>) -> usize {
    let patterns: usize = rules.rules().map(|rule| 16 + rule.pattern.len()).sum();
    let records: usize = rules.records().map(|record| 16 + record.value.len()).sum();
    patterns + records
}

fn agent_change(agent: &str, old: &AgentRules<'_, '_>, new: &AgentRules<'_, '_>) -> Option<AgentChange> {
    let added = only_in(new, old);
    let removed = only_in(old, new);
    let noon = Moment(DAY + 12 * HOUR);
    let delay_before_ms = old.delay(noon);
    let delay_after_ms = new.delay(noon);
    let effects = added.iter().chain(&removed).take(4 * SUMMARY_RULES).filter_map(|rule| effect(rule, old, new));
    let mut parts: Vec<String> = effects.take(SUMMARY_RULES).collect();
    let colon = if parts.is_empty() { ":" } else { "" };
    if let more @ 1.. = added.len() + removed.len() - parts.len() {
        let other = if parts.is_empty() { "" } else { " other" };
        parts.push(format!("{more}{other} {} changed", if more == 1 { "rule" } else { "rules" }));
    }
    if delay_before_ms != delay_after_ms {
        parts.push(format!("its delay went from {} to {}", seconds(delay_before_ms), seconds(delay_after_ms)));
    }
    if hours(old) != hours(new) {
        parts.push("its visit times or timed rates changed".into());
    }
    let preferences = |rules: &AgentRules<'_, '_>| {
        usage::statements(rules.records()).map(usage::Statement::meaning).collect::<BTreeSet<_>>()
    };
    if preferences(old) != preferences(new) {
        parts.push("its usage preferences changed".into());
    }
    let summary = format!("{agent}{colon} {}", parts.join("; "));
    (!parts.is_empty()).then(|| AgentChange {
        agent: agent.into(),
        summary,
        added,
        removed,
        delay_before_ms,
        delay_after_ms,
    })
}

fn only_in(these: &AgentRules<'_, '_>, others: &AgentRules<'_, '_>) -> Vec<Rule<'static>> {
    let mut seen: foldhash::HashSet<_> = others.rules().map(|rule| Rule { line: 0, ..rule }).collect();
    these.rules().filter(|rule| seen.insert(Rule { line: 0, ..rule.clone() })).map(Rule::into_owned).collect()
}

/// Says "lost" or "gained" only where a path that the rule matches shows it.
fn effect(rule: &Rule<'_>, old: &AgentRules<'_, '_>, new: &AgentRules<'_, '_>) -> Option<String> {
    let path = rule.pattern.trim_end_matches('$').replace('*', "");
    let url = format!(
        "{}/{}",
        rule.origin.as_deref().unwrap_or("https://example.com"),
        path.strip_prefix('/').unwrap_or(&path)
    );
    let pattern = &rule.pattern[..rule.pattern.len().min(200)];
    let change = |url: &str| {
        let target = Target::parse(url).ok()?;
        match (old.check(&target).allowed(), new.check(&target).allowed()) {
            (true, false) => Some("lost"),
            (false, true) => Some("gained"),
            _ => None,
        }
    };
    if let Some(change) = change(&url) {
        return Some(format!("{change} {pattern}"));
    }
    if rule.pattern.ends_with('$') {
        return None;
    }
    // `Allow: /$` beside `Disallow: /` keeps the rule's own path as it was, and changes only the longer ones.
    change(&format!("{url}~")).map(|change| format!("{change} the paths below {pattern}"))
}

/// The windows of the day that limit an agent, each with its rate's delay if it has one.
fn hours(rules: &AgentRules<'_, '_>) -> BTreeSet<(Window, Option<Millis>)> {
    let windows = rules.records().filter_map(|record| match record.key {
        Key::VisitTime => Some((Window::parse(record.value)?, None)),
        Key::RequestRate => Rate::parse(record.value).and_then(|rate| Some((rate.window?, Some(rate.delay)))),
        _ => None,
    });
    windows.collect()
}

fn seconds(delay: Option<Millis>) -> String {
    delay.map_or("none".into(), |delay| format!("{} s", delay as f64 / 1000.0))
}
