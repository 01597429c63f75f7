//! The form of a line: its key, its colon and what surrounds them.

use super::{Code, Findings};
use crate::base::quote::excerpt;
use crate::formats::robots::Key;
use crate::formats::robots::lines::{Field, Line, is_absolute_url};

/// The keys that an unread word is compared with. `Host` is too close to too many words.
const GUESSES: [Key; 9] = [
    Key::UserAgent,
    Key::Disallow,
    Key::Allow,
    Key::CrawlDelay,
    Key::RequestRate,
    Key::VisitTime,
    Key::Sitemap,
    Key::ContentUsage,
    Key::ContentSignal,
];

/// Reports what the parser had to forgive in a record.
pub(super) fn check_read(line: &Line<'_>, field: &Field<'_>, findings: &mut Findings) {
    let name = field.key.name();
    let rewrite = || format!("write `{}`", format!("{name}: {}", excerpt(field.value)).trim_end());
    if !field.spelling.eq_ignore_ascii_case(name.as_bytes()) {
        let written = excerpt(field.spelling);
        let message = format!("`{written}` is a misspelling; robotsd reads it as `{name}`, but other crawlers may not");
        findings.add(line.number, Code::Typo, message, format!("write `{name}`"));
    }
    if !field.colon {
        let message = format!("no colon follows `{name}`; robotsd reads the line, but other crawlers may not");
        findings.add(line.number, Code::MissingColon, message, rewrite());
    }
    if has_litter(line, field) {
        let written = excerpt(line.raw.trim_ascii());
        let message = format!("`{written}` has stray characters or tags, which robotsd skips and Google does not");
        findings.add(line.number, Code::Litter, message, rewrite());
    }
}

fn has_litter(line: &Line<'_>, field: &Field<'_>) -> bool {
    let after_key = line.content.trim_ascii().strip_prefix(field.spelling).map(<[u8]>::trim_ascii_start);
    let value = after_key.and_then(|rest| if field.colon { rest.strip_prefix(b":") } else { Some(rest) });
    value.map(<[u8]>::trim_ascii_start) != Some(field.value)
}

/// Says why a line holds no record, unless it is blank or a comment.
pub(super) fn check_ignored(line: &Line<'_>, findings: &mut Findings) {
    let text = line.content.trim_ascii();
    // A line of no-break spaces looks blank and does no harm.
    if !String::from_utf8_lossy(text).chars().any(|c| c.is_ascii_graphic() || c.is_alphanumeric()) {
        return;
    }
    let colon = memchr::memchr(b':', text).filter(|&at| !text[at..].starts_with(b"://"));
    let first_word = text.split(u8::is_ascii_whitespace).next().unwrap_or(text);
    let key = colon.map_or(first_word, |at| text[..at].trim_ascii());
    let is_word = key.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'));
    let shown = excerpt(key);
    let (code, message, fix) = match nearest_key(key) {
        Some(name) if key.eq_ignore_ascii_case(name.as_bytes()) => (
            Code::MissingColon,
            format!("no colon follows `{name}`, so the line is ignored"),
            format!("write `{name}:`, or start the line with `#` if it is a comment"),
        ),
        Some(name) if colon.is_some() || text.contains(&b'/') => (
            Code::Typo,
            format!("`{shown}` looks like a misspelling of `{name}`; the line is ignored"),
            format!("write `{name}:`"),
        ),
        _ if colon.is_some() && is_word && !key.is_empty() => (
            Code::UnknownKey,
            format!("`{shown}` is not a key that robotsd or Google reads; the line is ignored"),
            match key.eq_ignore_ascii_case(b"noindex") || key.eq_ignore_ascii_case(b"nofollow") {
                true => "say it in a robots meta tag or an X-Robots-Tag header".to_owned(),
                false => "remove it, unless a crawler that you care about documents it".to_owned(),
            },
        ),
        _ => (
            Code::UnreadableLine,
            format!("`{}` is not a `key: value` record; the line is ignored", excerpt(text)),
            match text {
                [b'/' | b'*', ..] => "put `Disallow:` or `Allow:` before a path, and `#` before a comment".to_owned(),
                _ if is_absolute_url(text) => "put `Sitemap:` before a sitemap, on the same line".to_owned(),
                _ => "start the line with `#` if it is a comment".to_owned(),
            },
        ),
    };
    findings.add(line.number, code, message, fix);
}

/// The key within two slips of the pen, or one for a short key.
fn nearest_key(written: &[u8]) -> Option<&'static str> {
    let near = GUESSES.iter().map(|key| key.name()).filter_map(|name| {
        let allowed = if name.len() > 5 { 2 } else { 1 };
        (name.len().abs_diff(written.len()) <= allowed).then_some(())?;
        let slips = strsim::osa_distance(&name.to_lowercase(), &String::from_utf8_lossy(written).to_lowercase());
        (slips <= allowed).then_some((slips, name))
    });
    near.min().map(|(_, name)| name)
}
