//! From a key as a file has it to one that signs.

use std::sync::Arc;

use p12_keystore::Pkcs12Archive;
use pkcs8::der::Decode;
use pkcs8::{AlgorithmIdentifierRef, EncryptedPrivateKeyInfoRef, ObjectIdentifier, PrivateKeyInfoRef, pkcs5};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;

use super::der::fields;
use super::error::{Fault, Password};
use super::provider::signing_key;
use super::{jks, pkcs12};

const RSA: &str = "1.2.840.113549.1.1.1";
const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const DSA: &str = "1.2.840.10040.4.1";
const EC: &str = "1.2.840.10045.2.1";

const PKCS12_SCHEMES: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.1");

/// Opened only when needed: a file that is read for its certificates may hold a key that cannot be.
pub(super) enum StoredKey {
    Clear(PrivateKeyDer<'static>),
    Encrypted { der: Vec<u8>, form: &'static str },
    InJavaStore(Vec<u8>),
    Unusable(Fault),
}

impl StoredKey {
    pub fn clear(der: Vec<u8>) -> Self {
        PrivateKeyDer::try_from(der).map_or(Self::Unusable(Fault::UnsupportedKey("a damaged key")), Self::Clear)
    }

    pub fn open(&self, password: &Password) -> Result<Arc<dyn SigningKey>, Fault> {
        let key = match self {
            Self::Clear(key) => key.clone_key(),
            Self::Encrypted { der, form } => PrivateKeyDer::Pkcs8(decrypt(der, &password.clone()?, form)?.into()),
            Self::InJavaStore(der) => {
                let clear = jks::decrypt(der, &password.clone()?).ok_or(Fault::WrongJavaPassword { of: "key" })?;
                PrivateKeyDer::Pkcs8(clear.into())
            }
            Self::Unusable(fault) => return Err(fault.clone()),
        };
        signing_key(&key).ok_or_else(|| Fault::UnsupportedKey(describe(&key)))
    }
}

fn decrypt(der: &[u8], password: &str, form: &'static str) -> Result<Vec<u8>, Fault> {
    use p12_keystore::error::Error::{Pkcs5Error, UnsupportedEncryptionScheme};
    use pkcs5::Error::{NoPbes1CryptSupport, UnsupportedAlgorithm};
    let obsolete = Fault::ObsoleteCipher { form };
    let wrong = Fault::WrongPassword { what: "an encrypted PKCS#8 key", reader: "pkey" };
    if let Ok(encrypted) = EncryptedPrivateKeyInfoRef::from_der(der) {
        return match encrypted.decrypt(password) {
            Ok(clear) => Ok(clear.as_bytes().to_vec()),
            Err(pkcs8::Error::EncryptedPrivateKey(NoPbes1CryptSupport | UnsupportedAlgorithm { .. })) => Err(obsolete),
            Err(_) => Err(wrong),
        };
    }
    // PBE-SHA1-3DES, which older Java needs for a key in PEM, is one of PKCS#12's schemes. Only that library has it.
    if scheme_of(der).and_then(|scheme| scheme.parent()) != Some(PKCS12_SCHEMES) {
        return Err(obsolete);
    }
    let archive = pkcs12::holding_key(der).map_err(|_| Fault::UnknownFormat)?;
    match Pkcs12Archive::from_pkcs12(&archive, password) {
        Ok(archive) => archive.keys.first().map(|bag| bag.key.as_der().to_vec()).ok_or(wrong),
        Err(UnsupportedEncryptionScheme | Pkcs5Error(_)) => Err(obsolete),
        Err(_) => Err(wrong),
    }
}

fn scheme_of(encrypted_key: &[u8]) -> Option<ObjectIdentifier> {
    let algorithm: AlgorithmIdentifierRef = fields(encrypted_key)?.first()?.decode_as().ok()?;
    Some(algorithm.oid)
}

fn describe(key: &PrivateKeyDer) -> &'static str {
    let algorithm = match key {
        PrivateKeyDer::Pkcs1(_) => RSA.to_owned(),
        PrivateKeyDer::Sec1(_) => EC.to_owned(),
        _ => PrivateKeyInfoRef::from_der(key.secret_der()).map(|key| key.algorithm.oid.to_string()).unwrap_or_default(),
    };
    match algorithm.as_str() {
        RSA => "an RSA key that is too short, too long or damaged",
        RSA_PSS => "a key restricted to RSA-PSS",
        DSA => "a DSA key",
        EC => "an EC key that is damaged or on another curve",
        _ => "a key of an unknown kind",
    }
}
