//! The directives that meta tags and headers share.

use super::ImagePreview;
use crate::base::time::Moment;
use crate::formats::usage::Purpose;

/// Something that a page asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Term {
    Flag(Flag),
    /// A lower value is stricter.
    Limit(Limit, i64),
    Refusal(Purpose),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flag {
    NoIndex,
    NoFollow,
    NoSnippet,
    NoArchive,
    NoCache,
    NoTranslate,
    NoImageIndex,
    NoAi,
    NoImageAi,
    IndexIfEmbedded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Limit {
    Snippet,
    ImagePreview,
    VideoPreview,
    UnavailableAfter,
}

/// What a directive's name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Name {
    Flags(&'static [Flag]),
    Limit(Limit),
}

/// A directive's first entry has its usual spelling.
const NAMES: [(&str, Name); 20] = [
    ("index", Name::Flags(&[])),
    ("follow", Name::Flags(&[])),
    ("all", Name::Flags(&[])),
    ("none", Name::Flags(&[Flag::NoIndex, Flag::NoFollow])),
    ("noindex", Name::Flags(&[Flag::NoIndex])),
    ("nofollow", Name::Flags(&[Flag::NoFollow])),
    ("nosnippet", Name::Flags(&[Flag::NoSnippet])),
    ("noarchive", Name::Flags(&[Flag::NoArchive])),
    ("nocache", Name::Flags(&[Flag::NoCache])),
    ("notranslate", Name::Flags(&[Flag::NoTranslate])),
    ("noimageindex", Name::Flags(&[Flag::NoImageIndex])),
    ("noai", Name::Flags(&[Flag::NoAi])),
    ("noimageai", Name::Flags(&[Flag::NoImageAi])),
    ("indexifembedded", Name::Flags(&[Flag::IndexIfEmbedded])),
    ("nositelinkssearchbox", Name::Flags(&[])),
    ("max-snippet", Name::Limit(Limit::Snippet)),
    ("max-image-preview", Name::Limit(Limit::ImagePreview)),
    ("max-video-preview", Name::Limit(Limit::VideoPreview)),
    ("unavailable_after", Name::Limit(Limit::UnavailableAfter)),
    ("unavailable-after", Name::Limit(Limit::UnavailableAfter)),
];

/// The values of [`Limit::ImagePreview`] are positions in this list.
pub(super) const PREVIEWS: [(&str, ImagePreview); 3] =
    [("none", ImagePreview::None), ("standard", ImagePreview::Standard), ("large", ImagePreview::Large)];

/// The value of a limit of -1.
pub(super) const UNLIMITED: i64 = i64::MAX;

/// The entry for a word in a table, ignoring case.
pub(super) fn look_up<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|&(_, value)| value)
}

impl Name {
    pub fn parse(word: &str) -> Option<Self> {
        look_up(&NAMES, word)
    }
}

impl Limit {
    /// Reads the value of a limit other than a date.
    pub fn value(self, word: &str) -> Option<i64> {
        match (self, word) {
            (Self::UnavailableAfter, _) => None,
            (Self::ImagePreview, _) => look_up(&PREVIEWS, word).map(|size| size as i64),
            (_, "-1") => Some(UNLIMITED),
            _ => word.parse::<u32>().ok().map(i64::from),
        }
    }
}

impl Term {
    /// Whether it takes anything away from what a silent page allows.
    pub fn restricts(self) -> bool {
        !matches!(self, Self::Flag(Flag::IndexIfEmbedded) | Self::Limit(_, UNLIMITED))
            && self != Self::Limit(Limit::ImagePreview, ImagePreview::Large as i64)
    }

    pub fn directive(self) -> &'static str {
        let is_mine = |name: Name| match (name, self) {
            (Name::Flags(flags), Self::Flag(flag)) => flags == [flag],
            (Name::Limit(named), Self::Limit(limit, _)) => named == limit,
            _ => false,
        };
        NAMES.iter().find(|(_, name)| is_mine(*name)).map_or("usage", |(spelling, _)| spelling)
    }

    pub fn value(self) -> Option<String> {
        match self {
            Self::Flag(_) => None,
            Self::Limit(Limit::ImagePreview, size) => Some(PREVIEWS[size as usize].0.to_owned()),
            Self::Limit(Limit::UnavailableAfter, time) => Some(Moment(time).to_string()),
            Self::Limit(_, count) => Some(count.to_string()),
            Self::Refusal(purpose) => Some(purpose.name().to_owned()),
        }
    }
}
