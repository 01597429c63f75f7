//! Tries each kind of format on a line, and takes off the wrappers around it.

use super::named::{NamedValues, W3cColumns};
use super::positional;
use super::request::{LogEntry, LogField, LoggedRequest, parse_time};

/// The journal's JSON may hold Docker's, which holds the server's line.
const MAX_WRAPPERS: usize = 2;
const W3C_DIRECTIVES: [&str; 6] = ["#Software:", "#Version:", "#Date:", "#Remark:", "#Start-Date:", "#End-Date:"];

pub(super) enum LineKind {
    /// The parser's `request` is now that of the line.
    Request,
    /// A blank line, or a directive of a W3C log.
    Skipped,
    Unreadable,
}

/// Each line is read by itself, so one file may mix formats.
#[derive(Default)]
pub(super) struct LineParser {
    pub request: LoggedRequest,
    /// Whether any line so far had a field for the User-Agent, even an empty one.
    pub has_seen_user_agent: bool,
    w3c_columns: Option<W3cColumns>,
}

impl LineParser {
    pub fn parse(&mut self, line: &[u8]) -> LineKind {
        self.parse_wrapped(line, 0)
    }

    fn parse_wrapped(&mut self, line: &[u8], wrappers: usize) -> LineKind {
        let line = line.trim_ascii();
        if line.is_empty() {
            return LineKind::Skipped;
        }
        if let Some(start) = json_start(line)
            && let Some(values) = NamedValues::of_json(&line[start..])
        {
            if let Some(inner) = values.inner_line().filter(|_| wrappers < MAX_WRAPPERS) {
                return self.parse_wrapped(inner, wrappers + 1);
            }
            let entry = values.into_entry().map(|entry| with_console_time(entry, &line[..start]));
            return if self.take(entry) { LineKind::Request } else { LineKind::Unreadable };
        }
        let w3c_entry = self.w3c_columns.as_ref().and_then(|columns| columns.entry(line));
        if self.take(w3c_entry) || self.take(positional::entry(line)) {
            return LineKind::Request;
        }
        self.parse_directive(line)
    }

    fn take(&mut self, entry: Option<LogEntry<'_>>) -> bool {
        let Some(entry) = entry.filter(|entry| self.request.fill(entry).is_some()) else { return false };
        self.has_seen_user_agent |= entry.get(LogField::UserAgent).is_some();
        true
    }

    fn parse_directive(&mut self, line: &[u8]) -> LineKind {
        let directive = memchr::memchr(b'#', line).map_or(&[][..], |start| &line[start..]);
        if let Some(names) = directive.strip_prefix(b"#Fields:") {
            self.w3c_columns = Some(W3cColumns::new(names));
        } else if !W3C_DIRECTIVES.iter().any(|name| directive.starts_with(name.as_bytes())) {
            return LineKind::Unreadable;
        }
        LineKind::Skipped
    }
}

/// Where the JSON object starts that ends the line. After a quote it would be inside a field that a client has written.
fn json_start(line: &[u8]) -> Option<usize> {
    let first_quote = memchr::memchr(b'"', line.strip_suffix(b"}")?)?;
    line[..first_quote].trim_ascii_end().strip_suffix(b"{").map(<[u8]>::len)
}

/// Caddy's console form has its time before the JSON, up to the first tab.
fn with_console_time<'a>(mut entry: LogEntry<'a>, prefix: &'a [u8]) -> LogEntry<'a> {
    if entry.get(LogField::Time).is_none()
        && let Some(end) = memchr::memchr(b'\t', prefix)
    {
        // The time is one word or two, and may follow a container's prefix.
        let starts = memchr::memrchr_iter(b' ', &prefix[..end]).map(|blank| blank + 1).chain([0]);
        if let Some(time) = starts.take(2).map(|start| &prefix[start..end]).find(|time| parse_time(time).is_some()) {
            entry.set(LogField::Time, time);
        }
    }
    entry
}
