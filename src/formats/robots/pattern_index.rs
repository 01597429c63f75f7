//! The index of a file's rules, for a list of patterns that stand on their own.

use std::ops::ControlFlow;

use super::Pattern;
use super::index::{KeyKinds, RuleIndex};
use crate::formats::url::Target;

/// All patterns form one group.
const GROUP: u32 = 0;

#[derive(Debug)]
pub struct PatternIndex {
    index: RuleIndex,
    keys: KeyKinds,
    /// For each pattern, the next in its chain. The index numbers patterns from 1, and 0 ends a chain.
    next: Box<[u32]>,
}

impl PatternIndex {
    pub fn new(patterns: &[&Pattern]) -> Self {
        let with_wildcards = patterns.iter().filter(|pattern| pattern.info().has_inner_wildcard).count();
        let mut index = RuleIndex::with_room_for(patterns.len(), with_wildcards);
        let mut keys = KeyKinds::default();
        let mut next = Vec::with_capacity(patterns.len());
        for (number, pattern) in (1..).zip(patterns) {
            next.push(index.insert(GROUP, &mut keys, number, pattern.as_str().as_bytes(), pattern.info()));
        }
        Self { index, keys, next: next.into() }
    }

    /// The places, in rising order, of some of the patterns, among which are all that match.
    pub fn candidates(&self, target: &Target<'_>) -> Vec<usize> {
        let mut places = Vec::new();
        if self.keys.is_empty() {
            return places;
        }
        let search = self.index.chains(GROUP, self.keys, target.path().as_bytes(), |mut number| {
            while number != 0 {
                // A repetitive path can lead to the same chains again and again. Trying every pattern is then cheaper.
                if places.len() == self.next.len() {
                    return ControlFlow::Break(());
                }
                let place = number as usize - 1;
                places.push(place);
                number = self.next[place];
            }
            ControlFlow::Continue(())
        });
        if search.is_break() {
            return (0..self.next.len()).collect();
        }
        places.sort_unstable();
        places.dedup();
        places
    }
}
