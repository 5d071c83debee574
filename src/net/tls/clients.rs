//! Which client certificates are trusted, in a handshake and for as long as the session lasts.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use ring::digest::{Context, SHA256};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use super::certificate::{end_of, expiry_of};
use super::crl::Revocations;
use super::error::TlsFileError;
use super::snapshot::{Snapshot, Sources};
use super::subject::certified;
use super::trust::{Trust, unix_time};
use super::usage::Role;
use super::{authorities, proof, refused};
use crate::config::{ClientAuth, Rules, ServerTls};

/// About 200 KiB. A client's sessions share a chain, and all are verified again at once when the files change.
const MOST_CHAINS_REMEMBERED: usize = 2048;

/// The end of the year 9999, which X.509 uses for "never".
pub(super) const NEVER: Duration = Duration::from_secs(253_402_300_799);

/// Why an open session's certificate is no longer good.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("the client's certificate has expired")]
    Expired,
    #[error("the client's certificate is revoked in `crl` of [cluster.tls]")]
    Revoked,
    #[error("the client has no certificate from a CA in `client_ca` of [cluster.tls]")]
    Untrusted,
}

#[derive(Debug)]
pub(super) struct ClientTrust {
    pub id: u64,
    trust: Trust,
    is_required: bool,
    /// What a client is told, so that it can choose among its certificates.
    accepted_issuers: Vec<DistinguishedName>,
    /// Until when the chains of open sessions are good, by their digests.
    verified: Mutex<HashMap<[u8; 32], SystemTime>>,
}

impl ClientTrust {
    pub fn load(settings: &ServerTls, files: &Snapshot) -> Result<Option<Self>, TlsFileError> {
        if settings.ca().is_none() {
            return Ok(None);
        }
        let mut trust = Trust::new(authorities::load(settings, files)?, Role::Client, Rules::Kafgate);
        let mut crl: &[u8] = &[];
        if let Some(file) = settings.crl() {
            crl = files.bytes(file)?;
            trust.revocations = Revocations::parse(crl, trust.certificates()).map_err(|fault| fault.of(file))?;
        }
        let is_required = matches!(settings.client_auth, ClientAuth::Required(_));
        let trusted = trust.certificates().iter();
        let decisive = digest(trusted.clone().map(|ca| &ca.der[..]).chain([crl, &[is_required.into()]]));
        // A client whose own certificate is trusted looks for that one's issuer.
        let names = trusted.map(|one| if one.usage.may_issue(Rules::Kafgate) { &one.subject } else { &one.issuer });
        let accepted_issuers = names.map(|name| name.clone().into()).collect();
        let id = u64::from_be_bytes(decisive.as_chunks().0[0]);
        Ok(Some(Self { id, trust, is_required, accepted_issuers, verified: Mutex::default() }))
    }

    pub fn crl_expires_at(&self) -> Option<SystemTime> {
        self.trust.revocations.expires_at()
    }

    pub fn verify_again(&self, chain: &[CertificateDer], now: SystemTime) -> Result<SystemTime, Distrust> {
        let Some((leaf, others)) = chain.split_first() else {
            return if self.is_required { Err(Distrust::Untrusted) } else { Ok(UNIX_EPOCH + NEVER) };
        };
        let key = digest(chain.iter().map(|der| &der[..]));
        if let Some(until) = self.verified.lock().get(&key).copied().filter(|until| *until > now) {
            return Ok(until);
        }
        let until = self.verify(leaf, others, unix_time(now)).map_err(|error| match error {
            CertificateError::ExpiredContext { .. } => Distrust::Expired,
            CertificateError::Revoked => Distrust::Revoked,
            _ => Distrust::Untrusted,
        })?;
        let mut verified = self.verified.lock();
        if verified.len() >= MOST_CHAINS_REMEMBERED {
            verified.clear();
        }
        verified.insert(key, until);
        Ok(until)
    }

    fn verify(
        &self,
        leaf: &CertificateDer,
        others: &[CertificateDer],
        now: UnixTime,
    ) -> Result<SystemTime, CertificateError> {
        self.trust.verify(&proof::parse(leaf)?, others, None, now)
    }
}

impl ClientCertVerifier for ClientTrust {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.accepted_issuers
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        others: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify(leaf, others, now).inspect_err(|_| refused::note(certified(leaf)))?;
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        proof::tls12(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        proof::tls13(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        proof::schemes()
    }
}

/// When a chain that a handshake has accepted should be verified again. It checks no signature, so a certificate
/// that the path does not use counts too, and the time may be past. `None` for no certificate.
pub fn valid_until(chain: &[CertificateDer]) -> Option<SystemTime> {
    chain.iter().filter_map(expiry_of).min().map(end_of)
}

fn digest<'a>(parts: impl Iterator<Item = &'a [u8]>) -> [u8; 32] {
    let mut digest = Context::new(&SHA256);
    for part in parts {
        digest.update(&part.len().to_be_bytes());
        digest.update(part);
    }
    digest.finish().as_ref().try_into().expect("SHA-256 has 32 bytes")
}
