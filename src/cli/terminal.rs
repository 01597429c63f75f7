//! Standard output and error, and the forms in which foreign text cannot steer a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;

use console::{Term, measure_text_width, style};
use serde::Serialize;

use crate::base::quote::printable;

/// Text is not wrapped into a narrower column than this.
const MIN_WRAPPED_WIDTH: usize = 20;

/// The width of standard output, if it is a terminal.
static WIDTH: LazyLock<Option<usize>> = LazyLock::new(|| Term::stdout().size_checked().map(|(_, width)| width.into()));

/// The reader of the output has gone, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("the pipe is closed")]
pub struct ClosedPipe;

/// Writes to standard output.
pub fn print(bytes: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes.as_ref()).and_then(|()| output.flush()).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow::anyhow!("cannot write the output: {error}"),
    })
}

/// Writes a line to standard error.
pub fn note(text: impl Display) {
    tell(format!("{}\n", escape_controls(&text.to_string())));
}

/// Writes a line to standard error, marked as an error.
pub fn error(text: impl Display) {
    tell(format!("{} {}\n", style("error:").for_stderr().red().bold(), escape_controls(&text.to_string())));
}

fn tell(line: String) {
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(line.as_bytes());
}

/// The text with control, invisible and direction-changing characters written as escapes.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if is_plain(text) { text.into() } else { printable(text).into() }
}

fn is_plain(text: &str) -> bool {
    text.bytes().fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
}

/// On a terminal, breaks text that starts at `column` between words, and indents the lines after the first.
pub fn wrap(text: &str, column: usize, indent: usize) -> String {
    WIDTH.map_or_else(|| text.to_owned(), |width| wrap_at(width, text, column, indent))
}

fn wrap_at(width: usize, text: &str, mut column: usize, indent: usize) -> String {
    let indent = if indent + MIN_WRAPPED_WIDTH <= width { indent } else { 4 };
    let mut wrapped = String::with_capacity(text.len());
    for word in text.split_inclusive(' ') {
        if column > indent && column + measure_text_width(word.trim_end()) > width {
            wrapped.truncate(wrapped.trim_end().len());
            wrapped += &format!("\n{:indent$}", "");
            column = indent;
        }
        wrapped += word;
        column += measure_text_width(word);
    }
    wrapped
}

/// One line of JSON in ASCII.
pub fn json_line(value: &impl Serialize) -> String {
    ascii_json(serde_json::to_string(value).expect("output is plain data")) + "\n"
}

/// The same JSON in ASCII. serde_json escapes only C0, and leaves C1 and the bidirectional controls.
pub fn ascii_json(json: String) -> String {
    if json.is_ascii() && !json.contains('\x7f') {
        return json;
    }
    let mut ascii = String::with_capacity(json.len() * 2);
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    ascii
}

/// Prints lines of a robots.txt. What a terminal would not show is percent-encoded, which crawlers read as the same.
pub fn print_robots_txt(text: &str) -> anyhow::Result<()> {
    let mut shown = String::with_capacity(text.len());
    for character in text.split_inclusive(|_| true) {
        match character == "\n" || escape_controls(character) == character {
            true => shown += character,
            false => shown.extend(character.bytes().map(|byte| format!("%{byte:02X}"))),
        }
    }
    print(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_wraps_under_its_column_unless_that_is_too_narrow() {
        let text = "one two three four five six";
        assert_eq!(wrap_at(26, text, 6, 6), "one two three four\n      five six");
        assert_eq!(wrap_at(30, text, 22, 22), "one two\n    three four five six");
    }
}
