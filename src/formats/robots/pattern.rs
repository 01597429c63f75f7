//! Path patterns with `*` and `$` (RFC 9309 2.2.3).

use crate::base::simd::{self, PaddedSlice};
use crate::formats::url::{Target, escape};

/// What is known about a pattern's text, so that matching need not find it out again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PatternInfo {
    /// The length of the literal start. It saturates, at more than the longest path.
    pub head: u16,
    /// Whether it has a `*` before its last literal byte.
    pub has_inner_wildcard: bool,
    /// Whether it has `/` or `:` after a `?`, and so is compared with the path in which their escapes are decoded.
    pub folded: bool,
}

impl PatternInfo {
    /// Appends a pattern that is a literal in the compared form already.
    #[inline]
    pub fn copy(literal: PaddedSlice<'_>, out: &mut Vec<u8>) -> Self {
        literal.append_to(out);
        Self { head: saturate(literal.length), has_inner_wildcard: false, folded: false }
    }

    /// Appends the compared form of a pattern to `out`.
    pub fn compile(value: &[u8], out: &mut Vec<u8>) -> Self {
        let start = out.len();
        let (body, anchor) = value.split_at(value.len() - usize::from(value.ends_with(b"$")));
        out.extend_from_slice(body);
        if simd::first(out, start, |block| block.needs_escape() & !block.any_of([b'*'])) < out.len() {
            out.truncate(start);
            out.extend_from_slice(escape::fold_query(&escape::normalise(body, true)).as_bytes());
        }
        let star = simd::first_of(out, start, [b'*']);
        let query = simd::first_of(out, start, [b'?']);
        let info = Self {
            head: saturate(star - start),
            has_inner_wildcard: out[star..].iter().any(|&byte| byte != b'*'),
            folded: simd::first_of(out, query, *b"/:") < out.len(),
        };
        out.extend_from_slice(anchor);
        info
    }

    /// Whether `text`, the pattern that this describes, matches, in time linear in the two lengths.
    #[inline(always)]
    pub fn matches(self, text: &[u8], target: &Target<'_>) -> bool {
        let path = if self.folded { target.folded_path() } else { target.path() }.as_bytes();
        let head = usize::from(self.head);
        // The last byte differs most often, and costs less than a call to compare them all.
        if head > path.len() || (head > 0 && path[head - 1] != text[head - 1]) || path[..head] != text[..head] {
            return false;
        }
        match &text[head..] {
            [] => true,
            [b'$'] => path.len() == head,
            [_star, rest @ ..] => !self.has_inner_wildcard || matches_after_star(rest, &path[head..]),
        }
    }
}

fn saturate(length: usize) -> u16 {
    length.try_into().unwrap_or(u16::MAX)
}

/// Each literal takes its leftmost place, which never rules out a match, so nothing is tried twice.
fn matches_after_star(pattern: &[u8], mut path: &[u8]) -> bool {
    let mut literals = pattern.strip_suffix(b"$").unwrap_or(pattern).split(|&byte| byte == b'*');
    if pattern.ends_with(b"$") {
        match path.strip_suffix(literals.next_back().unwrap_or_default()) {
            Some(before) => path = before,
            None => return false,
        }
    }
    for literal in literals.filter(|literal| !literal.is_empty()) {
        let Some(at) = find(path, literal) else { return false };
        path = &path[at + literal.len()..];
    }
    true
}

#[inline]
fn find(path: &[u8], literal: &[u8]) -> Option<usize> {
    // Setting up `memmem` costs more than searching a short path.
    if path.len() > 256 {
        return memchr::memmem::find(path, literal);
    }
    let last = literal.len() - 1;
    let is_here = |at: usize| path[at + last] == literal[last] && path[at..].starts_with(literal);
    simd::find(path, 0..path.len().saturating_sub(last), literal[0], is_here)
}

/// A pattern on its own, as overrides and usage statements have them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    text: Box<[u8]>,
    info: PatternInfo,
}

impl Pattern {
    /// Reads a value that starts with `/` or `*`.
    pub fn parse(value: &[u8]) -> Option<Self> {
        matches!(value, [b'/' | b'*', ..]).then(|| {
            let mut text = Vec::with_capacity(value.len());
            let info = PatternInfo::compile(value, &mut text);
            Self { text: text.into(), info }
        })
    }

    /// Whether it matches the URL's path and query.
    pub fn matches(&self, target: &Target<'_>) -> bool {
        self.info.matches(&self.text, target)
    }

    pub(super) fn info(&self) -> PatternInfo {
        self.info
    }

    /// The compared form, whose length ranks the pattern.
    pub fn as_str(&self) -> &str {
        escape::ascii(&self.text)
    }

    /// Whether the text of one pattern looks like a list, such as `/a, /b`.
    pub(crate) fn looks_like_several(text: &str) -> bool {
        [", ", "; ", " /", " *", ",/", ";/", "|/"].iter().any(|separator| text.contains(separator))
    }

    /// Whether it matches every path, as `/`, `*` and `/*$` do.
    pub fn matches_all(&self) -> bool {
        let text = self.as_str();
        let prefix = text.strip_suffix("*$").unwrap_or(text);
        matches!(prefix.trim_matches('*'), "" | "/")
    }
}
