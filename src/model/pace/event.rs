//! What a pacing transaction writes to the journal, from which the record of permits is made.
//!
//! The JSON form is stored, so fields may only be added.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{AsNumber, is_default};
use crate::base::time::{Millis, Moment};
use crate::formats::usage::Purpose;

/// Who asked for a permit, and what the answer rested on.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PermitDetails {
    /// As it was judged, without credentials or fragment.
    pub url: String,
    pub agent: String,
    /// The name of the API key.
    pub key: Option<String>,
    pub purpose: Option<Purpose>,
    pub fetch_id: Option<i64>,
    /// The `allow` override that it rested on, or else the `rate` or `delay` override that paced it.
    pub override_id: Option<i64>,
    pub delay: Millis,
    /// Permits are not being kept on record, so `url` is only the origin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_for_totals_only: bool,
}

/// A permit's `Granted` comes before its other events in the journal, since all are written under its host's lock.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermitEvent {
    Granted {
        id: i64,
        #[serde(with = "AsNumber")]
        granted_at: Moment,
        lease: Millis,
        details: PermitDetails,
    },
    Renewed {
        id: i64,
        host: String,
        #[serde(with = "AsNumber")]
        granted_at: Moment,
        /// The whole lease, from the grant.
        lease: Millis,
    },
    Released {
        id: i64,
        host: String,
        #[serde(with = "AsNumber")]
        granted_at: Moment,
        /// After a late release, this lies past the end of the lease.
        #[serde(with = "AsNumber")]
        released_at: Moment,
        status: Option<u16>,
        failed: bool,
        bytes: Option<u64>,
    },
    /// The permit never reached its caller, so it leaves no record.
    Voided {
        id: i64,
        host: String,
        #[serde(with = "AsNumber")]
        granted_at: Moment,
    },
}
