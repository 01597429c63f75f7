//! A permit is the right to visit one URL now. An allowed URL becomes a request for one, and only the pacer grants it.

use super::decision::{Decision, Reason};
use super::judge::{Caller, FileLookup, Judge, Judgement, MissingFile};
use super::pace::{PermitDetails, TermsSource};
use super::resource::FileKind;
use crate::base::time::Millis;
use crate::formats::url::Target;

/// Whether a URL may have a permit once its turn comes.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a box would cost each refused URL an allocation")]
pub enum Eligibility {
    Eligible(PermitRequest),
    /// A `deny` or a `defer`.
    Refused(Decision),
}

/// An allowed URL that has no permit yet.
#[derive(Clone, Debug)]
pub struct PermitRequest {
    /// Private, because a caller who was shown this `allow` would visit without a permit.
    allowed: Decision,
    target: Target<'static>,
    pub pacing: TermsSource,
}

/// The answer to a caller who is ready to visit a URL.
#[derive(Clone, Debug)]
pub enum PermitAnswer {
    Granted(Grant),
    /// A `deny` or a `defer`.
    Refused(Decision),
}

#[derive(Clone, Debug)]
pub struct Grant {
    /// The token that releases it.
    pub permit: String,
    pub lease: Millis,
    pub decision: Decision,
}

impl PermitRequest {
    pub fn host(&self) -> &str {
        self.target.host()
    }

    fn url(&self) -> String {
        [self.target.origin(), self.target.path()].concat()
    }

    /// What goes on record if it is granted with this delay.
    pub fn details(&self, caller: &Caller, key: Option<String>, delay: Millis, keeps_url: bool) -> PermitDetails {
        let overrides = &self.pacing.overrides;
        let longest_delay = overrides.narrow_delays.iter().chain(&overrides.host_delay).max_by_key(|set| set.delay);
        PermitDetails {
            url: if keeps_url { self.url() } else { self.target.origin().to_owned() },
            agent: caller.agent.name().to_owned(),
            key,
            purpose: caller.purpose,
            fetch_id: self.allowed.fetch_id,
            override_id: self.allowed.override_id.or(longest_delay.map(|set| set.id)),
            delay,
            is_for_totals_only: !keeps_url,
        }
    }

    pub fn grant(self, permit: String, lease: Millis) -> PermitAnswer {
        PermitAnswer::Granted(Grant { permit, lease, decision: self.allowed })
    }

    pub fn refuse(self, refusal: Decision) -> PermitAnswer {
        PermitAnswer::Refused(self.allowed.with_verdict(refusal))
    }
}

impl PermitAnswer {
    pub fn decision(&self) -> &Decision {
        match self {
            Self::Granted(grant) => &grant.decision,
            Self::Refused(decision) => decision,
        }
    }
}

impl Eligibility {
    /// The URL as it was judged, if it is eligible.
    pub fn url(&self) -> Option<String> {
        match self {
            Self::Eligible(request) => Some(request.url()),
            Self::Refused(_) => None,
        }
    }

    /// How long the answer's JSON can get.
    pub fn max_answer_bytes(&self) -> usize {
        match self {
            Self::Eligible(request) => request.allowed.max_json_bytes() + 2 * request.host().len(),
            Self::Refused(decision) => decision.max_json_bytes(),
        }
    }
}

impl Judgement for Eligibility {
    fn of(
        judge: &Judge<'_>,
        target: &Target<'_>,
        files: &mut impl FnMut(FileKind) -> FileLookup,
    ) -> Result<Self, MissingFile> {
        let decision = judge.decide(target, files)?;
        if !decision.allowed {
            return Ok(Self::Refused(decision));
        }
        let FileLookup::Known(file) = files(FileKind::Robots) else { return Err(MissingFile(FileKind::Robots)) };
        let rules = judge.rules_in(&file);
        let opens_in = rules.as_ref().map_or(0, |rules| rules.visit_opens_in(judge.now));
        if opens_in > 0 {
            return Ok(Self::Refused(decision.with_verdict(Decision::defer(Reason::OutsideVisitTime, opens_in))));
        }
        let pacing = TermsSource {
            addressed_as: rules.as_ref().map_or("*", |rules| rules.name()).to_owned(),
            site_delay: rules.as_ref().and_then(|rules| rules.delay(judge.now)),
            overrides: judge.overrides.pacing(target, judge.caller, judge.now),
        };
        let override_id = decision.override_id.or(pacing.overrides.rate.map(|rate| rate.id));
        let allowed = Decision { override_id, ..decision };
        Ok(Self::Eligible(PermitRequest { allowed, target: target.clone().into_owned(), pacing }))
    }

    fn must_be_current(&self) -> bool {
        matches!(self, Self::Eligible(_))
    }
}

impl From<Decision> for Eligibility {
    fn from(refusal: Decision) -> Self {
        Self::Refused(refusal)
    }
}

impl From<PermitAnswer> for Decision {
    fn from(answer: PermitAnswer) -> Self {
        match answer {
            PermitAnswer::Granted(grant) => {
                Self { permit: Some(grant.permit), lease_ms: Some(grant.lease), ..grant.decision }
            }
            PermitAnswer::Refused(decision) => decision,
        }
    }
}

/// How long a permit may take from the reading of the clock to its caller.
///
/// A caller counts its lease from when it hears of the permit, and one that never releases visits at that moment. So
/// the host is booked for this much longer than the lease, and a permit that takes longer is not handed out as it is.
/// `hosts` is the size of the call, and `lag` how long an earlier try took.
pub fn delivery_time(lease: Millis, delay: Millis, hosts: usize, lag: Millis) -> Millis {
    if lease == 0 && delay == 0 {
        return 0;
    }
    (lease.max(delay) / 20).clamp(20, 250) + hosts as Millis / 10 + 2 * lag
}

/// What a caller may be told of a lease that reaches it after `lag`, or nothing if the next permit could come too soon.
pub fn lease_left(lease: Millis, delivery_time: Millis, lag: Millis) -> Option<Millis> {
    let books_nothing = delivery_time == 0;
    if books_nothing || lag <= delivery_time {
        return Some(lease);
    }
    Some(lease + delivery_time - lag).filter(|&left| left > 0)
}
