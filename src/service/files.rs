//! What a site serves now.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::history::FetchView;
use super::{Service, ServiceError};
use crate::base::time::Moment;
use crate::cache::Priority;
use crate::model::decision::Unavailable;
use crate::model::document::KnownFile;
use crate::model::record::{Outcome, Version};
use crate::model::resource::{FileKind, Resource, ResourceRef};

/// An origin's files as they stand at `now`.
pub struct SiteFiles {
    pub robots: Arc<KnownFile>,
    pub tdmrep: Option<Arc<KnownFile>>,
    pub now: Moment,
}

impl Service {
    /// An origin's robots.txt and, if asked for, its tdmrep.json.
    pub async fn site_files(
        &self,
        origin: &str,
        with_tdmrep: bool,
        wait: Option<Duration>,
    ) -> Result<SiteFiles, ServiceError> {
        let deadline = Instant::now() + self.wait_or_default(wait);
        let robots = self.file(origin, FileKind::Robots, deadline).await?;
        let tdmrep = if with_tdmrep { Some(self.file(origin, FileKind::Tdmrep, deadline).await?) } else { None };
        Ok(SiteFiles { robots, tdmrep, now: self.clock.now() })
    }

    /// The version of an origin's robots.txt that decisions rest on.
    pub async fn current_version(&self, origin: &str, wait: Option<Duration>) -> Result<Version, ServiceError> {
        let files = self.site_files(origin, false, wait).await?;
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
    pub async fn refresh(&self, origin: &str, kind: FileKind) -> Result<FetchView, ServiceError> {
        let record = self.cache.refresh(&Resource::new(origin, kind)).await?;
        self.describe_fetch(record).await
    }

    pub(super) async fn file(
        &self,
        origin: &str,
        kind: FileKind,
        deadline: Instant,
    ) -> Result<Arc<KnownFile>, Unavailable> {
        self.cache.get(ResourceRef { origin, kind }, Priority::Single, deadline).await
    }
}
