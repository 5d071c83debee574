//! TLS between clients and kafgate.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use rustls::server::{NoClientAuth, NoServerSessionStorage};

use super::certificate::Certificate;
use super::clients::{ClientTrust, Distrust, NEVER};
use super::error::TlsFileError;
use super::identity::KeyPair;
use super::provider::PROVIDER;
use super::snapshot::{Snapshot, Sources};
use super::watch::{Build, Built, Watched};
use crate::config::{ClientAuth, Identity, ServerTls};

pub struct ServerContext(Watched<ServerTls>);

impl ServerContext {
    /// An expired certificate loads, so that one cluster's lapse does not stop the others from starting.
    pub fn load(settings: &ServerTls) -> Result<Self, TlsFileError> {
        Watched::load(settings.clone()).map(Self)
    }

    /// For one handshake. Ask again for the next, as a reload replaces it.
    pub fn config(&self) -> Arc<ServerConfig> {
        self.0.current().config.handshakes.clone()
    }

    /// Changes when, and only when, something changes that decides about client certificates.
    pub fn trust_id(&self) -> u64 {
        self.0.current().config.trust.as_ref().map_or(0, |trust| trust.id)
    }

    /// Verifies an open session's chain under today's files, and says when it stops being valid. That is always after
    /// `now`. An empty chain is good for ever, unless certificates are required.
    pub fn verify_client(&self, chain: &[CertificateDer], now: SystemTime) -> Result<SystemTime, Distrust> {
        match &self.0.current().config.trust {
            Some(trust) => trust.verify_again(chain, now),
            None if chain.is_empty() => Ok(SystemTime::UNIX_EPOCH + NEVER),
            None => Err(Distrust::Untrusted),
        }
    }

    /// When the first CA's revocation list is due to be replaced. It stays in force after that.
    pub fn crl_expires_at(&self) -> Option<SystemTime> {
        self.0.current().config.trust.as_ref()?.crl_expires_at()
    }

    /// Blocks. `None` if nothing changed. Files that cannot be used are reported once, and the old ones stay in use.
    /// Clients dial `hosts`.
    pub fn reload_if_changed(&self, hosts: &BTreeSet<String>) -> Option<Result<(), TlsFileError>> {
        self.0.reload_if_changed(hosts)
    }

    pub fn has_refused_files(&self) -> bool {
        self.0.has_refused_files()
    }

    /// Fails if clients that dial `hosts` would be worse off than with `old`.
    pub fn check_replaces(&self, old: &Self, hosts: &BTreeSet<String>) -> Result<(), TlsFileError> {
        self.0.check_replacement(&old.0.current(), &self.0.current(), hosts)
    }

    /// When the certificate, or an intermediate one before it, expires.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.current().expires_at()
    }

    pub fn valid_from(&self) -> Option<SystemTime> {
        self.with_leaf(|leaf| leaf.not_before)
    }

    /// The certificate's DNS names, or else its CN, and its IP addresses.
    pub fn hosts(&self) -> Vec<String> {
        self.with_leaf(|leaf| leaf.hosts.listed()).unwrap_or_default()
    }

    /// Whether a client that dials `host`, a name or an IP address, accepts the certificate.
    pub fn covers(&self, host: &str) -> bool {
        self.with_leaf(|leaf| leaf.covers(host)).unwrap_or(false)
    }

    fn with_leaf<T>(&self, read: impl FnOnce(&Certificate) -> T) -> Option<T> {
        self.0.current().pair.as_ref().map(|pair| read(pair.leaf()))
    }
}

impl Sources for ServerTls {
    fn identity(&self) -> Option<&Identity> {
        Some(&self.identity)
    }

    fn ca(&self) -> Option<&Path> {
        match &self.client_auth {
            ClientAuth::Off => None,
            ClientAuth::Optional(ca) | ClientAuth::Required(ca) => Some(ca),
        }
    }

    fn crl(&self) -> Option<&Path> {
        self.crl.as_deref()
    }
}

pub(super) struct Serving {
    handshakes: Arc<ServerConfig>,
    /// `None` if clients are asked for no certificate.
    trust: Option<Arc<ClientTrust>>,
}

impl Build for ServerTls {
    type Config = Serving;

    fn build(&self, files: &Snapshot) -> Result<Built<Serving>, TlsFileError> {
        let pair = KeyPair::load(&self.identity, self, files)?.remove(0);
        let trust = ClientTrust::load(self, files)?.map(Arc::new);
        let mut config = ServerConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider has suites for TLS 1.2 and 1.3")
            .with_client_cert_verifier(trust.clone().map_or(Arc::new(NoClientAuth) as _, |trust| trust as _))
            .with_cert_resolver(pair.resolver());
        config.ignore_client_order = true;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Built { config: Serving { handshakes: Arc::new(config), trust }, pair: Some(pair) })
    }
}

impl std::fmt::Debug for ServerContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ServerContext").field("hosts", &self.hosts()).finish_non_exhaustive()
    }
}
