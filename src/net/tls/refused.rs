//! Whose certificate a handshake refused.
//!
//! rustls chooses its alert by the kind of the verifier's error, and those kinds have no room for a name. So the
//! verifier leaves the name here, and it joins the error when the same call into rustls returns.

use std::cell::Cell;
use std::sync::Arc;

use rustls::{CertificateError, Error, OtherError};

use crate::certified::Certified;

thread_local! {
    static HOLDER: Cell<Option<Certified>> = const { Cell::new(None) };
}

#[derive(Debug, thiserror::Error)]
#[error("a client's certificate was refused")]
pub(super) struct Refused {
    pub cause: CertificateError,
    pub holder: Certified,
}

impl Refused {
    pub fn of(error: &CertificateError) -> Option<&Self> {
        let CertificateError::Other(other) = error else { return None };
        other.0.downcast_ref()
    }
}

pub(super) fn note(holder: Option<Certified>) {
    HOLDER.set(holder);
}

pub(super) fn with_holder(error: Error) -> Error {
    match (error, HOLDER.take()) {
        (Error::InvalidCertificate(cause), Some(holder)) => {
            CertificateError::Other(OtherError(Arc::new(Refused { cause, holder }))).into()
        }
        (error, _) => error,
    }
}
