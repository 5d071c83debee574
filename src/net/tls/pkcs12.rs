//! PKCS#12 files. The library opens only whole ones, so a part that is to be opened alone is wrapped as one.

use p12_keystore::Pkcs12Archive;
use pkcs8::ObjectIdentifier;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{self, Decode, Encode, Tag};

use super::der::{explicit, fields, items, tagged};
use super::error::{Fault, Password};

const PKCS7_DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
const SHROUDED_KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");

pub(super) fn open(bytes: &[u8], password: &Password) -> Result<Pkcs12Archive, Fault> {
    use p12_keystore::error::Error::{MacError, Pkcs5Error, UnpadError, X509Error};
    // Many are made with an empty password.
    Pkcs12Archive::from_pkcs12(bytes, password.as_deref().unwrap_or("")).map_err(|error| {
        let wrong = Fault::WrongPassword { what: "a PKCS#12 file", reader: "pkcs12 -legacy" };
        match error {
            MacError(_) | Pkcs5Error(_) | UnpadError => password.clone().err().unwrap_or(wrong),
            X509Error(_) => Fault::BrokenCertificate,
            other => Fault::UnsupportedPkcs12(other.to_string()),
        }
    })
}

/// What Java reads when it has no password: it checks no MAC, and passes over whatever is encrypted.
pub(super) fn open_unencrypted(bytes: &[u8]) -> Option<Pkcs12Archive> {
    let content = *items(*fields(bytes)?.get(1)?, Tag::Sequence)?.get(1)?;
    let mut all = Pkcs12Archive::default();
    for safe in fields(AnyRef::from_der(content.value()).ok()?.value())? {
        if items(safe, Tag::Sequence)?.first()?.decode_as() == Ok(PKCS7_DATA)
            && let Ok(archive) = Pkcs12Archive::from_pkcs12(&holding(safe.to_der().ok()?).ok()?, "")
        {
            all.certs.extend(archive.certs);
        }
    }
    Some(all)
}

/// The smallest PKCS#12 file that holds this encrypted key.
pub(super) fn holding_key(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    holding(list_of(typed(SHROUDED_KEY_BAG, encrypted_key)?)?)
}

fn holding(safe: Vec<u8>) -> der::Result<Vec<u8>> {
    tagged(Tag::Sequence, &[3_u8.to_der()?, list_of(safe)?].concat())
}

fn list_of(item: Vec<u8>) -> der::Result<Vec<u8>> {
    typed(PKCS7_DATA, &tagged(Tag::OctetString, &tagged(Tag::Sequence, &item)?)?)
}

fn typed(kind: ObjectIdentifier, value: &[u8]) -> der::Result<Vec<u8>> {
    tagged(Tag::Sequence, &[kind.to_der()?, tagged(explicit(0), value)?].concat())
}
