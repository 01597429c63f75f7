//! Reads one log request by request, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::formats::Request;
use super::{LogError, Report, UnreadableLine};
use crate::base::quote::{excerpt, printable};

/// Servers refuse requests long before their log lines get this long.
const MAX_LINE_BYTES: u64 = 256 << 10;

const UNREADABLE_SHOWN: usize = 5;

pub(super) struct Stream<'a> {
    name: String,
    reader: BufReader<Box<dyn Read + 'a>>,
    line: Vec<u8>,
    number: u64,
    request: Request,
    any_read: bool,
    unreadable: u64,
    first_unreadable: Vec<UnreadableLine>,
}

impl<'a> Stream<'a> {
    pub fn new(name: &str, log: impl Read + 'a) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
        Self {
            name: printable(name),
            reader: BufReader::new(Box::new(text)),
            line: Vec::new(),
            number: 0,
            request: Request::default(),
            any_read: false,
            unreadable: 0,
            first_unreadable: Vec::new(),
        }
    }

    /// The request that [`Self::advance`] last moved to.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Moves to the next readable line.
    pub fn advance(&mut self) -> Result<Option<&Request>, LogError> {
        while let Some(whole) = self.next_line().map_err(|cause| LogError::Read { log: self.name.clone(), cause })? {
            let line = self.line.trim_ascii();
            if whole && self.request.read(line).is_some() {
                self.any_read = true;
                return Ok(Some(&self.request));
            }
            if !line.is_empty() {
                self.unreadable += 1;
                if self.first_unreadable.len() < UNREADABLE_SHOWN {
                    let (log, text) = (self.name.clone(), excerpt(line));
                    self.first_unreadable.push(UnreadableLine { log, line: self.number, text });
                }
            }
        }
        match self.first_unreadable.first() {
            Some(first) if !self.any_read => Err(LogError::UnknownFormat(first.clone())),
            _ => Ok(None),
        }
    }

    /// Reads the start of a line, and says whether that is all of it.
    fn next_line(&mut self) -> io::Result<Option<bool>> {
        self.line.clear();
        self.number += 1;
        let length = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)?;
        let whole = (length as u64) < MAX_LINE_BYTES || self.line.ends_with(b"\n");
        if !whole {
            self.reader.skip_until(b'\n')?;
        }
        Ok((length > 0).then_some(whole))
    }

    pub fn add_unreadable_to(self, report: &mut Report) {
        report.unreadable_lines += self.unreadable;
        report.first_unreadable.extend(self.first_unreadable);
        report.first_unreadable.truncate(UNREADABLE_SHOWN);
    }
}
