//! The result of an audit.

use serde::{Deserialize, Serialize};

/// What the logs show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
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
    /// The name of its log.
    pub log: String,
    /// Its number, from 1.
    pub line: u64,
    /// Its start, with control characters escaped.
    pub text: String,
}

/// Why logs give no report.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// Reading failed.
    #[error("cannot read {log}: {cause}")]
    Read {
        /// The name of the log.
        log: String,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// No line of a log could be read; this is its first.
    #[error(
        "no line of {} is in a known format, which are the combined format of Apache and nginx (it ends in the quoted \
         referrer and User-Agent) and Caddy's JSON access log; line {} is `{}`",
        .0.log, .0.line, .0.text
    )]
    UnknownFormat(UnreadableLine),
}
