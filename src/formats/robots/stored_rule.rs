//! One rule in twelve bytes. Rules are most of what a cached file holds.

use super::pattern::PatternInfo;
use super::{Directive, MAX_FILE_BYTES};

/// Room for a line's or a rule's number.
const NUMBER_BITS: u32 = 22;
const _: () = assert!(MAX_FILE_BYTES < 1 << NUMBER_BITS);

const INNER_WILDCARD: u64 = 1 << 16;
const FOLDED: u64 = 1 << 17;
const ALLOWS: u64 = 1 << 18;
const SCOPED: u64 = 1 << 19;
const LINE_AT: u32 = 20;
const NEXT_AT: u32 = LINE_AT + NUMBER_BITS;

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(super) struct StoredRule {
    /// Where its pattern ends. It starts where that of the rule before ends.
    pub end: u32,
    /// From the lowest: the head's length, the four flags, the line and the next rule.
    bits: u64,
}

impl StoredRule {
    #[inline]
    pub fn new(end: usize, line: u32, directive: Directive, is_scoped: bool, info: PatternInfo) -> Self {
        let flag = |flag: u64, is_set: bool| flag * u64::from(is_set);
        let flags = flag(INNER_WILDCARD, info.has_inner_wildcard)
            | flag(FOLDED, info.folded)
            | flag(ALLOWS, directive == Directive::Allow)
            | flag(SCOPED, is_scoped);
        Self { end: end as u32, bits: u64::from(info.head) | flags | u64::from(line) << LINE_AT }
    }

    #[inline]
    pub fn info(self) -> PatternInfo {
        PatternInfo {
            head: self.bits as u16,
            has_inner_wildcard: self.bits & INNER_WILDCARD != 0,
            folded: self.bits & FOLDED != 0,
        }
    }

    #[inline]
    pub fn allows(self) -> bool {
        self.bits & ALLOWS != 0
    }

    /// Whether it applies to one origin only.
    #[inline]
    pub fn is_scoped(self) -> bool {
        self.bits & SCOPED != 0
    }

    #[inline]
    pub fn line(self) -> u32 {
        (self.bits >> LINE_AT) as u32 & ((1 << NUMBER_BITS) - 1)
    }

    /// The next rule in its bucket of the index.
    #[inline]
    pub fn next(self) -> u32 {
        (self.bits >> NEXT_AT) as u32
    }

    /// Sets [`Self::next`], once.
    #[inline]
    pub fn link(&mut self, next: u32) {
        self.bits |= u64::from(next) << NEXT_AT;
    }
}
