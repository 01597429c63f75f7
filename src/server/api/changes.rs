//! The feed of changes.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::paging::{self, Cursors};
use super::{ApiError, json, parameters};
use crate::service::{ChangeView, FeedStart, LogPosition, Service};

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
struct ChangeList {
    /// Oldest first. Empty when there is nothing new.
    items: Vec<ChangeView>,
    /// Where to go on, now or later.
    next_cursor: String,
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
    let limit = paging::limit(query.limit)?;
    let start = match query.cursor.as_deref() {
        Some("now") => FeedStart::Now,
        cursor => CURSORS.read(cursor)?.map_or(FeedStart::Oldest, |cursor| FeedStart::After(position(cursor))),
    };
    let page = service.changes(start, limit).await?;
    Ok(json(&ChangeList {
        items: page.items,
        next_cursor: CURSORS.write([page.next.seq, page.next.fingerprint.unwrap_or(0)]),
    }))
}

/// A cursor holds 0 in place of a fingerprint that is not known, as do all those of version 0.1.0.
fn position([seq, fingerprint]: [i64; 2]) -> LogPosition {
    LogPosition { seq, fingerprint: Some(fingerprint).filter(|&fingerprint| fingerprint != 0) }
}
