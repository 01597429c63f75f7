//! A URL prepared once for any number of matches.

use std::borrow::Cow;
use std::fmt;

use super::escape::{self, found};
use super::origin::{Origin, UrlError, is_name_byte};

/// The longest URL that is judged.
pub const MAX_URL_BYTES: usize = 16 << 10;

/// A URL as a client would send it: its origin, and its path and query in the compared form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target<'a> {
    origin: Cow<'a, str>,
    path: Cow<'a, str>,
    folded_path: Option<Box<str>>,
}

impl<'a> Target<'a> {
    /// Reads an absolute HTTP URL. One that is already in the compared form is borrowed.
    #[inline]
    pub fn parse(url: &'a str) -> Result<Self, UrlError> {
        if url.len() > MAX_URL_BYTES {
            return Err(UrlError::TooLong);
        }
        Self::short_cut(url).map_or_else(|| Self::parse_in_full(url), Ok)
    }

    /// Reads a URL with the `url` crate alone. [`Self::parse`] must always agree with it.
    pub fn parse_in_full(url: &str) -> Result<Self, UrlError> {
        let url = url::Url::parse(url)?;
        let origin = String::from(Origin::of(&url)?);
        Ok(Self::rewritten(origin.into(), &url[url::Position::BeforePath..url::Position::AfterQuery]))
    }

    /// Takes the URLs whose origin is spelled our way and whose path no parser would restructure.
    #[inline]
    fn short_cut(url: &'a str) -> Option<Self> {
        let (origin, mut path) = url.split_at(plain_origin_length(url.as_bytes())?);
        let mut flags = escape::scan(path.as_bytes());
        if flags & found::SYNTAX != 0 {
            path = path.split_once('#')?.0;
            flags = escape::scan(path.as_bytes());
        }
        let path = match path.as_bytes() {
            [] => "/",
            [b'/', ..] if flags & found::SYNTAX == 0 && !may_have_dot_segment(path.as_bytes(), flags) => path,
            _ => return None,
        };
        Some(match flags & (found::ESCAPE | found::STAR) {
            0 => Self { origin: origin.into(), path: path.into(), folded_path: None },
            _ => Self::rewritten(origin.into(), path),
        })
    }

    fn rewritten(origin: Cow<'a, str>, raw_path: &str) -> Self {
        let mut path = Vec::with_capacity(raw_path.len() + 8);
        escape::normalise(raw_path.as_bytes(), false, &mut path);
        let path = String::from_utf8(path).expect("the compared form is ASCII");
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
    pub(super) fn folded_path(&self) -> &str {
        self.folded_path.as_deref().unwrap_or(&self.path)
    }
}

impl fmt::Display for Target<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.origin)?;
        f.write_str(&self.path)
    }
}

#[inline]
fn may_have_dot_segment(path: &[u8], flags: u8) -> bool {
    let pairs = || path.iter().zip(&path[1..]);
    // A fold has no early exit, so it compiles to vector instructions.
    let follows_slash = |byte: u8| pairs().fold(false, |any, (&a, &b)| any | ((a == b'/') & (b == byte)));
    (flags & found::DOT != 0 && follows_slash(b'.'))
        || (flags & found::ESCAPE != 0 && path.windows(4).any(|four| four.eq_ignore_ascii_case(b"/%2e")))
}

/// The length of the origin at the start of a URL, if the `url` crate would leave it as it is.
#[inline]
fn plain_origin_length(url: &[u8]) -> Option<usize> {
    let (start, default_port) = match url {
        [b'h', b't', b't', b'p', b's', b':', b'/', b'/', ..] => (8, 443),
        [b'h', b't', b't', b'p', b':', b'/', b'/', ..] => (7, 80),
        _ => return None,
    };
    let mut end = start;
    let last_label = loop {
        let label = &url[end..];
        let label = &label[..label.iter().position(|&byte| !is_name_byte(byte)).unwrap_or(label.len())];
        // Punycode needs validating.
        if !(1..=63).contains(&label.len()) || label.starts_with(b"xn--") {
            return None;
        }
        end += label.len();
        match url.get(end) {
            Some(b'.') => end += 1,
            _ => break label,
        }
    };
    let host = &url[start..end];
    // A last label that starts with a digit may make the host an IPv4 address, in one of many spellings.
    if host.len() > 253 || (last_label[0].is_ascii_digit() && !is_dotted_decimal(host)) {
        return None;
    }
    if url.get(end) == Some(&b':') {
        let digits = url[end + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        plain_number(&url[end + 1..][..digits]).filter(|&port| port <= 65535 && port != default_port)?;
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
