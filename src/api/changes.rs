//! The feed of changes.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::paging::{self, Cursors};
use super::{ApiError, json, parameters};
use crate::overrides::Override;
use crate::record::{FileKind, Resource};
use crate::service::Service;
use crate::store::Event;
use crate::time::Moment;

const CURSORS: Cursors = Cursors("changes");

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ChangeQuery {
    /// The `next_cursor` of the last call, or `now` to skip the past. Without one, the feed starts at its oldest.
    cursor: Option<String>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

/// A stretch of the feed.
#[derive(Serialize, ToSchema)]
struct ChangeList<'a> {
    /// Oldest first. Empty when there is nothing new.
    items: Vec<Change<'a>>,
    /// Where to go on, now or later.
    next_cursor: String,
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
#[derive(Serialize, ToSchema)]
struct Change<'a> {
    /// Its place in the feed. Later changes have higher ones.
    id: i64,
    /// When it happened.
    at: Moment,
    /// What changed.
    kind: ChangeKind,
    /// For a file: whose.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = "https://example.com")]
    origin: Option<&'a str>,
    /// For a file: which.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    file: Option<FileKind>,
    /// For a file: the record of the new version.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    fetch_id: Option<i64>,
    /// For a file: whether some agent's rules, delays or usage preferences differ, and not just the text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    rules_changed: Option<bool>,
    /// For an override: false if it was made, true if it was ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    ended: Option<bool>,
    /// For an override: the override as it is now.
    #[serde(rename = "override", skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    subject: Option<&'a Override>,
}

/// Follow changes of files and overrides
///
/// A reader that follows the cursor sees each change exactly once. First fetches, identical files and failures are
/// not changes.
#[utoipa::path(tag = "history", params(ChangeQuery), responses(
    (status = 200, description = "The next changes.", body = ChangeList),
    (status = 410, description = "Changes after the cursor have been pruned, or the database was restored."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/changes")]
pub(super) async fn list_changes(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: ChangeQuery = parameters::read(&request)?;
    let (limit, from_now) = (paging::limit(query.limit)?, query.cursor.as_deref() == Some("now"));
    let cursor = CURSORS.read(query.cursor.as_deref().filter(|_| !from_now))?.map(|[seq, _]| seq);
    let page = service.store.changes(cursor.unwrap_or(if from_now { i64::MAX } else { 0 }), limit).await?;
    if cursor.is_some_and(|cursor| !(page.pruned..=page.head).contains(&cursor)) {
        return Err(ApiError::Gone(
            "cursor: the feed no longer holds that place; check your queue again and go on from cursor=now",
        ));
    }
    let items = page.changes.iter().map(|change| {
        let file = change.resource.as_ref();
        Change {
            id: change.seq,
            at: change.at,
            kind: if file.is_some() { ChangeKind::Robots } else { ChangeKind::Override },
            origin: file.map(Resource::origin),
            file: file.map(Resource::kind),
            fetch_id: file.map(|_| change.subject),
            rules_changed: file.map(|_| change.event == Event::RulesChanged),
            ended: file.is_none().then_some(change.event == Event::OverrideEnded),
            subject: page.overrides.get(&change.subject).filter(|_| file.is_none()),
        }
    });
    let reached = page.changes.get(limit - 1).map_or(page.head, |last| last.seq);
    Ok(json(&ChangeList { items: items.collect(), next_cursor: CURSORS.write([reached, 0]) }))
}
