//! Turns lines into groups, runs and records (RFC 9309 2.2.1).

use std::ops::Range;

use super::lines::{Field, Line, Source};
use super::rules::{Directive, RuleBookBuilder};
use super::timing::{self, Rate};
use super::{AgentBlock, Key, Name, Robots, StoredRecord, agent};
use crate::base::simd::{self, PaddedSlice};

pub(super) fn parse(source: &Source<'_>) -> Robots {
    let mut parser = Parser::new(source.bytes().len());
    let mut lines = source.lines();
    loop {
        while let Some((line, directive, path)) = lines.next_literal_rule() {
            parser.literal_rule(line, directive, path);
        }
        let Some(line) = lines.next() else { break };
        parser.line(line);
    }
    parser.finish(source.truncated())
}

/// What the next User-agent line does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    JoinsRun,
    StartsRun,
    StartsGroup,
}

struct Parser {
    rules: RuleBookBuilder,
    text: Vec<u8>,
    names: Vec<Name>,
    runs: Vec<AgentBlock>,
    run: AgentBlock,
    records: Vec<StoredRecord>,
    reread_bytes: u32,
    next: Next,
}

impl Parser {
    fn new(bytes: usize) -> Self {
        Self {
            rules: RuleBookBuilder::for_file_of(bytes),
            text: Vec::with_capacity(bytes.min(1024)),
            names: Vec::with_capacity(16),
            runs: Vec::with_capacity(16),
            run: AgentBlock::default(),
            records: Vec::with_capacity(16),
            reread_bytes: 0,
            next: Next::StartsGroup,
        }
    }

    #[inline(always)]
    fn literal_rule(&mut self, line: u32, directive: Directive, path: PaddedSlice<'_>) {
        self.rules.add_literal(line, directive, path);
        self.next = Next::StartsGroup;
    }

    #[inline]
    fn line(&mut self, line: Line<'_>) {
        let Some(Field { key, value, .. }) = line.field() else { return };
        match key {
            Key::Disallow | Key::Allow => {
                self.rules.add(
                    line.number,
                    if key == Key::Allow { Directive::Allow } else { Directive::Disallow },
                    value,
                );
                self.next = Next::StartsGroup;
            }
            Key::UserAgent => self.user_agent(value),
            key => self.record(line.number, key, value),
        }
    }

    fn user_agent(&mut self, value: &[u8]) {
        if self.next != Next::JoinsRun {
            let group = if self.next == Next::StartsGroup { self.rules.open_group() } else { self.run.group };
            let records = self.run.records.end..self.run.records.end;
            self.runs.push(std::mem::replace(&mut self.run, AgentBlock { group, records, ..AgentBlock::default() }));
            self.next = Next::JoinsRun;
        }
        for name in agent::names_in(value) {
            let text = self.keep(name);
            self.names.push(Name { text, run: self.runs.len() as u32, recurs: false });
        }
    }

    fn record(&mut self, line: u32, key: Key, value: &[u8]) {
        let text = self.keep(value);
        self.records.push(StoredRecord { line, key, text });
        self.run.records.end += 1;
        if !matches!(key, Key::Sitemap | Key::Host | Key::CleanParam) {
            self.next = self.next.max(Next::StartsRun);
        }
        let rate = (key == Key::RequestRate).then(|| Rate::parse(value)).flatten();
        match (key, rate) {
            (Key::CrawlDelay, _) => self.run.delay = self.run.delay.max(timing::crawl_delay(value)),
            (_, Some(Rate { delay, window: None })) => self.run.delay = self.run.delay.max(Some(delay)),
            (Key::VisitTime | Key::RequestRate, _) => self.run.timed = true,
            _ => {}
        }
        self.reread_bytes += match key {
            Key::VisitTime | Key::RequestRate | Key::ContentUsage | Key::ContentSignal => 1 + value.len() as u32,
            _ => 1,
        };
    }

    fn keep(&mut self, text: &[u8]) -> Range<u32> {
        let start = self.text.len() as u32;
        self.text.extend_from_slice(text);
        start..self.text.len() as u32
    }

    fn finish(mut self, truncated: bool) -> Robots {
        self.runs.push(self.run);
        let mut name_tags: Box<[u8]> = vec![0; self.names.len().max(simd::WIDTH)].into();
        let (mut is_seen, mut everyone) = ([false; 256], None);
        for (at, name) in self.names.iter_mut().enumerate().rev() {
            let text = &self.text[name.text.start as usize..name.text.end as usize];
            name_tags[at] = agent::tag(text);
            name.recurs = std::mem::replace(&mut is_seen[usize::from(name_tags[at])], true);
            everyone = if agent::applies(text, b"*") { Some(at as u32) } else { everyone };
        }
        let rules = self.rules.finish();
        let only = everyone.map(|at| &self.names[at as usize]).filter(|name| !name.recurs);
        Robots {
            common_group: only.map(|name| rules.group(self.runs[name.run as usize].group).clone()),
            rules,
            name_tags,
            everyone,
            text: self.text.as_slice().into(),
            names: self.names.as_slice().into(),
            runs: self.runs.as_slice().into(),
            records: self.records.as_slice().into(),
            reread_bytes: self.reread_bytes,
            name_bytes: self.names.iter().map(|name| name.text.len() as u32).sum(),
            has_delays: self.runs.iter().any(|run| run.delay.is_some()),
            has_windows: self.runs.iter().any(|run| run.timed),
            truncated,
        }
    }
}
