//! Agent names, as callers give them and as files list them.

use super::lines::is_blank;

const MAX_NAME_BYTES: usize = 128;
const MAX_FALLBACKS: usize = 8;

/// Why text names no crawler.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AgentError {
    /// Nothing but blanks or punctuation.
    #[error("the agent is empty; give the crawler's name, such as ExampleBot")]
    Empty,
    /// A browser's User-Agent header.
    #[error("the agent is a browser's User-Agent, which names no crawler; give a name such as ExampleBot")]
    Browser,
    /// Too long, or not printable.
    #[error("the agent's name must be at most {MAX_NAME_BYTES} bytes, without control characters")]
    Unreadable,
    /// Too many fallback names.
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
    /// Reads a product token or a whole User-Agent header.
    pub fn parse(text: &str) -> Result<Self, AgentError> {
        Ok(Self { name: crawler_name(text)?, fallbacks: Vec::new() })
    }

    /// Adds names to try, in order, before `*`.
    pub fn with_fallbacks(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, AgentError> {
        for name in names {
            if self.fallbacks.len() == MAX_FALLBACKS {
                return Err(AgentError::TooManyFallbacks);
            }
            self.fallbacks.push(crawler_name(name.as_ref())?);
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

fn crawler_name(text: &str) -> Result<String, AgentError> {
    let mut text = text.to_ascii_lowercase();
    let name = match text.contains(';').then(|| text.split_once("compatible;")).flatten() {
        Some((_, after)) => after.split(['/', '(', ')', ';', ',']).next(),
        None => text.split(['/', '(', ';']).next(),
    };
    let name = name.unwrap_or_default().trim();
    let name = name
        .match_indices(' ')
        .find(|&(at, _)| is_version_or_link(&name[at + 1..]))
        .map_or(name, |(at, _)| name[..at].trim_end());
    let is_header = name.len() < text.trim().len();
    if name.is_empty() {
        Err(AgentError::Empty)
    } else if is_header && (matches!(name, "mozilla" | "opera" | "konqueror" | "msie")) {
        Err(AgentError::Browser)
    } else if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        Err(AgentError::Unreadable)
    } else {
        if name.len() < text.len() {
            text = name.to_owned();
        }
        Ok(text)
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
        let name = match first_word(name) {
            b"*" => b"*",
            _ => name.strip_suffix(b"*").unwrap_or(name).trim_ascii_end(),
        };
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

fn first_word(name: &[u8]) -> &[u8] {
    name.split(|&byte| is_blank(byte)).next().unwrap_or(name)
}

fn before(text: &[u8], end: u8) -> &[u8] {
    text.split(|&byte| byte == end).next().unwrap_or(text)
}
