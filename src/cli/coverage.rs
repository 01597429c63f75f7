//! What the service's record covers, so that missing records are never shown as visits that did not happen.

use reqwest::Method;
use serde::Deserialize;

use super::client::Client;
use super::period::Period;
use super::values::clock;
use crate::base::time::Moment;

/// Ask for it after reading the records, since pruning only ever narrows it.
pub struct Coverage {
    permits: PermitCoverage,
    history: HistoryCoverage,
}

#[derive(Deserialize)]
struct PermitCoverage {
    recorded_from: Moment,
    key: Option<String>,
}

#[derive(Deserialize)]
struct HistoryCoverage {
    pruned_before: Option<Moment>,
}

impl Coverage {
    /// Reads it off two empty lists.
    pub fn ask(client: &Client) -> anyhow::Result<Self> {
        let empty_list = |path: &str| client.request(Method::GET, path).query(&[("until", Moment::default())]);
        Ok(Self { permits: client.call(empty_list("/v1/permits"))?, history: client.call(empty_list("/v1/fetches"))? })
    }

    pub fn key_limit(&self) -> Option<String> {
        let key = self.permits.key.as_ref()?;
        Some(format!(
            "Only what was done with the API key {key} is included, because that key may read no more. \
             A key with the role admin reads the whole fleet's."
        ))
    }

    pub fn permit_limit(&self, period: Period) -> Option<String> {
        let from = self.permits.recorded_from;
        period.starts_before(from).then(|| {
            format!("Single permits are on record only from {} UTC. Any earlier ones are not listed.", clock(from))
        })
    }

    pub fn history_limit(&self, period: Period) -> Option<String> {
        let time = self.history.pruned_before.filter(|&time| period.starts_before(time))?;
        Some(format!(
            "History from before {} UTC has been deleted, so earlier totals, files and overrides may be missing.",
            clock(time)
        ))
    }
}
