//! The answer about one URL.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::overrides::PaceNames;
use crate::record::Cause;
use crate::robots::Rule;
use crate::time::{Millis, Moment};
use crate::usage::Source;

/// Whether a URL may be fetched.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    /// Yes.
    Allow,
    /// No.
    Deny,
    /// Not now: keep the URL and ask again after `retry_after_ms`.
    Defer,
    /// Only in audits: the history cannot tell.
    Unknown,
}

/// What a verdict rests on.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// A rule of the file matched.
    Rule,
    /// The file has no rule for the URL.
    NoMatchingRule,
    /// The URL is `/robots.txt` itself.
    RobotsFile,
    /// The site has no file.
    NoRobotsFile,
    /// The site answered 401 or 403, and the service is set to take that as a ban.
    Forbidden,
    /// The site gives no definite answer.
    Unreachable,
    /// The fetch is still going on.
    Pending,
    /// The service has too much to do for this domain or in all.
    Overloaded,
    /// The database is unreachable.
    StoreUnavailable,
    /// The site's address is not public.
    BlockedAddress,
    /// The URL cannot be judged; see `detail`.
    InvalidUrl,
    /// An operator's override applies.
    Override,
    /// The site refuses the purpose.
    Usage,
    /// The host's permit is out, or its delay or pause has not passed.
    Paced,
    /// The site's Visit-time window is closed.
    OutsideVisitTime,
    /// Only in audits: no record covers that time.
    NoRecord,
    /// Only in audits: the visit's time or `fetch_id` is unusable; see `detail`.
    InvalidVisit,
}

/// The answer about one URL. Fields that do not apply are left out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    /// Whether the URL may be fetched.
    pub verdict: Verdict,
    /// True only for `allow`.
    pub allowed: bool,
    /// What the verdict rests on.
    pub reason: Reason,
    /// The deciding rule. A pattern over 1 KiB is cut and ends in `…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub rule: Option<Rule<'static>>,
    /// The time to leave between requests, if the site or an override sets one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = 10_000)]
    pub crawl_delay_ms: Option<i64>,
    /// The record that the answer rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, example = 812)]
    pub fetch_id: Option<i64>,
    /// With `defer`: how long to wait before asking again.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub retry_after_ms: Option<i64>,
    /// The file has expired or could not be confirmed, or this replica cannot learn of changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// The file was cut at 2 MiB.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// With `unreachable`: why.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub cause: Option<Cause>,
    /// With `unreachable`: since when.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub failing_since: Option<Moment>,
    /// With `override`: which one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub override_id: Option<i64>,
    /// With `usage`: where the site refuses the purpose.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub usage_source: Option<Source>,
    /// What is wrong with the input, or which file is missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub detail: Option<String>,
    /// From `/v1/permits`, with `allow`: fetch now, then release this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub permit: Option<String>,
    /// With `permit`: how long it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub lease_ms: Option<i64>,
    /// What a permit for this URL must respect, if one was asked for.
    #[serde(skip)]
    pub terms: Option<Box<Terms>>,
}

/// What pacing needs to know about an allowed URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    /// Where its permit is booked.
    pub names: PaceNames,
    /// The name under which the file addresses the agent.
    pub pace: String,
    /// How long it is until the site may be visited.
    pub opens_in: Millis,
}

impl Decision {
    /// A bare decision.
    #[inline]
    pub fn new(verdict: Verdict, reason: Reason) -> Self {
        Self {
            verdict,
            allowed: verdict == Verdict::Allow,
            reason,
            rule: None,
            crawl_delay_ms: None,
            fetch_id: None,
            retry_after_ms: None,
            stale: false,
            truncated: false,
            cause: None,
            failing_since: None,
            override_id: None,
            usage_source: None,
            detail: None,
            permit: None,
            lease_ms: None,
            terms: None,
        }
    }

    /// Not now.
    pub fn defer(reason: Reason, retry_after: Millis) -> Self {
        Self { retry_after_ms: Some(retry_after.max(1)), ..Self::new(Verdict::Defer, reason) }
    }

    /// A decision that says what is wrong with the input.
    pub fn explained(verdict: Verdict, reason: Reason, detail: impl ToString) -> Self {
        Self { detail: Some(detail.to_string()), ..Self::new(verdict, reason) }
    }

    /// Another verdict on the same evidence.
    pub fn overruled(&self, by: Self) -> Self {
        let Self { crawl_delay_ms, fetch_id, stale, truncated, .. } = *self;
        Self { crawl_delay_ms, fetch_id, stale, truncated, ..by }
    }
}
