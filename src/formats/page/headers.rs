//! The response headers that carry directives.

use sfv::{BareItem, ListEntry};

use super::collector::{DirectiveCollector, Scope};
use super::vocabulary::{DirectiveName, PageDirective};
use super::{LicenseSource, links};
use crate::formats::usage::{self, StatementSource, Usage};

/// How much of a `Robots-Tag` line is read. The draft asks for at least 8 KiB.
const MAX_ROBOTS_TAG_BYTES: usize = 64 << 10;

impl DirectiveCollector<'_> {
    /// Reads one header line. `name` is in lower case.
    pub fn header(&mut self, name: &str, value: &str) {
        match name {
            "x-robots-tag" => self.list(value, StatementSource::XRobotsTag, Scope::Everyone),
            "robots-tag" => self.robots_tag(value),
            "content-usage" => self.usage_header(value, usage::content_usage, StatementSource::ContentUsageHeader),
            "content-signal" => self.usage_header(value, usage::content_signal, StatementSource::ContentSignalHeader),
            "tdm-reservation" => self.tdm_reservation(value, StatementSource::TdmHeader),
            "tdm-policy" => self.links.policy(value, StatementSource::TdmHeader),
            "link" => links::in_header(value).for_each(|link| self.links.license(link, LicenseSource::LinkHeader)),
            _ => {}
        }
    }

    fn usage_header(&mut self, value: &str, parse: fn(&[u8]) -> Usage, source: StatementSource) {
        let usage = parse(value.as_bytes());
        if usage == Usage::default() {
            self.ignore(value, source);
        } else {
            self.usage(usage, source);
        }
    }

    /// Reads an RFC 9651 List of agents, whose parameters are the directives (draft-illyes-repext).
    fn robots_tag(&mut self, value: &str) {
        let end = match value.as_bytes().get(..=MAX_ROBOTS_TAG_BYTES) {
            Some(start) => memchr::memrchr(b',', start).unwrap_or(0),
            None => value.len(),
        };
        let (members, excess) = value.split_at(end);
        match sfv::Parser::new(members).parse::<sfv::List>() {
            Ok(members) => members.iter().for_each(|member| self.robots_tag_member(member)),
            Err(_) => self.ignore(members, StatementSource::RobotsTag),
        }
        self.ignore(excess, StatementSource::RobotsTag);
    }

    fn robots_tag_member(&mut self, member: &ListEntry) {
        let ListEntry::Item(item) = member else { return };
        let name = match &item.bare_item {
            BareItem::Token(token) => token.as_str(),
            BareItem::String(text) => text.as_str(),
            _ => return,
        };
        // In the superseded syntax a directive could stand alone.
        if item.params.is_empty() {
            self.ignore(name, StatementSource::RobotsTag);
        }
        let Some(scope) = self.scope(name) else { return };
        for (key, value) in &item.params {
            match (DirectiveName::parse(key.as_str()), value) {
                (Some(DirectiveName::Flags(_)), BareItem::Boolean(false)) => {}
                (Some(DirectiveName::Flags(flags)), _) => {
                    flags
                        .iter()
                        .for_each(|&flag| self.add(PageDirective::Flag(flag), StatementSource::RobotsTag, scope));
                }
                _ => self.ignore(key.as_str(), StatementSource::RobotsTag),
            }
        }
    }
}
