//! A hash index that names the few rules of a large group that could match a path.
//!
//! Each rule is filed under one key that every matching path yields: its literal start, or four adjacent literal
//! bytes from after a `*`. A look-up probes the path's prefixes and its four-byte windows. Nothing is sorted, so
//! building takes time linear in the file.

use std::ops::ControlFlow;

use super::pattern::Shape;

const LONGEST_PREFIX: usize = 64;
const WINDOW: usize = 4;

/// The kinds of key that one group has filed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Keys {
    /// Bit `n` is set if a prefix of `n + 1` bytes is filed.
    prefix_lengths: u64,
    windows: bool,
}

impl Keys {
    pub fn is_empty(self) -> bool {
        self.prefix_lengths == 0 && !self.windows
    }
}

/// The table that all groups of a file share; the group's number salts each hash.
#[derive(Debug, Default)]
pub(super) struct Index {
    buckets: Box<[Bucket]>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Bucket {
    /// The rule filed last, which links to the one before. 0 ends the chain.
    first: u32,
    /// Two bits per key, so that nearly all probes of a taken bucket still miss.
    marks: u32,
}

impl Index {
    pub fn with_room_for(rules: usize) -> Self {
        Self { buckets: vec![Bucket::default(); rules].into() }
    }

    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.buckets)
    }

    /// Files rule number `rule` and returns the rule that it must link to.
    #[inline]
    pub fn file(&mut self, group: u32, keys: &mut Keys, rule: u32, text: &[u8], shape: Shape) -> u32 {
        // Past its `?`, a folded pattern matches more than one spelling.
        let sure = if shape.folded { text.split_inclusive(|&byte| byte == b'?').next().unwrap_or(text) } else { text };
        let head = match usize::from(shape.head).min(sure.len()).min(LONGEST_PREFIX) {
            0 => b"/",
            length => &sure[..length],
        };
        let prefix = PrefixHasher::new(group).hash(head);
        let crowded = shape.floating && (head.len() == 1 || self.probe(prefix).is_some());
        let window = if crowded { self.best_window(group, &sure[head.len().min(sure.len())..], rule) } else { None };
        match window {
            Some(_) => keys.windows = true,
            None => keys.prefix_lengths |= 1 << (head.len() - 1),
        }
        if let (None, Some(start)) = (window, head.first_chunk()) {
            let (at, mark) = self.locate(start_hash(group, start));
            self.buckets[at].marks |= mark;
        }
        let (at, mark) = self.locate(window.unwrap_or(prefix));
        let before = self.buckets[at];
        self.buckets[at] = Bucket { first: rule, marks: before.marks | mark };
        before.first
    }

    /// A window that no rule has taken, or else one picked so that rules spread over those that they share.
    fn best_window(&self, group: u32, text: &[u8], rule: u32) -> Option<u64> {
        let literal =
            text.array_windows::<WINDOW>().rev().filter(|four| !four.iter().any(|b| matches!(b, b'*' | b'$')));
        let mut hashes = literal.map(|four| window_hash(group, four));
        let all = hashes.clone();
        hashes.find(|&hash| self.probe(hash).is_none()).or_else(|| all.min_by_key(|&hash| mix(hash, rule.into())))
    }

    /// Calls `visit` with the start of each chain that may hold a rule of the group that matches `path`.
    #[inline]
    pub fn chains(
        &self,
        group: u32,
        keys: Keys,
        path: &[u8],
        mut visit: impl FnMut(u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut hasher = PrefixHasher::new(group);
        // Most paths start unlike every rule, which one probe shows.
        let is_known = path.first_chunk().is_some_and(|start| self.probe(start_hash(group, start)).is_some());
        let longest = path.len().clamp(1, if is_known { LONGEST_PREFIX } else { WINDOW - 1 });
        let mut lengths = keys.prefix_lengths & (u64::MAX >> (LONGEST_PREFIX - longest));
        while lengths != 0 {
            if let Some(first) = self.probe(hasher.hash(&path[..=lengths.trailing_zeros() as usize])) {
                visit(first)?;
            }
            lengths &= lengths - 1;
        }
        if keys.windows {
            for four in path.array_windows::<WINDOW>() {
                if let Some(first) = self.probe(window_hash(group, four)) {
                    visit(first)?;
                }
            }
        }
        ControlFlow::Continue(())
    }

    #[inline]
    fn probe(&self, hash: u64) -> Option<u32> {
        let (at, mark) = self.locate(hash);
        let bucket = self.buckets[at];
        (bucket.marks & mark == mark).then_some(bucket.first)
    }

    #[inline]
    fn locate(&self, hash: u64) -> (usize, u32) {
        ((((hash >> 32) * self.buckets.len() as u64) >> 32) as usize, 1 << (hash >> 27 & 31) | 1 << (hash >> 22 & 31))
    }
}

/// Hashes ever longer prefixes of one text without reading its start again.
struct PrefixHasher {
    state: u64,
    consumed: usize,
}

impl PrefixHasher {
    fn new(group: u32) -> Self {
        Self { state: group.into(), consumed: 0 }
    }

    #[inline]
    fn hash(&mut self, prefix: &[u8]) -> u64 {
        while let Some((word, [_, ..])) = prefix[self.consumed..].split_first_chunk() {
            self.state = mix(self.state, u64::from_le_bytes(*word));
            self.consumed += 8;
        }
        let end = match prefix.last_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => prefix.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        mix(self.state, end)
    }
}

const ODD_CONSTANT: u64 = 0x9E37_79B9_7F4A_7C15;

#[inline]
fn mix(state: u64, word: u64) -> u64 {
    let product = u128::from(state ^ word) * u128::from(ODD_CONSTANT);
    product as u64 ^ (product >> 64) as u64
}

#[inline]
fn window_hash(group: u32, four: &[u8; WINDOW]) -> u64 {
    (u64::from(group) << 32 | u64::from(u32::from_le_bytes(*four))).wrapping_mul(ODD_CONSTANT)
}

#[inline]
fn start_hash(group: u32, start: &[u8; WINDOW]) -> u64 {
    window_hash(!group, start)
}
