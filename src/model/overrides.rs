//! Overrides, and which of them apply to a URL.

mod compiled;
mod host_list;
mod new_override;
mod table;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

pub use new_override::{InvalidOverride, NewOverride};
pub use table::Overrides;

use crate::base::time::{Millis, Moment};
use crate::formats::usage::Purpose;

/// What an override does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, sqlx::Type, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[schema(as = OverrideAction)]
#[repr(i16)]
pub enum Action {
    /// Forbids the URLs, whatever else applies.
    Deny = 1,
    /// Permits the URLs in spite of robots.txt, because the owner said so.
    Allow = 2,
    /// Replaces the default delay, and lengthens the site's.
    Delay = 3,
    /// Replaces the site's delay and the one permit at a time with a rate that the owner agreed to.
    Rate = 4,
}

/// A stored override.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
// In Java, a model named Override would hide the annotation.
#[schema(as = OverrideRecord)]
pub struct Override {
    /// Its id, which decisions cite.
    #[schema(example = 17)]
    pub id: i64,
    /// The host, in lower case and punycode.
    #[schema(example = "example.com")]
    pub host: String,
    /// Whether it also covers every host below that one.
    pub subdomains: bool,
    /// The paths that it covers, as a robots.txt pattern. Without one, all.
    pub path: Option<String>,
    /// The agent that it covers. Without one, all.
    pub agent: Option<String>,
    /// For a `deny`: the one purpose that it forbids. Without one, every visit.
    pub purpose: Option<Purpose>,
    /// What it does.
    pub action: Action,
    /// The delay that it sets.
    pub delay_ms: Option<i64>,
    /// For a `rate`: how many permits are granted a second.
    pub per_second: Option<f64>,
    /// For a `rate`: how many permits may be out at once.
    pub concurrency: Option<u32>,
    /// Why it was made.
    #[schema(example = "The owner asked by mail on 3 March")]
    pub note: String,
    /// Whether it holds now: it has neither been ended nor expired.
    pub in_force: bool,
    /// When it came into force.
    pub created_at: Moment,
    /// The name of the key that made it.
    pub created_by: Option<String>,
    /// When it ends by itself.
    pub expires_at: Option<Moment>,
    /// When it was ended.
    pub ended_at: Option<Moment>,
    /// The name of the key that ended it.
    pub ended_by: Option<String>,
}

/// What an override says, apart from why, when and by whom it was made. Two with one identity have the same effect.
#[derive(PartialEq, Eq, Hash)]
pub struct OverrideIdentity<'a> {
    host: &'a str,
    subdomains: bool,
    path: Option<&'a str>,
    agent: Option<&'a str>,
    purpose: Option<Purpose>,
    action: Action,
    delay_ms: Option<i64>,
    per_second_bits: Option<u64>,
    concurrency: Option<u32>,
    expires_at: Option<Moment>,
}

impl Override {
    pub fn identity(&self) -> OverrideIdentity<'_> {
        OverrideIdentity {
            host: &self.host,
            subdomains: self.subdomains,
            path: self.path.as_deref(),
            agent: self.agent.as_deref(),
            purpose: self.purpose,
            action: self.action,
            delay_ms: self.delay_ms,
            per_second_bits: self.per_second.map(f64::to_bits),
            concurrency: self.concurrency,
            expires_at: self.expires_at,
        }
    }

    /// When it was ended or expires, whichever is first.
    pub fn end(&self) -> Option<Moment> {
        self.ended_at.into_iter().chain(self.expires_at).min()
    }

    /// Sets `in_force` for the time `now`.
    pub fn as_of(self, now: Moment) -> Self {
        let in_force = self.ended_at.is_none() && self.expires_at.is_none_or(|expiry| now < expiry);
        Self { in_force, ..self }
    }
}

/// What the overrides say about one URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    /// An override that forbids it.
    pub deny: Option<i64>,
    /// An override that permits it.
    pub allow: Option<i64>,
    /// The longest delay set for it.
    pub delay: Option<Millis>,
    /// Whether an agreed rate replaces the site's delay.
    pub has_rate: bool,
}

/// What the overrides say about the pace of one URL.
#[derive(Clone, Debug, Default)]
pub struct PaceOverrides {
    /// The widest domain whose hosts an override paces as one.
    pub shared_domain: Option<String>,
    /// The longest delay that is set for all of the host's visits, and the override that sets it.
    pub host_delay: Option<SetDelay>,
    /// The delays that are set for the agent or the path alone.
    pub narrow_delays: Vec<SetDelay>,
    /// The lowest rate that covers it.
    pub rate: Option<AgreedRate>,
}

#[derive(Clone, Copy, Debug)]
pub struct SetDelay {
    pub id: i64,
    pub delay: Millis,
}

#[derive(Clone, Copy, Debug)]
pub struct AgreedRate {
    pub id: i64,
    pub per_second: f64,
    pub concurrency: u32,
}
