//! The overrides that were made for one host, which can be very many.
//!
//! Checks read a list while its successor is built, so a change starts with a copy. To keep that cheap, all but the
//! newest overrides lie in indexed segments that never change and that the copies share. A new segment takes in those
//! that are no larger than itself, so there are only as many as the count has binary digits. An ended override stays
//! in its segment and is passed over, until a quarter have ended and the list is built anew.

use std::sync::Arc;

use foldhash::HashSet;

use super::compiled::CompiledOverride;
use crate::formats::robots::{Pattern, PatternIndex};
use crate::formats::url::Target;

/// So many overrides are tried one by one.
const MAX_UNINDEXED: usize = 16;

#[derive(Clone, Debug, Default)]
pub(super) struct HostList {
    segments: Vec<Arc<Segment>>,
    newest: Vec<Arc<CompiledOverride>>,
    ended: HashSet<i64>,
}

#[derive(Debug)]
struct Segment {
    overrides: Vec<Arc<CompiledOverride>>,
    index: PatternIndex,
    /// The places of those that bear on a host as a whole.
    host_wide: Vec<usize>,
}

impl HostList {
    /// How many overrides it holds, counting those that have ended but are still in a segment.
    pub fn len(&self) -> usize {
        self.newest.len() + self.segments.iter().map(|segment| segment.overrides.len()).sum::<usize>()
    }

    pub fn is_indexed(&self) -> bool {
        !self.segments.is_empty()
    }

    pub fn insert(&mut self, new: Arc<CompiledOverride>) {
        self.newest.push(new);
        if self.newest.len() <= MAX_UNINDEXED {
            return;
        }
        let mut merged = std::mem::take(&mut self.newest);
        while let Some(smaller) = self.segments.pop_if(|last| last.overrides.len() <= merged.len()) {
            merged.extend(smaller.overrides.iter().cloned());
        }
        self.segments.push(Arc::new(Segment::new(merged)));
    }

    pub fn end(&mut self, id: i64) {
        self.ended.insert(id);
        if self.is_indexed() && 4 * self.ended.len() < self.len() {
            return;
        }
        let old = std::mem::take(self);
        let all = old.segments.iter().flat_map(|segment| &segment.overrides).chain(&old.newest);
        for kept in all.filter(|one| !old.ended.contains(&one.id)) {
            self.insert(kept.clone());
        }
    }

    /// Some of the overrides, among which are all whose path matches.
    pub fn candidates(&self, target: &Target<'_>) -> impl Iterator<Item = &CompiledOverride> {
        self.with_newest(|segment| segment.index.candidates(target))
    }

    /// Some of the overrides, among which are all that join hosts or deny everything.
    pub fn host_wide(&self) -> impl Iterator<Item = &CompiledOverride> {
        self.with_newest(|segment| segment.host_wide.iter().copied())
    }

    /// The overrides at the given places of each segment, and then the newest, but none that has ended.
    fn with_newest<'a, Places: IntoIterator<Item = usize>>(
        &'a self,
        places: impl Fn(&'a Segment) -> Places,
    ) -> impl Iterator<Item = &'a CompiledOverride> {
        let chosen = move |segment: &'a Arc<Segment>| places(segment).into_iter().map(|at| &segment.overrides[at]);
        let all = self.segments.iter().flat_map(chosen).chain(&self.newest);
        all.map(Arc::as_ref).filter(|one| !self.ended.contains(&one.id))
    }
}

impl Segment {
    fn new(overrides: Vec<Arc<CompiledOverride>>) -> Self {
        let every_path = Pattern::parse(b"/").expect("a slash is a pattern");
        let patterns: Vec<&Pattern> = overrides.iter().map(|one| one.path.as_ref().unwrap_or(&every_path)).collect();
        let is_host_wide = |&at: &usize| overrides[at].joins_hosts() || overrides[at].denies_all();
        let host_wide = (0..overrides.len()).filter(is_host_wide).collect();
        Self { index: PatternIndex::new(&patterns), host_wide, overrides }
    }
}
