//! The two ways in which User-agent lines with a delay and no rule go wrong (RFC 9309 2.2.1 and 2.2.4).

use foldhash::HashSet;

use super::sections::Section;
use super::{Code, Findings};
use crate::base::quote::excerpt;
use crate::formats::robots::{Directive, Group, Key, Robots, Rule};

pub(super) fn check(sections: &[Section<'_>], robots: &Robots, groups: &[Group<'_>], findings: &mut Findings) {
    let is_disallow = |rule: &Rule<'_>| rule.directive == Directive::Disallow;
    let general = robots.for_name("*").rules().find(is_disallow);
    // An empty Disallow counts too, since it shows that everything is meant to be allowed.
    let with_rules = sections
        .iter()
        .filter(|section| section.has_any(&[Key::Allow, Key::Disallow]))
        .flat_map(Section::lower_case_names);
    let names_with_rules: HashSet<Vec<u8>> = with_rules.chain([b"*".to_vec()]).collect();

    for (sections, group) in sections.chunk_by(|one, next| one.group == next.group).zip(groups) {
        match (group.rules.iter().find(|rule| is_disallow(rule)), &general) {
            (Some(inherited), _) => check_merge(sections, inherited, general.is_some(), findings),
            (None, Some(lost)) => check_loss(sections, lost, &names_with_rules, findings),
            (None, None) => {}
        }
    }
}

fn check_merge(sections: &[Section<'_>], inherited: &Rule<'_>, has_general_rules: bool, findings: &mut Findings) {
    let [merged @ .., owner] = sections else { return };
    let meant = owner.lower_case_names().collect();
    for section in merged {
        let Some(name) = section.name_outside(&meant) else { continue };
        let message = format!(
            "only a rule ends a group, so `{name}` merges with the group on line {} and inherits {}",
            owner.line,
            quote(inherited)
        );
        let fix = match has_general_rules && name != "*" {
            true => "end this group with a copy of the `*` rules, or with an empty `Disallow:` to allow everything",
            false => "end this group with an empty `Disallow:`",
        };
        findings.add(section.line, Code::GroupsMerge, message, fix);
    }
}

fn check_loss(sections: &[Section<'_>], lost: &Rule<'_>, names_with_rules: &HashSet<Vec<u8>>, findings: &mut Findings) {
    for section in
        sections.iter().filter(|section| section.has_any(&[Key::CrawlDelay, Key::RequestRate, Key::VisitTime]))
    {
        let Some(name) = section.name_outside(names_with_rules) else { continue };
        findings.add(
            section.line,
            Code::DelayDropsRules,
            format!("`{name}` is given only a delay, so it stops obeying the `*` rules, such as {}", quote(lost)),
            "copy the `*` rules into this group, or add an empty `Disallow:` to allow everything",
        );
    }
}

fn quote(disallow: &Rule<'_>) -> String {
    format!("`Disallow: {}` on line {}", excerpt(&*disallow.pattern), disallow.line)
}
