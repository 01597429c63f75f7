//! When a host may be visited next.
//!
//! Each host has one [`PaceState`], stored as JSON in a row that a transaction locks. All replicas change it by the
//! same function, [`LockedPaces::apply`], on the database's clock, so it does not matter which of them a caller asks.

mod event;
mod locked;
mod pause;
mod queue;
mod schedule;
mod state;
mod terms;
mod token;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use event::{PermitDetails, PermitEvent};
pub use locked::{Ask, LockedPaces, PaceOp, PaceOpResult, Ticket};
pub use queue::{HEARTBEAT, Presence, WaiterId};
pub use schedule::LastPermit;
pub use state::{PaceState, StoredPace};
pub use terms::{Terms, TermsSource};
pub use token::{PaceKeys, Permit};

use crate::base::time::{MINUTE, Millis, Moment, SECOND};

pub const DEFAULT_LEASE: Millis = 30 * SECOND;
pub const MAX_LEASE: Millis = 10 * MINUTE;

/// The end of a visit.
#[derive(Clone, Debug)]
pub struct Release {
    pub permit: String,
    pub response: SiteResponse,
}

/// What a crawler met while it held a permit.
#[derive(Clone, Debug, Default)]
pub struct SiteResponse {
    pub status: Option<u16>,
    /// The text of the header.
    pub retry_after: Option<String>,
    /// The site gave no answer.
    pub failed: bool,
    pub bytes: Option<u64>,
}

/// What a release did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReleaseOutcome {
    /// It ended the permit.
    Released,
    /// The lease had run out. The site's answer can still pause the host.
    Late,
    /// The permit had been released before. Nothing changed.
    Repeated,
    /// No such permit is known. Nothing changed.
    Unknown,
}

/// What holds a host up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum PaceCondition {
    /// The site asked for a break, or kept failing.
    Paused,
    /// A permit is out.
    Held,
    /// Callers wait for their turn.
    Waiting,
    /// Its latest visit ended in 500, 502, 504 or no answer.
    Failing,
}

/// Stores a time as its milliseconds, which is shorter and quicker than RFC 3339.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Moment")]
struct AsNumber(i64);

/// Lets stored JSON leave out a field that has its default value.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests;
