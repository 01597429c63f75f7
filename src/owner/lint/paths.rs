//! The path of a rule. Each fix is the path that was most likely meant, so that following it leaves no dead rule.

use super::{Code, Findings, portable_path};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::{Field, is_absolute_url};
use crate::formats::robots::{Key, Pattern};

const QUOTES: [char; 7] = ['"', '\'', '`', '‘', '’', '“', '”'];

pub(super) fn check(line: u32, field: &Field<'_>, findings: &mut Findings) {
    let value = field.value;
    let text = String::from_utf8_lossy(value);
    let shown = || excerpt(value);
    let write_meant = || format!("write `{}`", excerpt(meant_path(&text)));
    let effect = |ours: &str| match field.key {
        Key::Allow => "the rule is ignored".to_owned(),
        _ => format!("Google ignores the rule, and robotsd {ours}"),
    };
    if value.is_empty() {
        return;
    }
    if is_absolute_url(value) {
        let message =
            format!("a rule takes a path, not a URL; {}", effect("applies its path, if any, on that origin alone"));
        findings.add(line, Code::AbsoluteUrl, message, "leave out the scheme and the host");
    } else if !text.starts_with(['/', '*']) {
        let message = format!("`{}` does not start with `/`; {}", shown(), effect(&format!("reads `/{}`", shown())));
        findings.add(line, Code::PathWithoutSlash, message, write_meant());
    } else if let Some(stray) = stray_character(&text) {
        let message = format!("`{}` has {stray}, so it matches only URLs that have one too", shown());
        findings.add(line, Code::StrayCharacter, message, write_meant());
    } else if value.iter().any(u8::is_ascii_whitespace) {
        let message = format!("`{}` is read as one path with a blank in it, which Google never matches", shown());
        let fix = match Pattern::looks_like_several(&text) {
            true => "give each path its own line".to_owned(),
            false => format!("give each path its own line, or write `{}` if it is one", excerpt(portable_path(value))),
        };
        findings.add(line, Code::SpaceInPath, message, fix);
    } else if Pattern::looks_like_several(&text) {
        findings.add(
            line,
            Code::SeveralValues,
            format!("`{}` is read as one path", shown()),
            "give each path its own line",
        );
    }
}

fn stray_character(path: &str) -> Option<&'static str> {
    if visible(path) != path {
        Some("an invisible character")
    } else if path.contains('\\') {
        Some("a backslash")
    } else {
        path.ends_with(['"', '”']).then_some("a quotation mark")
    }
}

/// The text without the characters that an editor does not show. The joiners stay after a letter of another script,
/// since Persian words and emoji have them.
pub(super) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_invisible = match character {
            '\u{200C}' | '\u{200D}' => shown.chars().next_back().is_none_or(|last| last.is_ascii()),
            '\u{AD}'
            | '\u{A0}'
            | '\u{200B}'..='\u{200F}'
            | '\u{202A}'..='\u{202F}'
            | '\u{2060}'..='\u{2069}'
            | '\u{FEFF}' => true,
            _ => character.is_control() && character != '\t',
        };
        if !is_invisible {
            shown.push(character);
        }
    }
    shown
}

fn meant_path(written: &str) -> String {
    let text = without_backslashes(&visible(written).replace('／', "/"));
    let text = text.trim_start_matches(|mark| QUOTES.contains(&mark) || matches!(mark, '^' | ':' | '=' | ' '));
    let text = text.trim_end_matches(QUOTES).trim_start_matches("../").trim_start_matches("./");
    let path = match text.split_once('/') {
        Some((host, path)) if is_host_name(host) => format!("/{path}"),
        _ if text.starts_with(['/', '*']) => text.to_owned(),
        _ if text.starts_with(['.', '?', '&']) => format!("/*{text}"),
        _ => format!("/{text}"),
    };
    String::from_utf8_lossy(&portable_path(path.as_bytes())).into_owned()
}

/// A backslash is either the escape of a regular expression, or a slash as Windows writes it.
fn without_backslashes(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut path = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_escape = part.starts_with(['.', '?', '/', '-', '+', '(', ')', '[', ']', '|', ' ']);
        if !is_escape && !path.ends_with('/') {
            path.push('/');
        }
        path.push_str(part);
    }
    path
}

/// Unlike `index.php` or `v1.2`, a host name ends in a public suffix.
fn is_host_name(text: &str) -> bool {
    psl::domain(text.to_ascii_lowercase().as_bytes()).is_some_and(|domain| domain.suffix().is_known())
}
