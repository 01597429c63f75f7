//! Audits access logs against a robots.txt file: which crawlers ignore it, and which hammer the site.
//!
//! ```
//! use robotsd::owner::logs::LogAudit;
//! use robotsd::formats::robots::Robots;
//!
//! let robots = Robots::parse(b"User-agent: *\nDisallow: /cart\n");
//! let log = r#"192.0.2.1 - - [03/Mar/2026:09:00:00 +0000] "GET /cart HTTP/1.1" 200 512 "-" "ExampleBot/1.0""#;
//! let mut audit = LogAudit::new(&robots);
//! audit.add("access.log", log.as_bytes());
//! let report = audit.run()?;
//! assert_eq!((report.agents[0].agent.as_str(), report.agents[0].disallowed), ("examplebot", 1));
//! # Ok::<(), robotsd::owner::logs::LogError>(())
//! ```

mod identify;
mod line_parser;
mod named;
mod positional;
mod rate;
mod report;
mod request;
mod stream;
mod suggest;
mod traffic;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Read;

pub use report::{AgentTraffic, LogError, LogReport, UnreadableLine};
use stream::LogStream;
use traffic::TrafficCounter;

use crate::formats::robots::Robots;

/// The logs of one site, to be judged by its file.
pub struct LogAudit<'a> {
    robots: &'a Robots,
    streams: Vec<LogStream<'a>>,
    times_are_starts: bool,
}

impl<'a> LogAudit<'a> {
    pub fn new(robots: &'a Robots) -> Self {
        Self { robots, streams: Vec::new(), times_are_starts: false }
    }

    /// Takes a time without a duration for the start of its request, as Apache logs it. nginx logs the end in the same
    /// format, so by default it may be either.
    pub fn take_times_as_starts(&mut self) {
        self.times_are_starts = true;
    }

    /// Adds a log, which [`Self::run`] reads. Logs may come in any order and overlap in time. `name` is for messages.
    pub fn add(&mut self, name: &str, log: impl Read + 'a) {
        self.streams.push(LogStream::new(name, log));
    }

    /// Reads the logs side by side, oldest request first.
    pub fn run(mut self) -> Result<LogReport, LogError> {
        let mut counter = TrafficCounter::new(self.robots, self.times_are_starts);
        let mut waiting = BinaryHeap::new();
        for (index, stream) in self.streams.iter_mut().enumerate() {
            waiting.extend(stream.advance()?.map(|request| Reverse((request.time.at, index))));
        }
        while let Some(Reverse((_, index))) = waiting.pop() {
            let stream = &mut self.streams[index];
            counter.count(stream.request());
            waiting.extend(stream.advance()?.map(|request| Reverse((request.time.at, index))));
        }
        let mut report = counter.finish();
        self.streams.into_iter().for_each(|stream| stream.add_unreadable_to(&mut report));
        Ok(report)
    }
}
