//! Logs whose fields are known by their places around the quoted request line: the combined format of Apache and
//! nginx, and those of load balancers. Whatever stands before the first field, such as the journal's prefix, is ignored.

use std::borrow::Cow;

use memchr::{memchr, memchr2};

use super::request::{LogEntry, LogField, parse_time, seconds};
use crate::base::time::Millis;

#[derive(Clone, Copy)]
enum FormatSlot {
    Is(LogField),
    /// A part of the request's duration.
    Seconds,
    Status,
    /// A word that is one of these.
    OneOf(&'static [&'static str]),
    Any,
}

/// The formats in which every field has a fixed place.
const FIXED_FORMATS: [&[FormatSlot]; 5] = {
    use {FormatSlot::*, LogField::*};
    const SCHEME: FormatSlot = OneOf(&["http", "https", "h2", "grpcs", "ws", "wss"]);
    const NO_FLAGS: FormatSlot = OneOf(&["-", "NR", "UH", "UF", "UO", "UC", "UT", "DC", "RL"]);
    [
        // AWS Application Load Balancer
        &[
            SCHEME,
            Is(Time),
            Any,
            Any,
            Any,
            Seconds,
            Seconds,
            Seconds,
            Status,
            Any,
            Any,
            Is(Bytes),
            Is(RequestLine),
            Is(UserAgent),
        ],
        // AWS Classic Load Balancer
        &[
            Is(Start),
            Any,
            Any,
            Any,
            Seconds,
            Seconds,
            Seconds,
            Status,
            Any,
            Any,
            Is(Bytes),
            Is(RequestLine),
            Is(UserAgent),
        ],
        // Amazon S3
        &[
            Is(Start),
            Any,
            Any,
            Any,
            Any,
            Any,
            Is(RequestLine),
            Status,
            Any,
            Is(Bytes),
            Any,
            Any,
            Any,
            Any,
            Is(UserAgent),
        ],
        // Envoy
        &[Is(Start), Is(RequestLine), Status, NO_FLAGS, Any, Is(Bytes), Any, Any, Any, Is(UserAgent)],
        // HAProxy, with `capture request header User-Agent`
        &[Is(Start), Any, Any, Any, Status, Is(Bytes), Any, Any, Any, Any, Any, Is(UserAgent), Is(RequestLine)],
    ]
};

/// No known format has more, and it bounds the work on a line of junk.
const MAX_TOKENS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Enclosure {
    None,
    /// Double quotes, or HAProxy's braces.
    Quotes,
    Brackets,
}

#[derive(Clone, Copy)]
struct LogToken<'a> {
    /// Without what encloses it, and still escaped.
    text: &'a [u8],
    enclosure: Enclosure,
}

impl LogToken<'_> {
    fn is_quoted(&self) -> bool {
        self.enclosure == Enclosure::Quotes
    }

    fn is_status(&self) -> bool {
        self.text.len() == 3 && self.text.iter().all(u8::is_ascii_digit)
    }

    fn is_size(&self) -> bool {
        matches!(self.text, [b'-'] if !self.is_quoted())
            || (!self.text.is_empty() && self.text.iter().all(u8::is_ascii_digit))
    }

    /// Only a time in brackets, or in ISO 8601, can be told from other fields.
    fn is_time(&self) -> bool {
        match self.text {
            [_, _, b'/', _, _, _, b'/', ..] => self.enclosure != Enclosure::None,
            [b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b'T' | b' ', ..] => true,
            _ => false,
        }
    }
}

pub(super) fn entry(line: &[u8]) -> Option<LogEntry<'_>> {
    let tokens = tokens(line);
    let is_request = |&at: &usize| {
        let has_protocol =
            |text: &[u8]| memchr::memrchr(b' ', text).is_some_and(|blank| text[blank..].starts_with(b" HTTP/"));
        tokens[at].is_quoted() && (tokens.get(at + 1).is_some_and(LogToken::is_status) || has_protocol(tokens[at].text))
    };
    let request = (0..tokens.len()).find(is_request)?;
    let by_table = FIXED_FORMATS.iter().find_map(|slots| in_slots(slots, &tokens, request));
    by_table.or_else(|| combined(&tokens, request))
}

fn in_slots<'a>(slots: &[FormatSlot], tokens: &[LogToken<'a>], request: usize) -> Option<LogEntry<'a>> {
    let slots_before = slots.iter().position(|slot| matches!(slot, FormatSlot::Is(LogField::RequestLine)))?;
    let tokens = tokens.get(request.checked_sub(slots_before)?..)?.get(..slots.len())?;
    let fits = |(slot, token): (&FormatSlot, &LogToken<'_>)| match slot {
        FormatSlot::Is(LogField::Start | LogField::Time) => token.is_time(),
        FormatSlot::Is(LogField::Bytes) => token.is_size(),
        FormatSlot::Is(_) => token.is_quoted(),
        FormatSlot::Seconds => token.text == b"-1" || seconds(token.text).is_some(),
        FormatSlot::Status => token.is_status() || token.text == b"-",
        FormatSlot::OneOf(words) => words.iter().any(|word| word.as_bytes() == token.text),
        FormatSlot::Any => true,
    };
    if !slots.iter().zip(tokens).all(fits) {
        return None;
    }
    let mut entry = LogEntry::default();
    for (slot, token) in slots.iter().zip(tokens) {
        if let FormatSlot::Is(field) = slot {
            entry.set(*field, unescape(token.text));
        }
    }
    let parts = slots.iter().zip(tokens).filter(|(slot, _)| matches!(slot, FormatSlot::Seconds));
    entry.duration = parts.map(|(_, token)| seconds(token.text)).sum();
    Some(entry)
}

