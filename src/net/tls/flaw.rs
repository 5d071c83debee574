//! Why a peer's certificate is refused, where rustls has no name for it.

use std::sync::Arc;

use rustls::{CertificateError, OtherError};

/// Each message continues "the peer's certificate".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Flaw {
    #[error("has an RSA key of {0} bits in its chain, which is too weak; issue it again with 2048 bits or more")]
    WeakKey(usize),
    #[error("has a signature with {0} in its chain, which is too weak; sign it again with SHA-256")]
    WeakDigest(&'static str),
    #[error(
        "has a key or a signature in its chain that kafgate cannot verify; it takes RSA of 2048 to 8192 bits, P-256, \
         P-384 and P-521, with SHA-256, SHA-384 or SHA-512, and Ed25519"
    )]
    Unverifiable,
    #[error(
        "is signed by a certificate that is not a CA's; issue that one again with basicConstraints=CA:TRUE, and with \
         keyCertSign if it has a keyUsage"
    )]
    IssuerIsNoCa,
    #[error("lacks digitalSignature in its keyUsage; issue it again with that")]
    KeyUsage,
    #[error("has a name that its CA's name constraints do not permit")]
    NameNotPermitted,
    #[error("has more CAs in its chain than a pathlen of their basicConstraints permits")]
    PathTooLong,
    #[error("has a chain that is too long or too complex to verify")]
    TooTangled,
}

impl Flaw {
    pub fn of(error: &CertificateError) -> Option<Self> {
        let CertificateError::Other(other) = error else { return None };
        other.0.downcast_ref().copied()
    }
}

impl From<Flaw> for CertificateError {
    fn from(flaw: Flaw) -> Self {
        Self::Other(OtherError(Arc::new(flaw)))
    }
}

pub(super) fn from_webpki(error: webpki::Error) -> CertificateError {
    use webpki::Error::*;
    match error {
        CertExpired { time, not_after } => CertificateError::ExpiredContext { time, not_after },
        CertNotValidYet { time, not_before } => CertificateError::NotValidYetContext { time, not_before },
        InvalidCertValidity => CertificateError::Expired,
        CertRevoked => CertificateError::Revoked,
        UnknownRevocationStatus => CertificateError::UnknownRevocationStatus,
        UnknownIssuer => CertificateError::UnknownIssuer,
        InvalidSignatureForPublicKey => CertificateError::BadSignature,
        UnsupportedCriticalExtension => CertificateError::UnhandledCriticalExtension,
        EmptyEkuExtension | RequiredEkuNotFoundContext(_) => CertificateError::InvalidPurpose,
        UnsupportedSignatureAlgorithmContext(_) => Flaw::Unverifiable.into(),
        // The issuer's key is of another kind than the signature, or on a curve that is not known here.
        UnsupportedSignatureAlgorithmForPublicKeyContext(context) if is_known(&context.public_key_algorithm_id) => {
            CertificateError::BadSignature
        }
        UnsupportedSignatureAlgorithmForPublicKeyContext(_) => Flaw::Unverifiable.into(),
        EndEntityUsedAsCa => Flaw::IssuerIsNoCa.into(),
        NameConstraintViolation | MalformedDnsIdentifier => Flaw::NameNotPermitted.into(),
        PathLenConstraintViolated => Flaw::PathTooLong.into(),
        MaximumNameConstraintComparisonsExceeded
        | MaximumPathBuildCallsExceeded
        | MaximumPathDepthExceeded
        | MaximumSignatureChecksExceeded => Flaw::TooTangled.into(),
        _ => CertificateError::BadEncoding,
    }
}

fn is_known(key_algorithm: &[u8]) -> bool {
    let known = super::provider::PROVIDER.signature_verification_algorithms.all;
    known.iter().any(|algorithm| *algorithm.public_key_alg_id() == *key_algorithm)
}
