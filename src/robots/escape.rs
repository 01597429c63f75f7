//! The one form in which paths and patterns are compared (RFC 9309 2.2.2).

use std::borrow::Cow;

const HEX: &[u8; 16] = b"0123456789ABCDEF";

/// Whether a byte stands for itself in the compared form. `%`, `*` and `$` do not.
const fn is_plain(byte: u8) -> bool {
    byte.is_ascii_graphic()
        && !matches!(byte, b'"' | b'<' | b'>' | b'\\' | b'^' | b'{' | b'}' | b'`' | b'|' | b'%' | b'*' | b'$' | b'#')
}

/// What a scan of a path or pattern came across.
pub(super) mod found {
    /// A byte that may need rewriting, other than `*`.
    pub const ESCAPE: u8 = 1;
    pub const STAR: u8 = 2;
    pub const QUERY: u8 = 4;
    pub const DOT: u8 = 8;
    /// A byte that URL parsers drop, trim, replace or stop at.
    pub const SYNTAX: u8 = 16;
}

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut index = 0;
    while index < 256 {
        classes[index] = match index as u8 {
            b'*' => found::STAR,
            b'?' => found::QUERY,
            b'.' => found::DOT,
            ..=b' ' | b'\\' | b'#' => found::ESCAPE | found::SYNTAX,
            byte if is_plain(byte) => 0,
            _ => found::ESCAPE,
        };
        index += 1;
    }
    classes
};

/// The [`found`] flags of all the bytes.
#[inline]
pub(super) fn scan(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |all, &byte| all | CLASSES[byte as usize])
}

/// Appends the compared form of `text`, in which a `*` is a wildcard if `stars` is set and otherwise a literal.
pub(super) fn normalise(text: &[u8], stars: bool, out: &mut Vec<u8>) {
    let mut rest = text;
    while let [first, after @ ..] = rest {
        let (byte, keep) = match escaped_byte(rest) {
            Some(byte) => {
                rest = &rest[3..];
                (byte, byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~' | b'\''))
            }
            None => {
                rest = after;
                (*first, is_plain(*first) || *first == b'%' || (stars && *first == b'*'))
            }
        };
        match keep {
            true => out.push(byte),
            false => out.extend([b'%', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]),
        }
    }
}

pub(crate) fn escaped_byte(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else { return None };
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

/// The compared form with `%2F` and `%3A` decoded after the first `?`, where they equal `/` and `:`.
pub(super) fn fold_query(path: &str) -> Cow<'_, str> {
    match path.split_once('?') {
        Some((before, query)) if query.contains("%2F") || query.contains("%3A") => {
            Cow::Owned(format!("{before}?{}", query.replace("%2F", "/").replace("%3A", ":")))
        }
        _ => Cow::Borrowed(path),
    }
}

/// Reads bytes in the compared form, which are always ASCII.
#[inline]
pub(super) fn ascii(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the compared form is ASCII")
}
