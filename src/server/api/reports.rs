//! Totals of permits and refusals.

use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, get};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::{IntoParams, ToSchema};

use super::{ApiError, access, input, json, paging, parameters};
use crate::base::time::Moment;
use crate::model::totals::{ReportBy, ReportRow};
use crate::service::Service;
use crate::service::permit_history::ReportFilter;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ReportQuery {
    /// What to give one row for; by default each host.
    by: Option<ReportBy>,
    /// Only this host, with and without `www.`.
    host: Option<String>,
    /// Only this crawler.
    agent: Option<String>,
    /// Only the API key of this name.
    key: Option<String>,
    /// The first date, in UTC.
    #[param(format = Date, example = "2026-03-01")]
    since: Option<String>,
    /// The last date, in UTC.
    #[param(format = Date, example = "2026-03-31")]
    until: Option<String>,
    /// How many rows to list; by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

/// A page of a report.
#[skip_serializing_none]
#[derive(Serialize, ToSchema)]
struct ReportPage {
    /// In the order of their hosts, agents, keys or days.
    items: Vec<ReportRow>,
    /// Present if there are more.
    next_cursor: Option<String>,
}

/// Report permits and refusals
///
/// Adds up the daily totals of a range of dates. A key with the role `crawler` sees only its own. Another replica's
/// refusals show within 10 s.
#[utoipa::path(tag = "history", params(ReportQuery), responses(
    (status = 200, description = "A page.", body = ReportPage),
    (status = 403, description = "A crawler's key asked for another's totals."),
    (status = 503, description = "The database is unavailable."),
))]
#[get("/v1/report")]
pub(super) async fn get_report(service: Data<Service>, request: HttpRequest) -> Result<HttpResponse, ApiError> {
    let query: ReportQuery = parameters::read(&request)?;
    let filter = ReportFilter {
        by: query.by.unwrap_or_default(),
        host: query.host.as_deref().map(input::host).transpose()?,
        agent: query.agent.as_deref().map(input::agent_name).transpose()?,
        key: access::readable_key(&request, query.key)?,
        since: date("since", query.since.as_deref())?,
        until: date("until", query.until.as_deref())?,
    };
    let limit = paging::limit(query.limit)?;
    let mut items = service.report(filter, paging::read_name(query.cursor.as_deref())?, limit + 1).await?;
    let next_cursor = paging::after_name(&mut items, limit, ReportRow::name);
    Ok(json(&ReportPage { items, next_cursor }))
}

/// The start of a date.
fn date(name: &str, text: Option<&str>) -> Result<Option<Moment>, ApiError> {
    let start = text.map(|date| format!("{date}T00:00:00Z").parse()).transpose();
    start.map_err(|_| ApiError::field(name, "totals are kept by day; give a date like 2026-03-01"))
}
