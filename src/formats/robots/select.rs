//! What a file says to one agent (RFC 9309 2.2.1).

use super::rules::{Rank, StoredGroup};
use super::timing::{Rate, Window};
use super::{Agent, AgentBlock, Key, Record, Robots, Rule, agent};
use crate::base::simd;
use crate::base::time::{Millis, Moment};
use crate::formats::url::Target;

const EVERYONE: &str = "*";

impl Robots {
    /// The groups of the first of the agent's names that the file lists, or else those of `*`.
    #[inline(always)]
    pub fn for_agent<'f, 'n>(&'f self, agent: &'n Agent) -> AgentRules<'f, 'n> {
        let by_fallback = || agent.names().skip(1).find_map(|name| self.find_agent(name));
        self.find_agent(agent.name()).or_else(by_fallback).unwrap_or_else(|| self.everyone())
    }

    /// The groups of a name from [`Self::groups`], or else those of `*`.
    #[inline]
    pub fn for_name<'f, 'n>(&'f self, name: &'n str) -> AgentRules<'f, 'n> {
        self.find_agent(name).unwrap_or_else(|| self.everyone())
    }

    #[inline]
    fn everyone(&self) -> AgentRules<'_, 'static> {
        AgentRules {
            robots: self,
            name: EVERYONE,
            first: self.everyone.map(|at| at as usize),
            only_group: self.common_group.as_ref(),
        }
    }

    #[inline(always)]
    fn find_agent<'f, 'n>(&'f self, name: &'n str) -> Option<AgentRules<'f, 'n>> {
        let first = self.find_name(name, agent::tag(name.as_bytes()), 0)?;
        Some(AgentRules { robots: self, name, first: Some(first), only_group: None })
    }

    #[inline(always)]
    fn find_name(&self, name: &str, tag: u8, from: usize) -> Option<usize> {
        let applies = |at: usize| agent::applies(self.text(&self.names[at].text), name.as_bytes());
        simd::find(&self.name_tags[..], from..self.names.len(), tag, applies)
    }
}

/// The merged groups of file `'f` that apply to the agent named `'n`.
#[derive(Clone, Copy, Debug)]
pub struct AgentRules<'f, 'n> {
    robots: &'f Robots,
    name: &'n str,
    /// The first of the file's names that applies.
    first: Option<usize>,
    /// Its rules, if they are known to be one group.
    only_group: Option<&'f StoredGroup>,
}

impl<'f, 'n> AgentRules<'f, 'n> {
    /// The name under which the file addresses the agent: one of its own, or `*`.
    pub fn name(&self) -> &'n str {
        self.name
    }

    /// Judges a URL. It allocates nothing and takes time linear in the URL for each rule.
    #[inline]
    pub fn check(&self, target: &Target<'_>) -> Ruling<'f> {
        let rules = &self.robots.rules;
        let mut rank = Rank::default();
        let is_robots_file = target.path() == "/robots.txt";
        match self.only_group {
            _ if is_robots_file => {}
            Some(group) => rules.search(group, target, &mut rank),
            None => self.groups().for_each(|group| rules.search(rules.group(group), target, &mut rank)),
        }
        Ruling { robots: self.robots, rank, is_robots_file }
    }

    /// The longest of the delays and rates that hold at `now`.
    #[inline]
    pub fn delay(&self, now: Moment) -> Option<Millis> {
        let all_day = if self.robots.has_delays { self.blocks().filter_map(|block| block.delay).max() } else { None };
        if !self.robots.has_windows {
            return all_day;
        }
        let rates = self.timed(Key::RequestRate).filter_map(Rate::parse);
        let in_window = rates.filter(|rate| rate.window.is_some_and(|window| window.opens_in(now) == 0));
        all_day.max(in_window.map(|rate| rate.delay).max())
    }

    /// How long it is until a Visit-time window opens: 0 inside one, or without any.
    pub fn visit_opens_in(&self, now: Moment) -> Millis {
        self.timed(Key::VisitTime).filter_map(Window::parse).map(|window| window.opens_in(now)).min().unwrap_or(0)
    }

    /// The agent's rules in file order.
    pub fn rules(&self) -> impl Iterator<Item = Rule<'f>> + use<'f, 'n> {
        let robots = self.robots;
        self.groups().flat_map(|group| robots.rules.of_group(group))
    }

    /// The other records below the agent's User-agent lines. For `*`, those above the first such line come first.
    pub fn records(&self) -> impl Iterator<Item = Record<'f>> + use<'f, 'n> {
        let robots = self.robots;
        self.blocks().flat_map(|block| robots.records_of(block))
    }

    #[inline]
    fn timed(&self, key: Key) -> impl Iterator<Item = &'f [u8]> {
        let records = self.blocks().filter(|block| block.timed).flat_map(|block| self.robots.records_of(block));
        records.filter(move |record| record.key == key).map(|record| record.value)
    }

    #[inline]
    fn groups(&self) -> impl Iterator<Item = u32> + use<'f, 'n> {
        let robots = self.robots;
        without_repeats(self.named_blocks().map(|block| robots.blocks[block as usize].group))
    }

    #[inline]
    fn blocks(&self) -> impl Iterator<Item = &'f AgentBlock> + use<'f, 'n> {
        let robots = self.robots;
        let preamble = (self.name == EVERYONE).then_some(0);
        preamble.into_iter().chain(without_repeats(self.named_blocks())).map(|block| &robots.blocks[block as usize])
    }

    #[inline]
    fn named_blocks(&self) -> impl Iterator<Item = u32> + use<'f, 'n> {
        let Self { robots, name, first, .. } = *self;
        std::iter::successors(first, move |&at| {
            if robots.names[at].recurs { robots.find_name(name, robots.name_tags[at], at + 1) } else { None }
        })
        .map(|at| robots.names[at].block)
    }
}

#[inline]
fn without_repeats(sorted: impl Iterator<Item = u32>) -> impl Iterator<Item = u32> {
    let mut last = None;
    sorted.filter(move |&number| {
        let is_new = last != Some(number);
        last = Some(number);
        is_new
    })
}

/// A file's answer for one agent and URL.
#[derive(Clone, Copy, Debug)]
pub struct Ruling<'f> {
    robots: &'f Robots,
    rank: Rank,
    is_robots_file: bool,
}

impl<'f> Ruling<'f> {
    /// Whether the URL may be fetched.
    #[inline]
    pub fn allowed(&self) -> bool {
        self.rank.rule().is_none() || self.rank.allows()
    }

    /// The deciding rule, if any matched.
    #[inline]
    pub fn rule(&self) -> Option<Rule<'f>> {
        self.rank.rule().map(|number| self.robots.rules.rule(number))
    }

    /// Whether the URL is `/robots.txt` itself, which is always allowed.
    pub fn is_robots_file(&self) -> bool {
        self.is_robots_file
    }
}
