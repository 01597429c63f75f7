//! A URL prepared once for any number of matches.

use std::borrow::Cow;
use std::fmt;

use super::escape;
use super::origin::{Origin, UrlError};
use crate::base::simd::{Simd16, WIDTH};

/// The longest URL that is judged.
pub const MAX_URL_BYTES: usize = 16 << 10;

/// A URL as a client would send it: its origin, and its path and query in the compared form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target<'a> {
    origin: Cow<'a, str>,
    path: Cow<'a, str>,
    /// The path with `%2F` and `%3A` decoded in its query, if it has any.
    folded_path: Option<Box<str>>,
}

impl<'a> Target<'a> {
    /// Reads an absolute HTTP URL. One that is already in the compared form is borrowed.
    #[inline(always)]
    pub fn parse(url: &'a str) -> Result<Self, UrlError> {
        if url.len() > MAX_URL_BYTES {
            return Err(UrlError::TooLong);
        }
        // The short cut takes the URLs whose origin is spelled our way and whose path no parser would restructure.
        match plain_origin_length(url.as_bytes()).map(|length| url.split_at(length)) {
            Some((origin, path)) if path.starts_with('/') && is_plain_path(url.as_bytes(), origin.len()) => {
                Ok(Self { origin: origin.into(), path: path.into(), folded_path: None })
            }
            Some((origin, "")) => Ok(Self { origin: origin.into(), path: "/".into(), folded_path: None }),
            Some((origin, path)) if let Some(target) = Self::with_escapes(origin, path) => Ok(target),
            _ => Self::parse_in_full(url),
        }
    }

    /// Reads a URL with the `url` crate alone. [`Self::parse`] must always agree with it.
    pub fn parse_in_full(url: &str) -> Result<Self, UrlError> {
        let url = url::Url::parse(url)?;
        let origin = String::from(Origin::of(&url)?);
        Ok(Self::rewritten(origin.into(), &url[url::Position::BeforePath..url::Position::AfterQuery]))
    }

    fn with_escapes(origin: &'a str, path: &str) -> Option<Self> {
        // URL parsers trim or drop blanks and controls, turn a backslash into a slash, and resolve dot segments.
        if !path.starts_with('/') || path.bytes().any(|byte| byte <= b' ' || byte == b'\\') {
            return None;
        }
        Some(Self::rewritten(origin.into(), path.split('#').next()?)).filter(|target| !target.path.contains("/."))
    }

    fn rewritten(origin: Cow<'a, str>, raw_path: &str) -> Self {
        let path = escape::normalise(raw_path.as_bytes(), false);
        let folded_path = match escape::fold_query(&path) {
            Cow::Owned(folded) => Some(folded.into()),
            Cow::Borrowed(_) => None,
        };
        Self { origin, path: path.into(), folded_path }
    }

    /// A copy that does not borrow from the URL.
    pub fn into_owned(self) -> Target<'static> {
        Target {
            origin: self.origin.into_owned().into(),
            path: self.path.into_owned().into(),
            folded_path: self.folded_path,
        }
    }

    /// Scheme, host and any port other than the default.
    #[inline]
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The origin as a key that can outlive the target. It borrows from the URL where it can.
    #[inline]
    pub fn origin_key(&self) -> Cow<'a, str> {
        self.origin.clone()
    }

    /// The host alone.
    pub fn host(&self) -> &str {
        Origin::host_of(&self.origin)
    }

    /// The path and query in the compared form.
    #[inline]
    pub fn path(&self) -> &str {
        &self.path
    }

    #[inline]
    pub(crate) fn folded_path(&self) -> &str {
        self.folded_path.as_deref().unwrap_or(&self.path)
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        f.write_str(&self.path)
    }
}

/// Whether the path that starts at `start` is in the compared form and has no segment that starts with a dot.
#[inline]
fn is_plain_path(url: &[u8], start: usize) -> bool {
    // Blocks overlap by a byte, so that each pair of neighbours lies within one.
    let blocks = (start..url.len()).step_by(WIDTH - 1).map(|at| Simd16::at(url, at));
    blocks.fold(0, |odd, block| odd | block.needs_escape() | (block.any_of([b'/']) << 1 & block.any_of([b'.']))) == 0
}

/// The length of the origin at the start of a URL, if the `url` crate would leave it as it is.
#[inline]
fn plain_origin_length(url: &[u8]) -> Option<usize> {
    let (start, default_port) =
        if url.starts_with(b"https://") { (8, 443) } else { url.starts_with(b"http://").then_some((7, 80))? };
    // One bit per byte of a host of up to 63, which no label can then exceed.
    let mut name = 0_u64;
    let mut dots = 0_u64;
    let mut dashes = 0_u64;
    for at in (start..url.len()).step_by(WIDTH).take(4) {
        let block = Simd16::at(url, at);
        let place = |bits: u32| u64::from(bits) << (at - start);
        name |= place(block.name_bytes());
        dots |= place(block.any_of([b'.']));
        dashes |= place(block.any_of([b'-']));
        if block.name_bytes() != 0xFFFF {
            break;
        }
    }
    let length @ 1..64 = name.trailing_ones() as usize else { return None };
    let label_starts = (dots << 1 | 1) & (u64::MAX >> (63 - length));
    // A label must not be empty, and one with two dashes after two letters may be punycode, which needs validating.
    if label_starts & (dots | 1 << length | (dashes >> 2 & dashes >> 3)) != 0 {
        return None;
    }
    let host = &url[start..][..length];
    let mut end = start + length;
    // A last label that starts with a digit may make the host an IPv4 address, in one of many spellings.
    if host[label_starts.ilog2() as usize].is_ascii_digit() && !is_dotted_decimal(host) {
        return None;
    }
    if url.get(end) == Some(&b':') {
        let digits = url[end + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let port = plain_number(&url[end + 1..][..digits])?;
        if port > 65535 || port == default_port {
            return None;
        }
        end += 1 + digits;
    }
    Some(end)
}

fn is_dotted_decimal(host: &[u8]) -> bool {
    let mut parts = host.split(|&byte| byte == b'.');
    parts.try_fold(0, |count, part| plain_number(part).filter(|&octet| octet < 256).map(|_| count + 1)) == Some(4)
}

/// Up to five decimal digits without a leading zero.
fn plain_number(digits: &[u8]) -> Option<u32> {
    if !(1..=5).contains(&digits.len()) || matches!(digits, [b'0', _, ..]) {
        return None;
    }
    digits.iter().try_fold(0, |number, &digit| Some(number * 10 + char::from(digit).to_digit(10)?))
}
