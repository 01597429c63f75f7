//! Looks at sixteen bytes at a time. Lines and URLs are short, so a loop over bytes spends its time mispredicting.

use std::ops::Range;

use wide::i8x16;

pub(crate) const WIDTH: usize = 16;

/// Up to sixteen bytes of a text. Each test gives one bit per byte, the first byte lowest.
#[derive(Clone, Copy)]
pub(crate) struct Simd16 {
    bytes: i8x16,
    /// How many of the bytes precede the place asked for.
    skipped: u32,
}

impl Simd16 {
    /// The bytes from `at`, which is at most the length of `text`. Near the end it reads backwards instead of past it.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Self {
        let start = at.min(text.len().saturating_sub(WIDTH));
        match text[start..].first_chunk::<WIDTH>() {
            Some(bytes) => Self::new(*bytes, at - start),
            None => Self::of_short(&text[at..]),
        }
    }

    #[cold]
    fn of_short(text: &[u8]) -> Self {
        let mut bytes = [0; WIDTH];
        bytes[WIDTH - text.len()..].copy_from_slice(text);
        Self::new(bytes, WIDTH - text.len())
    }

    #[inline(always)]
    fn new(bytes: [u8; WIDTH], skipped: usize) -> Self {
        Self { bytes: i8x16::from_array(bytes.map(|byte| byte as i8)), skipped: skipped as u32 }
    }

    /// Where one of `wanted` is.
    #[inline(always)]
    pub fn any_of<const N: usize>(self, wanted: [u8; N]) -> u32 {
        self.bits(self.equal_to(wanted))
    }

    /// Where a byte of a lower-case host name is, dots included.
    #[inline(always)]
    pub fn name_bytes(self) -> u32 {
        let within = |first: u8, last: u8| self.bytes.simd_gt(splat(first - 1)) & self.bytes.simd_lt(splat(last + 1));
        self.bits(within(b'a', b'z') | within(b'0', b'9') | self.equal_to(*b"-._"))
    }

    /// Where a printable ASCII character other than the space is.
    #[inline(always)]
    pub fn graphic(self) -> u32 {
        self.bits(self.bytes.simd_gt(splat(b' ')) & self.bytes.simd_lt(splat(0x7F)))
    }

    /// Where a byte is that may not stand for itself in a path: all that `escape` would rewrite, `!` and `~`.
    #[inline(always)]
    pub fn needs_escape(self) -> u32 {
        // Bytes over 127 are negative.
        let outside = self.bytes.simd_lt(splat(b'&')) | self.bytes.simd_gt(splat(b'z'));
        self.bits(outside | self.equal_to(*b"*<>\\^`"))
    }

    #[inline(always)]
    fn equal_to<const N: usize>(self, wanted: [u8; N]) -> i8x16 {
        wanted.into_iter().fold(i8x16::splat(0), |found, byte| found | self.bytes.simd_eq(splat(byte)))
    }

    #[inline(always)]
    fn bits(self, found: i8x16) -> u32 {
        found.to_bitmask() >> self.skipped
    }
}

#[inline(always)]
fn splat(byte: u8) -> i8x16 {
    i8x16::splat(byte as i8)
}

/// Some bytes of a text, which knows what follows them.
#[derive(Clone, Copy)]
pub(crate) struct PaddedSlice<'a> {
    onwards: &'a [u8],
    pub length: usize,
}

impl<'a> PaddedSlice<'a> {
    #[inline(always)]
    pub fn of(text: &'a [u8], range: Range<usize>) -> Self {
        Self { onwards: &text[range.start..], length: range.end - range.start }
    }

    /// Copies too much and cuts it off, where it can: a copy of a fixed size needs no call.
    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        let end = out.len() + self.length;
        match self.onwards.first_chunk::<{ 2 * WIDTH }>() {
            Some(pair) if self.length <= pair.len() => out.extend_from_slice(pair),
            _ => out.extend_from_slice(&self.onwards[..self.length]),
        }
        out.truncate(end);
    }
}

/// The first place in `range` that holds `byte` and that `confirm` accepts.
#[inline(always)]
pub(crate) fn find(text: &[u8], range: Range<usize>, byte: u8, confirm: impl Fn(usize) -> bool) -> Option<usize> {
    let mut at = range.start;
    while at < range.end {
        let mut marked = Simd16::at(text, at).any_of([byte]);
        while marked != 0 {
            let place = at + marked.trailing_zeros() as usize;
            if place < range.end && confirm(place) {
                return Some(place);
            }
            marked &= marked - 1;
        }
        at += WIDTH;
    }
    None
}

/// The first place from `at` on that `test` marks, or else the end.
#[inline(always)]
pub(crate) fn first(text: &[u8], mut at: usize, test: impl Fn(Simd16) -> u32) -> usize {
    // Two blocks at once hold most paths and lines, so the loop's end is seldom mispredicted.
    while let Some(pair) = text.get(at..).and_then(<[u8]>::first_chunk::<{ 2 * WIDTH }>) {
        match test(Simd16::at(pair, 0)) | test(Simd16::at(pair, WIDTH)) << WIDTH {
            0 => at += 2 * WIDTH,
            marked => return at + marked.trailing_zeros() as usize,
        }
    }
    while at < text.len() {
        match test(Simd16::at(text, at)) {
            0 => at += WIDTH,
            marked => return at + marked.trailing_zeros() as usize,
        }
    }
    text.len()
}

/// The first place from `at` on that holds one of `wanted`, or else the end.
#[inline(always)]
pub(crate) fn first_of<const N: usize>(text: &[u8], at: usize, wanted: [u8; N]) -> usize {
    first(text, at, |block| block.any_of(wanted))
}
