//! Why a use case failed.

use std::fmt::Display;

use crate::cache::RefreshError;
use crate::model::decision::Unavailable;
use crate::store::{BodyError, StoreError};

/// Each message names the cause and the remedy, and is shown to the caller as it is.
#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("cursor: the feed no longer holds that place; check your queue again and go on from cursor=now")]
    CursorGone,
    #[error("the file was fetched less than a second ago; try again in a second")]
    TooSoon,
    #[error("{0}; try again shortly")]
    Unavailable(#[from] Unavailable),
    #[error("the site is unreachable; /v1/fetches shows why")]
    SiteUnreachable,
    #[error("the change is stored, but the database then failed; it takes effect when the database is back")]
    NotYetInForce,
    #[error("{0}")]
    Damaged(String),
}

impl ServiceError {
    pub fn invalid(field: &str, cause: impl Display) -> Self {
        Self::Invalid(format!("{field}: {cause}"))
    }
}

impl From<StoreError> for ServiceError {
    fn from(error: StoreError) -> Self {
        Self::Unavailable(error.into())
    }
}

impl From<BodyError> for ServiceError {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Damaged(_) => Self::Damaged(error.to_string()),
            BodyError::Store(error) => error.into(),
        }
    }
}

impl From<RefreshError> for ServiceError {
    fn from(error: RefreshError) -> Self {
        match error {
            RefreshError::TooSoon => Self::TooSoon,
            RefreshError::Unavailable(unavailable) => Self::Unavailable(unavailable),
        }
    }
}
