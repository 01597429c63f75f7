//! What the audit needs of a line, and how each field's text gives it.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::Offset;
use memchr::{memchr, memrchr};

use crate::base::time::{DAY, Millis, Moment, SECOND};

/// What a field of a log holds. Each format is a table that leads from its names or places to these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumCount)]
pub(super) enum LogField {
    /// When the request began.
    Start,
    /// When it was logged, which on most servers is when it ended.
    Time,
    /// The date of a `Time` that has none.
    Date,
    /// The path and query, or the whole URL.
    Target,
    /// `GET /path HTTP/1.1`
    RequestLine,
    Path,
    Query,
    UserAgent,
    Bytes,
}

/// The fields of one line, without their escapes.
#[derive(Default)]
pub(super) struct LogEntry<'a> {
    values: [Option<Cow<'a, [u8]>>; <LogField as strum::EnumCount>::COUNT],
    /// How long the request took, where the log says so.
    pub duration: Option<Millis>,
}

impl<'a> LogEntry<'a> {
    pub fn set(&mut self, field: LogField, value: impl Into<Cow<'a, [u8]>>) {
        self.values[field as usize] = Some(value.into());
    }

    pub fn get(&self, field: LogField) -> Option<&[u8]> {
        self.values[field as usize].as_deref()
    }
}

/// When a request began, as far as its log tells.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RequestTime {
    pub at: Moment,
    /// How finely the log gives `at`. The request began before `at + resolution`.
    pub resolution: Millis,
    /// `at` may be when it ended, so it may have begun any time before.
    pub may_be_end: bool,
}

/// One value is filled again and again, to reuse its buffers.
#[derive(Default)]
pub(super) struct LoggedRequest {
    pub time: RequestTime,
    /// The request target, as sent. It is empty if the request was malformed.
    pub target: Vec<u8>,
    pub user_agent: Vec<u8>,
    pub bytes: u64,
}

impl LoggedRequest {
    /// Takes the values of an entry, if it has a time and a target.
    pub fn fill(&mut self, entry: &LogEntry<'_>) -> Option<()> {
        self.time = start_of(entry)?;
        self.target.clear();
        if let Some(target) = entry.get(LogField::Target).or(entry.get(LogField::RequestLine).map(target_of)) {
            self.target.extend_from_slice(target);
        } else {
            self.target.extend_from_slice(entry.get(LogField::Path)?);
            let query = entry.get(LogField::Query).filter(|query| !matches!(query, [] | [b'-']));
            if let Some(query) = query.filter(|_| !self.target.contains(&b'?')) {
                self.target.push(b'?');
                self.target.extend_from_slice(query.strip_prefix(b"?").unwrap_or(query));
            }
        }
        self.user_agent.clear();
        self.user_agent.extend_from_slice(entry.get(LogField::UserAgent).unwrap_or_default());
        // Some programs write every JSON number with a decimal point.
        self.bytes = entry.get(LogField::Bytes).and_then(number::<f64>).unwrap_or(0.0) as u64;
        Some(())
    }
}

fn start_of(entry: &LogEntry<'_>) -> Option<RequestTime> {
    if let Some(start) = entry.get(LogField::Start).and_then(parse_time) {
        return Some(RequestTime { may_be_end: false, ..start });
    }
    let logged = match (entry.get(LogField::Date), entry.get(LogField::Time)) {
        (Some(date), Some(time)) => parse_time(&[date, time].join(&b' ')).or_else(|| parse_time(time)),
        (date, time) => parse_time(time.or(date)?),
    }?;
    // The duration is rounded to a millisecond as well, either way.
    let start =
        |duration| RequestTime { at: logged.at - duration - 1, resolution: logged.resolution + 2, may_be_end: false };
    Some(entry.duration.map_or(logged, start))
}

/// Reads the notation of the combined format, ISO 8601, `2026/03/03 09:00:00`, or a count since 1970. A time without a
/// zone is taken as UTC, which changes no gap between two requests.
pub(super) fn parse_time(bytes: &[u8]) -> Option<RequestTime> {
    let text = str::from_utf8(bytes).ok()?;
    let mut resolution = if text.contains(['.', ',']) { 1 } else { SECOND };
    let timestamp = match bytes {
        [_, _, b'/', ..] if text.contains(' ') => with_format("%d/%b/%Y:%H:%M:%S%.f %z", text),
        [_, _, b'/', ..] => with_format("%d/%b/%Y:%H:%M:%S%.f%z", &format!("{text}+0000")),
        [_, _, _, _, b'/', ..] => with_format("%Y/%m/%d %H:%M:%S%.f%z", &format!("{text}+0000")),
        [_, _, _, _, b'-', _, _, b'-', time @ ..] if time.iter().any(|byte| b"Zz+-".contains(byte)) => {
            text.parse().ok()
        }
        [_, _, _, _, b'-', ..] if text.contains(':') => Offset::UTC.to_timestamp(text.parse().ok()?).ok(),
        _ => {
            // The count may be of seconds, milliseconds, microseconds or nanoseconds, whose sizes are far apart.
            let count: f64 = text.parse().ok().filter(|&count| count > 1e8)?;
            let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| count / unit < 1e11)?;
            if per_second > 1.0 {
                resolution = 1;
            }
            // Rounding to microseconds first undoes the error of the binary fraction.
            Timestamp::from_microsecond((count / per_second * 1e6).round() as i64).ok()
        }
    };
    Some(RequestTime { at: Moment(timestamp?.as_millisecond()), resolution, may_be_end: true })
}

fn with_format(format: &str, text: &str) -> Option<Timestamp> {
    strtime::parse(format, text).ok()?.to_timestamp().ok()
}

pub(super) fn number<T: std::str::FromStr>(bytes: &[u8]) -> Option<T> {
    str::from_utf8(bytes).ok()?.parse().ok()
}

/// A duration in seconds. Load balancers write -1 for one that they do not know.
pub(super) fn seconds(bytes: &[u8]) -> Option<Millis> {
    let millis = number::<f64>(bytes)? * 1000.0;
    (0.0..DAY as f64).contains(&millis).then_some(millis.round() as Millis)
}

/// What stands between the method and the protocol, which HTTP/0.9 leaves out.
fn target_of(request_line: &[u8]) -> &[u8] {
    let rest = memchr(b' ', request_line).map_or(&[][..], |at| &request_line[at + 1..]);
    memrchr(b' ', rest).filter(|&at| rest[at..].starts_with(b" HTTP/")).map_or(rest, |at| &rest[..at])
}
