//! TLS between kafgate and brokers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustls::ClientConfig;
use rustls::client::Resumption;

use super::brokers::BrokerTrust;
use super::error::TlsFileError;
use super::identity::{JavaChoice, KeyPair};
use super::provider::PROVIDER;
use super::snapshot::{Snapshot, Sources};
use super::watch::{Build, Built, Watched};
use crate::config::{Identity, Rules, Secret, UpstreamTls};

pub struct ClientContext(Watched<UpstreamTls>);

impl ClientContext {
    pub fn load(settings: &UpstreamTls) -> Result<Self, TlsFileError> {
        Watched::load(settings.clone()).map(Self)
    }

    /// For one handshake. Ask again for the next, as a reload replaces it.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.current().config.clone()
    }

    /// Blocks. `None` if nothing changed. Files that cannot be used are reported once, and the old ones stay in use.
    pub fn reload_if_changed(&self) -> Option<Result<(), TlsFileError>> {
        self.0.reload_if_changed(&BTreeSet::new())
    }

    pub fn has_refused_files(&self) -> bool {
        self.0.has_refused_files()
    }

    /// When kafgate's client certificate expires, if it has one.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.current().expires_at()
    }
}

impl Sources for UpstreamTls {
    fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()
    }

    fn ca(&self) -> Option<&Path> {
        self.ca.as_deref()
    }

    fn ca_password(&self) -> Option<&Secret> {
        self.ca_password.as_ref()
    }

    fn key_password(&self) -> Option<&Secret> {
        self.key_password.as_ref()
    }

    fn rules(&self) -> Rules {
        self.rules
    }

    fn inline(&self) -> &[(PathBuf, Secret)] {
        &self.inline
    }
}

impl Build for UpstreamTls {
    type Config = Arc<ClientConfig>;

    fn build(&self, files: &Snapshot) -> Result<Built<Self::Config>, TlsFileError> {
        let builder = ClientConfig::builder_with_provider(PROVIDER.clone())
            .with_safe_default_protocol_versions()
            .expect("the provider has suites for TLS 1.2 and 1.3")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(BrokerTrust::load(self, files)?));
        let pairs =
            self.identity().map(|identity| KeyPair::load(identity, self, files)).transpose()?.unwrap_or_default();
        let pair = pairs.first().cloned();
        let mut config = match &pair {
            Some(_) if self.rules == Rules::Java => builder.with_client_cert_resolver(Arc::new(JavaChoice(pairs))),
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
