//! The one form in which paths and patterns are compared (RFC 9309 2.2.2).

use std::borrow::Cow;

use crate::base::simd::{self, Simd16};

const HEX: &[u8; 16] = b"0123456789ABCDEF";

/// Whether a byte stands for itself in the compared form. `%`, `*` and `$` do not.
const fn is_plain(byte: u8) -> bool {
    byte.is_ascii_graphic()
        && !matches!(byte, b'"' | b'<' | b'>' | b'\\' | b'^' | b'{' | b'}' | b'`' | b'|' | b'%' | b'*' | b'$' | b'#')
}

/// The compared form of `text`, in which a `*` is a wildcard if `has_wildcards` is set and otherwise a literal.
pub(crate) fn normalise(text: &[u8], has_wildcards: bool) -> String {
    let mut out = Vec::with_capacity(text.len() + 8);
    let mut at = 0;
    loop {
        let special = simd::first(text, at, Simd16::needs_escape);
        out.extend_from_slice(&text[at..special]);
        let Some((byte, was_escaped, rest)) = next_octet(&text[special..]) else {
            return String::from_utf8(out).expect("the compared form is ASCII");
        };
        at = text.len() - rest.len();
        let keep = match (byte, was_escaped) {
            (_, true) => byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_' | b'~' | b'\''),
            // A stray `%` stays, unless decoding the digits after it would form an escape that nobody wrote.
            (b'%', _) => hex_digit(rest).and_then(hex_digit).is_none(),
            (b'*', _) => has_wildcards,
            _ => is_plain(byte),
        };
        match keep {
            true => out.push(byte),
            false => out.extend([b'%', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]),
        }
    }
}

/// The first octet, whether it was written as an escape, and the text after it.
#[inline]
fn next_octet(text: &[u8]) -> Option<(u8, bool, &[u8])> {
    match escaped_byte(text) {
        Some(byte) => Some((byte, true, &text[3..])),
        None => text.split_first().map(|(&byte, after)| (byte, false, after)),
    }
}

/// The text after the first octet, if that is a hex digit.
fn hex_digit(text: &[u8]) -> Option<&[u8]> {
    next_octet(text).filter(|(byte, ..)| byte.is_ascii_hexdigit()).map(|(.., after)| after)
}

pub(crate) fn escaped_byte(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = *text else { return None };
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

/// The compared form with `%2F` and `%3A` decoded after the first `?`, where they equal `/` and `:`.
pub(crate) fn fold_query(path: &str) -> Cow<'_, str> {
    match path.split_once('?') {
        Some((before, query)) if query.contains("%2F") || query.contains("%3A") => {
            Cow::Owned(format!("{before}?{}", query.replace("%2F", "/").replace("%3A", ":")))
        }
        _ => Cow::Borrowed(path),
    }
}

/// Reads bytes in the compared form, which are always ASCII.
#[inline]
pub(crate) fn ascii(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).expect("the compared form is ASCII")
}
