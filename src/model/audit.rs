//! Past visits, and what an audit finds about them.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::decision::Decision;
use crate::base::time::{Millis, Moment};

/// A request that a crawler made.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Visit {
    /// What it fetched.
    #[schema(example = "https://example.com/private")]
    pub url: String,
    /// When, in RFC 3339 with a zone.
    #[schema(example = "2026-03-03T09:00:00Z")]
    pub at: String,
    /// The `fetch_id` of the answer that the crawler was given. The visit is then judged by that record.
    pub fetch_id: Option<i64>,
}

/// The decision as it stood at a visit.
#[skip_serializing_none]
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditResult {
    /// The decision.
    #[serde(flatten)]
    pub decision: Decision,
    /// The visit came sooner after the one before it, to the same host, than `crawl_delay_ms` permits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub too_soon: bool,
    /// With `too_soon`: the time between the two.
    pub gap_ms: Option<i64>,
}

impl AuditResult {
    /// The result for a visit that came `gap` milliseconds after the one before it to the same host.
    pub fn new(decision: Decision, gap: Option<i64>) -> Self {
        let gap_ms = gap.filter(|&gap| gap < decision.crawl_delay_ms.unwrap_or(0));
        Self { decision, too_soon: gap_ms.is_some(), gap_ms }
    }
}

/// For each of `count` places, the time since the visit before to the same host. A visit is a host, time and place.
pub fn gaps<Host: Ord + Copy>(mut visits: Vec<(Host, Moment, usize)>, count: usize) -> Vec<Option<Millis>> {
    visits.sort_unstable();
    let mut gaps = vec![None; count];
    for &[(host, earlier, _), (next_host, at, place)] in visits.array_windows() {
        gaps[place] = (host == next_host).then(|| at - earlier);
    }
    gaps
}
