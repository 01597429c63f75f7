//! The Allow and Disallow rules of a file, and the search for the one that decides (RFC 9309 2.2.2).

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::index::{KeyKinds, RuleIndex};
use super::lines::is_absolute_url;
use super::pattern::PatternInfo;
use super::stored_rule::StoredRule;
use crate::base::simd::PaddedSlice;
use crate::formats::url::{Target, escape};

/// A group with more rules than this is indexed.
const SMALL_GROUP: usize = 8;

/// What a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Directive {
    /// It forbids the URLs that it matches.
    Disallow,
    /// It permits them.
    Allow,
}

/// One Allow or Disallow line.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Rule<'a> {
    /// Its line in the file, from 1.
    #[schema(example = 4)]
    pub line: u32,
    /// What it does.
    pub directive: Directive,
    /// Its pattern, with escapes in the form that is compared.
    #[schema(example = "/cart")]
    pub pattern: Cow<'a, str>,
    /// The only origin that it applies to, if the file gave an absolute URL.
    pub origin: Option<Cow<'a, str>>,
}

impl Rule<'_> {
    /// Of the rules that match a URL, the one with the highest rank decides.
    pub(crate) fn rank(&self) -> Rank {
        Rank::new(self.pattern.len(), self.directive == Directive::Allow, self.line)
    }

    /// A copy that does not borrow from the file.
    pub fn into_owned(self) -> Rule<'static> {
        Rule {
            line: self.line,
            directive: self.directive,
            pattern: self.pattern.into_owned().into(),
            origin: self.origin.map(|origin| origin.into_owned().into()),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct StoredGroup {
    number: u32,
    rules: Range<u32>,
    keys: KeyKinds,
}

/// Orders matches: the longest wins, then Allow, then the earliest. The default is no match.
///
/// The three are packed into one number, highest first, with the rule's number inverted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank(u64);

impl Rank {
    fn new(length: usize, allows: bool, rule: u32) -> Self {
        Self((length as u64) << 33 | u64::from(allows) << 32 | u64::from(!rule))
    }

    pub(super) fn allows(self) -> bool {
        self.0 >> 32 & 1 == 1
    }

    pub(super) fn rule(self) -> Option<u32> {
        (self.0 != 0).then_some(!(self.0 as u32))
    }
}

/// All rules of a file. Rule 0 is a placeholder, so that 0 can end a chain.
#[derive(Debug)]
pub(super) struct RuleSet {
    patterns: Box<[u8]>,
    rules: Box<[StoredRule]>,
    groups: Box<[StoredGroup]>,
    /// For each rule that the file gave as an absolute URL, its number and the only origin that it applies to.
    scopes: Box<[(u32, Box<str>)]>,
    index: RuleIndex,
    inner_wildcard_rules: u32,
}

impl RuleSet {
    pub fn group_count(&self) -> u32 {
        self.groups.len() as u32
    }

    #[inline]
    pub fn group(&self, number: u32) -> &StoredGroup {
        &self.groups[number as usize]
    }

    pub fn of_group(&self, group: u32) -> impl Iterator<Item = Rule<'_>> {
        self.groups[group as usize].rules.clone().map(|number| self.rule(number))
    }

    #[inline]
    pub fn rule(&self, number: u32) -> Rule<'_> {
        let (stored, text) = self.stored(number);
        Rule {
            line: stored.line(),
            directive: if stored.allows() { Directive::Allow } else { Directive::Disallow },
            pattern: escape::ascii(text).into(),
            origin: self.scope(number, stored).map(Cow::from),
        }
    }

    /// Raises `best` to the best rule of the group that matches.
    #[inline]
    pub fn search(&self, group: &StoredGroup, target: &Target<'_>, best: &mut Rank) {
        let StoredGroup { number: group, rules, keys } = group;
        if !keys.is_empty() {
            // A repetitive path can lead to the same chains again and again. Trying every rule once is then cheaper.
            let mut allowance = rules.len();
            let outcome = self.index.chains(*group, *keys, target.path().as_bytes(), |mut number| {
                while number != 0 {
                    if allowance == 0 {
                        return ControlFlow::Break(());
                    }
                    allowance -= 1;
                    if rules.contains(&number) {
                        self.consider(number, target, best);
                    }
                    number = self.rules[number as usize].next();
                }
                ControlFlow::Continue(())
            });
            if outcome.is_continue() {
                return;
            }
        }
        rules.clone().for_each(|number| self.consider(number, target, best));
    }

    #[inline(always)]
    fn consider(&self, number: u32, target: &Target<'_>, best: &mut Rank) {
        let (stored, text) = self.stored(number);
        let rank = Rank::new(text.len(), stored.allows(), number);
        if rank > *best
            && stored.info().matches(text, target)
            && self.scope(number, stored).is_none_or(|origin| origin == target.origin())
        {
            *best = rank;
        }
    }

    #[inline]
    fn stored(&self, number: u32) -> (StoredRule, &[u8]) {
        let before = self.rules[number as usize - 1];
        let stored = self.rules[number as usize];
        (stored, &self.patterns[before.end as usize..stored.end as usize])
    }

    #[inline]
    fn scope(&self, number: u32, stored: StoredRule) -> Option<&str> {
        stored.is_scoped().then(|| &*self.scopes[self.scopes.partition_point(|(rule, _)| *rule < number)].1)
    }

    pub fn cost(&self, path_bytes: usize) -> usize {
        self.patterns.len() + 8 * self.rules.len() + 2 * self.inner_wildcard_rules as usize * (path_bytes + 32)
    }

    pub fn heap_size(&self) -> usize {
        let scopes: usize = self.scopes.iter().map(|scope| size_of_val(scope) + scope.1.len()).sum();
        self.patterns.len() + size_of_val(&*self.rules) + size_of_val(&*self.groups) + scopes + self.index.heap_size()
    }
}

