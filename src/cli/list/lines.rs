//! Numbered lines, in bounded memory. CR, LF and CRLF end one.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::memchr2;

/// How much is read at once.
pub const BUFFER_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 64 << 10;

pub struct Line {
    /// From 1.
    pub number: u64,
    /// Missing if the line is too long.
    pub text: Option<String>,
}

pub struct Lines {
    reader: BufReader<DecodeReaderBytes<Box<dyn Read>, Vec<u8>>>,
    number: u64,
    after_cr: bool,
    /// Lines to give again, the next one last.
    returned: Vec<Line>,
}

impl Lines {
    pub fn new(bytes: Box<dyn Read>) -> Self {
        let text = DecodeReaderBytesBuilder::new().build_with_buffer(bytes, vec![0; BUFFER_BYTES]);
        let reader = BufReader::with_capacity(BUFFER_BYTES, text.expect("the buffer holds a character"));
        Self { reader, number: 0, after_cr: false, returned: Vec::new() }
    }

    pub fn next(&mut self) -> io::Result<Option<Line>> {
        if let Some(line) = self.returned.pop() {
            return Ok(Some(line));
        }
        if std::mem::take(&mut self.after_cr) && self.reader.fill_buf()?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        let mut bytes = Vec::new();
        loop {
            let buffer = self.reader.fill_buf()?;
            let end = memchr2(b'\n', b'\r', buffer);
            let (length, is_over) = (end.unwrap_or(buffer.len()), end.is_some() || buffer.is_empty());
            if buffer.is_empty() && bytes.is_empty() {
                return Ok(None);
            }
            bytes.extend_from_slice(&buffer[..length.min(MAX_LINE_BYTES + 1 - bytes.len())]);
            self.after_cr = buffer.get(length) == Some(&b'\r');
            self.reader.consume(length + usize::from(end.is_some()));
            if is_over {
                self.number += 1;
                let text = (bytes.len() <= MAX_LINE_BYTES).then(|| String::from_utf8_lossy(&bytes).into_owned());
                return Ok(Some(Line { number: self.number, text }));
            }
        }
    }

    /// Takes back lines that were read ahead.
    pub fn give_back(&mut self, lines: Vec<Line>) {
        self.returned.extend(lines.into_iter().rev());
    }

    /// Whether the next line has yet to be read from the input.
    pub fn would_wait(&self) -> bool {
        let buffer = self.reader.buffer();
        let buffer = buffer.strip_prefix(b"\n").filter(|_| self.after_cr).unwrap_or(buffer);
        self.returned.is_empty() && memchr2(b'\n', b'\r', buffer).is_none()
    }
}
