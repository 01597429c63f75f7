//! The HTML elements that carry directives.

use super::collector::DirectiveCollector;
use super::html::{Attribute, Element, ElementKind};
use super::vocabulary::look_up;
use super::{LicenseSource, links};
use crate::formats::usage::StatementSource;

const DAYS_IN: [(&str, u32); 5] = [("", 1), ("day", 1), ("week", 7), ("month", 30), ("year", 365)];

impl DirectiveCollector<'_> {
    pub fn element(&mut self, element: &Element) {
        let value = |attribute: Attribute| element.value(attribute);
        match element.kind {
            ElementKind::Meta => self.meta(value(Attribute::Name).trim(), value(Attribute::Content).trim()),
            ElementKind::Base => self.links.base(&value(Attribute::Href)),
            ElementKind::Link if links::is_license(&value(Attribute::Rel), &value(Attribute::Type)) => {
                self.links.license(&value(Attribute::Href), LicenseSource::LinkElement);
            }
            ElementKind::Script if links::is_rsl(&value(Attribute::Type)) => {
                self.links.license("", LicenseSource::Inline)
            }
            ElementKind::Link | ElementKind::Script => {}
        }
    }

    fn meta(&mut self, name: &str, content: &str) {
        if name.eq_ignore_ascii_case("tdm-reservation") {
            self.tdm_reservation(content, StatementSource::Meta);
        } else if name.eq_ignore_ascii_case("tdm-policy") {
            self.links.policy(content, StatementSource::Meta);
        } else if name.eq_ignore_ascii_case("revisit-after") {
            match days(content) {
                Some(days) => self.revisit_after_days = self.revisit_after_days.or(Some(days)),
                None => self.ignore_value("revisit-after", content, StatementSource::Meta),
            }
        } else if let Some(scope) = self.scope(name) {
            self.list(content, StatementSource::Meta, scope);
        }
    }
}

/// Reads `10 days`, `2 weeks` or a bare number of days.
fn days(text: &str) -> Option<u32> {
    let (count, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let unit = unit.trim_start();
    let singular = unit.strip_suffix(['s', 'S']).filter(|singular| !singular.is_empty());
    count.parse::<u32>().ok()?.checked_mul(look_up(&DAYS_IN, singular.unwrap_or(unit))?)
}
