//! Rules that never decide, because a rule that ranks higher matches every URL that they match (RFC 9309 2.2.2).
//!
//! Such a rule is at least as long, so in practice it is the same pattern, but for a `*` or `$` that changes
//! nothing. Rules are therefore hashed by their shortest spelling, which keeps the work linear.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{Code, Findings, NumberedField};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::Field;
use crate::formats::robots::{Directive, Group, Rule};

pub(super) fn check(fields: &[NumberedField<'_>], groups: &[Group<'_>], findings: &mut Findings) {
    // Groups for the same agents are read as one, as when a CDN puts its own `*` group above the site's.
    let mut merged: HashMap<BTreeSet<String>, Vec<&Rule<'_>>> = HashMap::default();
    for group in groups {
        let agents = group.agents.iter().map(|name| name.to_ascii_lowercase()).collect();
        merged.entry(agents).or_default().extend(&group.rules);
    }
    let mut pairs: Vec<_> = merged.values().flat_map(|rules| shadowed(rules)).collect();
    pairs.sort_by_key(|(loser, _)| loser.line);
    // Found once for each rule, since a long one may outrank all others.
    let plain = merged.values().flatten().filter(|rule| field(fields, rule).value == rule.pattern.as_bytes());
    let plain: HashSet<u32> = plain.map(|rule| rule.line).collect();
    for (loser, winner) in pairs {
        report(fields, loser, winner, plain.contains(&loser.line) && plain.contains(&winner.line), findings);
    }

    for rule in groups.iter().flat_map(|group| &group.rules) {
        if rule.directive == Directive::Disallow && matches!(&*rule.pattern, "/robots.txt" | "/robots.txt$") {
            findings.add(rule.line, Code::OverriddenRule, "/robots.txt itself is always allowed", "remove the rule");
        }
    }
}

/// Each rule that never decides, and the one that does in its place.
fn shadowed<'r, 'f>(rules: &[&'r Rule<'f>]) -> Vec<(&'r Rule<'f>, &'r Rule<'f>)> {
    let stems: Vec<String> = rules.iter().map(|rule| shortest_spelling(&rule.pattern)).collect();
    let mut best: HashMap<(Option<&str>, &str), &Rule<'_>> = HashMap::default();
    for (&rule, stem) in rules.iter().zip(&stems) {
        let kept = best.entry((rule.origin.as_deref(), stem)).or_insert(rule);
        *kept = std::cmp::max_by_key(*kept, rule, |rule| rule.rank());
    }
    let with_winner = rules.iter().zip(&stems).filter_map(|(&rule, stem)| {
        let covering =
            [stem.as_str(), stem.trim_end_matches('$')].map(|stem| best.get(&(rule.origin.as_deref(), stem)));
        Some((rule, *covering.into_iter().flatten().max_by_key(|rule| rule.rank())?))
    });
    with_winner.filter(|(rule, winner)| rule.line != winner.line).collect()
}

/// The shortest pattern that matches the same URLs.
fn shortest_spelling(pattern: &str) -> String {
    let mut characters: Vec<char> =
        pattern.strip_suffix("*$").unwrap_or(pattern).trim_end_matches('*').chars().collect();
    characters.dedup_by(|next, last| (*last, *next) == ('*', '*'));
    if characters.is_empty() { "/".to_owned() } else { characters.into_iter().collect() }
}

fn field<'f>(fields: &[NumberedField<'f>], rule: &Rule<'_>) -> Field<'f> {
    fields[fields.partition_point(|numbered| numbered.line < rule.line)].field
}

/// `are_plain` says that both are written as they are compared.
fn report(fields: &[NumberedField<'_>], loser: &Rule<'_>, winner: &Rule<'_>, are_plain: bool, findings: &mut Findings) {
    let field = |rule: &Rule<'_>| field(fields, rule);
    let quote = |rule: &Rule<'_>| format!("`{}: {}`", field(rule).key.name(), excerpt(field(rule).value));
    let message =
        |why: &str| format!("{} never decides: {} on line {} {why}", quote(loser), quote(winner), winner.line);
    if loser.directive != winner.directive {
        let is_longer = winner.pattern.len() > loser.pattern.len();
        let why = if is_longer { "is longer, and the longest match wins" } else { "is as long, and Allow wins a tie" };
        findings.add(loser.line, Code::OverriddenRule, message(why), "remove the one that is not meant");
    } else if field(loser).value == field(winner).value || are_plain {
        // A second spelling of a path is not redundant: it serves the crawlers that compare paths as written.
        findings.add(loser.line, Code::RedundantRule, message("already covers its URLs"), "remove it");
    }
}
