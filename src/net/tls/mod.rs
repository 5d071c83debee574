//! Certificates, keys and rustls settings of both legs.
//!
//! Neither leg resumes TLS sessions. Kafka connections are long, so it would save little, and a full handshake is
//! what checks a certificate against today's CA file, today's date and this cluster's settings.

mod certificate;
mod client;
mod clients;
mod contents;
mod error;
mod explain;
mod identity;
mod key;
mod lenient;
mod records;
mod server;
mod snapshot;
mod stream;
mod subject;
mod watch;

use std::sync::{Arc, LazyLock};

use rustls::crypto::{CryptoProvider, ring};

pub use certificate::expiry_of;
pub use client::ClientContext;
pub use clients::{Distrust, valid_until};
pub use error::TlsFileError;
pub use explain::{Leg, explain, not_tls, presented_hosts};
pub use server::ServerContext;
pub use stream::TlsStream;
pub use subject::certified;

/// AES-128-GCM goes first: it has 10 rounds to AES-256's 14, and records are nearly all of the work.
static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    use ring::cipher_suite::*;
    let cipher_suites = vec![
        TLS13_AES_128_GCM_SHA256,
        TLS13_AES_256_GCM_SHA384,
        TLS13_CHACHA20_POLY1305_SHA256,
        TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,
        TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
        TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384,
        TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
        TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256,
        TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
    ];
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but encrypts with the least CPU")]
    let defaults = ring::default_provider();
    // The first group is the one whose key share each dial computes, and P-384 costs ten times X25519.
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1, ring::kx_group::SECP384R1];
    Arc::new(CryptoProvider { cipher_suites, kx_groups, ..defaults })
});
