//! Certificates, made without the code under test.

use rcgen::{CertificateParams, Issuer, KeyPair};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

/// A certificate and its P-256 key, both as PEM.
pub struct Leaf {
    pub pem: String,
    pub key: String,
}

impl Leaf {
    /// Self-signed if there is no `issuer`.
    pub fn new(
        hosts: &[impl ToString],
        issuer: Option<&Issuer<KeyPair>>,
        edit: impl FnOnce(&mut CertificateParams),
    ) -> Self {
        let mut params = CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap();
        edit(&mut params);
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
        let certificate = issuer.map_or_else(|| params.self_signed(&key), |issuer| params.signed_by(&key, issuer));
        Self { pem: certificate.unwrap().pem(), key: key.serialize_pem() }
    }

    /// The certificate and the key, for one file.
    pub fn with_key(&self) -> String {
        format!("{}{}", self.pem, self.key)
    }
}

/// Trusts this one certificate.
pub fn roots(pem: &str) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()).unwrap();
    roots
}
