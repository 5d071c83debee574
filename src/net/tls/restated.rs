//! Certificates in the form that webpki reads.
//!
//! webpki builds and verifies every path, but it turns away on sight some certificates that Kafka's clients accept.
//! So it is given each one restated:
//!
//! - as version 3, since version 1 is the same without extensions;
//! - without certificatePolicies, which binds nobody who asks for no policy, and which some CAs mark critical;
//! - if it is the peer's own, without basicConstraints, so that it may say CA:TRUE and yet can issue nothing;
//! - with a CN that stands for a host among its DNS names, so that name constraints apply to that.
//!
//! The issuer signed the original. [`AsSigned`] has webpki verify that signature, over the original's bytes.

use pkcs8::ObjectIdentifier;
use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Encode, Tag, TagNumber, Tagged};
use rustls::pki_types::{AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm};

use super::der::{explicit, fields, items, tagged};

const SUBJECT_ALT_NAME: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.17");
const BASIC_CONSTRAINTS: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.19");
const CERTIFICATE_POLICIES: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.5.29.32");
const VERSION_3: [u8; 5] = [0xa0, 3, 2, 1, 2];
const DNS_NAME: Tag = Tag::ContextSpecific { constructed: false, number: TagNumber(2) };
/// The serial number, algorithm, issuer, validity, subject and key.
const FIXED_FIELDS: usize = 6;

#[derive(Debug)]
pub(super) struct Restated {
    pub der: CertificateDer<'static>,
    /// The tbsCertificate of `der`, and that of the original.
    body: Vec<u8>,
    signed_body: Vec<u8>,
}

impl Restated {
    pub fn leaf(der: &[u8], more_dns_names: &[&str]) -> Option<Self> {
        Self::new(der, &[CERTIFICATE_POLICIES, BASIC_CONSTRAINTS], more_dns_names)
    }

    pub fn issuer(der: &[u8]) -> Option<Self> {
        Self::new(der, &[CERTIFICATE_POLICIES], &[])
    }

    fn new(der: &[u8], left_out: &[ObjectIdentifier], more_dns_names: &[&str]) -> Option<Self> {
        let [signed_body, algorithm, signature] = fields(der)?[..] else { return None };
        let parts = items(signed_body, Tag::Sequence)?;
        let has_version = parts.first()?.tag() == explicit(0);
        let (fixed, optional) = parts[has_version.into()..].split_at_checked(FIXED_FIELDS)?;
        let extensions = match optional {
            [] => Vec::new(),
            [.., last] if last.tag() == explicit(3) => fields(last.value())?,
            _ => return None,
        };
        let extensions = tagged(explicit(3), &restate(&extensions, left_out, more_dns_names)?).ok()?;
        let body = sequence(&[VERSION_3.to_vec(), joined(fixed)?, extensions])?;
        let der = sequence(&[body.clone(), joined(&[algorithm, signature])?])?.into();
        Some(Self { der, body, signed_body: signed_body.to_der().ok()? })
    }
}

fn restate(extensions: &[AnyRef], left_out: &[ObjectIdentifier], more_dns_names: &[&str]) -> Option<Vec<u8>> {
    let (mut kept, mut names) = (Vec::new(), Vec::new());
    for extension in extensions {
        let parts = items(*extension, Tag::Sequence)?;
        // An OID that the library cannot hold is none of these.
        match parts.first()?.decode_as() {
            Ok(SUBJECT_ALT_NAME) => names.push(joined(&fields(parts.last()?.value())?)?),
            Ok(id) if left_out.contains(&id) => {}
            _ => kept.push(extension.to_der().ok()?),
        }
    }
    for name in more_dns_names {
        names.push(tagged(DNS_NAME, name.as_bytes()).ok()?);
    }
    if !names.is_empty() {
        kept.push(sequence(&[SUBJECT_ALT_NAME.to_der().ok()?, tagged(Tag::OctetString, &sequence(&names)?).ok()?])?);
    }
    sequence(&kept)
}

fn sequence(parts: &[Vec<u8>]) -> Option<Vec<u8>> {
    tagged(Tag::Sequence, &parts.concat()).ok()
}

fn joined(parts: &[AnyRef]) -> Option<Vec<u8>> {
    Some(parts.iter().map(Encode::to_der).collect::<Result<Vec<_>, _>>().ok()?.concat())
}

/// An algorithm that, asked about a restated certificate, verifies the one that it was made from.
#[derive(Debug)]
pub(super) struct AsSigned<'a> {
    pub algorithm: &'static dyn SignatureVerificationAlgorithm,
    pub certificates: &'a [&'a Restated],
}

impl SignatureVerificationAlgorithm for AsSigned<'_> {
    fn verify_signature(&self, key: &[u8], body: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        // An altered copy can be restated like a real certificate, and must not pass on that one's signature.
        let originals = self.certificates.iter().filter(|restated| restated.body == body);
        let verified = originals.map(|original| self.algorithm.verify_signature(key, &original.signed_body, signature));
        verified.reduce(Result::and).unwrap_or(Err(InvalidSignature))
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

    use super::*;

    #[test]
    fn an_altered_copy_does_not_pass_on_the_signature_of_the_real_certificate() {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        let signed_with = |most| {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(most));
            params.self_signed(&key).unwrap().der().to_vec()
        };
        let (der, other) = (signed_with(0), signed_with(1));
        let [real, copy] = [&der, &other].map(|der| Restated::leaf(der, &[]).unwrap());
        let signature = fields(&der).unwrap()[2].value()[1..].to_vec();
        let verifies = |certificates| {
            let algorithm = AsSigned { algorithm: webpki::aws_lc_rs::ECDSA_P384_SHA384, certificates };
            algorithm.verify_signature(key.public_key_raw(), &real.body, &signature).is_ok()
        };
        let (alone, both) = ([&real], [&real, &copy]);
        assert_eq!(real.body, copy.body);
        assert_eq!([verifies(&alone), verifies(&both)], [true, false]);
    }
}
