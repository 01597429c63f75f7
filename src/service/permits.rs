//! Taking and releasing permits.

use std::time::Duration;

use super::{Service, ServiceError};
use crate::base::time::{Millis, Moment};
use crate::formats::url::Host;
use crate::model::decision::Unavailable;
use crate::model::judge::Caller;
use crate::model::pace::{Ledger, Released, Report};
use crate::model::permit::{Eligibility, PermitAnswer};

pub struct PermitOptions {
    pub lease: Millis,
    /// How long to wait for uncached origins.
    pub file_wait: Option<Duration>,
}

impl Service {
    /// Gives a permit to each host's first allowed URL, if its turn has come.
    ///
    /// `reserve` is told how many bytes the answer can take before anything is granted, and may refuse the call.
    pub async fn take_permits(
        &self,
        caller: &Caller,
        urls: &[impl AsRef<str>],
        options: PermitOptions,
        reserve: impl FnOnce(usize) -> Result<(), Unavailable>,
    ) -> Result<Vec<PermitAnswer>, ServiceError> {
        let judged: Vec<Eligibility> =
            self.decider.decide_all(caller, urls, self.wait_or_default(options.file_wait)).await;
        reserve(judged.iter().map(Eligibility::max_answer_bytes).sum())?;
        let answers = self.pacer.grant(&caller.agent, judged, options.lease).await;
        self.decisions.count(&answers.iter().cloned().map(Into::into).collect::<Vec<_>>());
        Ok(answers)
    }

    pub async fn release_permits(&self, permits: Vec<(&str, Report)>) -> Result<Vec<Released>, ServiceError> {
        Ok(self.pacer.release(permits).await?)
    }

    pub async fn pace(&self, host: &Host) -> Result<(String, Ledger, Moment), ServiceError> {
        let key = self.follower.overrides().pace_names(host.as_str(), self.clock.now()).current;
        let (ledger, now) = self.pacer.ledger(&key).await?;
        Ok((key, ledger, now))
    }

    pub async fn clear_pace(&self, host: &Host, by: Option<&str>) -> Result<(), ServiceError> {
        self.pacer.clear(self.follower.overrides().pace_names(host.as_str(), self.clock.now())).await?;
        tracing::info!(host = host.as_str(), by, "cleared a pace");
        Ok(())
    }
}
