//! TLS between kafgate and brokers.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use rustls::ClientConfig;
use rustls::client::Resumption;

use super::PROVIDER;
use super::error::TlsFileError;
use super::identity::{KeyPair, roots_in, system_roots};
use super::watch::{Built, Recipe, Snapshot, Watched};
use crate::config::{Identity, Secret, UpstreamTls};

pub struct ClientContext(Watched<Settings>);

struct Settings {
    tls: UpstreamTls,
    ca_password: Option<Secret>,
}

impl ClientContext {
    /// A `ca` in PKCS#12 is opened with the key's password.
    pub fn load(settings: &UpstreamTls) -> Result<Self, TlsFileError> {
        let password = settings.identity.as_ref().and_then(|identity| identity.password.clone());
        Self::load_with_ca_password(settings, password)
    }

    /// For a Java client's PKCS#12 trust store, which has a password of its own.
    pub fn load_with_ca_password(settings: &UpstreamTls, ca_password: Option<Secret>) -> Result<Self, TlsFileError> {
        Watched::load(Settings { tls: settings.clone(), ca_password }).map(Self)
    }

    /// For one handshake. Ask again for the next, as a reload replaces it.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.current().config.clone()
    }

    /// Blocks. `None` if nothing changed. Files that cannot be used are reported once, and the old ones stay in use.
    pub fn reload_if_changed(&self) -> Option<Result<(), TlsFileError>> {
        self.0.reload_if_changed()
    }

    /// When kafgate's client certificate expires, if it has one.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.current().expires_at()
    }
}

impl Recipe for Settings {
    type Config = ClientConfig;

    fn identity(&self) -> Option<&Identity> {
        self.tls.identity.as_ref()
    }

    fn ca(&self) -> Option<&Path> {
        self.tls.ca.as_deref()
    }

    fn ca_password(&self) -> Option<&Secret> {
        self.ca_password.as_ref()
    }

    fn build(&self, files: &Snapshot) -> Result<Built<ClientConfig>, TlsFileError> {
        let roots = match self.ca() {
            Some(ca) => roots_in(ca, files, &files.password(self.ca_password()))?,
            None => system_roots()?,
        };
        let pair = self.identity().map(|identity| KeyPair::load(identity, files)).transpose()?;
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider has suites for TLS 1.2 and 1.3")
            .with_root_certificates(roots);
        let mut config = match &pair {
            Some(pair) => builder.with_client_cert_resolver(pair.resolver()),
            None => builder.with_no_client_auth(),
        };
        config.resumption = Resumption::disabled();
        Ok(Built { config: Arc::new(config), pair })
    }
}

impl std::fmt::Debug for ClientContext {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClientContext").finish_non_exhaustive()
    }
}
