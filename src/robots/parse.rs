//! Turns lines into groups, runs and records (RFC 9309 2.2.1).

use std::ops::Range;

use super::lines::{Key, Source};
use super::rules::{Directive, RuleBookBuilder};
use super::timing::{self, Rate};
use super::{Name, Robots, Run, StoredRecord, agent};

pub(super) fn parse(source: &Source<'_>) -> Robots {
    let mut parser = Parser::new(source.bytes().len());
    for line in source.lines() {
        let Some(field) = line.field() else { continue };
        match field.key {
            Key::Disallow => parser.rule(line.number, Directive::Disallow, field.value),
            Key::Allow => parser.rule(line.number, Directive::Allow, field.value),
            Key::UserAgent => parser.user_agent(field.value),
            key => parser.record(line.number, key, field.value),
        }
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
    runs: Vec<Run>,
    run: Run,
    records: Vec<StoredRecord>,
    reread_bytes: u32,
    next: Next,
}

impl Parser {
    fn new(bytes: usize) -> Self {
        Self {
            rules: RuleBookBuilder::for_file_of(bytes),
            text: Vec::with_capacity(bytes.min(1024)),
            names: Vec::new(),
            runs: Vec::new(),
            run: Run::default(),
            records: Vec::new(),
            reread_bytes: 0,
            next: Next::StartsGroup,
        }
    }

    #[inline]
    fn rule(&mut self, line: u32, directive: Directive, value: &[u8]) {
        self.rules.add(line, directive, value);
        self.next = Next::StartsGroup;
    }

    fn user_agent(&mut self, value: &[u8]) {
        if self.next != Next::JoinsRun {
            let group = if self.next == Next::StartsGroup { self.rules.open_group() } else { self.run.group };
            let records = self.run.records.end..self.run.records.end;
            self.runs.push(std::mem::replace(&mut self.run, Run { group, records, ..Run::default() }));
            self.next = Next::JoinsRun;
        }
        for name in agent::names_in(value) {
            let text = self.keep(name);
            self.names.push(Name { text, run: self.runs.len() as u32 });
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
        let tag = |name: &Name| agent::tag(&self.text[name.text.start as usize..name.text.end as usize]);
        Robots {
            rules: self.rules.finish(),
            name_tags: self.names.iter().map(tag).collect(),
            text: self.text.as_slice().into(),
            names: self.names.as_slice().into(),
            runs: self.runs.as_slice().into(),
            records: self.records.as_slice().into(),
            reread_bytes: self.reread_bytes,
            truncated,
        }
    }
}
