//! A hash index that names the few rules of a large group that could match a path.
//!
//! Each rule is stored under one key that every matching path yields: its literal start (a prefix), or four adjacent
//! literal bytes from after a `*` (a window). A look-up probes the path's prefixes and all its four-byte windows. The
//! rules of one bucket form a linked list, a chain, through `StoredRule::next`. A chain may hold rules that do not
//! match, so the caller tests each. Nothing is sorted, so building takes time linear in the file.

use std::hash::{BuildHasher, Hasher};
use std::ops::ControlFlow;

use super::pattern::PatternInfo;

const LONGEST_PREFIX: usize = 64;
const WINDOW: usize = 4;

/// The kinds of key that one group uses, so that a look-up probes only those.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct KeyKinds {
    /// Bit `n` is set if a prefix of `n + 1` bytes is a key.
    prefix_lengths: u64,
    windows: bool,
}

impl KeyKinds {
    pub fn is_empty(self) -> bool {
        self.prefix_lengths == 0 && !self.windows
    }
}

/// The tables that all groups of a file share; the group's number salts each hash.
#[derive(Debug)]
pub(super) struct RuleIndex {
    prefixes: HashBuckets,
    /// A table of its own: a look-up probes it at each byte of the path, and prefixes in it would cause false hits.
    windows: HashBuckets,
}

impl RuleIndex {
    pub fn with_room_for(rules: usize, inner_wildcard_rules: usize) -> Self {
        Self { prefixes: HashBuckets::new(rules), windows: HashBuckets::new(inner_wildcard_rules.min(rules)) }
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.prefixes.0) + size_of_val(&*self.windows.0)
    }

    /// Puts rule number `rule` at the start of a chain, and returns the rule that it must link to.
    #[inline]
    pub fn insert(&mut self, group: u32, keys: &mut KeyKinds, rule: u32, text: &[u8], info: PatternInfo) -> u32 {
        // Past its `?`, a folded pattern matches more than one spelling.
        let exact = if info.folded { text.split_inclusive(|&byte| byte == b'?').next().unwrap_or(text) } else { text };
        let head = match usize::from(info.head).min(exact.len()).min(LONGEST_PREFIX) {
            0 => b"/",
            length => &exact[..length],
        };
        let prefix = prefix_hash(group, head);
        // A prefix of just `/`, or one that other rules have, would make a long chain. A window then spreads the rules.
        if info.has_inner_wildcard
            && (head.len() == 1 || self.prefixes.probe(prefix).is_some())
            && let Some(window) = self.best_window(group, &exact[head.len().min(exact.len())..], info.folded, rule)
        {
            keys.windows = true;
            return self.windows.push(window, rule);
        }
        keys.prefix_lengths |= 1 << (head.len() - 1);
        // This lets `chains` rule out all long prefixes with one probe.
        if let Some(start) = head.first_chunk() {
            self.prefixes.mark(start_hash(group, start));
        }
        self.prefixes.push(prefix, rule)
    }

    /// A window that no rule has taken, or else one picked so that rules spread over those that they share.
    fn best_window(&self, group: u32, text: &[u8], folded: bool, rule: u32) -> Option<u64> {
        // After a `*`, the text can lie in the URL's query, where a folded pattern's `/` and `:` match their escapes.
        let is_exact = |byte: &u8| match byte {
            b'*' | b'$' => false,
            b'/' | b':' => !folded,
            _ => true,
        };
        let literal = text.array_windows::<WINDOW>().rev().filter(|four| four.iter().all(is_exact));
        let mut hashes = literal.map(|four| window_hash(group, four));
        let all = hashes.clone();
        hashes
            .find(|&hash| self.windows.probe(hash).is_none())
            .or_else(|| all.min_by_key(|&hash| mix(hash, rule.into())))
    }

    /// Calls `visit` with the start of each chain that may hold a rule of the group that matches `path`.
    #[inline]
    pub fn chains(
        &self,
        group: u32,
        keys: KeyKinds,
        path: &[u8],
        mut visit: impl FnMut(u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        // Most paths start unlike every rule, which one probe shows.
        let is_known = path.first_chunk().is_some_and(|start| self.prefixes.probe(start_hash(group, start)).is_some());
        let longest = path.len().clamp(1, if is_known { LONGEST_PREFIX } else { WINDOW - 1 });
        let mut lengths = keys.prefix_lengths & (u64::MAX >> (LONGEST_PREFIX - longest));
        while lengths != 0 {
            if let Some(first) = self.prefixes.probe(prefix_hash(group, &path[..=lengths.trailing_zeros() as usize])) {
                visit(first)?;
            }
            lengths &= lengths - 1;
        }
        if keys.windows {
            let mut rest = path;
            while let Some((at, first)) = self.next_window(group, rest) {
                visit(first)?;
                rest = &rest[at + 1..];
            }
        }
        ControlFlow::Continue(())
    }

    /// Where the first window is that may be a key, and its chain. On its own, the loop stays in registers.
    #[inline(never)]
    fn next_window(&self, group: u32, path: &[u8]) -> Option<(usize, u32)> {
        let chain = |(at, four)| Some((at, self.windows.probe(window_hash(group, four))?));
        path.array_windows().enumerate().find_map(chain)
    }
}

