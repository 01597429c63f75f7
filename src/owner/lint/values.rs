//! The value of one record, and whether the record stands in a group.

use super::{Code, Findings, portable_path};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::{Field, is_absolute_url};
use crate::formats::robots::timing::{self, Rate, Window};
use crate::formats::robots::{Key, names_in};

pub(super) fn check(line: u32, field: &Field<'_>, in_group: bool, findings: &mut Findings) {
    let (name, value) = (field.key.name(), field.value);
    if let Some(second) = second_key(value) {
        let message = format!("a line holds one record, so `{second}:` is read as part of the `{name}` value");
        return findings.add(line, Code::JoinedLines, message, format!("start a new line before `{second}:`"));
    }
    match field.key {
        Key::UserAgent => check_agent(line, value, findings),
        Key::Allow | Key::Disallow if !in_group => findings.add(
            line,
            Code::RuleOutsideGroup,
            format!("no User-agent line stands above this `{name}`, so every crawler ignores it"),
            "put `User-agent: *` above it",
        ),
        Key::Allow | Key::Disallow => check_path(line, field, findings),
        Key::CrawlDelay | Key::RequestRate | Key::VisitTime => check_timing(line, field, in_group, findings),
        Key::Sitemap if !is_absolute_url(value) => findings.add(
            line,
            Code::RelativeSitemap,
            match value {
                [] => "the sitemap's URL is missing".to_owned(),
                _ => format!("`{}` is not an absolute URL, which Google requires of a sitemap", excerpt(value)),
            },
            "give the whole URL, such as `https://example.com/sitemap.xml`",
        ),
        _ => {}
    }
}

/// A key and its colon inside a value, other than as a segment or parameter of a path.
fn second_key(value: &[u8]) -> Option<&'static str> {
    memchr::memchr_iter(b':', value).find_map(|colon| {
        let keys = [Key::UserAgent, Key::Disallow, Key::Allow, Key::CrawlDelay, Key::Sitemap];
        keys.into_iter().map(Key::name).find(|name| {
            let Some(start) = colon.checked_sub(name.len()) else { return false };
            let stands_apart = value[..start].last().is_none_or(u8::is_ascii_whitespace)
                || value.get(colon + 1).is_some_and(|next| matches!(next, b' ' | b'/'));
            stands_apart && value[start..colon].eq_ignore_ascii_case(name.as_bytes())
        })
    })
}

fn check_agent(line: u32, value: &[u8], findings: &mut Findings) {
    let message = if names_in(value).next().is_none() {
        "this User-agent line names no crawler".to_owned()
    } else if let Some(name) = names_in(value).find(|name| name.len() > 1 && name.contains(&b'*')) {
        format!("`*` is no wildcard inside a name, so `{}` matches no crawler", excerpt(name))
    } else {
        return;
    };
    findings.add(line, Code::UnreadableAgent, message, "give one crawler's name, or `*` alone for all of them");
}

fn check_path(line: u32, field: &Field<'_>, findings: &mut Findings) {
    let value = field.value;
    let effect = |ours: &str| match field.key {
        Key::Allow => "the rule is ignored".to_owned(),
        _ => format!("Google ignores the rule, and robotsd {ours}"),
    };
    match value {
        [] => {}
        [b'/' | b'*', ..] if !value.iter().any(u8::is_ascii_whitespace) => {}
        [b'/' | b'*', ..] => findings.add(
            line,
            Code::SpaceInPath,
            format!("`{}` is read as one path with a blank in it, which Google never matches", excerpt(value)),
            format!("give each path its own line, or write `{}` if it is one", excerpt(portable_path(value))),
        ),
        _ if is_absolute_url(value) => findings.add(
            line,
            Code::AbsoluteUrl,
            format!("a rule takes a path, not a URL; {}", effect("applies its path, if any, on that origin alone")),
            "leave out the scheme and the host",
        ),
        _ => {
            let shown = excerpt(value);
            let message = format!("`{shown}` does not start with `/`; {}", effect(&format!("reads `/{shown}`")));
            let fix = match value {
                [b'.' | b'?' | b'&', ..] => format!("write `/*{shown}` to match it anywhere"),
                _ => format!("write `/{shown}`"),
            };
            findings.add(line, Code::PathWithoutSlash, message, fix);
        }
    }
}

fn check_timing(line: u32, field: &Field<'_>, in_group: bool, findings: &mut Findings) {
    let (name, value) = (field.key.name(), field.value);
    let (readable, form) = match field.key {
        Key::CrawlDelay => (timing::crawl_delay(value).is_some(), "a number of seconds, such as `10`"),
        Key::RequestRate => (Rate::parse(value).is_some(), "requests per period, such as `1/10s`"),
        _ => (Window::parse(value).is_some(), "two times in UTC, such as `0200-0530`"),
    };
    if !readable {
        let message = format!("`{name}: {}` cannot be read, so it is ignored", excerpt(value));
        findings.add(line, Code::UnreadableDelay, message, format!("give {form}"));
    } else if !in_group {
        let message = format!("no User-agent line stands above this `{name}`; robotsd gives it to `*`, others may not");
        findings.add(line, Code::DelayOutsideGroup, message, "move it below `User-agent: *`");
    }
}
