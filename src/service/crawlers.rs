//! What the listed crawlers sign, and the record of when they were listed.

use std::time::Duration;

use super::{Service, ServiceError};
use crate::base::clock::Clock;
use crate::base::time::{DAY, Millis};
use crate::formats::robots::Agent;
use crate::model::crawler::{Crawlers, DirectoryError};
use crate::model::crawler_lists::{EXTEND_EVERY, ListPeriod};
use crate::model::signing::{MIN_LIFETIME, RequestToSign, SignatureHeader, SignedDirectory};
use crate::store::{Store, StoreError};

/// Verifiers keep a directory for some time, and may go on using it while its host is down.
const DIRECTORY_LIFETIME: Millis = 30 * DAY;

impl Service {
    /// The headers for a request that has its permit and goes out now. There are none if the agent does not sign it.
    pub fn sign_request(&self, agent: &Agent, method: &str, url: &str) -> Vec<SignatureHeader> {
        let request = RequestToSign { method: Some(method), url, now: self.clock.now(), lifetime: MIN_LIFETIME };
        self.crawlers.signer_of(agent).and_then(|signer| signer.sign(&request)).unwrap_or_default()
    }

    /// The directory that holds the agent's public keys, or without an agent the only one.
    pub fn key_directory(&self, agent: Option<&Agent>) -> Result<SignedDirectory, ServiceError> {
        match self.crawlers.key_directory(agent) {
            Ok(directory) => Ok(directory.sign(self.clock.now(), DIRECTORY_LIFETIME)),
            Err(error @ DirectoryError::Several) => Err(ServiceError::invalid("agent", error)),
            Err(error) => Err(ServiceError::NotFound(error.to_string())),
        }
    }
}

/// Keeps it on record that this replica runs with its list of crawlers.
#[derive(Clone)]
pub(super) struct ListRecorder {
    store: Store,
    clock: Clock,
    period: ListPeriod,
}

impl ListRecorder {
    /// Goes on with the period in use if that has the same crawlers, so that there is one period for each change.
    pub async fn start(store: Store, crawlers: &Crawlers, clock: Clock) -> Result<Self, StoreError> {
        let now = clock.now();
        let mut names: Vec<String> = crawlers.names().map(str::to_owned).collect();
        names.sort();
        let same = store.crawler_lists().await?.in_use(now).next().filter(|period| period.names == names).cloned();
        let period = same.unwrap_or(ListPeriod { id: fastrand::i64(..), names, since: now, until: now });
        let mut recorder = Self { store, clock, period };
        recorder.extend().await?;
        Ok(recorder)
    }

    /// After a failure, the next write covers the gap.
    pub async fn extend_regularly(mut self) {
        loop {
            tokio::time::sleep(Duration::from_millis(EXTEND_EVERY as u64)).await;
            let _ = self.extend().await;
        }
    }

    /// A deployment that has never listed a crawler writes nothing.
    async fn extend(&mut self) -> Result<(), StoreError> {
        if self.period.names.is_empty() && self.store.crawler_lists().await?.is_empty() {
            return Ok(());
        }
        self.period.until = self.clock.now();
        self.store.save_list_period(&self.period).await
    }
}
