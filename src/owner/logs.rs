//! Audits access logs against a robots.txt file: which crawlers ignore it, and which hammer the site.
//!
//! ```
//! use robotsd::owner::logs::Audit;
//! use robotsd::formats::robots::Robots;
//!
//! let robots = Robots::parse(b"User-agent: *\nDisallow: /cart\n");
//! let log = r#"192.0.2.1 - - [03/Mar/2026:09:00:00 +0000] "GET /cart HTTP/1.1" 200 512 "-" "ExampleBot/1.0""#;
//! let mut audit = Audit::new(&robots);
//! audit.add("access.log", log.as_bytes());
//! let report = audit.run()?;
//! assert_eq!((report.agents[0].agent.as_str(), report.agents[0].disallowed), ("examplebot", 1));
//! # Ok::<(), robotsd::owner::logs::LogError>(())
//! ```

mod formats;
mod identify;
mod report;
mod rhythm;
mod stream;
mod suggest;
mod tally;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::BufRead;

pub use report::{AgentTraffic, LogError, Report, UnreadableLine};
use stream::Stream;
use tally::Tally;

use crate::formats::robots::Robots;

/// The logs of one site, to be judged by its file.
pub struct Audit<'a> {
    robots: &'a Robots,
    streams: Vec<Stream<'a>>,
}

impl<'a> Audit<'a> {
    /// An audit without logs.
    pub fn new(robots: &'a Robots) -> Self {
        Self { robots, streams: Vec::new() }
    }

    /// Adds a log, which [`Self::run`] reads. Logs may come in any order and overlap in time. `name` is for messages.
    pub fn add(&mut self, name: &str, log: impl BufRead + 'a) {
        self.streams.push(Stream::new(name, log));
    }

    /// Reads the logs side by side, oldest request first.
    ///
    /// # Errors
    /// If reading fails, or a log has lines and none of them is in a known format.
    pub fn run(mut self) -> Result<Report, LogError> {
        let mut tally = Tally::new(self.robots);
        let mut waiting = BinaryHeap::new();
        for (index, stream) in self.streams.iter_mut().enumerate() {
            waiting.extend(stream.advance()?.map(|request| Reverse((request.at, index))));
        }
        while let Some(Reverse((_, index))) = waiting.pop() {
            let stream = &mut self.streams[index];
            tally.count(stream.request());
            waiting.extend(stream.advance()?.map(|request| Reverse((request.at, index))));
        }
        let mut report = tally.finish();
        self.streams.into_iter().for_each(|stream| stream.add_unreadable_to(&mut report));
        Ok(report)
    }
}
