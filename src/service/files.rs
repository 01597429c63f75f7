//! What a site serves now.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::history::FetchView;
use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::cache::Priority;
use crate::formats::robots::Agent;
use crate::formats::url::Origin;
use crate::model::document::KnownFile;
use crate::model::record::{Outcome, Version};
use crate::model::resource::{FileKind, ResourceRef};

/// An origin's files as they stand at `now`.
pub struct SiteFiles {
    /// The listed crawler whose files they are.
    pub crawler: Option<String>,
    pub robots: Arc<KnownFile>,
    pub tdmrep: Option<Arc<KnownFile>>,
    pub now: Moment,
}

impl Service {
    /// An origin's robots.txt and, if asked for, its tdmrep.json, as `agent` gets them.
    pub async fn site_files(
        &self,
        origin: &str,
        agent: Option<&Agent>,
        with_tdmrep: bool,
        wait: Option<Duration>,
    ) -> Result<SiteFiles, ServiceError> {
        let deadline = Instant::now() + self.wait_or_default(wait);
        let file = self.file_for(agent, origin, FileKind::Robots);
        let robots = self.file_to_show(file, deadline).await?;
        let mut tdmrep = None;
        if with_tdmrep {
            tdmrep = Some(self.file_to_show(ResourceRef { kind: FileKind::Tdmrep, ..file }, deadline).await?);
        }
        Ok(SiteFiles { crawler: file.crawler.map(str::to_owned), robots, tdmrep, now: self.clock.now() })
    }

    /// The version of an origin's robots.txt that decisions rest on.
    pub async fn current_version(
        &self,
        origin: &str,
        agent: Option<&Agent>,
        wait: Option<Duration>,
    ) -> Result<Version, ServiceError> {
        let files = self.site_files(origin, agent, false, wait).await?;
        let state = &files.robots.state;
        let not_found = |detail: &str| ServiceError::NotFound(detail.into());
        match state.usable_answer(files.now) {
            Some(last) => last
                .answer
                .version()
                .ok_or_else(|| not_found("the site serves no robots.txt; /v1/fetches shows its answer")),
            None if state.outcome == Outcome::Blocked => {
                Err(not_found("the site's address is not public; see ROBOTSD_ALLOW_NETWORKS"))
            }
            None => Err(ServiceError::SiteUnreachable),
        }
    }

    /// The exact bytes of a stored file.
    pub async fn file_bytes(&self, version: Version) -> Result<Vec<u8>, ServiceError> {
        Ok(self.store.read_body(version.sha256, None, |bytes| bytes).await?)
    }

    /// Fetches a file now, whatever its lifetime or back-off.
    pub async fn refresh(
        &self,
        origin: &str,
        agent: Option<&Agent>,
        kind: FileKind,
    ) -> Result<FetchView, ServiceError> {
        let record = self.cache.refresh(&self.file_for(agent, origin, kind).to_resource()).await?;
        self.describe_fetch(record).await
    }

    /// The override that forbids all contact with an origin's host, if there is one.
    pub(super) fn override_denying(&self, origin: &str) -> Option<i64> {
        self.follower.overrides().denying_host(Origin::host_of(origin), self.clock.now())
    }

    /// The agent's own file if it is listed, and otherwise the shared one.
    pub(super) fn file_for<'a>(&'a self, agent: Option<&Agent>, origin: &'a str, kind: FileKind) -> ResourceRef<'a> {
        ResourceRef { origin, kind, crawler: agent.and_then(|agent| self.crawlers.listed_name(agent)) }
    }

    async fn file_to_show(&self, file: ResourceRef<'_>, deadline: Instant) -> Result<Arc<KnownFile>, ServiceError> {
        let Some(override_id) = self.override_denying(file.origin) else {
            return Ok(self.cache.get(file, Priority::Single, deadline).await?);
        };
        // The cache would fetch a file that is missing or old, so only the database is asked.
        let mut records = self.store.records_in_force(vec![(file.to_resource(), Moment::NEVER)]).await?;
        let Some(record) = records.pop().flatten() else {
            return Err(ServiceError::NotFound(format!(
                "override {override_id} denies this host and the file was never fetched; only a refresh fetches it"
            )));
        };
        let state = record.state();
        let document = self.store.load_document(file.kind, record.version(), record.body).await?;
        Ok(Arc::new(KnownFile { state, document }))
    }
}
