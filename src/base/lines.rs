//! Numbered lines of a stream, in bounded memory. CR, LF and CRLF each end a line.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::memchr2;

/// Room for a record that holds the text of a page, as Browsertrix writes them.
const MAX_LINE_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 64 << 10;

pub struct RawLine<'a> {
    /// From 1.
    pub number: u64,
    pub bytes: &'a [u8],
    /// The line is longer than 1 MiB, and `bytes` is only its start.
    pub is_cut: bool,
}

/// Where reading stopped after the last line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    AtNextLine,
    /// An LF may follow. Looking for it at once would block on a pipe that has sent a whole line.
    AfterCr,
    InsideLongLine,
}

/// UTF-16 with a byte order mark is turned into UTF-8. All other bytes pass as they are.
pub struct LineReader<R> {
    reader: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    number: u64,
    stop: Stop,
}

impl<R: Read> LineReader<R> {
    pub fn new(bytes: R) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, text),
            line: Vec::new(),
            number: 0,
            stop: Stop::AtNextLine,
        }
    }

    pub fn next_line(&mut self) -> io::Result<Option<RawLine<'_>>> {
        while self.stop == Stop::InsideLongLine {
            self.read_to_line_end()?;
        }
        if self.stop == Stop::AfterCr && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        if self.reader.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.read_to_line_end()?;
        self.number += 1;
        Ok(Some(RawLine { number: self.number, bytes: &self.line, is_cut: self.stop == Stop::InsideLongLine }))
    }

    fn read_to_line_end(&mut self) -> io::Result<()> {
        self.line.clear();
        self.stop = loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr2(b'\n', b'\r', buffer);
            let length = end.unwrap_or(buffer.len());
            if self.line.len() + length > MAX_LINE_BYTES {
                break Stop::InsideLongLine;
            }
            self.line.extend_from_slice(&buffer[..length]);
            match buffer.get(length).copied() {
                Some(line_end) => {
                    self.reader.consume(length + 1);
                    break if line_end == b'\r' { Stop::AfterCr } else { Stop::AtNextLine };
                }
                None if length == 0 => break Stop::AtNextLine,
                None => self.reader.consume(length),
            }
        };
        Ok(())
    }

    /// Whether the next line has yet to be read from the input, which may block.
    pub fn would_wait(&self) -> bool {
        let mut buffer = self.reader.buffer();
        if self.stop == Stop::AfterCr {
            buffer = buffer.strip_prefix(b"\n").unwrap_or(buffer);
        }
        memchr2(b'\n', b'\r', buffer).is_none()
    }

    /// The bytes from the start of the last line on.
    pub fn into_rest(mut self) -> impl Read {
        if self.stop != Stop::InsideLongLine {
            self.line.push(b'\n');
        }
        Cursor::new(self.line).chain(self.reader)
    }
}
