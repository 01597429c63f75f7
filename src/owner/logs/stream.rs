//! Reads one log request by request, in bounded memory.

use std::io::Read;

use super::line_parser::{LineKind, LineParser};
use super::request::LoggedRequest;
use super::{LogError, LogReport, UnreadableLine};
use crate::base::lines::LineReader;
use crate::base::quote::{excerpt, printable};

const UNREADABLE_SHOWN: usize = 5;

pub(super) struct LogStream<'a> {
    name: String,
    lines: LineReader<Box<dyn Read + 'a>>,
    parser: LineParser,
    has_requests: bool,
    unreadable: u64,
    first_unreadable: Vec<UnreadableLine>,
}

impl<'a> LogStream<'a> {
    pub fn new(name: &str, log: impl Read + 'a) -> Self {
        Self {
            name: printable(name),
            lines: LineReader::new(Box::new(log)),
            parser: LineParser::default(),
            has_requests: false,
            unreadable: 0,
            first_unreadable: Vec::new(),
        }
    }

    /// The request that [`Self::advance`] last moved to.
    pub fn request(&self) -> &LoggedRequest {
        &self.parser.request
    }

    /// Moves to the next request. At the end it fails if the log could not have shown any crawler.
    pub fn advance(&mut self) -> Result<Option<&LoggedRequest>, LogError> {
        while let Some(line) =
            self.lines.next_line().map_err(|cause| LogError::Read { log: self.name.clone(), cause })?
        {
            match if line.is_cut { LineKind::Unreadable } else { self.parser.parse(line.bytes) } {
                LineKind::Request => {
                    self.has_requests = true;
                    return Ok(Some(&self.parser.request));
                }
                LineKind::Skipped => {}
                LineKind::Unreadable => {
                    self.unreadable += 1;
                    if self.first_unreadable.len() < UNREADABLE_SHOWN {
                        let text = excerpt(line.bytes.trim_ascii());
                        self.first_unreadable.push(UnreadableLine { log: self.name.clone(), line: line.number, text });
                    }
                }
            }
        }
        match self.first_unreadable.first() {
            Some(first) if !self.has_requests => Err(LogError::UnknownFormat(first.clone())),
            _ if self.has_requests && !self.parser.has_seen_user_agent => Err(LogError::NoUserAgent(self.name.clone())),
            _ => Ok(None),
        }
    }

    pub fn add_unreadable_to(self, report: &mut LogReport) {
        report.unreadable_lines += self.unreadable;
        report.first_unreadable.extend(self.first_unreadable);
        report.first_unreadable.truncate(UNREADABLE_SHOWN);
    }
}
