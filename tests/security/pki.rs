//! Certificates, and the TLS settings of kafgate's peers, made without the code under test.

use std::sync::{Arc, Mutex};

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, DnType, IsCa, Issuer, KeyPair,
    RevokedCertParams,
};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, ClientConnection, ConfigBuilder, Connection, RootCertStore, ServerConfig, ServerConnection,
    WantsVerifier,
};
use x509_parser::parse_x509_certificate;

use crate::folder::Folder;
use crate::support::Cluster;
pub use crate::support::certificate::Leaf;
use crate::support::certificate::roots;

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

pub fn client_builder(
    versions: &[&'static rustls::SupportedProtocolVersion],
) -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(provider()).with_protocol_versions(versions).unwrap()
}

pub fn chain(pem: &str) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).map(Result::unwrap).collect()
}

pub struct Ca {
    issuer: Issuer<'static, KeyPair>,
    pub pem: String,
    pub key_pem: String,
}

impl Ca {
    pub fn new() -> Self {
        Self::under(None)
    }

    pub fn under(parent: Option<&Ca>) -> Self {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, format!("CA {}", fastrand::u64(..)));
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let certificate = parent.map_or_else(|| params.self_signed(&key), |ca| params.signed_by(&key, &ca.issuer));
        Self { pem: certificate.unwrap().pem(), key_pem: key.serialize_pem(), issuer: Issuer::new(params, key) }
    }

    pub fn issue(&self, hosts: &[impl ToString]) -> Leaf {
        self.issue_with(hosts, |_| {})
    }

    pub fn issue_expired(&self, hosts: &[impl ToString]) -> Leaf {
        self.issue_with(hosts, |params| params.not_after = rcgen::date_time_ymd(2020, 1, 2))
    }

    pub fn issue_with(&self, hosts: &[impl ToString], edit: impl FnOnce(&mut CertificateParams)) -> Leaf {
        Leaf::new(hosts, Some(&self.issuer), |params| {
            params.distinguished_name.push(DnType::CommonName, "kafka.test");
            edit(params);
        })
    }

    /// For the addresses of all the brokers.
    pub fn issue_to_brokers(&self, cluster: &Cluster) -> Leaf {
        self.issue(&cluster.brokers().iter().map(|broker| broker.addr.ip()).collect::<Vec<_>>())
    }

    /// A client that trusts this CA. Like Java's, it resumes sessions when it can.
    pub fn client(&self) -> Arc<ClientConfig> {
        Arc::new(client_builder(rustls::ALL_VERSIONS).with_root_certificates(self.roots()).with_no_client_auth())
    }

    pub fn client_as(&self, leaf: &Leaf) -> Arc<ClientConfig> {
        let builder = client_builder(rustls::ALL_VERSIONS).with_root_certificates(self.roots());
        let pair = leaf.pair(builder.crypto_provider());
        Arc::new(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(pair))))
    }

    /// A revocation list in PEM, due to be replaced at the start of `year`.
    pub fn revoking(&self, revoked: &[&str], year: i32) -> String {
        let entry = |pem: &&str| RevokedCertParams {
            serial_number: parse_x509_certificate(&chain(pem)[0]).unwrap().1.raw_serial().to_vec().into(),
            revocation_time: rcgen::date_time_ymd(2019, 1, 1),
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: rcgen::date_time_ymd(2019, 1, 1),
            next_update: rcgen::date_time_ymd(year, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: revoked.iter().map(entry).collect(),
            key_identifier_method: rcgen::KeyIdMethod::Sha256,
        };
        list.signed_by(&self.issuer).unwrap().pem().unwrap()
    }

    pub fn roots(&self) -> Arc<RootCertStore> {
        Arc::new(roots(&self.pem))
    }
}

impl Leaf {
    /// Self-signed X.509 v1: the default of OpenSSL before 3.2, and a flag since.
    pub fn v1() -> Self {
        let (folder, key) = (Folder::new(), KeyPair::generate().unwrap().serialize_pem());
        folder.write("key", &key);
        let request = "openssl req -new -key key -subj /CN=kafka.test";
        Self { pem: folder.run(&format!("{request} -x509v1 || {request} | openssl x509 -req -signkey key")), key }
    }

    pub fn server(&self) -> Arc<ServerConfig> {
        self.watched_server(None).0
    }

    /// A server that requires a certificate from `clients`, if given, and notes each SNI name.
    pub fn watched_server(&self, clients: Option<&Ca>) -> (Arc<ServerConfig>, Arc<SniLog>) {
        let verifier = match clients {
            Some(ca) => WebPkiClientVerifier::builder_with_provider(ca.roots(), provider()).build().unwrap(),
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().unwrap();
        let builder = builder.with_client_cert_verifier(verifier);
        let pair = self.pair(builder.crypto_provider());
        let log = Arc::new(SniLog { pair: Arc::new(pair), names: Mutex::default() });
        (Arc::new(builder.with_cert_resolver(log.clone())), log)
    }

    pub fn pair(&self, provider: &CryptoProvider) -> CertifiedKey {
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        CertifiedKey::new(chain(&self.pem), provider.key_provider.load_private_key(key).unwrap())
    }
}

#[derive(Debug)]
pub struct SniLog {
    pair: Arc<CertifiedKey>,
    names: Mutex<Vec<String>>,
}

impl SniLog {
    pub fn names(&self) -> Vec<String> {
        self.names.lock().unwrap().clone()
    }
}

impl ResolvesServerCert for SniLog {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.names.lock().unwrap().extend(hello.server_name().map(str::to_owned));
        Some(self.pair.clone())
    }
}

/// A handshake with `kafka.test`, in memory. Returns the client's side, or the first error of either.
pub fn handshake(client: Arc<ClientConfig>, server: Arc<ServerConfig>) -> Result<Connection, rustls::Error> {
    handshake_with("kafka.test", client, server)
}

pub fn handshake_with(
    host: &str,
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
) -> Result<Connection, rustls::Error> {
    let mut client = Connection::from(ClientConnection::new(client, host.to_owned().try_into().unwrap())?);
    let mut server = Connection::from(ServerConnection::new(server)?);
    while client.wants_write() || server.wants_write() {
        deliver(&mut client, &mut server)?;
        deliver(&mut server, &mut client)?;
    }
    assert!(!client.is_handshaking() && !server.is_handshaking());
    Ok(client)
}

fn deliver(from: &mut Connection, to: &mut Connection) -> Result<(), rustls::Error> {
    let mut bytes = Vec::new();
    from.write_tls(&mut bytes).unwrap();
    let mut rest = &bytes[..];
    while !rest.is_empty() {
        to.read_tls(&mut rest).unwrap();
        to.process_new_packets()?;
    }
    Ok(())
}

/// The first bytes that a TLS client sends.
pub fn client_hello(name: &str) -> Vec<u8> {
    let mut client = ClientConnection::new(Ca::new().client(), name.to_owned().try_into().unwrap()).unwrap();
    let mut bytes = Vec::new();
    client.write_tls(&mut bytes).unwrap();
    bytes
}
