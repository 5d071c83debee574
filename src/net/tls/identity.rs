//! A certificate chain with its key.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};

use super::certificate::Certificate;
use super::contents::{Contents, StoreFormat, store_format};
use super::error::{Fault, Password, TlsFileError};
use super::key::StoredKey;
use super::snapshot::{Snapshot, Sources};
use crate::config::{Identity, Rules};

#[derive(Clone, Debug)]
pub(super) struct KeyPair {
    /// The key's own certificate comes first.
    chain: Vec<Certificate>,
    signer: Arc<CertifiedKey>,
}

impl KeyPair {
    /// At least one pair. Only Java chooses among several, and librdkafka takes the first.
    pub fn load(identity: &Identity, sources: &impl Sources, files: &Snapshot) -> Result<Vec<Self>, TlsFileError> {
        let Identity { cert: cert_file, key: key_file, password } = identity;
        let (rules, store_password) = (sources.rules(), files.password(password.as_ref()));
        let key_password = files.password(sources.key_password().or(password.as_ref()));
        let read = |file: &Path| {
            let bytes = files.bytes(file)?;
            read_store(bytes, &store_password, &key_password, rules).map_err(|fault| fault.of(file))
        };
        let in_cert_file = read(cert_file)?;
        if in_cert_file.certificates.is_empty() {
            return Err(Fault::NoCertificate { holds: in_cert_file.summary() }.of(cert_file));
        }
        // Opening a PKCS#12 file is slow on purpose, so it is done once.
        let apart = (key_file != cert_file).then(|| read(key_file)).transpose()?;
        let in_key_file = apart.as_ref().unwrap_or(&in_cert_file);
        let pair = |key: &StoredKey| {
            let key = key.open(&key_password)?;
            let chain = chain_of(key.as_ref(), in_cert_file.certificates.clone())
                .ok_or_else(|| Fault::KeyMismatch { cert: cert_file.clone() })?;
            // rustls's own check of the pair is passed over, as it refuses X.509 v1.
            let signer = CertifiedKey::new(chain.iter().map(|certificate| certificate.der.clone()).collect(), key);
            Ok(Self { chain, signer: Arc::new(signer) })
        };
        match (&in_key_file.keys[..], rules) {
            ([], _) => Err(Fault::NoKey { holds: in_key_file.summary() }),
            ([key], _) | ([key, ..], Rules::Librdkafka) => pair(key).map(|pair| vec![pair]),
            (several, Rules::Java) => several.iter().map(pair).collect(),
            (several, Rules::Kafgate) => Err(Fault::SeveralKeys(several.len())),
        }
        .map_err(|fault| fault.of(key_file))
    }

    pub fn leaf(&self) -> &Certificate {
        &self.chain[0]
    }

    /// When the first certificate of the chain expires. A root is left out: peers use their own copy of it.
    pub fn expires_at(&self) -> SystemTime {
        let intermediates = self.chain.iter().filter(|certificate| !certificate.is_self_issued());
        intermediates.map(|certificate| certificate.not_after).fold(self.leaf().not_after, SystemTime::min)
    }

    pub fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.signer.clone().into())
    }
}

/// Java shows the first certificate that leads to a CA which the broker names, and otherwise none.
#[derive(Debug)]
pub(super) struct JavaChoice(pub Vec<KeyPair>);

impl ResolvesClientCert for JavaChoice {
    fn resolve(&self, cas: &[&[u8]], schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        let is_wanted = |pair: &&KeyPair| {
            (cas.is_empty() || pair.chain.iter().any(|certificate| cas.contains(&&certificate.issuer[..])))
                && pair.signer.key.choose_scheme(schemes).is_some()
        };
        self.0.iter().find(is_wanted).map(|pair| pair.signer.clone())
    }

    fn has_certs(&self) -> bool {
        true
    }
}

/// kafgate has one password for a key store, so in JKS that is the key's. Java checks the store's as well.
fn read_store(bytes: &[u8], store: &Password, key: &Password, rules: Rules) -> Result<Contents, Fault> {
    let contents = Contents::parse(bytes, store)?;
    if rules == Rules::Java {
        Contents::check_store_password(bytes, store)?;
        // Its keys have just been opened with the store's password.
        if store_format(bytes) == Some(StoreFormat::Pkcs12) && key != store {
            return Err(Fault::WrongJavaPassword { of: "key" });
        }
    }
    Ok(contents)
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
