//! Weak keys and digests. Java still takes SHA-1 and RSA of 1024 bits from a private CA; OpenSSL and kafgate do not.

use ring::signature::{self, RsaParameters, UnparsedPublicKey};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};

use super::certificate::Certificate;
use super::flaw::Flaw;
use super::provider::PROVIDER;
use crate::config::Rules;

const SHORTEST_RSA: usize = 2048;
const SHORTEST_RSA_OF_JAVA: usize = 1024;

const RSA_PKCS1_SHA1: AlgorithmIdentifier =
    AlgorithmIdentifier::from_slice(&[6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1, 5, 5, 0]);

static ONLY_JAVA: [OldRsa; 3] = [
    OldRsa(RSA_PKCS1_SHA1, &signature::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY),
    OldRsa(alg_id::RSA_PKCS1_SHA256, &signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY),
    OldRsa(alg_id::RSA_PKCS1_SHA512, &signature::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY),
];

/// What a certificate may be signed with. webpki uses the first that fits.
pub(super) fn algorithms(rules: Rules) -> impl Iterator<Item = &'static dyn SignatureVerificationAlgorithm> {
    let old = ONLY_JAVA.iter().filter(move |_| rules == Rules::Java).map(|algorithm| algorithm as _);
    old.chain(PROVIDER.signature_verification_algorithms.all.iter().copied())
}

/// No handshake under a short key can be verified here, even where Java would accept the key.
pub(super) fn short_key(certificate: &Certificate, rules: Rules) -> Option<Flaw> {
    let bits = certificate.rsa_bits.filter(|bits| *bits < SHORTEST_RSA)?;
    Some(if rules == Rules::Java && bits >= SHORTEST_RSA_OF_JAVA { Flaw::Unverifiable } else { Flaw::WeakKey(bits) })
}

/// Names the digest of a signature that [`algorithms`] lacks, if that is because it is weak.
pub(super) fn weak_digest(certificate: &Certificate, rules: Rules) -> Option<Flaw> {
    match certificate.signed_with.as_str() {
        "1.2.840.113549.1.1.4" => Some(Flaw::WeakDigest("MD5")),
        "1.2.840.113549.1.1.5" | "1.2.840.10045.4.1" | "1.2.840.10040.4.3" if rules != Rules::Java => {
            Some(Flaw::WeakDigest("SHA-1"))
        }
        _ => None,
    }
}

#[derive(Debug)]
struct OldRsa(AlgorithmIdentifier, &'static RsaParameters);

impl SignatureVerificationAlgorithm for OldRsa {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        UnparsedPublicKey::new(self.1, key).verify(message, signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::RSA_ENCRYPTION
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0
    }
}
