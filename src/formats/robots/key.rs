//! The keys of records, and the ways that files spell them.

use serde::Serialize;
use utoipa::ToSchema;

/// The kinds of record that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[schema(as = RecordKey)]
pub enum Key {
    UserAgent,
    Allow,
    Disallow,
    CrawlDelay,
    RequestRate,
    VisitTime,
    Sitemap,
    CleanParam,
    Host,
    ContentUsage,
    ContentSignal,
    License,
}

/// Every key with its right spelling first, then the typos seen in real files.
const SPELLINGS: [(Key, &[&str]); 12] = [
    (
        Key::UserAgent,
        &["User-agent", "useragent", "user agent", "useg-agent", "ser-agent", "users-agent", "user-agnet"],
    ),
    (Key::Allow, &["Allow"]),
    (
        Key::Disallow,
        &[
            "Disallow",
            "dissallow",
            "dissalow",
            "disalow",
            "diasllow",
            "disallaw",
            "desallow",
            "dssalow",
            "dsallow",
            "diallow",
            "disllow",
        ],
    ),
    (Key::CrawlDelay, &["Crawl-delay", "crawl delay", "craw-delay", "clawl-delay", "crawl-deley"]),
    (Key::RequestRate, &["Request-rate"]),
    (Key::VisitTime, &["Visit-time"]),
    (Key::Sitemap, &["Sitemap", "site-map"]),
    (Key::CleanParam, &["Clean-param"]),
    (Key::Host, &["Host"]),
    (Key::ContentUsage, &["Content-Usage"]),
    (Key::ContentSignal, &["Content-Signal"]),
    (Key::License, &["License"]),
];

/// For each first letter of a spelling, one bit per second letter. It rules out most lines of a file that is a web page.
const OPENINGS: [u32; 32] = {
    let mut openings = [0; 32];
    let mut key = 0;
    while key < SPELLINGS.len() {
        let mut spelling = 0;
        while spelling < SPELLINGS[key].1.len() {
            let letters = SPELLINGS[key].1[spelling].as_bytes();
            openings[letters[0] as usize % 32] |= 1 << (letters[1] % 32);
            spelling += 1;
        }
        key += 1;
    }
    openings
};

impl Key {
    /// The usual spelling.
    pub fn name(self) -> &'static str {
        SPELLINGS[self as usize].1[0]
    }

    /// A short cut for [`Self::at_start_of`] that takes nearly all real lines: a key in its usual spelling, directly
    /// followed by a colon. It gives the key and the text after the colon.
    #[inline(always)]
    pub(super) fn strip_usual(text: &[u8]) -> Option<(Self, &[u8])> {
        for (start, key) in [
            ("Disallow:", Self::Disallow),
            ("Allow:", Self::Allow),
            ("User-agent:", Self::UserAgent),
            ("Sitemap:", Self::Sitemap),
            ("User-Agent:", Self::UserAgent),
        ] {
            if let Some(rest) = text.strip_prefix(start.as_bytes()) {
                return Some((key, rest));
            }
        }
        None
    }

    /// The key that a text starts with, in any case, and the spelling that matched.
    pub(super) fn at_start_of(text: &[u8]) -> Option<(Self, &'static [u8])> {
        let [first, second] = *text.first_chunk()?;
        if OPENINGS[usize::from(first % 32)] >> (second % 32) & 1 == 0 {
            return None;
        }
        let fits = |known: &&[u8]| text.get(..known.len()).is_some_and(|start| start.eq_ignore_ascii_case(known));
        SPELLINGS
            .iter()
            .find_map(|(key, spellings)| Some((*key, spellings.iter().map(|one| one.as_bytes()).find(fits)?)))
    }
}
