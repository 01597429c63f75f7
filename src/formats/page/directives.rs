//! The answer about a page.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::base::time::Moment;
use crate::formats::usage::{StatementSource, Usage};

/// What an agent may do with a page. General restrictions and those for the agent add up.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = PageDirectives)]
pub struct Directives {
    /// Whether it may be listed in results. False under `noindex` or `none`, and once `unavailable_after` has passed.
    #[schema(example = false)]
    pub index: bool,
    /// Whether its links may be followed. False under `nofollow` or `none`.
    pub follow: bool,
    /// Whether a text snippet or video preview may be shown. False under `nosnippet` or `max-snippet:0`.
    pub snippet: bool,
    /// False under `noarchive`.
    pub archive: bool,
    /// False under `nocache`.
    pub cache: bool,
    /// Whether a translation may be offered. False under `notranslate`.
    pub translate: bool,
    /// Whether its images may be indexed. False under `noimageindex`.
    pub image_index: bool,
    /// False if AI use of its images is refused, by `noimageai` or `noai`.
    pub image_ai: bool,
    /// Present if, despite `noindex`, it may be indexed as part of a page that embeds it.
    pub index_if_embedded: Option<bool>,
    /// The most characters in a snippet. Left out if there is no limit.
    #[schema(example = 160)]
    pub max_snippet: Option<u32>,
    /// The largest image preview.
    pub max_image_preview: Option<ImagePreview>,
    /// The most seconds in a video preview; 0 allows only a still image. Left out if there is no limit.
    #[schema(example = 15)]
    pub max_video_preview: Option<u32>,
    /// When it must be dropped from results.
    pub unavailable_after: Option<Moment>,
    /// When the page suggests coming back. It is a hint and restricts nothing.
    #[schema(example = 14)]
    pub revisit_after_days: Option<u32>,
    /// What the site and the page say about each purpose. Between schemes a refusal wins.
    pub usage: Usage,
    /// Whether mining rights are reserved under TDMRep. Left out if nothing says.
    pub tdm_reservation: Option<bool>,
    /// Where the terms for mining are. It is not fetched.
    #[schema(example = "https://example.com/tdm-policy.json")]
    pub tdm_policy: Option<String>,
    /// RSL licences, from the least specific source to the most; at most 16 from each. They are not fetched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub licenses: Vec<License>,
    /// Each restriction and where it was found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restrictions: Vec<Restriction>,
    /// The first 20 things that were meant for this agent but could not be read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Ignored>,
}

/// The size of an image preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImagePreview {
    /// No preview.
    None,
    /// The default size.
    Standard,
    /// Up to the width of the screen.
    Large,
}

/// One thing that is restricted, and who said so.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = PageRestriction)]
pub struct Restriction {
    /// The directive in its usual spelling, or `usage` for a refused purpose.
    #[schema(example = "max-snippet")]
    pub directive: &'static str,
    /// Its strictest value in this source, or the purpose.
    #[schema(example = "160")]
    pub value: Option<String>,
    /// Where it was found.
    pub source: StatementSource,
    /// The name by which a meta tag or header addressed the agent. Left out if it addressed all.
    #[schema(example = "examplebot")]
    pub agent: Option<String>,
}

/// An unknown directive, or an unreadable value or date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = IgnoredDirective)]
pub struct Ignored {
    /// Up to 100 bytes of it, as written.
    #[schema(example = "unavailable_after: next week")]
    pub text: String,
    /// Where it was found.
    pub source: StatementSource,
}

/// A Really Simple Licensing document that covers the page.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = RslLicense)]
pub struct License {
    /// Where it is. Left out if it is inside the page.
    #[schema(example = "https://example.com/license.xml")]
    pub url: Option<String>,
    /// What pointed to it.
    pub source: LicenseSource,
}

/// What points to a licence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LicenseSource {
    /// A `License` line in robots.txt.
    RobotsTxt,
    /// The `Link` header.
    LinkHeader,
    /// A `link` element.
    LinkElement,
    /// A `script` element that holds the licence.
    Inline,
}
