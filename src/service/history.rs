//! The records as callers see them: one by one, as differences, and in bulk.

mod diff;
mod export;
mod view;
mod warc;

pub use crate::store::{CrawlerFilter, FetchFilter, FetchScope, Position};
pub use diff::Diff;
pub use export::{Export, Format, WHOLE_UNTIL_HEADER};
pub use view::FetchView;

use super::permit_history::check_order;
use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::formats::robots::Agent;
use crate::model::record::{FetchRecord, Version};
use crate::store::Order;

impl Service {
    /// Whose records an agent stands for. One that has been dropped from the list can still find its own.
    pub async fn crawler_filter(&self, agent: Option<&Agent>) -> Result<CrawlerFilter, ServiceError> {
        let Some(name) = agent.map(Agent::name) else { return Ok(CrawlerFilter::Any) };
        let has_own = self.crawlers.find(name).is_some() || self.store.crawler_lists().await?.ever_listed(name);
        Ok(if has_own { CrawlerFilter::Own(name.to_owned()) } else { CrawlerFilter::Shared })
    }

    /// Up to `limit` records past `after`, newest first.
    pub async fn list_fetches(
        &self,
        filter: FetchFilter,
        after: Option<Position>,
        limit: usize,
    ) -> Result<Vec<FetchView>, ServiceError> {
        self.check_period(&filter)?;
        let records = self.store.fetches(filter, Order::NewestFirst, after, limit).await?;
        Ok(view::describe(&self.store, records).await?)
    }

    /// The time before which history has been deleted, if any has.
    pub async fn pruned_before(&self) -> Result<Option<Moment>, ServiceError> {
        Ok(Some(self.store.pruned_before().await?).filter(|&time| time > Moment::default()))
    }

    pub async fn find_fetch(&self, id: i64) -> Result<FetchView, ServiceError> {
        self.describe_fetch(self.fetch_record(id).await?).await
    }

    /// The file that a fetch got or confirmed.
    pub async fn fetched_version(&self, id: i64) -> Result<Version, ServiceError> {
        let version = self.fetch_record(id).await?.response.version;
        version.ok_or_else(|| ServiceError::NotFound(format!("fetch {id} got no file, and error pages are not kept")))
    }

    /// Compares a record's version with the last different one before it.
    pub async fn diff(&self, id: i64) -> Result<Diff, ServiceError> {
        let record = self.fetch_record(id).await?;
        let Some(answer) = record.answer() else {
            return Err(ServiceError::NotFound(format!("fetch {id} failed, so it has no version to compare")));
        };
        let changed = self.describe_fetch(record.clone()).await?.changed;
        Ok(diff::diff(&self.store, &record, answer, changed).await?)
    }

    pub async fn export_fetches(&self, filter: FetchFilter, format: Format) -> Result<Export, ServiceError> {
        self.check_period(&filter)?;
        Ok(Export::start(self.store.clone(), filter, format, self.clock.now()).await?)
    }

    pub(super) async fn describe_fetch(&self, record: FetchRecord) -> Result<FetchView, ServiceError> {
        Ok(view::describe(&self.store, vec![record]).await?.remove(0))
    }

    async fn fetch_record(&self, id: i64) -> Result<FetchRecord, ServiceError> {
        match self.store.by_ids(vec![id]).await?.pop().flatten() {
            Some(stored) => Ok(stored.fetch),
            None => Err(ServiceError::NotFound(format!("there is no fetch {id}; GET /v1/fetches lists them"))),
        }
    }

    fn check_period(&self, filter: &FetchFilter) -> Result<(), ServiceError> {
        if let Some(since) = filter.since {
            since.not_after(self.clock.now()).map_err(|error| ServiceError::invalid("since", error))?;
        }
        check_order(filter.since, filter.until)
    }
}