/// Collects the rules of a file, group by group.
pub(super) struct RuleSetBuilder {
    patterns: Vec<u8>,
    rules: Vec<StoredRule>,
    groups: Vec<StoredGroup>,
    scopes: Vec<(u32, Box<str>)>,
    inner_wildcard_rules: u32,
}

impl RuleSetBuilder {
    pub fn for_file_of(bytes: usize) -> Self {
        let mut rules = Vec::with_capacity(bytes / 16 + 1);
        rules.push(StoredRule::default());
        Self {
            patterns: Vec::with_capacity(bytes),
            rules,
            groups: Vec::with_capacity(16),
            scopes: Vec::new(),
            inner_wildcard_rules: 0,
        }
    }

    /// Starts a group and returns its number.
    pub fn open_group(&mut self) -> u32 {
        let next = self.rules.len() as u32;
        self.groups.push(StoredGroup {
            number: self.groups.len() as u32,
            rules: next..next,
            keys: KeyKinds::default(),
        });
        self.groups.len() as u32 - 1
    }

    /// Adds a rule whose path is in the compared form and has no wildcard.
    #[inline(always)]
    pub fn add_literal(&mut self, line: u32, directive: Directive, path: PaddedSlice<'_>) {
        let Some(group) = self.groups.last_mut() else { return };
        group.rules.end += 1;
        let info = PatternInfo::copy(path, &mut self.patterns);
        self.rules.push(StoredRule::new(self.patterns.len(), line, directive, false, info));
    }

    /// Adds a rule to the open group. A guess about a path may add a restriction, never a permission.
    #[inline]
    pub fn add(&mut self, line: u32, directive: Directive, value: &[u8]) {
        let Some(group) = self.groups.last_mut() else { return };
        let mut is_scoped = false;
        let info = match value {
            [b'/' | b'*', ..] => PatternInfo::compile(value, &mut self.patterns),
            _ if value.is_empty() || directive == Directive::Allow => return,
            _ if is_absolute_url(value) => {
                let Some((origin, path)) = split_absolute(value) else { return };
                self.scopes.push((group.rules.end, origin));
                is_scoped = true;
                PatternInfo::compile(path, &mut self.patterns)
            }
            _ => PatternInfo::compile(&[b"/", value].concat(), &mut self.patterns),
        };
        self.rules.push(StoredRule::new(self.patterns.len(), line, directive, is_scoped, info));
        self.inner_wildcard_rules += u32::from(info.has_inner_wildcard);
        group.rules.end += 1;
    }

    pub fn finish(mut self) -> RuleSet {
        let is_large = |group: &StoredGroup| group.rules.len() > SMALL_GROUP;
        let indexed = self.groups.iter().filter(|group| is_large(group)).map(|group| group.rules.len()).sum();
        let mut index = RuleIndex::with_room_for(indexed, self.inner_wildcard_rules as usize);
        for group in self.groups.iter_mut().filter(|group| is_large(group)) {
            let mut start = self.rules[group.rules.start as usize - 1].end;
            for number in group.rules.clone() {
                let rule = &mut self.rules[number as usize];
                let text = &self.patterns[start as usize..rule.end as usize];
                rule.link(index.insert(group.number, &mut group.keys, number, text, rule.info()));
                start = rule.end;
            }
        }
        // Copies are of the exact size; shrinking in place would keep the spare room.
        RuleSet {
            inner_wildcard_rules: self.inner_wildcard_rules,
            patterns: self.patterns.as_slice().into(),
            rules: self.rules.as_slice().into(),
            groups: self.groups.as_slice().into(),
            scopes: self.scopes.into(),
            index,
        }
    }
}

/// The origin and the path of an absolute URL that has both.
fn split_absolute(value: &[u8]) -> Option<(Box<str>, &[u8])> {
    let (origin, path) = value.split_at(memchr::memchr_iter(b'/', value).nth(2)?);
    let origin = Target::parse(str::from_utf8(origin).ok()?).ok().filter(|target| target.path() == "/")?;
    Some((origin.origin().into(), path))
}
