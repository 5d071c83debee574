//! Which client certificates are trusted, in a handshake and for as long as the session lasts.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ring::digest::{Context, SHA256};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, Error};

use super::PROVIDER;
use super::certificate::expiry_of;
use super::error::{Fault, TlsFileError};
use super::identity::roots_in;
use super::snapshot::{Snapshot, Sources};
use crate::config::{ClientAuth, ServerTls};

/// The end of the year 9999, which X.509 uses for "never".
const NEVER: Duration = Duration::from_secs(253_402_300_799);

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

pub(super) struct ClientTrust {
    pub id: u64,
    pub verifier: Arc<dyn ClientCertVerifier>,
}

impl ClientTrust {
    pub fn load(settings: &ServerTls, files: &Snapshot) -> Result<Self, TlsFileError> {
        let Some(ca) = settings.ca() else {
            return Ok(Self { id: 0, verifier: WebPkiClientVerifier::no_client_auth() });
        };
        let roots = roots_in(ca, files, &files.password(settings.ca_password()))?;
        let mut verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), PROVIDER.clone());
        let optional = matches!(settings.client_auth, ClientAuth::Optional(_));
        if optional {
            verifier = verifier.allow_unauthenticated();
        }
        let mut digest = Context::new(&SHA256);
        digest.update(&[optional.into()]);
        digest.update(files.bytes(ca)?);
        let id = digest.finish().as_ref().first_chunk().map_or(0, |bytes| u64::from_be_bytes(*bytes));
        Ok(Self { id, verifier: verifier.build().map_err(|_| Fault::BrokenCertificate.of(ca))? })
    }

    pub fn verify(&self, chain: &[CertificateDer], now: SystemTime) -> Result<SystemTime, Distrust> {
        let Some((leaf, others)) = chain.split_first() else {
            return if self.verifier.client_auth_mandatory() {
                Err(Distrust::Untrusted)
            } else {
                Ok(UNIX_EPOCH + NEVER)
            };
        };
        if !self.verifier.offer_client_auth() {
            return Err(Distrust::Untrusted);
        }
        let time = UnixTime::since_unix_epoch(now.duration_since(UNIX_EPOCH).unwrap_or_default());
        self.verifier.verify_client_cert(leaf, others, time).map_err(|error| match error {
            Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => Distrust::Expired,
            Error::InvalidCertificate(CertificateError::Revoked) => Distrust::Revoked,
            _ => Distrust::Untrusted,
        })?;
        chain.iter().filter_map(end_of).filter(|end| *end > now).min().ok_or(Distrust::Expired)
    }
}

/// When a chain that a handshake has accepted should be verified again. It checks no signature, so a certificate
/// that the path does not use counts too, and the time may be past. `None` for no certificate.
pub fn valid_until(chain: &[CertificateDer]) -> Option<SystemTime> {
    chain.iter().filter_map(end_of).min()
}

/// notAfter is the last second that is valid.
fn end_of(certificate: &CertificateDer) -> Option<SystemTime> {
    Some(expiry_of(certificate)? + Duration::from_secs(1))
}
