//! A permit is the right to visit one URL now. An allowed URL becomes a request for one, and only the pacer grants it.

use super::decision::{Decision, Reason};
use super::judge::{FileLookup, Judge, Judgement, MissingFile};
use super::overrides::PaceNames;
use super::resource::FileKind;
use crate::base::time::Millis;
use crate::formats::url::Target;

/// Whether a URL may have a permit once its turn comes.
#[derive(Clone, Debug)]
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
    pub names: PaceNames,
    /// The name under which the file addresses the agent.
    pub pace: String,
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
    pub fn delay(&self) -> Option<Millis> {
        self.allowed.crawl_delay_ms
    }

    pub fn grant(self, permit: String, lease: Millis) -> PermitAnswer {
        PermitAnswer::Granted(Grant { permit, lease, decision: self.allowed })
    }

    pub fn refuse(self, refusal: Decision) -> PermitAnswer {
        PermitAnswer::Refused(self.allowed.with_verdict(refusal))
    }
}

impl Eligibility {
    /// How long the answer's JSON can get.
    pub fn max_answer_bytes(&self) -> usize {
        match self {
            Self::Eligible(request) => request.allowed.max_json_bytes() + request.names.current.len(),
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
        Ok(Self::Eligible(PermitRequest {
            allowed: decision,
            names: judge.overrides.pace_names(target.host(), judge.now),
            pace: rules.as_ref().map_or("*", |rules| rules.name()).to_owned(),
        }))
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
