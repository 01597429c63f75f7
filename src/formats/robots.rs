//! Reads robots.txt (RFC 9309) and matches URLs against it. Pure: no I/O, no clock, no async.
//!
//! ```
//! use robotsd::formats::robots::{Agent, Robots};
//! use robotsd::formats::url::Target;
//!
//! let robots = Robots::parse(b"User-agent: *\nDisallow: /cart\n");
//! let agent = Agent::parse("ExampleBot/1.0")?;
//! let ruling = robots.for_agent(&agent).check(&Target::parse("https://example.com/cart/1")?);
//! assert!(!ruling.allowed());
//! assert_eq!(ruling.rule().map(|rule| rule.line), Some(2));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agent;
mod boundary;
mod index;
mod key;
pub mod lines;
mod parse;
mod pattern;
mod pattern_index;
mod rules;
mod select;
mod stored_rule;
pub mod timing;

use std::borrow::Cow;
use std::ops::Range;

pub use agent::{Agent, AgentError};
pub(crate) use agent::{applies, first_word, names_in};
pub(crate) use boundary::NextAgentLine;
pub use key::Key;
pub use pattern::Pattern;
pub use pattern_index::PatternIndex;
pub use rules::{Directive, Rule};
pub use select::{AgentRules, Ruling};

use crate::base::time::Millis;
use crate::formats::url::web_url;

/// How much of a file is read. RFC 9309 2.5 asks for at least 500 KiB; real files reach 1.3 MiB.
pub const MAX_FILE_BYTES: usize = 2 << 20;

/// A parsed file, for all agents.
#[derive(Debug)]
pub struct Robots {
    rules: rules::RuleSet,
    /// The text of names and records.
    text: Box<[u8]>,
    names: Box<[StoredName]>,
    /// One hash byte per name, padded to sixteen, so that an agent is found sixteen names at a time.
    name_tags: Box<[u8]>,
    /// The first name that is `*`, which is what most agents come to.
    everyone: Option<u32>,
    /// The group of that name, unless it may recur. This copy saves most checks three steps through memory.
    common_group: Option<rules::StoredGroup>,
    /// Block 0 holds what stands above the first User-agent line.
    blocks: Box<[AgentBlock]>,
    records: Box<[StoredRecord]>,
    /// The size of the records that are parsed anew for each URL, such as usage statements. For [`Self::cost`].
    reread_bytes: u32,
    name_bytes: u32,
    /// Most files have neither a delay nor a time window, and a check then skips looking for them.
    has_delays: bool,
    has_windows: bool,
    truncated: bool,
}

#[derive(Clone, Debug)]
struct StoredName {
    text: Range<u32>,
    block: u32,
    /// Whether a later name has the same tag, and so may mean the same agent.
    recurs: bool,
}

/// Adjacent User-agent lines. Delays and usage belong to a block; rules belong to a group of one or more blocks.
#[derive(Clone, Debug, Default)]
struct AgentBlock {
    group: u32,
    records: Range<u32>,
    /// Whether a rate with a window or a visit time is among the records.
    timed: bool,
    delay: Option<Millis>,
}

#[derive(Clone, Debug)]
struct StoredRecord {
    line: u32,
    key: Key,
    text: Range<u32>,
}

/// A line that is neither User-agent, Allow nor Disallow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    /// Its line, from 1.
    pub line: u32,
    pub key: Key,
    /// Its value as written.
    pub value: &'a [u8],
}

impl<'a> Record<'a> {
    pub fn text(&self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.value)
    }
}

/// The agents that share a list of rules, as the file groups them.
#[derive(Debug)]
pub struct Group<'a> {
    /// The names on its User-agent lines.
    pub agents: Vec<Cow<'a, str>>,
    /// Its rules, in file order.
    pub rules: Vec<Rule<'a>>,
    /// The other records among its lines.
    pub records: Vec<Record<'a>>,
}

impl Robots {
    /// Parses the first [`MAX_FILE_BYTES`] of a file. No input makes it fail.
    pub fn parse(bytes: &[u8]) -> Self {
        Self::parse_start(bytes, false)
    }

    /// Parses bytes that are, if `truncated`, only the start of a file.
    pub fn parse_start(bytes: &[u8], truncated: bool) -> Self {
        parse::parse(&lines::Source::new(bytes, truncated))
    }

    /// Whether the file went on past the size limit.
    pub fn truncated(&self) -> bool {
        self.truncated
    }

    /// Whether it asks anything of a crawler: by a rule, a delay, a visit time or a statement about usage.
    pub fn has_rules_or_terms(&self) -> bool {
        let has_rules = (0..self.rules.group_count()).any(|group| self.rules.of_group(group).next().is_some());
        let has_usage = self.records.iter().any(|record| matches!(record.key, Key::ContentUsage | Key::ContentSignal));
        has_rules || has_usage || self.has_delays || self.has_windows
    }

    /// The groups in file order.
    pub fn groups(&self) -> Vec<Group<'_>> {
        let mut groups: Vec<Group<'_>> = (0..self.rules.group_count())
            .map(|group| Group { agents: Vec::new(), rules: self.rules.of_group(group).collect(), records: Vec::new() })
            .collect();
        for (name, text) in self.names.iter().zip(self.names()) {
            let group = self.blocks[name.block as usize].group;
            groups[group as usize].agents.push(text);
        }
        for block in &self.blocks[1..] {
            groups[block.group as usize].records.extend(self.records_of(block));
        }
        groups
    }

    /// Every name on a User-agent line, in file order.
    pub fn names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.names.iter().map(|name| String::from_utf8_lossy(self.text(&name.text)))
    }

    /// Every record other than User-agent, Allow and Disallow, in file order.
    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        self.blocks.iter().flat_map(|block| self.records_of(block))
    }

    /// The records above the first User-agent line.
    pub fn preamble(&self) -> impl Iterator<Item = Record<'_>> {
        self.records_of(&self.blocks[0])
    }

    /// The sitemaps of the file at `origin`, as absolute HTTP URLs without repeats.
    pub fn sitemaps(&self, origin: &str) -> Vec<String> {
        let base = url::Url::parse(origin).ok();
        let mut seen = foldhash::HashSet::default();
        self.records()
            .filter(|record| record.key == Key::Sitemap && !record.value.is_empty())
            .filter_map(|record| web_url(&record.text(), base.as_ref()))
            .map(String::from)
            .filter(|url| seen.insert(url.clone()))
            .collect()
    }

    /// An upper bound on the work of judging a path of this length, in about a nanosecond a unit.
    pub fn cost(&self, path_bytes: usize) -> usize {
        self.rules.cost(path_bytes) + self.selection_cost() + self.reread_bytes as usize * (16 + path_bytes / 8)
    }

    /// The part of [`Self::cost`] that goes into finding an agent's names.
    pub fn selection_cost(&self) -> usize {
        16 * self.names.len() + self.name_bytes as usize
    }

    /// The memory that the value holds.
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + self.rules.heap_size()
            + self.text.len()
            + self.name_tags.len()
            + size_of_val(&*self.names)
            + size_of_val(&*self.blocks)
            + size_of_val(&*self.records)
    }

    fn text(&self, span: &Range<u32>) -> &[u8] {
        &self.text[span.start as usize..span.end as usize]
    }

    fn records_of(&self, block: &AgentBlock) -> impl Iterator<Item = Record<'_>> + use<'_> {
        self.records[block.records.start as usize..block.records.end as usize].iter().map(|stored| Record {
            line: stored.line,
            key: stored.key,
            value: self.text(&stored.text),
        })
    }
}
