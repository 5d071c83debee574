//! From a key as a file has it to one that signs.

use std::sync::Arc;

use p12_keystore::Pkcs12Archive;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{self, Decode, Encode, Tag, TagNumber};
use pkcs8::{AlgorithmIdentifierRef, EncryptedPrivateKeyInfoRef, ObjectIdentifier, PrivateKeyInfoRef, pkcs5};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;

use super::PROVIDER;
use super::certificate::Certificate;
use super::error::Fault;

const RSA: &str = "1.2.840.113549.1.1.1";
const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const DSA: &str = "1.2.840.10040.4.1";
const EC: &str = "1.2.840.10045.2.1";

const PKCS7_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
const PKCS12_SCHEMES: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.1");
const SHROUDED_KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");

/// The password that the settings give, or why there is none. Only an encrypted file asks for it.
pub(super) type Password = Result<String, Fault>;

/// Opened only when needed: a file that is read for its certificates may hold a key that cannot be.
pub(super) enum StoredKey {
    Clear(PrivateKeyDer<'static>),
    Encrypted { der: Vec<u8>, form: &'static str },
    Unusable(Fault),
}

impl StoredKey {
    pub fn clear(der: Vec<u8>) -> Self {
        PrivateKeyDer::try_from(der).map_or(Self::Unusable(Fault::UnsupportedKey("a damaged key")), Self::Clear)
    }

    pub fn open(&self, password: &Password, certificates: &[Certificate]) -> Result<Arc<dyn SigningKey>, Fault> {
        let key = match self {
            Self::Clear(key) => key.clone_key(),
            Self::Encrypted { der, form } => PrivateKeyDer::Pkcs8(decrypt(der, &password.clone()?, form)?.into()),
            Self::Unusable(fault) => return Err(fault.clone()),
        };
        let completed = certificates.iter().filter_map(|certificate| with_public_point(&key, &certificate.public_key));
        std::iter::once(key.clone_key())
            .chain(completed)
            .find_map(|key| PROVIDER.key_provider.load_private_key(key).ok())
            .ok_or_else(|| Fault::UnsupportedKey(describe(&key)))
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
    let archive = in_pkcs12(der).map_err(|_| Fault::UnknownFormat)?;
    match Pkcs12Archive::from_pkcs12(&archive, password) {
        Ok(archive) => archive.keys.first().map(|bag| bag.key.as_der().to_vec()).ok_or(wrong),
        Err(UnsupportedEncryptionScheme | Pkcs5Error(_)) => Err(obsolete),
        Err(_) => Err(wrong),
    }
}

fn scheme_of(encrypted_key: &[u8]) -> Option<ObjectIdentifier> {
    let algorithm: AlgorithmIdentifierRef = Vec::<AnyRef>::from_der(encrypted_key).ok()?.first()?.decode_as().ok()?;
    Some(algorithm.oid)
}

/// The smallest PKCS#12 file that holds this encrypted key.
fn in_pkcs12(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    let typed = |kind: ObjectIdentifier, value: &[u8]| {
        tagged(Tag::Sequence, &[kind.to_der()?, tagged(explicit(0), value)?].concat())
    };
    let list_of = |item: Vec<u8>| typed(PKCS7_DATA, &tagged(Tag::OctetString, &tagged(Tag::Sequence, &item)?)?);
    let safes = list_of(list_of(typed(SHROUDED_KEY_BAG, encrypted_key)?)?)?;
    tagged(Tag::Sequence, &[3_u8.to_der()?, safes].concat())
}

/// Java stores an EC key without its public point, which ring requires. The certificate has the point, and ring
/// checks that the two belong together.
fn with_public_point(key: &PrivateKeyDer, point: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let sec1 = match key {
        PrivateKeyDer::Sec1(_) => key.secret_der(),
        _ => PrivateKeyInfoRef::from_der(key.secret_der()).ok()?.private_key.as_bytes(),
    };
    let [version, scalar, ..] = Vec::<AnyRef>::from_der(sec1).ok()?[..] else { return None };
    let public_key = tagged(explicit(1), &tagged(Tag::BitString, &[&[0], point].concat()).ok()?).ok()?;
    let fields = [version.to_der().ok()?, scalar.to_der().ok()?, public_key];
    Some(PrivateKeyDer::Sec1(tagged(Tag::Sequence, &fields.concat()).ok()?.into()))
}

fn tagged(tag: Tag, value: &[u8]) -> der::Result<Vec<u8>> {
    AnyRef::new(tag, value)?.to_der()
}

fn explicit(number: u32) -> Tag {
    Tag::ContextSpecific { constructed: true, number: TagNumber(number) }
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
        EC => "an EC key on another curve, or of another certificate",
        _ => "a key of an unknown kind",
    }
}
