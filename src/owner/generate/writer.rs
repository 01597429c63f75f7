//! A file being written, which knows the field that each line came from.

use std::fmt;

use foldhash::HashSet;

use super::SpecError;
use crate::formats::robots::Key;
use crate::owner::lint::{self, Code, PORTABLE_FILE_BYTES};

/// A field of the spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SpecField {
    Top(&'static str),
    Item(&'static str, usize),
    InGroup(usize, &'static str, Option<usize>),
}

impl SpecField {
    pub fn error(self, cause: impl Into<String>) -> SpecError {
        SpecError { field: self.to_string(), cause: cause.into() }
    }
}

impl fmt::Display for SpecField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Top(field) => f.write_str(field),
            Self::Item(field, item) => write!(f, "{field}[{item}]"),
            Self::InGroup(group, field, None) => write!(f, "groups[{group}].{field}"),
            Self::InGroup(group, field, Some(item)) => write!(f, "groups[{group}].{field}[{item}]"),
        }
    }
}

#[derive(Default)]
pub(crate) struct RobotsWriter {
    text: String,
    /// One for each line.
    places: Vec<SpecField>,
    ends_in_rule: bool,
}

impl RobotsWriter {
    pub fn record(&mut self, key: Key, value: &str, place: SpecField) -> Result<(), SpecError> {
        self.ends_in_rule = matches!(key, Key::Allow | Key::Disallow);
        self.line(format!("{}: {value}", key.name()).trim_end_matches(' '), place)
    }

    /// Only a rule keeps a group from merging with the next, so one without any gets an empty Disallow.
    pub fn end_group(&mut self) -> Result<(), SpecError> {
        let place = self.places.last().copied().unwrap_or(SpecField::Top("groups"));
        if !self.ends_in_rule {
            self.record(Key::Disallow, "", place)?;
        }
        self.line("", place)
    }

    pub fn line(&mut self, line: &str, place: SpecField) -> Result<(), SpecError> {
        if self.text.len() + line.len() >= PORTABLE_FILE_BYTES {
            return Err(place.error("the file would pass 500 KiB, where crawlers stop reading; use fewer rules"));
        }
        self.text.extend([line, "\n"]);
        self.places.push(place);
        Ok(())
    }

    /// The text as it stands.
    pub fn into_text(mut self) -> String {
        if self.text.ends_with("\n\n") {
            self.text.pop();
        }
        self.text
    }

    /// The text without its redundant rules. Any other finding is the fault of the field that its line came from.
    pub(super) fn lint_output(mut self) -> Result<String, SpecError> {
        let places = std::mem::take(&mut self.places);
        let text = self.into_text();
        let mut redundant = HashSet::default();
        for finding in lint::lint_up_to(text.as_bytes(), usize::MAX).findings {
            if finding.code != Code::RedundantRule {
                let cause = [Some(finding.message), finding.fix].into_iter().flatten().collect::<Vec<_>>().join("; ");
                return Err(places[finding.line as usize - 1].error(cause));
            }
            redundant.insert(finding.line);
        }
        Ok(text
            .split_inclusive('\n')
            .zip(1..)
            .filter(|(_, number)| !redundant.contains(number))
            .map(|(line, _)| line)
            .collect())
    }
}
