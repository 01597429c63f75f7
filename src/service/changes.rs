//! The public feed of changes to files and overrides.

use serde::Serialize;
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::model::overrides::Override;
use crate::model::resource::{FileKind, Resource};
use crate::store::Event;
pub use crate::store::LogPosition;

#[derive(Clone, Copy)]
pub enum FeedStart {
    Oldest,
    After(LogPosition),
    Now,
}

pub struct FeedPage {
    pub items: Vec<ChangeView>,
    pub next: LogPosition,
}

/// What kind of thing changed.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ChangeKind {
    /// A site's file.
    Robots,
    /// An override.
    Override,
}

/// One change.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
#[schema(as = Change)]
pub struct ChangeView {
    /// Its place in the feed. Later changes have higher ones.
    id: i64,
    /// When it happened.
    at: Moment,
    /// What changed.
    kind: ChangeKind,
    /// For a file: whose.
    #[schema(example = "https://example.com")]
    origin: Option<String>,
    /// For a file: which.
    file: Option<FileKind>,
    /// For a file: the listed crawler that it was fetched for. Left out for the file that other agents share.
    crawler: Option<String>,
    /// For a file: the record of the new version.
    fetch_id: Option<i64>,
    /// For a file: whether some agent's rules, delays or usage preferences differ, and not just the text.
    rules_changed: Option<bool>,
    /// For an override: false if it was made, true if it was ended.
    ended: Option<bool>,
    /// For an override: the override as it is now.
    #[serde(rename = "override")]
    subject: Option<Override>,
}

impl Service {
    /// Up to `limit` changes, oldest first.
    pub async fn changes(&self, start: FeedStart, limit: usize) -> Result<FeedPage, ServiceError> {
        let after = match start {
            FeedStart::Oldest => LogPosition::unverified(0),
            FeedStart::After(position) => position,
            FeedStart::Now => LogPosition::unverified(i64::MAX),
        };
        let page = self.store.changes(after, limit).await?;
        if matches!(start, FeedStart::After(_)) && !page.is_continuous {
            return Err(ServiceError::CursorGone);
        }
        let now = self.clock.now();
        let items = page.changes.iter().map(|change| {
            let file = change.resource.as_ref();
            ChangeView {
                id: change.seq,
                at: change.at,
                kind: if file.is_some() { ChangeKind::Robots } else { ChangeKind::Override },
                origin: file.map(|file| file.origin().to_owned()),
                file: file.map(Resource::kind),
                crawler: file.and_then(Resource::crawler).map(str::to_owned),
                fetch_id: file.map(|_| change.subject),
                rules_changed: file.map(|_| change.event == Event::RulesChanged),
                ended: file.is_none().then_some(change.event == Event::OverrideEnded),
                subject: page
                    .overrides
                    .get(&change.subject)
                    .filter(|_| file.is_none())
                    .map(|one| one.clone().as_of(now)),
            }
        });
        Ok(FeedPage { items: items.collect(), next: page.next })
    }
}
