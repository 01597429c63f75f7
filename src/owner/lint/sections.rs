//! A file as its author sees it, beside the groups that crawlers see.

use foldhash::HashSet;

use super::NumberedField;
use crate::base::quote::excerpt;
use crate::formats::robots::{Key, NextAgentLine, names_in};

/// User-agent lines and the records below them, which an author takes to be a group. Crawlers may read several
/// sections as one.
#[derive(Default)]
pub(super) struct Section<'a> {
    pub line: u32,
    pub names: Vec<&'a [u8]>,
    /// Its group's place in [`crate::formats::robots::Robots::groups`].
    pub group: usize,
    /// Sections with the same number share their delays and usage statements.
    pub block: usize,
    pub records: Vec<NumberedField<'a>>,
}

impl Section<'_> {
    pub fn lower_case_names(&self) -> impl Iterator<Item = Vec<u8>> {
        self.names.iter().map(|name| name.to_ascii_lowercase())
    }

    /// The first of its names that is not among these lower-case ones, ready to be quoted.
    pub fn name_outside(&self, names: &HashSet<Vec<u8>>) -> Option<String> {
        self.names.iter().find(|name| !names.contains(&name.to_ascii_lowercase())).map(excerpt)
    }

    pub fn has_any(&self, keys: &[Key]) -> bool {
        self.records.iter().any(|record| keys.contains(&record.field.key))
    }
}

pub(super) fn sections<'a>(fields: &[NumberedField<'a>]) -> Vec<Section<'a>> {
    let mut sections: Vec<Section<'a>> = Vec::new();
    let mut next = NextAgentLine::default();
    for &numbered in fields {
        let NumberedField { line, field } = numbered;
        let is_agent = field.key == Key::UserAgent;
        match sections.last() {
            None if is_agent => sections.push(Section { line, ..Section::default() }),
            Some(last) if is_agent && !last.records.is_empty() => {
                let group = last.group + usize::from(next == NextAgentLine::StartsGroup);
                let block = last.block + usize::from(next != NextAgentLine::JoinsBlock);
                sections.push(Section { line, group, block, ..Section::default() });
            }
            _ => {}
        }
        match sections.last_mut() {
            Some(section) if is_agent => section.names.extend(names_in(field.value)),
            Some(section) => section.records.push(numbered),
            None => {}
        }
        next = next.after(field.key);
    }
    sections
}
