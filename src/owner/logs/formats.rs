//! One line of a combined log (Apache, nginx) or of Caddy's JSON log.

use std::borrow::Cow;

use jiff::fmt::strtime;
use memchr::{memchr, memchr_iter, memchr2, memrchr};
use serde::Deserialize;

use crate::base::time::{Millis, Moment, SECOND};

/// What the audit needs of a line. One value is filled again and again, to reuse its buffers.
#[derive(Default)]
pub(super) struct Request {
    pub at: Moment,
    /// How finely the log gives `at`.
    pub resolution: Millis,
    /// The request target, as sent. It is empty if the request was malformed.
    pub target: Vec<u8>,
    pub user_agent: Vec<u8>,
    pub bytes: u64,
}

impl Request {
    /// Takes the values of a line, if it is in a known format.
    pub fn read(&mut self, line: &[u8]) -> Option<()> {
        self.target.clear();
        self.user_agent.clear();
        if line.starts_with(b"{") { self.read_caddy(line) } else { self.read_combined(line) }
    }

    /// `… [time] "request" status bytes "referrer" "agent" …`, whatever stands before and after.
    fn read_combined(&mut self, line: &[u8]) -> Option<()> {
        let close = memchr_iter(b']', line).find(|&at| line[at..].starts_with(b"] \""))?;
        let time = &line[memrchr(b'[', &line[..close])? + 1..close];
        let (request, rest) = quoted(&line[close + 1..])?;
        let (_status, rest) = word(rest).filter(|(status, _)| status.iter().all(u8::is_ascii_digit))?;
        let (bytes, rest) = word(rest)?;
        let (_referrer, rest) = quoted(rest)?;
        // After a carriage return come more lines, which must not pass for extra fields.
        let (user_agent, _) = quoted(rest).filter(|(_, rest)| memchr(b'\r', rest).is_none())?;

        let time = strtime::parse("%d/%b/%Y:%H:%M:%S %z", time).and_then(|time| time.to_timestamp()).ok()?;
        (self.at, self.resolution) = (Moment(time.as_millisecond()), SECOND);
        self.bytes = if bytes == b"-" { 0 } else { str::from_utf8(bytes).ok()?.parse().ok()? };
        unescape(target_of(request), &mut self.target);
        unescape(user_agent, &mut self.user_agent);
        Some(())
    }

    fn read_caddy(&mut self, line: &[u8]) -> Option<()> {
        let entry: CaddyEntry<'_> = serde_json::from_slice(line).ok()?;
        (self.at, self.resolution) = match entry.ts {
            CaddyTime::Number(number) => {
                // Caddy's `time_format` may count seconds, milliseconds or nanoseconds, whose sizes are far apart.
                let seconds = [1.0, 1e3, 1e9].into_iter().map(|unit| number / unit).find(|&seconds| seconds < 1e11)?;
                // Rounding to microseconds first undoes the error of the binary fraction.
                let time = jiff::Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()?;
                (Moment(time.as_millisecond()), 1)
            }
            CaddyTime::Text(text) => (text.parse().ok()?, if text.contains('.') { 1 } else { SECOND }),
        };
        self.bytes = entry.size;
        self.target.extend(entry.request.uri.bytes());
        self.user_agent.extend(entry.request.headers.user_agent.iter().take(1).flat_map(|value| value.bytes()));
        Some(())
    }
}

/// Caddy's error entries have a request too, but no `size`, so a failed request is not counted twice.
#[derive(Deserialize)]
struct CaddyEntry<'a> {
    ts: CaddyTime,
    #[serde(borrow)]
    request: CaddyRequest<'a>,
    size: u64,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CaddyTime {
    Number(f64),
    Text(String),
}

#[derive(Deserialize)]
struct CaddyRequest<'a> {
    #[serde(borrow)]
    uri: Cow<'a, str>,
    #[serde(default)]
    headers: CaddyHeaders,
}

#[derive(Default, Deserialize)]
struct CaddyHeaders {
    #[serde(default, rename = "User-Agent")]
    user_agent: Vec<String>,
}

/// The field in quotes after a space, still escaped, and what follows it.
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b" \"")?;
    let mut end = 0;
    loop {
        end += memchr2(b'"', b'\\', text.get(end..)?)?;
        match text[end] {
            b'"' => return Some((&text[..end], &text[end + 1..])),
            _ => end += 2,
        }
    }
}

/// The field between two spaces, and what follows it.
fn word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b" ")?;
    Some(text.split_at(memchr(b' ', text)?))
}

/// What stands between the method and the protocol, which HTTP/0.9 leaves out.
fn target_of(request: &[u8]) -> &[u8] {
    let rest = memchr(b' ', request).map_or(&[][..], |at| &request[at + 1..]);
    memrchr(b' ', rest).filter(|&at| rest[at..].starts_with(b" HTTP/")).map_or(rest, |at| &rest[..at])
}

/// Undoes `\xHH`, which both servers write, and Apache's C-style escapes.
fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr(b'\\', text) {
        out.extend_from_slice(&text[..at]);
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
        out.push(byte);
        text = rest;
    }
    out.extend_from_slice(text);
}
