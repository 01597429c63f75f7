//! Grants and ends permits. The arithmetic is in [`crate::model::pace`].

mod call;
mod group_commit;
mod metrics;
mod waiters;

use std::sync::Arc;

use prometheus_client::registry::Registry;

pub use call::PermitCall;
pub use group_commit::read_state;

use crate::base::time::Millis;
use crate::formats::url::Host;
use crate::model::pace::{PaceKeys, PaceOp, PaceOpResult, Permit, Release, ReleaseOutcome};
use crate::store::{Store, StoreError};
use group_commit::GroupCommit;
use metrics::PaceMetrics;
use waiters::Waiters;

/// Which hosts count as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum PaceBy {
    /// A name, with and without www.
    Host,
    /// All hosts of a registrable domain.
    Domain,
}

#[derive(Clone, Copy, Debug)]
pub struct PaceConfig {
    /// The delay for hosts that state none.
    pub default_delay: Millis,
    pub pace_by: PaceBy,
}

pub struct Pacer {
    config: PaceConfig,
    /// Whether each permit goes on record with its URL.
    keeps_urls: bool,
    group_commit: Arc<GroupCommit>,
    waiters: Arc<Waiters>,
    metrics: PaceMetrics,
}

impl Pacer {
    pub fn new(store: &Store, config: PaceConfig, keeps_urls: bool, registry: &mut Registry) -> Self {
        let waiters = Arc::new(Waiters::new());
        let group_commit = GroupCommit::start(store, waiters.clone());
        Self { config, keeps_urls, group_commit, waiters, metrics: PaceMetrics::new(registry) }
    }

    /// The rows of a host, given the widest domain above it that an override paces as one.
    pub fn keys(&self, host: &str, overridden_domain: Option<&str>) -> PaceKeys {
        let registrable =
            (self.config.pace_by == PaceBy::Domain && !Host::is_address(host)).then(|| Host::domain(host));
        let widest = overridden_domain.into_iter().chain(registrable).min_by_key(|domain| domain.len());
        PaceKeys::new(host, widest)
    }

    /// Ends permits, and says what each release did. After a failure it is safe to send them all again.
    pub async fn release(&self, releases: &[Release], key: Option<&str>) -> Result<Vec<ReleaseOutcome>, StoreError> {
        let mut readable = Vec::new();
        let mut ops = Vec::new();
        for (index, release) in releases.iter().enumerate() {
            if let Some(permit) = Permit::parse(&release.permit) {
                readable.push((index, permit.keys.host().to_owned()));
                ops.push(PaceOp::Release { permit, response: release.response.clone(), key: key.map(str::to_owned) });
            }
        }
        let mut outcomes = vec![ReleaseOutcome::Unknown; releases.len()];
        for ((index, host), applied) in readable.into_iter().zip(self.group_commit.run(ops).await) {
            let PaceOpResult::Released { outcome, paused_until } = applied?.result else { continue };
            let response = &releases[index].response;
            outcomes[index] = outcome;
            if matches!(outcome, ReleaseOutcome::Released | ReleaseOutcome::Late) {
                self.metrics.count_response(key, response);
            }
            if let Some(until) = paused_until {
                self.metrics.count_pause(key);
                tracing::info!(host, status = response.status, %until, key, "paused a host");
            }
        }
        Ok(outcomes)
    }

    pub fn renew(&self, permit: &str, lease: Millis) {
        if let Some(permit) = Permit::parse(permit) {
            self.group_commit.run_later(PaceOp::Renew(permit, lease));
        }
    }

    /// Forgets a host's permits, delays, pause and waiters.
    pub async fn clear(&self, keys: PaceKeys) -> Result<(), StoreError> {
        self.group_commit.run(vec![PaceOp::Clear(keys)]).await.remove(0).map(drop)
    }

    /// Has every call that waits for a turn return soon, and later ones not wait.
    pub fn stop_waiting(&self) {
        self.waiters.close();
    }
}
