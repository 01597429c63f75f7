//! What is known about a file at some time, from its latest record.

use super::diagnosis::Diagnosis;
use super::record::{Cause, FetchRecord, Outcome, Version};
use crate::base::time::{DAY, MINUTE, Millis, Moment, SECOND};

/// How long after its fetch an answer may stand in during an outage (RFC 9309 2.3.1.4).
pub const MAX_AGE: Millis = 30 * DAY;

/// Whether a record's time lies further ahead than the clocks of replicas may differ.
#[inline]
pub fn is_in_future(at: Moment, now: Moment) -> bool {
    at.not_after(now).is_err()
}

/// A definite answer from a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteAnswer {
    /// This is the file.
    File(Version),
    /// There is no file.
    Absent,
    /// The site is closed to us.
    Forbidden,
}

impl SiteAnswer {
    /// The file, if there is one.
    pub fn version(self) -> Option<Version> {
        match self {
            Self::File(version) => Some(version),
            Self::Absent | Self::Forbidden => None,
        }
    }

    /// Whether it is a file that was cut at the size limit.
    pub fn is_truncated(self) -> bool {
        self.version().is_some_and(|version| version.truncated)
    }
}

/// The last definite answer, and the fetch that got it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastAnswer {
    /// The fetch.
    pub id: i64,
    /// When it ended.
    pub at: Moment,
    /// When the answer expires.
    pub expires_at: Moment,
    pub answer: SiteAnswer,
}

/// What a caller must do before relying on a file's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// Use it.
    Fresh,
    /// Use it, and fetch in the background.
    Revalidate,
    /// Fetch first.
    Expired,
}

/// A file's latest fetch and last definite answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileState {
    /// The latest fetch.
    pub id: i64,
    /// When it ended.
    pub at: Moment,
    /// When its answer expires or its back-off ends.
    pub expires_at: Moment,
    pub outcome: Outcome,
    /// Why it failed.
    pub cause: Option<Cause>,
    pub diagnosis: Option<Diagnosis>,
    /// When the current run of failures began.
    pub failing_since: Option<Moment>,
    /// The last definite answer, however old.
    pub basis: Option<LastAnswer>,
}

impl FileState {
    /// The state after `latest`, whose `basis_id` names `earlier`.
    pub fn new(latest: &FetchRecord, earlier: Option<&FetchRecord>) -> Self {
        let basis = |fetch: &FetchRecord| {
            Some(LastAnswer { id: fetch.id, at: fetch.at, expires_at: fetch.expires_at, answer: fetch.answer()? })
        };
        Self {
            id: latest.id,
            at: latest.at,
            expires_at: latest.expires_at,
            outcome: latest.outcome,
            cause: latest.cause,
            diagnosis: latest.diagnosis(),
            failing_since: latest.failing_since,
            basis: basis(latest).or_else(|| earlier.and_then(basis)),
        }
    }

    /// The answer that decisions may rest on at `now`.
    #[inline]
    pub fn usable_answer(&self, now: Moment) -> Option<&LastAnswer> {
        self.basis.as_ref().filter(|basis| self.outcome != Outcome::Blocked && now < basis.at + MAX_AGE)
    }

    /// Whether that answer has expired, or the site has failed to confirm it.
    #[inline]
    pub fn is_stale(&self, now: Moment) -> bool {
        self.failing_since.is_some() || now >= self.expires_at
    }

    /// Whether it is time to fetch again, and whether callers wait for that.
    #[inline]
    pub fn freshness(&self, now: Moment) -> Freshness {
        let life = self.expires_at - self.at;
        if self.failing_since.is_none() {
            let lead = (life / 10).max((life / 3).min(30 * SECOND));
            return Freshness::between(self.expires_at - lead, self.expires_at, now);
        }
        // While the failure is recent the site is taken to be still down, and the retry keeps nobody waiting.
        let wait_from = match self.usable_answer(now) {
            Some(basis) => basis.expires_at.max(self.expires_at + life.max(MINUTE)),
            None => self.expires_at,
        };
        Freshness::between(self.expires_at, wait_from, now)
    }
}

impl Freshness {
    #[inline]
    fn between(revalidate_from: Moment, wait_from: Moment, now: Moment) -> Self {
        if now < revalidate_from {
            Self::Fresh
        } else if now < wait_from {
            Self::Revalidate
        } else {
            Self::Expired
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::HOUR;

    const BASIS: LastAnswer = LastAnswer { id: 1, at: Moment(0), expires_at: Moment(DAY), answer: SiteAnswer::Absent };
    const FRESH: FileState = FileState {
        id: 1,
        at: Moment(0),
        expires_at: Moment(DAY),
        outcome: Outcome::Absent,
        cause: None,
        diagnosis: None,
        failing_since: None,
        basis: Some(BASIS),
    };

    fn failed_at(at: Moment) -> FileState {
        FileState { id: 2, at, expires_at: at + HOUR, outcome: Outcome::Unreachable, failing_since: Some(at), ..FRESH }
    }

    #[test]
    fn an_answer_is_revalidated_before_it_expires_and_awaited_after() {
        let needs = [21, 23, 24].map(|hour| FRESH.freshness(Moment(hour * HOUR)));
        assert_eq!(needs, [Freshness::Fresh, Freshness::Revalidate, Freshness::Expired]);
    }

    #[test]
    fn only_a_recent_failure_excuses_an_expired_answer() {
        let needs = [59, 61, 121].map(|minutes| failed_at(Moment(DAY)).freshness(Moment(DAY + minutes * MINUTE)));
        assert_eq!(needs, [Freshness::Fresh, Freshness::Revalidate, Freshness::Expired]);
    }

    #[test]
    fn an_answer_stands_in_for_thirty_days_and_never_for_a_blocked_address() {
        let failed = failed_at(Moment(29 * DAY));
        assert_eq!([MAX_AGE - 1, MAX_AGE].map(|now| failed.usable_answer(Moment(now))), [Some(&BASIS), None]);
        assert_eq!(FileState { outcome: Outcome::Blocked, ..failed }.usable_answer(Moment(29 * DAY)), None);
    }
}
