//! Taking and releasing permits.

use std::time::Duration;

use super::pacer::PermitCall;
use super::{Service, ServiceError};
use crate::base::time::Millis;
use crate::formats::url::Target;
use crate::model::decision::{Unavailable, Verdict};
use crate::model::judge::Caller;
use crate::model::pace::{Release, ReleaseOutcome};
use crate::model::permit::{Eligibility, PermitAnswer};
use crate::model::signing::{self, RequestToSign, Signer};
use crate::model::totals::{TotalKey, TotalOutcome};

/// How long a waiting call waits for a file that has expired or left the cache meanwhile. Past this it is `pending`.
const RELOAD_WAIT: Duration = Duration::from_secs(1);

pub struct PermitOptions {
    pub lease: Millis,
    /// How long to wait for uncached origins.
    pub file_wait: Option<Duration>,
    /// How long to wait, after that, for a host's turn.
    pub turn_wait: Duration,
    /// The name of the caller's API key.
    pub key: Option<String>,
    /// The URL is part of a page that a browser is loading, so the default delay does not apply to it.
    pub subresource: bool,
    /// Whether permits get the headers that sign their requests, if the agent has a signing key.
    pub with_signatures: bool,
}

impl Service {
    /// Gives a permit to each host's first allowed URL whose turn has come. If there is none, it waits for one.
    ///
    /// `reserve` is told how many bytes the answer can take before anything is granted, and may refuse the call.
    /// A call that is dropped takes no permit.
    pub async fn take_permits(
        &self,
        caller: &Caller,
        urls: &[impl AsRef<str>],
        options: PermitOptions,
        reserve: impl FnOnce(usize) -> Result<(), Unavailable>,
    ) -> Result<Vec<PermitAnswer>, Unavailable> {
        let file_wait = self.wait_or_default(options.file_wait);
        let mut judged: Vec<Eligibility> = self.decider.decide_all(caller, urls, file_wait).await;
        let signer = self.crawlers.signer_of(&caller.agent).filter(|_| options.with_signatures);
        let signature_bytes = if signer.is_some() { urls.len() * signing::MAX_HEADER_BYTES } else { 0 };
        reserve(judged.iter().map(Eligibility::max_answer_bytes).sum::<usize>() + signature_bytes)?;

        let mut call = PermitCall::new(&self.pacer, caller, &options);
        while call.ask(&judged).await {
            call.wait().await;
            self.judge_again(caller, &mut judged).await;
        }
        let mut answers = call.answer(judged);
        if let Some(signer) = signer {
            self.sign_permits(signer, urls, &mut answers);
        }
        self.decisions.count(answers.iter().map(PermitAnswer::decision));
        self.count_refusals(caller, urls, &answers, options.key.as_deref());
        Ok(answers)
    }

    /// [`Self::take_permits`] for one URL.
    pub async fn take_permit(&self, caller: &Caller, url: &str, options: PermitOptions) -> PermitAnswer {
        match self.take_permits(caller, &[url], options, |_| Ok(())).await {
            Ok(mut answers) => answers.remove(0),
            Err(unavailable) => PermitAnswer::Refused(unavailable.into()),
        }
    }

    /// Ends permits in the name of the API key `key`. After a failure it is safe to send them all again.
    pub async fn release_permits(
        &self,
        releases: &[Release],
        key: Option<&str>,
    ) -> Result<Vec<ReleaseOutcome>, ServiceError> {
        Ok(self.pacer.release(releases, key).await?)
    }

    /// Makes a permit's lease last `lease` from now, but no longer than any lease may. It does not wait, and can fail
    /// unnoticed, so renew several times within a lease.
    pub fn renew_permit(&self, permit: &str, lease: Millis) {
        self.pacer.renew(permit, lease);
    }

    /// Has every call that waits for a turn return, so that the service can stop.
    pub fn stop_waiting_for_turns(&self) {
        self.pacer.stop_waiting();
    }

    /// Signs each URL as the caller gave it, since that is the spelling that it will send.
    fn sign_permits(&self, signer: &Signer, urls: &[impl AsRef<str>], answers: &mut [PermitAnswer]) {
        for (url, answer) in urls.iter().zip(answers) {
            if let PermitAnswer::Granted(grant) = answer {
                let now = self.clock.now();
                let request = RequestToSign { method: None, url: url.as_ref(), now, lifetime: grant.lease };
                grant.decision.headers = signer.sign(&request);
            }
        }
    }

    fn count_refusals(&self, caller: &Caller, urls: &[impl AsRef<str>], answers: &[PermitAnswer], key: Option<&str>) {
        for (url, decision) in urls.iter().zip(answers.iter().map(PermitAnswer::decision)) {
            if decision.verdict == Verdict::Deny
                && let Ok(target) = Target::parse(url.as_ref())
            {
                let outcome = TotalOutcome::Refused(decision.reason);
                self.recorder.count_refusal(TotalKey::new(
                    target.host(),
                    self.clock.now(),
                    caller.agent.name(),
                    key,
                    outcome,
                ));
            }
        }
    }

    /// A file or an override may have changed while the call waited.
    async fn judge_again(&self, caller: &Caller, judged: &mut [Eligibility]) {
        let urls: Vec<String> = judged.iter().filter_map(Eligibility::url).collect();
        let fresh: Vec<Eligibility> = self.decider.decide_all(caller, &urls, RELOAD_WAIT).await;
        let waiting = judged.iter_mut().filter(|eligibility| matches!(eligibility, Eligibility::Eligible(_)));
        for (old, new) in waiting.zip(fresh) {
            *old = new;
        }
    }
}
