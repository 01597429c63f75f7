//! Stops all visits to a host that asks for a break or keeps failing.

use serde::{Deserialize, Serialize};

use super::{AsNumber, SiteResponse, is_default};
use crate::base::time::{self, DAY, MINUTE, Millis, Moment, SECOND};

const FIRST_PAUSE: Millis = 5 * SECOND;
const FAILURES_BEFORE_PAUSE: u32 = 3;
const MAX_PAUSE_AFTER_FAILURES: Millis = 5 * MINUTE;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pause {
    #[serde(rename = "paused_until", with = "AsNumber")]
    pub until: Moment,
    /// The status that set `until`. A site that gave no answer has none.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// The name of the API key that reported it.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(rename = "strikes")]
    pub consecutive_pauses: u32,
    pub consecutive_failures: u32,
}

/// A visit that has been released.
pub struct FinishedVisit<'a> {
    pub granted_at: Moment,
    pub response: &'a SiteResponse,
    pub key: Option<&'a str>,
    /// The host's delay.
    pub delay: Millis,
}

impl Pause {
    /// Takes note of how the site answered, and says whether that began or lengthened a pause.
    ///
    /// Under an agreed rate many visits meet the same trouble at once. So one that was granted before the last pause
    /// ended neither doubles the back-off nor resets it.
    pub fn note(&mut self, visit: &FinishedVisit<'_>, now: Moment) -> bool {
        let is_news = visit.granted_at >= self.until;
        let response = visit.response;
        let length = if matches!(response.status, Some(429 | 503)) {
            self.consecutive_failures = 0;
            let asked = response.retry_after.as_deref().and_then(|header| time::retry_after(header, now));
            asked.filter(|&asked| asked > 0).unwrap_or_else(|| self.back_off(visit.delay, is_news))
        } else if response.failed || matches!(response.status, Some(500 | 502 | 504)) {
            self.consecutive_failures = self.consecutive_failures.saturating_add(1);
            if self.consecutive_failures < FAILURES_BEFORE_PAUSE {
                return false;
            }
            self.back_off(visit.delay, is_news).min(MAX_PAUSE_AFTER_FAILURES)
        } else {
            match response.status {
                Some(..500) if is_news => *self = Self::default(),
                Some(500..) => self.consecutive_failures = 0,
                _ => {}
            }
            return false;
        };
        if is_news {
            self.consecutive_pauses = self.consecutive_pauses.saturating_add(1);
        }
        if now + length <= self.until {
            return false;
        }
        self.until = now + length;
        self.status = response.status;
        self.key = visit.key.map(str::to_owned);
        true
    }

    fn back_off(&self, delay: Millis, is_news: bool) -> Millis {
        let doublings = if is_news { self.consecutive_pauses } else { self.consecutive_pauses.saturating_sub(1) };
        (2 * delay).max(FIRST_PAUSE).saturating_mul(1 << doublings.min(20)).min(DAY)
    }

    /// When the pause ends, if there is one at `now`.
    pub fn end_after(&self, now: Moment) -> Option<Moment> {
        Some(self.until).filter(|&end| now < end)
    }
}
