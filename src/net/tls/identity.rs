//! A certificate chain with its key, and the CAs that a peer's chain must lead to.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::RootCertStore;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};

use super::certificate::Certificate;
use super::contents::Contents;
use super::error::{Fault, TlsFileError};
use super::key::Password;
use super::snapshot::Snapshot;
use crate::config::Identity;

pub(super) struct KeyPair {
    /// The key's own certificate comes first.
    chain: Vec<Certificate>,
    key: Arc<dyn SigningKey>,
}

impl KeyPair {
    pub fn load(identity: &Identity, files: &Snapshot) -> Result<Self, TlsFileError> {
        let Identity { cert: cert_file, key: key_file, password } = identity;
        let password = files.password(password.as_ref());
        let in_cert_file = read(cert_file, files, &password)?;
        if in_cert_file.certificates.is_empty() {
            return Err(Fault::NoCertificate { holds: in_cert_file.summary() }.of(cert_file));
        }
        // Opening a PKCS#12 file is slow on purpose, so it is done once.
        let apart = (key_file != cert_file).then(|| read(key_file, files, &password)).transpose()?;
        let in_key_file = apart.as_ref().unwrap_or(&in_cert_file);
        let key = match &in_key_file.keys[..] {
            [] => Err(Fault::NoKey { holds: in_key_file.summary() }),
            [key] => key.open(&password, &in_cert_file.certificates),
            several => Err(Fault::SeveralKeys(several.len())),
        }
        .map_err(|fault| fault.of(key_file))?;
        let chain = chain_of(key.as_ref(), in_cert_file.certificates)
            .ok_or_else(|| Fault::KeyMismatch { cert: cert_file.clone() }.of(key_file))?;
        Ok(Self { chain, key })
    }

    pub fn leaf(&self) -> &Certificate {
        &self.chain[0]
    }

    /// When the first certificate of the chain expires. A root is left out: peers use their own copy of it.
    pub fn expires_at(&self) -> SystemTime {
        let intermediates = self.chain.iter().filter(|certificate| certificate.subject != certificate.issuer);
        intermediates.map(|certificate| certificate.not_after).fold(self.leaf().not_after, SystemTime::min)
    }

    /// rustls's own check of the pair is passed over, as it refuses X.509 v1, which brokers accept from a client.
    pub fn resolver(&self) -> Arc<SingleCertAndKey> {
        let chain = self.chain.iter().map(|certificate| certificate.der.clone()).collect();
        Arc::new(CertifiedKey::new(chain, self.key.clone()).into())
    }
}

/// The key's certificate and then its issuers. Key stores and concatenated files have them in any order.
fn chain_of(key: &dyn SigningKey, mut others: Vec<Certificate>) -> Option<Vec<Certificate>> {
    let key_info = key.public_key()?;
    let leaf = others.iter().position(|certificate| certificate.key_info == key_info.as_ref())?;
    let mut chain = vec![others.remove(leaf)];
    let mut next = 0;
    while let Some(issuer) = chain.get(next).map(|certificate| certificate.issuer.clone()) {
        for certificate in others.extract_if(.., |certificate| certificate.subject == issuer) {
            if chain.iter().all(|known| known.der != certificate.der) {
                chain.push(certificate);
            }
        }
        next += 1;
    }
    Some(chain)
}

pub(super) fn roots_in(file: &Path, files: &Snapshot, password: &Password) -> Result<RootCertStore, TlsFileError> {
    let contents = Contents::parse(files.bytes(file)?, password).map_err(|fault| match fault {
        Fault::NoPassword | Fault::WrongPassword { .. } => Fault::LockedTrustStore.of(file),
        other => other.of(file),
    })?;
    if contents.certificates.is_empty() {
        return Err(Fault::NoCertificate { holds: contents.summary() }.of(file));
    }
    let mut roots = RootCertStore::empty();
    for certificate in contents.certificates {
        roots.add(certificate.der).map_err(|_| Fault::BrokenCertificate.of(file))?;
    }
    Ok(roots)
}

pub(super) fn system_roots() -> Result<RootCertStore, TlsFileError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() { Err(Fault::NoSystemRoots.of(Path::new("the system's trust store"))) } else { Ok(roots) }
}

fn read(file: &Path, files: &Snapshot, password: &Password) -> Result<Contents, TlsFileError> {
    Contents::parse(files.bytes(file)?, password).map_err(|fault| fault.of(file))
}
