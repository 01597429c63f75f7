//! Well-formed lines that Google's open-source parser reads otherwise than ours.

use super::{Code, Findings};
use crate::base::quote::excerpt;
use crate::formats::robots::lines::{Field, Line};
use crate::formats::robots::{Directive, Group, Key, Robots, applies, names_in};
use crate::formats::url::{Target, escaped_byte};
use crate::owner::directory;

/// Google drops the rest of a longer line.
const MAX_LINE_BYTES: usize = 16_663;

/// Each index page costs a search of its group, so only so many, in folders so long, are tried.
const MAX_INDEX_PAGES: usize = 64;
const MAX_FOLDER_BYTES: usize = 256;

pub(super) fn check_line(line: &Line<'_>, field: &Field<'_>, findings: &mut Findings) {
    let value = field.value;
    let difference = match field.key {
        _ if line.content.len() > MAX_LINE_BYTES => {
            Some((format!("Google reads only the first {MAX_LINE_BYTES} bytes of a line"), "shorten it".to_owned()))
        }
        Key::UserAgent => agent_difference(value),
        Key::Allow | Key::Disallow if str::from_utf8(value).is_err() => Some((
            "the path is not UTF-8; robotsd compares its bytes, and Google may drop them".to_owned(),
            "save the file as UTF-8, or write the bytes as % escapes".to_owned(),
        )),
        Key::Allow | Key::Disallow if (0..value.len()).any(|at| needless_escape(&value[at..]).is_some()) => Some((
            "robotsd decodes escaped letters, digits and `-._~`; Google compares them as written".to_owned(),
            format!("write `{}`", excerpt(portable_path(value))),
        )),
        _ => None,
    };
    if let Some((message, fix)) = difference {
        findings.add(line.number, Code::GoogleDiffers, message, fix);
    }
}

/// Google also cuts `MJ12bot` to `MJ`, which matters only if what is left names one of its own crawlers.
fn agent_difference(value: &[u8]) -> Option<(String, String)> {
    let shown = || excerpt(value);
    let mut names = names_in(value);
    let name = names.next()?;
    // Names pasted from elsewhere, such as `HTTrack [NC,OR]`, have commas too.
    let is_token = |name: &[u8]| name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.*".contains(byte));
    let is_known = |name: &[u8]| str::from_utf8(name).ok().and_then(directory::find).is_some();
    let first_is_token = is_token(name);
    if names.any(|other| is_known(other) || (first_is_token && is_token(other))) {
        let message = format!("robotsd reads every name in `{}`; Google reads the first at most", shown());
        return Some((message, "give each name a User-agent line of its own".to_owned()));
    }
    if name == b"*" && !matches!(value, [b'*'] | [b'*', b' ' | b'\t', ..]) {
        return Some((format!("robotsd reads `{}` as `*`; Google does not", shown()), "write `*` alone".to_owned()));
    }
    let token = value.split(|byte| !byte.is_ascii_alphabetic() && !matches!(byte, b'-' | b'_')).next()?;
    let token = str::from_utf8(token).ok().filter(|token| !applies(name, token.as_bytes()))?;
    directory::find(token).filter(|crawler| crawler.operator.as_deref() == Some("Google"))?;
    Some((
        format!("Google reads `{}` as `{token}`; robotsd does not", shown()),
        format!("write `{token}` if it is meant"),
    ))
}

/// The path in a spelling that both parsers read as we read the original.
pub(crate) fn portable_path(mut path: &[u8]) -> Vec<u8> {
    let mut portable = Vec::with_capacity(path.len());
    while let [first, rest @ ..] = path {
        let decoded = needless_escape(path);
        match decoded.unwrap_or(*first) {
            blank @ (b' ' | b'\t') => portable.extend(format!("%{blank:02X}").bytes()),
            byte => portable.push(byte),
        }
        path = if decoded.is_some() { &path[3..] } else { rest };
    }
    portable
}

/// The unreserved character (RFC 3986 2.3) whose escape starts the text.
fn needless_escape(text: &[u8]) -> Option<u8> {
    escaped_byte(text).filter(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(byte))
}

/// Google takes `Allow: /a/index.html` to allow `/a/` as well.
pub(super) fn check_index_pages(robots: &Robots, groups: &[Group<'_>], findings: &mut Findings) {
    let rules = groups.iter().flat_map(|group| group.rules.iter().map(move |rule| (group, rule)));
    let pages = rules.filter(|(_, rule)| rule.directive == Directive::Allow).filter_map(|(group, rule)| {
        let (folder, page) = rule.pattern.split_at(rule.pattern.rfind('/')? + 1);
        let agent = group.agents.first()?;
        (page.starts_with("index.htm") && !folder.contains('*') && folder.len() <= MAX_FOLDER_BYTES)
            .then_some((agent, rule.line, folder))
    });
    for (agent, line, folder) in pages.take(MAX_INDEX_PAGES) {
        let url = format!("http://site.invalid{folder}");
        let denial = Target::parse(&url).ok().map(|target| robots.for_name(agent).check(&target));
        let denial = denial.filter(|ruling| !ruling.allowed()).and_then(|ruling| ruling.rule());
        // Google's added rule is the folder and a `$`, and it still has to outrank the denial.
        if denial.is_some_and(|rule| rule.pattern.len() <= folder.len() + 1) {
            let folder = excerpt(folder);
            let message = format!("Google takes this to allow `{folder}` too; robotsd keeps that disallowed");
            findings.add(line, Code::GoogleDiffers, message, format!("also allow `{folder}$`, so that all agree"));
        }
    }
}
