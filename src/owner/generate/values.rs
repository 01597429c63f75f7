//! Turns the text of one field into a value that is read back as it was meant, or says why there is none.

use crate::base::quote::excerpt;
use crate::formats::robots::timing::MAX_DELAY;
use crate::formats::robots::{Agent, Pattern, names_in};
use crate::formats::url::{MAX_URL_BYTES, Target};
use crate::owner::lint::{looks_like_several_urls, portable_path};

/// The text without spaces around it, if it stays one value on one line.
fn one_value(text: &str) -> Result<&str, String> {
    if text.len() > MAX_URL_BYTES {
        return Err("it is longer than 16 KiB".to_owned());
    }
    match text.chars().find(|&character| character.is_control() || matches!(character, '#' | '\u{2028}' | '\u{2029}')) {
        Some('#') => Err("`#` would start a comment; remove it, or write %23 in a path".to_owned()),
        Some('\n' | '\r' | '\u{2028}' | '\u{2029}') => {
            Err("a newline would start another record; remove it".to_owned())
        }
        Some(control) => Err(format!("it holds the control character {}; remove it", control.escape_debug())),
        None => Ok(text.trim()),
    }
}

pub(crate) fn agent(text: &str) -> Result<&str, String> {
    let name = one_value(text)?;
    let as_caller = Agent::parse(name).map_err(|error| error.to_string())?;
    let reads_back = as_caller.name().eq_ignore_ascii_case(name) && names_in(name.as_bytes()).eq([name.as_bytes()]);
    match reads_back && name.is_ascii() {
        true => Ok(name),
        false => Err(format!("`{}` is not one crawler's token; give a bare name, such as ExampleBot", excerpt(name))),
    }
}

pub(super) fn path(text: &str) -> Result<String, String> {
    let path = one_value(text)?;
    let Some(meant) = Pattern::parse(path.as_bytes()) else {
        return Err(format!("`{}` does not start with `/` or `*`; give a path, such as /cart", excerpt(path)));
    };
    if Pattern::looks_like_several(path) {
        return Err(format!("`{}` looks like several paths; give each by itself", excerpt(path)));
    }
    let written = portable_path(path.as_bytes());
    match Pattern::parse(&written) == Some(meant) {
        true => Ok(String::from_utf8_lossy(&written).into_owned()),
        false => Err("a `%` in it starts no escape; write it as %25".to_owned()),
    }
}

pub(super) fn sitemap(text: &str) -> Result<String, String> {
    let text = one_value(text)?;
    if looks_like_several_urls(text) {
        return Err(format!("`{}` looks like several URLs; give each by itself", excerpt(text)));
    }
    Target::parse(text).map_err(|error| error.to_string())?;
    let url = url::Url::parse(text).map_err(|error| error.to_string())?;
    match url.username().is_empty() && url.password().is_none() {
        true => Ok(url.into()),
        false => Err("the file is public, and this URL holds credentials; remove them".to_owned()),
    }
}

pub(super) fn seconds(millis: u64) -> Result<String, String> {
    match millis <= MAX_DELAY as u64 {
        true => Ok((millis as f64 / 1000.0).to_string()),
        false => Err(format!("it is more than a year; give at most {MAX_DELAY} milliseconds")),
    }
}
