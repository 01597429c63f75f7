//! The record of permits.

use actix_web::web::{Bytes, Data};
use actix_web::{HttpRequest, HttpResponse, get};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::paging::{self, Cursors};
use super::{ApiError, access, input, json, parameters};
use crate::base::time::Moment;
use crate::model::permit_record::PermitKey;
use crate::service::history::WHOLE_UNTIL_HEADER;
use crate::service::permit_history::{PermitFilter, PermitRecordView};
use crate::service::{Service, ServiceError};

const CURSORS: Cursors = Cursors("permits");

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PermitQuery {
    /// Only those for this host, with and without `www.`.
    host: Option<String>,
    /// Only those of this crawler.
    agent: Option<String>,
    /// Only those taken with the API key of this name.
    key: Option<String>,
    /// Only those granted at or after this time.
    since: Option<Moment>,
    /// Only those granted at or before this time.
    until: Option<Moment>,
    /// How many to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// A page of permits.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct PermitList {
    /// Newest first.
    items: Vec<PermitRecordView>,
    /// Present if there are more.
    next_cursor: Option<String>,
    /// Permits from before this time are not on record.
    recorded_from: Moment,
    /// Present if only this key's permits are listed, as they always are for a key with the role `crawler`.
    key: Option<String>,
}

/// List permits
///
/// A key with the role `crawler` sees only its own.
#[utoipa::path(tag = "history", params(PermitQuery), responses(
    (status = 200, description = "A page.", body = PermitList),
    (status = 403, description = "A crawler's key asked for another's permits."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/permits")]
pub(super) async fn list_permits(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: PermitQuery = parameters::read(&request)?;
    let filter = PermitFilter {
        host: query.host.as_deref().map(input::host).transpose()?,
        agent: query.agent.as_deref().map(input::agent_name).transpose()?,
        key: access::readable_key(&request, query.key)?,
        since: query.since,
        until: query.until,
    };
    let after = CURSORS.read(query.cursor.as_deref())?.map(from_place);
    let key = filter.key.clone();
    let page = service.list_permits(filter, after, paging::limit(query.limit)?).await?;
    let next_cursor = page.next.map(|key| CURSORS.write(to_place(key)));
    Ok(json(&PermitList { items: page.items, next_cursor, recorded_from: page.recorded_from, key }))
}

fn to_place(key: PermitKey) -> [i64; 2] {
    [key.granted_at.0, i64::from(key.host_key) << 32 | i64::from(key.serial)]
}

fn from_place([granted_at, rest]: [i64; 2]) -> PermitKey {
    PermitKey { granted_at: Moment(granted_at), host_key: (rest >> 32) as i32, serial: rest as i32 }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct PermitExportQuery {
    /// Only those for this host, with and without `www.`.
    host: Option<String>,
    /// Only those of this crawler.
    agent: Option<String>,
    /// Only those taken with the API key of this name.
    key: Option<String>,
    /// Only those granted at or after this time.
    since: Option<Moment>,
    /// Only those granted at or before this time. A time in the future means now.
    until: Option<Moment>,
}

/// Export permits
///
/// Streams one JSON object a line, oldest first. A key with the role `crawler` gets only its own. If the database fails
/// midway, the connection is cut without ending the body.
#[utoipa::path(tag = "history", params(PermitExportQuery), responses(
    (status = 200, description = "The export.", body = String, content_type = "application/jsonl",
        headers(("Robotsd-Whole-Until" = Moment, description = "The time up to which the export is whole. An export whose `since` is this time misses no permit."))),
    (status = 403, description = "A crawler's key asked for another's permits."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/permits/export")]
pub(super) async fn export_permits(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: PermitExportQuery = parameters::read(&request)?;
    let filter = PermitFilter {
        host: query.host.as_deref().map(input::host).transpose()?,
        agent: query.agent.as_deref().map(input::agent_name).transpose()?,
        key: access::readable_key(&request, query.key)?,
        since: query.since,
        until: query.until,
    };
    let export = service.export_permits(filter).await?;
    let whole_until = (WHOLE_UNTIL_HEADER, export.whole_until.to_string());
    let chunks = stream::try_unfold(export, async |mut export| {
        Ok::<_, ServiceError>(export.next_chunk().await?.map(|chunk| (Bytes::from(chunk), export)))
    });
    Ok(HttpResponse::Ok().content_type("application/jsonl").insert_header(whole_until).streaming(chunks))
}
