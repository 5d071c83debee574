//! The certificates, and the one cipher and key exchange on offer, so that every proxy does the same work.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{self, cipher_suite, kx_group};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::support::certificate::{Leaf, roots};
use crate::traffic::load::Setup;

/// As PEM. Proxies and brokers show the same certificate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pki {
    pub ca: String,
    pub cert: String,
    pub key: String,
    client_with_key: String,
}

impl Pki {
    pub const CLIENT_SUBJECT: &str = "CN=bench-client";

    pub fn new(server_names: &[impl ToString]) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "bench-ca");
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let named = |name: &'static str| {
            move |params: &mut CertificateParams| params.distinguished_name.push(DnType::CommonName, name)
        };
        let Leaf { pem: cert, key } = Leaf::new(server_names, Some(&ca), named("bench-server"));
        let client = Leaf::new(&["client.example"], Some(&ca), named(&Self::CLIENT_SUBJECT["CN=".len()..]));
        Ok(Self { ca: ca.pem(), cert, key, client_with_key: client.with_key() })
    }

    /// Verifies as a proxy must. Never resumes.
    pub fn verifying_client(&self, setup: Setup) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(provider(setup))
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_root_certificates(roots(&self.ca));
        let pem = self.client_with_key.as_bytes();
        let (chain, key) = (vec![CertificateDer::from_pem_slice(pem)?], PrivateKeyDer::from_pem_slice(pem)?);
        let mut config =
            if setup.mutual { builder.with_client_auth_cert(chain, key)? } else { builder.with_no_client_auth() };
        config.resumption = rustls::client::Resumption::disabled();
        config.enable_secret_extraction = true;
        Ok(config)
    }

    /// Only compares the certificate. Two signature checks for each session would make the load slower than a proxy.
    pub fn client(&self, setup: Setup) -> Result<Arc<ClientConfig>> {
        let mut config = self.verifying_client(setup)?;
        let expected = SameCertificate(CertificateDer::from_pem_slice(self.cert.as_bytes())?);
        config.dangerous().set_certificate_verifier(Arc::new(expected));
        Ok(config.into())
    }

    /// Sends no tickets, so that no proxy resumes.
    pub fn server(&self, setup: Setup) -> Result<Arc<ServerConfig>> {
        let verifier = match setup.mutual {
            true => WebPkiClientVerifier::builder_with_provider(roots(&self.ca).into(), provider(setup)).build()?,
            false => WebPkiClientVerifier::no_client_auth(),
        };
        let chain = vec![CertificateDer::from_pem_slice(self.cert.as_bytes())?];
        let mut config = ServerConfig::builder_with_provider(provider(setup))
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, PrivateKeyDer::from_pem_slice(self.key.as_bytes())?)?;
        config.send_tls13_tickets = 0;
        config.enable_secret_extraction = true;
        Ok(config.into())
    }
}

/// The Java client's first choices, or the post-quantum exchange alone.
fn provider(setup: Setup) -> Arc<CryptoProvider> {
    Arc::new(CryptoProvider {
        cipher_suites: vec![cipher_suite::TLS13_AES_256_GCM_SHA384],
        kx_groups: vec![if setup.mlkem { kx_group::X25519MLKEM768 } else { kx_group::X25519 }],
        ..aws_lc_rs::default_provider()
    })
}

#[derive(Debug)]
struct SameCertificate(CertificateDer<'static>);

impl ServerCertVerifier for SameCertificate {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        (*shown == self.0).then(ServerCertVerified::assertion).ok_or(CertificateError::UnknownIssuer.into())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("only TLS 1.3 is offered".into()))
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ECDSA_NISTP256_SHA256]
    }
}
