//! CSV in which text stays text.

use std::io::Write;

use csv::{QuoteStyle, WriterBuilder};

use super::terminal::escape_controls;

pub fn writer<W: Write>(output: W) -> csv::Writer<W> {
    WriterBuilder::new().has_headers(false).quote_style(QuoteStyle::NonNumeric).from_writer(output)
}

/// A cell that no spreadsheet takes for a formula.
pub fn text(text: &str) -> String {
    let text = escape_controls(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into_owned() }
}
