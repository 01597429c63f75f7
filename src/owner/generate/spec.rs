//! What a site's owner asks for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::owner::directory::Category;

/// What a robots.txt file should say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = RobotsSpec)]
pub struct Spec {
    /// Who may fetch what. An agent may be in only one group.
    pub groups: Vec<GroupSpec>,
    /// Categories of the directory whose crawlers may fetch nothing, other than those named in `groups`.
    #[schema(example = json!(["ai_training"]))]
    pub block: Vec<Category>,
    /// What the content may be used for.
    pub usage: Preferences,
    /// Absolute URLs of sitemaps.
    #[schema(example = json!(["https://example.com/sitemap.xml"]))]
    pub sitemaps: Vec<String>,
}

/// Agents and their rules. With only a delay, they keep the rules of `*`; with nothing, they may fetch everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupSpec {
    /// Crawlers' tokens, or `*` for all that no group names.
    #[schema(example = json!(["*"]), min_items = 1)]
    pub agents: Vec<String>,
    /// Patterns of paths that they may fetch. The longest match wins.
    #[serde(default)]
    #[schema(example = json!(["/cart/help"]))]
    pub allow: Vec<String>,
    /// Patterns of paths that they may not fetch.
    #[serde(default)]
    #[schema(example = json!(["/cart"]))]
    pub disallow: Vec<String>,
    /// The time between two requests, at most a year.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(example = 2000)]
    pub crawl_delay_ms: Option<u64>,
}

/// Uses of the content, written as both Content-Usage and Content-Signal. One that is left out stays unstated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Preferences {
    /// Training AI models.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub train_ai: Option<Preference>,
    /// Input to an AI model's answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ai_use: Option<Preference>,
    /// Search results that link to the site.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<Preference>,
}

/// The owner's wish for one use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preference {
    /// The use is welcome.
    Allow,
    /// The use is refused.
    Deny,
}

/// Why a spec gives no file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {cause}")]
pub struct SpecError {
    /// Where the fault is, such as `groups[1].disallow[0]`.
    pub field: String,
    /// What is wrong, and the remedy.
    pub cause: String,
}
