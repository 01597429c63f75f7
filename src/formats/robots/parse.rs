//! Turns lines into groups, blocks and records (RFC 9309 2.2.1).

use std::ops::Range;

use super::lines::{Field, Line, Source};
use super::rules::{Directive, RuleSetBuilder};
use super::timing::{self, Rate};
use super::{AgentBlock, Key, NextAgentLine, Robots, StoredName, StoredRecord, agent};
use crate::base::simd::{self, PaddedSlice};

pub(super) fn parse(source: &Source<'_>) -> Robots {
    let mut parser = RobotsBuilder::new(source.bytes().len());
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

struct RobotsBuilder {
    rules: RuleSetBuilder,
    text: Vec<u8>,
    names: Vec<StoredName>,
    blocks: Vec<AgentBlock>,
    block: AgentBlock,
    records: Vec<StoredRecord>,
    reread_bytes: u32,
    next: NextAgentLine,
}

impl RobotsBuilder {
    fn new(bytes: usize) -> Self {
        Self {
            rules: RuleSetBuilder::for_file_of(bytes),
            text: Vec::with_capacity(bytes.min(1024)),
            names: Vec::with_capacity(16),
            blocks: Vec::with_capacity(16),
            block: AgentBlock::default(),
            records: Vec::with_capacity(16),
            reread_bytes: 0,
            next: NextAgentLine::default(),
        }
    }

    #[inline(always)]
    fn literal_rule(&mut self, line: u32, directive: Directive, path: PaddedSlice<'_>) {
        self.rules.add_literal(line, directive, path);
        self.next = self.next.after(Key::Disallow);
    }

    #[inline]
    fn line(&mut self, line: Line<'_>) {
        let Some(Field { key, value, .. }) = line.field() else { return };
        match key {
            Key::Disallow | Key::Allow => {
                let directive = if key == Key::Allow { Directive::Allow } else { Directive::Disallow };
                self.rules.add(line.number, directive, value);
            }
            Key::UserAgent => self.user_agent(value),
            key => self.record(line.number, key, value),
        }
        self.next = self.next.after(key);
    }

    fn user_agent(&mut self, value: &[u8]) {
        if self.next != NextAgentLine::JoinsBlock {
            let group =
                if self.next == NextAgentLine::StartsGroup { self.rules.open_group() } else { self.block.group };
            let records = self.block.records.end..self.block.records.end;
            self.blocks.push(self.block.clone());
            self.block = AgentBlock { group, records, ..AgentBlock::default() };
        }
        for name in agent::names_in(value) {
            let text = self.keep(name);
            self.names.push(StoredName { text, block: self.blocks.len() as u32, recurs: false });
        }
    }

    fn record(&mut self, line: u32, key: Key, value: &[u8]) {
        let text = self.keep(value);
        self.records.push(StoredRecord { line, key, text });
        self.block.records.end += 1;
        match key {
            Key::CrawlDelay => self.block.delay = self.block.delay.max(timing::crawl_delay(value)),
            Key::RequestRate => match Rate::parse(value) {
                Some(Rate { delay, window: None }) => self.block.delay = self.block.delay.max(Some(delay)),
                _ => self.block.timed = true,
            },
            Key::VisitTime => self.block.timed = true,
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
        self.blocks.push(self.block);
        let mut name_tags: Box<[u8]> = vec![0; self.names.len().max(simd::WIDTH)].into();
        let mut is_tag_seen = [false; 256];
        let mut everyone = None;
        // Backwards, so that each name learns whether its tag comes again, and the first `*` is found last.
        for (at, name) in self.names.iter_mut().enumerate().rev() {
            let text = &self.text[name.text.start as usize..name.text.end as usize];
            let tag = agent::tag(text);
            name_tags[at] = tag;
            name.recurs = is_tag_seen[usize::from(tag)];
            is_tag_seen[usize::from(tag)] = true;
            if agent::applies(text, b"*") {
                everyone = Some(at as u32);
            }
        }
        let rules = self.rules.finish();
        let only = everyone.map(|at| &self.names[at as usize]).filter(|name| !name.recurs);
        Robots {
            common_group: only.map(|name| rules.group(self.blocks[name.block as usize].group).clone()),
            rules,
            name_tags,
            everyone,
            text: self.text.as_slice().into(),
            names: self.names.as_slice().into(),
            blocks: self.blocks.as_slice().into(),
            records: self.records.as_slice().into(),
            reread_bytes: self.reread_bytes,
            name_bytes: self.names.iter().map(|name| name.text.len() as u32).sum(),
            has_delays: self.blocks.iter().any(|block| block.delay.is_some()),
            has_windows: self.blocks.iter().any(|block| block.timed),
            truncated,
        }
    }
}
