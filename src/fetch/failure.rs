//! Tells from an error of the HTTP client why a fetch gave no answer.

use std::error::Error;
use std::io;

use crate::model::attempt::Failure;
use crate::model::record::Cause;

impl Failure {
    /// Finds the cause in the error's chain. reqwest has no test for TLS errors.
    pub(super) fn of(error: reqwest::Error, otherwise: Cause) -> Self {
        let error = error.without_url();
        let mut innermost: &(dyn Error + 'static) = &error;
        loop {
            if let Some(own) = innermost.downcast_ref::<Self>() {
                return own.clone();
            }
            if innermost.is::<rustls::Error>() && otherwise == Cause::Connect {
                return Self::new(Cause::Tls, innermost);
            }
            // `io::Error::source` skips the error that it wraps.
            let wrapped = innermost.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            match wrapped.map(|wrapped| wrapped as &(dyn Error + 'static)).or_else(|| innermost.source()) {
                Some(deeper) => innermost = deeper,
                None => return Self::new(otherwise, innermost),
            }
        }
    }
}
