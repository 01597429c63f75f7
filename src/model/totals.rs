//! Daily totals of permits and refusals, which reports are made of.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::decision::Reason;
use crate::base::time::{DAY, Moment};
use crate::formats::url::Host;

const REFUSED: &str = "refused ";

/// What came of a call for a permit. Its text is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TotalOutcome {
    Status(u16),
    /// The site gave no answer.
    Failed,
    /// The permit was not released, or released without a status.
    Unreported,
    Refused(Reason),
}

impl fmt::Display for TotalOutcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "{status}"),
            Self::Failed => f.write_str("failed"),
            Self::Unreported => f.write_str("unreported"),
            Self::Refused(reason) => write!(f, "{REFUSED}{}", <&str>::from(reason)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TotalKey {
    pub host: String,
    /// The start of the day in UTC.
    pub day: Moment,
    pub agent: String,
    /// Empty where the service has no API keys.
    pub api_key: String,
    pub outcome: TotalOutcome,
}

impl TotalKey {
    pub fn new(host: &str, at: Moment, agent: &str, api_key: Option<&str>, outcome: TotalOutcome) -> Self {
        Self {
            host: Host::without_www(host).to_owned(),
            day: at - at.0.rem_euclid(DAY),
            agent: agent.to_owned(),
            api_key: api_key.unwrap_or_default().to_owned(),
            outcome,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sums {
    pub count: i64,
    pub bytes: i64,
}

/// Amounts to add to the stored totals.
#[derive(Clone, Debug, Default)]
pub struct Totals(HashMap<TotalKey, Sums>);

impl Totals {
    pub fn add(&mut self, key: TotalKey, count: i64, bytes: i64) {
        let sums = self.0.entry(key).or_default();
        sums.count += count;
        sums.bytes += bytes;
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The amounts that change anything.
    pub fn into_changes(self) -> impl Iterator<Item = (TotalKey, Sums)> {
        self.0.into_iter().filter(|(_, sums)| *sums != Sums::default())
    }
}

/// What a report has one row for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum ReportBy {
    /// Each host, with and without `www.`
    #[default]
    Host,
    /// Each crawler
    Agent,
    /// Each API key
    Key,
    /// Each day, in UTC
    Day,
}

/// The totals of one host, agent, key or day. Of those four fields, only the one that the report is by is present.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ReportRow {
    /// The host, without `www.`.
    #[schema(example = "example.com")]
    pub host: Option<String>,
    /// The crawler.
    pub agent: Option<String>,
    /// The name of the API key; empty for calls that needed none.
    pub key: Option<String>,
    /// The date in UTC.
    #[schema(format = Date)]
    pub day: Option<String>,
    /// How many permits were granted.
    pub permits: i64,
    /// How many of them were released with each HTTP status, or as `failed`. The rest have no known outcome.
    #[schema(example = json!({"200": 2480, "404": 12, "failed": 1}))]
    pub statuses: BTreeMap<String, i64>,
    /// The sizes that were given with the releases.
    pub bytes: i64,
    /// How many calls for a permit were answered `deny`, by reason. Checks are not counted.
    #[schema(example = json!({"rule": 31, "usage": 4}))]
    pub refused: BTreeMap<String, i64>,
}

impl ReportRow {
    pub fn new(by: ReportBy, name: String) -> Self {
        match by {
            ReportBy::Host => Self { host: Some(name), ..Self::default() },
            ReportBy::Agent => Self { agent: Some(name), ..Self::default() },
            ReportBy::Key => Self { key: Some(name), ..Self::default() },
            ReportBy::Day => Self { day: Some(name), ..Self::default() },
        }
    }

    /// The host, agent, key or day.
    pub fn name(&self) -> &str {
        [&self.host, &self.agent, &self.key, &self.day].into_iter().flatten().next().map_or("", String::as_str)
    }

    /// Adds the sums of the [`TotalOutcome`] whose text is `outcome`.
    pub fn add(&mut self, outcome: &str, sums: Sums) {
        if let Some(reason) = outcome.strip_prefix(REFUSED) {
            *self.refused.entry(reason.to_owned()).or_default() += sums.count;
            return;
        }
        self.permits += sums.count;
        self.bytes = self.bytes.saturating_add(sums.bytes);
        if outcome != TotalOutcome::Unreported.to_string() {
            *self.statuses.entry(outcome.to_owned()).or_default() += sums.count;
        }
    }
}
