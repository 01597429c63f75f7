//! Splits a file into lines and reads the key and value of each.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use super::{Directive, Key, MAX_FILE_BYTES};
use crate::base::simd::{self, PaddedSlice, Simd16};

/// The part of a file that is read, as octets in an ASCII-compatible encoding.
#[derive(Debug)]
pub struct Source<'a> {
    bytes: Cow<'a, [u8]>,
    truncated: bool,
}

impl<'a> Source<'a> {
    /// Applies the size limit and the byte order mark. `truncated` says that the bytes were cut already.
    pub fn new(bytes: &'a [u8], truncated: bool) -> Self {
        let truncated = truncated || bytes.len() > MAX_FILE_BYTES;
        let bytes = &bytes[..bytes.len().min(MAX_FILE_BYTES)];
        let bytes = match Encoding::for_bom(bytes) {
            Some((encoding, mark)) if encoding == UTF_8 => Cow::Borrowed(&bytes[mark..]),
            Some((encoding, _)) => Cow::Owned(encoding.decode(bytes).0.into_owned().into_bytes()),
            None => Cow::Borrowed(bytes),
        };
        Self { bytes, truncated }
    }

    /// Whether the file went on past the size limit.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    /// The bytes of all whole lines.
    pub fn bytes(&self) -> &[u8] {
        match self.truncated {
            // A cut line could turn `Allow: /press` into `Allow: /pr`.
            true => &self.bytes[..memchr::memrchr2(b'\n', b'\r', &self.bytes).map_or(0, |end| end + 1)],
            false => &self.bytes,
        }
    }

    /// Every line, blank ones included.
    pub fn lines(&self) -> Lines<'_> {
        Lines { bytes: self.bytes(), start: 0, number: 0 }
    }
}

/// The lines of a [`Source`].
#[derive(Debug)]
pub struct Lines<'a> {
    bytes: &'a [u8],
    start: usize,
    number: u32,
}

impl<'a> Lines<'a> {
    /// Takes the next line if it is a rule in the usual spelling whose path needs no more reading, as most are.
    #[inline(always)]
    pub(super) fn next_literal_rule(&mut self) -> Option<(u32, Directive, PaddedSlice<'a>)> {
        let (key, rest) = Key::strip_usual(self.bytes.get(self.start..)?)?;
        let directive = match key {
            Key::Disallow => Directive::Disallow,
            Key::Allow => Directive::Allow,
            _ => return None,
        };
        if !rest.starts_with(b" /") {
            return None;
        }
        let path = self.bytes.len() - rest.len() + " ".len();
        let end = simd::first(self.bytes, path, |block| block.needs_escape() | block.any_of([b'?']));
        if !matches!(self.bytes.get(end), Some(b'\n' | b'\r')) {
            return None;
        }
        let number = self.end_line(end);
        Some((number, directive, PaddedSlice::of(self.bytes, path..end)))
    }

    /// Moves past the line that ends at `end`, and returns its number.
    #[inline(always)]
    fn end_line(&mut self, end: usize) -> u32 {
        self.start = match self.bytes[end..] {
            [b'\r', b'\n', ..] => end + 2,
            _ => end + 1,
        };
        self.number += 1;
        self.number
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Line<'a>> {
        let Self { bytes, start, .. } = *self;
        if start >= bytes.len() {
            return None;
        }
        let comment = simd::first_of(bytes, start, *b"\n\r#");
        let end = match bytes.get(comment) {
            Some(b'#') => simd::first_of(bytes, comment, *b"\n\r"),
            _ => comment,
        };
        let number = self.end_line(end);
        Some(Line { number, raw: &bytes[start..end], content: &bytes[start..comment] })
    }
}

/// One line of a file.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// Its number, from 1.
    pub number: u32,
    /// Its bytes without the line end.
    pub raw: &'a [u8],
    /// The part of `raw` before any comment.
    pub content: &'a [u8],
}

/// The record on a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field<'a> {
    /// The key that was understood.
    pub key: Key,
    /// The key as written.
    pub spelling: &'a [u8],
    /// Whether a colon follows the key.
    pub colon: bool,
    /// The value without the blanks and HTML tags around it.
    pub value: &'a [u8],
}

