//! Checking a broker as little as a client's own properties ask. The proxy's settings cannot select this.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::PROVIDER;

#[derive(Debug)]
pub(super) enum Lenient {
    /// Any name will do, if the chain leads to one of these.
    ChainOnly(RootCertStore),
    /// The signature is not checked either: it proves nothing for an unchecked key, and would refuse X.509 v1.
    Nothing,
}

impl ServerCertVerifier for Lenient {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        _name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Self::ChainOnly(roots) = self {
            let (leaf, algorithms) = (ParsedCertificate::try_from(leaf)?, PROVIDER.signature_verification_algorithms);
            verify_server_cert_signed_by_trust_anchor(&leaf, roots, intermediates, now, algorithms.all)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::ChainOnly(_) => {
                verify_tls12_signature(message, leaf, signed, &PROVIDER.signature_verification_algorithms)
            }
            Self::Nothing => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self {
            Self::ChainOnly(_) => {
                verify_tls13_signature(message, leaf, signed, &PROVIDER.signature_verification_algorithms)
            }
            Self::Nothing => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
