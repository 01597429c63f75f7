//! Waits for a request's permit, and releases it however the request ends.

use std::sync::Arc;
use std::time::Duration;

use hyper::Response;
use hyper::header::RETRY_AFTER;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::destination::Destination;
use super::identity::Identity;
use super::refusal::Refusal;
use super::{Proxy, Stage, metrics};
use crate::base::time::{Millis, SECOND};
use crate::model::decision::{Decision, Reason, Verdict};
use crate::model::pace::{MAX_LEASE, Release, SiteResponse};
use crate::model::permit::PermitAnswer;
use crate::service::PermitOptions;

/// How long past the deadline the service may take to answer before it is asked again without any wait.
const ANSWER_MARGIN: Duration = Duration::from_secs(1);
const RELEASE_RETRY: Duration = Duration::from_secs(1);

/// The lease is short and renewed, so that a replica that is killed does not hold its hosts up for long.
const LEASE: Millis = 40 * SECOND;
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);

/// A permit that is released when it is dropped, with what is known of the site's answer by then.
pub struct HeldPermit {
    response: SiteResponse,
    /// Taken only when it is dropped.
    to_keeper: Option<oneshot::Sender<SiteResponse>>,
}

impl HeldPermit {
    /// Holds a deferred request for as long as waiting can help.
    pub async fn take(
        proxy: &Arc<Proxy>,
        identity: &Identity,
        destination: &Destination,
        subresource: bool,
    ) -> Result<Self, Refusal> {
        let _counted = metrics::count_in(&proxy.metrics.waiting);
        let answer = tokio::select! {
            biased;
            answer = wait_for_answer(proxy, identity, destination, subresource) => answer,
            () = proxy.reached(Stage::Draining) => return Err(Refusal::Stopping),
        };
        match answer {
            PermitAnswer::Granted(grant) => {
                let (to_keeper, ended) = oneshot::channel();
                tokio::spawn(keep_then_release(proxy, grant.permit, identity.key.clone(), ended));
                Ok(Self { response: SiteResponse::default(), to_keeper: Some(to_keeper) })
            }
            PermitAnswer::Refused(decision) => Err(Refusal::decided(&identity.caller, &destination.url, decision)),
        }
    }

    pub fn note_answer<B>(&mut self, response: &Response<B>) {
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        self.response.status = Some(response.status().as_u16());
        self.response.retry_after = retry_after.map(str::to_owned);
        self.response.bytes = Some(0);
    }

    pub fn note_bytes(&mut self, count: u64) {
        *self.response.bytes.get_or_insert(0) += count;
    }

    pub fn note_failure(&mut self) {
        self.response.failed = true;
    }
}

async fn wait_for_answer(
    proxy: &Proxy,
    identity: &Identity,
    destination: &Destination,
    subresource: bool,
) -> PermitAnswer {
    let deadline = Instant::now() + proxy.config.wait;
    let time_left = || deadline.saturating_duration_since(Instant::now());
    let ask = |wait: Duration| ask_service(proxy, identity, destination, subresource, wait);
    loop {
        // The service waits for the file and then for the turn, which together could take twice as long.
        let Ok(answer) = timeout_at(deadline + ANSWER_MARGIN, ask(time_left())).await else {
            return ask(Duration::ZERO).await;
        };
        let PermitAnswer::Refused(decision) = &answer else { return answer };
        match time_to_retry(decision) {
            Some(pause) if pause < time_left() => sleep(pause).await,
            _ => return answer,
        }
    }
}

/// A URL gets its permit only if every URL that the site may fold it to is allowed too.
async fn ask_service(
    proxy: &Proxy,
    identity: &Identity,
    destination: &Destination,
    subresource: bool,
    wait: Duration,
) -> PermitAnswer {
    let folded_urls = destination.folded_urls();
    if !folded_urls.is_empty() {
        let decisions = Box::pin(proxy.service.check_all(&identity.caller, &folded_urls, Some(wait))).await;
        if let Some(refusal) = decisions.into_iter().find(|decision| decision.verdict != Verdict::Allow) {
            return PermitAnswer::Refused(refusal);
        }
    }
    let key = identity.key.clone();
    let options = PermitOptions {
        lease: LEASE,
        file_wait: Some(wait),
        turn_wait: wait,
        key,
        subresource,
        with_signatures: false,
    };
    proxy.service.take_permit(&identity.caller, &destination.url, options).await
}

/// The service has itself waited for the host's turn, so `paced` is final.
fn time_to_retry(decision: &Decision) -> Option<Duration> {
    let pause = decision.retry_after_ms.filter(|_| decision.reason != Reason::Paced)?;
    Some(Duration::from_millis(pause as u64))
}

impl Drop for HeldPermit {
    fn drop(&mut self) {
        if let Some(to_keeper) = self.to_keeper.take() {
            let _ = to_keeper.send(std::mem::take(&mut self.response));
        }
    }
}

/// The task that keeps a permit until its request has `ended`. The drain waits for it.
fn keep_then_release(
    proxy: &Proxy,
    permit: String,
    key: Option<String>,
    mut ended: oneshot::Receiver<SiteResponse>,
) -> impl Future<Output = ()> + use<> {
    let service = proxy.service.clone();
    let delays_drain = proxy.stage.subscribe();
    let longest = Duration::from_millis(MAX_LEASE as u64);
    let renew_until = Instant::now() + longest;
    async move {
        let response = loop {
            match timeout(RENEWAL_INTERVAL, &mut ended).await {
                Ok(response) => break response.unwrap_or_default(),
                Err(_) if Instant::now() < renew_until => service.renew_permit(&permit, LEASE),
                Err(_) => {}
            }
        };
        // A release that is lost could lose a 429.
        let releases = [Release { permit, response }];
        let give_up_at = Instant::now() + longest;
        while service.release_permits(&releases, key.as_deref()).await.is_err() && Instant::now() < give_up_at {
            sleep(RELEASE_RETRY).await;
        }
        drop(delays_drain);
    }
}
