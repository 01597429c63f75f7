//! Agent names, as callers give them and as files list them.

use super::Key;
use super::lines::is_blank;

const MAX_NAME_BYTES: usize = 128;
const MAX_FALLBACKS: usize = 8;

/// Quotation marks, and the invisible characters that come along when text is copied.
const QUOTES: [char; 9] = ['"', '\'', '`', '‘', '’', '“', '”', '\u{200B}', '\u{FEFF}'];

/// Why text names no crawler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AgentError {
    #[error("the agent is empty; give the crawler's name, such as ExampleBot")]
    Empty,
    #[error("the agent is a browser's User-Agent, which names no crawler; give a name such as ExampleBot")]
    Browser,
    #[error("a list of names parted by commas is not one crawler's token; give one name at a time")]
    Several,
    #[error("the agent's name must be at most {MAX_NAME_BYTES} bytes, without control characters")]
    Unreadable,
    #[error("at most {MAX_FALLBACKS} fallback agents are allowed")]
    TooManyFallbacks,
}

/// A crawler's name in lower case, and the names that it obeys where a file does not list it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    name: String,
    fallbacks: Vec<String>,
}

impl Agent {
    /// Reads a product token or a whole User-Agent header, as a person may paste it.
    pub fn parse(text: &str) -> Result<Self, AgentError> {
        Ok(Self { name: pasted_name(text)?, fallbacks: Vec::new() })
    }

    /// Reads a User-Agent header as a crawler sent it, where a comma does not make a list.
    pub fn from_header(header: &str) -> Result<Self, AgentError> {
        Ok(Self { name: crawler_name(header, product_name)?, fallbacks: Vec::new() })
    }

    /// Adds names to try, in order, before `*`.
    pub fn with_fallbacks(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, AgentError> {
        for name in names {
            if self.fallbacks.len() == MAX_FALLBACKS {
                return Err(AgentError::TooManyFallbacks);
            }
            self.fallbacks.push(pasted_name(name.as_ref())?);
        }
        Ok(self)
    }

    /// The crawler's own name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its own name, then the fallbacks.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.name).chain(&self.fallbacks).map(String::as_str)
    }
}

/// A name that kept a label, a quote or a second name would match no group, and so obey only `*`, in silence.
fn pasted_name(text: &str) -> Result<String, AgentError> {
    let text = without_label(unquoted(text));
    if text.contains(',') && has_second_name(text) {
        return Err(AgentError::Several);
    }
    crawler_name(text, |header| without_punctuation(product_name(header)))
}

/// As on a User-agent line, a comment and a trailing `*` are no part of a name.
fn without_punctuation(name: &str) -> &str {
    let name = unquoted(name.split([',', '#']).next().unwrap_or_default());
    name.strip_suffix('*').filter(|bare| !bare.is_empty()).map_or(name, str::trim_end)
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || QUOTES.contains(&character))
}

/// Drops a leading `User-Agent:`.
fn without_label(text: &str) -> &str {
    let Some((label, value)) = text.split_once(':') else { return text };
    let label = unquoted(label);
    match Key::at_start_of(label.as_bytes()) {
        Some((Key::UserAgent, spelling)) if spelling.len() == label.len() => unquoted(value),
        _ => text,
    }
}

/// Whether a comma outside parentheses is followed by anything other than a link or a mail address.
fn has_second_name(text: &str) -> bool {
    let mut depth: usize = 0;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            b',' if depth == 0 => {
                let next = first_word(text[at + 1..].split(',').next().unwrap_or_default().trim_start());
                if !next.is_empty() && !is_version_or_link(next) && !next.contains('@') {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}

fn crawler_name(header: &str, find_name: impl Fn(&str) -> &str) -> Result<String, AgentError> {
    let mut header = header.to_ascii_lowercase();
    let name = find_name(&header);
    let is_whole_header = name.len() < header.trim().len();
    if name.is_empty() {
        return Err(AgentError::Empty);
    }
    if is_whole_header && matches!(name, "mozilla" | "opera" | "konqueror" | "msie") {
        return Err(AgentError::Browser);
    }
    if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(AgentError::Unreadable);
    }
    if name.len() < header.len() {
        header = name.to_owned();
    }
    Ok(header)
}

/// The name in a lower-case header: after `compatible;` or else at its start, up to its version, link or comment.
fn product_name(header: &str) -> &str {
    let compatible = if header.contains(';') { header.split_once("compatible;") } else { None };
    let name = match compatible {
        Some((_, after)) => after.split(['/', '(', ')', ';', ',']).next(),
        None => header.split(['/', '(', ';']).next(),
    };
    let name = name.unwrap_or_default().trim();
    match name.match_indices(' ').find(|&(at, _)| is_version_or_link(&name[at + 1..])) {
        Some((end, _)) => name[..end].trim_end(),
        None => name,
    }
}

/// Whether the text starts like `2.1`, `v2.1`, `+mail` or `https:`, with which headers often go on after the name.
fn is_version_or_link(text: &str) -> bool {
    let after_number = text.strip_prefix('v').unwrap_or(text).strip_prefix(|first: char| first.is_ascii_digit());
    ["+", "http:", "https:"].iter().any(|start| text.starts_with(start))
        || after_number
            .is_some_and(|rest| rest.trim_start_matches(|digit: char| digit.is_ascii_digit()).starts_with('.'))
}

/// The names on a User-agent line.
pub(crate) fn names_in(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    before(value, b'(').split(|&byte| byte == b',').filter_map(|name| {
        let name = before(name, b'/').trim_ascii();
        let name = if applies(name, b"*") { b"*" } else { name.strip_suffix(b"*").unwrap_or(name).trim_ascii_end() };
        (!name.is_empty()).then_some(name)
    })
}

/// Whether a name in a file means the agent called `agent`.
#[inline]
pub(crate) fn applies(name: &[u8], agent: &[u8]) -> bool {
    // A name may be megabytes long, so no more of it is read than the agent's length.
    name.split_at_checked(agent.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(agent)
            && rest.first().is_none_or(|&next| is_blank(next) && !agent.iter().copied().any(is_blank))
    })
}

/// A hash byte that is equal for a name and each agent that it applies to.
#[inline]
pub(super) fn tag(name: &[u8]) -> u8 {
    let start = name.iter().take(4).take_while(|&&byte| !is_blank(byte));
    start.fold(0, |tag: u8, byte| tag.wrapping_mul(31).wrapping_add(byte | 0x20))
}

/// A name in a file also applies to the agent that is called by this word alone.
pub(crate) fn first_word(name: &str) -> &str {
    &name[..name.bytes().position(is_blank).unwrap_or(name.len())]
}

fn before(text: &[u8], end: u8) -> &[u8] {
    text.split(|&byte| byte == end).next().unwrap_or(text)
}
