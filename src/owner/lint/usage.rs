//! Content-Usage and Content-Signal lines whose refusal does not reach the crawlers that it is meant for.

use foldhash::HashSet;

use super::sections::Section;
use super::{Code, Findings, NumberedField};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::Field;
use crate::formats::robots::{Directive, Group, Key, Pattern, Record, Robots};
use crate::formats::usage::{Permission, Purpose, SIGNAL_LABELS, USAGE_LABELS, Usage, statements};

/// Each item is read by itself, so only so many of a line are.
const MAX_ITEMS: usize = 32;

pub(super) fn check_line(line: u32, field: &Field<'_>, in_group: bool, findings: &mut Findings) {
    let name = field.key.name();
    if let Some(item) = unread_item(field) {
        let (labels, values, example) = match field.key {
            Key::ContentUsage => (USAGE_LABELS, "`y` or `n`", "train-ai=n, search=y"),
            _ => (SIGNAL_LABELS, "`yes` or `no`", "ai-train=no, search=yes"),
        };
        let message = format!("`{name}` cannot be read at `{}`, so that states nothing", excerpt(item));
        let fix = format!("give `{}` as {values}, such as `{example}`", labels.join("`, `"));
        findings.add(line, Code::UnreadableUsage, message, fix);
    } else if !in_group {
        let message = format!(
            "no User-agent line stands above this `{name}`; robotsd gives it to `*` alone, and others may ignore it"
        );
        findings.add(
            line,
            Code::UsageOutsideGroup,
            message,
            "move it below `User-agent: *`, and into every other group",
        );
    }
}

fn read(key: Key, value: &[u8]) -> Usage {
    statements(std::iter::once(Record { line: 0, key, value }))
        .next()
        .map(|statement| statement.usage)
        .unwrap_or_default()
}

/// The first item of a statement that says less than it seems to. A label that is unknown may be another crawler's,
/// so it is passed over unless it refuses something, or nothing else on the line is read.
fn unread_item<'a>(field: &Field<'a>) -> Option<&'a [u8]> {
    let mut preferences = field.value;
    if preferences.starts_with(b"/") || preferences.starts_with(b"*") {
        // A path alone is valid: it lifts the statements about shorter paths.
        preferences = &preferences[preferences.iter().position(u8::is_ascii_whitespace)?..];
    }
    let whole = read(field.key, field.value);
    let is_unread = |item: &&[u8]| {
        let alone = read(field.key, item);
        if alone != Usage::default() {
            return Purpose::ALL
                .iter()
                .any(|&purpose| ![Permission::Unknown, whole.get(purpose)].contains(&alone.get(purpose)));
        }
        let text = String::from_utf8_lossy(item).to_lowercase();
        let (label, value) = text.split_once('=').unwrap_or((&text, ""));
        let is_known_label = USAGE_LABELS.iter().chain(&SIGNAL_LABELS).any(|known| *known == label.trim());
        is_known_label || value.trim_matches([' ', '"']).starts_with('n') || whole == Usage::default()
    };
    let items = preferences.split(|byte| matches!(byte, b',' | b';')).map(<[u8]>::trim_ascii);
    items.filter(|item| !item.is_empty()).take(MAX_ITEMS).find(is_unread)
}

/// A crawler with a group of its own does not read the statements of `*`.
pub(super) fn check_named_groups(
    sections: &[Section<'_>],
    robots: &Robots,
    groups: &[Group<'_>],
    findings: &mut Findings,
) {
    let general: Vec<_> = statements(robots.for_name("*").records()).collect();
    let is_shut_out: Vec<bool> = groups.iter().map(is_shut_out).collect();
    let mut reported_lines = HashSet::default();
    for purpose in Purpose::ALL {
        let Some(refusal) = general.iter().find(|statement| statement.usage.get(purpose) == Permission::Deny) else {
            continue;
        };
        let states_it =
            |record: &NumberedField<'_>| read(record.field.key, record.field.value).get(purpose) != Permission::Unknown;
        let stating_blocks: HashSet<usize> = sections
            .iter()
            .filter(|section| section.records.iter().any(states_it))
            .map(|section| section.block)
            .collect();
        let settled =
            sections.iter().filter(|section| stating_blocks.contains(&section.block) || is_shut_out[section.group]);
        let settled_names: HashSet<Vec<u8>> =
            settled.flat_map(Section::lower_case_names).chain([b"*".to_vec()]).collect();
        for section in sections {
            if let Some(name) = section.name_outside(&settled_names)
                && reported_lines.insert(section.line)
            {
                let message = format!(
                    "`{name}` has a group of its own, so the refusal of {} on line {} does not apply to it",
                    purpose.name(),
                    refusal.line
                );
                findings.add(
                    section.line,
                    Code::GroupDropsUsage,
                    message,
                    "copy that line into this group, or state there that the use is allowed",
                );
            }
        }
    }
}

/// Whether the group's crawlers may fetch nothing, so that they need no statement.
fn is_shut_out(group: &Group<'_>) -> bool {
    let closes_all =
        group.rules.iter().any(|rule| Pattern::parse(rule.pattern.as_bytes()).is_some_and(|path| path.matches_all()));
    closes_all && group.rules.iter().all(|rule| rule.directive == Directive::Disallow)
}