#[derive(Debug)]
struct HashBuckets(Box<[Bucket]>);

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    /// The rule inserted last, which links to the one before. 0 ends the chain.
    first: u32,
    /// A Bloom filter of the bucket's keys, three bits each, so that nearly all probes for other keys miss.
    marks: u32,
}

/// 256 sets of three bits. Looking one up is quicker than making it.
const MARKS: [u32; 256] = {
    let mut marks = [0; 256];
    let mut at = 0;
    while at < 256 {
        marks[at] = (1_u32 | 2 << (at / 32) | 1 << (11 + 2 * (at / 32))).rotate_left(at as u32);
        at += 1;
    }
    marks
};

impl HashBuckets {
    fn new(buckets: usize) -> Self {
        Self(vec![Bucket::default(); buckets].into())
    }

    /// Puts `rule` at the start of a chain, and returns the rule that was there.
    #[inline]
    fn push(&mut self, hash: u64, rule: u32) -> u32 {
        std::mem::replace(&mut self.mark(hash).first, rule)
    }

    #[inline]
    fn mark(&mut self, hash: u64) -> &mut Bucket {
        let (at, mark) = self.locate(hash);
        self.0[at].marks |= mark;
        &mut self.0[at]
    }

    #[inline]
    fn probe(&self, hash: u64) -> Option<u32> {
        let (at, mark) = self.locate(hash);
        let bucket = self.0[at];
        (bucket.marks & mark == mark).then_some(bucket.first)
    }

    /// The bucket of a hash, and its bits in that bucket's filter.
    #[inline]
    fn locate(&self, hash: u64) -> (usize, u32) {
        (((u128::from(hash) * self.0.len() as u128) >> 64) as usize, MARKS[usize::from((hash >> 32) as u8)])
    }
}

#[inline(always)]
fn prefix_hash(group: u32, prefix: &[u8]) -> u64 {
    let mut hasher = foldhash::fast::FixedState::with_seed(group.into()).build_hasher();
    hasher.write(prefix);
    hasher.finish()
}

const ODD_CONSTANT: u64 = 0x9E37_79B9_7F4A_7C15;

#[inline]
fn mix(state: u64, word: u64) -> u64 {
    let product = u128::from(state ^ word) * u128::from(ODD_CONSTANT);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
fn window_hash(group: u32, four: &[u8; WINDOW]) -> u64 {
    u64::from(u32::from_le_bytes(*four)).wrapping_mul(ODD_CONSTANT.wrapping_mul(2 * u64::from(group) + 1))
}

#[inline]
fn start_hash(group: u32, start: &[u8; WINDOW]) -> u64 {
    window_hash(!group, start)
}
