//! Content-Usage and Content-Signal lines in robots.txt, and which of them govern a URL.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::vocabulary::{content_signal, content_usage};
use super::{StatementSource, Usage};
use crate::formats::robots::{AgentRules, Key, Pattern, Record};
use crate::formats::url::Target;

/// One Content-Usage or Content-Signal line.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = UsageStatement)]
pub struct Statement {
    /// Its line in the file, from 1.
    #[schema(example = 3)]
    pub line: u32,
    /// `content_usage` or `content_signal`.
    pub scheme: StatementSource,
    /// The paths that it covers, in the form that is compared. Without one it covers the site.
    #[schema(example = "/press/")]
    pub path: Option<String>,
    /// What it says.
    pub usage: Usage,
}

impl Statement {
    /// All but the line number. Two files say the same if their sets of meanings are equal.
    pub fn meaning(self) -> (StatementSource, Option<String>, Usage) {
        (self.scheme, self.path, self.usage)
    }
}

/// The statements among some records.
pub fn statements<'a>(records: impl Iterator<Item = Record<'a>>) -> impl Iterator<Item = Statement> {
    records.filter_map(|record| {
        let line = StatementLine::of(record)?;
        let path = line.path.as_ref().map(|path| path.as_str().to_owned());
        Some(Statement { line: record.line, scheme: line.scheme, path, usage: line.usage() })
    })
}

/// What each scheme says about a URL: its lines with the longest matching path, combined.
pub(crate) fn declared(rules: &AgentRules<'_, '_>, target: &Target<'_>) -> [(StatementSource, Usage); 2] {
    let mut content_usage = LongestMatch::default();
    let mut content_signal = LongestMatch::default();
    rules.records().filter_map(StatementLine::of).for_each(|line| match line.scheme {
        StatementSource::ContentSignal => content_signal.consider(&line, target),
        _ => content_usage.consider(&line, target),
    });
    [(StatementSource::ContentUsage, content_usage.usage), (StatementSource::ContentSignal, content_signal.usage)]
}

/// What the lines of one scheme with the longest matching path so far say.
#[derive(Default)]
struct LongestMatch {
    path_length: usize,
    usage: Usage,
}

impl LongestMatch {
    fn consider(&mut self, line: &StatementLine<'_>, target: &Target<'_>) {
        let path_length = line.path.as_ref().map_or(0, |path| path.as_str().len());
        if path_length < self.path_length || line.path.as_ref().is_some_and(|path| !path.matches(target)) {
            return;
        }
        self.usage = if path_length > self.path_length { line.usage() } else { self.usage.and(line.usage()) };
        self.path_length = path_length;
    }
}

/// A line whose preferences are read only if its path is chosen.
struct StatementLine<'a> {
    scheme: StatementSource,
    path: Option<Pattern>,
    preferences: &'a [u8],
}

impl<'a> StatementLine<'a> {
    fn of(record: Record<'a>) -> Option<Self> {
        let scheme = match record.key {
            Key::ContentUsage => StatementSource::ContentUsage,
            Key::ContentSignal => StatementSource::ContentSignal,
            _ => return None,
        };
        let first_word = &record.value[..memchr::memchr2(b' ', b'\t', record.value).unwrap_or(record.value.len())];
        // A key of a Dictionary may start with `*` too.
        let is_path = first_word.starts_with(b"/") || (first_word.starts_with(b"*") && !first_word.contains(&b'='));
        let path_length = if is_path { first_word.len() } else { 0 };
        let (path, preferences) = record.value.split_at(path_length);
        Some(Self { scheme, path: Pattern::parse(path), preferences: preferences.trim_ascii_start() })
    }

    fn usage(&self) -> Usage {
        match self.scheme {
            StatementSource::ContentSignal => content_signal(self.preferences),
            _ => content_usage(self.preferences),
        }
    }
}