impl<'a> Line<'a> {
    /// The record on this line, if it holds one.
    #[inline(always)]
    pub fn field(&self) -> Option<Field<'a>> {
        if let Some((key, value)) = Key::strip_usual(self.content) {
            let spelling = &self.content[..self.content.len() - value.len() - ":".len()];
            return Some(Field { key, spelling, colon: true, value: trim(value) });
        }
        if self.content.is_empty() { None } else { self.unusual_field() }
    }

    fn unusual_field(&self) -> Option<Field<'a>> {
        // This comes before the comment is cut off, because a tag may hold a `#`.
        let text = skip_to_key(self.raw);
        let (key, known) = Key::at_start_of(text)?;
        let text = &text[..memchr::memchr(b'#', text).unwrap_or(text.len())];
        let word = text[known.len()..].iter().take_while(|&&byte| byte != b':' && !is_blank(byte)).count();
        let (spelling, rest) = text.split_at(known.len() + word);
        let second = trim(rest);
        let two_words = !known.contains(&b' ') && !second.is_empty() && !second.iter().copied().any(is_blank);
        match memchr::memchr(b':', rest) {
            // In `Disallow /a:b` and `Sitemap https://…` the colon is part of the value.
            Some(_) if two_words && is_path_or_url(second) => {
                Some(Field { key, spelling, colon: false, value: second })
            }
            Some(colon) => {
                let spelling = trim(&text[..spelling.len() + colon]);
                Some(Field { key, spelling, colon: true, value: trim(&rest[colon + 1..]) })
            }
            None => two_words.then_some(Field { key, spelling, colon: false, value: second }),
        }
    }
}

pub(super) fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn is_path_or_url(value: &[u8]) -> bool {
    matches!(value, [b'/' | b'*', ..]) || is_absolute_url(value)
}

/// Whether a value starts with a scheme and `://`.
pub fn is_absolute_url(value: &[u8]) -> bool {
    let scheme = value.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    scheme > 0 && value[scheme..].starts_with(b"://")
}

/// Skips what stands before a key: blanks, control and non-ASCII bytes, and HTML tags.
fn skip_to_key(line: &[u8]) -> &[u8] {
    let mut at = 0;
    loop {
        at = simd::first(line, at, Simd16::graphic);
        match line.get(at) {
            Some(b'<')
                if let end = simd::first_of(line, at, [b'>'])
                    && end < line.len() =>
            {
                at = end + 1
            }
            _ => return &line[at..],
        }
    }
}

/// Drops blanks, NULs and no-break spaces around a value, and a `<br>` or closing tag after it.
#[inline]
fn trim(mut value: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | 0 | 0x0B | 0x0C | 0xA0, rest @ ..] | [0xC2, 0xA0, rest @ ..] = value {
        value = rest;
    }
    loop {
        value = match value {
            [rest @ .., b' ' | b'\t' | 0 | 0x0B | 0x0C] | [rest @ .., 0xC2, 0xA0] => rest,
            [rest @ .., 0xA0] if !ends_in_utf8_character(value) => rest,
            [.., b'>'] => match trailing_tag(value) {
                Some(start) => &value[..start],
                None => return value,
            },
            _ => return value,
        };
    }
}

/// Tells the last byte of `à` (C3 A0) from a Latin-1 no-break space.
fn ends_in_utf8_character(value: &[u8]) -> bool {
    (2..=value.len().min(4)).any(|length| str::from_utf8(&value[value.len() - length..]).is_ok())
}

/// Where a final `<br>` or closing tag starts.
fn trailing_tag(value: &[u8]) -> Option<usize> {
    let start = memchr::memrchr(b'<', value)?;
    let is_markup = match &value[start + 1..value.len() - 1] {
        [b'/', name @ ..] => !name.is_empty() && name.iter().all(u8::is_ascii_alphanumeric),
        [b'b' | b'B', b'r' | b'R', rest @ ..] => rest.iter().all(|byte| matches!(byte, b' ' | b'/')),
        _ => false,
    };
    is_markup.then_some(start)
}
