//! Bounds the memory of large answers, which a client may be slow to read or never read.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use actix_web::body::{BodySize, BoxBody, MessageBody, SizedStream};
use actix_web::dev::ServiceResponse;
use actix_web::http::StatusCode;
use actix_web::web::Bytes;
use actix_web::{HttpMessage, HttpRequest};

use super::memory::{MemoryAccount, MemoryReservation};
use super::{ApiError, access};
use crate::model::decision::Unavailable;

/// Below this, an answer holds no more than its socket's own buffer may.
const LARGE: usize = 1 << 20;

/// actix-web copies each piece into a buffer that lasts as long as the connection.
const PIECE: usize = 64 << 10;

/// How long a client may take over a large answer. It gets a second more for each MiB.
const READ_DEADLINE: Duration = Duration::from_secs(30);

/// Reserves memory for an answer of at most `size` bytes beforehand, for a call that must not be refused afterwards.
pub(super) fn reserve(request: &HttpRequest, size: usize) -> Result<(), Unavailable> {
    if size >= LARGE {
        let reservation = MemoryAccount::of(request).reserve(size)?;
        request.extensions_mut().insert(reservation);
    }
    Ok(())
}

/// Has a large answer hold a reservation until it is sent, and refuses it if there is none to be had.
#[inline]
pub(super) fn limit_response(response: ServiceResponse) -> ServiceResponse {
    let BodySize::Sized(size) = response.response().body().size() else { return response };
    let size = size as usize;
    // A 201 tells of something stored, which a refusal would hide. Unauthenticated requests may not reserve memory.
    if size < LARGE || response.status() != StatusCode::OK || access::is_public(response.request().path()) {
        return response;
    }
    let reserved = response.request().extensions_mut().remove();
    let reservation = match reserved.map_or_else(|| MemoryAccount::of(response.request()).reserve(size), Ok) {
        Ok(reservation) => reservation,
        Err(unavailable) => return response.error_response(ApiError::from(unavailable)),
    };
    response.map_body(|_, body| match body.try_into_bytes() {
        Ok(bytes) => in_pieces(bytes, reservation),
        Err(stream) => stream,
    })
}

struct UnsentAnswer {
    rest: Bytes,
    _reservation: MemoryReservation,
}

/// A body that is not read is not polled either, so a task of its own frees the memory at the deadline.
fn in_pieces(bytes: Bytes, reservation: MemoryReservation) -> BoxBody {
    let size = bytes.len() as u64;
    let unsent = Rc::new(RefCell::new(Some(UnsentAnswer { rest: bytes, _reservation: reservation })));
    let watched = Rc::downgrade(&unsent);
    actix_web::rt::spawn(async move {
        tokio::time::sleep(READ_DEADLINE + Duration::from_secs(size >> 20)).await;
        if let Some(unsent) = watched.upgrade() {
            unsent.take();
        }
    });
    let pieces = std::iter::from_fn(move || match &mut *unsent.borrow_mut() {
        Some(UnsentAnswer { rest, .. }) if rest.is_empty() => None,
        Some(UnsentAnswer { rest, .. }) => Some(Ok(rest.split_to(rest.len().min(PIECE)))),
        None => Some(Err(io::Error::new(io::ErrorKind::TimedOut, "the client did not read its answer in time"))),
    });
    BoxBody::new(SizedStream::new(size, futures_util::stream::iter(pieces)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[actix_web::test]
    async fn an_answer_that_is_not_read_by_its_deadline_frees_its_memory_and_fails() {
        tokio::time::pause();
        let account = MemoryAccount::alone(2 * LARGE);
        let body = in_pieces(vec![0; LARGE].into(), account.reserve(LARGE).unwrap());
        tokio::time::sleep(READ_DEADLINE).await;
        assert!(account.reserve(LARGE).is_err());
        tokio::time::sleep(Duration::from_secs(2)).await;
        assert!(account.reserve(LARGE).is_ok());
        assert!(actix_web::body::to_bytes(body).await.is_err());
    }
}
