//! Known crawlers: the name that each obeys in robots.txt, who runs it and what for.
//!
//! `scripts/derive_directory.py` writes the table from the lists that `NOTICE` credits.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

/// Ordered by token, ignoring case.
static CRAWLERS: LazyLock<Vec<Crawler>> = LazyLock::new(|| {
    let mut table = csv::Reader::from_reader(include_str!("directory/crawlers.csv").as_bytes());
    table.deserialize().collect::<Result<_, _>>().expect("the embedded table is well formed")
});

/// What a crawler collects pages for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = CrawlerCategory)]
pub enum Category {
    /// Training AI models, or building data sets for that.
    AiTraining,
    /// The index behind an AI product's answers.
    AiSearch,
    /// Fetching a page when a user of an AI product asks.
    AiAssistant,
    /// Another or an unstated use in AI.
    AiOther,
    /// A search engine.
    SearchEngine,
    /// Marketing and link analysis.
    Seo,
    /// Placing and checking advertisements.
    Advertising,
    /// Previews of shared links.
    SocialPreview,
    /// Reading feeds.
    FeedReader,
    /// Archiving.
    Archiver,
    /// Research.
    Academic,
    /// Watching uptime or changes.
    Monitoring,
    /// Security scanning.
    Scanner,
    /// An HTTP library or automated browser that anyone may run.
    Tool,
}

/// A known crawler.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Crawler {
    /// Its name on a User-agent line.
    #[schema(example = "Googlebot-Image")]
    pub token: String,
    /// Who runs it, or the site that documents it.
    #[schema(example = "Google")]
    pub operator: Option<String>,
    /// What it is for.
    pub category: Category,
    /// The token that its operator says it obeys, before `*`, where a file does not name it.
    #[schema(example = "Googlebot")]
    pub fallback: Option<String>,
}

/// The crawlers of a category whose token or operator contains `text`, the closest matches first and otherwise
/// ordered by token. Case is ignored.
pub fn search(text: Option<&str>, category: Option<Category>) -> Vec<&'static Crawler> {
    let text = text.unwrap_or_default().trim().to_lowercase();
    let mut found: Vec<(Closeness, &Crawler)> = CRAWLERS
        .iter()
        .filter(|crawler| category.is_none_or(|category| crawler.category == category))
        .filter_map(|crawler| Some((Closeness::of(crawler, &text)?, crawler)))
        .collect();
    found.sort_by_key(|(closeness, _)| *closeness);
    found.into_iter().map(|(_, crawler)| crawler).collect()
}

/// How a crawler matches a search, from the closest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Closeness {
    /// Whoever types `Google` or `Bing` most likely means `Googlebot` or `bingbot`.
    TokenWithoutBot,
    WholeToken,
    StartOfToken,
    Anywhere,
}

impl Closeness {
    fn of(crawler: &Crawler, text: &str) -> Option<Self> {
        let token = crawler.token.to_lowercase();
        let operator = crawler.operator.as_deref().unwrap_or_default().to_lowercase();
        match token.strip_prefix(text) {
            Some("bot") if !text.is_empty() => Some(Self::TokenWithoutBot),
            Some("") => Some(Self::WholeToken),
            Some(_) => Some(Self::StartOfToken),
            None => (token.contains(text) || operator.contains(text)).then_some(Self::Anywhere),
        }
    }
}

/// The crawler with this token, in any case.
pub fn find(token: &str) -> Option<&'static Crawler> {
    fn folded(token: &str) -> impl Iterator<Item = u8> {
        token.bytes().map(|byte| byte.to_ascii_lowercase())
    }
    CRAWLERS.binary_search_by(|crawler| folded(&crawler.token).cmp(folded(token))).ok().map(|at| &CRAWLERS[at])
}
