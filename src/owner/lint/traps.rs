//! The two ways in which User-agent lines with a delay and no rule go wrong (RFC 9309 2.2.1 and 2.2.4).

use foldhash::HashSet;

use super::{Code, Entry, Findings};
use crate::base::quote::excerpt;
use crate::formats::robots::{Directive, Group, Key, Robots, Rule, names_in};

/// User-agent lines and the records below them: what an author takes to be a group.
#[derive(Default)]
struct Block<'a> {
    line: u32,
    names: Vec<&'a [u8]>,
    has_records: bool,
    has_delay: bool,
    /// An empty Disallow counts, since it ends a group like any rule.
    has_rules: bool,
}

impl Block<'_> {
    fn folded_names(&self) -> impl Iterator<Item = Vec<u8>> {
        self.names.iter().map(|name| name.to_ascii_lowercase())
    }

    fn name_outside(&self, names: &HashSet<Vec<u8>>) -> Option<String> {
        self.names.iter().find(|name| !names.contains(&name.to_ascii_lowercase())).map(excerpt)
    }
}

pub(super) fn check(entries: &[Entry<'_>], robots: &Robots, groups: &[Group<'_>], findings: &mut Findings) {
    let is_disallow = |rule: &Rule<'_>| rule.directive == Directive::Disallow;
    let general = robots.for_name("*").rules().find(is_disallow);
    let blocks = blocks(entries);
    let with_rules = blocks.iter().filter(|block| block.has_rules).flat_map(Block::folded_names);
    let provided_for: HashSet<Vec<u8>> = with_rules.chain([b"*".to_vec()]).collect();

    for (blocks, group) in blocks.split_inclusive(|block| block.has_rules).zip(groups) {
        match (group.rules.iter().find(|rule| is_disallow(rule)), &general) {
            (Some(inherited), _) => check_merge(blocks, inherited, general.is_some(), findings),
            (None, Some(lost)) => check_loss(blocks, lost, &provided_for, findings),
            (None, None) => {}
        }
    }
}

fn check_merge(blocks: &[Block<'_>], inherited: &Rule<'_>, has_general_rules: bool, findings: &mut Findings) {
    let [merged @ .., owner] = blocks else { return };
    let meant = owner.folded_names().collect();
    for block in merged {
        let Some(name) = block.name_outside(&meant) else { continue };
        let message = format!(
            "only a rule ends a group, so `{name}` merges with the group on line {} and inherits {}",
            owner.line,
            quote(inherited)
        );
        let fix = match has_general_rules && name != "*" {
            true => "end this group with a copy of the `*` rules, or with an empty `Disallow:` to allow everything",
            false => "end this group with an empty `Disallow:`",
        };
        findings.add(block.line, Code::GroupsMerge, message, fix);
    }
}

fn check_loss(blocks: &[Block<'_>], lost: &Rule<'_>, provided_for: &HashSet<Vec<u8>>, findings: &mut Findings) {
    for block in blocks.iter().filter(|block| block.has_delay) {
        let Some(name) = block.name_outside(provided_for) else { continue };
        findings.add(
            block.line,
            Code::DelayDropsRules,
            format!("`{name}` is given only a delay, so it stops obeying the `*` rules, such as {}", quote(lost)),
            "copy the `*` rules into this group, or add an empty `Disallow:` to allow everything",
        );
    }
}

fn quote(disallow: &Rule<'_>) -> String {
    format!("`Disallow: {}` on line {}", excerpt(&*disallow.pattern), disallow.line)
}

fn blocks<'a>(entries: &[Entry<'a>]) -> Vec<Block<'a>> {
    let mut blocks: Vec<Block<'a>> = Vec::new();
    for (line, field) in entries {
        if field.key == Key::UserAgent && blocks.last().is_none_or(|block| block.has_records) {
            blocks.push(Block { line: *line, ..Block::default() });
        }
        let Some(block) = blocks.last_mut() else { continue };
        block.has_records = field.key != Key::UserAgent;
        match field.key {
            Key::UserAgent => block.names.extend(names_in(field.value)),
            Key::Allow | Key::Disallow => block.has_rules = true,
            Key::CrawlDelay | Key::RequestRate | Key::VisitTime => block.has_delay = true,
            _ => {}
        }
    }
    blocks
}
