//! What a page that the caller has fetched says about indexing and use.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;
use utoipa::ToSchema;

use super::Service;
use crate::base::offload;
use crate::cache::Priority;
use crate::formats::page::{self, Directives, Header, Site};
use crate::formats::robots::Agent;
use crate::formats::url::Target;
use crate::formats::usage::{Permission, Purpose};
use crate::model::document::KnownFile;
use crate::model::resource::{FileKind, ResourceRef};

pub struct Page {
    pub target: Target<'static>,
    pub headers: Vec<Header>,
    pub html: String,
}

/// What the page and its site say.
#[derive(Serialize, ToSchema)]
pub struct PageResult {
    #[serde(flatten)]
    pub directives: Directives,
    /// The purposes that a missing robots.txt or tdmrep.json could still refuse. Hold the page back and ask again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    pub deferred: Vec<Purpose>,
    /// A `deny` override covers the whole host, so its files were not read. Asking again does not help while it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub override_id: Option<i64>,
}

impl Service {
    /// Gathers the page's directives and, `with_site_files`, the usage statements of its robots.txt and tdmrep.json.
    pub async fn read_page(
        &self,
        agent: Agent,
        page: Page,
        with_site_files: bool,
        wait: Option<Duration>,
    ) -> PageResult {
        let deadline = Instant::now() + self.wait_or_default(wait);
        let mut robots = None;
        let mut tdmrep = None;
        let override_id = self.override_denying(page.target.origin());
        if with_site_files && override_id.is_none() {
            let file = |kind| self.file_for(Some(&agent), page.target.origin(), kind);
            robots = self.usable_file(file(FileKind::Robots), deadline).await;
            tdmrep = self.usable_file(file(FileKind::Tdmrep), deadline).await;
        }
        let could_be_refused = |purpose: &Purpose| robots.is_none() || (tdmrep.is_none() && purpose.is_reservable());
        let mut deferred: Vec<Purpose> = Purpose::ALL.into_iter().filter(could_be_refused).collect();

        let header_bytes: usize = page.headers.iter().map(|header| header.name.len() + header.value.len()).sum();
        let path_bytes = page.target.path().len();
        let file_cost: usize = robots.iter().chain(&tdmrep).map(|file| file.document.cost(path_bytes)).sum();
        let cost = (page.html.len() + header_bytes) * offload::PER_BYTE + file_cost;
        let now = self.clock.now();
        let read = move || {
            let site = Site {
                robots: robots.as_ref().and_then(|file| file.document.robots()),
                tdmrep: tdmrep.as_ref().and_then(|file| file.document.tdmrep()),
            };
            page::read(&agent, &page.target, &page.headers, &page.html, site, now)
        };
        let mut directives = offload::run(cost, read).await;

        deferred.retain(|&purpose| directives.usage.get(purpose) != Permission::Deny);
        for &purpose in &deferred {
            *directives.usage.get_mut(purpose) = Permission::Unknown;
        }
        PageResult { directives, deferred, override_id }
    }

    async fn usable_file(&self, file: ResourceRef<'_>, deadline: Instant) -> Option<Arc<KnownFile>> {
        let file = self.cache.get(file, Priority::Single, deadline).await.ok()?;
        file.state.usable_answer(self.clock.now()).is_some().then_some(file)
    }
}
