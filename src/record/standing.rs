//! What is known about a file at some time, from its latest record.

use super::{Cause, Fetch, Outcome, Version};
use crate::time::{DAY, MINUTE, Millis, Moment, SECOND};

/// How long after its fetch an answer may stand in during an outage (RFC 9309 2.3.1.4).
pub const MAX_AGE: Millis = 30 * DAY;

/// A definite answer from a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// This is the file.
    File(Version),
    /// There is no file.
    Absent,
    /// The site is closed to us.
    Forbidden,
}

impl Answer {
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
pub struct Basis {
    /// The fetch.
    pub id: i64,
    /// When it ended.
    pub at: Moment,
    /// When the answer expires.
    pub expires_at: Moment,
    /// The answer.
    pub answer: Answer,
}

/// What a caller must do before relying on a standing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Use it.
    Nothing,
    /// Use it, and fetch in the background.
    Refresh,
    /// Fetch first.
    Wait,
}

/// A file's latest fetch and last definite answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Standing {
    /// The latest fetch.
    pub id: i64,
    /// When it ended.
    pub at: Moment,
    /// When its answer expires or its back-off ends.
    pub expires_at: Moment,
    /// How it ended.
    pub outcome: Outcome,
    /// Why it failed.
    pub cause: Option<Cause>,
    /// When the current run of failures began.
    pub failing_since: Option<Moment>,
    /// The last definite answer, however old.
    pub basis: Option<Basis>,
}

impl Standing {
    /// The standing after `latest`, whose `basis_id` names `earlier`.
    pub fn new(latest: &Fetch, earlier: Option<&Fetch>) -> Self {
        let basis = |fetch: &Fetch| {
            Some(Basis { id: fetch.id, at: fetch.at, expires_at: fetch.expires_at, answer: fetch.answer()? })
        };
        Self {
            id: latest.id,
            at: latest.at,
            expires_at: latest.expires_at,
            outcome: latest.outcome,
            cause: latest.cause,
            failing_since: latest.failing_since,
            basis: basis(latest).or_else(|| earlier.and_then(basis)),
        }
    }

    /// The answer that decisions may rest on at `now`.
    #[inline]
    pub fn in_force(&self, now: Moment) -> Option<&Basis> {
        self.basis.as_ref().filter(|basis| self.outcome != Outcome::Blocked && now < basis.at + MAX_AGE)
    }

    /// Whether that answer has expired, or the site has failed to confirm it.
    #[inline]
    pub fn is_stale(&self, now: Moment) -> bool {
        self.failing_since.is_some() || now >= self.expires_at
    }

    /// Whether it is time to fetch again, and whether callers wait for that.
    #[inline]
    pub fn need(&self, now: Moment) -> Need {
        let life = self.expires_at - self.at;
        let (refresh_from, wait_from) = match self.failing_since {
            None => (self.expires_at - (life / 10).max((life / 3).min(30 * SECOND)), self.expires_at),
            // While the failure is recent the site is taken to be still down, and the retry keeps nobody waiting.
            Some(_) => match self.in_force(now) {
                Some(basis) => (self.expires_at, basis.expires_at.max(self.expires_at + life.max(MINUTE))),
                None => (self.expires_at, self.expires_at),
            },
        };
        match now {
            now if now < refresh_from => Need::Nothing,
            now if now < wait_from => Need::Refresh,
            _ => Need::Wait,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR;

    const BASIS: Basis = Basis { id: 1, at: Moment(0), expires_at: Moment(DAY), answer: Answer::Absent };
    const FRESH: Standing = Standing {
        id: 1,
        at: Moment(0),
        expires_at: Moment(DAY),
        outcome: Outcome::Absent,
        cause: None,
        failing_since: None,
        basis: Some(BASIS),
    };

    fn failed_at(at: Moment) -> Standing {
        Standing { id: 2, at, expires_at: at + HOUR, outcome: Outcome::Unreachable, failing_since: Some(at), ..FRESH }
    }

    #[test]
    fn an_answer_is_revalidated_before_it_expires_and_awaited_after() {
        let needs = [21, 23, 24].map(|hour| FRESH.need(Moment(hour * HOUR)));
        assert_eq!(needs, [Need::Nothing, Need::Refresh, Need::Wait]);
    }

    #[test]
    fn only_a_recent_failure_excuses_an_expired_answer() {
        let needs = [59, 61, 121].map(|minutes| failed_at(Moment(DAY)).need(Moment(DAY + minutes * MINUTE)));
        assert_eq!(needs, [Need::Nothing, Need::Refresh, Need::Wait]);
    }

    #[test]
    fn an_answer_stands_in_for_thirty_days_and_never_for_a_blocked_address() {
        let failed = failed_at(Moment(29 * DAY));
        assert_eq!([MAX_AGE - 1, MAX_AGE].map(|now| failed.in_force(Moment(now))), [Some(&BASIS), None]);
        assert_eq!(Standing { outcome: Outcome::Blocked, ..failed }.in_force(Moment(29 * DAY)), None);
    }
}
