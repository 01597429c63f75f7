//! May this agent fetch these URLs? No check touches pacing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Service;
use super::slices::map_in_slices;
use crate::base::offload;
use crate::formats::robots::Robots;
use crate::formats::url::Target;
use crate::model::decision::{Decision, Reason, Unavailable, Verdict};
use crate::model::judge::{self, Caller};

impl Service {
    /// The answer of [`Self::check`], if it takes no waiting.
    #[inline]
    pub fn try_check(&self, caller: &Caller, target: &Target<'_>) -> Option<Decision> {
        let decision = self.decider.try_decide(caller, target)?;
        self.decisions.count(std::slice::from_ref(&decision));
        Some(decision)
    }

    /// Decides about one URL, waiting up to `wait` for its origin's files.
    pub async fn check(&self, caller: &Caller, target: &Target<'_>, wait: Option<Duration>) -> Decision {
        let decision = self.decider.decide_one(caller, target, self.wait_or_default(wait)).await;
        self.decisions.count(std::slice::from_ref(&decision));
        decision
    }

    /// Decides about each URL in order, waiting up to `wait` for all their files.
    pub async fn check_all(&self, caller: &Caller, urls: &[impl AsRef<str>], wait: Option<Duration>) -> Vec<Decision> {
        let decisions = self.decider.decide_all(caller, urls, self.wait_or_default(wait)).await;
        self.decisions.count(&decisions);
        decisions
    }

    /// Decides about URLs by a supplied file. Nothing is fetched or stored.
    pub async fn evaluate(&self, caller: Caller, robots_txt: Vec<u8>, urls: Vec<String>) -> Vec<Decision> {
        let started = Instant::now();
        let now = self.clock.now();
        let count = urls.len();
        let parse_cost = robots_txt.len() * offload::PER_BYTE;
        let robots = Arc::new(offload::run(parse_cost, move || Robots::parse(&robots_txt)).await);

        let file = robots.clone();
        let cost = |url: &String| url.len() * offload::PER_BYTE + file.cost(url.len());
        let work = move |url: String| match Target::parse(&url) {
            Ok(target) => judge::evaluate(&caller, &robots, &target, now),
            Err(error) => Decision::explained(Verdict::Deny, Reason::InvalidUrl, error),
        };
        let mut decisions = map_in_slices(urls, started, cost, work).await;
        decisions.resize(count, Unavailable::Overloaded.into());
        decisions
    }
}
