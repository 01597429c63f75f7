//! What the fleet was permitted: the records of permits, and reports of their totals.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

pub use crate::store::{PermitFilter, ReportFilter};

use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::formats::usage::Purpose;
use crate::model::permit_record::{Ending, PermitKey, PermitRecord};
use crate::model::totals::ReportRow;
use crate::store::{Order, Store};

const EXPORT_PAGE: usize = 1000;

/// One permit. It never holds the token.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = PermitRecord)]
pub struct PermitRecordView {
    /// The URL as it was judged, with its query and without credentials.
    #[schema(example = "https://example.com/page")]
    pub url: String,
    /// The crawler.
    #[schema(example = "examplebot")]
    pub agent: String,
    /// The name of the API key that took it.
    pub key: Option<String>,
    /// What the page was wanted for.
    pub purpose: Option<Purpose>,
    /// When it was granted.
    pub granted_at: Moment,
    /// When it was released or its lease ended. A permit that is still out has none.
    pub ended_at: Option<Moment>,
    /// Whether it was released, in time or late.
    pub released: bool,
    /// The site's HTTP status, as released.
    #[schema(example = 200)]
    pub status: Option<u16>,
    /// The site gave no answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub failed: bool,
    /// The size of the body, as released.
    pub bytes: Option<i64>,
    /// The record of the robots.txt that it rested on.
    #[schema(example = 812)]
    pub fetch_id: Option<i64>,
    /// The `allow` override that it rested on, or else the `rate` or `delay` override that paced it.
    pub override_id: Option<i64>,
    /// The delay that it kept.
    pub delay_ms: i64,
}

pub struct PermitPage {
    pub items: Vec<PermitRecordView>,
    /// Where to go on, if there are more.
    pub next: Option<PermitKey>,
    /// Permits from before this time are not on record.
    pub recorded_from: Moment,
}

/// An export in progress, oldest record first. It holds no database connection between pages.
pub struct PermitExport {
    /// No permit up to this time can be missing, or appear later.
    pub whole_until: Moment,
    store: Store,
    filter: PermitFilter,
    after: Option<PermitKey>,
    now: Moment,
}

impl Service {
    /// Up to `limit` permits past `after`, newest first.
    pub async fn list_permits(
        &self,
        filter: PermitFilter,
        after: Option<PermitKey>,
        limit: usize,
    ) -> Result<PermitPage, ServiceError> {
        check_order(filter.since, filter.until)?;
        if after.is_none() {
            self.recorder.catch_up().await?;
        }
        let mut records = self.store.permits(filter, Order::NewestFirst, after, limit + 1).await?;
        let has_more = records.len() > limit;
        records.truncate(limit);
        let now = self.clock.now();
        Ok(PermitPage {
            next: records.last().filter(|_| has_more).map(|last| last.key),
            items: records.into_iter().map(|record| PermitRecordView::new(record, now)).collect(),
            recorded_from: self.store.permits_from().await?,
        })
    }

    pub async fn export_permits(&self, filter: PermitFilter) -> Result<PermitExport, ServiceError> {
        check_order(filter.since, filter.until)?;
        let committed_until = self.store.wait_for_grants().await?;
        self.recorder.catch_up().await?;
        let whole_until = filter.until.map_or(committed_until, |until| until.min(committed_until));
        let filter = PermitFilter { until: Some(whole_until), ..filter };
        Ok(PermitExport { whole_until, store: self.store.clone(), filter, after: None, now: self.clock.now() })
    }

    /// Up to `limit` rows of a report, in the order of their names from past `after`.
    pub async fn report(
        &self,
        filter: ReportFilter,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<ReportRow>, ServiceError> {
        check_order(filter.since, filter.until)?;
        if after.is_none() {
            self.recorder.catch_up().await?;
        }
        Ok(self.store.report(filter, after, limit).await?)
    }
}

pub(super) fn check_order(since: Option<Moment>, until: Option<Moment>) -> Result<(), ServiceError> {
    match (since, until) {
        (Some(since), Some(until)) if until < since => {
            Err(ServiceError::invalid("until", "it is before since; swap them"))
        }
        _ => Ok(()),
    }
}

impl PermitExport {
    /// The next JSON lines, or none at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, ServiceError> {
        let records = self.store.permits(self.filter.clone(), Order::OldestFirst, self.after, EXPORT_PAGE).await?;
        let Some(last) = records.last() else { return Ok(None) };
        self.after = Some(last.key);
        let mut lines = Vec::new();
        for record in records {
            serde_json::to_writer(&mut lines, &PermitRecordView::new(record, self.now))
                .expect("a record is plain data");
            lines.push(b'\n');
        }
        Ok(Some(lines))
    }
}

impl PermitRecordView {
    fn new(record: PermitRecord, now: Moment) -> Self {
        let released = record.ending != Ending::NotReleased;
        let end = record.key.granted_at + record.duration;
        let has_ended = released || record.duration == 0 || end <= now;
        Self {
            url: record.details.url,
            agent: record.details.agent,
            key: record.details.key,
            purpose: record.details.purpose,
            granted_at: record.key.granted_at,
            ended_at: has_ended.then_some(end),
            released,
            status: record.status,
            failed: record.ending == Ending::Failed,
            bytes: record.bytes,
            fetch_id: record.details.fetch_id,
            override_id: record.details.override_id,
            delay_ms: record.details.delay,
        }
    }
}
