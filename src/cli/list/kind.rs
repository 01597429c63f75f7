//! The kinds of list, the fields of their rows, and how the values of those look.

use std::net::IpAddr;

use clap::ValueEnum;

use crate::formats::url::Host;

/// What may part the cells of a row, the likeliest to be meant first.
pub const SEPARATORS: [char; 4] = ['\t', ';', ',', '|'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListKind {
    Urls,
    Visits,
    /// The hosts of overrides.
    Hosts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[value(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ListField {
    Url,
    At,
    FetchId,
    Agent,
    Host,
    Note,
    Path,
    Purpose,
    Action,
    Subdomains,
    DelayMs,
    PerSecond,
    Concurrency,
    ExpiresAt,
    EndedAt,
}

/// The values of one row, without blanks around them.
#[derive(Debug, Default)]
pub struct ListRow(Vec<(ListField, String)>);

impl ListKind {
    pub(super) fn plural(self) -> &'static str {
        match self {
            Self::Urls => "URLs",
            Self::Visits => "visits",
            Self::Hosts => "hosts",
        }
    }

    /// The field that every row must have.
    pub(super) fn key(self) -> ListField {
        self.fields()[0]
    }

    pub(super) fn fields(self) -> &'static [ListField] {
        use ListField::*;
        match self {
            Self::Urls => &[Url, Agent],
            Self::Visits => &[Url, At, FetchId, Agent],
            Self::Hosts => &[
                Host,
                Note,
                Path,
                Agent,
                Purpose,
                Action,
                Subdomains,
                DelayMs,
                PerSecond,
                Concurrency,
                ExpiresAt,
                EndedAt,
            ],
        }
    }

    pub(super) fn is_key(self, cell: &str) -> bool {
        self.key().is_recognized(cell)
    }
}

impl ListField {
    /// The headings that mean it, in lower case and without punctuation, the best first.
    pub(super) fn headings(self) -> &'static [&'static str] {
        match self {
            Self::Url => &["url", "urls", "pageurl", "uri", "link", "links", "address", "loc", "href", "page", "pages"],
            Self::At => &["at", "time", "timestamp", "datetime", "when", "ts", "date"],
            Self::FetchId => &["fetchid"],
            Self::Agent => &["agent", "useragent"],
            Self::Host => &["host", "hosts", "hostname", "domain", "domains", "site", "sites", "website"],
            Self::Note => &["note", "notes", "reason", "comment"],
            Self::Path => &["path", "paths"],
            Self::Purpose => &["purpose", "purposes"],
            Self::Action => &["action"],
            Self::Subdomains => &["subdomains"],
            Self::DelayMs => &["delayms"],
            Self::PerSecond => &["persecond"],
            Self::Concurrency => &["concurrency"],
            Self::ExpiresAt => &["expiresat"],
            Self::EndedAt => &["endedat"],
        }
    }

    /// Whether a cell looks like its value. Only URLs, times and hosts can be told without a heading.
    pub(super) fn is_recognized(self, cell: &str) -> bool {
        match self {
            Self::Url => is_url(cell),
            Self::At => is_time(cell),
            Self::Host => is_host(cell),
            _ => false,
        }
    }
}

impl ListRow {
    pub fn of(field: ListField, cell: &str) -> Self {
        Self::default().with(field, cell)
    }

    /// An empty cell gives no value.
    pub(super) fn with(mut self, field: ListField, cell: &str) -> Self {
        let value = trim(cell);
        if !value.is_empty() {
            self.0.push((field, value.to_owned()));
        }
        self
    }

    pub fn get(&self, wanted: ListField) -> Option<&str> {
        self.0.iter().find(|(field, _)| *field == wanted).map(|(_, value)| value.as_str())
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, value)| value.as_str())
    }
}

/// The text without blanks or invisible marks around it.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|edge: char| edge.is_whitespace() || matches!(edge, '\u{feff}' | '\u{200b}' | '\x1a'))
}

/// The trimmed text without a pair of quotes around it.
pub fn unquote(text: &str) -> &str {
    let text = trim(text);
    text.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).map_or(text, trim)
}

pub fn is_url(text: &str) -> bool {
    let starts_with = |scheme: &str| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme));
    starts_with("https://") || starts_with("http://")
}

/// A URL parser would also take `3.2` and `1.4.2025` for addresses.
fn is_host(text: &str) -> bool {
    let is_name = text.contains(['.', ':']) && text.contains(char::is_alphabetic) && Host::parse(text).is_ok();
    is_name || text.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
}

/// Whether the text looks like a date and time in any notation, readable or not.
pub fn is_time(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b"-/.:+ TZUCAPMtz".contains(&byte))
        && text.contains(['-', '/', '.'])
        && text.contains(':')
}

/// Whether a cell may be a URL, a path or a host, even a faulty one. A title or a heading is none.
pub fn may_be_address(cell: &str) -> bool {
    let cell = unquote(cell);
    let is_one_word = !cell.contains(char::is_whitespace);
    cell.contains("://") || (is_one_word && cell.trim_end_matches('.').contains(['/', '.']))
}