/// `[time] "request" status bytes "referrer" "agent"`. Sites add fields anywhere, so each is known by its looks.
fn combined<'a>(tokens: &[LogToken<'a>], request: usize) -> Option<LogEntry<'a>> {
    let before = &tokens[..request];
    let after = &tokens[request + 1..];
    let in_brackets = before.iter().rfind(|token| token.enclosure == Enclosure::Brackets && token.is_time());
    let time =
        in_brackets.or_else(|| before.iter().rfind(|token| token.is_time() && parse_time(token.text).is_some()))?;
    let mut numbers = after.iter().filter(|token| token.is_size());
    let after_status = numbers.clone().skip_while(|token| !token.is_status()).nth(1);
    let bytes = after_status.or_else(|| numbers.next().filter(|_| before.last().is_some_and(LogToken::is_status)))?;
    let mut entry = LogEntry::default();
    entry.set(LogField::Time, time.text);
    entry.set(LogField::RequestLine, unescape(tokens[request].text));
    entry.set(LogField::Bytes, bytes.text);
    entry.set(LogField::UserAgent, unescape(user_agent(after)?));
    entry.duration = after.iter().find_map(|token| request_time(token.text));
    Some(entry)
}

/// The second quoted field, unless that cannot be a User-Agent and another is surely one.
fn user_agent<'a>(tokens: &[LogToken<'a>]) -> Option<&'a [u8]> {
    let mut quoted = tokens.iter().filter(|token| token.is_quoted() && !token.is_size()).map(|token| token.text);
    let is_named = |text: &&[u8]| {
        let is_url = text.split(|&byte| byte == b'/').next().is_some_and(|start| start.ends_with(b":"));
        text.first().is_some_and(u8::is_ascii_alphabetic) && !is_url
    };
    let has_version = |text: &&[u8]| text.windows(2).any(|pair| pair[0] == b'/' && pair[1].is_ascii_digit());
    let second = quoted.clone().nth(1);
    let is_host_name =
        |text: &&[u8]| text.contains(&b'.') && text.iter().all(|byte| b"abcdefghijklmnopqrstuvwxyz.-".contains(byte));
    let usual = second.filter(|text| is_named(text) && !is_host_name(text));
    usual.or_else(|| quoted.find(|text| is_named(text) && has_version(text) && !text.starts_with(b"HTTP/"))).or(second)
}

/// nginx's `$request_time`, which always has three decimals, alone or under its usual labels.
fn request_time(text: &[u8]) -> Option<Millis> {
    let labels = ["rt=", "request_time=", "request_time:"];
    let value = labels.iter().find_map(|label| text.strip_prefix(label.as_bytes())).unwrap_or(text);
    let value = value.strip_prefix(b"\"").and_then(|inner| inner.strip_suffix(b"\"")).unwrap_or(value);
    matches!(value, [.., b'.', _, _, _]).then(|| seconds(value))?
}

/// The words of a line, up to a quote that is not closed.
fn tokens(mut rest: &[u8]) -> Vec<LogToken<'_>> {
    let mut tokens = Vec::with_capacity(24);
    while tokens.len() < MAX_TOKENS {
        rest = rest.trim_ascii_start();
        let (enclosure, end) = match rest.first() {
            None => break,
            Some(b'"') => (Enclosure::Quotes, closing_quote(rest)),
            Some(b'{') => (Enclosure::Quotes, memchr(b'}', rest)),
            Some(b'[') => (Enclosure::Brackets, memchr(b']', rest)),
            Some(_) => (Enclosure::None, Some(rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len()))),
        };
        let Some(end) = end else { break };
        let marks = usize::from(enclosure != Enclosure::None);
        tokens.push(LogToken { text: &rest[marks..end], enclosure });
        rest = &rest[end + marks..];
    }
    tokens
}

fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        match text[at] {
            b'"' => return Some(at),
            _ => at += 2,
        }
    }
}

/// Undoes `\xHH`, which both Apache and nginx write, and Apache's C-style escapes.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    let mut unescaped = Vec::new();
    while let Some(at) = memchr(b'\\', text) {
        unescaped.extend_from_slice(&text[..at]);
        let mut decoded = [0];
        let (byte, rest) = match &text[at + 1..] {
            [b'x', high, low, rest @ ..] if hex::decode_to_slice([*high, *low], &mut decoded).is_ok() => {
                (decoded[0], rest)
            }
            [b'n', rest @ ..] => (b'\n', rest),
            [b'r', rest @ ..] => (b'\r', rest),
            [b't', rest @ ..] => (b'\t', rest),
            [byte @ (b'"' | b'\\'), rest @ ..] => (*byte, rest),
            rest => (b'\\', rest),
        };
        unescaped.push(byte);
        text = rest;
    }
    if unescaped.is_empty() {
        return text.into();
    }
    unescaped.extend_from_slice(text);
    unescaped.into()
}
