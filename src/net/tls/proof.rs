//! The signature with which a peer proves that it has its certificate's key. rustls verifies it, but is not given the
//! certificate as it came, since it would refuse X.509 v1.

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature_with_raw_key};
use rustls::pki_types::CertificateDer;
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use super::certificate::Certificate;
use super::provider::PROVIDER;
use super::restated::Restated;

type Proof = Result<HandshakeSignatureValid, Error>;

pub(super) fn tls12(message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
    let leaf = Restated::leaf(leaf, &[]).ok_or(CertificateError::BadEncoding)?;
    verify_tls12_signature(message, &leaf.der, signed, &PROVIDER.signature_verification_algorithms)
}

pub(super) fn tls13(message: &[u8], leaf: &CertificateDer, signed: &DigitallySignedStruct) -> Proof {
    let key = parse(leaf)?.key_info.into();
    verify_tls13_signature_with_raw_key(message, &key, signed, &PROVIDER.signature_verification_algorithms)
}

pub(super) fn schemes() -> Vec<SignatureScheme> {
    PROVIDER.signature_verification_algorithms.supported_schemes()
}

/// A certificate that a peer sent, with nothing after it.
pub(super) fn parse(leaf: &CertificateDer) -> Result<Certificate, CertificateError> {
    Certificate::parse(leaf).ok().filter(|parsed| parsed.der == *leaf).ok_or(CertificateError::BadEncoding)
}
