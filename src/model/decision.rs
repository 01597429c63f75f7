//! The answer about one URL.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::base::time::{Millis, Moment, SECOND};
use crate::formats::robots::Rule;
use crate::formats::usage::StatementSource;
use crate::model::record::Cause;
use crate::model::signing::SignatureHeader;

/// Whether a URL may be fetched.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray,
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
    Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, strum::IntoStaticStr, strum::VariantArray,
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
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    /// Whether the URL may be fetched.
    pub verdict: Verdict,
    /// True only for `allow`.
    pub allowed: bool,
    /// What the verdict rests on.
    pub reason: Reason,
    /// The deciding rule. A pattern over 1 KiB is cut and ends in `…`.
    pub rule: Option<Rule<'static>>,
    /// The time to leave between requests, if the site or an override sets one.
    #[schema(example = 10_000)]
    pub crawl_delay_ms: Option<i64>,
    /// The record that the answer rests on.
    #[schema(example = 812)]
    pub fetch_id: Option<i64>,
    /// With `defer`: how long to wait before asking again.
    pub retry_after_ms: Option<i64>,
    /// With `paced`: the host is paused until then, because it asked for a break or kept failing.
    pub paused_until: Option<Moment>,
    /// The file has expired or could not be confirmed, or this replica cannot learn of changes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stale: bool,
    /// The file was cut at 2 MiB.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// With `unreachable`: why.
    pub cause: Option<Cause>,
    /// With `unreachable`: since when.
    pub failing_since: Option<Moment>,
    /// With `unreachable`: when the latest failed fetch ended.
    pub last_failed_at: Option<Moment>,
    /// With `override`: which one. A permit also names the `rate` override that it was granted under.
    pub override_id: Option<i64>,
    /// With `usage`: where the site refuses the purpose.
    pub usage_source: Option<StatementSource>,
    /// With `usage`: the record of the robots.txt or tdmrep.json that refuses it.
    pub usage_fetch_id: Option<i64>,
    /// What is wrong with the input, which file is missing, or what keeps the site unreachable.
    pub detail: Option<String>,
    /// From `/v1/permits`, with `allow`: fetch now, then release this.
    pub permit: Option<String>,
    /// With `permit`: how long it lasts.
    pub lease_ms: Option<i64>,
    /// With `permit`, for a crawler that signs its requests: send these with that one request, in place of any of the
    /// same name, and send the URL as you gave it.
    pub headers: Option<Vec<SignatureHeader>>,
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
            paused_until: None,
            stale: false,
            truncated: false,
            cause: None,
            failing_since: None,
            last_failed_at: None,
            override_id: None,
            usage_source: None,
            usage_fetch_id: None,
            detail: None,
            permit: None,
            lease_ms: None,
            headers: None,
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

    /// How long its JSON can get, not counting the host in a permit.
    pub fn max_json_bytes(&self) -> usize {
        let rule = self.rule.as_ref();
        let pattern = rule.map_or(0, |rule| rule.pattern.len());
        let origin = rule.and_then(|rule| rule.origin.as_ref()).map_or(0, |origin| origin.len());
        384 + pattern + origin + self.detail.as_ref().map_or(0, String::len)
    }

    /// Another verdict on the same evidence.
    pub fn with_verdict(&self, by: Self) -> Self {
        let Self { crawl_delay_ms, fetch_id, stale, truncated, .. } = *self;
        Self { crawl_delay_ms, fetch_id, stale, truncated, ..by }
    }
}

/// Why the service cannot answer just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unavailable {
    #[error("the file is still being fetched")]
    Pending,
    #[error("the service has too much to do")]
    Overloaded,
    #[error("the database is unavailable")]
    Store,
}

impl From<Unavailable> for Decision {
    fn from(unavailable: Unavailable) -> Self {
        match unavailable {
            Unavailable::Pending => Self::defer(Reason::Pending, SECOND / 2),
            Unavailable::Overloaded => Self::defer(Reason::Overloaded, 5 * SECOND),
            Unavailable::Store => Self::defer(Reason::StoreUnavailable, 2 * SECOND),
        }
    }
}
