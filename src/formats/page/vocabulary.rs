//! The directives that meta tags and headers share.

use super::ImagePreview;
use crate::base::time::Moment;
use crate::formats::usage::Purpose;

/// Something that a page asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PageDirective {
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
pub(super) enum DirectiveName {
    Flags(&'static [Flag]),
    Limit(Limit),
}

/// A directive's first entry has its usual spelling.
const NAMES: [(&str, DirectiveName); 20] = [
    ("index", DirectiveName::Flags(&[])),
    ("follow", DirectiveName::Flags(&[])),
    ("all", DirectiveName::Flags(&[])),
    ("none", DirectiveName::Flags(&[Flag::NoIndex, Flag::NoFollow])),
    ("noindex", DirectiveName::Flags(&[Flag::NoIndex])),
    ("nofollow", DirectiveName::Flags(&[Flag::NoFollow])),
    ("nosnippet", DirectiveName::Flags(&[Flag::NoSnippet])),
    ("noarchive", DirectiveName::Flags(&[Flag::NoArchive])),
    ("nocache", DirectiveName::Flags(&[Flag::NoCache])),
    ("notranslate", DirectiveName::Flags(&[Flag::NoTranslate])),
    ("noimageindex", DirectiveName::Flags(&[Flag::NoImageIndex])),
    ("noai", DirectiveName::Flags(&[Flag::NoAi])),
    ("noimageai", DirectiveName::Flags(&[Flag::NoImageAi])),
    ("indexifembedded", DirectiveName::Flags(&[Flag::IndexIfEmbedded])),
    ("nositelinkssearchbox", DirectiveName::Flags(&[])),
    ("max-snippet", DirectiveName::Limit(Limit::Snippet)),
    ("max-image-preview", DirectiveName::Limit(Limit::ImagePreview)),
    ("max-video-preview", DirectiveName::Limit(Limit::VideoPreview)),
    ("unavailable_after", DirectiveName::Limit(Limit::UnavailableAfter)),
    ("unavailable-after", DirectiveName::Limit(Limit::UnavailableAfter)),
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

impl DirectiveName {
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

impl PageDirective {
    /// Whether it takes anything away from what a silent page allows.
    pub fn restricts(self) -> bool {
        !matches!(self, Self::Flag(Flag::IndexIfEmbedded) | Self::Limit(_, UNLIMITED))
            && self != Self::Limit(Limit::ImagePreview, ImagePreview::Large as i64)
    }

    pub fn name(self) -> &'static str {
        let is_mine = |name: DirectiveName| match (name, self) {
            (DirectiveName::Flags(flags), Self::Flag(flag)) => flags == [flag],
            (DirectiveName::Limit(named), Self::Limit(limit, _)) => named == limit,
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
