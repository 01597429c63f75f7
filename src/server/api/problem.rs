//! The one error type at the edge, sent as RFC 9457 problem details.

use std::fmt::Display;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpResponse, ResponseError};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::decision::Unavailable;
use crate::service::ServiceError;

pub(super) const CONTENT_TYPE: &str = "application/problem+json";

/// A detail may quote input, which can be megabytes long.
const MAX_DETAIL_BYTES: usize = 1024;

/// Why a request was refused (RFC 9457).
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    /// The name of the status.
    #[schema(example = "Bad Request")]
    pub title: String,
    /// The HTTP status.
    #[schema(example = 400)]
    pub status: u16,
    /// The cause and the remedy.
    #[schema(example = "url: the URL must be absolute and start with http:// or https://")]
    pub detail: String,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ApiError {
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    Unauthorized(&'static str),
    #[error("{0}")]
    Forbidden(&'static str),
    #[error("{0}")]
    NotFound(String),
    #[error("this path takes only {0}")]
    WrongMethod(String),
    #[error("the request body did not arrive within the limit of 30 s; send it faster or in smaller batches")]
    TooSlow,
    #[error("{0}")]
    Gone(String),
    #[error("the request is over the limit of 16 MiB after decompression; send smaller batches")]
    TooLarge,
    #[error("{0}")]
    WrongMediaType(&'static str),
    #[error("{0}")]
    TooSoon(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Damaged(String),
}

impl ApiError {
    /// A 400 about one field.
    pub fn field(name: &str, cause: impl Display) -> Self {
        Self::BadRequest(format!("{name}: {cause}"))
    }
}

impl From<Unavailable> for ApiError {
    fn from(unavailable: Unavailable) -> Self {
        ServiceError::from(unavailable).into()
    }
}

impl From<ServiceError> for ApiError {
    fn from(error: ServiceError) -> Self {
        let detail = error.to_string();
        match error {
            ServiceError::Invalid(_) => Self::BadRequest(detail),
            ServiceError::NotFound(_) => Self::NotFound(detail),
            ServiceError::CursorGone => Self::Gone(detail),
            ServiceError::Damaged(_) => Self::Damaged(detail),
            ServiceError::TooSoon => Self::TooSoon(detail),
            ServiceError::Unavailable(_) | ServiceError::SiteUnreachable | ServiceError::NotYetInForce => {
                Self::Unavailable(detail)
            }
        }
    }
}

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        match self {
            Self::BadRequest(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::WrongMethod(_) => StatusCode::METHOD_NOT_ALLOWED,
            Self::TooSlow => StatusCode::REQUEST_TIMEOUT,
            Self::Gone(_) => StatusCode::GONE,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::WrongMediaType(_) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::Damaged(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::TooSoon(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    fn error_response(&self) -> HttpResponse {
        let status = self.status_code();
        let mut response = HttpResponse::build(status);
        match self {
            Self::Unauthorized(_) => response.insert_header((header::WWW_AUTHENTICATE, "Bearer")),
            Self::WrongMethod(methods) => response.insert_header((header::ALLOW, methods.as_str())),
            Self::TooSoon(_) | Self::Unavailable(_) => response.insert_header((header::RETRY_AFTER, 1)),
            _ => &mut response,
        };
        let mut detail = self.to_string();
        if detail.len() > MAX_DETAIL_BYTES {
            let middle = detail.floor_char_boundary(MAX_DETAIL_BYTES / 2)
                ..detail.ceil_char_boundary(detail.len() - MAX_DETAIL_BYTES / 2);
            detail.replace_range(middle, "…");
        }
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        response.content_type(CONTENT_TYPE).json(Problem { title, status: status.as_u16(), detail })
    }
}
