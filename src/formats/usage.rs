//! What a site allows its content to be used for. Pure: no I/O, no clock, no async.
//!
//! ```
//! use robotsd::formats::robots::Robots;
//! use robotsd::formats::url::Target;
//! use robotsd::formats::usage::{self, Purpose, StatementSource};
//!
//! let robots = Robots::parse(b"User-agent: *\nContent-Signal: search=yes, ai-train=no\n");
//! let rules = robots.for_name("*");
//! let target = Target::parse("https://example.com/")?;
//! assert_eq!(usage::refusal(Purpose::TrainAi, Some(&rules), None, &target), Some(StatementSource::ContentSignal));
//! assert_eq!(usage::refusal(Purpose::Search, Some(&rules), None, &target), None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod license;
mod statement;
mod tdmrep;
mod vocabulary;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use license::licenses;
pub(crate) use statement::declared;
pub use statement::{Statement, statements};
pub(crate) use tdmrep::reservation;
pub use tdmrep::{TdmEntry, TdmRep};
pub(crate) use vocabulary::{SIGNAL_LABELS, USAGE_LABELS, content_signal, content_usage};

use crate::formats::robots::AgentRules;
use crate::formats::url::Target;

/// What the content is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[derive(strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Purpose {
    /// Training or fine-tuning a generative model.
    TrainAi,
    /// Input to a generative model, as in retrieval or grounding.
    AiUse,
    /// A search index that links to the content and shows excerpts.
    Search,
}

impl Purpose {
    pub const ALL: [Self; 3] = [Self::TrainAi, Self::AiUse, Self::Search];

    /// Whether a TDMRep reservation refuses it.
    pub fn is_reservable(self) -> bool {
        self != Self::Search
    }

    /// Its name in the API.
    pub fn name(self) -> &'static str {
        match self {
            Self::TrainAi => "train_ai",
            Self::AiUse => "ai_use",
            Self::Search => "search",
        }
    }
}

/// What a site says about one purpose.
// In the order in which they override each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = Stance)]
pub enum Permission {
    /// It says nothing.
    #[default]
    Unknown,
    /// It agrees.
    Allow,
    /// It refuses.
    Deny,
}

/// What a site says about each purpose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Usage {
    /// Training or fine-tuning a generative model.
    pub train_ai: Permission,
    /// Input to a generative model, as in retrieval or grounding.
    pub ai_use: Permission,
    /// A search index that links to the content and shows excerpts.
    pub search: Permission,
}

impl Usage {
    /// What a TDMRep reservation or `noai` says.
    pub(crate) const RESERVED: Self =
        Self { train_ai: Permission::Deny, ai_use: Permission::Deny, search: Permission::Unknown };

    pub fn get(mut self, purpose: Purpose) -> Permission {
        *self.get_mut(purpose)
    }

    pub(crate) fn get_mut(&mut self, purpose: Purpose) -> &mut Permission {
        match purpose {
            Purpose::TrainAi => &mut self.train_ai,
            Purpose::AiUse => &mut self.ai_use,
            Purpose::Search => &mut self.search,
        }
    }

    /// Both statements together: a refusal beats consent, and consent beats silence.
    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            train_ai: self.train_ai.max(other.train_ai),
            ai_use: self.ai_use.max(other.ai_use),
            search: self.search.max(other.search),
        }
    }
}

/// Where a site made a statement. The first three hold for a URL before it is fetched; the rest come with the page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StatementSource {
    /// A `Content-Usage` line in robots.txt.
    ContentUsage,
    /// A `Content-Signal` line in robots.txt.
    ContentSignal,
    /// `/.well-known/tdmrep.json`.
    Tdmrep,
    /// The `Content-Usage` header.
    ContentUsageHeader,
    /// The `Content-Signal` header.
    ContentSignalHeader,
    /// The `tdm-reservation` or `tdm-policy` header.
    TdmHeader,
    /// The `X-Robots-Tag` header.
    XRobotsTag,
    /// The `Robots-Tag` header.
    RobotsTag,
    /// A meta tag.
    Meta,
}

/// The scheme by which robots.txt or tdmrep.json refuses a purpose for a URL, if any does.
pub fn refusal(
    purpose: Purpose,
    rules: Option<&AgentRules<'_, '_>>,
    tdmrep: Option<&TdmRep>,
    target: &Target<'_>,
) -> Option<StatementSource> {
    for (source, usage) in rules.into_iter().flat_map(|rules| declared(rules, target)) {
        if usage.get(purpose) == Permission::Deny {
            return Some(source);
        }
    }
    if !purpose.is_reservable() {
        return None;
    }
    let entry = tdmrep?.find(target)?;
    (entry.reserved == Some(true)).then_some(StatementSource::Tdmrep)
}
