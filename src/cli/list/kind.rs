//! The kinds of list, and the names and looks of their columns.

use crate::formats::url::Host;

const URL: &[&str] = &["url", "urls", "uri", "link", "links", "address", "loc", "href", "page", "pages"];
const TIME: &[&str] = &["at", "time", "timestamp", "datetime", "when", "ts", "date"];
const HOST: &[&str] = &["host", "hosts", "hostname", "domain", "domains", "site", "sites", "website"];

/// What a list holds. The first column is its key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The URL.
    Urls,
    /// The URL, the time and the `fetch_id`.
    Visits,
    /// The host and the other fields of an override.
    Hosts,
}

impl Kind {
    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Urls => "URLs",
            Self::Visits => "visits",
            Self::Hosts => "hosts",
        }
    }

    /// For each column, its names in lower case and without punctuation, the best first.
    pub(super) fn columns(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Urls => &[URL],
            Self::Visits => &[URL, TIME, &["fetchid"]],
            Self::Hosts => &[
                HOST,
                &["note", "notes", "reason", "comment"],
                &["path"],
                &["agent"],
                &["action"],
                &["subdomains"],
                &["delayms"],
                &["expiresat"],
                &["endedat"],
            ],
        }
    }

    /// What may part the fields of a row without a header, in the order to try.
    pub(super) fn separators(self) -> &'static [char] {
        match self {
            Self::Visits => &['\t', ';', ',', '|', ' '],
            Self::Urls | Self::Hosts => &['\t', ';', ',', '|'],
        }
    }

    /// Whether the text looks like a key, and so not like a heading.
    pub(super) fn is_key(self, text: &str) -> bool {
        match self {
            Self::Hosts => text.contains(['.', ':']) && Host::parse(text).is_ok(),
            Self::Urls | Self::Visits => {
                let starts_with =
                    |scheme: &str| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
                starts_with("https://") || starts_with("http://")
            }
        }
    }
}

/// Whether the text looks like a date and time in any notation, readable or not.
pub(super) fn is_time(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.contains(['-', '/', '.'])
        && text.contains(':')
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"-/.:+ TZUCAPMtz".contains(&byte))
}

/// The place of the heading that is the best of `names`. `Page URL` may stand for `url`.
pub(super) fn find_column(headings: &[&str], names: &[&str]) -> Option<usize> {
    let words = |heading: &&str| -> Vec<String> {
        let words = heading.split(|character: char| !character.is_alphanumeric());
        words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let headings: Vec<Vec<String>> = headings.iter().map(words).collect();
    let exact = |name: &str| headings.iter().position(|words| words.concat() == name);
    let loose = |name: &str| {
        let mut places = (0..headings.len()).filter(|&place| matches!(&headings[place][..], [_, last] if last == name));
        // Of `source_url` and `target_url`, neither is taken.
        places.next().filter(|_| places.next().is_none())
    };
    names.iter().find_map(|name| exact(name).or_else(|| loose(name)))
}
