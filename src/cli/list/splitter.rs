//! Splits one row into cells (RFC 4180).

use std::io::{Cursor, SeekFrom};

use csv::{Position, ReaderBuilder, StringRecord, Terminator};

use super::kind::unquote;

/// The csv crate is given one row at a time, so that a stray quote cannot make it swallow the rest of the file.
pub struct Splitter {
    separator: char,
    /// Building a reader takes far longer than reading a row, so one is rewound and used again.
    reader: csv::Reader<Cursor<Vec<u8>>>,
    record: StringRecord,
}

impl Splitter {
    /// `separator` is ASCII. As a separator, a run of spaces counts as one.
    pub fn new(separator: char) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(separator as u8).terminator(Terminator::Any(b'\r')).has_headers(false).flexible(true);
        let mut reader = builder.from_reader(Cursor::default());
        // Otherwise the first rewind would consume a row as the header.
        reader.set_headers(StringRecord::new());
        Self { separator, reader, record: StringRecord::new() }
    }

    pub fn separator(&self) -> char {
        self.separator
    }

    /// The cells with the blanks around them, unless a quote is left open. The row holds no CR.
    pub fn raw_cells(&mut self, row: &str) -> Option<Vec<&str>> {
        let bytes = self.reader.get_mut().get_mut();
        bytes.clear();
        bytes.extend_from_slice(row.as_bytes());
        bytes.push(b'\r');
        self.reader.seek_raw(SeekFrom::Start(0), Position::new()).ok()?;
        self.reader.read_record(&mut self.record).ok()?;
        // Inside quotes, the CR that should have ended the row is part of the last cell.
        let is_open = self.record.as_slice().ends_with('\r');
        (!is_open).then(|| self.record.iter().filter(|cell| self.separator != ' ' || !cell.is_empty()).collect())
    }

    /// The trimmed cells. A quote that is left open is taken to close at the end.
    pub fn cells(&mut self, row: &str) -> Vec<String> {
        let trimmed = |cells: Vec<&str>| cells.into_iter().map(|cell| unquote(cell).to_owned()).collect();
        let whole = self.raw_cells(row).map(trimmed);
        whole.or_else(|| self.raw_cells(&format!("{row}\"")).map(trimmed)).unwrap_or_default()
    }
}
