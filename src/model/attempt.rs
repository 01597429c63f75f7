//! What one request for a file saw, before it is given a meaning and recorded.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use super::diagnosis::Diagnosis;
use super::record::{Cause, Details};
use crate::base::time::{Millis, Moment};

#[derive(Debug)]
pub struct Attempt {
    pub result: Result<Reply, Failure>,
    pub evidence: Evidence,
    pub duration: Duration,
}

/// What the last hop of a fetch gave.
#[derive(Debug)]
pub enum Reply {
    /// The start of a file, up to the size limit, and whether there was more.
    File { body: Vec<u8>, truncated: bool },
    /// The file that the request named is still current.
    NotModified,
    /// 404 or 410.
    NotFound,
    /// 401 or 403.
    Refused,
    /// Another 4xx that RFC 9309 2.3.1.3 reads as "no file".
    ClientError,
}

/// Whether a status may mean that there is no file: IANA's 4xx, but for those about a proxy, the connection or the moment
/// (407, 408, 421, 425, 426 and 429). Firewalls and load balancers use the unassigned numbers.
pub fn may_mean_no_file(status: u16) -> bool {
    matches!(status, 400..=406 | 409..=417 | 422..=424 | 428 | 431 | 451)
}

/// Why a fetch gave no definite answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0} is not a public address")]
    Blocked(IpAddr),
    #[error("{message}")]
    Unreachable { cause: Cause, diagnosis: Option<Diagnosis>, message: String },
}

impl Failure {
    pub fn new(cause: Cause, message: impl Display) -> Self {
        Self::Unreachable { cause, diagnosis: None, message: message.to_string() }
    }

    /// A failure with a diagnosis, and what was `observed` that led to it.
    pub fn diagnosed(diagnosis: Diagnosis, observed: impl Display) -> Self {
        let message = format!("{diagnosis} ({observed})");
        Self::Unreachable { cause: diagnosis.cause(), diagnosis: Some(diagnosis), message }
    }
}

/// What a fetch gathers as it goes, kept even if it then fails. All but the redirects is that of the last hop.
#[derive(Debug, Default)]
pub struct Evidence {
    pub status: Option<u16>,
    pub address: Option<String>,
    /// The `Date` header. It and `Age` differ on every fetch, so they are not among the stored headers.
    pub date: Option<Moment>,
    /// How long a cache in front of the site had held the answer.
    pub age: Millis,
    pub details: Details,
}

impl Evidence {
    /// Drops what a redirect answered, so that it is not taken for the answer of the next hop.
    pub fn forget_hop(&mut self) {
        let mut details = std::mem::take(&mut self.details);
        details.headers.clear();
        *self = Self { details, ..Self::default() };
    }
}
