//! Bounds the memory of large answers, which a client may be slow to read or never read.

use std::convert::Infallible;

use actix_web::body::{BodySize, BoxBody, MessageBody, SizedStream};
use actix_web::dev::ServiceResponse;
use actix_web::http::StatusCode;
use actix_web::{HttpMessage, HttpRequest};

use super::memory::{ClientId, MemoryReservation};
use super::{ApiError, access};
use crate::model::decision::Unavailable;

/// Below this, an answer holds no more than its socket's own buffer may.
const LARGE: u64 = 1 << 20;

/// actix-web copies each piece into a buffer that lasts as long as the connection.
const PIECE: usize = 64 << 10;

/// Takes the room for an answer of at most `size` bytes beforehand, for a call that must not be refused afterwards.
pub(super) fn reserve(request: &HttpRequest, size: usize) -> Result<(), Unavailable> {
    if size as u64 >= LARGE {
        let room = MemoryReservation::take(ClientId::of(request), size).ok_or(Unavailable::Overloaded)?;
        request.extensions_mut().insert(room);
    }
    Ok(())
}

/// Has a large answer take room until it is sent, and refuses it if there is none.
#[inline]
pub(super) fn limit_response(response: ServiceResponse) -> ServiceResponse {
    // A 201 tells of something stored, which a refusal would hide. Strangers get no share of the room.
    let size = match response.response().body().size() {
        BodySize::Sized(size @ LARGE..) if response.status() == StatusCode::OK => size,
        _ => return response,
    };
    if access::is_public(response.request().path()) {
        return response;
    }
    let reserved = response.request().extensions_mut().remove();
    let Some(room) = reserved.or_else(|| MemoryReservation::take(ClientId::of(response.request()), size as usize))
    else {
        return response.error_response(ApiError::from(Unavailable::Overloaded));
    };
    response.map_body(|_, body| match body.try_into_bytes() {
        Ok(mut rest) => {
            let pieces = std::iter::from_fn(move || {
                let _held = &room;
                (!rest.is_empty()).then(|| Ok::<_, Infallible>(rest.split_to(rest.len().min(PIECE))))
            });
            BoxBody::new(SizedStream::new(size, futures_util::stream::iter(pieces)))
        }
        Err(stream) => stream,
    })
}
