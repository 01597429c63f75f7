//! Lists of directives, as in a robots meta tag or an `X-Robots-Tag` line.

use super::collector::{DirectiveCollector, Scope};
use super::date;
use super::vocabulary::{DirectiveName, Limit, PageDirective};
use crate::formats::usage::StatementSource;

impl<'a> DirectiveCollector<'a> {
    /// Reads a list that starts out addressed to `scope`. In a header, `name:` changes the scope.
    pub fn list(&mut self, text: &str, source: StatementSource, scope: Scope<'a>) {
        // It is `None` while the list addresses another agent.
        let mut scope = Some(scope);
        let mut rest = text;
        while let Some(word) = Word::first(rest) {
            rest = word.after;
            match (DirectiveName::parse(word.text), scope) {
                (Some(DirectiveName::Flags(flags)), Some(scope)) => {
                    flags.iter().for_each(|&flag| self.add(PageDirective::Flag(flag), source, scope));
                }
                (Some(DirectiveName::Limit(limit)), _) => {
                    let (value, after_value) = limit_value(limit, word.after);
                    rest = after_value;
                    match (value, scope) {
                        (Some(value), Some(scope)) => self.add(PageDirective::Limit(limit, value), source, scope),
                        (None, Some(_)) => self.ignore(word.up_to(rest), source),
                        (_, None) => {}
                    }
                }
                (None, _) if source == StatementSource::XRobotsTag => match self.agent_label(word) {
                    Some(label) => {
                        scope = self.scope(label.text);
                        rest = label.after;
                    }
                    None if scope.is_some() => self.ignore(word.text, source),
                    None => {}
                },
                (None, _) => self.ignore(word.text, source),
                (_, None) => {}
            }
        }
    }

    /// The `name:` that starts at a word, if any does. The agent's own names may have blanks.
    fn agent_label<'t>(&self, word: Word<'t>) -> Option<Word<'t>> {
        let own = self.agent.names().filter_map(|name| {
            let (text, after) = word.onwards.split_at_checked(name.len())?;
            text.eq_ignore_ascii_case(name).then_some(Word { text, after, ..word })
        });
        own.chain([word]).find(Word::is_label)
    }
}

/// A word and its place in a list.
#[derive(Clone, Copy)]
struct Word<'t> {
    text: &'t str,
    /// The list from the word's start.
    onwards: &'t str,
    /// The list from its end.
    after: &'t str,
}

fn is_separator(character: char) -> bool {
    matches!(character, ',' | ';' | ':' | '=') || character.is_whitespace()
}

impl<'t> Word<'t> {
    fn first(list: &'t str) -> Option<Self> {
        let onwards = list.trim_start_matches(is_separator);
        let (text, after) = onwards.split_at(onwards.find(is_separator).unwrap_or(onwards.len()));
        (!text.is_empty()).then_some(Self { text, onwards, after })
    }

    /// Whether a colon follows that is not part of a time of day.
    fn is_label(&self) -> bool {
        let is_digit = |character: char| character.is_ascii_digit();
        let value = self.after.trim_start().strip_prefix(':');
        value.is_some_and(|value| !(self.text.ends_with(is_digit) && value.starts_with(is_digit)))
    }

    /// Whether it starts a directive or a scope, and so cannot be the value of the directive before.
    fn starts_anew(&self) -> bool {
        self.is_label() || DirectiveName::parse(self.text).is_some()
    }

    fn up_to(&self, rest: &str) -> &'t str {
        self.onwards[..self.onwards.len() - rest.len()].trim_end_matches([',', ';', ' '])
    }
}

/// Reads what follows a limit's name, and returns the rest of the list with it.
fn limit_value(limit: Limit, after_name: &str) -> (Option<i64>, &str) {
    let text = after_name.trim_start_matches(|character| !matches!(character, ',' | ';') && is_separator(character));
    if limit == Limit::UnavailableAfter {
        // A date holds commas, colons and blanks, so it ends only where something else starts.
        let mut words = std::iter::successors(Word::first(text), |word| Word::first(word.after));
        let next = words.find(Word::starts_anew).map_or("", |word| word.onwards);
        let extent = &text[..text.len() - next.len()];
        return match date::parse(extent) {
            Some((moment, unread)) => (Some(moment.0), &text[extent.len() - unread.len()..]),
            None => (None, next),
        };
    }
    let Some(word) = Word::first(text).filter(|word| word.onwards.len() == text.len()) else { return (None, text) };
    match limit.value(word.text) {
        None if word.starts_anew() => (None, text),
        value => (value, word.after),
    }
}
