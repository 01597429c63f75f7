//! The value of one record, and whether the record stands in a group.

use super::{Code, Findings, paths, usage};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::{Field, is_absolute_url};
use crate::formats::robots::timing::{self, Rate, Window};
use crate::formats::robots::{Key, names_in};

pub(super) fn check(line: u32, field: &Field<'_>, in_group: bool, findings: &mut Findings) {
    let name = field.key.name();
    let value = field.value;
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
        Key::Allow | Key::Disallow => paths::check(line, field, findings),
        Key::CrawlDelay | Key::RequestRate | Key::VisitTime => check_timing(line, field, in_group, findings),
        Key::Sitemap => check_sitemap(line, value, findings),
        Key::ContentUsage | Key::ContentSignal => usage::check_line(line, field, in_group, findings),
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
    } else if let Some(name) = names_in(value).map(String::from_utf8_lossy).find(|name| paths::visible(name) != *name) {
        format!("`{}` has an invisible character, so it matches no crawler", excerpt(&*name))
    } else {
        return;
    };
    findings.add(line, Code::UnreadableAgent, message, "give one crawler's name, or `*` alone for all of them");
}

fn check_sitemap(line: u32, value: &[u8], findings: &mut Findings) {
    let text = String::from_utf8_lossy(value);
    if !is_absolute_url(value) {
        let message = match value {
            [] => "the sitemap's URL is missing".to_owned(),
            _ => format!("`{}` is not an absolute URL, which Google requires of a sitemap", excerpt(value)),
        };
        findings.add(
            line,
            Code::RelativeSitemap,
            message,
            "give the whole URL, such as `https://example.com/sitemap.xml`",
        );
    } else if looks_like_several_urls(&text) {
        let message = format!("`{}` is read as one URL", excerpt(value));
        findings.add(line, Code::SeveralValues, message, "give each sitemap its own line");
    } else if paths::visible(&text) != text {
        let message = format!("`{}` has an invisible character, so it is the URL of another file", excerpt(value));
        findings.add(line, Code::StrayCharacter, message, "type the URL anew");
    }
}

/// Whether the URL of one sitemap looks like a list of them.
pub(crate) fn looks_like_several_urls(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let is_separator = |mark: char| matches!(mark, ',' | ';' | '|' | ' ' | '\t');
    let ends_file = |part: &str| part.ends_with(".xml") || part.ends_with(".gz");
    let parts: Vec<&str> = text.split(is_separator).filter(|part| !part.is_empty()).collect();
    let has_second = |[first, second]: &[&str; 2]| {
        is_absolute_url(second.as_bytes()) || second.starts_with('/') || (ends_file(first) && ends_file(second))
    };
    parts.array_windows().any(has_second) || text.contains(".xmlhttp")
}

fn check_timing(line: u32, field: &Field<'_>, in_group: bool, findings: &mut Findings) {
    let name = field.key.name();
    let value = field.value;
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
