//! What one request for a file saw, before it is given a meaning and recorded.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use super::record::{Cause, Details};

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
    /// There is no file (RFC 9309 2.3.1.3).
    Absent,
    /// 401 or 403.
    Refused,
}

/// Why a fetch gave no definite answer.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0} is not a public address")]
    Blocked(IpAddr),
    #[error("{1}")]
    Unreachable(Cause, String),
}

impl Failure {
    pub fn new(cause: Cause, message: impl Display) -> Self {
        Self::Unreachable(cause, message.to_string())
    }
}

/// What a fetch gathers as it goes, kept even if it then fails. The status and address are those of the last hop.
#[derive(Debug, Default)]
pub struct Evidence {
    pub status: Option<u16>,
    pub address: Option<String>,
    pub details: Details,
}
