//! Tells from an error of the HTTP client why a request got no answer.

use std::error::Error;
use std::io;

use rustls::{AlertDescription, CertificateError};

use crate::model::attempt::Failure;
use crate::model::diagnosis::Diagnosis;
use crate::model::record::Cause;

type AnyError = dyn Error + 'static;

/// Why a request that reqwest or hyper-util sent, directly or `via_proxy`, got no response head.
pub fn request_failure(error: &AnyError, via_proxy: bool) -> Failure {
    if let Some(from_resolver) = find::<Failure>(error) {
        return from_resolver.clone();
    }
    let message = innermost(error);
    let is_connecting = find::<hyper_util::client::legacy::Error>(error).is_some_and(|error| error.is_connect());
    if let Some(tls) = find::<rustls::Error>(error) {
        Failure::diagnosed(tls_diagnosis(tls), message)
    } else if is_connecting && is_unexpected_eof(error) {
        // Many old servers hang up on a handshake that they do not understand, without an alert.
        Failure::diagnosed(Diagnosis::TlsHandshake, message)
    } else if is_connecting && via_proxy {
        Failure::diagnosed(Diagnosis::ProxyConnection, message)
    } else if find::<hyper::Error>(error).is_some_and(is_malformed_answer) {
        Failure::diagnosed(Diagnosis::MalformedAnswer, message)
    } else {
        Failure::new(Cause::Connect, message)
    }
}

/// The deepest cause, which says most and holds no URL.
pub(super) fn innermost(error: &AnyError) -> &AnyError {
    chain(error).last().unwrap_or(error)
}

pub fn is_unexpected_eof(error: &AnyError) -> bool {
    let mut io_errors = chain(error).filter_map(|error| error.downcast_ref::<io::Error>());
    io_errors.any(|error| error.kind() == io::ErrorKind::UnexpectedEof)
}

/// Whether the site sent bytes that break the protocol, as opposed to ending the connection.
fn is_malformed_answer(error: &hyper::Error) -> bool {
    let has_ended = error.is_incomplete_message() || error.is_canceled() || error.is_closed();
    !has_ended && find::<io::Error>(error).is_none()
}

fn tls_diagnosis(error: &rustls::Error) -> Diagnosis {
    use CertificateError::*;
    match error {
        rustls::Error::InvalidCertificate(fault) => match fault {
            UnknownIssuer => Diagnosis::UnknownIssuer,
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => Diagnosis::ExpiredCertificate,
            NotValidForName | NotValidForNameContext { .. } => Diagnosis::WrongCertificateName,
            _ => Diagnosis::InvalidCertificate,
        },
        rustls::Error::PeerIncompatible(_)
        | rustls::Error::AlertReceived(
            AlertDescription::HandshakeFailure
            | AlertDescription::ProtocolVersion
            | AlertDescription::InsufficientSecurity,
        ) => Diagnosis::OldTls,
        _ => Diagnosis::TlsHandshake,
    }
}

fn find<E: Error + 'static>(error: &AnyError) -> Option<&E> {
    chain(error).find_map(|error| error.downcast_ref())
}

/// An error and its causes, outermost first.
fn chain(error: &AnyError) -> impl Iterator<Item = &AnyError> {
    std::iter::successors(Some(error), |&error| {
        // `io::Error::source` skips the error that it wraps.
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped as &AnyError),
            None => error.source(),
        }
    })
}
