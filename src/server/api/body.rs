//! Reads a JSON request body, within limits of size, time and memory.

use std::io::Read;
use std::time::Duration;

use actix_web::dev::Payload;
use actix_web::http::header;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::ApiError;
use super::memory::{MemoryAccount, MemoryReservation};
use crate::base::offload;

const MAX_BYTES: usize = 16 << 20;
const DEADLINE: Duration = Duration::from_secs(30);

/// Bodies up to this size are never refused for the sake of larger ones.
const SMALL: usize = 128 << 10;

/// The decoded bytes of a request that says it is JSON.
pub(super) struct Body {
    bytes: Vec<u8>,
    reservation: Option<MemoryReservation>,
}

impl Body {
    /// Parses the body. The value may borrow from it.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        let bytes = self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes);
        // Checking all of the text at once is quicker than checking each string.
        let text =
            str::from_utf8(bytes).map_err(|error| ApiError::BadRequest(format!("the body must be UTF-8: {error}")))?;
        serde_json::from_str(text).map_err(|error| {
            // Keeping track of the path costs time, so it is done only to explain a failure.
            match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
                Err(located) if error.is_data() && located.path().iter().len() > 0 => {
                    ApiError::field(&located.path().to_string(), error)
                }
                _ if error.is_data() => {
                    ApiError::BadRequest(format!("the body does not fit this call: {error}; see /docs"))
                }
                _ => ApiError::BadRequest(format!("the body is not valid JSON: {error}")),
            }
        })
    }

    /// Parses the body, on another thread if it is large. Its memory stays reserved while `self` lives.
    pub async fn take<T: DeserializeOwned + Send + 'static>(&mut self) -> Result<T, ApiError> {
        let body = Self { bytes: std::mem::take(&mut self.bytes), reservation: None };
        offload::run(body.bytes.len(), move || body.parse()).await
    }

    /// Adds a chunk. A body that turns out large reserves all of `expected` at once, and so is never moved.
    fn append(&mut self, chunk: &[u8], expected: usize, account: &MemoryAccount) -> Result<(), ApiError> {
        let length = self.bytes.len() + chunk.len();
        if length > expected {
            return Err(ApiError::TooLarge);
        }
        if length > SMALL && self.reservation.is_none() {
            self.reservation = Some(account.reserve(expected)?);
            self.bytes.reserve_exact(expected - self.bytes.len());
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }

    /// Gives back the memory that the body did not need.
    fn finish(mut self) -> Self {
        if let Some(reservation) = &mut self.reservation {
            reservation.shrink_to(self.bytes.len());
            self.bytes.shrink_to_fit();
        }
        self
    }

    async fn receive(
        mut payload: Payload,
        announced: Option<usize>,
        account: &MemoryAccount,
    ) -> Result<Self, ApiError> {
        let mut body = Self { bytes: Vec::with_capacity(announced.unwrap_or(0).min(SMALL)), reservation: None };
        while let Some(chunk) = payload.next().await {
            let chunk = chunk.map_err(|error| ApiError::BadRequest(format!("the body was cut short: {error}")))?;
            body.append(&chunk, announced.unwrap_or(MAX_BYTES), account)?;
        }
        Ok(body.finish())
    }

    fn gunzip(&self, account: &MemoryAccount) -> Result<Self, ApiError> {
        let mut plain = Self { bytes: Vec::new(), reservation: None };
        let mut chunk = [0; 32 << 10];
        let mut decoder = flate2::read::MultiGzDecoder::new(self.bytes.as_slice());
        let invalid = |error| ApiError::BadRequest(format!("the body is not valid gzip: {error}"));
        loop {
            match decoder.read(&mut chunk).map_err(invalid)? {
                0 => return Ok(plain.finish()),
                length => plain.append(&chunk[..length], MAX_BYTES, account)?,
            }
        }
    }
}

impl FromRequest for Body {
    type Error = ApiError;
    type Future = LocalBoxFuture<'static, Result<Self, ApiError>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let request = request.clone();
        let payload = payload.take();
        Box::pin(async move {
            // A web page cannot send this type to another site without asking first.
            if !request.content_type().eq_ignore_ascii_case("application/json") {
                return Err(ApiError::WrongMediaType("send the body as JSON, with Content-Type: application/json"));
            }
            let text = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
            let is_gzip = match text(header::CONTENT_ENCODING) {
                None | Some("identity") => false,
                Some("gzip") => true,
                Some(_) => return Err(ApiError::WrongMediaType("the only Content-Encoding that is read is gzip")),
            };
            let announced = text(header::CONTENT_LENGTH).and_then(|length| length.parse().ok());
            if announced > Some(MAX_BYTES) {
                return Err(ApiError::TooLarge);
            }
            let account = MemoryAccount::of(&request);
            let received = tokio::time::timeout(DEADLINE, Self::receive(payload, announced, &account)).await;
            let body = received.map_err(|_| ApiError::TooSlow)??;
            if !is_gzip {
                return Ok(body);
            }
            // A few KiB can unzip to the whole limit, so even a small body goes to another thread.
            offload::run(offload::CHEAP, move || body.gunzip(&account)).await
        })
    }
}
