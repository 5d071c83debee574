//! Which brokers' certificates are accepted.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, SignatureScheme};

use super::authorities;
use super::error::TlsFileError;
use super::proof;
use super::snapshot::Snapshot;
use super::trust::Trust;
use super::usage::Role;
use crate::config::{Rules, UpstreamTls, Verify};

#[derive(Debug)]
pub(super) struct BrokerTrust {
    /// `None` only for a client that verifies nothing. A signature proves nothing for an unchecked key.
    trust: Option<Trust>,
    checks_name: bool,
    rules: Rules,
}

impl BrokerTrust {
    pub fn load(settings: &UpstreamTls, files: &Snapshot) -> Result<Self, TlsFileError> {
        let UpstreamTls { verify, rules, .. } = *settings;
        let trusted = (verify != Verify::Nothing).then(|| authorities::load(settings, files)).transpose()?;
        let trust = trusted.map(|trusted| Trust::new(trusted, Role::Server, rules));
        Ok(Self { trust, checks_name: verify == Verify::Full, rules })
    }
}

impl ServerCertVerifier for BrokerTrust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        others: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(trust) = &self.trust {
            let (leaf, host) = (proof::parse(leaf)?, self.checks_name.then(|| name.to_str()));
            trust.verify(&leaf, others, host.as_deref(), now)?;
            if host.is_some_and(|host| !leaf.hosts.cover(&host, self.rules)) {
                let (expected, presented) = (name.to_owned(), leaf.hosts.listed());
                return Err(CertificateError::NotValidForNameContext { expected, presented }.into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.trust.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| proof::tls12(message, leaf, signed))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.trust.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| proof::tls13(message, leaf, signed))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        proof::schemes()
    }
}
