//! The algorithms of both legs. Records are encrypted by whichever library is faster on this processor. AWS-LC also
//! verifies signatures, and adds ML-KEM and P-521.

use std::sync::{Arc, LazyLock};

use aws_lc_rs::agreement::{self, ECDH_P521, PrivateKey, PublicKey, UnparsedPublicKey};
use rustls::crypto::{self, ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup, ring};
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::SigningKey;
use rustls::{Error, NamedGroup, PeerMisbehaved};

/// AES-128-GCM goes first: it has 10 rounds to AES-256's 14, and records are nearly all of the work.
macro_rules! suites_of {
    ($library:ident) => {{
        use crypto::$library::cipher_suite::*;
        vec![
            TLS13_AES_128_GCM_SHA256,
            TLS13_AES_256_GCM_SHA384,
            TLS13_CHACHA20_POLY1305_SHA256,
            TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
            TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
            TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
            TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
            TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
            TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
        ]
    }};
}

pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    let cipher_suites = if has_wide_aes() { suites_of!(aws_lc_rs) } else { suites_of!(ring) };
    #[allow(deprecated, reason = "the groups that ring lacks are added")]
    let defaults = ring::default_provider();
    // Each dial computes a key share for the first group. That one includes a share for X25519, which most brokers take.
    let kx_groups = vec![
        crypto::aws_lc_rs::kx_group::X25519MLKEM768,
        crypto::aws_lc_rs::kx_group::X25519,
        ring::kx_group::SECP256R1,
        ring::kx_group::SECP384R1,
        &P521,
    ];
    let signature_verification_algorithms = crypto::aws_lc_rs::default_provider().signature_verification_algorithms;
    Arc::new(CryptoProvider { cipher_suites, kx_groups, signature_verification_algorithms, ..defaults })
});

/// AWS-LC's AES-GCM uses VAES only with AVX-512, and is slower than ring's without it.
fn has_wide_aes() -> bool {
    cfg_select! {
        target_arch = "x86_64" => { is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("vaes") }
        _ => { false }
    }
}

/// AWS-LC has the keys that ring lacks: P-521, RSA above 4096 bits, and EC keys without their public point, as Java
/// stores them. It goes second because its first signature waits for entropy to be gathered.
pub(super) fn signing_key(key: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    ring::sign::any_supported_type(key).or_else(|_| crypto::aws_lc_rs::sign::any_supported_type(key)).ok()
}

/// rustls has no such group. In TLS 1.2 a peer uses a P-521 certificate only if the group is offered.
#[derive(Debug)]
struct P521;

impl SupportedKxGroup for P521 {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, Error> {
        let private = PrivateKey::generate(&ECDH_P521).map_err(|_| Error::FailedToGetRandomBytes)?;
        let public = private.compute_public_key().map_err(|_| Error::FailedToGetRandomBytes)?;
        Ok(Box::new(P521Exchange { private, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

struct P521Exchange {
    private: PrivateKey,
    public: PublicKey,
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, Error> {
        /// The library reads other forms of a point too, which TLS forbids.
        const UNCOMPRESSED: u8 = 4;
        let invalid = Error::from(PeerMisbehaved::InvalidKeyShare);
        if peer.first() != Some(&UNCOMPRESSED) {
            return Err(invalid);
        }
        agreement::agree(&self.private, UnparsedPublicKey::new(&ECDH_P521, peer), invalid, |secret| Ok(secret.into()))
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_ref()
    }

    fn group(&self) -> NamedGroup {
        P521.name()
    }
}
