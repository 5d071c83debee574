//! From a decoded private key to one that signs.

use std::sync::Arc;

use pkcs8::PrivateKeyInfoRef;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Decode, Encode, Tag, TagNumber};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;

use super::PROVIDER;
use super::certificate::Certificate;
use super::error::Fault;

const RSA: &str = "1.2.840.113549.1.1.1";
const RSA_PSS: &str = "1.2.840.113549.1.1.10";
const DSA: &str = "1.2.840.10040.4.1";
const EC: &str = "1.2.840.10045.2.1";

pub(super) fn signing_key(key: &PrivateKeyDer, certificates: &[Certificate]) -> Result<Arc<dyn SigningKey>, Fault> {
    let completed = certificates.iter().filter_map(|certificate| with_public_point(key, &certificate.public_key));
    std::iter::once(key.clone_key())
        .chain(completed)
        .find_map(|key| PROVIDER.key_provider.load_private_key(key).ok())
        .ok_or_else(|| Fault::UnsupportedKey(describe(key)))
}

/// Java stores an EC key without its public point, which ring requires. The certificate has the point, and ring
/// checks that the two belong together.
fn with_public_point(key: &PrivateKeyDer, point: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let sec1 = match key {
        PrivateKeyDer::Sec1(_) => key.secret_der(),
        _ => PrivateKeyInfoRef::from_der(key.secret_der()).ok()?.private_key.as_bytes(),
    };
    let [version, scalar, ..] = Vec::<AnyRef>::from_der(sec1).ok()?[..] else { return None };
    let bits = AnyRef::new(Tag::BitString, &[&[0], point].concat()).ok()?.to_der().ok()?;
    let public_key = AnyRef::new(Tag::ContextSpecific { constructed: true, number: TagNumber(1) }, &bits).ok()?;
    Some(PrivateKeyDer::Sec1(vec![version, scalar, public_key].to_der().ok()?.into()))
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
