//! The result of an audit.

use serde::{Deserialize, Serialize};

/// What the logs show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogReport {
    /// The crawlers, busiest first.
    pub agents: Vec<AgentTraffic>,
    /// Requests whose User-Agent is a browser's, is missing or names nobody.
    pub unnamed_requests: u64,
    /// Requests of rare crawlers that were dropped to bound memory. While it is 0, no crawler was dropped.
    pub untracked_requests: u64,
    /// Lines, other than blank ones, that are in no known format.
    pub unreadable_lines: u64,
    /// The first few of them.
    pub first_unreadable: Vec<UnreadableLine>,
}

/// The requests of one crawler.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentTraffic {
    /// The name that it gives, in lower case.
    pub agent: String,
    /// Its requests, whatever the method and status.
    pub requests: u64,
    /// The bytes that the log says it was sent.
    pub bytes: u64,
    /// Its requests for URLs that the file disallows to it.
    pub disallowed: u64,
    /// Its requests that surely followed the one before by less than its delay. Those for /robots.txt are left out.
    pub too_soon: u64,
    /// Its most requests in one second of the clock.
    pub peak_per_second: u64,
}

/// A line that is in no known format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnreadableLine {
    pub log: String,
    /// From 1.
    pub line: u64,
    /// Its start, with control characters escaped.
    pub text: String,
}

/// Why logs give no report.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("cannot read {log}: {cause}")]
    Read { log: String, cause: std::io::Error },
    /// It holds the log's first line.
    #[error(
        "no line of {} is in a known format, which are the combined format of Apache and nginx (with the quoted \
         referrer and User-Agent), the W3C format with its #Fields line, those of load balancers, and JSON lines such \
         as Caddy's; line {} is `{}`",
        .0.log, .0.line, .0.text
    )]
    UnknownFormat(UnreadableLine),
    #[error("no line of {0} has a field for the User-Agent header; have the server log it, as user_agent in JSON")]
    NoUserAgent(String),
}
