//! The response headers that carry directives.

use sfv::{BareItem, ListEntry};

use super::reading::{Audience, Reading};
use super::term::{Name, Term, look_up};
use super::{LicenseSource, links};
use crate::formats::usage::{self, Source, Usage};

/// How much of a `Robots-Tag` line is read. The draft asks for at least 8 KiB.
const MAX_ROBOTS_TAG_BYTES: usize = 64 << 10;

type Reader<'a> = fn(&mut Reading<'a>, &str);

impl<'a> Reading<'a> {
    pub fn header(&mut self, name: &str, value: &str) {
        let readers: [(&str, Reader<'a>); 6] = [
            ("x-robots-tag", |reading, value| reading.list(value, Source::XRobotsTag, Audience::Everyone)),
            ("robots-tag", Self::robots_tag),
            ("content-usage", Self::content_usage),
            ("tdm-reservation", |reading, value| reading.tdm_reservation(value, Source::TdmHeader)),
            ("tdm-policy", |reading, value| reading.links.policy(value, Source::TdmHeader)),
            ("link", |reading, value| {
                links::in_header(value).for_each(|link| reading.links.license(link, LicenseSource::LinkHeader));
            }),
        ];
        if let Some(read) = look_up(&readers, name) {
            read(self, value);
        }
    }

    fn content_usage(&mut self, value: &str) {
        match usage::content_usage(value.as_bytes()) {
            usage if usage == Usage::default() => self.ignore(value, Source::ContentUsageHeader),
            usage => self.usage(usage, Source::ContentUsageHeader),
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
            Err(_) => self.ignore(members, Source::RobotsTag),
        }
        self.ignore(excess, Source::RobotsTag);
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
            self.ignore(name, Source::RobotsTag);
        }
        let Some(audience) = self.audience(name) else { return };
        for (key, value) in &item.params {
            match (Name::parse(key.as_str()), value) {
                (Some(Name::Flags(_)), BareItem::Boolean(false)) => {}
                (Some(Name::Flags(flags)), _) => {
                    flags.iter().for_each(|&flag| self.add(Term::Flag(flag), Source::RobotsTag, audience));
                }
                _ => self.ignore(key.as_str(), Source::RobotsTag),
            }
        }
    }
}
