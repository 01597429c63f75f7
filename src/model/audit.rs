//! Past visits, and what an audit finds about them.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::decision::Decision;
use crate::base::time::{Millis, Moment};

/// A request that a crawler made.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    /// What it fetched.
    #[schema(example = "https://example.com/private")]
    pub url: String,
    /// When, in RFC 3339 with a zone.
    #[schema(example = "2026-03-03T09:00:00Z")]
    pub at: String,
    /// The crawler that made it, if that is not the request's `agent`. The request's `fallback` then does not apply.
    pub agent: Option<String>,
    /// The `fetch_id` of the answer that the crawler was given. The visit is then judged by that record, unless
    /// another had replaced it over 2 s before.
    pub fetch_id: Option<i64>,
}

/// The decision as it stood at a visit.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditResult {
    /// The decision.
    #[serde(flatten)]
    pub decision: Decision,
    /// The `fetch_id` that the visit gave, if another record had replaced it over 2 s before. The decision is then
    /// by the record in force.
    pub replaced_fetch_id: Option<i64>,
    /// Whether the agent had a permit for the URL within 5 s of the time. It is left out where permits are not on
    /// record, and changes no verdict.
    pub permitted: Option<bool>,
    /// Where a domain's hosts counted as one at the time: `*.` and that domain.
    pub shared_pace: Option<String>,
    /// The visit came sooner after the one before it, to the same host or shared pace, than
    /// `crawl_delay_ms` permits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_soon: bool,
    /// With `too_soon`: the time between the two.
    pub gap_ms: Option<i64>,
}

impl From<Decision> for AuditResult {
    fn from(decision: Decision) -> Self {
        Self { decision, replaced_fetch_id: None, permitted: None, shared_pace: None, too_soon: false, gap_ms: None }
    }
}

impl AuditResult {
    /// Sets `too_soon` for a visit that came `gap` after the one before it at the same pace.
    pub fn with_gap(self, gap: Option<Millis>) -> Self {
        let gap_ms = gap.filter(|&gap| gap < self.decision.crawl_delay_ms.unwrap_or(0));
        Self { too_soon: gap_ms.is_some(), gap_ms, ..self }
    }
}

/// A visit, with the host or shared pace whose delay it had to keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PacedVisit<Pace> {
    pub pace: Pace,
    pub at: Moment,
    /// Its index among all visits.
    pub place: usize,
}

/// For each of `count` places, the time since the visit before at the same pace.
pub fn gaps<Pace: Ord>(mut visits: Vec<PacedVisit<Pace>>, count: usize) -> Vec<Option<Millis>> {
    visits.sort_unstable();
    let mut gaps = vec![None; count];
    for [earlier, visit] in visits.array_windows() {
        gaps[visit.place] = (earlier.pace == visit.pace).then(|| visit.at - earlier.at);
    }
    gaps
}
